//! Tables in and out: CSV, TSV, JSON Lines and CoNLL, a row at a time.

mod columns;
mod conll;
mod delimited;
mod fields;
mod json_lines;
mod lines;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use columns::Columns;
pub use reader::read_texts;
pub(crate) use reader::{Cell, Reader, Row};
pub(crate) use writer::{Format, Writer};
