use crate::{
    Config, Result, Task, Tokens,
    encoder::Encoder,
    head::Head,
    source::{Parts, Source},
};
use burn::tensor::{Tensor, TensorData};
use std::sync::Arc;
use ue_kernels::{Engine, Packing, Queries, dropout::Key, indices};

/// A model whose weights are prepared for one engine. It is immutable, and training and prediction both run it.
///
/// Its outputs have one row for each item: a text, or for [`Task::Tokens`] each of a text's `words`.
pub struct Network {
    config: Arc<Config>,
    pub(crate) encoder: Encoder,
    head: Head,
    engine: Engine,
}

/// The encoder's vectors of a batch's items.
pub struct Encoded {
    /// `[items, hidden]`.
    pub vectors: Tensor<2>,
    /// `[tokens, hidden]`: two thirds of the way through the encoder.
    pub midway: Tensor<2>,
    items: Packing,
    tokens: Packing,
}

impl Encoded {
    /// `[texts, hidden]`: each text's mean vector two thirds of the way through the encoder. There it still tells
    /// language and topic, which the last layers of a classifier forget.
    pub fn summaries(&self) -> Tensor<2> {
        means(self.midway.clone(), &self.tokens)
    }
}

/// What the head makes of them.
pub struct Output {
    /// `[items, hidden]`: what the output layer reads.
    pub features: Tensor<2>,
    /// `[items, classes]`, if the head has an output layer.
    pub logits: Option<Tensor<2>>,
}

impl Network {
    pub(crate) fn assemble(config: &Arc<Config>, source: &impl Source, engine: Engine) -> Result<Self> {
        let parts = Parts { config, source, engine };
        Ok(Self { config: config.clone(), encoder: Encoder::assemble(&parts)?, head: Head::assemble(&parts)?, engine })
    }

    /// The model's shape and labels.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What it was prepared for.
    pub fn engine(&self) -> Engine {
        self.engine
    }

    /// Runs the encoder on one or more texts from the model's own tokenizer. With one key for each text every dropout
    /// layer is on, the head's too, and a text's masks follow from its key alone.
    ///
    /// # Panics
    /// For [`Task::Tokens`], if a text has no `words`.
    pub fn encode(&self, texts: &[&Tokens], dropout: Option<&[Key]>) -> Encoded {
        self.encode_altered(texts, dropout, |embeddings| embeddings)
    }

    /// [`encode`](Self::encode), with the first layer reading what `alter` makes of the `[tokens, hidden]` embeddings.
    ///
    /// # Panics
    /// As for [`encode`](Self::encode).
    pub fn encode_altered(
        &self,
        texts: &[&Tokens],
        dropout: Option<&[Key]>,
        alter: impl FnOnce(Tensor<2>) -> Tensor<2>,
    ) -> Encoded {
        let mut packing = Packing::new(texts.iter().map(|text| text.ids.len()));
        if let Some(keys) = dropout {
            packing = packing.with_dropout(keys.iter().copied());
        }
        let reads_all = self.config.head.task == Task::Tokens || self.config.mean_pooling;
        let wanted = if reads_all { Queries::All } else { Queries::First };
        let embeddings = alter(self.encoder.embed(&self.config, texts, &packing));
        let [last, midway] = self.encoder.forward(&self.config, embeddings, &packing, wanted);
        let (vectors, items) = if self.config.head.task == Task::Tokens {
            let rows = texts
                .iter()
                .zip(packing.starts())
                .flat_map(|(text, start)| text.words.iter().map(move |at| start + at));
            let rows = indices(rows, &last.device());
            (last.select(0, rows), packing.with_lengths(texts.iter().map(|text| text.words.len())))
        } else {
            (if reads_all { means(last, &packing) } else { last }, packing.first_tokens())
        };
        Encoded { vectors, items, midway, tokens: packing }
    }

    /// Runs the head.
    pub fn head(&self, Encoded { vectors, items, .. }: Encoded) -> Output {
        let features = self.head.features(vectors, &items);
        Output { logits: self.head.logits(features.clone(), &items), features }
    }

    /// [`encode`](Self::encode), then [`head`](Self::head).
    pub fn forward(&self, texts: &[&Tokens], dropout: Option<&[Key]>) -> Output {
        self.head(self.encode(texts, dropout))
    }
}

/// Each text's mean vector.
fn means(x: Tensor<2>, packing: &Packing) -> Tensor<2> {
    let mut shares = vec![0.0; packing.texts() * packing.rows()];
    for (text, shares) in shares.chunks_mut(packing.rows()).enumerate() {
        shares[packing.text(text)].fill(1.0 / packing.text(text).len() as f32);
    }
    Tensor::from_data(TensorData::new(shares, [packing.texts(), packing.rows()]), &x.device()).matmul(x)
}
