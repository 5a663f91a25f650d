//! Fits a detector to a trained model.

use super::{Detector, Estimators, choice::best_on_evidence};
use crate::{
    Error, Method, Precision, Progress, Result, Score, Silent, Task,
    entities::CUES,
    model::{Model, Trained},
    scorer::{Scorer, offered},
    tally::{Level, Tally},
    text::{in_groups, item_count},
    training::{Corpus, Example, Recipe, features},
};
use burn::{Tensor, module::Param, nn::Linear};
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};
use ue_burn::{
    DdppConfig, IntoRows, MaskSelection, Rows,
    calibration::{Confidence, ScoreKind, Temperature},
    density::{Ddu, Huq, Mahalanobis, Neighbours},
    masks::Correlation,
    mixing_weights,
    scores::{argmax, softmax_response},
};
use ue_kernels::Engine;
use ue_transformers::{Config, Tokens};

/// A class mean over fewer texts than this would be close to a row's own vector, which can be turned back into text.
const TEXTS_FOR_A_MEAN: usize = 3;
/// Windows whose features are in memory at a time.
const FEATURE_WINDOWS: usize = 1024;
/// The most held-out or out-of-domain items that temperatures, masks and ranks are fitted to.
const FITTING_ITEMS: usize = 5000;
/// The most training items that `knn` keeps, shared evenly among the classes, and how many of them it looks at.
const KEPT_NEIGHBOURS: usize = 30_000;
const NEAREST: usize = 3;
/// The least right entities, and wrong ones, that `case` is fitted to.
const OUTCOMES_TO_MIX: usize = 20;

pub(crate) struct Fitting<'a> {
    pub corpus: &'a Corpus,
    /// Texts of another domain, for `ddpp-ood`.
    pub foreign: &'a [Tokens],
    /// `None` to choose on the detector's rows.
    pub score: Option<Score>,
    pub seed: u64,
    pub progress: &'a dyn Progress,
}

impl Fitting<'_> {
    fn wants(&self, method: Method) -> bool {
        self.score.is_some_and(|score| score.method() == method)
    }

    /// Refuses, before any training, a method that these rows or this model could not give.
    pub fn check(&self, config: &Config) -> Result<()> {
        let Some(method) = self.score.map(Score::method) else { return Ok(()) };
        let is_fitted = !matches!(method, Method::Sr | Method::Entropy | Method::Mc | Method::Sngp | Method::Ensemble);
        let problem = if is_fitted && !self.can_fit() {
            format!("needs held-out rows and a class with {TEXTS_FOR_A_MEAN} different texts. Add rows, or use sr.")
        } else if method.repeats_the_encoder() && !config.has_dropout() {
            "needs dropout, and this model's rates are all 0. Use another method, or another model.".into()
        } else if method == Method::Case && self.corpus.labelling.task() == Task::Texts {
            "scores entities, and this file has none. Use another method.".into()
        } else {
            return Ok(());
        };
        Err(Error::input(format!("--method {method}"), problem))
    }

    pub fn fit(&self, trained: &Trained, recipe: &Recipe, own: Precision) -> Result<Detector> {
        let (roles, task, engine) = (&self.corpus.roles, self.corpus.labelling.task(), Engine::tuned(own));
        let model = trained.prepare(engine)?;
        let mut estimators =
            if self.can_fit() { self.estimators(&model, trained, recipe)? } else { Estimators::default() };
        estimators.case_weights = (task == Task::Tokens).then(|| self.case_weights(trained, engine)).transpose()?;
        let estimators = Arc::new(estimators);
        let (methods, classes) = (offered(&model, &estimators), model.config().head.labels.len());
        let scorer = |model, methods: &[Method], engine| {
            Scorer::new(model, estimators.clone(), methods, engine, recipe.passes, self.seed)
        };
        let tally = |scorer: &Scorer, rows| self.corpus.tally(scorer, rows, self.progress);

        self.progress
            .stage("Scoring held-out rows", Some(roles.detector.len() + Precision::ALL.len() * roles.threshold.len()));
        let main = scorer(model, &methods, engine)?;
        let detector_rows = tally(&main, &roles.detector)?;
        let score = self.score.map_or_else(|| best_on_evidence(detector_rows.level(Level::main(task))), Ok)?;
        let mut threshold_rows = BTreeMap::from([(own, tally(&main, &roles.threshold)?)]);
        drop(main);
        let cheap: Vec<Method> =
            methods.into_iter().filter(|&method| !method.repeats_the_encoder() || method == score.method()).collect();
        for precision in Precision::ALL.into_iter().filter(|&precision| precision != own) {
            let engine = Engine::tuned(precision);
            threshold_rows
                .insert(precision, tally(&scorer(trained.prepare(engine)?, &cheap, engine)?, &roles.threshold)?);
        }
        Ok(Detector { score, confidence: calibrated(&detector_rows, task, classes)?, estimators, threshold_rows })
    }

    /// With too few errors to learn from, the score is the log-odds of softmax alone.
    fn case_weights(&self, trained: &Trained, engine: Engine) -> Result<[f64; CUES]> {
        let scorer = Scorer::softmax_only(trained, engine)?;
        let rows = self.corpus.tally(&scorer, &self.corpus.roles.detector, &Silent)?;
        let entities = rows.level(Level::Entity);
        if entities.right().min(entities.wrong.len() - entities.right()) < OUTCOMES_TO_MIX {
            return Ok(std::array::from_fn(|cue| f64::from(cue == 0)));
        }
        let weights = mixing_weights(&Rows::new(CUES, rows.case_cues.concat())?, &entities.wrong)?;
        Ok(std::array::from_fn(|cue| weights[cue]))
    }

    fn can_fit(&self) -> bool {
        !self.corpus.held_out_examples().is_empty() && !self.classes_with_means().is_empty()
    }

    fn classes_with_means(&self) -> Vec<usize> {
        let mut texts = BTreeMap::<usize, HashSet<&[u32]>>::new();
        for Example { tokens, classes } in &self.corpus.examples {
            for &class in classes {
                let seen = texts.entry(class).or_default();
                seen.extend((seen.len() < TEXTS_FOR_A_MEAN).then_some(&tokens.ids[..]));
            }
        }
        texts.into_iter().filter(|(_, texts)| texts.len() >= TEXTS_FOR_A_MEAN).map(|(class, _)| class).collect()
    }

    /// The cheap ones are always fitted. Those that are large, or keep rows' vectors, are fitted only when asked for.
    fn estimators(&self, model: &Model, trained: &Trained, recipe: &Recipe) -> Result<Estimators> {
        let (mut fitted, correlation) = self.densities(model)?;
        let examples = self.corpus.held_out_examples();
        let held_out = first_items(model, examples.iter().map(|example| &example.tokens))?;
        let (features, logits) = (held_out.0, held_out.1.into_rows()?);
        let labels: Vec<usize> =
            examples.iter().flat_map(|example| example.classes.iter().copied()).take(logits.len()).collect();

        let distances = fitted.distance.as_ref().expect("just fitted").classes.scores(features.clone())?;
        let responses: Vec<f64> = logits.iter().map(softmax_response).collect();
        let wrong: Vec<bool> = logits.iter().zip(&labels).map(|(logits, &label)| argmax(logits) != label).collect();
        if trained.members.len() == 1 {
            fitted.huq = Some((Huq::fit(&distances, &responses, &wrong)?, [distances, responses]));
        }
        fitted.msd_temperature =
            self.wants(Method::Msd).then(|| Temperature::fit(&*logits, &labels)).transpose()?.map(Temperature::value);

        let Some((weight, bias)) = trained.members[0].output_layer().filter(|_| trained.members.len() == 1) else {
            return Ok(fitted);
        };
        let output = Linear { weight: Param::from_tensor(weight.transpose()), bias: Some(Param::from_tensor(bias)) };
        let config = DdppConfig::new(model.config().hidden)
            .with_masks(recipe.masks)
            .with_max_frac(recipe.max_frac)
            .with_seed(self.seed);
        let mut selections = vec![(Method::Dpp, MaskSelection::First), (Method::Ddpp, MaskSelection::Diverse)];
        if !self.foreign.is_empty() {
            selections.push((Method::DdppOod, MaskSelection::OutOfDomain(first_items(model, self.foreign.iter())?.0)));
        }
        for (method, selection) in selections {
            let masks = correlation
                .clone()
                .and_then(|correlation| config.init(&features.device()).fit(&output, &correlation, selection));
            match masks.and_then(|masks| {
                if method == Method::Dpp { Ok(masks) } else { masks.calibrate(&output, features.clone(), &labels) }
            }) {
                Ok(masks) => _ = fitted.masks.insert(method, (masks, output.clone())),
                Err(error) if self.wants(method) => return Err(error.into()),
                Err(error) => self.progress.note(&format!("The bundle will not offer {method}: {error}.")),
            }
        }
        Ok(fitted)
    }

    /// What comes from one pass over the training rows.
    fn densities(&self, model: &Model) -> Result<(Estimators, ue_burn::Result<Correlation>)> {
        let (classes, width) = (self.classes_with_means(), model.config().hidden);
        let (mut distance, mut correlation) = (Mahalanobis::fitter(width, classes.len()), Correlation::fitter(width));
        let mut ddu = self.wants(Method::Ddu).then(|| Ddu::fitter(width, classes.len()));
        let mut neighbours = self.wants(Method::Knn).then(|| Neighbours::fitter(width, classes.len()));
        let mut kept = vec![0; classes.len()];
        self.progress.stage("Fitting the detector", Some(self.corpus.examples.len()));
        for examples in self.corpus.examples.chunks(FEATURE_WINDOWS) {
            let all = features(&model.members[0], examples)?.into_rows()?;
            correlation.add(&*all)?;
            let labels =
                examples.iter().flat_map(|example| &example.classes).map(|class| classes.binary_search(class).ok());
            let (rows, labels): (Vec<&[f64]>, Vec<usize>) =
                all.iter().zip(labels).filter_map(|(row, label)| Some((row, label?))).unzip();
            let batch = Rows::new(width, rows.concat())?;
            distance.add(&batch, &labels)?;
            ddu.iter_mut().try_for_each(|ddu| ddu.add(&batch, &labels))?;
            for (row, &label) in rows.iter().zip(&labels) {
                kept[label] += 1;
                if let Some(neighbours) =
                    neighbours.as_mut().filter(|_| kept[label] <= KEPT_NEIGHBOURS.div_ceil(classes.len()))
                {
                    neighbours.add(&Rows::new(width, row.to_vec())?, &[label])?;
                }
            }
            self.progress.advance(examples.len());
        }
        let densities = Estimators {
            classes,
            distance: Some(distance.finish_relative()?),
            ddu: ddu.map(|ddu| ddu.finish()).transpose()?,
            neighbours: neighbours.map(|neighbours| neighbours.finish(NEAREST)).transpose()?,
            ..Estimators::default()
        };
        Ok((densities, correlation.finish()))
    }
}

/// The features and logits of as many of one or more windows as make `FITTING_ITEMS` items.
fn first_items<'a>(model: &Model, windows: impl Iterator<Item = &'a Tokens>) -> Result<(Tensor<2>, Tensor<2>)> {
    let mut items = 0;
    let has_room = |window: &&Tokens| {
        items += item_count(window);
        items - item_count(window) < FITTING_ITEMS
    };
    let windows: Vec<&Tokens> = windows.take_while(has_room).collect();
    let (features, logits) = in_groups(&windows, |windows| Ok(model.forward(0, windows, None)))?.into_iter().unzip();
    Ok((Tensor::cat(features, 0), Tensor::cat(logits, 0)))
}

fn calibrated(rows: &Tally, task: Task, classes: usize) -> Result<BTreeMap<Level, BTreeMap<Score, Confidence>>> {
    let curves = |level: Level| {
        let outcomes = rows.level(level);
        let kind = |score: Score| match (task, level, score.kind(classes)) {
            // An entity is right or wrong, and a text's sum over its words is no probability.
            (Task::Tokens, Level::Entity, ScoreKind::Probability { .. }) => ScoreKind::Probability { classes: 2 },
            (Task::Tokens, _, ScoreKind::Probability { .. }) => ScoreKind::Magnitude,
            (.., kind) => kind,
        };
        let curves = outcomes
            .scores
            .iter()
            .map(|(&score, values)| Ok((score, Confidence::fit(kind(score), values, &outcomes.wrong)?)));
        Ok((level, curves.collect::<Result<_>>()?))
    };
    [Level::Text, Level::main(task)].into_iter().map(curves).collect()
}
