//! Streams a file through the predictor: one record out for each row in, in order and in bounded memory.

use crate::{
    Answer, Error, Prediction, Predictor, Progress, Result, Task, Text,
    staging::StagedFile,
    table::{Cell, Columns, Format, Reader, Row, Writer},
};
use std::{borrow::Cow, io::Write, path::Path, sync::mpsc};

/// Our fields for each task. An input field of such a name is kept as `input_<name>`.
const CLASS_FIELDS: [&str; 6] = ["prediction", "confidence", "review", "truncated", "logits", "scores"];
const ENTITY_FIELDS: [&str; 6] = ["entities", "confidence", "review", "possibly_missed", "words", "scores"];
/// The rows that may wait to be predicted, in rows and in bytes.
const QUEUE_ROWS: usize = 2048;
const QUEUE_BYTES: usize = 16 << 20;

/// Where records go.
pub enum Destination<'a> {
    /// JSON Lines, flushed as they are ready.
    Stream(&'a mut dyn Write),
    /// A `.jsonl`, `.csv` or `.tsv` file, which appears only once it is whole.
    File {
        /// Never the input.
        path: &'a Path,
        /// Whether a file that is there may be replaced.
        overwrite: bool,
    },
}

/// Predicts each row of `input`, or of standard input for `-`. With `scores`, records also hold the logits and scores.
///
/// # Errors
/// At the first row that cannot be read. A stream has had the rows before it by then; a file is not written.
pub fn predict_file(
    predictor: &Predictor,
    input: &Path,
    columns: &Columns,
    destination: Destination,
    scores: bool,
    progress: &dyn Progress,
) -> Result<()> {
    let reader = Reader::open(input, &predictor.columns(columns), progress)?;
    predictor.check_text_count(reader.name(), reader.text_columns().len())?;
    let fields = if predictor.task() == Task::Texts { CLASS_FIELDS } else { ENTITY_FIELDS };
    let job = Job { predictor, fields, scores, progress };
    match destination {
        Destination::Stream(out) => job.run(reader, "stdout", out, Format::JsonLines),
        Destination::File { path, overwrite } => {
            let input = if input == "-" { Path::new("/dev/stdin") } else { input };
            if path.canonicalize().is_ok_and(|path| input.canonicalize().is_ok_and(|input| input == path)) {
                return Err(Error::input(
                    path.display(),
                    "is the input, which is never overwritten. Choose another --out.",
                ));
            }
            let (format, staged) = (Format::of(path)?, StagedFile::new(path, overwrite)?);
            job.run(reader, &path.display().to_string(), staged.file(), format)?;
            staged.commit()
        }
    }
}

struct Job<'a> {
    predictor: &'a Predictor,
    fields: [&'static str; 6],
    scores: bool,
    progress: &'a dyn Progress,
}

impl Job<'_> {
    fn run(&self, reader: Reader, name: &str, out: impl Write, format: Format) -> Result<()> {
        let input = reader.name().to_owned();
        let mut header = kept_names(reader.names(), &self.fields);
        let written = |field: &&str| match *field {
            "review" | "possibly_missed" => self.predictor.reviews(),
            "logits" | "words" | "scores" => self.scores,
            _ => true,
        };
        header.extend(self.fields.into_iter().filter(written).map(String::from));
        let mut writer = Writer::new(name.into(), out, format, header)?;

        self.progress.stage("Predicting", None);
        let queue = read_ahead(reader, self.predictor.task());
        // Whatever has arrived is one batch, so a pipe that gives a row at a time gets an answer for each.
        while let Ok(first) = queue.recv() {
            let (mut rows, mut texts, mut failure) = (Vec::new(), Vec::new(), None);
            for slot in [first].into_iter().chain(queue.try_iter()).take(QUEUE_ROWS) {
                match slot {
                    Slot::Row(row, text) => {
                        rows.push(row);
                        texts.push(text);
                    }
                    Slot::Failed(error) => failure = Some(error),
                    Slot::Ballast => {}
                }
            }
            for (row, prediction) in rows.into_iter().zip(self.predictor.predict(&texts)?) {
                let line = row.line;
                writer.write(&self.record(row, prediction, format), || format!("{input}:{line}"))?;
            }
            writer.flush()?;
            self.progress.advance(texts.len());
            failure.map_or(Ok(()), Err)?;
        }
        if writer.escaped > 0 {
            let count = writer.escaped;
            self.progress
                .note(&format!("{name}: {count} cells would run as formulas in a spreadsheet, so they start with '."));
        }
        writer.flush()
    }

    fn record(&self, row: Row, prediction: Prediction, format: Format) -> Vec<(Cow<'static, str>, Cell)> {
        let Prediction { answer, confidence, review, truncated, scores } = prediction;
        let (answer, flag, details) = match answer {
            Answer::Class { class, logits } => {
                let truncated = (truncated || format != Format::JsonLines).then_some(truncated);
                (
                    Cell::Text(self.predictor.labels()[class].clone()),
                    truncated,
                    self.scores.then(|| Cell::json(&logits)),
                )
            }
            Answer::Entities { mut entities, possibly_missed, words } => {
                entities.iter_mut().filter(|_| !self.scores).for_each(|entity| entity.scores.clear());
                (Cell::json(&entities), possibly_missed, self.scores.then(|| Cell::json(&words)))
            }
        };
        let [review, flag] = [review, flag].map(|flag| flag.map(|flag| Cell::json(&flag)));
        let ours = [
            Some(answer),
            Some(Cell::json(&(confidence as f32))),
            review,
            flag,
            details,
            self.scores.then(|| Cell::json(&scores)),
        ];
        let ours = self.fields.into_iter().zip(ours).filter_map(|(name, cell)| Some((name.into(), cell?)));
        kept_names(&row.names, &self.fields).into_iter().map(Cow::Owned).zip(row.cells).chain(ours).collect()
    }
}

fn kept_names(names: &[String], ours: &[&str]) -> Vec<String> {
    let kept = |name: &String| {
        let mut kept = name.clone();
        while ours.contains(&kept.as_str()) || (kept != *name && names.contains(&kept)) {
            kept = format!("input_{kept}");
        }
        kept
    };
    names.iter().map(kept).collect()
}

enum Slot {
    Row(Row, Text),
    Failed(Error),
    /// A long row takes further slots, so that a bound on slots is a bound on bytes.
    Ballast,
}

/// The thread is not joined: after an error on the other side it may be waiting on a pipe that stays open.
fn read_ahead(mut reader: Reader, task: Task) -> mpsc::Receiver<Slot> {
    let (sender, receiver) = mpsc::sync_channel(QUEUE_ROWS);
    let mut next = move || reader.next()?.map(|row| Ok((reader.text(&row, task)?, row))).transpose();
    std::thread::spawn(move || {
        while let Some(read) = next().transpose() {
            let (text, row) = match read {
                Ok(read) => read,
                Err(error) => return sender.send(Slot::Failed(error)),
            };
            let bytes: usize =
                row.names.iter().zip(&row.cells).map(|(name, cell)| name.len() + cell.text().len()).sum();
            sender.send(Slot::Row(row, text))?;
            (0..bytes / (QUEUE_BYTES / QUEUE_ROWS)).try_for_each(|_| sender.send(Slot::Ballast))?;
        }
        Ok(())
    });
    receiver
}
