//! The one predictor behind every interface.

use crate::{
    Error, Method, Precision, Prediction, Progress, Result, Score, Statistic, Task, Text,
    bundle::Bundle,
    labelling::{Labelling, Reading},
    model::Model,
    prediction::Rules,
    scorer::{Scorer, offered},
    table::Columns,
    tally::Level,
    text::tokenize,
    training::DEFAULT_PASSES,
};
use rayon::prelude::*;
use ue_burn::Threshold;
use ue_kernels::Engine;
use ue_transformers::{Checkpoint, Tokenizer};

const DEFAULT_REVIEW: f64 = 0.1;
/// The part of the review budget that again goes to texts in which an entity may have been missed.
const MISSED_PART: f64 = 0.5;

/// The scores to compute beside the one in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wanted {
    /// None but softmax response.
    #[default]
    InUse,
    /// All that do not run the encoder again.
    Cheap,
    /// All that a bundle offers.
    All,
}

/// How to run a model. What is left out comes from the bundle.
#[derive(Clone, Debug, Default)]
pub struct PredictorOptions {
    /// The score behind `confidence` and `review`. A plain checkpoint uses softmax.
    pub score: Option<Score>,
    /// Replaces that score's statistic.
    pub statistic: Option<Statistic>,
    /// A plain checkpoint uses the faster of f32 and bf16 on this CPU.
    pub precision: Option<Precision>,
    /// Where texts are cut, or the length of the windows in which entities are looked for.
    pub max_tokens: Option<usize>,
    /// The share of rows or entities to review, as measured on the bundle's held-out rows; 10% by default.
    pub review: Option<f64>,
    /// Seeds the masks of MC dropout.
    pub seed: Option<u64>,
    /// The other scores to compute.
    pub wanted: Wanted,
}

/// A bundle or a fine-tuned checkpoint, ready to predict. Predicting changes nothing in it, so threads can share it.
pub struct Predictor {
    pub(crate) scorer: Scorer,
    pub(crate) labelling: Labelling,
    pub(crate) rules: Rules,
    tokenizer: Tokenizer,
    precision: Precision,
    /// A bundle's.
    text_columns: Vec<String>,
}

/// `score` with another statistic, if one is given.
pub(crate) fn with_statistic(score: Score, statistic: Option<Statistic>) -> Result<Score> {
    let Some(statistic) = statistic else { return Ok(score) };
    Score::new(score.method(), statistic).filter(|score| score.method().is_sampled()).ok_or_else(|| {
        Error::input(
            "--score",
            format!("{} has no passes to summarise. Drop it, or use mc, dpp, ddpp or ensemble.", score.method()),
        )
    })
}

impl Predictor {
    /// Opens a folder, or a model on the Hugging Face hub.
    ///
    /// # Errors
    /// If the model cannot be read, or cannot give what `options` ask for.
    pub fn open(name: &str, options: &PredictorOptions, progress: &dyn Progress) -> Result<Self> {
        let checkpoint = Checkpoint::open(name)?;
        let bundle = Bundle::load(&checkpoint)?;
        let (settings, detector) = bundle.as_ref().map(|bundle| (&bundle.settings, &bundle.detector)).unzip();
        let score = options.score.or(detector.map(|detector| detector.score)).unwrap_or(Method::Sr.into());
        let score = with_statistic(score, options.statistic)?;
        let precision =
            options.precision.or(settings.map(|settings| settings.precision)).unwrap_or_else(Precision::fastest_float);
        let max_tokens = options.max_tokens.or(settings.map(|settings| settings.max_tokens));

        let (engine, recipe) = (Engine::tuned(precision), settings.map(|settings| &settings.recipe));
        let (model, tokenizer) =
            rayon::join(|| Model::open(&checkpoint, recipe, engine), || checkpoint.tokenizer(max_tokens));
        let (model, estimators) = (model?, detector.map(|detector| detector.estimators.clone()).unwrap_or_default());
        ue_kernels::release_scratch();
        let mut methods = offered(&model, &estimators);
        if !methods.contains(&score.method()) {
            let known = methods.iter().map(|method| method.name()).collect::<Vec<_>>().join(", ");
            return Err(Error::input(
                name,
                format!("offers {known}, but not {0}. Use one of those, or train with --method {0}.", score.method()),
            ));
        }
        methods.retain(|&method| match options.wanted {
            _ if method == score.method() => true,
            Wanted::All if bundle.is_some() => true,
            Wanted::InUse => false,
            _ => !method.repeats_the_encoder(),
        });

        let labelling = Labelling::of(&checkpoint.config().head, bundle.is_some());
        let rules = rules(bundle.as_ref(), Level::main(labelling.task()), score, precision, options)?;
        if rules.threshold.is_none() {
            let cause = match settings {
                Some(_) => format!("has no threshold for {score} in {precision} at this token limit"),
                None => "is a plain checkpoint, with no held-out rows to set a threshold on".into(),
            };
            if options.review.is_some() {
                return Err(Error::input(
                    name,
                    format!("{cause}. Drop --review, or train a bundle with these settings."),
                ));
            } else if settings.is_some() {
                progress.note(&format!("{name} {cause}, so nothing gets `review`."));
            }
        }
        let (passes, seed) =
            (recipe.map_or(DEFAULT_PASSES, |recipe| recipe.passes), settings.map(|settings| settings.seed));
        Ok(Self {
            scorer: Scorer::new(model, estimators, &methods, engine, passes, options.seed.or(seed).unwrap_or(0))?,
            labelling,
            rules,
            tokenizer: tokenizer?,
            precision,
            text_columns: settings.map(|settings| settings.text_columns.clone()).unwrap_or_default(),
        })
    }

    /// Whether it classifies texts or finds entities.
    pub fn task(&self) -> Task {
        self.labelling.task()
    }

    /// The names of the classes, or of the kinds of entity.
    pub fn labels(&self) -> &[String] {
        self.labelling.names()
    }

    /// The score behind `confidence` and `review`.
    pub fn score(&self) -> Score {
        self.rules.score
    }

    /// The precision in use.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Whether predictions say what to review.
    pub fn reviews(&self) -> bool {
        self.rules.threshold.is_some()
    }

    /// One prediction for each text, in order. None depends on the other texts.
    ///
    /// # Errors
    /// If a model of single texts gets a pair or the reverse, or the model's outputs are not finite.
    pub fn predict(&self, texts: &[Text]) -> Result<Vec<Prediction>> {
        let readings = self.read(texts)?.into_par_iter().zip(texts);
        Ok(readings
            .map(|((reading, truncated), text)| self.rules.apply(&self.labelling, text, reading, truncated))
            .collect())
    }

    /// Each text's reading, and whether it was cut.
    pub(crate) fn read(&self, texts: &[Text]) -> Result<Vec<(Reading, bool)>> {
        texts.iter().try_for_each(|text| self.check_text_count("the input", 1 + usize::from(text.second.is_some())))?;
        let work = || {
            let windows = tokenize(&self.tokenizer, self.task(), texts)?;
            let items = self.scorer.score(&windows.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            let rows = items.into_par_iter().zip(texts).zip(&windows);
            Ok(rows
                .map(|((items, text), windows)| {
                    (self.scorer.read(&self.labelling, text, items), windows.iter().any(|window| window.truncated))
                })
                .collect())
        };
        // One entry into the pool, rather than one for each stage.
        rayon::scope(|_| work())
    }

    /// `columns`, with the names that the model was trained on as a fallback.
    pub(crate) fn columns(&self, columns: &Columns) -> Columns {
        columns.remembering(&self.text_columns)
    }

    pub(crate) fn check_text_count(&self, place: &str, count: usize) -> Result<()> {
        let problem = match if self.task() == Task::Tokens { 1 } else { self.text_columns.len() } {
            trained if trained == count || trained == 0 => return Ok(()),
            1 => "has pairs, but the model was trained on single texts. Name one column with --text.",
            _ => "has single texts, but the model was trained on pairs. Give --text twice.",
        };
        Err(Error::input(place, problem))
    }
}

fn rules(
    bundle: Option<&Bundle>,
    main: Level,
    score: Score,
    precision: Precision,
    options: &PredictorOptions,
) -> Result<Rules> {
    let confidence = |level| bundle?.detector.confidence.get(&level)?.get(&score).copied();
    let as_fitted = bundle.filter(|bundle| options.max_tokens.is_none_or(|limit| limit == bundle.settings.max_tokens));
    let rows = as_fitted.and_then(|bundle| bundle.detector.threshold_rows.get(&precision));
    // With no held-out answers at all there is a threshold all the same, which reviews everything.
    let rows = rows.filter(|rows| rows.level(main).wrong.is_empty() || !rows.level(main).of(score).is_empty());
    let share = options.review.unwrap_or(DEFAULT_REVIEW);
    let threshold =
        |level, score, share| rows.map(|rows| Threshold::for_budget(rows.level(level).of(score), share)).transpose();
    Ok(Rules {
        score,
        text_confidence: confidence(Level::Text),
        entity_confidence: confidence(Level::Entity),
        threshold: threshold(main, score, share)?,
        missed_threshold: threshold(Level::Missed, Method::Sr.into(), share * MISSED_PART)?,
    })
}
