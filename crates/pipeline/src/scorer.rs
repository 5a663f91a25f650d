//! Tokens to logits and scores. Fitting a detector and predicting both come through here, so their scores agree.

use crate::{Method, Progress, Result};
use rayon::prelude::*;
use std::collections::BTreeMap;
use ue_burn::{
    IntoRows,
    density::Mahalanobis,
    scores::{Passes, SampledScore, argmax, softmax_response},
};
use ue_kernels::dropout::Key;
use ue_transformers::{Network, Tokenizer, Tokens};

pub(crate) const MC_PASSES: usize = 20;
/// A thread takes about this many tokens through all layers at once: enough to pay for fetching the weights, few enough
/// to stay in its cache.
const GROUP_TOKENS: usize = 256;

/// A text to classify, or a pair of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    /// The text.
    pub first: String,
    /// The second text of a pair.
    pub second: Option<String>,
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self { first: text.into(), second: None }
    }
}

pub(crate) fn tokenize(tokenizer: &Tokenizer, texts: &[Text]) -> Result<Vec<Tokens>> {
    texts.par_iter().map(|text| Ok(tokenizer.encode(&text.first, text.second.as_deref())?)).collect()
}

/// Cuts texts, in order, into runs of at most `budget` tokens; a longer text is a run of its own.
pub(crate) fn runs<T>(texts: &[T], budget: usize, tokens: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut used = texts.first().map_or(0, &tokens);
    let fits = |_: &T, next: &T| {
        let fits = used + tokens(next) <= budget;
        used = if fits { used + tokens(next) } else { tokens(next) };
        fits
    };
    texts.chunk_by(fits).collect()
}

/// Runs `work` on groups of texts in parallel, and returns its results in order.
pub(crate) fn in_groups<T: Send>(
    texts: &[&Tokens],
    work: impl Fn(&[&Tokens]) -> Result<T> + Send + Sync,
) -> Result<Vec<T>> {
    runs(texts, GROUP_TOKENS, |text| text.ids.len()).into_par_iter().with_max_len(1).map(work).collect()
}

pub(crate) struct Scored {
    pub logits: Vec<f64>,
    pub scores: BTreeMap<Method, f64>,
}

impl Scored {
    /// The class of the deterministic pass, whatever the method.
    pub fn class(&self) -> usize {
        argmax(&self.logits)
    }
}

pub(crate) struct Scorer<'a> {
    pub network: &'a Network,
    pub mahalanobis: Option<&'a Mahalanobis>,
    pub seed: u64,
}

impl Scorer<'_> {
    /// `methods` may hold `Md` only if there is a fitted distance.
    pub fn score(&self, texts: &[&Tokens], methods: &[Method], progress: &dyn Progress) -> Result<Vec<Scored>> {
        let groups =
            in_groups(texts, |texts| self.score_group(texts, methods).inspect(|_| progress.advance(texts.len())))?;
        Ok(groups.into_iter().flatten().collect())
    }

    fn score_group(&self, texts: &[&Tokens], methods: &[Method]) -> Result<Vec<Scored>> {
        let output = self.network.forward(texts, None);
        let logits = output.logits.into_rows()?;
        let mut rows: Vec<_> =
            logits.iter().map(|logits| Scored { logits: logits.to_vec(), scores: BTreeMap::new() }).collect();
        for &method in methods {
            let scores = match method {
                Method::Sr => logits.iter().map(softmax_response).collect(),
                Method::Md => self.mahalanobis.expect("the caller checked").scores(output.features.clone())?,
                Method::Mc => self.sample(texts)?,
            };
            rows.iter_mut().zip(scores).for_each(|(row, score)| _ = row.scores.insert(method, score));
        }
        Ok(rows)
    }

    /// Passes are texts like any other, so a lone text's passes share the weights' trip from memory.
    fn sample(&self, texts: &[&Tokens]) -> Result<Vec<f64>> {
        let keys: Vec<Key> = texts.iter().map(|text| text.key(Key::new(self.seed))).collect();
        let copies: Vec<(usize, usize)> =
            (0..MC_PASSES).flat_map(|pass| (0..texts.len()).map(move |text| (text, pass))).collect();
        let mut passes = vec![Passes::default(); texts.len()];
        for run in runs(&copies, GROUP_TOKENS, |&(text, _)| texts[text].ids.len()) {
            let (texts, keys): (Vec<_>, Vec<_>) =
                run.iter().map(|&(text, pass)| (texts[text], keys[text].with(pass as u64))).unzip();
            let logits = self.network.forward(&texts, Some(&keys)).logits.into_rows()?;
            run.iter().zip(logits.iter()).for_each(|(&(text, _), logits)| passes[text].add(logits));
        }
        Ok(passes.iter().map(|passes| passes.score(SampledScore::Smp)).collect())
    }
}
