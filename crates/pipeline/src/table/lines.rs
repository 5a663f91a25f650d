//! Numbered lines of text, of bounded length, that can be put back.

use crate::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, BufRead, BufReader, Read};

/// The most bytes in one row of a table.
pub const MAX_ROW_BYTES: usize = 4 << 20;

pub struct Line {
    pub number: usize,
    pub text: String,
    pub ending: &'static str,
}

pub struct Lines {
    pub name: String,
    source: Box<dyn BufRead + Send>,
    read: usize,
    /// Lines that were put back; the next is last.
    returned: Vec<Line>,
}

impl Lines {
    /// Reads UTF-8, or UTF-16 with a byte order mark.
    pub fn new(name: String, source: impl Read + Send + 'static) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self { name, source: Box::new(BufReader::with_capacity(1 << 16, decoded)), read: 0, returned: Vec::new() }
    }

    pub fn error(&self, line: usize, problem: impl std::fmt::Display) -> Error {
        Error::at_line(&self.name, line, problem)
    }

    pub fn too_long(&self, line: usize) -> Error {
        self.error(
            line,
            format!("the row is longer than the limit of {} MiB. Split or shorten it.", MAX_ROW_BYTES >> 20),
        )
    }

    /// Makes `lines` the next ones to be read, in their order.
    pub fn put_back(&mut self, lines: impl IntoIterator<Item = Line, IntoIter: DoubleEndedIterator>) {
        self.returned.extend(lines.into_iter().rev());
    }

    pub fn next(&mut self) -> Result<Option<Line>> {
        if let Some(line) = self.returned.pop() {
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        let ending = self
            .read_line(&mut bytes)
            .map_err(|error| Error::input(&self.name, format!("cannot be read ({error}).")))?;
        if bytes.is_empty() && ending.is_empty() {
            return Ok(None);
        }
        self.read += 1;
        if bytes.len() > MAX_ROW_BYTES {
            return Err(self.too_long(self.read));
        }
        let text = String::from_utf8(bytes).map_err(|_| {
            self.error(self.read, "is not UTF-8 text. Save the file as CSV, TSV or JSON Lines in UTF-8.")
        })?;
        Ok(Some(Line { number: self.read, text, ending }))
    }

    pub fn next_with_text(&mut self) -> Result<Option<Line>> {
        while let Some(line) = self.next()? {
            if !line.text.trim().is_empty() {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// Stops early once the line is over the limit.
    fn read_line(&mut self, bytes: &mut Vec<u8>) -> io::Result<&'static str> {
        while bytes.len() <= MAX_ROW_BYTES {
            let buffer = self.source.fill_buf()?;
            let end = buffer.iter().position(|byte| b"\r\n".contains(byte));
            let (taken, terminator) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
            bytes.extend_from_slice(&buffer[..taken]);
            self.source.consume(taken + usize::from(end.is_some()));
            match terminator {
                None if taken == 0 => break,
                None => {}
                Some(b'\n') => return Ok("\n"),
                Some(_) if self.source.fill_buf()?.first() != Some(&b'\n') => return Ok("\r"),
                Some(_) => {
                    self.source.consume(1);
                    return Ok("\r\n");
                }
            }
        }
        Ok("")
    }
}
