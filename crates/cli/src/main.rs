//! The `ue` command: flags and progress over `ue-pipeline`.

mod flags;
mod report;
mod status;

use clap::Parser;
use flags::{Cli, Command};
use status::Status;
use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};
use ue_pipeline::{Destination, Error, Predictor, Progress, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let status = Status::default();
    let result = run(cli, &status);
    status.clear();
    match result {
        Err(error) if !error.is_closed_pipe() => {
            status.note(&format!("error: {error}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(cli: Cli, status: &Status) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.unwrap_or(0).into()).build_global();
    pool.map_err(|error| Error::Input { place: "--threads".into(), problem: format!("{error}. Ask for fewer.") })?;
    let text = match cli.command {
        Command::Train(flags) => {
            report::training(&ue_pipeline::train(&flags.data, &flags.out, &flags.options()?, status)?, &flags.out)
        }
        Command::Evaluate(flags) => {
            let predictor = Predictor::open(&flags.model.model, &flags.options(), status)?;
            let evaluation = ue_pipeline::evaluate(&predictor, &flags.data, &flags.columns(), status)?;
            if flags.json { format!("{}\n", serde_json::json!(evaluation)) } else { report::evaluation(&evaluation) }
        }
        Command::Predict(flags) => {
            let predictor = Predictor::open(&flags.model.model, &flags.options(), status)?;
            if flags.file.as_os_str() == "-" && io::stdin().is_terminal() {
                status.note("Reading a table from the terminal: type the header `text`, then one text on each line.");
            }
            let mut stdout = io::stdout().lock();
            let destination = match &flags.out {
                Some(path) => Destination::File { path, overwrite: flags.overwrite },
                None => Destination::Stream(&mut stdout),
            };
            // Records that scroll past are progress enough, and a bar would be drawn over them.
            let status = if flags.out.is_none() && io::stdout().is_terminal() { &Status::notes_only() } else { status };
            return ue_pipeline::predict_file(
                &predictor,
                &flags.file,
                &flags.columns(),
                destination,
                flags.scores,
                status,
            );
        }
    };
    status.clear();
    io::stdout().write_all(text.as_bytes()).map_err(|cause| Error::Output { place: "stdout".into(), cause })
}
