//! Layer normalisation, with the dropout and the residual sum that come before it.

use super::{
    Element, Isa, ROW_BLOCK,
    element::converted,
    for_each,
    graph::{Pullback, Values},
    isa::vectorized,
    matrix::{Matrix, View},
    vector::{RowMask, first_lanes, lanes, load, splat, store},
};
use crate::dropout::Mask;
use fearless_simd::prelude::*;

#[derive(Clone)]
pub struct NormKernel {
    pub isa: Isa,
    pub weight: Values,
    pub bias: Values,
    pub epsilon: f32,
}

/// What the backward pass needs of the forward one.
pub(super) struct Normalised {
    kernel: NormKernel,
    /// The rows before normalisation, less their means.
    centred: Matrix<f32>,
    inverse_deviations: Vec<f32>,
}

impl NormKernel {
    /// The norm as an operation of its own. Gradients: `x`, weight, bias.
    pub fn alone(&self, x: &Values, training: bool) -> (Matrix<f32>, Option<Pullback>) {
        let (out, normalised) = self.forward(converted(self.isa, x.view()), None, None);
        let pullback = move |gradient: View<f32>| {
            let (input, [weight, bias]) = normalised.backward(gradient);
            vec![input, weight, bias]
        };
        (out, training.then(|| Box::new(pullback) as Pullback))
    }

    /// `norm(skip + dropout(branch))`.
    pub(super) fn forward(
        &self,
        mut branch: Matrix<f32>,
        mask: Option<&Mask>,
        skip: Option<View<f32>>,
    ) -> (Matrix<f32>, Normalised) {
        let (weight, bias, width) = (self.weight.slice(), self.bias.slice(), branch.cols);
        assert_eq!(weight.len(), width);
        let mut out = Matrix::new(branch.rows, width);
        let mut inverse_deviations = vec![0.0; branch.rows];
        let blocks = branch.view_mut().row_blocks(ROW_BLOCK).zip(out.view_mut().row_blocks(ROW_BLOCK));
        for_each(blocks.zip(inverse_deviations.chunks_mut(ROW_BLOCK)), |((mut branch, mut out), inverses)| {
            vectorized!(self.isa, |simd| for (local, row) in branch.rows().enumerate() {
                let (values, out, mask) = (branch.row(local), out.row(local), RowMask::new(mask, row));
                let skip = skip.map(|skip| skip.row(row));
                let mut sum = splat(simd, 0.0);
                for at in lanes(width) {
                    let mut value = mask.apply(simd, load(simd, values, at), at);
                    if let Some(skip) = skip {
                        value += load(simd, skip, at);
                    }
                    store(value, values, at);
                    sum += value;
                }
                let mean = sum.reduce_sum() / width as f32;
                let mut squares = splat(simd, 0.0);
                for at in lanes(width) {
                    let centred = first_lanes(simd, load(simd, values, at) - mean, width - at, 0.0);
                    store(centred, values, at);
                    squares = centred.mul_add(centred, squares);
                }
                let inverse = (squares.reduce_sum() / width as f32 + self.epsilon).sqrt().recip();
                inverses[local] = inverse;
                for at in lanes(width) {
                    let normal = load(simd, values, at) * inverse;
                    store(normal.mul_add(load(simd, weight, at), load(simd, bias, at)), out, at);
                }
            })
        });
        (out, Normalised { kernel: self.clone(), centred: branch, inverse_deviations })
    }
}

impl Normalised {
    /// The gradient of the sum that was normalised, then those of the weight and the bias.
    pub fn backward(self, gradient: View<f32>) -> (Matrix<f32>, [Matrix<f32>; 2]) {
        let Self { kernel, centred: mut values, inverse_deviations } = self;
        let (weight, width, blocks) = (kernel.weight.slice(), values.cols, values.rows.div_ceil(ROW_BLOCK));
        let mut partial = [(); 2].map(|()| Matrix::<f32>::zeros(blocks, width));
        let [weight_sums, bias_sums] = partial.each_mut().map(|sums| sums.view_mut().row_blocks(1));
        let tasks = values.view_mut().row_blocks(ROW_BLOCK).zip(weight_sums.zip(bias_sums));
        for_each(tasks, |(mut values, (mut weight_sum, mut bias_sum))| {
            let (weight_sum, bias_sum) = (weight_sum.row(0), bias_sum.row(0));
            vectorized!(kernel.isa, |simd| for (local, row) in values.rows().enumerate() {
                let (values, gradient, inverse) = (values.row(local), gradient.row(row), inverse_deviations[row]);
                let (mut sum, mut along) = (splat(simd, 0.0), splat(simd, 0.0));
                for at in lanes(width) {
                    let (normal, gradient) = (load(simd, values, at) * inverse, load(simd, gradient, at));
                    store(gradient.mul_add(normal, load(simd, weight_sum, at)), weight_sum, at);
                    store(gradient + load(simd, bias_sum, at), bias_sum, at);
                    let scaled = gradient * load(simd, weight, at);
                    sum += scaled;
                    along = scaled.mul_add(normal, along);
                }
                let (mean, along) = (sum.reduce_sum() / width as f32, along.reduce_sum() / width as f32 * inverse);
                for at in lanes(width) {
                    let scaled = load(simd, gradient, at) * load(simd, weight, at);
                    store((scaled - load(simd, values, at).mul_add(along, mean)) * inverse, values, at);
                }
            })
        });
        let totals = partial.map(|sums| {
            let mut total = Matrix::zeros(1, width);
            total.view_mut().scatter_add(std::iter::repeat_n(0, blocks), sums.view());
            total
        });
        (values, totals)
    }
}

/// `dropout(values)`, as an operand.
pub(super) fn dropped<E: Element>(isa: Isa, values: View<f32>, mask: Option<&Mask>) -> Matrix<E> {
    let mut out = Matrix::new(values.rows(), values.cols());
    for_each(out.view_mut().row_blocks(ROW_BLOCK), |mut out| {
        vectorized!(isa, |simd| for (local, row) in out.rows().enumerate() {
            let (values, out, mask) = (values.row(row), out.row(local), RowMask::new(mask, row));
            for at in lanes(values.len()) {
                store(mask.apply(simd, load(simd, values, at), at), out, at);
            }
        })
    });
    out
}
