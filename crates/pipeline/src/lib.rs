//! From a labelled file to a bundle, and from a bundle to records that say which rows to review.
//!
//! [`train`] makes a bundle. A [`Predictor`] opens one, or any fine-tuned checkpoint, and serves [`predict_file`] and
//! [`evaluate`].

mod bundle;
mod dataset;
mod detector;
mod error;
mod evaluate;
mod labels;
mod method;
mod predictor;
mod progress;
mod records;
mod roles;
mod scorer;
mod staging;
mod summary;
pub mod table;
mod train;
pub mod training;

pub use error::{Error, Result};
pub use evaluate::{Evaluation, ScoreQuality, evaluate};
pub use method::Method;
pub use predictor::{Prediction, Predictor, PredictorOptions};
pub use progress::{Progress, Silent};
pub use records::{Destination, predict_file};
pub use scorer::Text;
pub use summary::{HeldOutQuality, ReviewOutcome, Summary};
pub use train::{DEFAULT_MODEL, TrainOptions, train};
pub use ue_burn::metrics::Estimate;
pub use ue_kernels::Precision;
