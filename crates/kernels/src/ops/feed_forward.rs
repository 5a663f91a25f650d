use super::{Dense, Dropout, Packing, Residual, engine::with_element};
use crate::cpu::{
    feed_forward::FeedForwardKernel,
    graph::{Inputs, Values},
};
use burn::{Tensor, tensor::activation};

/// The nonlinearity of a feed-forward sublayer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `x Φ(x)`.
    Gelu,
    /// GELU's approximation by `tanh`.
    GeluTanh,
    /// `max(x, 0)`.
    Relu,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    /// Applies the function to each element.
    pub fn forward(self, x: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Gelu => activation::gelu(x),
            Self::GeluTanh => activation::gelu_approximate(x),
            Self::Tanh => x.tanh(),
            Self::Relu => activation::relu(x),
        }
    }
}

/// A residual sublayer whose branch is `dropout(contract(activation(expand(x)) · gate(x)))`.
#[derive(Clone)]
pub struct FeedForward {
    /// To the inner width.
    pub expand: Dense,
    /// Applies at the inner width.
    pub activation: Activation,
    /// Also to the inner width, in a gated layer.
    pub gate: Option<Dense>,
    /// Back to the hidden width.
    pub contract: Dense,
    /// Applies before the residual sum.
    pub dropout: Dropout,
    /// Where the norm stands.
    pub residual: Residual,
}

impl FeedForward {
    /// `[tokens, hidden]` to the same.
    pub fn forward(&self, x: Tensor<2>, packing: &Packing) -> Tensor<2> {
        assert_eq!(x.dims()[0], packing.rows());
        let Some(isa) = self.expand.isa() else {
            return self.residual.portable(x.clone(), x, |x| {
                let hidden = self.activation.forward(self.expand.forward(x.clone()));
                let hidden = self.gate.iter().fold(hidden, |hidden, gate| hidden * gate.forward(x.clone()));
                packing.drop_out(self.contract.forward(hidden), self.dropout)
            });
        };
        let expand = || [&self.expand].into_iter().chain(&self.gate);
        let kernel = FeedForwardKernel {
            expand: expand().map(Dense::packed).collect(),
            contract: self.contract.packed(),
            residual: self.residual.kernel(isa),
            activation: self.activation,
            mask: packing.mask(self.dropout),
        };
        let inputs =
            expand().chain([&self.contract]).fold(Inputs::default().and(&x), |inputs, layer| layer.add_to(inputs));
        self.residual.add_to(inputs).run(|training| {
            with_element!(self.expand.precision, |E| kernel.forward::<E>(&Values::expect(&x), training))
        })
    }
}
