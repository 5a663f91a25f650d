//! Uncertainty estimation for any [Burn](https://burn.dev) network. A larger score always means less certain.

pub mod calibration;
pub mod density;
mod dropout;
mod error;
pub mod metrics;
mod pass;
mod rows;
mod sampling;
pub mod scores;
mod threshold;

pub use dropout::{Dropout, DropoutConfig};
pub use error::{Error, Result};
pub use pass::Pass;
pub use rows::{IntoLabels, IntoRows, Rows};
pub use sampling::{Sampler, Samples};
pub use threshold::Threshold;

#[cfg(test)]
#[track_caller]
fn assert_near(got: &[f64], expected: &[f64]) {
    assert_eq!(got.len(), expected.len());
    assert!(got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{got:?} for {expected:?}");
}
