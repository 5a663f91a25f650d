//! The feed-forward sublayer.

use super::{
    Element,
    activation::{activate, chain},
    dense::{PackedDense, parameter_gradients},
    element::converted,
    for_each,
    graph::{Pullback, Values},
    matmul::{Start, product, tasks},
    matrix::{Matrix, View},
    norm::{NormKernel, dropped},
    panels::Panels,
};
use crate::{Activation, dropout::Mask};
use std::sync::Arc;

pub struct FeedForwardKernel {
    pub expand: Arc<PackedDense>,
    pub contract: Arc<PackedDense>,
    pub norm: NormKernel,
    pub activation: Activation,
    pub mask: Option<Mask>,
}

impl FeedForwardKernel {
    /// Gradients: `x`, then the two of `expand`, of `contract` and of the norm.
    pub fn forward<E: Element>(self, x: &Values, training: bool) -> (Matrix<f32>, Option<Pullback>) {
        let Self { expand, contract, norm, activation, mask } = self;
        let isa = norm.isa;
        let input = converted::<E>(isa, x.view());
        let mut hidden = Matrix::<E>::new(input.rows, expand.outputs());
        let mut slopes = training.then(|| Matrix::<E>::new(hidden.rows, hidden.cols));
        let mut slope_blocks = slopes.as_mut().into_iter().flat_map(|slopes| tasks(slopes.view_mut()));
        for_each(tasks(hidden.view_mut()).map(move |out| (out, slope_blocks.next())), |(out, slopes)| {
            activate(isa, activation, expand.block(input.view(), out.rows(), out.cols()).view(), out, slopes);
        });
        let (out, normalised) = norm.forward(contract.apply(hidden.view()), mask.as_ref(), Some(x.view()));
        let Some(mut slopes) = slopes else { return (out, None) };

        let pullback = move |gradient: View<f32>| {
            let (mut d_input, d_norm) = normalised.backward(gradient);
            let d_branch = dropped::<E>(isa, d_input.view(), mask.as_ref());
            let d_contract = parameter_gradients(&Panels::new(isa, hidden.view()), d_branch.view());
            for_each(tasks(slopes.view_mut()), |slopes| {
                let rows = d_branch.view().row_block(slopes.rows());
                chain(isa, product(rows, contract.transpose(), slopes.cols(), Start::Zero).view(), slopes);
            });
            let d_expanded = slopes.view();
            expand.add_input_gradient(d_expanded, &mut d_input);
            let d_expand = parameter_gradients(&Panels::new(isa, input.view()), d_expanded);
            [d_input].into_iter().chain(d_expand).chain(d_contract).chain(d_norm).collect()
        };
        (out, Some(Box::new(pullback)))
    }
}
