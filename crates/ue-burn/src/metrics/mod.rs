//! How good predictions and their scores are, as plain f64 functions.

mod classification;
mod interval;
mod ranking;

pub use classification::macro_f1;
pub use interval::{Estimate, bootstrap, proportion};
pub use ranking::Ranking;

/// `⌊share · count⌋`, where 0.29 × 100 is 29 although its product in binary falls just short.
pub(crate) fn whole_share(share: f64, count: usize) -> usize {
    ((share * count as f64 + 1e-9) as usize).min(count)
}
