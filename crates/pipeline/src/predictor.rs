//! The one predictor behind every interface.

use crate::{
    Error, Method, Precision, Progress, Result, Silent, Text,
    bundle::Bundle,
    scorer::{Scorer, tokenize},
    table::Columns,
};
use burn::tensor::Device;
use std::collections::BTreeMap;
use ue_burn::{Threshold, calibration::Confidence};
use ue_kernels::Engine;
use ue_transformers::{Checkpoint, Network, Tokenizer};

const DEFAULT_REVIEW: f64 = 0.1;

/// How to run a model. What is left out comes from the bundle.
#[derive(Clone, Debug, Default)]
pub struct PredictorOptions {
    /// The score behind `confidence` and `review`. A plain checkpoint uses softmax.
    pub method: Option<Method>,
    /// A plain checkpoint uses the fastest on this CPU.
    pub precision: Option<Precision>,
    /// Where texts are cut.
    pub max_tokens: Option<usize>,
    /// The share of rows to review, as measured on the bundle's held-out rows; 10% by default.
    pub review: Option<f64>,
    /// Seeds the masks of sampled scores.
    pub seed: Option<u64>,
    /// Also compute every other score that needs no further pass.
    pub all_scores: bool,
}

/// What the model makes of one text.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The predicted class, an index into [`Predictor::labels`].
    pub class: usize,
    /// The chance that it is right.
    pub confidence: f64,
    /// Whether a person should look at it; `None` if the model has no threshold for the score in use.
    pub review: Option<bool>,
    /// Whether the text was cut.
    pub truncated: bool,
    /// The logits of the deterministic pass.
    pub logits: Vec<f32>,
    /// The scores that were asked for. Larger means less certain.
    pub scores: BTreeMap<Method, f64>,
}

/// A bundle or a fine-tuned checkpoint, ready to predict. It is immutable, so threads can share it.
pub struct Predictor {
    network: Network,
    tokenizer: Tokenizer,
    bundle: Option<Bundle>,
    method: Method,
    methods: Vec<Method>,
    precision: Precision,
    confidence: Confidence,
    threshold: Option<Threshold>,
    seed: u64,
}

impl Predictor {
    /// Opens a folder, or a model on the Hugging Face hub.
    ///
    /// # Errors
    /// If the model cannot be read, or cannot give what `options` ask for.
    pub fn open(model: &str, options: &PredictorOptions, progress: &dyn Progress) -> Result<Self> {
        let checkpoint = Checkpoint::open(model)?;
        let bundle = Bundle::load(&checkpoint)?;
        let (settings, detector) = bundle.as_ref().map(|bundle| (&bundle.settings, &bundle.detector)).unzip();
        let method = options.method.or(detector.map(|detector| detector.method)).unwrap_or(Method::Sr);
        let precision =
            options.precision.or(settings.map(|settings| settings.precision)).unwrap_or_else(Precision::fastest);
        let fitted_limit = settings.map(|settings| settings.max_tokens);
        let max_tokens = options.max_tokens.or(fitted_limit);

        let offered = |method: Method| match method {
            Method::Sr => true,
            Method::Md => detector.is_some_and(|detector| detector.mahalanobis.is_some()),
            Method::Mc => checkpoint.config().has_dropout(),
        };
        if !offered(method) {
            let lack = if method == Method::Md { "no fitted distance, which `ue train` makes" } else { "no dropout" };
            return Err(Error::input(model, format!("cannot give {method}: it has {lack}. Use --method sr.")));
        }
        let wanted =
            |&other: &Method| other == method || (options.all_scores && other.is_single_pass() && offered(other));
        let methods = Method::ALL.into_iter().filter(wanted).collect();

        let held_out = detector
            .filter(|_| max_tokens == fitted_limit)
            .and_then(|detector| detector.threshold_rows.get(&precision)?.scores.get(&method));
        let threshold = held_out
            .map(|scores| Threshold::for_budget(scores, options.review.unwrap_or(DEFAULT_REVIEW)))
            .transpose()?;
        if threshold.is_none() {
            let cause = match settings {
                Some(_) => format!("has no threshold for {method} in {precision} at this token limit"),
                None => "is a plain checkpoint, with no held-out rows to set a threshold on".into(),
            };
            if options.review.is_some() {
                return Err(Error::input(
                    model,
                    format!("{cause}. Drop --review, or train a bundle with these settings."),
                ));
            } else if settings.is_some() {
                progress.note(&format!("{model} {cause}, so no row gets `review`."));
            }
        }
        let confidence = detector.and_then(|detector| detector.confidence.get(&method).copied());

        let engine = Engine::tuned(precision);
        let (network, tokenizer) =
            rayon::join(|| checkpoint.network(engine, &Device::flex()), || checkpoint.tokenizer(max_tokens));
        Ok(Self {
            network: network?,
            tokenizer: tokenizer?,
            method,
            methods,
            precision,
            confidence: confidence.unwrap_or(Confidence::uncalibrated(checkpoint.config().labels.len())),
            threshold,
            seed: options.seed.or(settings.map(|settings| settings.seed)).unwrap_or(0),
            bundle,
        })
    }

    /// The names of the classes.
    pub fn labels(&self) -> &[String] {
        &self.network.config().labels
    }

    /// The score behind `confidence` and `review`.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The precision in use.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Whether predictions say which rows to review.
    pub fn reviews(&self) -> bool {
        self.threshold.is_some()
    }

    /// One prediction for each text, in order. None depends on the other texts.
    ///
    /// # Errors
    /// If a bundle of single texts gets a pair or the reverse, or the model's outputs are not finite.
    pub fn predict(&self, texts: &[Text]) -> Result<Vec<Prediction>> {
        texts.iter().try_for_each(|text| self.check_text_count("the input", 1 + usize::from(text.second.is_some())))?;
        let tokens = tokenize(&self.tokenizer, texts)?;
        let mahalanobis = self.bundle.as_ref().and_then(|bundle| bundle.detector.mahalanobis.as_ref());
        let scorer = Scorer { network: &self.network, mahalanobis, seed: self.seed };
        let scored = scorer.score(&tokens.iter().collect::<Vec<_>>(), &self.methods, &Silent)?;
        let predictions = scored.into_iter().zip(&tokens).map(|(row, tokens)| Prediction {
            class: row.class(),
            confidence: self.confidence.of(row.scores[&self.method]),
            review: self.threshold.map(|threshold| threshold.reviews(row.scores[&self.method])),
            truncated: tokens.truncated,
            logits: row.logits.iter().map(|&logit| logit as f32).collect(),
            scores: row.scores,
        });
        Ok(predictions.collect())
    }

    /// `columns`, with the names that the model was trained on as a fallback.
    pub(crate) fn columns(&self, columns: &Columns) -> Columns {
        let remembered_text =
            self.bundle.as_ref().map(|bundle| bundle.settings.text_columns.clone()).unwrap_or_default();
        Columns { remembered_text, ..columns.clone() }
    }

    pub(crate) fn check_text_count(&self, place: &str, count: usize) -> Result<()> {
        let problem = match self.bundle.as_ref().map_or(count, |bundle| bundle.settings.text_columns.len()) {
            trained if trained == count => return Ok(()),
            1 => "has pairs, but the model was trained on single texts. Name one column with --text.",
            _ => "has single texts, but the model was trained on pairs. Give --text twice.",
        };
        Err(Error::input(place, problem))
    }
}
