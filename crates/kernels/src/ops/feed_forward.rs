use super::{Dense, Dropout, Norm, Packing, engine::with_element};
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
}

impl Activation {
    /// Applies the function to each element.
    pub fn forward(self, x: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Gelu => activation::gelu(x),
            Self::GeluTanh => activation::gelu_approximate(x),
            Self::Relu => activation::relu(x),
        }
    }
}

/// `norm(x + dropout(contract(activation(expand(x)))))`.
#[derive(Clone)]
pub struct FeedForward {
    /// To the inner width.
    pub expand: Dense,
    /// Applies at the inner width.
    pub activation: Activation,
    /// Back to the hidden width.
    pub contract: Dense,
    /// Applies before the residual sum.
    pub dropout: Dropout,
    /// Normalises the residual sum.
    pub norm: Norm,
}

impl FeedForward {
    /// `[tokens, hidden]` to the same.
    pub fn forward(&self, x: Tensor<2>, packing: &Packing) -> Tensor<2> {
        assert_eq!(x.dims()[0], packing.rows());
        let Some(norm) = self.norm.kernel.clone() else {
            let branch = self.contract.forward(self.activation.forward(self.expand.forward(x.clone())));
            return self.norm.portable(x + packing.drop_out(branch, self.dropout));
        };
        let (expand, contract) = (self.expand.packed(), self.contract.packed());
        let kernel =
            FeedForwardKernel { expand, contract, norm, activation: self.activation, mask: packing.mask(self.dropout) };
        let inputs = self.norm.add_to(self.contract.add_to(self.expand.add_to(Inputs::default().and(&x))));
        inputs.run(|training| {
            with_element!(self.expand.precision, |E| kernel.forward::<E>(&Values::expect(&x), training))
        })
    }
}
