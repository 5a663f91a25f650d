//! The tables that `train` and `evaluate` end with.

use std::path::Path;
use ue_pipeline::{Estimate, Evaluation, Summary, Task, training::Recipe};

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
    let Recipe { epochs, batch_size, learning_rate, .. } = summary.recipe;
    let repeats = if *repeated_rows > 0 { format!(", {repeated_rows} repeat a held-out row") } else { String::new() };
    let kinds = if summary.task == Task::Texts { "classes" } else { "kinds of entity" };
    let mut lines = vec![
        format!("Saved {}: {classes} {kinds}, method {method}, precision {precision}", out.display()),
        format!("Recipe: {epochs} epochs, batches of {batch_size}, learning rate {learning_rate:.1e}"),
        format!(
            "Rows: {training_rows} train, {detector_rows} fit the detector, {threshold_rows} set thresholds{repeats}"
        ),
    ];
    lines.extend(
        (summary.task == Task::Texts)
            .then(|| format!("Texts cut at the token limit: {}", percent(summary.truncated_share))),
    );
    if let Some(quality) = &summary.quality {
        lines.push("\nOn the threshold rows, with 95% intervals:".into());
        let measures = quality.measures.iter().map(|&(name, estimate)| (name.to_owned(), Some(estimate)));
        let budgets = quality
            .budgets
            .iter()
            .map(|(share, outcome)| (format!("Error left, reviewing {:.0}%", 100.0 * share), outcome.accepted_error));
        lines
            .extend(measures.chain(budgets).map(|(name, estimate)| format!("  {name:<26}{}", with_interval(estimate))));
    }
    lines.join("\n") + "\n"
}

pub fn evaluation(evaluation: &Evaluation) -> String {
    let Evaluation { rows, correct, method, precision, truncated, .. } = *evaluation;
    let line = |name: &str, share: f64, remark: String| {
        format!("{name:<12}{:>6}  {remark}", percent(share)).trim_end().to_owned()
    };
    let mut lines = vec![line("Accuracy", evaluation.accuracy, format!("({correct} of {rows} rows, in {precision})"))];
    lines.extend(evaluation.macro_f1.map(|f1| line("Macro-F1", f1, String::new())));
    let (mut answers, mut errors, mut what) = (rows, rows - correct, "rows");
    if let Some(entities) = &evaluation.entities {
        (answers, errors, what) = (entities.predicted, entities.predicted - entities.correct, "entities");
        let remark = format!("(precision {}, recall {})", percent(entities.precision), percent(entities.recall));
        lines.push(line("Entity F1", entities.f1, remark));
    }
    lines.extend((truncated > 0).then(|| line("Texts cut", truncated as f64 / rows as f64, String::new())));
    if let Some(review) = evaluation.review {
        let remark = format!("(of the {what}, catching {} of {errors} errors)", review.errors_caught);
        lines.push(line("Reviewed", review.reviewed as f64 / answers.max(1) as f64, remark));
        lines.push(format!("Error left  {}", with_interval(review.accepted_error)));
    }
    lines.push("\nScore          ROC-AUC  RCC-AUC     RPP  Caught in 10%    Cost".into());
    for (name, quality) in &evaluation.scores {
        let roc_auc = quality.roc_auc.map_or("-".into(), |area| format!("{area:.3}"));
        let (caught, cost) = (quality.caught_in_tenth.map_or("-".into(), percent), quality.cost.unwrap_or(1.0));
        let mark = if *name == method { "  in use" } else { "" };
        lines.push(format!(
            "{name:<13}  {roc_auc:>7}  {:>7.2}  {:>6.4}  {caught:>13}  {cost:>5.2}×{mark}",
            quality.rcc_auc, quality.rpp
        ));
    }
    lines.join("\n") + "\n"
}
