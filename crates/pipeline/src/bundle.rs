//! What a bundle adds to a Hugging Face folder: `ue.json` and the detector's tensors. `docs/bundle.md` has the format.

use crate::{
    Error, Method, Precision, Result,
    detector::{Detector, Outcomes},
    training::Recipe,
};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, error::Error as StdError, fs, path::Path};
use ue_burn::{Rows, calibration::Confidence, density::Mahalanobis};
use ue_transformers::Checkpoint;

const FORMAT: u64 = 1;
const MANIFEST: &str = "ue.json";
const TENSORS: &str = "detector.safetensors";

pub(crate) struct Bundle {
    pub settings: Settings,
    pub detector: Detector,
}

/// How the model was trained, and so how it must be run for its thresholds to hold.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub labels: Vec<String>,
    pub precision: Precision,
    pub max_tokens: usize,
    pub text_columns: Vec<String>,
    pub base_model: String,
    pub seed: u64,
    pub recipe: Recipe,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u64,
    method: Method,
    #[serde(flatten)]
    settings: Settings,
    confidence: BTreeMap<Method, Confidence>,
    /// Absent if no distance was fitted.
    mahalanobis_ridge: Option<f64>,
    thresholds: BTreeMap<Precision, Vec<Method>>,
}

type Fallible<T> = Result<T, Box<dyn StdError>>;

impl Bundle {
    pub fn save(&self, folder: &Path) -> Result<()> {
        let Detector { method, mahalanobis, confidence, threshold_rows } = &self.detector;
        let manifest = Manifest {
            format: FORMAT,
            method: *method,
            settings: self.settings.clone(),
            confidence: confidence.clone(),
            mahalanobis_ridge: mahalanobis.as_ref().map(Mahalanobis::ridge),
            thresholds: threshold_rows
                .iter()
                .map(|(&precision, rows)| (precision, rows.scores.keys().copied().collect()))
                .collect(),
        };
        let write = |file: &str, bytes: Fallible<Vec<u8>>| {
            let bytes = bytes.map_err(|error| std::io::Error::other(error.to_string()));
            bytes.and_then(|bytes| fs::write(folder.join(file), bytes)).map_err(|error| Error::output(file, error))
        };
        write(MANIFEST, serde_json::to_string_pretty(&manifest).map(|text| (text + "\n").into()).map_err(Into::into))?;
        write(TENSORS, self.tensors())
    }

    fn tensors(&self) -> Fallible<Vec<u8>> {
        let mut tensors: Vec<(String, Vec<usize>, Vec<f64>)> = Vec::new();
        if let Some(distance) = &self.detector.mahalanobis {
            for (name, rows) in [("md.whitening", distance.whitening()), ("md.centres", distance.centres())] {
                tensors.push((name.into(), vec![rows.len(), rows.width()], rows.values().to_vec()));
            }
        }
        for (precision, rows) in &self.detector.threshold_rows {
            let classes = [("predicted", &rows.predicted), ("truth", &rows.truth)];
            let classes = classes.map(|(name, classes)| (name, classes.iter().map(|&class| class as f64).collect()));
            for (name, values) in
                rows.scores.iter().map(|(method, scores)| (method.name(), scores.clone())).chain(classes)
            {
                tensors.push((format!("threshold.{precision}.{name}"), vec![values.len()], values));
            }
        }
        let views = tensors.iter().map(|(name, shape, values)| {
            Ok((name, TensorView::new(Dtype::F64, shape.clone(), bytemuck::cast_slice(values))?))
        });
        Ok(safetensors::serialize(views.collect::<Fallible<Vec<_>>>()?, None)?)
    }

    /// `None` for a plain checkpoint.
    pub fn load(checkpoint: &Checkpoint) -> Result<Option<Self>> {
        let files = checkpoint.files();
        let damaged = |file: &str, cause: Box<dyn StdError>| {
            Error::input(
                format!("{}/{file}", files.name()),
                format!("the bundle is damaged ({cause}). Copy it again, or retrain."),
            )
        };
        let read = |file: &str| match files.find(file)? {
            Some(path) => fs::read(path).map(Some).map_err(|error| damaged(file, error.into())),
            None => Ok(None),
        };
        let (manifest, tensors) = match (read(MANIFEST)?, read(TENSORS)?) {
            (None, None) => return Ok(None),
            (Some(manifest), Some(tensors)) => (manifest, tensors),
            (manifest, _) => {
                return Err(damaged(if manifest.is_some() { TENSORS } else { MANIFEST }, "the file is missing".into()));
            }
        };
        let json: serde_json::Value =
            serde_json::from_slice(&manifest).map_err(|error| damaged(MANIFEST, error.into()))?;
        if let Some(format) = json["format"].as_u64().filter(|&format| format > FORMAT) {
            return Err(Error::input(
                files.name(),
                format!("is a bundle of format {format}, and this ue reads up to {FORMAT}. Update ue."),
            ));
        }
        let manifest = Manifest::deserialize(json).map_err(|error| damaged(MANIFEST, error.into()))?;
        if manifest.settings.labels != checkpoint.config().labels {
            return Err(damaged(MANIFEST, "its labels are not those of config.json".into()));
        }
        let detector = detector(&manifest, &tensors).map_err(|cause| damaged(TENSORS, cause))?;
        Ok(Some(Self { settings: manifest.settings, detector }))
    }
}

fn detector(manifest: &Manifest, bytes: &[u8]) -> Fallible<Detector> {
    let tensors = SafeTensors::deserialize(bytes)?;
    let rows = |name: &str| -> Fallible<Rows> {
        let tensor = tensors.tensor(name)?;
        if tensor.dtype() != Dtype::F64 {
            return Err(format!("`{name}` is not f64").into());
        }
        Ok(Rows::new(tensor.shape().get(1).copied().unwrap_or(1), bytemuck::pod_collect_to_vec(tensor.data()))?)
    };
    let mahalanobis = match manifest.mahalanobis_ridge {
        Some(ridge) => Some(Mahalanobis::from_parts(rows("md.whitening")?, rows("md.centres")?, ridge)?),
        None => None,
    };
    let mut threshold_rows = BTreeMap::new();
    for (&precision, methods) in &manifest.thresholds {
        let column = |name: &str| Fallible::Ok(rows(&format!("threshold.{precision}.{name}"))?.values().to_vec());
        let classes = |name| Fallible::Ok(column(name)?.into_iter().map(|class| class as usize).collect());
        let scores = methods.iter().map(|&method| Ok((method, column(method.name())?))).collect::<Fallible<_>>()?;
        threshold_rows
            .insert(precision, Outcomes { predicted: classes("predicted")?, truth: classes("truth")?, scores });
    }
    Ok(Detector { method: manifest.method, mahalanobis, confidence: manifest.confidence.clone(), threshold_rows })
}
