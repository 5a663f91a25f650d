//! One head's attention over one text. The backward pass recomputes the weights, so memory is linear in the length.

use super::{
    Element,
    element::{convert, convert_scaled},
    matmul::{Start, multiply_transposed, product},
    matrix::{Matrix, View, ViewMut},
    panels::Panels,
    softmax::Softmax,
    vector::LANES,
};

/// Queries taken at a time, so that their scores stay in the nearest caches.
const FORWARD_QUERIES: usize = 24;
/// More in the backward pass, where they are the depth of two products.
const BACKWARD_QUERIES: usize = 96;

pub struct Head<'a, E> {
    pub query: View<'a, E>,
    pub key: View<'a, E>,
    pub value: View<'a, E>,
    pub softmax: Softmax<'a>,
}

impl<E: Element> Head<'_, E> {
    /// `left × right` for a `right` with one column for each key, padded to whole vectors.
    fn against_keys(&self, left: View<E>, right: &Panels) -> Matrix<f32> {
        product(left, right, 0..self.key.rows().next_multiple_of(LANES), Start::Zero)
    }

    /// `left × right` for a `left` with one column for each key. Its padding meets zeros in `right`.
    fn over_keys(&self, left: &Matrix<E>, right: &Panels) -> Matrix<f32> {
        let left = left.view().block(0..left.rows, 0..self.key.rows().next_multiple_of(E::PER_WORD));
        product(left, right, 0..right.cols, Start::Zero)
    }

    pub fn forward(&self, context: ViewMut<E>) {
        let isa = self.softmax.isa;
        let (keys, values) = (Panels::transposed(isa, self.key), Panels::new(isa, self.value));
        for context in context.row_blocks(FORWARD_QUERIES) {
            let (rows, first) = (context.rows(), self.softmax.first_row);
            let mut scores = self.against_keys(self.query.row_block(rows.start - first..rows.end - first), &keys);
            let (mut weights, mut sums) = (Matrix::new(scores.rows, scores.cols), [0.0; FORWARD_QUERIES]);
            let softmax = Softmax { first_row: rows.start, ..self.softmax };
            softmax.forward(scores.view_mut(), weights.view_mut(), &mut sums[..rows.len()]);
            convert_scaled(isa, self.over_keys(&weights, &values).view(), |row| sums[row].recip(), context);
        }
    }

    pub fn backward(&self, d_context: View<E>, [d_query, d_key, d_value]: [ViewMut<E>; 3]) {
        let isa = self.softmax.isa;
        let (keys, values) = (Panels::transposed(isa, self.key), Panels::transposed(isa, self.value));
        let key_rows = Panels::new(isa, self.key);
        let [mut key_sum, mut value_sum] = [(); 2].map(|()| Matrix::new(self.key.rows(), self.key.cols()));
        let mut start = Start::Zero;
        for d_query in d_query.row_blocks(BACKWARD_QUERIES) {
            let (rows, first) = (d_query.rows(), self.softmax.first_row);
            let [query, d_context] =
                [self.query, d_context].map(|all| all.row_block(rows.start - first..rows.end - first));
            let (mut scores, mut d_weights) = (self.against_keys(query, &keys), self.against_keys(d_context, &values));
            let [mut weights, mut d_scores] = [(); 2].map(|()| Matrix::new(scores.rows, scores.cols));
            let softmax = Softmax { first_row: rows.start, ..self.softmax };
            softmax.backward([scores.view_mut(), d_weights.view_mut()], [weights.view_mut(), d_scores.view_mut()]);
            convert(isa, self.over_keys(&d_scores, &key_rows).view(), d_query);
            for (left, right, sum) in [(d_scores, query, &mut key_sum), (weights, d_context, &mut value_sum)] {
                let (left, right) = (Panels::new(isa, left.view()), Panels::new(isa, right));
                multiply_transposed::<E>(&left, &right, start, sum.view_mut());
            }
            start = Start::Output;
        }
        convert(isa, key_sum.view(), d_key);
        convert(isa, value_sum.view(), d_value);
    }
}
