//! The encoder, written once over the fused operations.

use crate::{Config, Family, Result, Tokens, source::Source};
use burn::Tensor;
use rayon::prelude::*;
use std::sync::Arc;
use ue_kernels::{Attention, Dense, Dropout, Embedding, Engine, FeedForward, Packing, Queries};

pub(crate) struct Encoder {
    embedding: Embedding,
    /// ELECTRA-small widens its embeddings.
    projection: Option<Dense>,
    layers: Vec<(Attention, FeedForward)>,
    /// Each token id's row, when the word table is cut down for training.
    pub word_rows: Option<Arc<[usize]>>,
}

pub(crate) fn word_table(family: Family) -> String {
    format!("{}embeddings.word_embeddings.weight", family.prefix())
}

impl Encoder {
    pub fn assemble(config: &Config, source: &impl Source, engine: Engine) -> Result<Self> {
        let layers = (0..config.layers).into_par_iter().map(|number| layer(config, source, engine, number));
        let (embedding, layers) = rayon::join(|| embedding(config, source, engine), || layers.collect::<Vec<_>>());
        let projection = (config.embedding != config.hidden).then(|| {
            let name = format!("{}embeddings_project", config.family.prefix());
            source.dense(&name, [config.hidden, config.embedding], engine)
        });
        Ok(Self {
            embedding: embedding?,
            projection: projection.transpose()?,
            layers: layers.into_iter().collect::<Result<_>>()?,
            word_rows: None,
        })
    }

    /// The last layer's vectors of the wanted tokens.
    pub fn forward(&self, config: &Config, texts: &[&Tokens], packing: &Packing, wanted: Queries) -> Tensor<2> {
        let mut x = self.embedding.forward(self.table_rows(config, texts), packing);
        if let Some(projection) = &self.projection {
            x = projection.forward(x);
        }
        for (number, (attention, feed_forward)) in self.layers.iter().enumerate() {
            let queries = if number + 1 == self.layers.len() { wanted } else { Queries::All };
            x = feed_forward.forward(attention.forward(x, packing, queries), &queries.of(packing));
        }
        x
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
        [words, positions, segments].into_iter().take(self.embedding.tables.len()).collect()
    }
}

fn embedding(config: &Config, source: &impl Source, engine: Engine) -> Result<Embedding> {
    let name = |part: &str| format!("{}embeddings.{part}", config.family.prefix());
    let tables = [
        (word_table(config.family), config.vocabulary),
        (name("position_embeddings.weight"), config.positions),
        (name("token_type_embeddings.weight"), config.segments),
    ];
    let tables = tables.into_iter().filter(|&(_, rows)| rows > 0);
    Ok(Embedding {
        tables: tables.map(|(name, rows)| source.tensor(&name, [rows, config.embedding])).collect::<Result<_>>()?,
        norm: source.norm(&name("LayerNorm"), config.embedding, config.epsilon, engine)?,
        dropout: Dropout { rate: config.hidden_dropout, site: 0 },
    })
}

fn layer(config: &Config, source: &impl Source, engine: Engine, number: usize) -> Result<(Attention, FeedForward)> {
    let (names, hidden) = (config.family.layer(), config.hidden);
    let name = |part: &str| format!("{}{}.{number}.{part}", config.family.prefix(), names.stack);
    let dense = |part, outputs, inputs| source.dense(&name(part), [outputs, inputs], engine);
    let norm = |part| source.norm(&name(part), hidden, config.epsilon, engine);
    let dropout = |rate, place: u64| Dropout { rate, site: 3 * number as u64 + place };
    let [query, key, value] = names.projections.map(|part| dense(part, hidden, hidden));
    let attention = Attention {
        projections: [query?, key?, value?],
        heads: config.heads,
        weight_dropout: dropout(config.attention_dropout, 1),
        output: dense(names.output, hidden, hidden)?,
        output_dropout: dropout(if config.family == Family::DistilBert { 0.0 } else { config.hidden_dropout }, 2),
        norm: norm(names.attention_norm)?,
    };
    let feed_forward = FeedForward {
        expand: dense(names.expand, config.inner, hidden)?,
        activation: config.activation,
        contract: dense(names.contract, hidden, config.inner)?,
        dropout: dropout(config.hidden_dropout, 3),
        norm: norm(names.feed_forward_norm)?,
    };
    Ok((attention, feed_forward))
}
