//! The default score: the chance that an answer is wrong or its text unfamiliar. That chance comes from softmax, unless
//! another single-pass score or a mix of them ranks the detector's errors better.

use crate::{
    Method, Result, Score, Task,
    labelling::{Reading, any_of},
    scorer::Scores,
    tally::{Level, Outcomes, Tally},
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use ue_burn::{
    Rows,
    calibration::{Confidence, ScoreKind},
    metrics::{Ranking, bootstrap},
    mixing_weights,
};

const RIVALS: [Method; 5] = [Method::Entropy, Method::Md, Method::Rmd, Method::Novelty, Method::Case];
const FOLDS: usize = 5;
/// The least right answers, and wrong ones, that weights are fitted to.
pub(super) const OUTCOMES_TO_MIX: usize = 20;
/// A text starts to count as unfamiliar at the first novelty, and is as likely unfamiliar as not at the second.
const UNFAMILIAR: (f64, f64) = (2.1, 2.6);
/// Among many classes softmax already doubts most strange texts, and errors are so rare that each false alarm costs
/// more. So up to `MANY_CLASSES` both bounds rise by `LENIENCE`, and novelty instead adds to softmax's doubt.
const MANY_CLASSES: usize = 64;
const LENIENCE: f64 = 2.4;
const WARINESS: f64 = 0.15;

/// From 0 for two classes to 1 for many.
fn crowding(classes: usize) -> f64 {
    (classes.clamp(2, MANY_CLASSES) as f64 / 2.0).log(MANY_CLASSES as f64 / 2.0).powi(2)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Auto {
    levels: BTreeMap<Level, Formula>,
    /// Stored, since the threshold rows' scores rest on it.
    unfamiliar: (f64, f64),
    /// The log-odds of an error grow by this times the square of the novelty above 1.
    #[serde(default)]
    wariness: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Formula {
    /// Scores to weigh and add up; with none, softmax response is taken as it is.
    terms: Vec<Term>,
    curve: Confidence,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Term {
    score: Score,
    kind: ScoreKind,
    weight: f64,
}

impl Term {
    fn of(self, value: f64) -> f64 {
        -self.weight * self.kind.evidence(value)
    }

    fn over(self, rows: &Outcomes) -> Vec<f64> {
        rows.of(self.score).iter().map(|&value| self.of(value)).collect()
    }
}

impl Auto {
    pub fn fit(rows: &Tally, task: Task, classes: usize) -> Result<Self> {
        let crowding = if task == Task::Texts { crowding(classes) } else { 0.0 };
        let unfamiliar = (UNFAMILIAR.0 + LENIENCE * crowding, UNFAMILIAR.1 + LENIENCE * crowding);
        let formula =
            |level| Ok((level, Formula::fit(rows.level(level), |score| score.kind_at(level, task, classes))?));
        [Level::Text, Level::main(task)].into_iter().map(formula).collect::<Result<_>>().map(|levels| Self {
            levels,
            unfamiliar,
            wariness: WARINESS * crowding,
        })
    }

    fn unfamiliarity(&self, scores: &Scores) -> f64 {
        let (Some(novelty), (start, even)) = (scores.get(&Method::Novelty.into()), self.unfamiliar) else { return 0.0 };
        1.0 - 1.0 / (1.0 + ((novelty - start) / (even - start)).max(0.0).powi(4))
    }

    /// The scores that it reads, apart from novelty's part in unfamiliarity.
    pub fn basis(&self) -> BTreeSet<Method> {
        let softmax = self.levels.values().any(|formula| formula.terms.is_empty()).then_some(Method::Sr);
        self.levels.values().flat_map(|formula| &formula.terms).map(|term| term.score.method()).chain(softmax).collect()
    }

    /// Whether each of its terms is one of these methods' plain scores.
    pub fn reads_only(&self, methods: &[Method]) -> bool {
        let is_known = |term: &Term| {
            RIVALS.iter().chain(&[Method::Sr]).any(|method| methods.contains(method) && term.score == (*method).into())
        };
        self.levels.values().flat_map(|formula| &formula.terms).all(is_known)
    }

    /// All the scores that it reads, if the bundle has them.
    pub fn needs(&self) -> impl Iterator<Item = Method> {
        let mut needs = self.basis();
        needs.insert(Method::Novelty);
        needs.into_iter()
    }

    fn of(&self, level: Level, scores: &Scores) -> f64 {
        let doubt = |formula: &Formula| {
            formula.curve.doubt(match &formula.terms[..] {
                [] => scores[&Method::Sr.into()],
                terms => terms.iter().map(|term| term.of(scores[&term.score])).sum(),
            })
        };
        let doubt = self.levels.get(&level).map_or(1.0, doubt);
        let excess = scores.get(&Method::Novelty.into()).map_or(0.0, |novelty| (novelty - 1.0).clamp(0.0, 20.0));
        let factor = (self.wariness * excess * excess).exp();
        any_of([doubt * factor / (1.0 + doubt * (factor - 1.0)), self.unfamiliarity(scores)].into_iter())
    }

    /// Adds the score to a text and its entities. A blank text is as unfamiliar as can be.
    pub fn score(&self, reading: &mut Reading, is_blank: bool) {
        let auto = Score::from(Method::Auto);
        let is_blank = is_blank || reading.items.is_empty();
        let (text, strange) = if is_blank {
            (1.0, 1.0)
        } else {
            (self.of(Level::Text, &reading.scores), self.unfamiliarity(&reading.scores))
        };
        reading.scores.insert(auto, text);
        reading.missed.insert(auto, any_of([reading.missed(Method::Sr.into()), strange].into_iter()));
        for (_, scores) in &mut reading.entities {
            scores.insert(auto, self.of(Level::Entity, scores));
        }
    }

    /// Adds the score to the rows that it was fitted to.
    pub fn score_tally(&self, tally: &mut Tally) {
        for (&level, rows) in tally.levels.iter_mut().filter(|(level, _)| self.levels.contains_key(level)) {
            let scores = (0..rows.wrong.len()).map(|row| self.of(level, &rows.row(row))).collect();
            rows.scores.insert(Method::Auto.into(), scores);
        }
    }
}

impl Formula {
    fn fit(rows: &Outcomes, kind: impl Fn(Score) -> ScoreKind) -> Result<Self> {
        let term = |method: Method| Term { score: method.into(), kind: kind(method.into()), weight: 1.0 };
        let softmax = term(Method::Sr);
        if rows.wrong.is_empty() {
            return Ok(Self { terms: Vec::new(), curve: Confidence::uncalibrated(2) });
        }
        let adds_something = |rival: &Term| ![&[], rows.of(softmax.score)].contains(&rows.of(rival.score));
        let rivals: Vec<Term> = RIVALS.map(term).into_iter().filter(adds_something).collect();
        let mut candidates: Vec<_> = rivals.iter().map(|&rival| (vec![rival], rival.over(rows))).collect();
        if rows.has_of_each(OUTCOMES_TO_MIX) && !rivals.is_empty() {
            candidates.push(mix(rows, softmax, &rivals)?);
        }
        let terms = best_on_evidence(rows, softmax.over(rows), candidates)?;
        let curve = if terms.is_empty() {
            Confidence::fit(softmax.kind, rows.of(softmax.score), &rows.wrong)?
        } else {
            let sum = |row: usize| terms.iter().map(|term| term.of(rows.of(term.score)[row])).sum();
            Confidence::fit(ScoreKind::Real, &(0..rows.wrong.len()).map(sum).collect::<Vec<f64>>(), &rows.wrong)?
        };
        Ok(Self { terms, curve })
    }
}

/// A logistic regression over all the scores, and what it gives each row when fitted to the other folds.
fn mix(rows: &Outcomes, softmax: Term, rivals: &[Term]) -> Result<(Vec<Term>, Vec<f64>)> {
    let count = rows.wrong.len();
    // All weights have one prior, so a narrower spread holds the rivals back more than softmax.
    let standardised = |(term, spread): (Term, f64)| {
        let values = term.over(rows);
        let mean = values.iter().sum::<f64>() / count as f64;
        let deviation = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
        let weight = spread / deviation.max(1e-9);
        (Term { weight, ..term }, values.iter().map(|value| (value - mean) * weight).collect::<Vec<f64>>())
    };
    let spreads = [(softmax, 2.0)].into_iter().chain(rivals.iter().map(|&rival| (rival, 0.3)));
    let (terms, columns): (Vec<Term>, Vec<Vec<f64>>) = spreads.map(standardised).unzip();
    let signals = |row: usize| columns.iter().map(move |column| column[row]);
    let weights_without = |fold: Option<usize>| {
        let kept = (0..count).filter(|row| Some(row % FOLDS) != fold);
        let wrong: Vec<bool> = kept.clone().map(|row| rows.wrong[row]).collect();
        mixing_weights(&Rows::new(terms.len(), kept.flat_map(signals).collect())?, &wrong)
    };
    let by_fold: Vec<Vec<f64>> = (0..FOLDS).map(Some).map(weights_without).collect::<Result<_, _>>()?;
    let out_of_fold = (0..count).map(|row| signals(row).zip(&by_fold[row % FOLDS]).map(|(x, weight)| x * weight).sum());
    let fitted =
        terms.iter().zip(weights_without(None)?).map(|(&term, weight)| Term { weight: term.weight * weight, ..term });
    Ok((fitted.collect(), out_of_fold.collect()))
}

/// A few dozen errors often rank the worse score first by chance, so a candidate replaces softmax only if its RCC-AUC is
/// lower over the whole of a paired bootstrap interval.
fn best_on_evidence(rows: &Outcomes, softmax: Vec<f64>, candidates: Vec<(Vec<Term>, Vec<f64>)>) -> Result<Vec<Term>> {
    let area = |scores: &[f64], sample: &[usize]| {
        Ranking::of_sample(scores, &rows.wrong, sample).map_or(f64::NAN, |ranking| ranking.rcc_auc())
    };
    let (all, mut best) = ((0..softmax.len()).collect::<Vec<_>>(), (Vec::new(), 0.0));
    for (terms, scores) in candidates {
        let gain = |sample: &[usize]| area(&softmax, sample) - area(&scores, sample);
        let overall = gain(&all);
        if overall > best.1 && bootstrap(all.len(), 0, gain)?.low > 0.0 {
            best = (terms, overall);
        }
    }
    Ok(best.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    /// The methods chosen when an error's log-odds weigh softmax's and the relative distance's cues so.
    fn chosen(rows: usize, [softmax_weight, distance_weight]: [f64; 2]) -> Vec<Method> {
        let (mut rng, mut outcomes) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), Outcomes::default());
        for _ in 0..rows {
            let [a, b]: [f64; 2] = [(); 2].map(|()| rng.random_range(-2.0..2.0));
            let wrong = rng.random_bool(1.0 / (1.0 + (2.0 - softmax_weight * a - distance_weight * b).exp()));
            outcomes.add(wrong, &[(Method::Sr.into(), a), (Method::Rmd.into(), b)].into());
        }
        Formula::fit(&outcomes, |_| ScoreKind::Real).unwrap().terms.iter().map(|term| term.score.method()).collect()
    }

    #[test]
    fn softmax_is_left_only_on_evidence() {
        assert_eq!(chosen(600, [2.0, 0.0]), []);
        assert_eq!(chosen(12, [1.0, 1.5]), []);
        assert_eq!(chosen(600, [2.0, 2.0]), [Method::Sr, Method::Rmd]);
        assert_eq!(chosen(70, [0.0, 2.0]), [Method::Rmd]);
    }

    #[test]
    fn among_many_classes_novelty_multiplies_the_odds() {
        for (classes, share) in [(1, 0.0), (2, 0.0), (8, 0.16), (64, 1.0), (5000, 1.0)] {
            assert!((crowding(classes) - share).abs() < 1e-9, "{classes}");
        }
        let levels = [(Level::Text, Formula { terms: Vec::new(), curve: Confidence::uncalibrated(2) })].into();
        let auto = Auto { levels, unfamiliar: (4.0, 5.0), wariness: 2f64.ln() };
        let of = |novelty| auto.of(Level::Text, &[(Method::Sr.into(), 0.2), (Method::Novelty.into(), novelty)].into());
        for (novelty, expected) in [(-3.0, 0.2), (1.0, 0.2), (2.0, 1.0 / 3.0), (3.0, 0.8), (1e9, 1.0)] {
            assert!((of(novelty) - expected).abs() < 1e-9, "{novelty}");
        }
    }

    #[test]
    fn novelty_counts_only_in_its_tail() {
        let auto = Auto {
            levels: [(Level::Text, Formula { terms: Vec::new(), curve: Confidence::uncalibrated(2) })].into(),
            unfamiliar: UNFAMILIAR,
            wariness: 0.0,
        };
        let of = |novelty| auto.of(Level::Text, &[(Method::Sr.into(), 0.2), (Method::Novelty.into(), novelty)].into());
        for (novelty, expected) in [(-3.0, 0.2), (UNFAMILIAR.0, 0.2), (UNFAMILIAR.1, 0.6), (1e9, 1.0)] {
            assert!((of(novelty) - expected).abs() < 1e-9, "{novelty}");
        }
    }
}
