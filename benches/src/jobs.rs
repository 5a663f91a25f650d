//! The jobs that are timed, and ue's way of doing each.

use crate::seconds;
use anyhow::Result;
use burn::tensor::Device;
use clap::ValueEnum;
use ue_kernels::Engine;
use ue_pipeline::{
    Method, Precision, Predictor, PredictorOptions, Silent, Text,
    training::{Example, RecipeOptions, fine_tune},
};
use ue_transformers::Checkpoint;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Job {
    /// Predict short texts
    Short,
    /// Predict texts of up to 512 tokens
    Long,
    /// Predict one short text at a time
    Single,
    /// MC dropout with 20 passes
    Mc,
    /// Fine-tune for an epoch
    Train,
}

pub type Timer<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

impl Job {
    /// Its name for the peers' script, their best batch size, and how many texts a MiniLM-sized model gets.
    pub fn settings(self) -> (&'static str, usize, usize) {
        match self {
            Self::Short => ("predict", 32, 864),
            Self::Long => ("predict", 4, 64),
            Self::Single => ("single", 1, 384),
            Self::Mc => ("mc", 32, 64),
            Self::Train => ("train", 32, 384),
        }
    }

    /// Only PyTorch trains, or keeps dropout on.
    pub fn needs_pytorch(self) -> bool {
        matches!(self, Self::Mc | Self::Train)
    }

    /// Predictions include tokenising, the Mahalanobis distance, the confidence and the review flag.
    pub fn timer<'a>(self, bundle: &str, texts: &'a [Text], precision: Precision) -> Result<Timer<'a>> {
        if self == Self::Train {
            return training_timer(bundle, texts, precision);
        }
        let score = Some(if self == Self::Mc { Method::Mc } else { Method::Md }.into());
        let options = PredictorOptions { score, precision: Some(precision), ..PredictorOptions::default() };
        let predictor = Predictor::open(bundle, &options, &Silent)?;
        predictor.predict(&texts[..2])?;
        let batch = if self == Self::Single { 1 } else { texts.len() };
        Ok(Box::new(move || {
            Ok(seconds(|| texts.chunks(batch).for_each(|texts| _ = predictor.predict(texts).expect("it ran above"))))
        }))
    }
}

fn training_timer<'a>(bundle: &str, texts: &'a [Text], precision: Precision) -> Result<Timer<'a>> {
    let checkpoint = Checkpoint::open(bundle)?;
    let tokenizer = checkpoint.tokenizer(None)?;
    let options = RecipeOptions::default().with("epochs", Some(1)).with("batch_size", Some(Job::Train.settings().1));
    let recipe = options.complete(texts.len(), &checkpoint.config().head, checkpoint.config().hidden, Method::Sr)?;
    Ok(Box::new(move || {
        let (weights, start) = (checkpoint.weights(&Device::flex())?, std::time::Instant::now());
        let tokens = texts.iter().map(|text| tokenizer.encode(&text.first, None)).collect::<Result<Vec<_>, _>>()?;
        let examples: Vec<_> =
            tokens.into_iter().zip(0..).map(|(tokens, row)| Example { tokens, classes: vec![row % 2] }).collect();
        fine_tune(weights, &examples, &recipe, Engine::tuned(precision), 0, &Silent)?;
        Ok(start.elapsed().as_secs_f64())
    }))
}
