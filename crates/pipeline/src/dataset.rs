//! A labelled file, read whole.

use crate::{
    Error, Progress, Result, Text,
    table::{Columns, Reader},
};
use std::path::Path;

pub(crate) struct Dataset {
    pub name: String,
    pub text_columns: Vec<String>,
    pub texts: Vec<Text>,
    /// Each row's label, trimmed, and its line.
    pub labels: Vec<(String, usize)>,
    /// Each row's value in the group column; empty where it has none.
    pub groups: Vec<String>,
}

impl Dataset {
    pub fn read(path: &Path, columns: &Columns, progress: &dyn Progress) -> Result<Self> {
        let mut reader = Reader::open(path, columns, progress)?;
        let (label_column, group_column) = (reader.label_column(columns)?, reader.group_column(columns)?);
        let (mut texts, mut labels, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(row) = reader.next()? {
            let label = reader.value(&row, &label_column)?.trim();
            if label.is_empty() {
                return Err(Error::at_line(reader.name(), row.line, "the label is empty. Label the row or remove it."));
            }
            let group = group_column.as_ref().map(|column| reader.value(&row, column)).transpose()?;
            texts.push(reader.text(&row)?);
            labels.push((label.into(), row.line));
            groups.push(group.unwrap_or_default().trim().into());
        }
        if texts.is_empty() {
            return Err(Error::input(reader.name(), "has a header but no rows. Add labelled rows."));
        }
        if texts.iter().all(|text| text.first.trim().is_empty()) {
            return Err(Error::input(reader.name(), "every text is empty. Name the right column with --text."));
        }
        Ok(Self { name: reader.name().into(), text_columns: reader.text_columns().to_vec(), texts, labels, groups })
    }
}
