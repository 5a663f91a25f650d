use super::{AdamW, Gradients, Recipe, run_steps};
use crate::{Progress, Result, scorer::runs};
use burn::tensor::activation::log_softmax;
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use ue_kernels::{Engine, dropout::Key, indices, release_scratch};
use ue_transformers::{Tokens, Weights};

/// A batch with more tokens than this is taken in parts, which bounds the memory that its activations take.
const PART_TOKENS: usize = 2048;

/// Trains all of a classifier's weights on texts and their classes, by mean cross-entropy.
///
/// # Errors
/// If training diverges.
pub fn fine_tune(
    weights: Weights,
    examples: &[(&Tokens, usize)],
    recipe: &Recipe,
    engine: Engine,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Weights> {
    let (shuffling, dropout) = (Key::new(seed).with(0), Key::new(seed).with(1));
    let batches = (0..recipe.epochs as u64).flat_map(|epoch| {
        let mut order: Vec<usize> = (0..examples.len()).collect();
        order.shuffle(&mut ChaCha8Rng::seed_from_u64(shuffling.with(epoch).bits()));
        order.chunks(recipe.batch_size).map(|rows| (epoch, rows.to_vec())).collect::<Vec<_>>()
    });
    let differentiate = |weights: &Weights, (epoch, rows): (u64, Vec<usize>), gradients: &mut Gradients| {
        let network = weights.prepare(engine);
        for part in runs(&rows, PART_TOKENS, |&row| examples[row].0.ids.len()) {
            let (texts, classes): (Vec<&Tokens>, Vec<usize>) = part.iter().map(|&row| examples[row]).unzip();
            let keys: Vec<Key> = part.iter().map(|&row| dropout.with(epoch).with(row as u64)).collect();
            let logits = network.forward(&texts, Some(&keys)).logits;
            let classes = indices(classes, &logits.device()).unsqueeze_dim(1);
            gradients.add(weights, log_softmax(logits, 1).gather(1, classes).sum() / -(rows.len() as f64));
        }
    };
    let mut optimiser = AdamW::new(recipe.weight_decay, engine);
    let update = |weights, gradients| {
        let rate = recipe.rate(optimiser.steps(), examples.len());
        optimiser.step(weights, gradients, rate)
    };

    progress.stage("Training", Some(recipe.steps(examples.len())));
    let (weights, unused) = weights.with_only_words(examples.iter().flat_map(|(text, _)| text.ids.iter().copied()));
    // From inside the pool, handing work to the kernels' other threads costs no sleep and wake-up of this one.
    let weights = rayon::scope(|_| run_steps(weights, batches, differentiate, update, progress));
    let decay = optimiser.decay();
    drop(optimiser);
    release_scratch();
    Ok(weights?.with_all_words(unused, decay))
}
