//! The command line.

use clap::{Args, Parser, Subcommand, value_parser};
use std::path::PathBuf;
use ue_pipeline::{
    DEFAULT_MODEL, Method, Precision, PredictorOptions, TrainOptions, table::Columns, training::RecipeOptions,
};

/// Fine-tune a text classifier and flag its likely errors.
#[derive(Parser)]
#[command(name = "ue", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to compute on [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fine-tune a model on labelled texts, fit its error detector, and save both as a bundle
    Train(Train),
    /// Write each row with its prediction, its confidence, and whether to review it
    Predict(Predict),
    /// Measure accuracy and error detection on labelled texts
    Evaluate(Evaluate),
}

#[derive(Args)]
pub struct Train {
    /// Labelled texts: CSV, TSV or JSON Lines
    pub data: PathBuf,
    /// The bundle's folder, which must be new or empty
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The base model: a folder, or a name on the Hugging Face hub
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    #[command(flatten)]
    shared: Shared,
    /// The label's column [default: found by its usual names]
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// Rows that share a value in this column, such as a thread or a customer, are never split between roles
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// Passes over the training rows [default: follows the rows and classes]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    epochs: Option<usize>,
    /// Rows in a step [default: 32, or 16 below 2,000 rows]
    #[arg(long, value_name = "N", help_heading = "Recipe")]
    batch_size: Option<usize>,
    /// The peak learning rate [default: follows the classes and the model's width]
    #[arg(long, value_name = "RATE", help_heading = "Recipe")]
    learning_rate: Option<f64>,
    /// AdamW's decay [default: 0.01]
    #[arg(long, value_name = "RATE", help_heading = "Recipe")]
    weight_decay: Option<f64>,
}

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    pub model: Model,
    /// Texts: CSV, TSV or JSON Lines, or - for standard input
    #[arg(default_value = "-")]
    pub file: PathBuf,
    /// A .jsonl, .csv or .tsv file to write [default: JSON Lines on standard output]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace the --out file if it exists
    #[arg(long, requires = "out")]
    pub overwrite: bool,
    /// Add the logits and the scores to each record
    #[arg(long)]
    pub scores: bool,
}

#[derive(Args)]
pub struct Evaluate {
    #[command(flatten)]
    pub model: Model,
    /// Labelled texts: CSV, TSV or JSON Lines
    pub data: PathBuf,
    /// The label's column [default: found by its usual names]
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Model {
    /// A bundle, or a fine-tuned Hugging Face classifier by name or folder
    pub model: String,
    /// The share of rows to review, as measured on the bundle's held-out rows [default: 10%]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    review: Option<f64>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
struct Shared {
    /// The text's column; give it twice for pairs [default: found by its usual names]
    #[arg(long, value_name = "COL")]
    text: Vec<String>,
    /// The uncertainty score: auto, sr (softmax), md (Mahalanobis distance) or mc (MC dropout)
    #[arg(long, default_value = "auto", value_parser = method)]
    method: Auto<Method>,
    /// The arithmetic: auto, f32 or bf16
    #[arg(long, default_value = "auto", value_parser = precision)]
    precision: Auto<Precision>,
    /// Where texts are cut [default: the model's limit, at most 512]
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Seeds all randomness [default: 0, or the bundle's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// `None` for `auto`. The alias stops clap from reading `Option` as "the flag may be absent".
type Auto<T> = Option<T>;

fn method(name: &str) -> Result<Auto<Method>, String> {
    (name != "auto").then(|| name.parse()).transpose()
}

fn precision(name: &str) -> Result<Auto<Precision>, &'static str> {
    let known = Precision::ALL.into_iter().find(|precision| precision.to_string().eq_ignore_ascii_case(name));
    (name != "auto").then(|| known.ok_or("the precisions are auto, f32 and bf16")).transpose()
}

/// `10%` or `0.1`. A bare `1` could be either, and is refused.
fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => text.parse().ok().filter(|&share| share < 1.0),
    };
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("give a percentage from 0% to 100%, such as 10%")
}

impl Train {
    pub fn options(&self) -> TrainOptions {
        let Self { epochs, batch_size, learning_rate, weight_decay, ref shared, .. } = *self;
        TrainOptions {
            model: Some(self.model.clone()),
            columns: Columns::new(shared.text.clone(), self.label.clone(), self.group.clone()),
            method: shared.method,
            precision: shared.precision,
            max_tokens: shared.max_tokens,
            seed: shared.seed.unwrap_or(0),
            recipe: RecipeOptions { epochs, batch_size, learning_rate, weight_decay },
        }
    }
}

impl Predict {
    pub fn columns(&self) -> Columns {
        Columns::new(self.model.shared.text.clone(), None, None)
    }
}

impl Evaluate {
    pub fn columns(&self) -> Columns {
        Columns::new(self.model.shared.text.clone(), self.label.clone(), None)
    }
}

impl Model {
    pub fn options(&self, all_scores: bool) -> PredictorOptions {
        let Shared { method, precision, max_tokens, seed, .. } = self.shared;
        PredictorOptions { method, precision, max_tokens, review: self.review, seed, all_scores }
    }
}
