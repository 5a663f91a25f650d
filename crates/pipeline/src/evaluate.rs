//! How a model does on a labelled file.

use crate::{
    Method, Precision, Predictor, Progress, Result, ReviewOutcome, Score, Task,
    dataset::Dataset,
    table::Columns,
    tally::{EntityCounts, Level, Outcomes, Tally},
};
use serde::Serialize;
use std::{collections::BTreeMap, path::Path};
use ue_burn::metrics::{Ranking, macro_f1};

/// Rows between two reports of progress.
const CHUNK: usize = 512;

/// A model's results on a labelled file.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The rows in the file.
    pub rows: usize,
    /// How many were predicted right; with entities, how many have none wrong or missed.
    pub correct: usize,
    /// Their share.
    pub accuracy: f64,
    /// The mean F1 of the classes that occur, for a text classifier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub macro_f1: Option<f64>,
    /// For an entity model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entities: Option<EntityQuality>,
    /// How many texts were cut.
    pub truncated: usize,
    /// The score in use.
    pub method: Score,
    /// The precision in use.
    pub precision: Precision,
    /// What the review rule did to the rows or the entities, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewOutcome>,
    /// How well each score ranks the wrong rows, or the wrong entities.
    pub scores: BTreeMap<Score, ScoreQuality>,
}

/// An entity model's results. An entity is right if its span and its kind both are.
#[derive(Clone, Debug, Serialize)]
pub struct EntityQuality {
    /// How many were predicted.
    pub predicted: usize,
    /// How many the file has.
    pub actual: usize,
    /// How many are both.
    pub correct: usize,
    /// `correct / predicted`.
    pub precision: f64,
    /// `correct / actual`.
    pub recall: f64,
    /// Their harmonic mean.
    pub f1: f64,
    /// How well each score ranks the words with a wrong tag.
    pub word_scores: BTreeMap<Score, ScoreQuality>,
    /// How well each ranks the rows with a wrong or missed entity.
    pub text_scores: BTreeMap<Score, ScoreQuality>,
    /// How well the score behind `possibly_missed` ranks the rows with an entity that nothing predicted overlaps.
    pub missed: Option<ScoreQuality>,
}

/// How well a score ranks a model's errors above its right answers.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ScoreQuality {
    /// The area under the risk-coverage curve as a sum over the answers; lower is better.
    pub rcc_auc: f64,
    /// The same divided by their number.
    pub aurc: f64,
    /// The reversed pair proportion; lower is better.
    pub rpp: f64,
    /// Errors are the positive class; `None` if all answers are right, or all wrong.
    pub roc_auc: Option<f64>,
    /// The share of the errors that lie in the least certain tenth; `None` if there are none.
    pub caught_in_tenth: Option<f64>,
    /// The time of a prediction with this score over that of one with none, as measured in this run.
    pub cost: Option<f64>,
}

/// Predicts a labelled file and measures every score that the predictor gives.
///
/// # Errors
/// If the file cannot be read or has a label that the model lacks; both are found before anything is predicted.
pub fn evaluate(predictor: &Predictor, data: &Path, columns: &Columns, progress: &dyn Progress) -> Result<Evaluation> {
    let data = Dataset::read(data, &predictor.columns(columns), progress)?;
    predictor.check_text_count(&data.name, data.text_columns.len())?;
    let (truths, rows, task) = (predictor.labelling.truths(&data, progress)?, data.texts.len(), predictor.task());

    progress.stage("Evaluating", Some(rows));
    let (mut tally, mut truncated) = (Tally::default(), 0);
    for (texts, truths) in data.texts.chunks(CHUNK).zip(truths.chunks(CHUNK)) {
        for ((reading, was_cut), truth) in predictor.read(texts)?.into_iter().zip(truths) {
            tally.add(&reading, truth);
            truncated += usize::from(was_cut);
        }
        progress.advance(texts.len());
    }

    let (main, texts, score) = (tally.level(Level::main(task)), tally.level(Level::Text), predictor.score());
    let qualities = |level| qualities(tally.level(level), |method| predictor.scorer.cost(method));
    let entities = (task == Task::Tokens).then(|| {
        let counts = EntityCounts::sum(tally.entities.iter().copied());
        let ([precision, recall, f1], EntityCounts { right: correct, predicted, actual }) = (counts.measures(), counts);
        let (word_scores, text_scores, missed) =
            (qualities(Level::Word)?, qualities(Level::Text)?, qualities(Level::Missed)?.into_values().next());
        Result::<_>::Ok(EntityQuality {
            predicted,
            actual,
            correct,
            precision,
            recall,
            f1,
            word_scores,
            text_scores,
            missed,
        })
    });
    let correct = rows - (texts.wrong.len() - texts.right());
    Ok(Evaluation {
        rows,
        correct,
        accuracy: correct as f64 / rows as f64,
        macro_f1: (task == Task::Texts).then(|| macro_f1(tally.classes.iter().copied())),
        entities: entities.transpose()?,
        truncated,
        method: score,
        precision: predictor.precision(),
        review: predictor.rules.threshold.map(|threshold| ReviewOutcome::new(threshold, main, score)),
        scores: qualities(Level::main(task))?,
    })
}

fn qualities(outcomes: &Outcomes, cost: impl Fn(Method) -> Option<f64>) -> Result<BTreeMap<Score, ScoreQuality>> {
    let (count, error_rate) =
        (outcomes.wrong.len() as f64, 1.0 - outcomes.right() as f64 / outcomes.wrong.len() as f64);
    let quality = |(&score, values): (&Score, &Vec<f64>)| {
        let ranking = Ranking::new(values, &outcomes.wrong)?;
        let (rcc_auc, rpp, roc_auc) = (ranking.rcc_auc(), ranking.rpp(), ranking.roc_auc());
        let caught_in_tenth = (error_rate > 0.0).then(|| 1.0 - (1.0 - ranking.accuracy_with_review(0.1)) / error_rate);
        Ok((
            score,
            ScoreQuality { rcc_auc, aurc: rcc_auc / count, rpp, roc_auc, caught_in_tenth, cost: cost(score.method()) },
        ))
    };
    outcomes.scores.iter().map(quality).collect()
}
