use crate::{Config, Result, Tokens, encoder::Encoder, head::Head, source::Source};
use burn::Tensor;
use std::sync::Arc;
use ue_kernels::{Engine, Packing, Queries, dropout::Key};

/// A classifier whose weights are prepared for one engine. It is immutable, and training and prediction both run it.
pub struct Network {
    config: Arc<Config>,
    pub(crate) encoder: Encoder,
    head: Head,
}

/// What a [`Network`] makes of a batch, one row for each text.
pub struct Output {
    /// `[texts, hidden]`: the last layer's vector of the first token.
    pub encoded: Tensor<2>,
    /// `[texts, hidden]`: the head's activations, which the output layer reads.
    pub features: Tensor<2>,
    /// `[texts, classes]`.
    pub logits: Tensor<2>,
}

impl Network {
    pub(crate) fn assemble(config: &Arc<Config>, source: &impl Source, engine: Engine) -> Result<Self> {
        let encoder = Encoder::assemble(config, source, engine)?;
        Ok(Self { config: config.clone(), encoder, head: Head::assemble(config, source, engine)? })
    }

    /// The model's shape and labels.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Runs one or more texts from the model's own tokenizer. With one key for each text every dropout layer is on, and
    /// a text's masks follow from its key alone.
    pub fn forward(&self, texts: &[&Tokens], dropout: Option<&[Key]>) -> Output {
        let mut packing = Packing::new(texts.iter().map(|text| text.ids.len()));
        if let Some(keys) = dropout {
            packing = packing.with_dropout(keys.iter().copied());
        }
        let encoded = self.encoder.forward(&self.config, texts, &packing, Queries::First);
        let packing = packing.first_tokens();
        let features = self.head.features(encoded.clone(), &packing);
        Output { encoded, logits: self.head.logits(features.clone(), &packing), features }
    }
}
