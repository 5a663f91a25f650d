//! The rows of a file of any supported format.

use super::{
    Columns, columns,
    conll::{self, Conll},
    delimited::Delimited,
    json_lines,
    lines::Lines,
};
use crate::{Error, Progress, Result, Task, Text, error::quoted};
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

    fn is_list(&self) -> bool {
        matches!(self, Self::Json(json) if json.get().starts_with('['))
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
    layout: Layout,
    /// The row that gave its names to a file with no header.
    first: Option<Row>,
    names: Arc<[String]>,
    text_columns: Vec<String>,
}

enum Layout {
    Delimited(Delimited),
    JsonLines,
    Conll(Conll),
}

impl Layout {
    /// Tells the layout from a file's name and first lines, and reads up to its first row.
    fn detect(lines: &mut Lines, columns: &Columns, progress: &dyn Progress) -> Result<Self> {
        let name = lines.name.clone();
        let extension = Path::new(&name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let empty = || Error::input(&name, "is empty. Give a table with a header row.");
        let start = lines.next_with_text()?.ok_or_else(empty)?;
        let is_json =
            start.text.trim_start().starts_with('{') || ["json", "jsonl", "ndjson"].contains(&extension.as_str());
        lines.put_back([start]);
        if is_json {
            return Ok(Self::JsonLines);
        }
        if ["conll", "iob", "bio"].contains(&extension.as_str()) || (extension != "csv" && Conll::recognises(lines)?) {
            return Ok(Self::Conll(Conll::default()));
        }
        let start = lines.next()?.ok_or_else(empty)?;
        let table = Delimited::open(lines, start, if extension == "tsv" { '\t' } else { ',' }, columns)?;
        if table.has_title {
            progress.note(&format!(
                "{name}: the header is on line {}; the lines above it are not rows.",
                table.header_line
            ));
        }
        Ok(Self::Delimited(table))
    }

    fn next(&mut self, lines: &mut Lines) -> Result<Option<Row>> {
        match self {
            Self::Delimited(table) => table.next(lines),
            Self::JsonLines => json_lines::next(lines),
            Self::Conll(sentences) => sentences.next(lines),
        }
    }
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
        let mut lines = Lines::new(name.into(), source);
        let mut layout = Layout::detect(&mut lines, columns, progress)?;
        let (names, first) = match &layout {
            Layout::Delimited(table) => (table.names.clone(), None),
            _ => {
                let first = layout.next(&mut lines)?.ok_or_else(|| Error::input(name, "has no rows. Add some."))?;
                (first.names.clone(), Some(first))
            }
        };
        let mut reader = Self { lines, layout, first, names, text_columns: Vec::new() };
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
        if let Layout::Delimited(table) = &self.layout { &table.header } else { &self.names }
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

    /// The column of a file whose labels are lists, and so entities.
    pub fn entity_column(&self, columns: &Columns) -> Result<Option<String>> {
        let Some(first) = &self.first else { return Ok(None) };
        let is_list = |name: &&str| self.cell(first, name).is_ok_and(Cell::is_list);
        if let Some(label) = &columns.label {
            return Ok(Some(label.clone()).filter(|label| is_list(&label.as_str())));
        }
        let single_label = self.label_column(columns).ok().filter(|label| !is_list(&label.as_str()));
        match (columns::ENTITIES.into_iter().find(is_list), single_label) {
            (Some(list), Some(label)) => {
                let problem = format!(
                    "the label could be {} or the list {}. Name it with --label.",
                    quoted(&label),
                    quoted(list)
                );
                Err(Error::input(self.name(), problem))
            }
            (list, _) => Ok(list.map(String::from)),
        }
    }

    /// The number of a CoNLL sentence's document.
    pub fn document<'a>(&self, row: &'a Row) -> Option<&'a str> {
        self.value(row, conll::DOCUMENT).ok().filter(|_| matches!(self.layout, Layout::Conll(_)))
    }

    pub fn group_column(&self, columns: &Columns) -> Result<Option<String>> {
        columns.group.as_ref().map(|name| self.column(columns::position(self.header(), name))).transpose()
    }

    fn column(&self, found: Result<usize, String>) -> Result<String> {
        found.map(|at| self.names[at].clone()).map_err(|problem| Error::input(self.name(), problem))
    }

    pub fn next(&mut self) -> Result<Option<Row>> {
        self.first.take().map_or_else(|| self.layout.next(&mut self.lines), |first| Ok(Some(first)))
    }

    fn bad_field(&self, row: &Row, column: &str, problem: &str) -> Error {
        self.lines.error(row.line, format!("the field {} {problem}. Fix the row.", quoted(column)))
    }

    /// In JSON Lines, a row may lack a field.
    pub fn cell<'a>(&self, row: &'a Row, column: &str) -> Result<&'a Cell> {
        let at =
            row.names.iter().position(|name| name == column).or_else(|| columns::position(&row.names, column).ok());
        Ok(&row.cells[at.ok_or_else(|| self.bad_field(row, column, "is missing"))?])
    }

    /// A row's single value in a column.
    pub fn value<'a>(&self, row: &'a Row, column: &str) -> Result<&'a str> {
        match self.cell(row, column)? {
            Cell::Json(json) if json.get().starts_with(['[', '{']) => {
                Err(self.bad_field(row, column, "is not a single value"))
            }
            Cell::Json(json) if json.get().starts_with('"') => {
                Err(self.bad_field(row, column, "has an escape that is not a character"))
            }
            cell => Ok(cell.text()),
        }
    }

    fn words(&self, row: &Row, column: &str) -> Result<Option<Vec<String>>> {
        let list = self.cell(row, column).ok().filter(|cell| cell.is_list());
        list.map(|list| {
            serde_json::from_str(list.text()).map_err(|_| self.bad_field(row, column, "is not a list of strings"))
        })
        .transpose()
    }

    /// A row's text. For entities, it keeps the words of a row that lists them.
    pub fn text(&self, row: &Row, task: Task) -> Result<Text> {
        let column = &self.text_columns[0];
        if let Some(words) =
            self.words(row, column)?.filter(|_| columns::WORDS.iter().any(|name| name.eq_ignore_ascii_case(column)))
        {
            return Ok(Text::from_words(&words));
        }
        let second = self.text_columns.get(1).map(|column| self.value(row, column)).transpose()?;
        let mut text = Text { first: self.value(row, column)?.into(), second: second.map(String::from), words: None };
        for column in columns::WORDS.into_iter().filter(|_| task == Task::Tokens) {
            let (Some(words), mut end) = (self.words(row, column)?, 0) else { continue };
            let find = |word: &String| {
                end += text.first[end..].find(word.as_str())? + word.len();
                Some(end - word.len()..end)
            };
            let found = words.iter().map(find).collect::<Option<_>>();
            text.words = Some(
                found
                    .ok_or_else(|| self.bad_field(row, column, "has a word that is not in the text, in that order"))?,
            );
        }
        Ok(text)
    }
}

/// The texts of a whole file.
///
/// # Errors
/// If it cannot be read or has no text column.
pub fn read_texts(path: &Path, columns: &Columns) -> Result<Vec<Text>> {
    let (mut reader, mut texts) = (Reader::open(path, columns, &crate::Silent)?, Vec::new());
    while let Some(row) = reader.next()? {
        texts.push(reader.text(&row, Task::Texts)?);
    }
    Ok(texts)
}
