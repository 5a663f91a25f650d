//! DeBERTa's two position terms in one head's scores over one text.
//!
//! Each is a product of all tokens with all `2n − 1` offsets, of which a score takes one entry, so only moving those
//! entries is scalar work.

use super::{
    Element, Isa,
    element::convert,
    matmul::{Start, multiply, multiply_transposed, product},
    matrix::{Matrix, View, ViewMut},
    panels::Panels,
};

/// One head's columns of the position keys and queries. Row `j − i + n − 1` is for query `i` and key `j`.
#[derive(Clone, Copy)]
pub struct Offsets<'a, E> {
    pub isa: Isa,
    pub keys: View<'a, E>,
    pub queries: View<'a, E>,
}

impl<E: Element> Offsets<'_, E> {
    /// `[queries, keys]`: `query · position key + key · position query`.
    pub fn scores(&self, query: View<E>, key: View<E>) -> Matrix<f32> {
        let (count, offsets) = (key.rows(), self.keys.rows());
        let against = |tokens, table| {
            product(tokens, &Panels::transposed(self.isa, table), 0..offsets.next_multiple_of(16), Start::Zero)
        };
        let (by_query, by_key) = (against(query, self.keys), against(key, self.queries));
        let mut scores = Matrix::new(query.rows(), count);
        let (mut out, by_query, (diagonals, stride)) =
            (scores.view_mut(), by_query.view(), (by_key.values(), by_key.cols + 1));
        for i in 0..query.rows() {
            let terms = by_query.row(i)[count - 1 - i..].iter().zip(diagonals[count - 1 - i..].iter().step_by(stride));
            out.row(i).iter_mut().zip(terms).for_each(|(score, (own, other))| *score = own + other);
        }
        scores
    }

    /// From the scores' gradient, adds to those of the queries and the keys, and writes those of the position keys and
    /// queries.
    pub fn backward(
        &self,
        d_scores: View<E>,
        tokens: [View<E>; 2],
        d_tokens: [&mut Matrix<f32>; 2],
        d_tables: [ViewMut<f32>; 2],
    ) {
        let (count, offsets) = (d_scores.cols(), self.keys.rows());
        let [mut by_query, mut by_key] = tokens.map(|tokens| Matrix::<E>::zeros(tokens.rows(), offsets + 1));
        for i in 0..d_scores.rows() {
            by_query.view_mut().row(i)[count - 1 - i..][..count].copy_from_slice(d_scores.row(i));
            let diagonal = by_key.values_mut()[count - 1 - i..].iter_mut().step_by(offsets + 2);
            diagonal.zip(d_scores.row(i)).for_each(|(slot, value)| *slot = *value);
        }
        let terms = [(by_query, self.keys), (by_key, self.queries)]
            .into_iter()
            .zip(tokens)
            .zip(d_tokens.into_iter().zip(d_tables));
        for (((gradient, table), tokens), (d_tokens, d_table)) in terms {
            let whole_words = gradient.view().block(0..gradient.rows, 0..offsets.next_multiple_of(E::PER_WORD));
            multiply(whole_words, &Panels::new(self.isa, table), 0, Start::Output, d_tokens.view_mut());
            let mut sum = Matrix::new(offsets, tokens.cols());
            multiply_transposed::<E>(
                &Panels::new(self.isa, gradient.view()),
                &Panels::new(self.isa, tokens),
                Start::Zero,
                sum.view_mut(),
            );
            convert(self.isa, sum.view(), d_table);
        }
    }
}
