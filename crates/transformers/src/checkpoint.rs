//! Opening and saving a Hugging Face model folder.

use crate::{
    Config, Error, ModelFiles, Network, Result, Tokenizer, Weights,
    files::{CONFIG, write_json},
    source::FileSource,
    tensor_file::{SAFETENSORS, TensorFile},
};
use burn::tensor::{Device, Tensor};
use safetensors::Dtype;
use std::{borrow::Cow, path::Path, sync::Arc};
use ue_kernels::Engine;

/// A published or saved model, whose configuration has been read.
pub struct Checkpoint {
    files: ModelFiles,
    config: Arc<Config>,
}

impl Checkpoint {
    /// Opens a folder, or a model on the hub.
    ///
    /// # Errors
    /// If it cannot be found, or its family is not supported.
    pub fn open(name: &str) -> Result<Self> {
        let files = ModelFiles::locate(name)?;
        let json = files.json(CONFIG)?.ok_or_else(|| files.missing(CONFIG))?;
        let config = Config::from_json(json).map_err(|problem| Error::new(format!("{name}/{CONFIG}"), problem))?;
        Ok(Self { files, config: Arc::new(config) })
    }

    /// The model's files.
    pub fn files(&self) -> &ModelFiles {
        &self.files
    }

    /// The model's shape and labels.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The tokenizer, cutting texts at `max_tokens`: by default the model's limit, and at most 512.
    ///
    /// # Errors
    /// If its files are missing or damaged, or the model cannot take `max_tokens`.
    pub fn tokenizer(&self, max_tokens: Option<usize>) -> Result<Tokenizer> {
        Tokenizer::load(&self.files, &self.config, max_tokens)
    }

    /// The fine-tuned classifier, ready to predict. Each matrix is dropped as soon as it is packed.
    ///
    /// # Errors
    /// If the model is not a text classifier, or a tensor is missing, damaged or of the wrong shape.
    pub fn network(&self, engine: Engine, device: &Device) -> Result<Network> {
        self.require_classifier()?;
        Network::assemble(&self.config, &FileSource { file: &self.tensors()?, device }, engine)
    }

    /// The fine-tuned classifier, ready to train further.
    ///
    /// # Errors
    /// As for [`network`](Self::network).
    pub fn weights(&self, device: &Device) -> Result<Weights> {
        self.require_classifier()?;
        Weights::load((*self.config).clone(), FileSource { file: &self.tensors()?, device }, |_| false, 0)
    }

    /// The encoder under a new output layer for `labels`. The head's hidden layer is new only if the checkpoint has none.
    ///
    /// # Errors
    /// If a tensor of the encoder is missing, damaged or of the wrong shape.
    pub fn weights_with_new_head(&self, labels: Vec<String>, seed: u64, device: &Device) -> Result<Weights> {
        let (file, head) = (self.tensors()?, self.config.family.head());
        let has_hidden = ["weight", "bias"].iter().any(|part| file.contains(&format!("{}.{part}", head.hidden)));
        let is_new = |name: &str| {
            let module = name.rsplit_once('.').map_or(name, |(module, _)| module);
            module == head.output || (module == head.hidden && !has_hidden)
        };
        let mut config = (*self.config).clone();
        config.labels = labels;
        Weights::load(config, FileSource { file: &file, device }, is_new, seed)
    }

    fn tensors(&self) -> Result<TensorFile> {
        TensorFile::open(&self.files, self.config.family.prefix())
    }

    fn require_classifier(&self) -> Result<()> {
        let Some(reason) = self.config.other_task() else { return Ok(()) };
        let problem = format!("does not pick one class for each text: {reason}. Fine-tune it on labelled texts first.");
        Err(Error::new(self.files.name(), problem))
    }
}

/// Writes a classifier into an existing folder, as PyTorch's `from_pretrained` reads it.
///
/// # Errors
/// If a file cannot be written.
pub fn save(folder: &Path, weights: &Weights, tokenizer: &Tokenizer) -> Result<()> {
    write_json(&folder.join(CONFIG), &weights.config().to_json())?;
    tokenizer.save(folder, weights.config())?;
    let matrices = weights.matrices().map(|(name, matrix)| (name, Saved::new(matrix)));
    let tensors = matrices.chain(weights.vectors().map(|(name, vector)| (name, Saved::new(vector))));
    let (path, metadata) = (folder.join(SAFETENSORS), [("format".into(), "pt".into())].into());
    safetensors::serialize_to_file(tensors, Some(metadata), &path).map_err(|error| Error::unwritable(&path, error))?;
    // That goes through a temporary file, which only its owner may read.
    let rights =
        folder.join(CONFIG).metadata().and_then(|config| std::fs::set_permissions(&path, config.permissions()));
    rights.map_err(|error| Error::unwritable(&path, error))
}

/// A tensor that comes to the host only while it is written.
struct Saved {
    shape: Vec<usize>,
    values: Tensor<1>,
}

impl Saved {
    fn new<const D: usize>(tensor: Tensor<D>) -> Self {
        Self { shape: tensor.dims().to_vec(), values: tensor.inner().reshape([-1]) }
    }
}

impl safetensors::View for Saved {
    fn dtype(&self) -> Dtype {
        Dtype::F32
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        self.values.to_data_as::<f32>().as_bytes().to_vec().into()
    }

    fn data_len(&self) -> usize {
        self.values.dims()[0] * size_of::<f32>()
    }
}
