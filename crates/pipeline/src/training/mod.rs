//! The training loop, which suits any Burn module, and the fine-tuning of a text classifier on it.

mod adamw;
mod fine_tune;
mod recipe;
mod trainer;

pub use adamw::AdamW;
pub use fine_tune::fine_tune;
pub use recipe::{Recipe, RecipeOptions};
pub use trainer::{Gradients, run_steps};
