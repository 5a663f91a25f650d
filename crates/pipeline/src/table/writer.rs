//! Writes records as JSON Lines, CSV or TSV.

use super::Cell;
use crate::{Error, Result, error::quoted};
use serde::Serializer;
use std::{
    borrow::Cow,
    io::{self, BufWriter, Write},
    path::Path,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    JsonLines,
    Delimited(u8),
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "csv" => Ok(Self::Delimited(b',')),
            "tsv" => Ok(Self::Delimited(b'\t')),
            _ => Err(Error::input(path.display(), "the format is not known. End the name in .jsonl, .csv or .tsv.")),
        }
    }
}

enum Sink<W: Write> {
    JsonLines(BufWriter<W>),
    Delimited(Box<csv::Writer<W>>),
}

pub struct Writer<W: Write> {
    name: String,
    sink: Sink<W>,
    columns: Vec<String>,
    /// How many cells a spreadsheet would have run as formulas.
    pub escaped: usize,
}

impl<W: Write> Writer<W> {
    /// `columns` is the header of a delimited file. JSON Lines records may have any fields.
    pub fn new(name: String, out: W, format: Format, columns: Vec<String>) -> Result<Self> {
        let sink = match format {
            Format::JsonLines => Sink::JsonLines(BufWriter::new(out)),
            Format::Delimited(separator) => {
                Sink::Delimited(Box::new(csv::WriterBuilder::new().delimiter(separator).from_writer(out)))
            }
        };
        let mut writer = Self { name, sink, columns, escaped: 0 };
        if let Sink::Delimited(out) = &mut writer.sink {
            let header = writer.columns.iter().map(|name| inert(name, &mut writer.escaped));
            out.write_record(header).map_err(|error| Error::output(&writer.name, error))?;
        }
        Ok(writer)
    }

    /// `place` says where the record came from.
    pub fn write(&mut self, record: &[(Cow<str>, Cell)], place: impl Fn() -> String) -> Result<()> {
        let written: io::Result<()> = match &mut self.sink {
            Sink::JsonLines(out) => serde_json::Serializer::new(&mut *out)
                .collect_map(record.iter().map(|(name, cell)| (name, cell)))
                .map_err(io::Error::from)
                .and_then(|()| out.write_all(b"\n")),
            Sink::Delimited(out) => {
                let mut cells = vec![""; self.columns.len()];
                for (at, (name, cell)) in record.iter().enumerate() {
                    let in_place = self.columns.get(at).is_some_and(|column| column == name).then_some(at);
                    let column = in_place.or_else(|| self.columns.iter().position(|column| column == name));
                    let problem = || {
                        format!(
                            "the field {} is not in the first row, so it has no column. Write .jsonl.",
                            quoted(name)
                        )
                    };
                    cells[column.ok_or_else(|| Error::input(place(), problem()))?] = cell.text();
                }
                out.write_record(cells.into_iter().map(|cell| inert(cell, &mut self.escaped))).map_err(io::Error::from)
            }
        };
        written.map_err(|error| Error::output(&self.name, error))
    }

    pub fn flush(&mut self) -> Result<()> {
        let flushed = match &mut self.sink {
            Sink::JsonLines(out) => out.flush(),
            Sink::Delimited(out) => out.flush(),
        };
        flushed.map_err(|error| Error::output(&self.name, error))
    }
}

/// Puts an apostrophe before a text that a spreadsheet would run as a formula. Numbers are left alone.
fn inert<'a>(cell: &'a str, escaped: &mut usize) -> Cow<'a, [u8]> {
    let is_number = cell.replacen(',', ".", 1).parse::<f64>().is_ok_and(f64::is_finite);
    if is_number || !cell.trim_start().starts_with(['=', '+', '-', '@']) {
        return cell.as_bytes().into();
    }
    *escaped += 1;
    format!("'{cell}").into_bytes().into()
}
