//! Tokens to logits and scores. Fitting a detector and predicting both come through here, so their scores agree.

use crate::{
    Method, Result, Score, Statistic, Text,
    detector::Estimators,
    labelling::{Labelling, Reading},
    model::{Model, Trained},
    text::{GROUP_TOKENS, in_groups, item_count, runs},
};
use burn::tensor::{Device, Tensor, TensorData};
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};
use ue_burn::{
    IntoRows, Rows, Samples,
    density::{FoldedMahalanobis, Mahalanobis},
    scores::{Passes, argmax, entropy, msd, softmax_response},
};
use ue_kernels::{Dense, Engine, Precision, dropout::Key};
use ue_transformers::Tokens;

pub(crate) type Scores = BTreeMap<Score, f64>;

/// A text or a word.
pub(crate) struct Scored {
    pub logits: Vec<f64>,
    pub scores: Scores,
}

impl Scored {
    /// The class of the deterministic pass, whatever the method.
    pub fn class(&self) -> usize {
        argmax(&self.logits)
    }
}

pub(crate) struct Scorer {
    pub model: Model,
    estimators: Arc<Estimators>,
    methods: Vec<Method>,
    /// The output layer under all of a method's masks.
    masked: BTreeMap<Method, Dense>,
    /// From the nearest class, and from all rows, if a method needs them.
    distances: [Option<Distance>; 2],
    passes: usize,
    seed: u64,
    /// The seconds spent on each method, and under `None` on the plain pass.
    seconds: Mutex<BTreeMap<Option<Method>, f64>>,
}

/// A Mahalanobis distance on the tuned kernels, in f32. In f64 it would add a tenth to a prediction's time.
struct Distance(Dense, FoldedMahalanobis);

impl Distance {
    fn new(distance: &Mahalanobis, engine: Engine) -> Self {
        let (mut folded, device) = (distance.folded(), Device::flex());
        let weight =
            TensorData::new(std::mem::take(&mut folded.weight), [folded.bias.len(), distance.whitening().width()]);
        let (weight, bias) = (Tensor::from_data(weight, &device), Tensor::from_data(&folded.bias[..], &device));
        Self(Dense::new(weight, bias, engine.with_precision(Precision::F32)), folded)
    }

    fn nearest(&self, features: Tensor<2>) -> Result<Vec<(usize, f64)>> {
        Ok(self.1.nearest(self.0.forward(features).into_data().as_slice().expect("the kernels give f32"))?)
    }
}

/// The deterministic pass over a group of windows.
struct Plain<'a> {
    windows: &'a [&'a Tokens],
    features: Tensor<2>,
    /// An ensemble's are the logarithms of its mean probabilities.
    logits: Rows,
    members: Samples,
}

enum Computed {
    One(Vec<f64>),
    Sampled(Vec<Passes>),
}

impl Scorer {
    /// `methods` must be among those that [`offered`] lists. Softmax response is always computed.
    pub fn new(
        model: Model,
        estimators: Arc<Estimators>,
        methods: &[Method],
        engine: Engine,
        passes: usize,
        seed: u64,
    ) -> Result<Self> {
        let methods: Vec<Method> =
            Method::ALL.into_iter().filter(|method| *method == Method::Sr || methods.contains(method)).collect();
        let mut masked = BTreeMap::new();
        for (&method, (masks, output)) in estimators.masks.iter().filter(|(method, _)| methods.contains(method)) {
            let (weight, bias) = masks.folded(output)?;
            masked.insert(method, Dense::new(weight.transpose(), bias, engine));
        }
        let fitted_for =
            |users: &[Method]| estimators.distance.as_ref().filter(|_| users.iter().any(|user| methods.contains(user)));
        let classes = fitted_for(&[Method::Md, Method::Rmd, Method::Huq, Method::Msd]).map(|fitted| &fitted.classes);
        let distances = [classes, fitted_for(&[Method::Rmd]).map(|fitted| &fitted.background)];
        let distances = distances.map(|distance| distance.map(|distance| Distance::new(distance, engine)));
        Ok(Self { model, estimators, methods, masked, distances, passes, seed, seconds: Mutex::default() })
    }

    /// Softmax response alone, which needs nothing fitted and samples nothing.
    pub fn softmax_only(trained: &Trained, engine: Engine) -> Result<Self> {
        Self::new(trained.prepare(engine)?, Arc::default(), &[], engine, 0, 0)
    }

    /// Each row's items, from its windows.
    pub fn score(&self, rows: &[&[Tokens]]) -> Result<Vec<Vec<Scored>>> {
        let windows: Vec<&Tokens> = rows.iter().copied().flatten().collect();
        let mut items = in_groups(&windows, |windows| self.score_group(windows))?.into_iter().flatten();
        Ok(rows.iter().map(|windows| items.by_ref().take(windows.iter().map(item_count).sum()).collect()).collect())
    }

    /// A row's answer and scores, from those of its items.
    pub fn read(&self, labelling: &Labelling, text: &Text, items: Vec<Scored>) -> Reading {
        let mut reading = labelling.read(text, items);
        if let Some(weights) = self.estimators.case_weights.filter(|_| self.methods.contains(&Method::Case)) {
            for (cues, (_, scores)) in reading.case_cues(text).into_iter().zip(&mut reading.entities) {
                scores.insert(Method::Case.into(), cues.iter().zip(weights).map(|(cue, weight)| cue * weight).sum());
            }
        }
        reading
    }

    /// The time of a prediction with a method over that of a plain one, as measured so far.
    pub fn cost(&self, method: Method) -> Option<f64> {
        let seconds = self.seconds.lock().unwrap_or_else(PoisonError::into_inner);
        Some(1.0 + seconds.get(&Some(method))? / seconds.get(&None)?)
    }

    fn timed<T>(&self, method: Option<Method>, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        *self.seconds.lock().unwrap_or_else(PoisonError::into_inner).entry(method).or_default() +=
            start.elapsed().as_secs_f64();
        result
    }

    fn score_group(&self, windows: &[&Tokens]) -> Result<Vec<Scored>> {
        let plain = self.timed(None, || self.plain(windows))?;
        let mut items: Vec<_> =
            plain.logits.iter().map(|logits| Scored { logits: logits.to_vec(), scores: Scores::new() }).collect();
        for &method in &self.methods {
            match self.timed(Some(method), || self.compute(method, &plain))? {
                Computed::One(scores) => {
                    items.iter_mut().zip(scores).for_each(|(item, score)| _ = item.scores.insert(method.into(), score))
                }
                Computed::Sampled(passes) => {
                    for (item, passes) in items.iter_mut().zip(passes) {
                        let score =
                            |statistic| Some((Score::new(method, statistic)?, passes.score(statistic.sampled())));
                        item.scores.extend(Statistic::ALL.into_iter().filter_map(score));
                    }
                }
            }
        }
        Ok(items)
    }

    fn plain<'a>(&self, windows: &'a [&'a Tokens]) -> Result<Plain<'a>> {
        let (features, logits) = self.model.forward(0, windows, None);
        let (mut logits, mut members) = (logits.into_rows()?.into_owned(), Samples::default());
        if self.model.members.len() > 1 {
            members.add(&logits)?;
            (1..self.model.members.len())
                .try_for_each(|member| members.add(self.model.forward(member, windows, None).1))?;
            let means = members.rows().iter().flat_map(Passes::mean);
            logits = Rows::new(logits.width(), means.map(|p| p.max(f64::MIN_POSITIVE).ln()).collect())?;
        }
        Ok(Plain { windows, features, logits, members })
    }

    fn compute(&self, method: Method, plain: &Plain) -> Result<Computed> {
        const OFFERED: &str = "only offered methods are asked for";
        let Estimators { ddu, neighbours, huq, classes, msd_temperature, .. } = &*self.estimators;
        let (features, logits) = (plain.features.clone(), plain.logits.iter());
        let nearest = |which: usize| self.distances[which].as_ref().expect(OFFERED).nearest(plain.features.clone());
        let distances =
            |which| nearest(which).map(|rows| rows.into_iter().map(|(_, distance)| distance).collect::<Vec<_>>());
        Ok(Computed::One(match method {
            // Only an entity has a case score of its own; see `read`.
            Method::Sr | Method::Case => logits.map(softmax_response).collect(),
            Method::Entropy => logits.map(entropy).collect(),
            Method::Md => distances(0)?,
            Method::Rmd => distances(0)?.iter().zip(distances(1)?).map(|(own, all)| own - all).collect(),
            Method::Ddu => ddu.as_ref().expect(OFFERED).scores(features)?,
            Method::Sngp => self.model.gp.as_ref().expect(OFFERED).scores(features)?,
            Method::Knn => {
                let fitted_class = |logits| classes.binary_search(&argmax(logits)).unwrap_or(usize::MAX);
                neighbours.as_ref().expect(OFFERED).ratios(features, &logits.map(fitted_class).collect::<Vec<_>>())?
            }
            Method::Huq => {
                let responses: Vec<f64> = logits.map(softmax_response).collect();
                huq.as_ref().expect(OFFERED).0.scores(&distances(0)?, &responses)?
            }
            Method::Msd => {
                let (passes, nearest) = (self.sample(plain.windows, msd_temperature.expect(OFFERED))?, nearest(0)?);
                let items = passes.iter().zip(logits).zip(nearest);
                items
                    .map(|((passes, logits), (mean, distance))| msd(passes, argmax(logits), (classes[mean], distance)))
                    .collect()
            }
            Method::Mc => return self.sample(plain.windows, 1.0).map(Computed::Sampled),
            Method::Ensemble => return Ok(Computed::Sampled(plain.members.clone().into_passes())),
            Method::Dpp | Method::Ddpp | Method::DdppOod => {
                let samples = Samples::side_by_side(self.masked[&method].forward(features), plain.logits.width())?;
                return Ok(Computed::Sampled(samples.into_passes()));
            }
        }))
    }

    /// MC dropout. Passes are texts like any other, so a lone text's passes share the weights' trip from memory.
    fn sample(&self, windows: &[&Tokens], temperature: f64) -> Result<Vec<Passes>> {
        let keys: Vec<Key> = windows.iter().map(|window| window.key(Key::new(self.seed))).collect();
        let copies: Vec<(usize, u64)> =
            (0..self.passes as u64).flat_map(|pass| (0..windows.len()).map(move |at| (at, pass))).collect();
        let mut passes: Vec<_> = windows.iter().map(|window| vec![Passes::default(); item_count(window)]).collect();
        for run in runs(&copies, GROUP_TOKENS, |&(at, _)| windows[at].ids.len()) {
            let (windows, keys): (Vec<_>, Vec<_>) =
                run.iter().map(|&(at, pass)| (windows[at], keys[at].with(pass))).unzip();
            let logits = (self.model.forward(0, &windows, Some(&keys)).1 / temperature).into_rows()?;
            let mut logits = logits.iter();
            run.iter().for_each(|&(at, _)| {
                passes[at].iter_mut().zip(&mut logits).for_each(|(item, logits)| item.add(logits))
            });
        }
        Ok(passes.into_iter().flatten().collect())
    }
}

/// The methods that a model and what was fitted to it can give.
pub(crate) fn offered(model: &Model, estimators: &Estimators) -> Vec<Method> {
    let is_offered = |method: &Method| match method {
        Method::Sr | Method::Entropy => true,
        Method::Mc => model.config().has_dropout() && model.members.len() == 1,
        Method::Dpp | Method::Ddpp | Method::DdppOod => estimators.masks.contains_key(method),
        Method::Md | Method::Rmd => estimators.distance.is_some(),
        Method::Ddu => estimators.ddu.is_some(),
        Method::Knn => estimators.neighbours.is_some(),
        Method::Huq => estimators.huq.is_some() && estimators.distance.is_some(),
        Method::Msd => estimators.msd_temperature.is_some() && estimators.distance.is_some(),
        Method::Case => estimators.case_weights.is_some(),
        Method::Sngp => model.gp.is_some(),
        Method::Ensemble => model.members.len() > 1,
    };
    Method::ALL.into_iter().filter(is_offered).collect()
}
