//! A Python engine that has warmed up and does its job on request.

use anyhow::{Context, Result};
use std::{
    io::{BufRead, BufReader, Lines, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

pub struct Peer {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

/// `python` with one of this folder's scripts.
pub fn script(python: &Path, name: &str) -> Command {
    let mut command = Command::new(python);
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).env("PYTHONWARNINGS", "ignore");
    command
}

impl Peer {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start Python")?;
        let answers = BufReader::new(process.stdout.take().context("no output")?).lines();
        let mut peer = Self { process, answers };
        peer.answer()?;
        Ok(peer)
    }

    /// The seconds that one more run of the job takes.
    pub fn time(&mut self) -> Result<f64> {
        writeln!(self.process.stdin.as_mut().context("no input")?)?;
        self.answer()
    }

    fn answer(&mut self) -> Result<f64> {
        let line = self.answers.next().context("the peer stopped; is benches/requirements.txt installed?")?;
        Ok(line?.parse()?)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}
