use crate::{
    IntoRows, Result,
    calibration::sigmoid,
    error::{enough_rows, same_count},
};
use faer::{Mat, Side, linalg::solvers::Solve};

const NEWTON_STEPS: usize = 30;

/// Weights that combine `[rows, signals]` into one score: the log-odds of an error, less a constant. It is a logistic
/// regression with a standard normal prior on each weight and on that constant, so keep signals near the scale of log-odds.
///
/// # Errors
/// With no rows, a signal that is not finite, or lengths that differ.
pub fn mixing_weights<'a>(signals: impl IntoRows<'a>, wrong: &[bool]) -> Result<Vec<f64>> {
    let signals = signals.into_rows()?;
    same_count("outcomes", signals.len(), wrong.len()).and(enough_rows(1, wrong.len()))?;
    let (rows, width) = (signals.len(), signals.width());
    let inputs = Mat::from_fn(rows, width + 1, |row, at| signals.row(row).get(at).copied().unwrap_or(1.0));
    let mut weights = Mat::<f64>::zeros(width + 1, 1);
    for _ in 0..NEWTON_STEPS {
        let chances: Vec<f64> = (&inputs * &weights).col(0).iter().copied().map(sigmoid).collect();
        let gradient =
            inputs.transpose() * Mat::from_fn(rows, 1, |row, _| chances[row] - f64::from(wrong[row])) + &weights;
        let curved = Mat::from_fn(rows, width + 1, |row, at| inputs[(row, at)] * chances[row] * (1.0 - chances[row]));
        let hessian = inputs.transpose() * curved + Mat::<f64>::identity(width + 1, width + 1);
        let step = hessian.lblt(Side::Lower).solve(gradient);
        // Far from the optimum a whole step can overshoot.
        weights -= &step / step.norm_max().max(1.0);
    }
    Ok(weights.col(0).iter().take(width).copied().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rows;

    #[test]
    fn a_weight_is_the_log_odds_ratio_and_stays_finite_when_the_signal_is_perfect() {
        // Errors are 1 in 10 without the signal and 1 in 2 with it, so the odds differ ninefold.
        let signals = Rows::new(1, (0..100_000).map(|row| f64::from(row % 2)).collect()).unwrap();
        let wrong: Vec<bool> = (0..100_000).map(|row| row % 4 == 1 || row % 20 == 0).collect();
        assert!((mixing_weights(&signals, &wrong).unwrap()[0] - 9f64.ln()).abs() < 0.005);
        assert!((0.1..3.0).contains(&mixing_weights([[-1.0], [1.0]], &[false, true]).unwrap()[0]));
    }
}
