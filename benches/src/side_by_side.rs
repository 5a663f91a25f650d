//! ue and the Python engines in alternation, on the same model, texts and threads.

use crate::{
    hardware::multiplications_per_second,
    jobs::{Job, Timer},
    peer::{Peer, script},
};
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;
use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use ue_pipeline::{
    DEFAULT_MODEL, Precision, Silent, Text, TrainOptions,
    table::{Columns, read_texts},
    training::RecipeOptions,
};
use ue_transformers::Checkpoint;

const PEERS: &str = "torch-f32,torch-bf16,ort-f32,ort-int8,openvino-f32,openvino-bf16,openvino-int8";

#[derive(Args)]
pub struct Options {
    /// A Python with benches/requirements.txt installed
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The base model
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// Give the model a head that finds entities
    #[arg(long)]
    entities: bool,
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
    let bundle = bundle(options, &short)?;
    let checkpoint = Checkpoint::open(&bundle)?;
    let (config, tokenizer) = (checkpoint.config(), checkpoint.tokenizer(None)?);
    let size = (config.layers * config.hidden * config.hidden).div_ceil(6 * 384 * 384).min(4);
    let is_wanted =
        |precision: &Precision| options.precisions.is_empty() || options.precisions.contains(&precision.to_string());
    let hardware: Vec<_> = Precision::ALL
        .into_iter()
        .filter(is_wanted)
        .map(|precision| (precision, multiplications_per_second(precision)))
        .collect();
    let rates: Vec<String> =
        hardware.iter().map(|(precision, rate)| format!("{precision} {:.0}", 2e-9 * rate)).collect();
    let (threads, isa) = (rayon::current_num_threads(), ue_kernels::Engine::tuned(Precision::F32).name());
    println!("{}, {threads} threads, {isa}. The hardware's GOP/s: {}\n", options.model, rates.join(", "));
    println!(
        "| Job | ue in | Texts/s | Of the hardware | Against | Ratio | All peers |\n|---|---|---|---|---|---|---|"
    );

    for &job in Job::value_variants().iter().filter(|job| options.jobs.is_empty() || options.jobs.contains(job)) {
        let Some(texts) = (if job == Job::Long { long.as_ref() } else { Some(&short) }) else { continue };
        let texts = &texts[..job.settings().2.div_ceil(size).min(texts.len())];
        let work =
            |text: &Text| Ok(config.multiplications(tokenizer.encode(&text.first, None)?.ids.len()) * job.passes());
        let work = texts.iter().map(work).sum::<Result<usize>>()? as f64 / texts.len() as f64;
        let ours: Vec<_> = hardware.iter().filter(|(precision, _)| job.runs_in(*precision)).collect();
        let mut timers =
            ours.iter().map(|(precision, _)| job.timer(&bundle, texts, *precision)).collect::<Result<Vec<_>>>()?;
        let peers: Vec<_> =
            options.peers.iter().filter(|peer| !job.needs_pytorch() || peer.starts_with("torch")).collect();
        peers
            .iter()
            .try_for_each(|peer| peer_timer(options, job, peer, &bundle, texts).map(|timer| timers.push(timer)))?;

        let rates = alternate(&mut timers, options.rounds, texts.len())?;
        let peers: Vec<(&str, f64)> =
            peers.iter().map(|peer| peer.as_str()).zip(rates[ours.len()..].iter().copied()).collect();
        let mut all =
            peers.iter().map(|&(name, rate)| format!("{name} {}", rounded(rate))).collect::<Vec<_>>().join(", ");
        for (&&(precision, peak), rate) in ours.iter().zip(rates) {
            // int8 is set against the fastest peer at any precision, and a float against its own kind.
            let rivals =
                peers.iter().filter(|(name, _)| precision == Precision::Int8 || name.ends_with(&precision.to_string()));
            let (rival, ratio) = rivals
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(("", String::new()), |&(name, theirs)| (name, format!("{:.2}×", rate / theirs)));
            let (name, share) = (job.to_possible_value().expect("no job is hidden"), 100.0 * rate * work / peak);
            println!(
                "| {} | {precision} | {} | {share:.0}% | {rival} | {ratio} | {} |",
                name.get_name(),
                rounded(rate),
                std::mem::take(&mut all)
            );
        }
    }
    Ok(())
}

fn rounded(rate: f64) -> String {
    format!("{rate:.*}", usize::from(rate < 100.0) + usize::from(rate < 10.0))
}

/// A bundle of the model that all engines load. It is kept, with the peers' exports, under `target`.
fn bundle(options: &Options, texts: &[Text]) -> Result<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/bench");
    let name = options.model.replace('/', "--") + if options.entities { "-entities" } else { "" };
    let (bundle, data) = (folder.join(name), folder.join("rows.jsonl"));
    if !bundle.exists() {
        ensure!(texts.len() >= 80, "at least 80 short texts are needed");
        let label = |row: usize| if options.entities { json!([[0, 1, (row % 4).to_string()]]) } else { json!(row % 2) };
        let row =
            |(row, text): (usize, &Text)| format!("{}\n", json!({"text": text.first.trim(), "label": label(row)}));
        fs::create_dir_all(&folder)?;
        fs::write(&data, texts[..80].iter().enumerate().map(row).collect::<String>())?;
        let recipe = RecipeOptions::default().with("epochs", Some(1));
        ue_pipeline::train(
            &data,
            &bundle,
            &TrainOptions { model: Some(options.model.clone()), recipe, ..TrainOptions::default() },
            &Silent,
        )?;
    }
    Ok(bundle.to_string_lossy().into_owned())
}

fn peer_timer(options: &Options, job: Job, engine: &str, bundle: &str, texts: &[Text]) -> Result<Timer<'static>> {
    let (file, (name, batches, _)) = (Path::new(bundle).join("texts.json"), job.settings());
    fs::write(&file, json!(texts.iter().map(|text| &text.first).collect::<Vec<_>>()).to_string())?;
    let mut command = script(&options.python, "peers.py");
    command
        .args([name, engine, "--model", bundle, "--threads", &rayon::current_num_threads().to_string()])
        .arg("--texts")
        .arg(&file);
    command.arg("--batches").args(batches.iter().map(usize::to_string));
    if job == Job::Start {
        return Ok(Box::new(move || {
            let start = Instant::now();
            Peer::start(&mut command).map(|_peer| start.elapsed().as_secs_f64())
        }));
    }
    let mut peer = Peer::start(&mut command)?;
    Ok(Box::new(move || peer.time()))
}

/// Each engine's best rate.
fn alternate(timers: &mut [Timer], rounds: usize, texts: usize) -> Result<Vec<f64>> {
    let mut rates = vec![0.0f64; timers.len()];
    for _ in 0..rounds {
        for (timer, rate) in timers.iter_mut().zip(&mut rates) {
            // The last engine's threads spin for a while after its job.
            std::thread::sleep(Duration::from_millis(150));
            *rate = rate.max(texts as f64 / timer()?);
        }
    }
    Ok(rates)
}
