//! The classification head.

use crate::{Config, Result, source::Source};
use burn::Tensor;
use ue_kernels::{Activation, Dense, Dropout, Engine, Packing, Precision};

#[derive(Clone, Copy)]
pub(crate) enum HeadActivation {
    Tanh,
    Gelu,
    Relu,
}

pub(crate) struct Head {
    input_dropout: Dropout,
    hidden: Dense,
    activation: HeadActivation,
    feature_dropout: Dropout,
    output: Dense,
}

impl Head {
    pub fn assemble(config: &Config, source: &impl Source, engine: Engine) -> Result<Self> {
        // The head is a sliver of the work, and the scores are read from it.
        let (layout, engine, rate) = (config.family.head(), engine.with_precision(Precision::F32), config.head_dropout);
        Ok(Self {
            input_dropout: Dropout { rate: if layout.drops_input { rate } else { 0.0 }, site: u64::MAX - 1 },
            hidden: source.dense(layout.hidden, [config.hidden, config.hidden], engine)?,
            activation: layout.activation,
            feature_dropout: Dropout { rate, site: u64::MAX - 2 },
            output: source.dense(layout.output, [config.labels.len(), config.hidden], engine)?,
        })
    }

    pub fn features(&self, x: Tensor<2>, packing: &Packing) -> Tensor<2> {
        let x = self.hidden.forward(packing.drop_out(x, self.input_dropout));
        match self.activation {
            HeadActivation::Tanh => x.tanh(),
            HeadActivation::Gelu => Activation::Gelu.forward(x),
            HeadActivation::Relu => Activation::Relu.forward(x),
        }
    }

    pub fn logits(&self, features: Tensor<2>, packing: &Packing) -> Tensor<2> {
        self.output.forward(packing.drop_out(features, self.feature_dropout))
    }
}
