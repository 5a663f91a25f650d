//! How a model does on a labelled file.

use crate::{Method, Precision, Predictor, Progress, Result, ReviewOutcome, dataset::Dataset, labels, table::Columns};
use serde::Serialize;
use std::{collections::BTreeMap, path::Path};
use ue_burn::metrics::{Ranking, macro_f1};

/// Rows between two reports of progress.
const CHUNK: usize = 1024;

/// A model's results on a labelled file.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The rows in the file.
    pub rows: usize,
    /// How many were predicted right.
    pub correct: usize,
    /// Their share.
    pub accuracy: f64,
    /// The mean F1 of the classes that occur.
    pub macro_f1: f64,
    /// How many texts were cut.
    pub truncated: usize,
    /// The score in use.
    pub method: Method,
    /// The precision in use.
    pub precision: Precision,
    /// What the review rule did, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewOutcome>,
    /// How well each score ranks the errors.
    pub scores: BTreeMap<Method, ScoreQuality>,
}

/// How well a score ranks a model's errors above its right answers.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ScoreQuality {
    /// The area under the risk-coverage curve as a sum over rows; lower is better.
    pub rcc_auc: f64,
    /// The same divided by the rows.
    pub aurc: f64,
    /// The reversed pair proportion; lower is better.
    pub rpp: f64,
    /// Errors are the positive class; `None` if all rows are right, or all wrong.
    pub roc_auc: Option<f64>,
}

/// Predicts a labelled file and measures every score that the predictor gives.
///
/// # Errors
/// If the file cannot be read or has a label that the model lacks; both are found before anything is predicted.
pub fn evaluate(predictor: &Predictor, data: &Path, columns: &Columns, progress: &dyn Progress) -> Result<Evaluation> {
    let data = Dataset::read(data, &predictor.columns(columns), progress)?;
    predictor.check_text_count(&data.name, data.text_columns.len())?;
    let truth = labels::match_to(predictor.labels(), &data, progress)?;
    let rows = truth.len();

    progress.stage("Evaluating", Some(rows));
    let (mut predicted, mut reviewed, mut truncated) = (Vec::new(), Vec::new(), 0);
    let mut scores = BTreeMap::<Method, Vec<f64>>::new();
    for texts in data.texts.chunks(CHUNK) {
        for prediction in predictor.predict(texts)? {
            predicted.push(prediction.class);
            reviewed.extend(prediction.review);
            truncated += usize::from(prediction.truncated);
            prediction.scores.into_iter().for_each(|(method, score)| scores.entry(method).or_default().push(score));
        }
        progress.advance(texts.len());
    }

    let wrong: Vec<bool> = predicted.iter().zip(&truth).map(|(predicted, truth)| predicted != truth).collect();
    let quality = |(method, scores): (Method, Vec<f64>)| {
        let ranking = Ranking::new(&scores, &wrong)?;
        let rcc_auc = ranking.rcc_auc();
        Ok((
            method,
            ScoreQuality { rcc_auc, aurc: rcc_auc / rows as f64, rpp: ranking.rpp(), roc_auc: ranking.roc_auc() },
        ))
    };
    let correct = wrong.iter().filter(|&&wrong| !wrong).count();
    Ok(Evaluation {
        rows,
        correct,
        accuracy: correct as f64 / rows as f64,
        macro_f1: macro_f1(predicted.into_iter().zip(truth)),
        truncated,
        method: predictor.method(),
        precision: predictor.precision(),
        review: predictor.reviews().then(|| ReviewOutcome::new(reviewed, &wrong)),
        scores: scores.into_iter().map(quality).collect::<Result<_>>()?,
    })
}
