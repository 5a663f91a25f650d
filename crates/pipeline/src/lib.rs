//! From a labelled file to a bundle, and from a bundle to records that say which rows to review.
//!
//! [`train`] makes a bundle. A [`Predictor`] opens one, or any fine-tuned checkpoint, and serves [`predict_file`] and
//! [`evaluate`]. All of them classify texts or find named entities, as the file or the model calls for.

mod bundle;
mod dataset;
mod detector;
mod entities;
mod error;
mod evaluate;
mod labelling;
mod labels;
mod method;
mod model;
mod prediction;
mod predictor;
mod progress;
mod records;
mod roles;
mod scorer;
mod staging;
mod summary;
pub mod table;
mod tally;
mod tensor_map;
mod text;
mod train;
pub mod training;

pub use error::{Error, Result};
pub use evaluate::{EntityQuality, Evaluation, ScoreQuality, evaluate};
pub use method::{Method, Score, Statistic};
pub use prediction::{Answer, Entity, Prediction, Word};
pub use predictor::{Predictor, PredictorOptions, Wanted};
pub use progress::{Progress, Silent};
pub use records::{Destination, predict_file};
pub use summary::{HeldOutQuality, ReviewOutcome, Summary};
pub use text::Text;
pub use train::{DEFAULT_MODEL, TrainOptions, train};
pub use ue_burn::metrics::Estimate;
pub use ue_kernels::Precision;
pub use ue_transformers::Task;
