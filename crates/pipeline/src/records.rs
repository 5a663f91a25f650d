//! Streams a file through the predictor: one record out for each row in, in order and in bounded memory.

use crate::{
    Error, Prediction, Predictor, Progress, Result, Text,
    staging::StagedFile,
    table::{Cell, Columns, Format, Reader, Row, Writer},
};
use std::{borrow::Cow, io::Write, path::Path, sync::mpsc};

/// Our fields. An input field of such a name is kept as `input_<name>`.
const FIELDS: [&str; 7] = ["prediction", "confidence", "review", "truncated", "logits", "scores", "entities"];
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
    let job = Job { predictor, scores, progress };
    match destination {
        Destination::Stream(out) => job.run(reader, "stdout", out, Format::JsonLines),
        Destination::File { path, overwrite } => {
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
    scores: bool,
    progress: &'a dyn Progress,
}

impl Job<'_> {
    fn run(&self, reader: Reader, name: &str, out: impl Write, format: Format) -> Result<()> {
        let input = reader.name().to_owned();
        let mut header = kept_names(reader.names());
        let written = |field: &&str| match *field {
            "review" => self.predictor.reviews(),
            "logits" | "scores" => self.scores,
            field => field != "entities",
        };
        header.extend(FIELDS.into_iter().filter(written).map(String::from));
        let mut writer = Writer::new(name.into(), out, format, header)?;

        self.progress.stage("Predicting", None);
        let queue = read_ahead(reader);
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
        let Prediction { class, confidence, review, truncated, logits, scores } = prediction;
        let ours = [
            Some(Cell::Text(self.predictor.labels()[class].clone())),
            Some(Cell::json(&(confidence as f32))),
            review.map(|review| Cell::json(&review)),
            (truncated || format != Format::JsonLines).then(|| Cell::json(&truncated)),
            self.scores.then(|| Cell::json(&logits)),
            self.scores.then(|| Cell::json(&scores)),
        ];
        let ours = FIELDS.into_iter().zip(ours).filter_map(|(name, cell)| Some((name.into(), cell?)));
        kept_names(&row.names).into_iter().map(Cow::Owned).zip(row.cells).chain(ours).collect()
    }
}

fn kept_names(names: &[String]) -> Vec<String> {
    let kept = |name: &String| {
        let mut kept = name.clone();
        while FIELDS.contains(&kept.as_str()) || (kept != *name && names.contains(&kept)) {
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
fn read_ahead(mut reader: Reader) -> mpsc::Receiver<Slot> {
    let (sender, receiver) = mpsc::sync_channel(QUEUE_ROWS);
    let mut next = move || reader.next()?.map(|row| Ok((reader.text(&row)?, row))).transpose();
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
