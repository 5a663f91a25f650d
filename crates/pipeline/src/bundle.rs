//! What a bundle adds to a Hugging Face folder: `ue.json` and the detector's tensors. `docs/bundle.md` has the format.

use crate::{
    Error, Precision, Result, Score,
    detector::{Detector, Estimators},
    tally::{Level, Outcomes, Tally},
    tensor_map::{Fallible, TensorMap},
    training::Recipe,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt::Display, fs, path::Path};
use ue_burn::calibration::Confidence;
use ue_transformers::{Checkpoint, Config};

const FORMAT: u64 = 1;
const MANIFEST: &str = "ue.json";
const TENSORS: &str = "detector.safetensors";
/// The levels that thresholds are set on, and their names among the tensors.
const LEVELS: [(Level, &str); 3] = [(Level::Text, "text"), (Level::Entity, "entity"), (Level::Missed, "missed")];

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
    method: Score,
    #[serde(flatten)]
    settings: Settings,
    /// For people to read; the distance's tensors already hold it.
    mahalanobis_ridge: Option<f64>,
    /// For each precision and level, the scores that the threshold rows have.
    thresholds: BTreeMap<Precision, BTreeMap<Level, Vec<Score>>>,
    confidence: BTreeMap<Level, BTreeMap<Score, Confidence>>,
}

pub(crate) fn damaged(bundle: &str, file: &str, cause: impl Display) -> Error {
    let cause = cause.to_string().replace('\n', " ");
    Error::input(format!("{bundle}/{file}"), format!("the bundle is damaged ({cause}). Copy it again, or retrain."))
}

impl Bundle {
    pub fn save(&self, folder: &Path) -> Result<()> {
        let Detector { score, estimators, confidence, threshold_rows } = &self.detector;
        let kept = |rows: &Tally| {
            let levels = LEVELS.iter().filter_map(|(level, _)| rows.levels.get_key_value(level));
            levels.map(|(&level, outcomes)| (level, outcomes.scores.keys().copied().collect())).collect()
        };
        let manifest = Manifest {
            format: FORMAT,
            method: *score,
            settings: self.settings.clone(),
            mahalanobis_ridge: estimators.distance.as_ref().map(|distance| distance.classes.ridge()),
            thresholds: threshold_rows.iter().map(|(&precision, rows)| (precision, kept(rows))).collect(),
            confidence: confidence.clone(),
        };
        let write = |file: &str, bytes: Fallible<Vec<u8>>| {
            let bytes = bytes.map_err(|error| std::io::Error::other(error.to_string()));
            bytes.and_then(|bytes| fs::write(folder.join(file), bytes)).map_err(|error| Error::output(file, error))
        };
        write(MANIFEST, serde_json::to_string_pretty(&manifest).map(|text| (text + "\n").into()).map_err(Into::into))?;
        write(TENSORS, self.tensors())
    }

    fn tensors(&self) -> Fallible<Vec<u8>> {
        let mut map = TensorMap::default();
        self.detector.estimators.write(&mut map)?;
        for (precision, rows) in &self.detector.threshold_rows {
            let (predicted, truth): (Vec<usize>, Vec<usize>) = rows.classes.iter().copied().unzip();
            map.put_indices(format!("threshold.{precision}.predicted"), &predicted)?;
            map.put_indices(format!("threshold.{precision}.truth"), &truth)?;
            for (outcomes, level) in LEVELS.iter().filter_map(|(level, name)| Some((rows.levels.get(level)?, name))) {
                map.put_list(
                    format!("threshold.{precision}.{level}.wrong"),
                    outcomes.wrong.iter().map(|&wrong| f64::from(wrong)),
                )?;
                for (score, values) in &outcomes.scores {
                    map.put_list(format!("threshold.{precision}.{level}.{score}"), values.iter().copied())?;
                }
            }
        }
        map.to_bytes()
    }

    /// `None` for a plain checkpoint.
    pub fn load(checkpoint: &Checkpoint) -> Result<Option<Self>> {
        let name = checkpoint.files().name();
        let read = |file: &str| match checkpoint.files().find(file)? {
            Some(path) => fs::read(path).map(Some).map_err(|error| damaged(name, file, error)),
            None => Ok(None),
        };
        let (manifest, tensors) = match (read(MANIFEST)?, read(TENSORS)?) {
            (None, None) => return Ok(None),
            (Some(manifest), tensors) => (manifest, tensors),
            (None, Some(_)) => return Err(damaged(name, MANIFEST, "the file is missing")),
        };
        let json: serde_json::Value =
            serde_json::from_slice(&manifest).map_err(|error| damaged(name, MANIFEST, error))?;
        if let Some(format) = json["format"].as_u64().filter(|&format| format > FORMAT) {
            return Err(Error::input(
                name,
                format!("is a bundle of format {format}, and this ue reads up to {FORMAT}. Update ue."),
            ));
        }
        let manifest = Manifest::deserialize(json).map_err(|error| damaged(name, MANIFEST, error))?;
        manifest.settings.recipe.check().map_err(|error| damaged(name, MANIFEST, error))?;
        if manifest.settings.labels != checkpoint.config().head.labels {
            return Err(damaged(name, MANIFEST, "its labels are not those of config.json"));
        }
        let tensors = tensors.ok_or_else(|| damaged(name, TENSORS, "the file is missing"))?;
        let detector =
            detector(&manifest, &tensors, checkpoint.config()).map_err(|cause| damaged(name, TENSORS, cause))?;
        Ok(Some(Self { settings: manifest.settings, detector }))
    }
}

fn detector(manifest: &Manifest, bytes: &[u8], config: &Config) -> Fallible<Detector> {
    let (map, mut threshold_rows) = (TensorMap::from_bytes(bytes)?, BTreeMap::new());
    for (&precision, levels) in &manifest.thresholds {
        let [predicted, truth] =
            ["predicted", "truth"].map(|part| map.indices(&format!("threshold.{precision}.{part}")));
        let mut rows = Tally { classes: predicted?.into_iter().zip(truth?).collect(), ..Tally::default() };
        for (level, name, scores) in
            LEVELS.into_iter().filter_map(|(level, name)| Some((level, name, levels.get(&level)?)))
        {
            let list = |part: &dyn Display| map.list(&format!("threshold.{precision}.{name}.{part}"));
            let scores = scores.iter().map(|score| Ok((*score, list(score)?.to_vec()))).collect::<Fallible<_>>()?;
            rows.levels
                .insert(level, Outcomes { wrong: list(&"wrong")?.iter().map(|&wrong| wrong != 0.0).collect(), scores });
        }
        threshold_rows.insert(precision, rows);
    }
    let estimators = Estimators::read(&map, config.hidden, config.head.labels.len())?.into();
    Ok(Detector { score: manifest.method, estimators, confidence: manifest.confidence.clone(), threshold_rows })
}
