//! Layers in Burn's manner: a configuration, `init` and `forward`. What they fit is kept as running state, like batch
//! norm's statistics, so it is saved, loaded and moved with the model and no optimiser touches it.

mod ddpp;
mod dropout;
mod masked_dropout;
mod random_feature_gp;
mod spectral;

pub use ddpp::{Ddpp, DdppConfig, MaskSelection};
pub use dropout::{Dropout, DropoutConfig};
pub use masked_dropout::{MaskedDropout, MaskedDropoutConfig, fit_masks};
pub use random_feature_gp::{GpPosterior, RandomFeatureGp, RandomFeatureGpConfig};
pub use spectral::{SpectralConv2d, SpectralConv2dConfig, SpectralLinear, SpectralLinearConfig};
