//! Embedding look-up, normalisation and dropout.

use super::{
    graph::{Pullback, Values},
    matrix::{Matrix, View},
    norm::{NormKernel, dropped},
};
use crate::dropout::Mask;

/// `tables` pairs each table with the row that each token takes from it. Gradients: each table, the norm's two.
pub fn forward(
    tables: Vec<(Values, Vec<usize>)>,
    norm: &NormKernel,
    mask: Option<Mask>,
    training: bool,
) -> (Matrix<f32>, Option<Pullback>) {
    let isa = norm.isa;
    let mut sum = tables[0].0.view().gather(&tables[0].1);
    for (table, rows) in &tables[1..] {
        let (table, mut sum) = (table.view(), sum.view_mut());
        for (token, &row) in rows.iter().enumerate() {
            sum.row(token).iter_mut().zip(table.row(row)).for_each(|(sum, value)| *sum += value);
        }
    }
    let (mut out, normalised) = norm.forward(sum, None, None);
    if mask.is_some() {
        out = dropped(isa, out.view(), mask.as_ref());
    }
    let pullback = move |gradient: View<f32>| {
        let (sum, norm) = normalised.backward(dropped(isa, gradient, mask.as_ref()).view());
        let tables = tables.iter().map(|(table, rows)| {
            let mut gradient = Matrix::zeros(table.view().rows(), sum.cols);
            gradient.view_mut().scatter_add(rows.iter().copied(), sum.view());
            gradient
        });
        tables.chain(norm).collect()
    };
    (out, training.then(|| Box::new(pullback) as Pullback))
}
