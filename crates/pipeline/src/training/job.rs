//! Fine-tuning: one model, or an ensemble's members in turn.

use super::{AdamW, Example, Gradients, Recipe, SavedState, head_start::at_class_means, learner::Learner, run_steps};
use crate::{
    Error, Hardware, Method, Progress, Result,
    model::{Trained, features_of, new_gp},
};
use burn::{module::Module, tensor::Device};
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};
use ue_burn::SpectralBound;
use ue_kernels::{Engine, dropout::Key, release_scratch};
use ue_transformers::{Checkpoint, HeadConfig, Network, Weights};

/// Windows whose features are in memory at a time.
const REFIT_WINDOWS: usize = 256;
/// An encoder has collapsed if its vectors of this many windows differ by less than this share of their length.
const COLLAPSE_WINDOWS: usize = 16;
const COLLAPSED_SPREAD: f64 = 0.01;
/// Each member of an ensemble leaves out one in this many rows.
const ROWS_PER_LEFT_OUT: usize = 10;

/// What stays the same across the trials of a search and the members of an ensemble.
pub(crate) struct Job<'a> {
    pub checkpoint: &'a Checkpoint,
    pub head: HeadConfig,
    pub method: Method,
    pub hardware: &'a Hardware,
    pub seed: u64,
    pub state: Option<&'a SavedState>,
    pub progress: &'a dyn Progress,
}

/// Trains all of a model's weights on `examples`, with no detector and no checkpoints.
///
/// # Errors
/// If training diverges.
pub fn fine_tune(
    weights: Weights,
    examples: &[Example],
    recipe: &Recipe,
    engine: Engine,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Weights> {
    let run = Run {
        examples: examples.iter().collect(),
        recipe,
        engine,
        key: Key::new(seed),
        name: "Training".into(),
        progress,
    };
    Ok(run.train(run.learner(weights), None)?.weights)
}

/// At too high a rate the loss need not overflow: the encoder forgets its input instead, and gives all texts one vector.
fn has_collapsed(network: &Network, examples: &[Example]) -> bool {
    let mut seen = HashSet::new();
    let windows = examples.iter().map(|example| &example.tokens).filter(|window| seen.insert(&window.ids));
    let windows: Vec<_> = windows.take(COLLAPSE_WINDOWS).collect();
    let vectors = network.encode(&windows, None).vectors;
    let spread = vectors.clone().var_bias(0).mean().into_scalar::<f64>() / vectors.square().mean().into_scalar::<f64>();
    spread.is_nan() || (windows.len() > 1 && spread.sqrt() < COLLAPSED_SPREAD)
}

impl Job<'_> {
    pub fn train(&self, examples: &[Example], recipe: &Recipe) -> Result<Trained> {
        let mut trained = Trained { members: Vec::new(), gp: None, distances_before_head: false };
        for member in 0..recipe.members {
            let Learner { weights, gp, .. } = self.train_member(member, examples, recipe)?;
            let network = weights.prepare(self.hardware.engine);
            if has_collapsed(&network, examples) {
                return Err(Error::Diverged { step: recipe.steps(examples.len()) });
            }
            if let Some(gp) = gp {
                let windows: Vec<_> = examples.iter().map(|example| &example.tokens).collect();
                let batches = windows.chunks(REFIT_WINDOWS).map(|windows| features_of(&network, windows));
                trained.gp = Some(gp.to_device(&Device::flex()).refit(batches)?);
            }
            trained.members.push(weights.to_device(&Device::flex()));
        }
        Ok(trained)
    }

    fn train_member(&self, member: usize, examples: &[Example], recipe: &Recipe) -> Result<Learner> {
        let (key, device) = (Key::new(self.seed).with(member as u64), &self.hardware.device);
        let weights = self.checkpoint.weights_with_new_head(self.head.clone(), key.bits(), device)?;
        let gp = (self.method == Method::Sngp).then(|| new_gp(weights.config(), recipe, key.bits(), device));
        let partner = (self.method == Method::Msd)
            .then(|| self.checkpoint.random_weights(self.head.clone(), !key.bits(), device));

        let (mut examples, mut name) = (examples.iter().collect::<Vec<_>>(), "Training".to_owned());
        if recipe.members > 1 {
            examples.shuffle(&mut ChaCha8Rng::seed_from_u64(key.bits()));
            examples.truncate(examples.len() - examples.len() / ROWS_PER_LEFT_OUT);
            name = format!("Training model {} of {}", member + 1, recipe.members);
        }
        // The biases and norms tell one base model from another of the same name.
        let vectors: Vec<Vec<u8>> =
            weights.vectors().map(|(_, vector)| vector.into_data().as_bytes().to_vec()).collect();
        let identity = self.identity(&examples, recipe, (member, vectors));
        let run = Run { examples, recipe, engine: self.hardware.engine, key, name, progress: self.progress };
        let learner = Learner { gp, partner: partner.transpose()?, ..run.learner(weights) };
        run.train(learner, self.state.map(|state| (state, identity)))
    }

    /// Tells a run from any that would end differently.
    pub(super) fn identity(&self, examples: impl Hash, recipe: &Recipe, more: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        let settings = format!(
            "{recipe:?} {:?} {:?} {} {}",
            self.head,
            self.hardware,
            self.method,
            self.checkpoint.files().name()
        );
        (examples, settings, self.seed, more, env!("CARGO_PKG_VERSION")).hash(&mut hasher);
        hasher.finish()
    }
}

struct Run<'a> {
    examples: Vec<&'a Example>,
    recipe: &'a Recipe,
    engine: Engine,
    key: Key,
    name: String,
    progress: &'a dyn Progress,
}

impl Run<'_> {
    fn learner(&self, mut weights: Weights) -> Learner {
        let Recipe { head_start, spectral_norm, .. } = *self.recipe;
        if head_start {
            self.progress.stage("Starting the head", None);
            weights = at_class_means(weights, &self.examples, spectral_norm.unwrap_or(f64::INFINITY), self.engine);
        }
        let bound =
            spectral_norm.zip(weights.head_weight()).map(|(bound, weight)| SpectralBound::new(weight.val(), bound));
        Learner { weights, gp: None, bound, partner: None }
    }

    fn batches(&self) -> impl Iterator<Item = Vec<(&Example, Key)>> {
        (0..self.recipe.epochs as u64).map(|epoch| self.key.with(epoch)).flat_map(|key| {
            let mut order: Vec<_> =
                self.examples.iter().zip(0..).map(|(&example, row)| (example, key.with(row))).collect();
            order.shuffle(&mut ChaCha8Rng::seed_from_u64(key.bits()));
            order.chunks(self.recipe.batch_size).map(<[_]>::to_vec).collect::<Vec<_>>()
        })
    }

    /// Returns the learner with its spectral bound applied for good.
    fn train(&self, mut learner: Learner, state: Option<(&SavedState, u64)>) -> Result<Learner> {
        let (recipe, rows) = (self.recipe, self.examples.len());
        let words = || self.examples.iter().flat_map(|example| example.tokens.ids.iter().copied());
        let unused;
        (learner.weights, unused) = learner.weights.with_only_words(words());
        learner.partner = learner.partner.map(|partner| partner.with_only_words(words()).0);
        let factors = learner
            .output_parameters()
            .into_iter()
            .map(|is_output| if is_output { recipe.output_rate_factor } else { 1.0 });
        let mut optimiser = AdamW::new(recipe.weight_decay, self.engine).with_rate_factors(factors.collect());
        if let Some((state, identity)) = state {
            learner = state.restore(identity, learner, &mut optimiser, self.progress)?;
        }

        let (done, steps) = (optimiser.steps(), recipe.steps(rows));
        self.progress.stage(&self.name, Some(steps - done));
        let differentiate = |learner: &Learner, batch: Vec<_>, gradients: &mut Gradients| {
            learner.differentiate(&batch, recipe, self.engine, gradients)
        };
        let update = |learner, gradients| {
            let learner = optimiser.step(learner, gradients, recipe.rate(optimiser.steps(), rows))?;
            state.map_or(Ok(()), |(state, identity)| {
                state.offer(identity, &learner, &optimiser, optimiser.steps() == steps)
            })?;
            Ok(learner)
        };
        // Inside the pool, every step runs on one thread, and so reuses that thread's scratch memory.
        let learner =
            rayon::scope(|_| run_steps(learner, self.batches().skip(done), differentiate, update, self.progress));
        let decay = optimiser.decay();
        drop(optimiser);
        release_scratch();
        if let (Err(Error::Diverged { .. }), Some((state, identity))) = (&learner, state) {
            state.forget(identity);
        }
        let learner = learner?;
        Ok(Learner {
            weights: learner.bounded().with_all_words(unused, decay).valid(),
            gp: learner.gp,
            bound: None,
            partner: None,
        })
    }
}
