//! What is fitted after training: the distance, the choice of score, its confidence, and the threshold rows' scores.

use crate::{
    Error, Method, Precision, Progress, Result,
    roles::Roles,
    scorer::{Scored, Scorer, in_groups},
};
use std::collections::{BTreeMap, HashSet};
use ue_burn::{
    IntoRows,
    calibration::Confidence,
    density::Mahalanobis,
    metrics::{Ranking, bootstrap},
};
use ue_kernels::Engine;
use ue_transformers::{Config, Network, Tokens, Weights};

/// A class mean over fewer texts than this would be close to a row's own vector, which can be turned back into text.
const TEXTS_FOR_A_MEAN: usize = 3;
/// Rows whose features are in memory at a time.
const FEATURE_ROWS: usize = 2048;

pub(crate) struct Detector {
    pub method: Method,
    pub mahalanobis: Option<Mahalanobis>,
    pub confidence: BTreeMap<Method, Confidence>,
    /// What the threshold rows gave in each precision.
    pub threshold_rows: BTreeMap<Precision, Outcomes>,
}

/// What the model made of held-out rows.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outcomes {
    pub predicted: Vec<usize>,
    pub truth: Vec<usize>,
    pub scores: BTreeMap<Method, Vec<f64>>,
}

impl Outcomes {
    fn new(rows: &[Scored], truth: Vec<usize>, methods: &[Method]) -> Self {
        let scores = methods.iter().map(|&method| (method, rows.iter().map(|row| row.scores[&method]).collect()));
        Self { predicted: rows.iter().map(Scored::class).collect(), truth, scores: scores.collect() }
    }

    pub fn wrong(&self) -> Vec<bool> {
        self.predicted.iter().zip(&self.truth).map(|(predicted, truth)| predicted != truth).collect()
    }
}

/// The rows that a detector comes from.
pub(crate) struct Fitting<'a> {
    pub tokens: &'a [Tokens],
    pub classes: &'a [usize],
    pub roles: &'a Roles,
    pub precision: Precision,
    pub seed: u64,
    pub progress: &'a dyn Progress,
}

impl Fitting<'_> {
    /// Uses `method` if one is given, else the better of the single-pass scores on the detector's rows.
    pub fn fit(&self, weights: &Weights, method: Option<Method>) -> Result<Detector> {
        let network = weights.prepare(Engine::tuned(self.precision));
        let mahalanobis = self.fit_mahalanobis(&network)?;
        let offered = |method: &Method| match method {
            Method::Sr => true,
            Method::Md => mahalanobis.is_some(),
            Method::Mc => network.config().has_dropout(),
        };
        let methods: Vec<Method> = Method::ALL.into_iter().filter(offered).collect();
        let scorer = Scorer { network: &network, mahalanobis: mahalanobis.as_ref(), seed: self.seed };
        self.progress.stage("Scoring held-out rows", Some(self.roles.detector.len() + 2 * self.roles.threshold.len()));

        let outcomes = self.outcomes(&scorer, &self.roles.detector, &methods)?;
        let method = method.map_or_else(|| best_single_pass(&outcomes), Ok)?;
        let (wrong, classes) = (outcomes.wrong(), network.config().labels.len());
        let mut confidence = BTreeMap::new();
        for (&method, scores) in outcomes.scores.iter().filter(|_| !wrong.is_empty()) {
            confidence.insert(method, Confidence::fit(method.kind(classes), scores, &wrong)?);
        }

        let mut threshold_rows =
            BTreeMap::from([(self.precision, self.outcomes(&scorer, &self.roles.threshold, &methods)?)]);
        for other in Precision::ALL.into_iter().filter(|&other| other != self.precision) {
            let scorer = Scorer { network: &weights.prepare(Engine::tuned(other)), ..scorer };
            let methods: Vec<_> =
                methods.iter().copied().filter(|&other| other.is_single_pass() || other == method).collect();
            threshold_rows.insert(other, self.outcomes(&scorer, &self.roles.threshold, &methods)?);
        }
        Ok(Detector { method, mahalanobis, confidence, threshold_rows })
    }

    /// Refuses, before any training, a method that these rows or this model could not give.
    pub fn check(&self, config: &Config, method: Option<Method>) -> Result<()> {
        let problem = match method {
            Some(Method::Md) if self.class_means().is_empty() || self.roles.detector.is_empty() => {
                format!("needs held-out rows and a class with {TEXTS_FOR_A_MEAN} different texts. Add rows, or use sr.")
            }
            Some(Method::Mc) if !config.has_dropout() => "needs a model with dropout. Use sr or md.".into(),
            _ => return Ok(()),
        };
        Err(Error::input("--method", problem))
    }

    fn outcomes(&self, scorer: &Scorer, rows: &[usize], methods: &[Method]) -> Result<Outcomes> {
        let scored = scorer.score(&self.texts(rows), methods, self.progress)?;
        Ok(Outcomes::new(&scored, rows.iter().map(|&row| self.classes[row]).collect(), methods))
    }

    fn texts(&self, rows: &[usize]) -> Vec<&Tokens> {
        rows.iter().map(|&row| &self.tokens[row]).collect()
    }

    /// The classes that get a mean, each with that mean's number.
    fn class_means(&self) -> BTreeMap<usize, usize> {
        let mut texts = BTreeMap::<usize, HashSet<&Tokens>>::new();
        for &row in &self.roles.training {
            texts.entry(self.classes[row]).or_default().insert(&self.tokens[row]);
        }
        texts
            .into_iter()
            .filter(|(_, texts)| texts.len() >= TEXTS_FOR_A_MEAN)
            .map(|(class, _)| class)
            .zip(0..)
            .collect()
    }

    fn fit_mahalanobis(&self, network: &Network) -> Result<Option<Mahalanobis>> {
        let means = self.class_means();
        if means.is_empty() || self.roles.detector.is_empty() {
            return Ok(None);
        }
        let rows: Vec<usize> =
            self.roles.training.iter().copied().filter(|&row| means.contains_key(&self.classes[row])).collect();
        let mut fitter = Mahalanobis::fitter(network.config().hidden, means.len());
        self.progress.stage("Fitting the detector", Some(rows.len()));
        for rows in rows.chunks(FEATURE_ROWS) {
            let mut labels = rows.iter().map(|&row| means[&self.classes[row]]);
            for features in
                in_groups(&self.texts(rows), |texts| Ok(network.forward(texts, None).features.into_rows()?))?
            {
                fitter.add(&*features, &labels.by_ref().take(features.len()).collect::<Vec<_>>())?;
            }
            self.progress.advance(rows.len());
        }
        Ok(Some(fitter.finish()?))
    }
}

/// A few dozen errors often rank a worse score first by chance, so another score replaces softmax only if its RCC-AUC
/// is lower over the whole of a paired bootstrap interval.
fn best_single_pass(outcomes: &Outcomes) -> Result<Method> {
    let wrong = outcomes.wrong();
    let area = |method: Method, rows: &[usize]| {
        let (scores, wrong): (Vec<f64>, Vec<bool>) =
            rows.iter().map(|&row| (outcomes.scores[&method][row], wrong[row])).unzip();
        Ranking::new(&scores, &wrong).map_or(f64::NAN, |ranking| ranking.rcc_auc())
    };
    let mut best = (Method::Sr, 0.0);
    for &method in outcomes.scores.keys().filter(|&&method| method != Method::Sr && method.is_single_pass()) {
        let gain = bootstrap(wrong.len(), 0, |rows| area(Method::Sr, rows) - area(method, rows))?;
        if gain.low > 0.0 && gain.value > best.1 {
            best = (method, gain.value);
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
            let good: Vec<f64> = (0..100).map(|row| f64::from(row < errors)).collect();
            let mut scores = [good, vec![0.5; 100]];
            scores.rotate_left(distance_is_better.into());
            let predicted = (0..100).map(|row| usize::from(row < errors)).collect();
            let scores = [Method::Sr, Method::Md].into_iter().zip(scores).collect();
            best_single_pass(&Outcomes { predicted, truth: vec![0; 100], scores }).unwrap()
        };
        assert_eq!([choice(10, true), choice(10, false), choice(2, true)], [Method::Md, Method::Sr, Method::Sr]);
    }
}
