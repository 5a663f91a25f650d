//! The rows of a file of any supported format.

use super::{Columns, columns, delimited::Delimited, json_lines, lines::Lines};
use crate::{Error, Progress, Result, Text, error::quoted};
use serde::Serialize;
use serde_json::value::RawValue;
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Cell {
    Text(String),
    /// Any JSON value but a string, as it was written.
    Json(Box<RawValue>),
}

impl Cell {
    pub fn json(value: &impl Serialize) -> Self {
        Self::Json(serde_json::value::to_raw_value(value).expect("numbers, flags and their collections serialise"))
    }

    /// As a spreadsheet would show it.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Json(json) if json.get() == "null" => "",
            Self::Json(json) => json.get(),
        }
    }
}

#[derive(Debug)]
pub struct Row {
    pub line: usize,
    pub names: Arc<[String]>,
    pub cells: Vec<Cell>,
}

pub struct Reader {
    lines: Lines,
    /// `None` for JSON Lines.
    delimited: Option<Delimited>,
    /// The row that gave JSON Lines its header.
    first: Option<Row>,
    names: Arc<[String]>,
    text_columns: Vec<String>,
}

impl Reader {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path, columns: &Columns, progress: &dyn Progress) -> Result<Self> {
        if path == "-" {
            return Self::new("stdin", io::stdin(), columns, progress);
        }
        let name = path.display().to_string();
        let file = File::open(path)
            .map_err(|error| Error::input(&name, format!("cannot be opened ({error}). Check the path.")))?;
        Self::new(&name, file, columns, progress)
    }

    pub fn new(
        name: &str,
        source: impl Read + Send + 'static,
        columns: &Columns,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut lines = Lines::new(name.into(), source);
        let start =
            lines.next_with_text()?.ok_or_else(|| Error::input(name, "is empty. Give a table with a header row."))?;
        let is_json =
            start.text.trim_start().starts_with('{') || ["json", "jsonl", "ndjson"].contains(&extension.as_str());
        let (mut delimited, mut first) = (None, None);
        if is_json {
            lines.put_back([start]);
            first = json_lines::next(&mut lines)?;
        } else {
            let table = Delimited::open(&mut lines, start, if extension == "tsv" { '\t' } else { ',' }, columns)?;
            if table.has_title {
                progress.note(&format!(
                    "{name}: the header is on line {}; the lines above it are not rows.",
                    table.header_line
                ));
            }
            delimited = Some(table);
        }
        let names = first.as_ref().map(|row| &row.names).or(delimited.as_ref().map(|table| &table.names));
        let mut reader =
            Self { names: names.cloned().unwrap_or_default(), lines, delimited, first, text_columns: Vec::new() };
        let text = columns.find_text(reader.header()).map_err(|problem| Error::input(name, problem))?;
        reader.text_columns = text.into_iter().map(|at| reader.names[at].clone()).collect();
        Ok(reader)
    }

    pub fn name(&self) -> &str {
        &self.lines.name
    }

    /// The columns, or the fields of the first row.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The same as written, where two may be equal.
    fn header(&self) -> &[String] {
        self.delimited.as_ref().map_or(&self.names, |table| &table.header)
    }

    pub fn text_columns(&self) -> &[String] {
        &self.text_columns
    }

    pub fn label_column(&self, columns: &Columns) -> Result<String> {
        let label = self.column(columns.find_label(self.header()))?;
        if self.text_columns.contains(&label) {
            return Err(Error::input(
                self.name(),
                "the text and the label are the same column. Change --text or --label.",
            ));
        }
        Ok(label)
    }

    pub fn group_column(&self, columns: &Columns) -> Result<Option<String>> {
        columns.group.as_ref().map(|name| self.column(columns::position(self.header(), name))).transpose()
    }

    fn column(&self, found: Result<usize, String>) -> Result<String> {
        found.map(|at| self.names[at].clone()).map_err(|problem| Error::input(self.name(), problem))
    }

    pub fn next(&mut self) -> Result<Option<Row>> {
        match (&self.delimited, self.first.take()) {
            (Some(table), _) => table.next(&mut self.lines),
            (None, None) => json_lines::next(&mut self.lines),
            (None, first) => Ok(first),
        }
    }

    /// A row's single value in a column. In JSON Lines it may be missing, or be a list.
    pub fn value<'a>(&self, row: &'a Row, column: &str) -> Result<&'a str> {
        let refuse =
            |problem| self.lines.error(row.line, format!("the field {} {problem}. Fix the row.", quoted(column)));
        let at =
            row.names.iter().position(|name| name == column).or_else(|| columns::position(&row.names, column).ok());
        match &row.cells[at.ok_or_else(|| refuse("is missing"))?] {
            Cell::Json(json) if json.get().starts_with(['[', '{']) => Err(refuse("is not a single value")),
            Cell::Json(json) if json.get().starts_with('"') => Err(refuse("has an escape that is not a character")),
            cell => Ok(cell.text()),
        }
    }

    pub fn text(&self, row: &Row) -> Result<Text> {
        let second = self.text_columns.get(1).map(|column| self.value(row, column)).transpose()?;
        Ok(Text { first: self.value(row, &self.text_columns[0])?.into(), second: second.map(String::from) })
    }
}

/// The texts of a whole file.
///
/// # Errors
/// If it cannot be read or has no text column.
pub fn read_texts(path: &Path, columns: &Columns) -> Result<Vec<Text>> {
    let (mut reader, mut texts) = (Reader::open(path, columns, &crate::Silent)?, Vec::new());
    while let Some(row) = reader.next()? {
        texts.push(reader.text(&row)?);
    }
    Ok(texts)
}
