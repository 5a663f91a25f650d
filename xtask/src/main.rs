//! The workspace's chores: `cargo xtask`.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

const SST2_MODEL: &str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
const NER_MODEL: &str = "dslim/bert-base-NER";

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time ue beside its Python peers, or its kernels alone
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run the README's first example, and check published models against PyTorch's results (downloads them)
    Accept {
        /// A folder with sst2/dev.tsv and conll2003/eng.testb; without it, only the example runs
        #[arg(long)]
        data: Option<PathBuf>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench { arguments } => {
            ensure!(binary("ue").arg("--version").status()?.success(), "ue does not build");
            ensure!(binary("ue-benches").args(arguments).status()?.success(), "the benchmark failed");
            Ok(())
        }
        Task::Accept { data } => {
            readme_example()?;
            data.map_or(Ok(()), |data| published_models(&data))
        }
    }
}

/// Builds and runs one of the workspace's binaries.
fn binary(name: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(["run", "--quiet", "--release", "--bin", name, "--"]);
    command
}

fn ue(arguments: &[&str]) -> Result<Vec<Value>> {
    let output = binary("ue").args(arguments).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "ue {} failed", arguments.join(" "));
    Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
}

/// The README's own words are run, with the bundle moved to a temporary folder.
fn readme_example() -> Result<()> {
    let readme = std::fs::read_to_string("README.md").context("run this in the repository's root")?;
    let line = readme.lines().find_map(|line| line.strip_prefix("cargo run --release --bin ue -- "));
    let (mut arguments, scratch) =
        (line.context("the README has no example")?.split(' ').collect::<Vec<_>>(), tempfile::tempdir()?);
    let bundle =
        scratch.path().join(arguments.pop().context("the example has no --out")?).to_string_lossy().into_owned();
    ensure!(binary("ue").args(arguments).arg(&bundle).status()?.success(), "the README's example failed");
    let records = ue(&["predict", &bundle, "examples/support/new-messages.csv"])?;
    let clear_cases: Vec<_> = records.iter().take(5).map(|record| &record["prediction"]).collect();
    ensure!(
        clear_cases == ["delivery", "billing", "product_question", "bug", "cancel"],
        "it predicted {clear_cases:?}"
    );
    Ok(())
}

fn published_models(data: &Path) -> Result<()> {
    let dev = data.join("sst2/dev.tsv");
    let result = &ue(&["evaluate", SST2_MODEL, &dev.to_string_lossy(), "--precision", "f32", "--json"])?[0];
    println!("SST-2: {} of {} right", result["correct"], result["rows"]);
    ensure!(result["correct"] == 794 && result["rows"] == 872, "PyTorch gets 794 of 872");

    let result = &ue(&["evaluate", NER_MODEL, &data.join("conll2003/eng.testb").to_string_lossy(), "--json"])?[0];
    let f1 = result["entities"]["f1"].as_f64().context("there is no F1")?;
    println!("CoNLL-2003: entity F1 {f1:.4}");
    ensure!((f1 - 0.913).abs() <= 0.001, "PyTorch gets 0.913");
    Ok(())
}
