//! The training loop, which suits any Burn module, and the fine-tuning of a text model on it.

mod adamw;
mod adversary;
mod head_start;
mod job;
mod learner;
mod overlap;
mod recipe;
mod saved_state;
mod search;
mod trainer;

pub use adamw::AdamW;
pub(crate) use job::Job;
pub use job::fine_tune;
pub(crate) use recipe::DEFAULT_PASSES;
pub use recipe::{Recipe, RecipeOptions, Regularizer};
pub(crate) use saved_state::SavedState;
pub(crate) use search::search;
pub use trainer::{Gradients, run_steps};

/// A text or a window to train on.
#[derive(Clone, Debug, Hash)]
pub struct Example {
    /// What the model runs.
    pub tokens: ue_transformers::Tokens,
    /// The text's class, or that of each of the window's words.
    pub classes: Vec<usize>,
}
