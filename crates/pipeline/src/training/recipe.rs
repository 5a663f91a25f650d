use crate::{Error, Method, Result, Task, table::Place};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::Path;
use ue_transformers::HeadConfig;

pub(crate) const DEFAULT_PASSES: usize = 20;

/// A loss that is added to the cross-entropy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Regularizer {
    /// Confident error regularisation.
    Cer,
    /// The metric regulariser, on the encoder's vectors.
    Metric,
}

/// The hyper-parameters of training and of the methods. `docs/training.md` has the defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// Passes over the training rows.
    pub epochs: usize,
    /// Rows in a step.
    pub batch_size: usize,
    /// The peak learning rate.
    pub learning_rate: f64,
    /// How many times faster the new output layer learns.
    pub output_rate_factor: f64,
    /// AdamW's decoupled decay.
    pub weight_decay: f64,
    /// The share of each label that is spread over all classes.
    pub label_smoothing: f64,
    /// Whether a classifier's head starts at the classes' means, rather than at random.
    #[serde(default)]
    pub head_start: bool,
    /// How far adversarial training pushes a text's embeddings at most, in lengths of a token's vector; 0 for none.
    #[serde(default)]
    pub adversarial: f64,
    /// For pairs of texts, the weight of a side task: telling which tokens both have.
    #[serde(default)]
    pub overlap_weight: f64,
    /// A bound on the spectral norm of the head's hidden layer.
    pub spectral_norm: Option<f64>,
    /// A loss to add.
    pub regularizer: Option<Regularizer>,
    /// Its weight; for the metric regulariser, that of pairs within a class.
    pub regularizer_weight: f64,
    /// The metric regulariser's weight of pairs across classes.
    pub inter_weight: f64,
    /// The metric regulariser's margin.
    pub margin: f64,
    /// The models in an ensemble; otherwise 1.
    pub members: usize,
    /// The passes of MC dropout.
    pub passes: usize,
    /// The masks of the DPP methods.
    pub masks: usize,
    /// The share of units that each of those masks covers, at least.
    pub max_frac: f64,
    /// The same for `ddpp-ood`.
    pub ood_max_frac: f64,
    /// SNGP's random features.
    pub gp_features: usize,
    /// SNGP's ridge penalty.
    pub gp_ridge: f64,
    /// MSD's least share of the other row in a mix-up.
    pub mixup_least: f64,
    /// MSD's weight of the partner network's loss.
    pub partner_weight: f64,
    /// MSD's weight of the two networks' disagreement.
    pub agreement_weight: f64,
}

/// Whether it labels whole texts, with neither a head nor a loss of the method's own.
fn is_plain_classifier(head: &HeadConfig, method: Method) -> bool {
    head.task == Task::Texts && ![Method::Sngp, Method::Msd].contains(&method)
}

impl Recipe {
    fn default_for(rows: usize, given: &RecipeOptions, head: &HeadConfig, hidden: usize, method: Method) -> Self {
        let (classes, tags) = (head.labels.len(), head.task == Task::Tokens);
        let batch_size = given
            .0
            .get("batch_size")
            .and_then(Value::as_u64)
            .map_or(if rows < 2000 { 16 } else { 32 }, |size| size as usize);
        let (is_tuned, crowding) = (is_plain_classifier(head, method), (classes as f64).cbrt());
        // A random head learns two classes in a few steps, and then ranks errors no worse.
        let head_start = is_tuned && given.0.get("head_start").and_then(Value::as_bool).unwrap_or(classes > 2);
        // A random output layer needs steps that grow with its classes.
        let (wanted_steps, least_epochs) = match (tags, head_start) {
            (true, _) => (1500, 3),
            (_, true) => (160 + 2 * classes, if classes < 10 { 3 } else { 4 }),
            _ => (160 + 24 * classes, 3),
        };
        let small_model_rate = if tags { 2e-4 } else { (0.7e-4 * crowding).min(2e-4) };
        Self {
            epochs: wanted_steps.div_ceil(rows.div_ceil(batch_size.max(1)).max(1)).clamp(least_epochs, 30),
            batch_size,
            learning_rate: small_model_rate * (384.0 / hidden.max(384) as f64).powi(2),
            output_rate_factor: if head_start { 5.0 } else { 20.0 },
            weight_decay: 0.01,
            label_smoothing: if tags || is_tuned { 0.0 } else { 0.02 },
            head_start,
            adversarial: if is_tuned { (0.12 * crowding).min(0.25) } else { 0.0 },
            overlap_weight: if is_tuned { 0.5 } else { 0.0 },
            spectral_norm: (method == Method::Sngp).then_some(1.0),
            regularizer: None,
            // CER sums over pairs, and a batch has far more words than texts.
            regularizer_weight: if tags { 0.002 } else { 0.02 },
            inter_weight: 0.02,
            margin: 0.5,
            members: if method == Method::Ensemble { 5 } else { 1 },
            passes: DEFAULT_PASSES,
            masks: if tags { 20 } else { 50 },
            max_frac: 0.6,
            ood_max_frac: 0.6,
            gp_features: 1024,
            gp_ridge: 1e-3,
            mixup_least: 0.75,
            partner_weight: 0.008,
            agreement_weight: 0.008,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let ranges = [
            ("epochs", self.epochs as f64, 1.0, 1e4),
            ("batch_size", self.batch_size as f64, 1.0, 1e6),
            ("learning_rate", self.learning_rate, 1e-30, 1.0),
            ("output_rate_factor", self.output_rate_factor, 0.0, 1e3),
            ("weight_decay", self.weight_decay, 0.0, 1.0),
            ("label_smoothing", self.label_smoothing, 0.0, 0.5),
            ("adversarial", self.adversarial, 0.0, 10.0),
            ("overlap_weight", self.overlap_weight, 0.0, 1e3),
            ("spectral_norm", self.spectral_norm.unwrap_or(1.0), 0.01, 1e3),
            ("regularizer_weight", self.regularizer_weight, 0.0, 1e3),
            ("inter_weight", self.inter_weight, 0.0, 1e3),
            ("margin", self.margin, 0.0, 1e3),
            ("members", self.members as f64, 1.0, 100.0),
            ("passes", self.passes as f64, 2.0, 1e4),
            ("masks", self.masks as f64, 2.0, 100.0),
            ("max_frac", self.max_frac, 0.0, 1.0),
            ("ood_max_frac", self.ood_max_frac, 0.0, 1.0),
            ("gp_ridge", self.gp_ridge, 1e-12, 1e3),
            ("gp_features", self.gp_features as f64, 2.0, 8192.0),
            ("mixup_least", self.mixup_least, 0.0, 1.0),
            ("partner_weight", self.partner_weight, 0.0, 1e3),
            ("agreement_weight", self.agreement_weight, 0.0, 1e3),
        ];
        match ranges.into_iter().find(|&(_, value, least, most)| !(least..=most).contains(&value)) {
            Some((name, value, least, most)) => {
                Err(Error::input(name, format!("must be from {least:?} to {most:?}, not {value:?}.")))
            }
            None => Ok(()),
        }
    }

    /// The recipe with some fields replaced.
    pub(super) fn with(&self, changes: &RecipeOptions) -> Result<Self> {
        let mut recipe = self.clone();
        for (name, value) in &changes.0 {
            let mut fields = serde_json::json!(recipe);
            fields[name] = value.clone();
            recipe =
                Self::deserialize(fields).map_err(|error| Error::input(name, format!("{error}. Fix the recipe.")))?;
        }
        recipe.check().map(|()| recipe)
    }

    pub(super) fn steps(&self, rows: usize) -> usize {
        self.epochs * rows.div_ceil(self.batch_size)
    }

    /// The rate of a step, counted from 0: it rises linearly for a tenth of the run, then falls linearly to 0.
    pub(super) fn rate(&self, step: usize, rows: usize) -> f64 {
        let (warm_up, steps) = (rows * self.epochs / self.batch_size / 10, self.steps(rows));
        let share = if step < warm_up {
            step as f64 / warm_up as f64
        } else {
            (steps - step) as f64 / (steps - warm_up) as f64
        };
        self.learning_rate * share
    }
}

/// The fields of a [`Recipe`] that a user set, by name.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct RecipeOptions(Map<String, Value>);

impl RecipeOptions {
    /// Reads a TOML file of such fields.
    ///
    /// # Errors
    /// If it cannot be read or is not TOML.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let text = std::fs::read_to_string(path)
            .map_err(|error| Error::input(&name, format!("cannot be read ({error}). Check the path.")))?;
        let fields: Map<String, Value> = toml::from_str(&text).map_err(|error: toml::de::Error| {
            let line =
                1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count();
            Place::lines(&name)
                .error_at(line, format!("{}. Write lines such as `epochs = 3`.", error.message().replace('\n', ", ")))
        })?;
        Ok(Self(fields.into_iter().map(|(name, value)| (name.replace('-', "_"), value)).collect()))
    }

    /// Sets a field, unless `value` is `None`.
    #[must_use]
    pub fn with(mut self, name: &str, value: Option<impl Into<Value>>) -> Self {
        self.0.extend(value.map(|value| (name.into(), value.into())));
        self
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Switches off the head start, the adversary and the side task, which leaves fine-tuning as the papers do it.
    #[must_use]
    pub fn plain(self) -> Self {
        self.with("head_start", Some(false)).with("adversarial", Some(0)).with("overlap_weight", Some(0))
    }

    /// Fills in the rest for `rows` training rows, a head, a model of width `hidden`, and a method.
    ///
    /// # Errors
    /// If a field is unknown or out of range, or makes no sense with the others or the method.
    pub fn complete(&self, rows: usize, head: &HeadConfig, hidden: usize, method: Method) -> Result<Recipe> {
        let recipe = Recipe::default_for(rows, self, head, hidden, method).with(self)?;
        let (metric, msd) = (recipe.regularizer == Some(Regularizer::Metric), method == Method::Msd);
        let needs: [(&[&str], bool, &str); 8] = [
            (
                &["head_start"],
                !recipe.head_start || is_plain_classifier(head, method),
                "needs labels of whole texts, and a method other than sngp or msd",
            ),
            (
                &["adversarial", "overlap_weight"],
                !msd || recipe.adversarial + recipe.overlap_weight == 0.0,
                "does not go with --method msd, which has a loss of its own",
            ),
            (&["regularizer_weight"], recipe.regularizer.is_some(), "needs --regularizer"),
            (&["inter_weight", "margin"], metric, "needs --regularizer metric"),
            (&["regularizer"], !msd, "does not go with --method msd, which has a loss of its own"),
            (&["mixup_least", "partner_weight", "agreement_weight"], msd, "needs --method msd"),
            (&["gp_features", "gp_ridge"], method == Method::Sngp, "needs --method sngp"),
            (
                &["members"],
                (method == Method::Ensemble) == (recipe.members > 1),
                "is 2 or more for --method ensemble, and 1 otherwise",
            ),
        ];
        for (names, _, problem) in needs.into_iter().filter(|&(_, holds, _)| !holds) {
            if let Some(name) = names.iter().find(|name| self.has(name)) {
                return Err(Error::input(name, format!("{problem}. Change one of them.")));
            }
        }
        Ok(recipe)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_warms_up_then_falls_to_zero() {
        // 210 rows × 3 epochs / 16 / 10 gives 3 steps of warm-up, among 3 × 14.
        let head = HeadConfig { task: Task::Texts, labels: vec![], token_hidden_layer: false, output_layer: true };
        let recipe = Recipe {
            epochs: 3,
            learning_rate: 39.0,
            ..Recipe::default_for(210, &RecipeOptions::default(), &head, 8, Method::Sr)
        };
        assert_eq!([0, 1, 3, 4, 41].map(|step| recipe.rate(step, 210).round()), [0.0, 13.0, 39.0, 38.0, 1.0]);
    }
}
