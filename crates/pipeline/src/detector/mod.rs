//! What is fitted after training: what the scores need, the choice of score, its confidence, and the threshold rows' scores.

mod choice;
mod estimators;
mod fitting;
mod precision;

pub(crate) use estimators::Estimators;
pub(crate) use fitting::Fitting;
pub(crate) use precision::fastest_faithful;

use crate::{
    Precision, Score,
    tally::{Level, Tally},
};
use std::{collections::BTreeMap, sync::Arc};
use ue_burn::calibration::Confidence;

pub(crate) struct Detector {
    pub score: Score,
    pub estimators: Arc<Estimators>,
    pub confidence: BTreeMap<Level, BTreeMap<Score, Confidence>>,
    /// What the threshold rows gave in each precision.
    pub threshold_rows: BTreeMap<Precision, Tally>,
}
