//! Dropout masks that keep diverse units (Tsymbalov et al., 2020), on the host and in f64.
//!
//! [`MaskedDropout`](crate::MaskedDropout) and [`Ddpp`](crate::Ddpp) are the layers over these. A [`Correlation`] of a
//! layer's units gives a [`MaskLaw`], which draws masks.

mod correlation;
mod law;
mod point_process;
mod projection;
#[cfg(test)]
mod tests;

pub use correlation::{Correlation, CorrelationFitter};
pub use law::{MaskConfig, MaskKind, MaskLaw, MaskWeights};
pub(crate) use point_process::PointProcess;
