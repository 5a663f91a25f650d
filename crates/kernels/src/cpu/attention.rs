//! The self-attention sublayer.

use super::{
    Element,
    dense::{PackedDense, parameter_gradients, rounded_product},
    element::converted,
    for_each,
    graph::{Pullback, Values},
    head::Head,
    matmul::Start,
    matrix::{Matrix, View, ViewMut},
    norm::{NormKernel, dropped},
    panels::Panels,
    softmax::Softmax,
};
use crate::{Packing, dropout::Mask, ops::attention::HEAD_COLUMNS};
use std::sync::Arc;

pub struct AttentionKernel {
    /// Query, key and value.
    pub projections: [Arc<PackedDense>; 3],
    pub output: Arc<PackedDense>,
    pub norm: NormKernel,
    pub heads: usize,
    pub tokens: Packing,
    /// All of `tokens`, or the first of each text.
    pub queries: Packing,
    pub weight_mask: Option<Mask>,
    pub output_mask: Option<Mask>,
}

impl AttentionKernel {
    /// Gradients: `x`, then the two of each projection, of `output` and of the norm.
    pub fn forward<E: Element>(self, x: &Values, training: bool) -> (Matrix<f32>, Option<Pullback>) {
        let isa = self.norm.isa;
        let input = converted::<E>(isa, x.view());
        let first_only = self.queries.rows() < self.tokens.rows();
        let first_rows = first_only.then(|| x.view().gather(self.tokens.starts()));
        let first_input = first_only.then(|| input.view().gather(self.tokens.starts()));

        let inputs = [first_input.as_ref().unwrap_or(&input), &input, &input];
        let projected = [0, 1, 2].map(|index| self.projections[index].apply_rounded(inputs[index].view()));
        let mut context = Matrix::<E>::new(self.queries.rows(), input.cols);
        for_each(self.split(&self.queries, context.view_mut()), |(text, context)| {
            self.head(&projected, text, &context).forward(context);
        });
        let skip = first_rows.as_ref().map_or(x.view(), Matrix::view);
        let (out, normalised) =
            self.norm.forward(self.output.apply(context.view()), self.output_mask.as_ref(), Some(skip));

        let pullback = move |gradient: View<f32>| {
            let (mut d_skip, d_norm) = normalised.backward(gradient);
            let d_branch = dropped::<E>(isa, d_skip.view(), self.output_mask.as_ref());
            let d_output = parameter_gradients(&Panels::new(isa, context.view()), d_branch.view());
            let d_context = rounded_product(d_branch.view(), self.output.transpose(), Start::Zero);
            let d_projected = self.heads_backward(&projected, d_context.view());
            let [d_query, d_key, d_value] = d_projected.each_ref().map(Matrix::view);

            self.projections[0].add_input_gradient(d_query, &mut d_skip);
            let mut d_input = d_skip;
            if first_only {
                let d_first = std::mem::replace(&mut d_input, Matrix::zeros(input.rows, input.cols));
                d_input.view_mut().scatter_add(self.tokens.starts(), d_first.view());
            }
            self.projections[1].add_input_gradient(d_key, &mut d_input);
            self.projections[2].add_input_gradient(d_value, &mut d_input);

            let input = Panels::new(isa, input.view());
            let first_input = first_input.map(|first| Panels::new(isa, first.view()));
            let pairs = [(first_input.as_ref().unwrap_or(&input), d_query), (&input, d_key), (&input, d_value)];
            let d_projections = pairs.into_iter().flat_map(|(input, gradient)| parameter_gradients(input, gradient));
            [d_input].into_iter().chain(d_projections).chain(d_output).chain(d_norm).collect()
        };
        (out, training.then(|| Box::new(pullback) as Pullback))
    }

    fn heads_backward<E: Element>(&self, projected: &[Matrix<E>; 3], d_context: View<E>) -> [Matrix<E>; 3] {
        let mut gradients = projected.each_ref().map(|matrix| Matrix::new(matrix.rows, matrix.cols));
        let [query, key, value] = gradients.each_mut().map(Matrix::view_mut);
        let keys_and_values = self.split(&self.tokens, key).zip(self.split(&self.tokens, value));
        for_each(self.split(&self.queries, query).zip(keys_and_values), |((text, query), ((_, key), (_, value)))| {
            let d_context = d_context.block(query.rows(), query.cols());
            self.head(projected, text, &query).backward(d_context, [query, key, value]);
        });
        gradients
    }

    /// One block for each text and head, with the text's number.
    fn split<'a, E: Element>(
        &self,
        packing: &'a Packing,
        mut matrix: ViewMut<'a, E>,
    ) -> impl Iterator<Item = (usize, ViewMut<'a, E>)> + use<'a, E> {
        let width = matrix.cols().len() / self.heads;
        (0..packing.texts()).flat_map(move |text| {
            matrix.take_rows(packing.text(text).len()).col_blocks(width).map(move |block| (text, block))
        })
    }

    /// The head whose queries lie where `block` does.
    fn head<'a, E: Element>(&'a self, projected: &'a [Matrix<E>; 3], text: usize, block: &ViewMut<E>) -> Head<'a, E> {
        let [query, key, value] = projected.each_ref().map(Matrix::view);
        let (tokens, cols) = (self.tokens.text(text), block.cols());
        Head {
            query: query.block(block.rows(), cols.clone()),
            key: key.block(tokens.clone(), cols.clone()),
            value: value.block(tokens.clone(), cols.clone()),
            softmax: Softmax {
                isa: self.norm.isa,
                keys: tokens.len(),
                scale: (cols.len() as f32).sqrt().recip(),
                mask: self.weight_mask.as_ref(),
                first_row: block.rows().start,
                first_column: cols.start / cols.len() * HEAD_COLUMNS,
            },
        }
    }
}
