//! A search over hyper-parameters by the tree-structured Parzen estimator (Bergstra et al., 2011).

use super::{Job, Recipe, RecipeOptions};
use crate::{Error, Method, Result, Silent, corpus::Corpus, scorer::Scorer, tally::Level};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use ue_burn::metrics::Ranking;

/// A field, and how many doublings below and above its default are tried.
const FIELDS: [(&str, f64, f64); 7] = [
    ("learning_rate", -2.0, 1.5),
    ("epochs", -1.0, 1.0),
    ("batch_size", -1.0, 1.0),
    ("weight_decay", -3.0, 3.3),
    ("adversarial", -2.0, 1.5),
    ("regularizer_weight", -3.0, 3.0),
    ("margin", -2.0, 3.0),
];

/// Tries `trials` recipes around `start`, which is the first, changing only fields that are not `fixed`. The best has the
/// lowest RCC-AUC of softmax on the detector's rows, which rewards both accuracy and the ranking of errors.
pub(crate) fn search(
    job: &Job,
    corpus: &Corpus,
    fixed: &RecipeOptions,
    start: Recipe,
    trials: usize,
) -> Result<Recipe> {
    let applies = |name: &str| match name {
        "adversarial" => start.adversarial > 0.0,
        "regularizer_weight" => start.regularizer.is_some(),
        "margin" => start.regularizer == Some(super::Regularizer::Metric),
        _ => true,
    };
    let open = FIELDS.into_iter().filter(|&(name, ..)| applies(name) && !fixed.has(name));
    let estimator =
        |low, high| tpe::TpeOptimizer::new(tpe::parzen_estimator(), tpe::range(low, high).expect("the ranges rise"));
    let mut fields: Vec<_> = open.map(|(name, low, high)| (name, estimator(low, high))).collect();
    let held_out = corpus.held_out_examples();
    if fields.is_empty() || held_out.is_empty() {
        return Err(Error::input(
            "--search",
            "needs held-out rows, and a hyper-parameter that is not set. Add rows, or set fewer.",
        ));
    }

    let (mut rng, defaults, mut best) =
        (ChaCha8Rng::seed_from_u64(job.seed), json!(start), (f64::INFINITY, start.clone()));
    for trial in 0..trials {
        let mut ask = |(_, estimator): &mut (_, tpe::TpeOptimizer)| {
            if trial == 0 { 0.0 } else { estimator.ask(&mut rng).expect("the ranges are valid") }
        };
        let doublings: Vec<f64> = fields.iter_mut().map(&mut ask).collect();
        let changes: Vec<_> = fields
            .iter()
            .zip(&doublings)
            .map(|((name, _), &doublings)| (*name, scaled(&defaults[name], doublings)))
            .collect();
        let recipe = start.with(
            &changes.iter().fold(RecipeOptions::default(), |all, (name, value)| all.with(name, Some(value.clone()))),
        )?;

        let measure = || objective(job, corpus, &recipe);
        let identity = job.identity(&corpus.examples, &recipe, &held_out);
        let area = job.state.map_or_else(measure, |state| state.remembered(identity, measure))?;
        let settings = changes.iter().map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ");
        job.progress.note(&format!("Trial {} of {trials}: RCC-AUC {area:.2} with {settings}", trial + 1));
        fields
            .iter_mut()
            .zip(doublings)
            .for_each(|((_, estimator), tried)| estimator.tell(tried, area).expect("it is in range"));
        if area < best.0 {
            best = (area, recipe);
        }
    }
    Ok(best.1)
}

/// A whole number stays whole, and any other keeps three digits.
fn scaled(default: &Value, doublings: f64) -> Value {
    let value = default.as_f64().unwrap_or_default() * doublings.exp2();
    if default.is_u64() {
        json!(value.round().max(1.0) as u64)
    } else {
        json!(format!("{value:.2e}").parse().unwrap_or(value))
    }
}

/// An ensemble is judged by one member, and a trial that diverges is the worst there can be.
fn objective(job: &Job, corpus: &Corpus, recipe: &Recipe) -> Result<f64> {
    let job = Job { state: None, head: job.head.clone(), ..*job };
    let trained = match job.train(&corpus.examples, &Recipe { members: 1, ..recipe.clone() }) {
        Err(Error::Diverged { .. }) => return Ok(f64::INFINITY),
        trained => trained?,
    };
    let scorer = Scorer::softmax_only(&trained, job.hardware)?;
    let tally = corpus.tally(&scorer, &corpus.roles.detector, &Silent)?;
    let texts = tally.level(Level::Text);
    Ok(Ranking::new(texts.of(Method::Sr.into()), &texts.wrong)?.rcc_auc())
}
