//! The encoder, written once over the fused operations.

use crate::{
    Config, Family, Result, Tokens,
    deberta::{Convolution, PositionTable},
    layer::Layer,
    positions::Positioning,
    source::{Parts, Source},
};
use burn::Tensor;
use rayon::prelude::*;
use std::{collections::HashMap, sync::Arc};
use ue_kernels::{Dense, Dropout, Embedding, Norm, Packing, Positions, Queries, Rotations, indices};

pub(crate) struct Encoder {
    embedding: Embedding,
    /// ELECTRA-small widens its embeddings.
    projection: Option<Dense>,
    layers: Vec<Layer>,
    position_table: Option<PositionTable>,
    convolution: Option<Convolution>,
    /// After layers that have their norms first.
    final_norm: Option<Norm>,
    /// Each token id's row, when the word table is cut down for training.
    pub word_rows: Option<Arc<[usize]>>,
}

impl Encoder {
    pub fn assemble(parts: &Parts<impl Source>) -> Result<Self> {
        let config = parts.config;
        let layers = (0..config.layers).into_par_iter().map(|number| Layer::assemble(parts, number));
        let (embedding, layers) = rayon::join(|| embedding(parts), || layers.collect::<Vec<_>>());
        let (embedding, layers) = (embedding?, layers.into_iter().collect::<Result<Vec<_>>>()?);
        let projection = || parts.dense("electra.embeddings_project", [config.hidden, config.embedding], true);
        let relative = if let Positioning::Relative(settings) = config.positioning { Some(settings) } else { None };
        Ok(Self {
            embedding,
            projection: (config.embedding != config.hidden).then(projection).transpose()?,
            position_table: relative.map(|settings| PositionTable::assemble(parts, settings, &layers)).transpose()?,
            convolution: relative
                .and_then(|settings| settings.convolution)
                .map(|shape| Convolution::assemble(parts, shape))
                .transpose()?,
            final_norm: (config.family == Family::ModernBert)
                .then(|| parts.norm("model.final_norm", config.hidden))
                .transpose()?,
            layers,
            word_rows: None,
        })
    }

    /// `[tokens, hidden]`: what the first layer reads.
    pub fn embed(&self, config: &Config, texts: &[&Tokens], packing: &Packing) -> Tensor<2> {
        let embeddings = self.embedding.forward(self.table_rows(config, texts), packing);
        self.projection.iter().fold(embeddings, |x, projection| projection.forward(x))
    }

    /// The last layer's vectors of the wanted tokens, and all tokens' vectors two thirds of the way there.
    pub fn forward(&self, config: &Config, mut x: Tensor<2>, packing: &Packing, wanted: Queries) -> [Tensor<2>; 2] {
        let (longest, mut rotations, mut midway) = (packing.longest(), HashMap::new(), None);
        for (number, layer) in self.layers.iter().enumerate() {
            if number == self.layers.len() * 2 / 3 {
                midway = Some(x.clone());
            }
            let positions = match (&config.positioning, &self.position_table) {
                (_, Some(table)) => table.positions(number, layer, longest),
                (Positioning::Rotary(layers), _) => {
                    let ((theta, window), width) = (layers[number], config.hidden / config.heads);
                    let rotations =
                        rotations.entry(theta.to_bits()).or_insert_with(|| Rotations::new(theta, width, longest));
                    Positions::Rotary { rotations: rotations.clone(), window }
                }
                _ => Positions::Absolute,
            };
            let convolution = self.convolution.as_ref().filter(|_| number == 0);
            let queries = if number + 1 == self.layers.len() && convolution.is_none() { wanted } else { Queries::All };
            let attended = layer.attention.forward(x.clone(), packing, queries, &positions);
            let output = layer.feed_forward.forward(attended, &queries.of(packing));
            x = convolution.iter().fold(output, |output, convolution| convolution.forward(x.clone(), output, packing));
        }
        if x.dims()[0] != wanted.of(packing).rows() {
            x = x.clone().select(0, indices(packing.starts().iter().copied(), &x.device()));
        }
        [self.final_norm.iter().fold(x, |x, norm| norm.forward(x)), midway.expect("there is a layer")]
    }

    /// Each token's row in the word, position and segment tables.
    fn table_rows(&self, config: &Config, texts: &[&Tokens]) -> Vec<Vec<usize>> {
        let (mut words, mut positions, mut segments) = (Vec::new(), Vec::new(), Vec::new());
        let padding = config.family.counts_from_padding().then_some(config.padding_id);
        for text in texts {
            let mut next = padding.map_or(0, |padding| padding + 1);
            for (&id, &segment) in text.ids.iter().zip(&text.segments) {
                let id = id as usize;
                words.push(self.word_rows.as_ref().map_or(id, |rows| rows[id]));
                segments.push((segment as usize).min(config.segments.saturating_sub(1)));
                // A text may spell out the padding token, which RoBERTa leaves out of the count.
                positions.push(if padding == Some(id) { id } else { next });
                next += usize::from(padding != Some(id));
            }
        }
        let tables = [(words, true), (positions, config.positioning.has_table()), (segments, config.segments > 0)];
        tables.into_iter().filter_map(|(rows, present)| present.then_some(rows)).collect()
    }
}

fn embedding(parts: &Parts<impl Source>) -> Result<Embedding> {
    let config = parts.config;
    let name = |part: &str| format!("{}embeddings.{part}", config.family.prefix());
    let tables = [
        (config.family.word_table(), config.vocabulary),
        (name("position_embeddings.weight"), if config.positioning.has_table() { config.positions } else { 0 }),
        (name("token_type_embeddings.weight"), config.segments),
    ];
    let tables = tables.into_iter().filter(|&(_, rows)| rows > 0);
    Ok(Embedding {
        tables: tables
            .map(|(name, rows)| parts.source.tensor(&name, [rows, config.embedding]))
            .collect::<Result<_>>()?,
        norm: parts
            .norm(&name(if config.family == Family::ModernBert { "norm" } else { "LayerNorm" }), config.embedding)?,
        dropout: Dropout { rate: config.dropout.embedding, site: 0 },
    })
}
