//! The command line.

use clap::{Args, Parser, Subcommand, value_parser};
use std::{path::PathBuf, time::Duration};
use ue_pipeline::{
    DEFAULT_MODEL, Precision, PredictorOptions, Score, Statistic, TrainOptions, Wanted, table::Columns,
    training::RecipeOptions,
};

/// Fine-tune a text classifier or an entity model, and flag its likely errors.
#[derive(Parser)]
#[command(name = "ue", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to compute on [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fine-tune a model on labelled texts, fit its error detector, and save both as a bundle
    Train(Train),
    /// Write each row with its prediction, its confidence, and whether to review it
    Predict(Predict),
    /// Measure accuracy and error detection on labelled texts
    Evaluate(Evaluate),
}

#[derive(Args)]
pub struct Train {
    /// Labelled texts: CSV, TSV, JSON Lines or CoNLL
    pub data: PathBuf,
    /// The bundle's folder, which must be new or empty
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The base model: a folder, or a name on the Hugging Face hub
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    #[command(flatten)]
    shared: Shared,
    /// The label's column [default: found by its usual names]
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// Rows that share a value in this column, such as a thread or a customer, are never split between roles
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// Texts from another domain, for --method ddpp-ood
    #[arg(long, value_name = "FILE")]
    ood: Option<PathBuf>,
    /// How often to save the state that an interrupted run goes on from [default: 60]
    #[arg(long, value_name = "SECONDS")]
    checkpoint_every: Option<u64>,
    /// A TOML file of hyper-parameters; flags override it
    #[arg(long, value_name = "FILE", help_heading = "Recipe")]
    recipe: Option<PathBuf>,
    /// Try this many recipes on held-out rows, varying what is not set, and train the best
    #[arg(long, value_name = "TRIALS", default_value_t = 0, hide_default_value = true, help_heading = "Recipe")]
    search: usize,
    /// Passes over the training rows [default: follows the rows and classes]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    epochs: Option<usize>,
    /// Rows in a step [default: 32, or 16 below 2,000 rows]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    batch_size: Option<usize>,
    /// The peak learning rate [default: follows the classes and the model's width]
    #[arg(long, value_name = "RATE", help_heading = "Recipe")]
    learning_rate: Option<f64>,
    /// AdamW's decay [default: 0.01]
    #[arg(long, value_name = "RATE", help_heading = "Recipe")]
    weight_decay: Option<f64>,
    /// Bound the spectral norm of the head's hidden layer, at 2 unless =BOUND follows
    #[arg(long, value_name = "BOUND", num_args = 0..=1, require_equals = true, default_missing_value = "2", help_heading = "Recipe")]
    spectral_norm: Option<f64>,
    /// Add a loss that makes errors easier to detect
    #[arg(long, value_parser = ["cer", "metric"], help_heading = "Recipe")]
    regularizer: Option<String>,
    /// That loss's weight
    #[arg(long, value_name = "WEIGHT", help_heading = "Recipe")]
    regularizer_weight: Option<f64>,
    /// The models in an ensemble [default: 5]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    members: Option<usize>,
    /// The passes of MC dropout [default: 20]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    passes: Option<usize>,
}

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    pub model: Model,
    /// Texts: CSV, TSV, JSON Lines or CoNLL, or - for standard input
    #[arg(default_value = "-")]
    pub file: PathBuf,
    /// A .jsonl, .csv or .tsv file to write [default: JSON Lines on standard output]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace the --out file if it exists
    #[arg(long, requires = "out")]
    pub overwrite: bool,
    /// Add the logits and the scores to each record
    #[arg(long)]
    pub scores: bool,
}

#[derive(Args)]
pub struct Evaluate {
    #[command(flatten)]
    pub model: Model,
    /// Labelled texts: CSV, TSV, JSON Lines or CoNLL
    pub data: PathBuf,
    /// The label's column [default: found by its usual names]
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Model {
    /// A bundle, or a fine-tuned Hugging Face classifier by name or folder
    pub model: String,
    /// The share of rows to review, as measured on the bundle's held-out rows [default: 10%]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    review: Option<f64>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
struct Shared {
    /// The text's column; give it twice for pairs [default: found by its usual names]
    #[arg(long, value_name = "COL")]
    text: Vec<String>,
    /// The uncertainty score: auto, sr, entropy, mc, dpp, ddpp, ddpp-ood, md, rmd, ddu, knn, huq, sngp, msd, ensemble or case
    #[arg(long, default_value = "auto", value_parser = method)]
    method: Auto<Score>,
    /// What mc, dpp, ddpp, ddpp-ood and ensemble report of their passes: smp, pv or bald [default: smp]
    #[arg(long, value_parser = statistic)]
    score: Option<Statistic>,
    /// The arithmetic: auto, f32, bf16 or int8
    #[arg(long, default_value = "auto", value_parser = precision)]
    precision: Auto<Precision>,
    /// Where texts are cut [default: the model's limit, at most 512]
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Seeds all randomness [default: 0, or the bundle's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// `None` for `auto`. The alias stops clap from reading `Option` as "the flag may be absent".
type Auto<T> = Option<T>;

fn method(name: &str) -> Result<Auto<Score>, String> {
    (name != "auto").then(|| name.to_owned().try_into()).transpose()
}

fn statistic(name: &str) -> Result<Statistic, &'static str> {
    Statistic::ALL
        .into_iter()
        .find(|known| known.name().eq_ignore_ascii_case(name))
        .ok_or("the scores are smp, pv and bald")
}

fn precision(name: &str) -> Result<Auto<Precision>, &'static str> {
    let known = Precision::ALL.into_iter().find(|precision| precision.to_string().eq_ignore_ascii_case(name));
    (name != "auto").then(|| known.ok_or("the precisions are auto, f32, bf16 and int8")).transpose()
}

/// `10%` or `0.1`. A bare `1` could be either, and is refused.
fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => text.parse().ok().filter(|&share| share < 1.0),
    };
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("give a percentage from 0% to 100%, such as 10%")
}

impl Train {
    pub fn options(&self) -> ue_pipeline::Result<TrainOptions> {
        let (shared, file) = (&self.shared, self.recipe.as_deref().map(RecipeOptions::read).transpose()?);
        let recipe = file
            .unwrap_or_default()
            .with("epochs", self.epochs)
            .with("batch_size", self.batch_size)
            .with("learning_rate", self.learning_rate)
            .with("weight_decay", self.weight_decay)
            .with("spectral_norm", self.spectral_norm)
            .with("regularizer", self.regularizer.clone())
            .with("regularizer_weight", self.regularizer_weight)
            .with("members", self.members)
            .with("passes", self.passes);
        Ok(TrainOptions {
            model: Some(self.model.clone()),
            columns: Columns::new(shared.text.clone(), self.label.clone(), self.group.clone()),
            score: shared.method,
            statistic: shared.score,
            ood: self.ood.clone(),
            precision: shared.precision,
            max_tokens: shared.max_tokens,
            seed: shared.seed.unwrap_or(0),
            recipe,
            search: self.search,
            checkpoint_interval: self.checkpoint_every.map(Duration::from_secs),
        })
    }
}

impl Predict {
    pub fn options(&self) -> PredictorOptions {
        self.model.options(if self.scores { Wanted::Cheap } else { Wanted::InUse })
    }

    pub fn columns(&self) -> Columns {
        Columns::new(self.model.shared.text.clone(), None, None)
    }
}

impl Evaluate {
    /// Naming a method skips the others that would run the encoder again.
    pub fn options(&self) -> PredictorOptions {
        self.model.options(if self.model.shared.method.is_some() { Wanted::Cheap } else { Wanted::All })
    }

    pub fn columns(&self) -> Columns {
        Columns::new(self.model.shared.text.clone(), self.label.clone(), None)
    }
}

impl Model {
    fn options(&self, wanted: Wanted) -> PredictorOptions {
        let Shared { method: score, score: statistic, precision, max_tokens, seed, .. } = self.shared;
        PredictorOptions { score, statistic, precision, max_tokens, review: self.review, seed, wanted }
    }
}
