//! What a training run reports.

use crate::{
    Estimate, Precision, Result, Score, Task,
    tally::{EntityCounts, Level, Outcomes, Tally},
    training::Recipe,
};
use serde::Serialize;
use ue_burn::{
    Threshold,
    metrics::{bootstrap, macro_f1, proportion},
};

const BUDGETS: [f64; 3] = [0.05, 0.1, 0.2];

/// The outcome of [`train`](crate::train).
#[derive(Clone, Debug)]
pub struct Summary {
    /// Whether the model classifies texts or finds entities.
    pub task: Task,
    /// The number of classes, or of kinds of entity.
    pub classes: usize,
    /// Rows that trained the weights.
    pub training_rows: usize,
    /// Rows that chose and calibrated the score.
    pub detector_rows: usize,
    /// Rows that set thresholds.
    pub threshold_rows: usize,
    /// Held-out rows left unused because they repeat another's text or group.
    pub repeated_rows: usize,
    /// The share of texts that were cut.
    pub truncated_share: f64,
    /// The bundle's score.
    pub method: Score,
    /// The bundle's precision.
    pub precision: Precision,
    /// The hyper-parameters, after any search.
    pub recipe: Recipe,
    /// Measured on the threshold rows, if there are any.
    pub quality: Option<HeldOutQuality>,
}

/// How a model does on rows that neither trained it nor chose its score.
#[derive(Clone, Debug)]
pub struct HeldOutQuality {
    /// Accuracy and macro-F1, or the precision, recall and F1 of entities, by name.
    pub measures: Vec<(&'static str, Estimate)>,
    /// What reviewing each of a few shares of the rows or entities would do.
    pub budgets: Vec<(f64, ReviewOutcome)>,
}

/// What a review rule does to labelled rows, or to predicted entities.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ReviewOutcome {
    /// How many go to review.
    pub reviewed: usize,
    /// The wrong ones among those.
    pub errors_caught: usize,
    /// The share of wrong ones among the others, if there are any others.
    pub accepted_error: Option<Estimate>,
}

impl ReviewOutcome {
    pub(crate) fn new(threshold: Threshold, outcomes: &Outcomes, score: Score) -> Self {
        let mut counts = [[0; 2]; 2];
        for (&score, &wrong) in outcomes.of(score).iter().zip(&outcomes.wrong) {
            counts[usize::from(threshold.reviews(score))][usize::from(wrong)] += 1;
        }
        let [[accepted_right, accepted_wrong], [reviewed_right, errors_caught]] = counts;
        let accepted_error = proportion(accepted_wrong, accepted_right + accepted_wrong);
        Self { reviewed: reviewed_right + errors_caught, errors_caught, accepted_error }
    }
}

impl HeldOutQuality {
    pub(crate) fn measure(rows: &Tally, task: Task, score: Score) -> Result<Option<Self>> {
        let (texts, main) = (rows.level(Level::Text), rows.level(Level::main(task)));
        let Some(accuracy) = proportion(texts.right(), texts.wrong.len()) else { return Ok(None) };
        let measures = if task == Task::Texts {
            let f1 = bootstrap(rows.classes.len(), 0, |sample| macro_f1(sample.iter().map(|&row| rows.classes[row])))?;
            vec![("Accuracy", accuracy), ("Macro-F1", f1)]
        } else {
            let measure = |sample: &[usize], at: usize| {
                EntityCounts::sum(sample.iter().map(|&row| rows.entities[row])).measures()[at]
            };
            let names = ["Entity precision", "Entity recall", "Entity F1"].into_iter().enumerate();
            names
                .map(|(at, name)| Ok((name, bootstrap(rows.entities.len(), 0, |sample| measure(sample, at))?)))
                .collect::<Result<_>>()?
        };
        let outcome =
            |share| Ok((share, ReviewOutcome::new(Threshold::for_budget(main.of(score), share)?, main, score)));
        Ok(Some(Self { measures, budgets: BUDGETS.into_iter().map(outcome).collect::<Result<_>>()? }))
    }
}
