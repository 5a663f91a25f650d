//! A checkpoint's `config.json`.

use crate::Family;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use ue_kernels::Activation;

const MAX_LAYERS: usize = 256;
const MAX_LABELS: usize = 100_000;

/// The shape of a model. Sizes are checked against the tensors before anything of that size is allocated.
#[derive(Clone, Debug)]
pub struct Config {
    /// The kind of encoder.
    pub family: Family,
    /// The width of a token's vector.
    pub hidden: usize,
    /// The number of layers.
    pub layers: usize,
    /// The classes, in the order of the logits.
    pub labels: Vec<String>,
    pub(crate) heads: usize,
    pub(crate) inner: usize,
    pub(crate) embedding: usize,
    pub(crate) vocabulary: usize,
    pub(crate) positions: usize,
    pub(crate) segments: usize,
    pub(crate) padding_id: usize,
    pub(crate) epsilon: f64,
    pub(crate) activation: Activation,
    pub(crate) hidden_dropout: f64,
    pub(crate) attention_dropout: f64,
    pub(crate) head_dropout: f64,
    /// The file as it was, so that saving keeps the fields that only Python reads.
    json: Map<String, Value>,
}

struct Fields<'a>(&'a Map<String, Value>);

impl Fields<'_> {
    /// The first of `names` that is set.
    fn get<T: DeserializeOwned>(&self, names: &[&str]) -> Result<Option<T>, String> {
        let found = names.iter().find_map(|name| self.0.get_key_value(*name).filter(|(_, value)| !value.is_null()));
        found
            .map(|(name, value)| T::deserialize(value).map_err(|error| format!("`{name}` is wrong: {error}.")))
            .transpose()
    }

    fn size(&self, names: &[&str]) -> Result<usize, String> {
        self.get(names)?.filter(|&size| size > 0).ok_or_else(|| format!("`{}` must be a number above 0.", names[0]))
    }

    fn rate(&self, names: &[&str], default: f64) -> Result<f64, String> {
        let rate = self.get(names)?.unwrap_or(default);
        if (0.0..1.0).contains(&rate) { Ok(rate) } else { Err(format!("`{}` must be from 0 to below 1.", names[0])) }
    }

    fn family(&self) -> Result<Family, String> {
        let name: String = self.get(&["model_type"])?.unwrap_or_default();
        Family::ALL.into_iter().find(|family| family.names().0 == name).ok_or_else(|| {
            let supported = Family::ALL.map(|family| family.names().0).join(", ");
            format!("the model family {name:?} is not supported. Choose a model of one of: {supported}.")
        })
    }

    fn activation(&self) -> Result<Activation, String> {
        match self.get::<String>(&["hidden_act", "activation"])?.as_deref() {
            None | Some("gelu") => Ok(Activation::Gelu),
            Some("gelu_new" | "gelu_pytorch_tanh" | "gelu_fast") => Ok(Activation::GeluTanh),
            Some("relu") => Ok(Activation::Relu),
            Some(other) => Err(format!("the activation {other:?} is not supported. Choose a model with GELU or ReLU.")),
        }
    }

    fn labels(&self) -> Result<Vec<String>, String> {
        let Some(names) = self.get::<BTreeMap<String, Value>>(&["id2label"])? else {
            let count: usize = self.get(&["num_labels", "_num_labels"])?.unwrap_or(2);
            return Ok((0..count.min(MAX_LABELS)).map(|id| format!("LABEL_{id}")).collect());
        };
        let name = |id: usize| match names.get(&id.to_string()) {
            Some(Value::String(name)) => Ok(name.clone()),
            Some(other) => Ok(other.to_string()),
            None => Err(format!("`id2label` has {} labels but none with the id {id}.", names.len())),
        };
        (0..names.len()).map(name).collect()
    }
}

impl Config {
    pub(crate) fn from_json(json: Map<String, Value>) -> Result<Self, String> {
        let fields = Fields(&json);
        let family = fields.family()?;
        let positions: Option<String> = fields.get(&["position_embedding_type"])?;
        if fields.get(&["is_decoder"])? == Some(true) || positions.is_some_and(|kind| kind != "absolute") {
            return Err(
                "decoders and relative positions are not supported for this family. Choose another model.".into()
            );
        }
        let hidden = fields.size(&["hidden_size", "dim"])?;
        let hidden_dropout = fields.rate(&["hidden_dropout_prob", "dropout"], 0.1)?;
        let config = Self {
            family,
            hidden,
            layers: fields.size(&["num_hidden_layers", "n_layers"])?,
            labels: fields.labels()?,
            heads: fields.size(&["num_attention_heads", "n_heads"])?,
            inner: fields.size(&["intermediate_size", "hidden_dim"])?,
            embedding: if family == Family::Electra { fields.size(&["embedding_size"])? } else { hidden },
            vocabulary: fields.size(&["vocab_size"])?,
            positions: fields.size(&["max_position_embeddings"])?,
            segments: if family == Family::DistilBert { 0 } else { fields.get(&["type_vocab_size"])?.unwrap_or(2) },
            padding_id: fields.get::<u32>(&["pad_token_id"])?.unwrap_or(family.counts_from_padding().into()) as usize,
            epsilon: fields.rate(&["layer_norm_eps"], 1e-12)?,
            activation: fields.activation()?,
            hidden_dropout,
            attention_dropout: fields.rate(&["attention_probs_dropout_prob", "attention_dropout"], 0.1)?,
            head_dropout: fields.rate(&["classifier_dropout", "seq_classif_dropout"], hidden_dropout)?,
            json: Map::new(),
        };
        if config.layers > MAX_LAYERS {
            return Err(format!("{} layers are more than the limit of {MAX_LAYERS}.", config.layers));
        }
        if !hidden.is_multiple_of(config.heads) {
            return Err(format!("{} heads do not divide a width of {hidden}.", config.heads));
        }
        Ok(Self { json, ..config })
    }

    /// The most tokens that the model can take.
    pub fn max_tokens(&self) -> usize {
        self.positions.saturating_sub(if self.family.counts_from_padding() { self.padding_id + 1 } else { 0 })
    }

    /// Whether any dropout rate is above 0, without which sampled passes would all be equal.
    pub fn has_dropout(&self) -> bool {
        self.hidden_dropout + self.attention_dropout + self.head_dropout > 0.0
    }

    /// Why the checkpoint's head, if it has one, does not pick one class for each text.
    pub(crate) fn other_task(&self) -> Option<String> {
        let mut classes = self.json.get("architectures").and_then(Value::as_array).into_iter().flatten();
        let class = classes.find_map(Value::as_str).filter(|class| !class.ends_with("ForSequenceClassification"));
        let problem = self.json.get("problem_type").and_then(Value::as_str);
        match (class, problem.filter(|&problem| problem != "single_label_classification")) {
            (Some(class), _) => Some(format!("it is a {class}")),
            (_, Some(problem)) => Some(format!("it was trained for {problem}")),
            _ => (self.labels.len() < 2).then(|| "it has a single output".into()),
        }
    }

    /// The file of a classifier with these labels.
    pub(crate) fn to_json(&self) -> Map<String, Value> {
        let mut json = self.json.clone();
        for stale in ["_name_or_path", "num_labels", "_num_labels", "finetuning_task", "auto_map", "torch_dtype"] {
            json.shift_remove(stale);
        }
        let labels = self.labels.iter().enumerate();
        json.extend([
            ("architectures".into(), json!([format!("{}ForSequenceClassification", self.family.names().2)])),
            ("problem_type".into(), json!("single_label_classification")),
            ("dtype".into(), json!("float32")),
            ("id2label".into(), labels.clone().map(|(id, name)| (id.to_string(), json!(name))).collect()),
            ("label2id".into(), labels.map(|(id, name)| (name.clone(), json!(id))).collect()),
        ]);
        json
    }
}
