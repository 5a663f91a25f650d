//! A side task for pairs of texts: each token learns whether the other text has it too. From a few thousand labels
//! alone, a small encoder hardly learns to compare the two.

use burn::tensor::{Tensor, TensorData, activation::log_sigmoid};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::HashSet;
use ue_transformers::Tokens;

/// The deviation of an untrained token's log-odds.
const GAIN: f32 = 1.3;

/// The mean logistic loss of `[tokens, hidden]` vectors, or `None` if there are no pairs. The answer is read along a fixed
/// direction, so the model gains no weights.
pub(super) fn loss(windows: &[&Tokens], vectors: Tensor<2>) -> Option<Tensor<1>> {
    let signs: Vec<f32> = windows.iter().flat_map(|window| signs(&window.ids)).collect();
    signs.iter().any(|&sign| sign != 0.0).then(|| {
        let ([tokens, width], device, mut rng) = (vectors.dims(), vectors.device(), ChaCha8Rng::seed_from_u64(0));
        let direction = (0..width).map(|_| if rng.random() { GAIN } else { -GAIN }).collect();
        let lengths = vectors.clone().inner().square().sum_dim(1).sqrt().clamp_min(1e-6).autodiff();
        let logits = vectors.matmul(Tensor::from_data(TensorData::new(direction, [width, 1]), &device)) / lengths;
        -log_sigmoid(logits * Tensor::from_data(TensorData::new(signs, [tokens, 1]), &device)).mean()
    })
}

/// 1 for a token that both texts have, −1 for another, and 0 for special tokens and single texts. Not every tokenizer marks
/// segments, but each ends both texts with one separator.
fn signs(ids: &[u32]) -> Vec<f32> {
    let inner = ids.get(1..).and_then(<[u32]>::split_last);
    let texts = inner
        .and_then(|(separator, inner)| Some((separator, inner.split_at(inner.iter().position(|id| id == separator)?))));
    let Some((separator, (first, second))) = texts else { return vec![0.0; ids.len()] };
    let [first, second] = [first, second].map(|text| text.iter().collect::<HashSet<_>>());
    let sign = |(at, id)| match first.contains(id) && second.contains(id) {
        _ if at == 0 || id == separator => 0.0,
        true => 1.0,
        false => -1.0,
    };
    ids.iter().enumerate().map(sign).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tokens_of_both_texts_are_shared() {
        assert_eq!(signs(&[0, 5, 6, 6, 2, 7, 5, 2]), [0.0, 1.0, -1.0, -1.0, 0.0, -1.0, 1.0, 0.0]);
        // RoBERTa doubles the separator.
        assert_eq!(signs(&[0, 5, 2, 2, 5, 2]), [0.0, 1.0, 0.0, 0.0, 1.0, 0.0]);
        assert_eq!(signs(&[0, 2, 5, 2]), [0.0, 0.0, -1.0, 0.0]);
        for single in [&[0, 5, 5, 2][..], &[0, 2], &[0], &[]] {
            assert_eq!(signs(single), vec![0.0; single.len()]);
        }
    }
}
