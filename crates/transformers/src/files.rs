//! A model's files, in a folder or on the Hugging Face hub.

use crate::{Error, Result};
use hf_hub::{HFClient, HFError, HFRepositorySync, RepoTypeModel};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

pub(crate) const CONFIG: &str = "config.json";

/// Where a model's files are. Those of the hub are downloaded on first use, into the cache that Python uses.
pub struct ModelFiles {
    name: String,
    folder: PathBuf,
    hub: Option<Hub>,
}

struct Hub {
    repository: HFRepositorySync<RepoTypeModel>,
    offline: bool,
}

impl ModelFiles {
    /// Finds a folder of that name or, failing that, a model on the hub.
    ///
    /// # Errors
    /// If there is neither, or the hub cannot be reached and the model is not in the cache.
    pub fn locate(name: &str) -> Result<Self> {
        let path = Path::new(name);
        if path.is_dir() {
            return Ok(Self { name: name.into(), folder: path.into(), hub: None });
        }
        let is_hub_part = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if path.exists() || name.split('/').count() > 2 || !name.split('/').all(is_hub_part) {
            return Err(Error::new(
                name,
                "is not a folder. Give a model's folder, or its name on the Hugging Face hub.",
            ));
        }
        let client = HFClient::builder().retry_max_attempts(2).build_sync().map_err(|error| hub_error(name, &error))?;
        let (owner, model) = hf_hub::split_id(name);
        let offline = std::env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()));
        let hub = Hub { repository: client.model(owner, model), offline };
        let config = hub.repository.download_file().filename(CONFIG).local_files_only(offline).send();
        let mut folder = config.map_err(|error| hub_error(name, &error))?;
        folder.pop();
        Ok(Self { name: name.into(), folder, hub: Some(hub) })
    }

    /// The folder or hub name that was asked for.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The path of one of the model's files, if it has it.
    ///
    /// # Errors
    /// If a download fails.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let path = self.folder.join(file);
        let Some(hub) = self.hub.as_ref().filter(|_| !path.exists()) else { return Ok(path.exists().then_some(path)) };
        // A snapshot's folder is named after its commit. Asking for that keeps all files of one revision.
        let commit = self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let fetch = |cache_only| {
            hub.repository.download_file().filename(file).revision(commit.clone()).local_files_only(cache_only).send()
        };
        // The cache also remembers which files do not exist.
        let found = match fetch(true) {
            Err(HFError::LocalEntryNotFound { .. }) if !hub.offline => fetch(false),
            cached => cached,
        };
        match found {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. } | HFError::LocalEntryNotFound { .. }) => Ok(None),
            Err(error) => Err(hub_error(&self.name, &error)),
        }
    }

    pub(crate) fn missing(&self, files: &str) -> Error {
        let offline = self.hub.as_ref().is_some_and(|hub| hub.offline);
        let remedy = if offline { "Unset HF_HUB_OFFLINE to download it." } else { "Give a whole Hugging Face model." };
        Error::new(&self.name, format!("has no {files}. {remedy}"))
    }

    /// A JSON object among the model's files, if it has it.
    pub(crate) fn json(&self, file: &str) -> Result<Option<Map<String, Value>>> {
        let Some(path) = self.find(file)? else { return Ok(None) };
        let bytes = std::fs::read(&path).map_err(|error| Error::damaged(&path, error))?;
        serde_json::from_slice(&bytes).map(Some).map_err(|error| Error::damaged(&path, error))
    }
}

pub(crate) fn write_json(path: &Path, object: &Map<String, Value>) -> Result<()> {
    let text = serde_json::to_string_pretty(object).map_err(|error| Error::unwritable(path, error))?;
    std::fs::write(path, text + "\n").map_err(|error| Error::unwritable(path, error))
}

fn hub_error(name: &str, error: &HFError) -> Error {
    let problem = match error {
        HFError::RepoNotFound { .. }
        | HFError::EntryNotFound { .. }
        | HFError::AuthRequired { .. }
        | HFError::Forbidden { .. } => {
            "is neither a folder nor a model that the hub gives us. Check the name, or set HF_TOKEN for a private model."
                .into()
        }
        HFError::LocalEntryNotFound { .. } => {
            "is neither a folder nor in the cache, and HF_HUB_OFFLINE is set. Unset it to download the model.".into()
        }
        _ => format!(
            "is not a folder, and downloading it failed ({error}). Check the network, or give a model's folder."
        ),
    };
    Error::new(name, problem)
}
