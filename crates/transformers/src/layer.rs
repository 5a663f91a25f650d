//! One layer of the encoder.

use crate::{
    Family, Result,
    family::Projections,
    positions::{Positioning, Relative},
    source::{Parts, Source},
};
use burn::Tensor;
use ue_kernels::{Attention, Dense, Dropout, FeedForward, Residual};

pub(crate) struct Layer {
    pub attention: Attention,
    pub feed_forward: FeedForward,
    /// DeBERTa's projections of the position table to keys and to queries.
    pub position_projections: Option<[Dense; 2]>,
}

impl Layer {
    pub fn assemble(parts: &Parts<impl Source>, number: usize) -> Result<Self> {
        let config = parts.config;
        let (names, hidden, inner, biases) = (config.family.layer(), config.hidden, config.inner, config.biases);
        let name = |part: &str| format!("{}{}.{number}.{part}", config.family.prefix(), names.stack);
        let dropout = |rate, place: u64| Dropout { rate, site: 3 * number as u64 + place };
        let modern = config.family == Family::ModernBert;
        let residual =
            |part| parts.norm(&name(part), hidden).map(if modern { Residual::PreNorm } else { Residual::PostNorm });

        let attention = Attention {
            projections: projections(parts, &names.projections, name)?,
            heads: config.heads,
            weight_dropout: dropout(config.dropout.attention_weights, 1),
            output: parts.dense(&name(names.output), [hidden, hidden], biases.attention)?,
            output_dropout: dropout(config.dropout.attention_output, 2),
            // The embeddings' norm comes just before ModernBERT's first layer.
            residual: if modern && number == 0 { Residual::Plain } else { residual(names.attention_norm)? },
        };
        let (expand, gate) = if modern {
            let [expand, gate] = parts.stacked(&name(names.expand), [inner, hidden], biases.feed_forward)?;
            (expand, Some(gate))
        } else {
            (parts.dense(&name(names.expand), [inner, hidden], true)?, None)
        };
        let feed_forward = FeedForward {
            expand,
            activation: config.activation,
            gate,
            contract: parts.dense(&name(names.contract), [hidden, inner], biases.feed_forward)?,
            // ModernBERT has this before `contract`; its published rate is 0.
            dropout: dropout(config.dropout.feed_forward, 3),
            residual: residual(names.feed_forward_norm)?,
        };

        let own = |part: &str, bias| parts.dense(&name(&format!("attention.self.{part}")), [hidden, hidden], bias);
        let position_projections = match config.positioning {
            Positioning::Relative(_) if config.family == Family::Deberta => {
                Some([own("pos_proj", false)?, own("pos_q_proj", true)?])
            }
            Positioning::Relative(Relative { shared_projections: true, .. }) => {
                Some([1, 0].map(|at| attention.projections[at].clone()))
            }
            Positioning::Relative(_) => Some([own("pos_key_proj", true)?, own("pos_query_proj", true)?]),
            _ => None,
        };
        Ok(Self { attention, feed_forward, position_projections })
    }
}

fn projections(parts: &Parts<impl Source>, stored: &Projections, name: impl Fn(&str) -> String) -> Result<[Dense; 3]> {
    let (hidden, heads, bias) = (parts.config.hidden, parts.config.heads, parts.config.biases.attention);
    match *stored {
        Projections::Separate(names) => {
            let [query, key, value] = names.map(|part| parts.dense(&name(part), [hidden, hidden], bias));
            Ok([query?, key?, value?])
        }
        Projections::Stacked(part) => parts.stacked(&name(part), [hidden, hidden], bias),
        Projections::ByHead { weight, query_bias, value_bias } => {
            let weight =
                parts.source.tensor(&name(weight), [3 * hidden, hidden])?.reshape([heads, 3, hidden / heads * hidden]);
            let [query_bias, value_bias] =
                [query_bias, value_bias].map(|part| parts.source.tensor(&name(part), [hidden]));
            let biases = [(0, query_bias?), (1, Tensor::zeros([hidden], &weight.device())), (2, value_bias?)];
            Ok(biases.map(|(at, bias)| {
                Dense::new(weight.clone().narrow(1, at, 1).reshape([hidden, hidden]), bias, parts.engine)
            }))
        }
    }
}
