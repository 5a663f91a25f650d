//! A labelled file, read whole.

use crate::{
    Error, Progress, Result, Task, Text,
    entities::{Annotations, Span},
    table::{Columns, Reader},
};
use std::{collections::HashSet, ops::Range, path::Path};

/// With fewer documents than this, holding out whole ones would leave too few to measure on, and sentences are drawn.
const DOCUMENTS_TO_GROUP: usize = 30;

pub(crate) struct Dataset {
    pub name: String,
    pub task: Task,
    pub text_columns: Vec<String>,
    pub texts: Vec<Text>,
    /// Each row's label, or the kind of each of the rows' entities in turn, with its line.
    pub labels: Vec<(String, usize)>,
    /// The byte ranges of each row's entities.
    pub entities: Vec<Vec<Range<usize>>>,
    /// Each row's value in the group column; empty where it has none.
    pub groups: Vec<String>,
}

impl Dataset {
    /// A file is of entities if its labels are lists.
    pub fn read(path: &Path, columns: &Columns, progress: &dyn Progress) -> Result<Self> {
        let mut reader = Reader::open(path, columns, progress)?;
        let (task, label_column) = match reader.entity_column(columns)? {
            Some(column) => (Task::Tokens, column),
            None => (Task::Texts, reader.label_column(columns)?),
        };
        let (name, group_column) = (reader.name().to_owned(), reader.group_column(columns)?);
        let (mut texts, mut labels, mut entities, mut groups) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        while let Some(row) = reader.next()? {
            let (text, refuse) = (reader.text(&row, task)?, |problem: &str| Error::at_line(&name, row.line, problem));
            if task == Task::Tokens {
                let found = Annotations::read(reader.cell(&row, &label_column)?.text(), &text)
                    .map_err(|problem| refuse(&problem))?;
                entities.push(found.iter().map(|entity| entity.range.clone()).collect());
                labels.extend(found.into_iter().map(|Span { kind, .. }| (kind, row.line)));
            } else {
                let label = Some(reader.value(&row, &label_column)?.trim()).filter(|label| !label.is_empty());
                labels.push((
                    label.ok_or_else(|| refuse("the label is empty. Label the row or remove it."))?.into(),
                    row.line,
                ));
            }
            let group = group_column.as_ref().map(|column| reader.value(&row, column)).transpose()?;
            groups.push(group.or(reader.document(&row)).unwrap_or_default().trim().to_owned());
            texts.push(text);
        }
        if texts.is_empty() {
            return Err(Error::input(name, "has a header but no rows. Add labelled rows."));
        }
        if texts.iter().all(|text| text.first.trim().is_empty()) {
            return Err(Error::input(name, "every text is empty. Name the right column with --text."));
        }
        if group_column.is_none() && groups.iter().collect::<HashSet<_>>().len() < DOCUMENTS_TO_GROUP {
            groups.fill(String::new());
        }
        Ok(Self { name, task, text_columns: reader.text_columns().to_vec(), texts, labels, entities, groups })
    }
}
