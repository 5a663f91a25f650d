//! A linear layer over weights that are packed once.

use super::{
    Element, Isa,
    element::{convert, converted},
    for_each,
    graph::{Pullback, Values},
    matmul::{Start, multiply, multiply_transposed, product, tasks, transposed_tasks},
    matrix::{Matrix, View, ViewMut},
    panels::Panels,
};
use std::{ops::Range, sync::Arc};

pub struct PackedDense {
    /// `[inputs, outputs]`.
    forward: Panels,
    /// `[outputs, inputs]`, packed only for training.
    backward: Option<Panels>,
    bias: Vec<f32>,
}

impl PackedDense {
    /// `weight` is `[outputs, inputs]`.
    pub fn new<E: Element>(isa: Isa, weight: &Values, bias: &Values, training: bool) -> Self {
        let weight = converted::<E>(isa, weight.view());
        let (forward, backward) = rayon::join(
            || Panels::transposed(isa, weight.view()),
            || training.then(|| Panels::new(isa, weight.view())),
        );
        Self { forward, backward, bias: bias.slice().to_vec() }
    }

    pub fn isa(&self) -> Isa {
        self.forward.isa
    }

    pub(super) fn outputs(&self) -> usize {
        self.forward.cols
    }

    pub(super) fn transpose(&self) -> &Panels {
        self.backward.as_ref().expect("gradients need weights that were prepared on an autodiff device")
    }

    /// One task's block of the layer's output.
    pub(super) fn block<E: Element>(&self, x: View<E>, rows: Range<usize>, cols: Range<usize>) -> Matrix<f32> {
        product(x.row_block(rows), &self.forward, cols, Start::Bias(&self.bias))
    }

    pub(super) fn apply<E: Element>(&self, x: View<E>) -> Matrix<f32> {
        let mut out = Matrix::new(x.rows(), self.outputs());
        multiply_in_parallel(x, &self.forward, Start::Bias(&self.bias), out.view_mut());
        out
    }

    /// The layer's output as the operand of another product.
    pub(super) fn apply_rounded<E: Element>(&self, x: View<E>) -> Matrix<E> {
        rounded_product(x, &self.forward, Start::Bias(&self.bias))
    }

    /// Adds the input's gradient to `sum`.
    pub(super) fn add_input_gradient<E: Element>(&self, gradient: View<E>, sum: &mut Matrix<f32>) {
        multiply_in_parallel(gradient, self.transpose(), Start::Output, sum.view_mut());
    }
}

fn multiply_in_parallel<E: Element>(left: View<E>, right: &Panels, start: Start, out: ViewMut<f32>) {
    for_each(tasks(out), |out| multiply(left.row_block(out.rows()), right, out.cols().start, start, out));
}

pub(super) fn rounded_product<E: Element>(left: View<E>, right: &Panels, start: Start) -> Matrix<E> {
    let mut out = Matrix::new(left.rows(), right.cols);
    for_each(tasks(out.view_mut()), |out| {
        convert(right.isa, product(left.row_block(out.rows()), right, out.cols(), start).view(), out);
    });
    out
}

/// The gradients of a layer's weight and bias, from its packed input and its output's gradient.
pub(super) fn parameter_gradients<E: Element>(x: &Panels, gradient: View<E>) -> [Matrix<f32>; 2] {
    let (isa, rows) = (x.isa, gradient.rows());
    let gradient = Panels::new(isa, gradient);
    let mut weight = Matrix::new(gradient.cols, x.cols);
    for_each(transposed_tasks(weight.view_mut()), |out| multiply_transposed::<E>(&gradient, x, Start::Zero, out));
    let ones = converted::<E>(isa, View::new(&vec![1.0; rows], 1, rows));
    let mut bias = Matrix::new(1, gradient.cols);
    multiply_in_parallel(ones.view(), &gradient, Start::Zero, bias.view_mut());
    [weight, bias]
}

/// Gradients: `x`, weight, bias.
pub fn forward<E: Element>(dense: &Arc<PackedDense>, x: &Values, training: bool) -> (Matrix<f32>, Option<Pullback>) {
    let (dense, isa) = (dense.clone(), dense.isa());
    let x = converted::<E>(isa, x.view());
    let out = dense.apply(x.view());
    let pullback = move |gradient: View<f32>| {
        let gradient = converted::<E>(isa, gradient);
        let mut input = Matrix::zeros(x.rows, x.cols);
        dense.add_input_gradient(gradient.view(), &mut input);
        let [weight, bias] = parameter_gradients(&Panels::new(isa, x.view()), gradient.view());
        vec![input, weight, bias]
    };
    (out, training.then(|| Box::new(pullback) as Pullback))
}
