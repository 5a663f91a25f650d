//! A training file in the model's terms: tokens, classes, and each row's role.

use crate::{
    Progress, Result, Task, Text,
    dataset::Dataset,
    entities::{TagSet, training_words},
    error::listed,
    labelling::{Labelling, Truth},
    roles::{Roles, units},
    scorer::Scorer,
    tally::Tally,
    text::{in_groups, item_count, tokenize},
};
use burn::Tensor;
use rayon::prelude::*;
use std::collections::HashSet;
use ue_transformers::{Network, Tokenizer, Tokens};

/// Rows between two reports of progress.
const CHUNK: usize = 256;

/// A text or a window to train on.
#[derive(Clone, Debug, Hash)]
pub struct Example {
    /// What the model runs.
    pub tokens: Tokens,
    /// The text's class, or that of each of the window's words.
    pub classes: Vec<usize>,
}

pub(crate) struct Corpus {
    pub labelling: Labelling,
    pub roles: Roles,
    /// Of the training rows.
    pub examples: Vec<Example>,
    texts: Vec<Text>,
    truths: Vec<Truth>,
    /// Each row as the predictor would run it.
    windows: Vec<Vec<Tokens>>,
}

/// `[items, hidden]` of one or more examples, with dropout off.
pub(crate) fn features(network: &Network, examples: &[Example]) -> Result<Tensor<2>> {
    let windows: Vec<&Tokens> = examples.iter().map(|example| &example.tokens).collect();
    Ok(Tensor::cat(in_groups(&windows, |windows| Ok(network.forward(windows, None).features))?, 0))
}

/// Shares out a row's classes among its windows.
fn examples(windows: Vec<Tokens>, classes: Vec<usize>) -> Vec<Example> {
    let mut classes = classes.into_iter();
    windows
        .into_iter()
        .map(|tokens| Example { classes: classes.by_ref().take(item_count(&tokens)).collect(), tokens })
        .collect()
}

impl Corpus {
    pub fn new(
        data: Dataset,
        labelling: Labelling,
        tokenizer: &Tokenizer,
        seed: u64,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (truths, windows) = (labelling.truths(&data, progress)?, tokenize(tokenizer, data.task, &data.texts)?);
        let classes = |truth: &Truth| match truth {
            Truth::Class(class) => vec![*class],
            Truth::Entities(entities) => entities.iter().map(|entity| entity.kind).collect(),
        };
        let classes: Vec<Vec<usize>> = truths.iter().map(classes).collect();
        let ids: Vec<Vec<&[u32]>> =
            windows.iter().map(|windows| windows.iter().map(|window| &window.ids[..]).collect()).collect();
        let roles = if data.task == Task::Texts {
            Roles::assign(units(&ids, &data.groups), &classes, false, seed)
        } else {
            // Stock sentences recur in many documents and would chain them all together, so they are dropped instead.
            let mut roles = Roles::assign(units(0..ids.len(), &data.groups), &classes, true, seed);
            let mut seen: HashSet<_> = roles.training.iter().map(|&row| &ids[row]).collect();
            [&mut roles.threshold, &mut roles.detector]
                .into_iter()
                .for_each(|rows| rows.retain(|&row| seen.insert(&ids[row])));
            roles
        };
        note_scarce_rows(labelling.names(), &classes, &roles, progress);

        let row_examples = |&row: &usize| match &truths[row] {
            Truth::Class(class) => Ok(examples(windows[row].clone(), vec![*class])),
            Truth::Entities(entities) => {
                let words = training_words(&data.texts[row], entities);
                Ok(examples(
                    tokenizer.encode_words(&data.texts[row].first, &words)?,
                    TagSet::bio_classes(&words, entities),
                ))
            }
        };
        let examples =
            roles.training.par_iter().map(row_examples).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(Self { labelling, roles, examples, texts: data.texts, truths, windows })
    }

    pub fn rows(&self) -> usize {
        self.texts.len()
    }

    pub fn truncated_share(&self) -> f64 {
        self.windows.iter().flatten().filter(|window| window.truncated).count() as f64 / self.rows() as f64
    }

    /// The detector's rows, with their items' classes.
    pub fn held_out_examples(&self) -> Vec<Example> {
        let classes = |row: usize| match &self.truths[row] {
            Truth::Class(class) => vec![*class],
            Truth::Entities(entities) => TagSet::bio_classes(&self.texts[row].words(), entities),
        };
        self.roles.detector.iter().flat_map(|&row| examples(self.windows[row].clone(), classes(row))).collect()
    }

    pub fn tally(&self, scorer: &Scorer, rows: &[usize], progress: &dyn Progress) -> Result<Tally> {
        let mut tally = Tally::default();
        for rows in rows.chunks(CHUNK) {
            let items = scorer.score(&rows.iter().map(|&row| &self.windows[row][..]).collect::<Vec<_>>())?;
            for (&row, items) in rows.iter().zip(items) {
                let reading = scorer.read(&self.labelling, &self.texts[row], items);
                tally.case_cues.extend(reading.case_cues(&self.texts[row]));
                tally.add(&reading, &self.truths[row]);
            }
            progress.advance(rows.len());
        }
        Ok(tally)
    }
}

fn note_scarce_rows(names: &[String], classes: &[Vec<usize>], roles: &Roles, progress: &dyn Progress) {
    let mut counts = vec![0; names.len()];
    classes.iter().flatten().for_each(|&class| counts[class] += 1);
    let single: Vec<&String> =
        names.iter().zip(counts).filter(|&(_, count)| count == 1).map(|(name, _)| name).collect();
    if !single.is_empty() {
        progress.note(&format!(
            "A class with a single row keeps it in training, so it is not measured: {}.",
            listed(&single)
        ));
    }
    if roles.threshold.is_empty() {
        progress
            .note("There are too few different rows to hold any out, so every prediction will be marked for review.");
    }
}
