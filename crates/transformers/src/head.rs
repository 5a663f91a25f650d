//! The head: `logits = output(dropout(features))`, where `features = norm(activation(hidden(dropout(x))))`, or `x` itself.

use crate::{
    Config, Family, Result, Task,
    source::{Parts, Source},
};
use burn::Tensor;
use ue_kernels::{Activation, Dense, Dropout, Norm, Packing, Precision};

/// The names of a head's modules.
pub(crate) struct HeadNames {
    pub hidden: Option<&'static str>,
    pub norm: Option<&'static str>,
    pub output: &'static str,
}

impl HeadNames {
    pub fn of(config: &Config) -> Self {
        let (hidden, output) = match (config.head.task, config.family) {
            (_, Family::ModernBert) => (Some("head.dense"), "classifier"),
            (Task::Tokens, _) if !config.head.token_hidden_layer => (None, "classifier"),
            (Task::Tokens, _) | (_, Family::Electra | Family::Roberta | Family::XlmRoberta) => {
                (Some("classifier.dense"), "classifier.out_proj")
            }
            (_, Family::Bert) => (Some("bert.pooler.dense"), "classifier"),
            (_, Family::DistilBert) => (Some("pre_classifier"), "classifier"),
            (_, Family::Deberta | Family::DebertaV2) => (Some("pooler.dense"), "classifier"),
        };
        Self { hidden, norm: (config.family == Family::ModernBert).then_some("head.norm"), output }
    }
}

pub(crate) struct Head {
    hidden: Option<(Dropout, Dense, Activation)>,
    norm: Option<Norm>,
    dropout: Dropout,
    output: Option<Dense>,
}

impl Head {
    pub fn assemble(parts: &Parts<impl Source>) -> Result<Self> {
        // The head is a sliver of the work, and the scores are read from it.
        let (config, parts) = (parts.config, Parts { engine: parts.engine.with_precision(Precision::F32), ..*parts });
        let (names, width) = (HeadNames::of(config), config.hidden);
        let (rate, activation) = match config.head.task {
            Task::Tokens if config.family != Family::ModernBert => (config.dropout.features, Activation::Gelu),
            _ => (config.dropout.pooled, config.head_activation),
        };
        let hidden = names.hidden.map(|name| parts.dense(name, [width, width], config.biases.head)).transpose()?;
        Ok(Self {
            hidden: hidden.map(|dense| (Dropout { rate, site: u64::MAX - 1 }, dense, activation)),
            norm: names.norm.map(|name| parts.norm(name, width)).transpose()?,
            dropout: Dropout { rate: config.dropout.features, site: u64::MAX - 2 },
            output: config
                .head
                .output_layer
                .then(|| parts.dense(names.output, [config.head.labels.len(), width], true))
                .transpose()?,
        })
    }

    pub fn features(&self, x: Tensor<2>, items: &Packing) -> Tensor<2> {
        let x = self
            .hidden
            .iter()
            .fold(x, |x, (dropout, dense, activation)| activation.forward(dense.forward(items.drop_out(x, *dropout))));
        self.norm.iter().fold(x, |x, norm| norm.forward(x))
    }

    pub fn logits(&self, features: Tensor<2>, items: &Packing) -> Option<Tensor<2>> {
        self.output.as_ref().map(|output| output.forward(items.drop_out(features, self.dropout)))
    }
}
