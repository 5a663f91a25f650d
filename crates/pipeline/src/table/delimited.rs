//! CSV and TSV as people save them: any usual separator, a title above the header, and empty rows.

use super::{
    Cell, Columns, Row,
    fields::Fields,
    lines::{Line, Lines, MAX_ROW_BYTES},
};
use crate::Result;
use std::{collections::HashSet, sync::Arc};

const SEPARATORS: [char; 4] = [',', '\t', ';', '|'];
/// How far down a header is looked for.
const HEADER_LINES: usize = 20;

pub struct Delimited {
    pub header_line: usize,
    /// The header's cells as written, less any empty ones at the end.
    pub header: Vec<String>,
    /// Whether lines of text stand above the header.
    pub has_title: bool,
    /// One distinct name for each column.
    pub names: Arc<[String]>,
    separator: char,
    quoted_header: bool,
    /// The header's cells, empty ones included.
    full_width: usize,
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

impl Delimited {
    /// Reads up to the header: the first line that names a text column. Failing that it is the widest line's first
    /// equal, so that the error can list the columns. `usual` is the separator that the file's name suggests.
    pub fn open(lines: &mut Lines, first: Line, usual: char, columns: &Columns) -> Result<Self> {
        let separators = || SEPARATORS.into_iter().chain([usual]);
        let (mut above, mut next) = (Vec::<Line>::new(), Some(first));
        while let Some(mut line) = next {
            Self::join_wrapped_heading(lines, &mut line)?;
            let readings = separators().map(|separator| Self::with_header(&line, separator));
            let named =
                readings.filter(|table| columns.text_is_among(&table.header)).max_by_key(|table| table.header.len());
            if let Some(table) = named.filter(|table| table.stands_below(&above, columns)) {
                let has_title = above.iter().any(|line| !line.text.starts_with("sep=") && table.cells_in(line) > 0);
                return Ok(Self { has_title, ..table });
            }
            above.push(line);
            next = if above.len() < HEADER_LINES { lines.next_with_text()? } else { None };
        }
        let readings = above.iter().take(2).rev().flat_map(|line| separators().map(|sep| Self::with_header(line, sep)));
        Ok(readings.max_by_key(|table| table.header.len()).expect("there is a first line"))
    }

    /// A spreadsheet quotes a heading that has a line break in it. Such a header's lines become one.
    fn join_wrapped_heading(lines: &mut Lines, line: &mut Line) -> Result<()> {
        let is_open = |line: &Line| SEPARATORS.into_iter().any(|separator| Fields::of(line, separator).is_open());
        let (mut joined, mut taken) = (Line { text: line.text.clone(), ..*line }, Vec::new());
        while is_open(&joined) && taken.len() < HEADER_LINES {
            let Some(more) = lines.next()? else { break };
            joined.text = format!("{} {}", joined.text, more.text);
            taken.push(more);
        }
        if is_open(&joined) {
            lines.put_back(taken)
        } else {
            *line = joined
        }
        Ok(())
    }

    fn with_header(line: &Line, separator: char) -> Self {
        let mut header: Vec<String> =
            Fields::of(line, separator).values.iter().map(|cell| cell.trim().into()).collect();
        let full_width = header.len();
        header.truncate(header.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        let mut taken = HashSet::new();
        let names = header.iter().enumerate().map(|(index, cell)| {
            let mut name = if cell.is_empty() { format!("column_{}", index + 1) } else { cell.clone() };
            while !taken.insert(name.clone()) {
                name = format!("{name}_{}", index + 1);
            }
            name
        });
        let (names, quoted_header) = (names.collect(), line.text.starts_with('"'));
        Self { header_line: line.number, header, has_title: false, names, separator, quoted_header, full_width }
    }

    fn cells_in(&self, line: &Line) -> usize {
        filled(&Fields::of(line, self.separator).values)
    }

    /// Whether the lines above are a title. They might instead be rows, and this line a row that holds a word like
    /// "question"; taking it for the header would then drop them.
    fn stands_below(&self, above: &[Line], columns: &Columns) -> bool {
        let narrower = |line: &Line| line.text.starts_with("sep=") || self.cells_in(line) < filled(&self.header);
        let set_apart = above.last().is_some_and(|last| last.number + 1 < self.header_line || self.cells_in(last) == 0);
        above.iter().all(narrower) || (set_apart && above.len() <= 3) || columns.label_is_among(&self.header)
    }

    pub fn next(&self, lines: &mut Lines) -> Result<Option<Row>> {
        let width = self.header.len();
        while let Some(line) = lines.next()? {
            let (number, empty_text) = (line.number, self.full_width == 1 && line.text == "\"\"");
            let mut cells = self.record(lines, line)?;
            let header_again = width > 1
                && cells.iter().map(|cell| cell.trim_matches(['\u{feff}', '"']).trim()).take(width).eq(&self.header);
            if (filled(&cells) == 0 && !empty_text) || header_again {
                continue;
            }
            if !(width..=self.full_width).contains(&cells.len()) || filled(&cells[width..]) > 0 {
                let remedy =
                    if cells.len() < width { "Complete the row" } else { "Put quotes around a text that holds one" };
                let (count, separator) = (cells.len(), self.separator);
                let problem =
                    format!("has {count} fields separated by {separator:?} where the header has {width}. {remedy}.");
                return Err(lines.error(number, problem));
            }
            cells.truncate(width);
            return Ok(Some(Row {
                line: number,
                names: self.names.clone(),
                cells: cells.into_iter().map(Cell::Text).collect(),
            }));
        }
        Ok(None)
    }

    fn record(&self, lines: &mut Lines, first: Line) -> Result<Vec<String>> {
        let mut fields = Fields::of(&first, self.separator);
        let (number, mut bytes, mut taken) = (first.number, first.text.len(), vec![first]);
        // A record that is already unsound is not followed further, or each row could read to the file's end.
        while fields.is_open()
            && bytes <= MAX_ROW_BYTES
            && !fields.swallowed_rows
            && fields.values.len() < self.full_width
        {
            let Some(line) = lines.next()? else { break };
            fields.feed(&line, self.separator);
            bytes += line.text.len() + 1;
            taken.push(line);
        }
        if self.separator == '\t' && !self.quotes_are_syntax(&fields, &taken) {
            lines.put_back(taken.split_off(1));
            return Ok(taken[0].text.split('\t').map(String::from).collect());
        }
        if fields.is_open() || fields.swallowed_rows {
            return Err(
                lines.error(number, "a quote opens here and does not close. Close it, or double it if it is text.")
            );
        }
        // With one column, a separator can only be part of the text.
        Ok(if self.full_width == 1 && fields.values.len() > 1 && taken.len() == 1 {
            vec![taken.remove(0).text]
        } else {
            fields.values
        })
    }

    /// In a TSV file a quote is plain text, unless only reading it as a spreadsheet's quoting explains the lines.
    fn quotes_are_syntax(&self, fields: &Fields, lines: &[Line]) -> bool {
        let sound = !fields.is_open()
            && !fields.stray_quote
            && (self.header.len()..=self.full_width).contains(&fields.values.len());
        let rows_of_their_own = lines.len() > 1
            && lines.iter().all(|line| line.text.trim().is_empty() || line.text.split('\t').count() == self.full_width);
        sound && (self.quoted_header || (fields.needed_quotes && !rows_of_their_own))
    }
}
