//! The score that a bundle uses when none is asked for.

use crate::{Method, Result, Score, tally::Outcomes};
use ue_burn::metrics::{Ranking, bootstrap};

/// A few dozen errors often rank the worse score first by chance, so another score replaces softmax only if its RCC-AUC
/// is lower over the whole of a paired bootstrap interval.
pub fn best_on_evidence(outcomes: &Outcomes) -> Result<Score> {
    let area = |score: Score, rows: &[usize]| {
        let all = outcomes.of(score);
        let (scores, wrong): (Vec<f64>, Vec<bool>) = rows.iter().map(|&row| (all[row], outcomes.wrong[row])).unzip();
        Ranking::new(&scores, &wrong).map_or(f64::NAN, |ranking| ranking.rcc_auc())
    };
    let (softmax, rivals) = (Method::Sr.into(), [Method::Md, Method::Case].map(Score::from));
    let mut best = (softmax, 0.0);
    for rival in rivals.into_iter().filter(|&rival| !outcomes.of(rival).is_empty()) {
        let gain = bootstrap(outcomes.wrong.len(), 0, |rows| area(softmax, rows) - area(rival, rows))?;
        if gain.low > 0.0 && gain.value > best.1 {
            best = (rival, gain.value);
        }
    }
    Ok(best.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_distance_is_chosen_only_when_it_wins_on_enough_errors() {
        let choice = |errors: usize, distance_is_better: bool| {
            let wrong: Vec<bool> = (0..100).map(|row| row < errors).collect();
            let mut scores = [wrong.iter().map(|&wrong| f64::from(wrong)).collect(), vec![0.5; 100]];
            scores.rotate_left(distance_is_better.into());
            let scores = [Method::Sr, Method::Md].map(Score::from).into_iter().zip(scores).collect();
            best_on_evidence(&Outcomes { wrong, scores }).unwrap().method()
        };
        assert_eq!([choice(10, true), choice(10, false), choice(2, true)], [Method::Md, Method::Sr, Method::Sr]);
    }
}
