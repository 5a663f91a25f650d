//! From a labelled file to a bundle.

use crate::{
    HeldOutQuality, Method, Precision, Progress, Result, Summary,
    bundle::{Bundle, Settings},
    dataset::Dataset,
    detector::Fitting,
    error::listed,
    labels,
    roles::{Roles, units},
    scorer::tokenize,
    staging::StagedFolder,
    table::Columns,
    training::{RecipeOptions, fine_tune},
};
use burn::tensor::Device;
use std::path::Path;
use ue_kernels::Engine;
use ue_transformers::{Checkpoint, Tokens};

/// The base model unless another is named. It trains in minutes on a laptop.
pub const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// How to train. What is left out follows from the data and the model.
#[derive(Clone, Debug, Default)]
pub struct TrainOptions {
    /// The base model: a folder, or a name on the Hugging Face hub.
    pub model: Option<String>,
    /// The columns to read.
    pub columns: Columns,
    /// The bundle's score; by default the better of softmax and Mahalanobis on held-out rows.
    pub method: Option<Method>,
    /// The precision of training and of the bundle; by default the fastest on this CPU.
    pub precision: Option<Precision>,
    /// Where texts are cut.
    pub max_tokens: Option<usize>,
    /// Decides the held-out rows, the new head, the batches and dropout.
    pub seed: u64,
    /// Hyper-parameters.
    pub recipe: RecipeOptions,
}

/// Fine-tunes a classifier on `data`, fits its detector, and saves both as the bundle `out`.
///
/// # Errors
/// For bad data, a bad model or an `out` that holds something, all before training starts; and if training diverges.
/// Nothing is written then.
pub fn train(data: &Path, out: &Path, options: &TrainOptions, progress: &dyn Progress) -> Result<Summary> {
    // Only a trial: an interrupted run should leave nothing behind.
    drop(StagedFolder::new(out)?);
    let data = Dataset::read(data, &options.columns, progress)?;
    let (labels, classes) = labels::discover(&data, progress)?;

    progress.stage("Loading the model", None);
    let base_model = options.model.clone().unwrap_or(DEFAULT_MODEL.into());
    let checkpoint = Checkpoint::open(&base_model)?;
    let tokenizer = checkpoint.tokenizer(options.max_tokens)?;
    let (seed, precision) = (options.seed, options.precision.unwrap_or_else(Precision::fastest));
    let weights = checkpoint.weights_with_new_head(labels.clone(), seed, &Device::flex())?;

    let tokens = tokenize(&tokenizer, &data.texts)?;
    let roles = Roles::assign(units(tokens.iter().map(|text| &text.ids), &data.groups), &classes, seed);
    let recipe = options.recipe.complete(roles.training.len(), labels.len(), checkpoint.config().hidden)?;
    let fitting = Fitting { tokens: &tokens, classes: &classes, roles: &roles, precision, seed, progress };
    fitting.check(weights.config(), options.method)?;
    note_scarce_rows(&labels, &classes, &roles, progress);

    let examples: Vec<(&Tokens, usize)> = roles.training.iter().map(|&row| (&tokens[row], classes[row])).collect();
    let weights = fine_tune(weights, &examples, &recipe, Engine::tuned(precision), seed, progress)?;
    let detector = fitting.fit(&weights, options.method)?;

    let summary = Summary {
        classes: labels.len(),
        training_rows: roles.training.len(),
        detector_rows: roles.detector.len(),
        threshold_rows: roles.threshold.len(),
        repeated_rows: tokens.len() - roles.training.len() - roles.detector.len() - roles.threshold.len(),
        truncated_share: tokens.iter().filter(|text| text.truncated).count() as f64 / tokens.len() as f64,
        method: detector.method,
        precision,
        quality: HeldOutQuality::measure(&detector.threshold_rows[&precision], detector.method)?,
    };
    let (max_tokens, text_columns) = (tokenizer.max_tokens(), data.text_columns);
    let settings = Settings { labels, precision, max_tokens, text_columns, base_model, seed, recipe };
    let folder = StagedFolder::new(out)?;
    ue_transformers::save(folder.path(), &weights, &tokenizer)?;
    Bundle { settings, detector }.save(folder.path())?;
    folder.commit()?;
    Ok(summary)
}

fn note_scarce_rows(labels: &[String], classes: &[usize], roles: &Roles, progress: &dyn Progress) {
    let mut counts = vec![0; labels.len()];
    classes.iter().for_each(|&class| counts[class] += 1);
    let single: Vec<&String> =
        labels.iter().zip(counts).filter(|&(_, count)| count == 1).map(|(label, _)| label).collect();
    if !single.is_empty() {
        progress.note(&format!(
            "A class with a single row keeps it in training, so it is not measured: {}.",
            listed(&single)
        ));
    }
    if roles.threshold.is_empty() {
        progress
            .note("There are too few different rows to hold any out, so every prediction will be marked for review.");
    }
}
