//! What training leaves, and the same ready to run: one network or an ensemble's, under a Gaussian process or not.

use crate::{
    Error, Hardware, Outputs, Result,
    bundle::damaged,
    text::{in_groups, item_count},
    training::Recipe,
};
use burn::{
    module::Module,
    store::ModuleRecord,
    tensor::{Bytes, Device, Tensor, TensorData},
};
use std::path::Path;
use ue_burn::{GpPosterior, RandomFeatureGp, RandomFeatureGpConfig};
use ue_kernels::dropout::Key;
use ue_transformers::{Checkpoint, Config, Network, Tokenizer, Tokens, Weights};

const GP_FILE: &str = "sngp.bpk";

fn member_files(recipe: Option<&Recipe>) -> impl Iterator<Item = String> {
    (1..recipe.map_or(1, |recipe| recipe.members)).map(member_file)
}

fn member_file(member: usize) -> String {
    format!("member-{member}.safetensors")
}

/// The precision is refitted exactly after training, so training leaves it alone.
pub(crate) fn new_gp(config: &Config, recipe: &Recipe, seed: u64, device: &Device) -> RandomFeatureGp {
    let gp = RandomFeatureGpConfig::new(config.hidden, config.head.labels.len()).with_features(recipe.gp_features);
    gp.with_ridge(recipe.gp_ridge).with_momentum(1.0).with_seed(Some(seed)).init(device)
}

fn saved_gp(checkpoint: &Checkpoint, recipe: Option<&Recipe>) -> Result<Option<RandomFeatureGp>> {
    if checkpoint.config().head.output_layer {
        return Ok(None);
    }
    let name = checkpoint.files().name();
    let (recipe, path) = recipe
        .zip(checkpoint.files().find(GP_FILE)?)
        .ok_or_else(|| damaged(name, GP_FILE, "it or ue.json is missing"))?;
    let bytes = Bytes::from_bytes_vec(std::fs::read(path).map_err(|error| damaged(name, GP_FILE, error))?);
    let gp = ModuleRecord::from_bytes(bytes)
        .and_then(|record| new_gp(checkpoint.config(), recipe, 0, &Device::flex()).try_load_record(record));
    gp.map(Some).map_err(|error| damaged(name, GP_FILE, error))
}

/// On the host.
pub(crate) struct Trained {
    /// One, or an ensemble's.
    pub members: Vec<Weights>,
    pub gp: Option<RandomFeatureGp>,
    /// Whether distances are taken before the head's hidden layer rather than after it. No bundle is saved so.
    pub distances_before_head: bool,
}

impl Trained {
    /// `recipe` is a bundle's.
    pub fn open(checkpoint: &Checkpoint, recipe: Option<&Recipe>) -> Result<Self> {
        let others = member_files(recipe).map(|file| checkpoint.weights_in(&file, &Device::flex()));
        let members = [checkpoint.weights(&Device::flex())].into_iter().chain(others).collect::<Result<_, _>>()?;
        Ok(Self { members, gp: saved_gp(checkpoint, recipe)?, distances_before_head: false })
    }

    pub fn prepare(&self, hardware: &Hardware) -> Result<Model> {
        let prepare = |weights: &Weights| weights.clone().to_device(&hardware.device).prepare(hardware.engine);
        let gp = self.gp.as_ref().map(RandomFeatureGp::posterior).transpose()?;
        Ok(Model {
            members: self.members.iter().map(prepare).collect(),
            gp,
            distances_before_head: self.distances_before_head,
        })
    }

    /// The first member is the folder's Hugging Face model.
    pub fn save(&self, folder: &Path, tokenizer: &Tokenizer) -> Result<()> {
        ue_transformers::save(folder, &self.members[0], tokenizer)?;
        for (member, weights) in self.members.iter().enumerate().skip(1) {
            ue_transformers::save_tensors(&folder.join(member_file(member)), weights)?;
        }
        let Some(gp) = self.gp.clone() else { return Ok(()) };
        let bytes = gp.into_record().into_bytes().map_err(std::io::Error::other);
        bytes
            .and_then(|bytes| std::fs::write(folder.join(GP_FILE), &*bytes))
            .map_err(|error| Error::output(GP_FILE, error))
    }
}

pub(crate) struct Model {
    pub members: Vec<Network>,
    pub gp: Option<GpPosterior>,
    distances_before_head: bool,
}

/// One pass over some texts or windows, on the host.
pub(crate) struct Forward {
    /// `[items, classes]`.
    pub logits: Tensor<2>,
    /// Saved outputs may have none.
    pub vectors: Option<Vectors>,
}

pub(crate) struct Vectors {
    /// `[items, width]`: what the output layer reads.
    pub features: Tensor<2>,
    /// `[items, width]`: what distances from the classes are taken in.
    pub embeddings: Tensor<2>,
    /// `[windows, width]`: what novelty is taken in.
    pub summaries: Tensor<2>,
    /// Each window's tokens and items.
    pub sizes: Vec<(usize, usize)>,
}

impl Forward {
    /// Of one or more rows that have the same shape. Their embeddings are used if `width` is not 0.
    pub fn of_outputs(rows: &[&Outputs], width: usize) -> Self {
        let matrix =
            |values: Vec<f32>, width| Tensor::from_data(TensorData::new(values, [rows.len(), width]), &Device::flex());
        let vectors = (width > 0).then(|| {
            let features = matrix(rows.iter().flat_map(|row| &row.embedding).copied().collect(), width);
            Vectors {
                embeddings: features.clone(),
                summaries: features.clone(),
                features,
                sizes: vec![(1, 1); rows.len()],
            }
        });
        let logits = rows.iter().flat_map(|row| &row.logits).map(|&logit| logit as f32).collect();
        Self { logits: matrix(logits, rows[0].logits.len()), vectors }
    }

    /// One or more passes, end to end.
    pub fn joined(parts: Vec<Self>) -> Self {
        let (logits, vectors): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.logits, part.vectors)).unzip();
        let vectors = vectors.into_iter().collect::<Option<Vec<Vectors>>>().map(|parts| {
            let join = |part: fn(&Vectors) -> &Tensor<2>| Tensor::cat(parts.iter().map(part).cloned().collect(), 0);
            Vectors {
                features: join(|part| &part.features),
                embeddings: join(|part| &part.embeddings),
                summaries: join(|part| &part.summaries),
                sizes: parts.iter().flat_map(|part| &part.sizes).copied().collect(),
            }
        });
        Self { logits: Tensor::cat(logits, 0), vectors }
    }
}

pub(crate) fn on_host(tensor: Tensor<2>) -> Tensor<2> {
    tensor.to_device(&Device::flex())
}

/// The encoder's `[items, hidden]` vectors of one or more windows, with dropout off, on the host.
pub(crate) fn vectors_of(network: &Network, windows: &[&Tokens]) -> Tensor<2> {
    rows_of(network, windows, |windows| network.encode(windows, None).vectors)
}

/// The same of what the output layer reads.
pub(crate) fn features_of(network: &Network, windows: &[&Tokens]) -> Tensor<2> {
    rows_of(network, windows, |windows| network.forward(windows, None).features)
}

fn rows_of(network: &Network, windows: &[&Tokens], of: impl Fn(&[&Tokens]) -> Tensor<2> + Sync) -> Tensor<2> {
    Tensor::cat(in_groups(network, windows, |windows| Ok(on_host(of(windows)))).expect("no group fails"), 0)
}

impl Model {
    /// `recipe` is a bundle's.
    pub fn open(
        checkpoint: &Checkpoint,
        recipe: Option<&Recipe>,
        Hardware { device, engine, .. }: &Hardware,
    ) -> Result<Self> {
        let others = member_files(recipe).map(|file| checkpoint.network_in(&file, *engine, device));
        let members = [checkpoint.network(*engine, device)].into_iter().chain(others).collect::<Result<_, _>>()?;
        let gp = saved_gp(checkpoint, recipe)?.map(|gp| gp.posterior()).transpose()?;
        Ok(Self { members, gp, distances_before_head: false })
    }

    pub fn config(&self) -> &Config {
        self.members[0].config()
    }

    /// The first member's deterministic pass.
    pub fn forward(&self, windows: &[&Tokens]) -> Forward {
        let encoded = self.members[0].encode(windows, None);
        let (summaries, before) =
            (on_host(encoded.summaries()), self.distances_before_head.then(|| on_host(encoded.vectors.clone())));
        let output = self.members[0].head(encoded);
        let features = on_host(output.features.clone());
        let sizes = windows.iter().map(|window| (window.ids.len(), item_count(window))).collect();
        let embeddings = before.unwrap_or_else(|| features.clone());
        Forward { logits: self.finish(output), vectors: Some(Vectors { features, embeddings, summaries, sizes }) }
    }

    pub fn logits(&self, member: usize, windows: &[&Tokens], dropout: Option<&[Key]>) -> Tensor<2> {
        self.finish(self.members[member].forward(windows, dropout))
    }

    fn finish(&self, output: ue_transformers::Output) -> Tensor<2> {
        let by_gp = || Some(self.gp.as_ref()?.layer().forward(on_host(output.features)));
        output.logits.map(on_host).or_else(by_gp).expect("a head without an output layer has a GP")
    }
}
