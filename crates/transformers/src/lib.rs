//! One encoder that is BERT, ELECTRA, DistilBERT, RoBERTa and XLM-R, with Hugging Face checkpoints in and out.
//!
//! A [`Checkpoint`] gives either a [`Network`], which is ready to run, or [`Weights`], a Burn module to train that is
//! prepared into a `Network` for each step.

mod checkpoint;
mod config;
mod encoder;
mod error;
mod family;
mod files;
mod head;
mod network;
mod source;
mod tensor_file;
mod tokenizer;
mod vocabulary;
mod weights;

pub use checkpoint::{Checkpoint, save};
pub use config::Config;
pub use error::{Error, Result};
pub use family::Family;
pub use files::ModelFiles;
pub use network::{Network, Output};
pub use tokenizer::{Tokenizer, Tokens};
pub use weights::{UnusedWords, Weights};
