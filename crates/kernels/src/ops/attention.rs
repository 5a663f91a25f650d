use super::{Dense, Dropout, Norm, Packing, engine::with_element, indices};
use crate::cpu::{
    attention::AttentionKernel,
    graph::{Inputs, Values},
};
use burn::{
    Tensor,
    tensor::{TensorData, activation::softmax},
};

/// In the mask of the attention weights, key `k` of head `h` is column `h * HEAD_COLUMNS + k`.
pub(crate) const HEAD_COLUMNS: usize = 1 << 16;

/// The tokens whose outputs are wanted. All tokens are attended to either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queries {
    /// Every token.
    All,
    /// The first token of each text, which is all that a classifier reads of the last layer.
    First,
}

impl Queries {
    /// How these tokens are packed.
    pub fn of(self, tokens: &Packing) -> Packing {
        match self {
            Self::All => tokens.clone(),
            Self::First => tokens.first_tokens(),
        }
    }
}

/// `norm(x + dropout(output(attention(x))))`: multi-head self-attention within each text.
#[derive(Clone)]
pub struct Attention {
    /// The query, key and value projections.
    pub projections: [Dense; 3],
    /// The number of heads, which divides the hidden width.
    pub heads: usize,
    /// Applies to the attention weights.
    pub weight_dropout: Dropout,
    /// Mixes the heads.
    pub output: Dense,
    /// Applies before the residual sum.
    pub output_dropout: Dropout,
    /// Normalises the residual sum.
    pub norm: Norm,
}

impl Attention {
    /// `[tokens, hidden]` to `[queries, hidden]`.
    pub fn forward(&self, x: Tensor<2>, tokens: &Packing, queries: Queries) -> Tensor<2> {
        let [rows, hidden] = x.dims();
        assert!(rows == tokens.rows() && hidden.is_multiple_of(self.heads));
        let queries = queries.of(tokens);
        let Some(norm) = self.norm.kernel.clone() else { return self.portable(x, tokens, &queries) };
        let kernel = AttentionKernel {
            projections: self.projections.each_ref().map(Dense::packed),
            output: self.output.packed(),
            norm,
            heads: self.heads,
            weight_mask: queries.mask(self.weight_dropout),
            output_mask: queries.mask(self.output_dropout),
            tokens: tokens.clone(),
            queries,
        };
        let layers = self.projections.iter().chain([&self.output]);
        let inputs = self.norm.add_to(layers.fold(Inputs::default().and(&x), |inputs, layer| layer.add_to(inputs)));
        inputs.run(|training| {
            with_element!(self.output.precision, |E| kernel.forward::<E>(&Values::expect(&x), training))
        })
    }

    fn portable(&self, x: Tensor<2>, tokens: &Packing, queries: &Packing) -> Tensor<2> {
        let (device, hidden, texts) = (x.device(), x.dims()[1], tokens.texts());
        let (width, key_count, query_count) = (hidden / self.heads, longest(tokens), longest(queries));
        let skip = if queries.rows() == tokens.rows() {
            x.clone()
        } else {
            x.clone().select(0, indices(tokens.starts().iter().copied(), &device))
        };
        // `[rows, heads × n]` to `[texts, heads, longest, n]`; a short text repeats its last row.
        let padded = |packed: Tensor<2>, packing: &Packing| {
            let (length, n) = (longest(packing), packed.dims()[1] / self.heads);
            let rows = (0..texts).map(|text| packing.text(text));
            let rows = rows.flat_map(|rows| (0..length).map(move |at| (rows.start + at).min(rows.end - 1)));
            packed.select(0, indices(rows, &device)).reshape([texts, length, self.heads, n]).swap_dims(1, 2)
        };
        let [query, key, value] = &self.projections;
        let query = padded(query.forward(skip.clone()), queries);
        let [key, value] = [key, value].map(|projection| padded(projection.forward(x.clone()), tokens));

        let hidden_keys = (0..texts * key_count)
            .map(|at| if at % key_count < tokens.text(at / key_count).len() { 0.0 } else { f32::MIN })
            .collect();
        let hidden_keys = Tensor::from_data(TensorData::new::<f32, _>(hidden_keys, [texts, 1, 1, key_count]), &device);
        let mut weights = softmax(query.matmul(key.swap_dims(2, 3)) / (width as f64).sqrt() + hidden_keys, 3);
        if let Some(mask) = queries.mask(self.weight_dropout) {
            let columns = (0..self.heads * key_count).map(|at| (at / key_count * HEAD_COLUMNS + at % key_count) as u32);
            weights = weights * padded(mask.factors(columns, &device), queries);
        }
        let context = weights.matmul(value).swap_dims(1, 2).reshape([texts * query_count, hidden]);
        let real_rows =
            (0..texts).flat_map(|text| (0..queries.text(text).len()).map(move |at| text * query_count + at));
        let branch = self.output.forward(context.select(0, indices(real_rows, &device)));
        self.norm.portable(skip + queries.drop_out(branch, self.output_dropout))
    }
}

fn longest(packing: &Packing) -> usize {
    (0..packing.texts()).map(|text| packing.text(text).len()).max().unwrap_or(0)
}
