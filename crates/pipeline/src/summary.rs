//! What a training run reports.

use crate::{Estimate, Method, Precision, Result, detector::Outcomes};
use serde::Serialize;
use ue_burn::{
    Threshold,
    metrics::{bootstrap, macro_f1, proportion},
};

const BUDGETS: [f64; 3] = [0.05, 0.1, 0.2];

/// The outcome of [`train`](crate::train).
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The number of classes.
    pub classes: usize,
    /// Rows that trained the weights.
    pub training_rows: usize,
    /// Rows that chose and calibrated the score.
    pub detector_rows: usize,
    /// Rows that set thresholds.
    pub threshold_rows: usize,
    /// Rows left unused because they repeat a held-out row's text or group.
    pub repeated_rows: usize,
    /// The share of texts that were cut.
    pub truncated_share: f64,
    /// The bundle's score.
    pub method: Method,
    /// The bundle's precision.
    pub precision: Precision,
    /// Measured on the threshold rows, if there are any.
    pub quality: Option<HeldOutQuality>,
}

/// How a model does on rows that neither trained it nor chose its score.
#[derive(Clone, Debug, Serialize)]
pub struct HeldOutQuality {
    /// The share predicted right.
    pub accuracy: Estimate,
    /// The mean F1 of the classes that occur.
    pub macro_f1: Estimate,
    /// What reviewing each of a few shares of the rows would do.
    pub budgets: Vec<(f64, ReviewOutcome)>,
}

/// What a review rule does to labelled rows.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ReviewOutcome {
    /// Rows sent to review.
    pub reviewed: usize,
    /// Wrong predictions among those.
    pub errors_caught: usize,
    /// The share of wrong predictions among the other rows, if there are any.
    pub accepted_error: Option<Estimate>,
}

impl ReviewOutcome {
    pub(crate) fn new(reviews: impl IntoIterator<Item = bool>, wrong: &[bool]) -> Self {
        let mut counts = [[0; 2]; 2];
        reviews
            .into_iter()
            .zip(wrong)
            .for_each(|(review, &wrong)| counts[usize::from(review)][usize::from(wrong)] += 1);
        let [[accepted_right, accepted_wrong], [reviewed_right, errors_caught]] = counts;
        let accepted_error = proportion(accepted_wrong, accepted_right + accepted_wrong);
        Self { reviewed: reviewed_right + errors_caught, errors_caught, accepted_error }
    }
}

impl HeldOutQuality {
    pub(crate) fn measure(rows: &Outcomes, method: Method) -> Result<Option<Self>> {
        let (wrong, scores) = (rows.wrong(), &rows.scores[&method]);
        let Some(accuracy) = proportion(wrong.iter().filter(|&&wrong| !wrong).count(), wrong.len()) else {
            return Ok(None);
        };
        let f1 = |sample: &[usize]| macro_f1(sample.iter().map(|&row| (rows.predicted[row], rows.truth[row])));
        let outcome = |share| {
            let threshold = Threshold::for_budget(scores, share)?;
            Ok((share, ReviewOutcome::new(scores.iter().map(|&score| threshold.reviews(score)), &wrong)))
        };
        let budgets = BUDGETS.into_iter().map(outcome).collect::<Result<_>>()?;
        Ok(Some(Self { accuracy, macro_f1: bootstrap(wrong.len(), 0, f1)?, budgets }))
    }
}
