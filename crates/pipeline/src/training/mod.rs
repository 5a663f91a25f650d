//! The training loop, which suits any Burn module, and the fine-tuning of a text model on it.

mod adamw;
mod corpus;
mod job;
mod learner;
mod recipe;
mod saved_state;
mod search;
mod trainer;

pub use adamw::AdamW;
pub use corpus::Example;
pub(crate) use corpus::{Corpus, features};
pub(crate) use job::Job;
pub use job::fine_tune;
pub(crate) use recipe::DEFAULT_PASSES;
pub use recipe::{Recipe, RecipeOptions, Regularizer};
pub(crate) use saved_state::SavedState;
pub(crate) use search::search;
pub use trainer::{Gradients, run_steps};
