use crate::{Error, Result};
use serde::{Deserialize, Serialize};

/// The hyper-parameters of fine-tuning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// Passes over the training rows.
    pub epochs: usize,
    /// Rows in a step.
    pub batch_size: usize,
    /// The peak learning rate.
    pub learning_rate: f64,
    /// AdamW's decoupled decay.
    pub weight_decay: f64,
}

impl Recipe {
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

/// The hyper-parameters that a user set. See [`Recipe`].
#[derive(Clone, Debug, Default)]
pub struct RecipeOptions {
    /// By default at least 3, and more for few rows or many classes.
    pub epochs: Option<usize>,
    /// By default 32, or 16 below 2,000 rows.
    pub batch_size: Option<usize>,
    /// By default higher for many classes and lower for a wide model.
    pub learning_rate: Option<f64>,
    /// By default 0.01.
    pub weight_decay: Option<f64>,
}

impl RecipeOptions {
    /// Fills in the rest for `rows` training rows, `classes` classes and a model of width `hidden`.
    ///
    /// # Errors
    /// If a value is out of range.
    pub fn complete(&self, rows: usize, classes: usize, hidden: usize) -> Result<Recipe> {
        let batch_size = self.batch_size.unwrap_or(if rows < 2000 { 16 } else { 32 });
        // A new output layer needs steps, and a rate, that grow with its classes.
        let wanted_steps = 100 + 30 * classes;
        let small_model_rate = (0.7e-4 * (classes as f64).cbrt()).min(3e-4);
        let recipe = Recipe {
            epochs: self.epochs.unwrap_or(wanted_steps.div_ceil(rows.div_ceil(batch_size.max(1)).max(1)).clamp(3, 30)),
            batch_size,
            learning_rate: self.learning_rate.unwrap_or(small_model_rate * (384.0 / hidden.max(384) as f64).powi(2)),
            weight_decay: self.weight_decay.unwrap_or(0.01),
        };
        let checks = [
            ("--epochs", (1..=10_000).contains(&recipe.epochs), "from 1 to 10,000"),
            ("--batch-size", recipe.batch_size > 0, "at least 1"),
            ("--learning-rate", recipe.learning_rate > 0.0 && recipe.learning_rate <= 1.0, "above 0 and at most 1"),
            ("--weight-decay", (0.0..=1.0).contains(&recipe.weight_decay), "from 0 to 1"),
        ];
        match checks.into_iter().find(|&(_, holds, _)| !holds) {
            Some((flag, _, range)) => Err(Error::input(flag, format!("must be {range}."))),
            None => Ok(recipe),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_warms_up_then_falls_to_zero() {
        // 210 rows × 3 epochs / 16 / 10 gives 3 steps of warm-up, among 3 × 14.
        let recipe = Recipe { epochs: 3, batch_size: 16, learning_rate: 39.0, weight_decay: 0.0 };
        assert_eq!([0, 1, 3, 4, 41].map(|step| recipe.rate(step, 210).round()), [0.0, 13.0, 39.0, 38.0, 1.0]);
    }
}
