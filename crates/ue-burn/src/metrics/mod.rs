//! How good predictions and their scores are, as plain f64 functions.

mod classification;
mod interval;
mod profile;
mod ranking;
mod regression;

pub use classification::{ReliabilityBin, brier_score, expected_calibration_error, macro_f1, reliability};
pub use interval::{Estimate, bootstrap, mean_and_deviation, proportion};
pub use profile::PerformanceProfile;
pub use ranking::Ranking;
pub use regression::RegressionErrors;

/// `⌊share · count⌋`, where 0.29 × 100 is 29 although its product in binary falls just short.
pub(crate) fn whole_share(share: f64, count: usize) -> usize {
    ((share * count as f64 + 1e-9) as usize).min(count)
}
