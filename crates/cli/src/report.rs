//! The tables that `train` and `evaluate` end with.

use std::path::Path;
use ue_pipeline::{Estimate, Evaluation, Summary};

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn with_interval(estimate: Option<Estimate>) -> String {
    estimate.map_or("-".into(), |Estimate { value, low, high }| {
        format!("{:>6}  ({} to {})", percent(value), percent(low), percent(high))
    })
}

pub fn training(summary: &Summary, out: &Path) -> String {
    let Summary { classes, training_rows, detector_rows, threshold_rows, repeated_rows, method, precision, .. } =
        summary;
    let repeats = if *repeated_rows > 0 { format!(", {repeated_rows} repeat a held-out row") } else { String::new() };
    let mut lines = vec![
        format!("Saved {}: {classes} classes, method {method}, precision {precision}", out.display()),
        format!(
            "Rows: {training_rows} train, {detector_rows} fit the detector, {threshold_rows} set thresholds{repeats}"
        ),
        format!("Texts cut at the token limit: {}", percent(summary.truncated_share)),
    ];
    if let Some(quality) = &summary.quality {
        lines.push("\nOn the threshold rows, with 95% intervals:".into());
        let measures = [("Accuracy".into(), Some(quality.accuracy)), ("Macro-F1".into(), Some(quality.macro_f1))];
        let budgets = quality
            .budgets
            .iter()
            .map(|(share, outcome)| (format!("Error left, reviewing {:.0}%", 100.0 * share), outcome.accepted_error));
        lines.extend(
            measures
                .into_iter()
                .chain(budgets)
                .map(|(name, estimate): (String, _)| format!("  {name:<26}{}", with_interval(estimate))),
        );
    }
    lines.join("\n") + "\n"
}

pub fn evaluation(evaluation: &Evaluation) -> String {
    let Evaluation { rows, correct, method, precision, truncated, .. } = evaluation;
    let mut lines = vec![
        format!("Accuracy    {:>6}  ({correct} of {rows} rows, in {precision})", percent(evaluation.accuracy)),
        format!("Macro-F1    {:>6}", percent(evaluation.macro_f1)),
    ];
    if *truncated > 0 {
        lines.push(format!("Texts cut   {:>6}", percent(*truncated as f64 / *rows as f64)));
    }
    if let Some(review) = evaluation.review {
        let (share, caught) = (percent(review.reviewed as f64 / *rows as f64), review.errors_caught);
        lines.push(format!("Reviewed    {share:>6}  (catching {caught} of {} errors)", rows - correct));
        lines.push(format!("Error left  {}", with_interval(review.accepted_error)));
    }
    lines.push("\nScore  ROC-AUC  RCC-AUC     RPP".into());
    for (name, quality) in &evaluation.scores {
        let roc_auc = quality.roc_auc.map_or("-".into(), |area| format!("{area:.3}"));
        let mark = if name == method { "  in use" } else { "" };
        lines.push(format!("{name:<5}  {roc_auc:>7}  {:>7.2}  {:>6.4}{mark}", quality.rcc_auc, quality.rpp));
    }
    lines.join("\n") + "\n"
}
