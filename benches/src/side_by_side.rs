//! ue and the Python engines in alternation, on the same model, texts and threads.

use crate::{
    jobs::{Job, Timer},
    peer::{Peer, script},
};
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;
use std::{
    fs,
    path::{Path, PathBuf},
};
use ue_pipeline::{
    DEFAULT_MODEL, Precision, Silent, Text, TrainOptions,
    table::{Columns, read_texts},
    training::RecipeOptions,
};
use ue_transformers::Checkpoint;

const PEERS: &str = "torch-f32,torch-bf16,ort-f32,ort-int8,openvino-f32,openvino-bf16";

#[derive(Args)]
pub struct Options {
    /// A Python with benches/requirements.txt installed
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The base model
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// A table of short texts
    #[arg(long, default_value = "examples/support/messages.csv")]
    short: PathBuf,
    /// A table of long texts; without it, that job is skipped
    #[arg(long)]
    long: Option<PathBuf>,
    /// The jobs to time [default: all]
    #[arg(long, value_delimiter = ',')]
    jobs: Vec<Job>,
    /// The peers to time; give none to time ue alone
    #[arg(long, value_delimiter = ',', default_value = PEERS, num_args = 0..)]
    peers: Vec<String>,
    /// The precisions to time ue in [default: all]
    #[arg(long, value_delimiter = ',')]
    precisions: Vec<String>,
    /// Each engine's best of this many runs counts
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

pub fn run(options: &Options) -> Result<()> {
    let short = read_texts(&options.short, &Columns::default())?;
    let long = options.long.as_ref().map(|path| read_texts(path, &Columns::default())).transpose()?;
    let bundle = bundle(&options.model, &short)?;
    let config = Checkpoint::open(&bundle.to_string_lossy())?.config().clone();
    let cost = (config.layers * config.hidden * config.hidden).div_ceil(6 * 384 * 384);
    println!("{}, {} threads, texts per second\n", options.model, rayon::current_num_threads());
    println!("| Job | ue | Peers | Against the fastest |\n|---|---|---|---|");
    for &job in Job::value_variants().iter().filter(|job| options.jobs.is_empty() || options.jobs.contains(job)) {
        let Some(texts) = (if job == Job::Long { long.as_ref() } else { Some(&short) }) else { continue };
        let (_, batch, count) = job.settings();
        compare(
            options,
            job,
            &bundle,
            &texts[..(count / cost.min(4)).next_multiple_of(batch.min(16)).min(texts.len())],
        )?;
    }
    Ok(())
}

/// A bundle of the model that all engines load. It is kept, with the peers' exports, under `target`.
fn bundle(model: &str, texts: &[Text]) -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/bench");
    let (bundle, data) = (folder.join(model.replace('/', "--")), folder.join("rows.jsonl"));
    if !bundle.exists() {
        ensure!(texts.len() >= 40, "at least 40 short texts are needed");
        let row = |(row, text): (usize, &Text)| format!("{}\n", json!({"text": text.first, "label": row % 2}));
        fs::create_dir_all(&folder)?;
        fs::write(&data, texts[..40].iter().enumerate().map(row).collect::<String>())?;
        let recipe = RecipeOptions::default().with("epochs", Some(1));
        ue_pipeline::train(
            &data,
            &bundle,
            &TrainOptions { model: Some(model.into()), recipe, ..TrainOptions::default() },
            &Silent,
        )?;
    }
    Ok(bundle)
}

fn compare(options: &Options, job: Job, bundle: &Path, texts: &[Text]) -> Result<()> {
    let mut engines: Vec<(String, Timer)> = Vec::new();
    for precision in Precision::ALL {
        if options.precisions.is_empty() || options.precisions.contains(&precision.to_string()) {
            engines.push((precision.to_string(), job.timer(&bundle.to_string_lossy(), texts, precision)?));
        }
    }
    let (ours, file, (name, batch, _)) = (engines.len(), bundle.join("texts.json"), job.settings());
    fs::write(&file, json!(texts.iter().map(|text| &text.first).collect::<Vec<_>>()).to_string())?;
    for engine in options.peers.iter().filter(|engine| !job.needs_pytorch() || engine.starts_with("torch")) {
        let mut command = script(&options.python, "peers.py");
        command.args([
            name,
            engine,
            "--batch",
            &batch.to_string(),
            "--threads",
            &rayon::current_num_threads().to_string(),
        ]);
        let mut peer = Peer::start(command.arg("--model").arg(bundle).arg("--texts").arg(&file))?;
        engines.push((engine.clone(), Box::new(move || peer.time())));
    }

    let mut rates: Vec<(String, f64)> = engines.iter().map(|(name, _)| (name.clone(), 0.0)).collect();
    for _ in 0..options.rounds {
        for ((_, timer), (_, rate)) in engines.iter_mut().zip(&mut rates) {
            // The last engine's threads spin for a while after its job.
            std::thread::sleep(std::time::Duration::from_millis(250));
            *rate = rate.max(texts.len() as f64 / timer()?);
        }
    }
    let (ours, peers) = rates.split_at(ours);
    let list = |rates: &[(String, f64)]| {
        let cell = |(name, rate): &(String, f64)| format!("{name} {rate:.*}", usize::from(*rate < 100.0));
        rates.iter().map(cell).collect::<Vec<_>>().join(", ")
    };
    let ratio = |(precision, rate): &(String, f64)| {
        let fastest = peers.iter().filter(|(name, _)| name.ends_with(precision)).map(|peer| peer.1).reduce(f64::max)?;
        Some(format!("{precision} {:.2}×", rate / fastest))
    };
    let ratios: Vec<String> = ours.iter().filter_map(ratio).collect();
    let job = job.to_possible_value().expect("no job is hidden");
    println!("| {} | {} | {} | {} |", job.get_name(), list(ours), list(peers), ratios.join(", "));
    Ok(())
}
