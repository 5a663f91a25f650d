use super::indices;
use burn::tensor::{Tensor, TensorData};
use std::sync::Arc;

/// How attention learns where tokens stand.
#[derive(Clone)]
pub enum Positions {
    /// It does not: positions were added to the embeddings.
    Absolute,
    /// Queries and keys are rotated (Su et al., 2021).
    Rotary {
        /// The angles.
        rotations: Rotations,
        /// If set, a token attends only to those at most this far away.
        window: Option<usize>,
    },
    /// DeBERTa's disentangled attention (He et al., 2021): a score is `q·k + q·position key + k·position query`, over
    /// `√(3 · head width)`. For a longest text of `n` tokens both tensors are `[2n − 1, hidden]`, and row `j − i + n − 1` is
    /// for query `i` and key `j`.
    Relative {
        /// The position keys.
        keys: Tensor<2>,
        /// The position queries.
        queries: Tensor<2>,
    },
}

/// The angles by which each position turns element `i` of a head together with element `i + width / 2`.
#[derive(Clone)]
pub struct Rotations {
    /// For each position, its cosines and then its sines.
    table: Arc<[f32]>,
    width: usize,
}

impl Rotations {
    /// Position `p` turns pair `i` by `p · theta^(−2i / width)`.
    ///
    /// # Panics
    /// If the heads' `width` is odd.
    pub fn new(theta: f64, width: usize, positions: usize) -> Self {
        assert!(width.is_multiple_of(2));
        // In f32, as PyTorch has them: far positions magnify the rounding of a frequency.
        let frequencies: Vec<f32> =
            (0..width / 2).map(|pair| 1.0 / theta.powf((2 * pair) as f64 / width as f64) as f32).collect();
        let angles = |position: usize| frequencies.iter().map(move |frequency| position as f32 * frequency);
        Self {
            table: (0..positions).flat_map(|at| angles(at).map(f32::cos).chain(angles(at).map(f32::sin))).collect(),
            width,
        }
    }

    /// One position's cosines and sines.
    #[inline(always)]
    pub(crate) fn at(&self, position: usize) -> (&[f32], &[f32]) {
        self.table[position * self.width..][..self.width].split_at(self.width / 2)
    }

    /// Turns `[texts, heads, positions, width]`.
    pub(super) fn portable(&self, x: Tensor<4>) -> Tensor<4> {
        let ([.., positions, width], half) = (x.dims(), self.width / 2);
        let table = TensorData::new(self.table[..positions * width].to_vec(), [1, 1, positions, width]);
        let halves = |tensor: Tensor<4>| (tensor.clone().narrow(3, 0, half), tensor.narrow(3, half, half));
        let ((cosines, sines), (first, second)) = (halves(Tensor::from_data(table, &x.device())), halves(x));
        Tensor::cat(
            vec![first.clone() * cosines.clone() - second.clone() * sines.clone(), second * cosines + first * sines],
            3,
        )
    }
}

/// The position terms of `[texts, heads, count, width]` queries and keys, as `[texts, heads, queries, keys]`.
pub(super) fn relative_scores([query, key]: [Tensor<4>; 2], [keys, queries]: [Tensor<2>; 2]) -> Tensor<4> {
    let ([texts, heads, query_count, width], key_count) = (query.dims(), key.dims()[2]);
    let offsets = keys.dims()[0];
    let term = |tokens: Tensor<4>, table: Tensor<2>, by_key: bool| {
        let all = tokens.matmul(table.reshape([1, offsets, heads, width]).permute([0, 2, 3, 1])).flatten::<3>(2, 3);
        let entry = |i: usize, j: usize| if by_key { j } else { i } * offsets + j + key_count - 1 - i;
        let entries =
            indices((0..query_count * key_count).map(|at| entry(at / key_count, at % key_count)), &all.device());
        all.select(2, entries).reshape([texts, heads, query_count, key_count])
    };
    term(query, keys, false) + term(key, queries, true)
}
