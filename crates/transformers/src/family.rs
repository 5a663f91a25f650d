//! What sets the families apart in their checkpoints: the names of their tensors.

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
    /// The first DeBERTa.
    Deberta,
    /// DeBERTa v2 and v3.
    DebertaV2,
    /// ModernBERT.
    ModernBert,
}

/// The parts of one layer, below `{stack}.{number}.`.
pub(crate) struct LayerNames {
    pub stack: &'static str,
    pub projections: Projections,
    pub output: &'static str,
    pub attention_norm: &'static str,
    pub expand: &'static str,
    pub contract: &'static str,
    pub feed_forward_norm: &'static str,
}

/// How the query, key and value projections are stored.
pub(crate) enum Projections {
    Separate([&'static str; 3]),
    /// One matrix, the three one below the other.
    Stacked(&'static str),
    /// One matrix with the three of each head together, and biases for the queries and the values alone.
    ByHead {
        weight: &'static str,
        query_bias: &'static str,
        value_bias: &'static str,
    },
}

const BERT_LAYER: LayerNames = LayerNames {
    stack: "encoder.layer",
    projections: Projections::Separate(["attention.self.query", "attention.self.key", "attention.self.value"]),
    output: "attention.output.dense",
    attention_norm: "attention.output.LayerNorm",
    expand: "intermediate.dense",
    contract: "output.dense",
    feed_forward_norm: "output.LayerNorm",
};

impl Family {
    pub(crate) const ALL: [Self; 8] = {
        use Family::*;
        [Bert, Electra, DistilBert, Roberta, XlmRoberta, Deberta, DebertaV2, ModernBert]
    };

    /// The `model_type`, the prefix of the encoder's tensors, and the stem of the Python classes.
    pub(crate) fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Bert => ("bert", "bert.", "Bert"),
            Self::Electra => ("electra", "electra.", "Electra"),
            Self::DistilBert => ("distilbert", "distilbert.", "DistilBert"),
            Self::Roberta => ("roberta", "roberta.", "Roberta"),
            Self::XlmRoberta => ("xlm-roberta", "roberta.", "XLMRoberta"),
            Self::Deberta => ("deberta", "deberta.", "Deberta"),
            Self::DebertaV2 => ("deberta-v2", "deberta.", "DebertaV2"),
            Self::ModernBert => ("modernbert", "model.", "ModernBert"),
        }
    }

    pub(crate) fn prefix(self) -> &'static str {
        self.names().1
    }

    /// RoBERTa counts positions from just past the padding token's id.
    pub(crate) fn counts_from_padding(self) -> bool {
        matches!(self, Self::Roberta | Self::XlmRoberta)
    }

    pub(crate) fn is_deberta(self) -> bool {
        matches!(self, Self::Deberta | Self::DebertaV2)
    }

    pub(crate) fn word_table(self) -> String {
        format!(
            "{}embeddings.{}_embeddings.weight",
            self.prefix(),
            if self == Self::ModernBert { "tok" } else { "word" }
        )
    }

    pub(crate) fn layer(self) -> LayerNames {
        match self {
            Self::Bert | Self::Electra | Self::Roberta | Self::XlmRoberta => BERT_LAYER,
            Self::DistilBert => LayerNames {
                stack: "transformer.layer",
                projections: Projections::Separate(["attention.q_lin", "attention.k_lin", "attention.v_lin"]),
                output: "attention.out_lin",
                attention_norm: "sa_layer_norm",
                expand: "ffn.lin1",
                contract: "ffn.lin2",
                feed_forward_norm: "output_layer_norm",
            },
            Self::Deberta => {
                let (query_bias, value_bias) = ("attention.self.q_bias", "attention.self.v_bias");
                LayerNames {
                    projections: Projections::ByHead {
                        weight: "attention.self.in_proj.weight",
                        query_bias,
                        value_bias,
                    },
                    ..BERT_LAYER
                }
            }
            Self::DebertaV2 => {
                let names = ["attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj"];
                LayerNames { projections: Projections::Separate(names), ..BERT_LAYER }
            }
            Self::ModernBert => LayerNames {
                stack: "layers",
                projections: Projections::Stacked("attn.Wqkv"),
                output: "attn.Wo",
                attention_norm: "attn_norm",
                expand: "mlp.Wi",
                contract: "mlp.Wo",
                feed_forward_norm: "mlp_norm",
            },
        }
    }
}
