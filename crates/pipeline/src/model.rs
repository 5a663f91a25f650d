//! What training leaves, and the same ready to run: one network or an ensemble's, under a Gaussian process or not.

use crate::{Error, Result, bundle::damaged, training::Recipe};
use burn::{
    module::Module,
    store::ModuleRecord,
    tensor::{Bytes, Device, Tensor},
};
use std::path::Path;
use ue_burn::{GpPosterior, RandomFeatureGp, RandomFeatureGpConfig};
use ue_kernels::{Engine, dropout::Key};
use ue_transformers::{Checkpoint, Config, Network, Tokenizer, Tokens, Weights};

const GP_FILE: &str = "sngp.bpk";

fn member_file(member: usize) -> String {
    format!("member-{member}.safetensors")
}

/// The precision is refitted exactly after training, so training leaves it alone.
pub(crate) fn new_gp(config: &Config, recipe: &Recipe, seed: u64) -> RandomFeatureGp {
    let gp = RandomFeatureGpConfig::new(config.hidden, config.head.labels.len()).with_features(recipe.gp_features);
    gp.with_momentum(1.0).with_seed(Some(seed)).init(&Device::flex())
}

pub(crate) struct Trained {
    /// One, or an ensemble's.
    pub members: Vec<Weights>,
    pub gp: Option<RandomFeatureGp>,
}

impl Trained {
    pub fn prepare(&self, engine: Engine) -> Result<Model> {
        let members = self.members.iter().map(|weights| weights.prepare(engine)).collect();
        Ok(Model { members, gp: self.gp.as_ref().map(RandomFeatureGp::posterior).transpose()? })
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
}

impl Model {
    /// `recipe` is a bundle's.
    pub fn open(checkpoint: &Checkpoint, recipe: Option<&Recipe>, engine: Engine) -> Result<Self> {
        let (device, name) = (Device::flex(), checkpoint.files().name());
        let mut members = vec![checkpoint.network(engine, &device)?];
        for member in 1..recipe.map_or(1, |recipe| recipe.members) {
            members.push(checkpoint.network_in(&member_file(member), engine, &device)?);
        }
        if checkpoint.config().head.output_layer {
            return Ok(Self { members, gp: None });
        }
        let (recipe, path) = recipe
            .zip(checkpoint.files().find(GP_FILE)?)
            .ok_or_else(|| damaged(name, GP_FILE, "it or ue.json is missing"))?;
        let bytes = Bytes::from_bytes_vec(std::fs::read(path).map_err(|error| damaged(name, GP_FILE, error))?);
        let gp = ModuleRecord::from_bytes(bytes)
            .and_then(|record| new_gp(checkpoint.config(), recipe, 0).try_load_record(record));
        Ok(Self { members, gp: Some(gp.map_err(|error| damaged(name, GP_FILE, error))?.posterior()?) })
    }

    pub fn config(&self) -> &Config {
        self.members[0].config()
    }

    /// One member's features and logits.
    pub fn forward(&self, member: usize, windows: &[&Tokens], dropout: Option<&[Key]>) -> (Tensor<2>, Tensor<2>) {
        let output = self.members[member].forward(windows, dropout);
        let by_gp = || Some(self.gp.as_ref()?.layer().forward(output.features.clone()));
        (
            output.features.clone(),
            output.logits.clone().or_else(by_gp).expect("a head without an output layer has a GP"),
        )
    }
}
