//! What sets the families apart: mostly the names of their tensors.

use crate::head::HeadActivation;

/// A kind of encoder, as a checkpoint's `model_type` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// BERT, and MiniLM.
    Bert,
    /// ELECTRA's discriminator.
    Electra,
    /// DistilBERT.
    DistilBert,
    /// RoBERTa.
    Roberta,
    /// XLM-R, which is RoBERTa with another tokenizer.
    XlmRoberta,
}

/// The parts of one layer, below `{stack}.{number}.`.
pub(crate) struct LayerNames {
    pub stack: &'static str,
    pub projections: [&'static str; 3],
    pub output: &'static str,
    pub attention_norm: &'static str,
    pub expand: &'static str,
    pub contract: &'static str,
    pub feed_forward_norm: &'static str,
}

/// A classification head: `logits = output(dropout(activation(hidden(x))))`.
pub(crate) struct HeadLayout {
    pub drops_input: bool,
    pub hidden: &'static str,
    pub activation: HeadActivation,
    pub output: &'static str,
}

impl Family {
    pub(crate) const ALL: [Self; 5] = [Self::Bert, Self::Electra, Self::DistilBert, Self::Roberta, Self::XlmRoberta];

    /// The `model_type`, the prefix of the encoder's tensors, and the stem of the Python classes.
    pub(crate) fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Bert => ("bert", "bert.", "Bert"),
            Self::Electra => ("electra", "electra.", "Electra"),
            Self::DistilBert => ("distilbert", "distilbert.", "DistilBert"),
            Self::Roberta => ("roberta", "roberta.", "Roberta"),
            Self::XlmRoberta => ("xlm-roberta", "roberta.", "XLMRoberta"),
        }
    }

    pub(crate) fn prefix(self) -> &'static str {
        self.names().1
    }

    /// RoBERTa counts positions from just past the padding token's id.
    pub(crate) fn counts_from_padding(self) -> bool {
        matches!(self, Self::Roberta | Self::XlmRoberta)
    }

    pub(crate) fn layer(self) -> LayerNames {
        match self {
            Self::DistilBert => LayerNames {
                stack: "transformer.layer",
                projections: ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
                output: "attention.out_lin",
                attention_norm: "sa_layer_norm",
                expand: "ffn.lin1",
                contract: "ffn.lin2",
                feed_forward_norm: "output_layer_norm",
            },
            _ => LayerNames {
                stack: "encoder.layer",
                projections: ["attention.self.query", "attention.self.key", "attention.self.value"],
                output: "attention.output.dense",
                attention_norm: "attention.output.LayerNorm",
                expand: "intermediate.dense",
                contract: "output.dense",
                feed_forward_norm: "output.LayerNorm",
            },
        }
    }

    pub(crate) fn head(self) -> HeadLayout {
        use HeadActivation::{Gelu, Relu, Tanh};
        let (drops_input, hidden, activation, output) = match self {
            Self::Bert => (false, "bert.pooler.dense", Tanh, "classifier"),
            Self::DistilBert => (false, "pre_classifier", Relu, "classifier"),
            Self::Electra => (true, "classifier.dense", Gelu, "classifier.out_proj"),
            Self::Roberta | Self::XlmRoberta => (true, "classifier.dense", Tanh, "classifier.out_proj"),
        };
        HeadLayout { drops_input, hidden, activation, output }
    }
}
