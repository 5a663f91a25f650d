//! Decoding over valid BIO sequences only: an I follows the B or I of its kind. Classes are in the order of
//! `TagSet::bio_labels`, and a sequence's weight is the product of its words' probabilities.

use super::{Span, TagSet};
use ue_burn::scores::{argmax, log_add};

pub struct Lattice {
    log_probs: Vec<Vec<f64>>,
    /// The total weight of the valid ways to tag the words before each position, and those from it on such that no
    /// entity crosses it.
    before: Vec<f64>,
    from: Vec<f64>,
}

fn is_inside(class: usize) -> bool {
    class > 0 && class.is_multiple_of(2)
}

/// The I that may follow a class.
fn continuation(class: usize) -> Option<usize> {
    (class > 0).then(|| class.next_multiple_of(2))
}

/// For each word and class, the weight of the rest of the text if the word has that class; and for each position, that of
/// the rest if it does not start with an I. `combine` sums the ways, or takes the best.
fn backward(log_probs: &[Vec<f64>], combine: fn(f64, f64) -> f64) -> (Vec<Vec<f64>>, Vec<f64>) {
    let (mut weights, mut free) = (log_probs.to_vec(), vec![0.0; log_probs.len() + 1]);
    for word in (0..weights.len()).rev() {
        let (this, later) = weights[word..].split_first_mut().expect("the word exists");
        for (class, weight) in this.iter_mut().enumerate() {
            let continued = continuation(class).zip(later.first()).map(|(inside, next)| next[inside]);
            *weight += continued.into_iter().fold(free[word + 1], combine);
        }
        free[word] = (0..this.len())
            .filter(|&class| !is_inside(class))
            .map(|class| this[class])
            .fold(f64::NEG_INFINITY, combine);
    }
    (weights, free)
}

fn total(weights: &[f64]) -> f64 {
    weights.iter().copied().fold(f64::NEG_INFINITY, log_add)
}

impl Lattice {
    pub fn new<'a>(logits: impl Iterator<Item = &'a [f64]>) -> Self {
        let normalised = |logits: &[f64]| {
            let total = total(logits);
            logits.iter().map(|logit| logit - total).collect()
        };
        let log_probs: Vec<Vec<f64>> = logits.map(normalised).collect();
        let (mut before, mut last) = (vec![0.0], Vec::new());
        for (word, log_probs) in log_probs.iter().enumerate() {
            let way_in = |class: usize| {
                if is_inside(class) {
                    last.get(class - 1..=class).map_or(f64::NEG_INFINITY, total)
                } else {
                    before[word]
                }
            };
            last = log_probs.iter().enumerate().map(|(class, log_prob)| log_prob + way_in(class)).collect();
            before.push(total(&last));
        }
        Self { from: backward(&log_probs, log_add).1, before, log_probs }
    }

    /// The likeliest valid sequence.
    pub fn best(&self) -> Vec<usize> {
        let mut previous = 0;
        let choose = |mut weights: Vec<f64>| {
            let barred = (0..weights.len()).filter(|&class| is_inside(class) && continuation(previous) != Some(class));
            barred.for_each(|class| weights[class] = f64::NEG_INFINITY);
            previous = argmax(&weights);
            previous
        };
        backward(&self.log_probs, f64::max).0.into_iter().map(choose).collect()
    }

    /// The chance that exactly these words are not an entity of this kind.
    pub fn doubt(&self, Span { range, kind }: &Span) -> f64 {
        let own: f64 =
            range.clone().map(|word| self.log_probs[word][TagSet::bio_class(*kind, word > range.start)]).sum();
        (self.before[range.start] + own + self.from[range.end] - self.from[0]).min(0.0).exp_m1().abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entities::spans;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn decoding_matches_a_list_of_all_valid_sequences() {
        let tags = TagSet::new(&TagSet::bio_labels(&["LOC".into(), "PER".into()]));
        let entities = |classes: &[usize]| spans(classes.iter().map(|&class| tags.tags[class]));
        let words: Vec<_> = (0..4).map(|word| word..word + 1).collect();
        let all = (0..625).map(|code: usize| (0..4).map(|word| code / 5usize.pow(word) % 5).collect::<Vec<_>>());
        let valid: Vec<_> = all.filter(|classes| TagSet::bio_classes(&words, &entities(classes)) == *classes).collect();
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..50 {
            let logits: [[f64; 5]; 4] = rng.random::<[[f64; 5]; 4]>().map(|row| row.map(|value| 5.0 * value));
            let weight =
                |classes: &Vec<usize>| classes.iter().zip(&logits).map(|(&class, row)| row[class]).sum::<f64>().exp();
            let lattice = Lattice::new(logits.iter().map(|row| &row[..]));
            assert_eq!(&lattice.best(), valid.iter().max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap());
            for entity in entities(&lattice.best()) {
                let without: f64 =
                    valid.iter().filter(|classes| !entities(classes).contains(&entity)).map(weight).sum();
                assert!((lattice.doubt(&entity) - without / valid.iter().map(weight).sum::<f64>()).abs() < 1e-12);
            }
        }
    }
}
