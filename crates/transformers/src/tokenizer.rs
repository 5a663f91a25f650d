//! Texts to tokens, cut to the model's limit.

use crate::{
    Config, Error, ModelFiles, Result,
    files::write_json,
    vocabulary::{self, SETTINGS, Settings, TOKENIZER},
};
use serde_json::{Map, json};
use std::{ops::Range, path::Path};
use tokenizers::{Encoding, PostProcessor, Token, TruncationDirection};
use ue_kernels::dropout::Key;

const DEFAULT_LIMIT: usize = 512;
/// A first guess at the most bytes that one token covers.
const BYTES_PER_TOKEN: usize = 6;

/// A text, or a pair of texts, as the model reads it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tokens {
    /// The token ids, special ones included.
    pub ids: Vec<u32>,
    /// For each token, 1 if it belongs to the second text and the model marks that, else 0.
    pub segments: Vec<u32>,
    /// The positions of the tokens that stand for words, when words are labelled.
    pub words: Vec<usize>,
    /// Whether the text was cut.
    pub truncated: bool,
}

impl Tokens {
    /// A key under `root` that follows from the tokens alone, so that a text's masks do not depend on where it stands.
    pub fn key(&self, root: Key) -> Key {
        self.ids.iter().fold(root, |key, &id| key.with(id.into()))
    }
}

/// A model's tokenizer. It never pads, whatever its files say.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    settings: Settings,
    model: String,
    vocabulary: usize,
    max_tokens: usize,
}

impl Tokenizer {
    pub(crate) fn load(files: &ModelFiles, config: &Config, max_tokens: Option<usize>) -> Result<Self> {
        let settings = Settings(files.json(SETTINGS)?.unwrap_or_default());
        let inner = vocabulary::load(files, &settings)?;
        let max_tokens = max_tokens.unwrap_or(config.max_tokens().min(DEFAULT_LIMIT));
        let tokenizer = Self { inner, settings, model: files.name().into(), vocabulary: config.vocabulary, max_tokens };
        let least = tokenizer.special_count(true) + 2;
        if tokenizer.special_count(false) == 0 {
            return Err(Error::new(files.name(), "its tokenizer adds no start token. Use the model's own tokenizer."));
        }
        if !(least..=config.max_tokens()).contains(&max_tokens) {
            let problem =
                format!("takes {least} to {} tokens, not {max_tokens}. Change the limit.", config.max_tokens());
            return Err(Error::new(files.name(), problem));
        }
        Ok(tokenizer)
    }

    /// The most tokens that [`encode`](Self::encode) returns.
    pub fn max_tokens(&self) -> usize {
        self.max_tokens
    }

    /// Tokenises a text or a pair. A pair that is too long loses the end of its longer text first.
    ///
    /// # Errors
    /// If the tokenizer fails, or gives a token that the model lacks.
    pub fn encode(&self, first: &str, second: Option<&str>) -> Result<Tokens> {
        self.try_encode(first, second).map_err(|error| self.failed(&error))
    }

    /// Tokenises a text of any length into overlapping windows. `words` are rising byte ranges of it. Each is in the
    /// `words` of exactly one window, by its first token, with at least an eighth of the window on either side of it.
    ///
    /// # Errors
    /// As for [`encode`](Self::encode).
    pub fn encode_words(&self, text: &str, words: &[Range<usize>]) -> Result<Vec<Tokens>> {
        self.try_encode_words(text, words).map_err(|error| self.failed(&error))
    }

    fn failed(&self, cause: &tokenizers::Error) -> Error {
        Error::new(&self.model, format!("tokenising failed ({cause}). Use the model's own tokenizer."))
    }

    fn try_encode_words(&self, text: &str, words: &[Range<usize>]) -> tokenizers::Result<Vec<Tokens>> {
        // With a space in front, a byte-level vocabulary reads the first word as it does the others.
        let encoding = self.inner.encode(format!(" {text}"), false)?;
        let (ids, room) = (encoding.get_ids(), self.max_tokens - self.special_count(false));
        let first_token = |word: &Range<usize>| {
            let first = encoding.get_offsets().partition_point(|&(_, end)| end <= word.start + 1);
            // The space before a word is its first token when the vocabulary cannot join it to the letters.
            let after_space = word.start == 0 || text.as_bytes()[word.start - 1] == b' ';
            first - usize::from(after_space && first > 0 && encoding.get_offsets()[first - 1].0 >= word.start)
        };
        let firsts: Vec<usize> = words.iter().map(|word| first_token(word).min(ids.len().saturating_sub(1))).collect();

        let (margin, mut rest, mut windows) = (room / 8, &firsts[..], Vec::new());
        while let Some(first) = rest.first() {
            let start = first.saturating_sub(margin).min(ids.len().saturating_sub(room));
            let end = ids.len().min(start + room);
            let taken = if end == ids.len() {
                rest.len()
            } else {
                rest.iter().take_while(|&&token| token < end - margin).count()
            };
            let pieces = ids[start..end].iter().map(|&id| Token::new(id, String::new(), (0, 0))).collect();
            let whole = self.inner.post_process(Encoding::from_tokens(pieces, 0), None, true)?;
            let opening = whole.get_special_tokens_mask().iter().position(|&special| special == 0).unwrap_or(0);
            windows.push(self.tokens(
                &whole,
                rest[..taken].iter().map(|token| opening + token - start).collect(),
                false,
            )?);
            rest = &rest[taken..];
        }
        Ok(windows)
    }

    fn tokens(&self, whole: &Encoding, words: Vec<usize>, truncated: bool) -> tokenizers::Result<Tokens> {
        match whole.get_ids().iter().find(|&&id| id as usize >= self.vocabulary) {
            Some(id) => Err(format!("it gave the id {id}, but the model has {}", self.vocabulary).into()),
            None => {
                Ok(Tokens { ids: whole.get_ids().to_vec(), segments: whole.get_type_ids().to_vec(), words, truncated })
            }
        }
    }

    fn try_encode(&self, first: &str, second: Option<&str>) -> tokenizers::Result<Tokens> {
        let room = self.max_tokens - self.special_count(second.is_some());
        let (mut first, mut second) = match second {
            // Which text is the longer decides how a pair is cut, so both are read to their ends.
            Some(second) => (self.inner.encode_fast(first, false)?, Some(self.inner.encode_fast(second, false)?)),
            None => (self.beginning(first, room)?, None),
        };
        let lengths = [first.len(), second.as_ref().map_or(0, Encoding::len)];
        let truncated = lengths[0] + lengths[1] > room;
        if truncated {
            let shorter = usize::from(lengths[0] > lengths[1]);
            let mut kept = [room - lengths[shorter].min(room / 2); 2];
            kept[shorter] = lengths[shorter].min(room / 2);
            for (text, kept) in std::iter::once(&mut first).chain(&mut second).zip(kept) {
                text.truncate(kept, 0, TruncationDirection::Right);
                text.take_overflowing();
            }
        }
        self.tokens(&self.inner.post_process(first, second, true)?, Vec::new(), truncated)
    }

    /// More than `count` tokens of the text, or all of them, without reading far past that point.
    fn beginning(&self, text: &str, count: usize) -> tokenizers::Result<Encoding> {
        let mut bytes = count * BYTES_PER_TOKEN;
        // No token spans the end of a word, so the tokens before it are those of the whole text.
        let word_end = |pair: &[u8]| pair[0].is_ascii_alphanumeric() && pair[1] == b' ';
        while let Some(end) = text.as_bytes().get(bytes..).and_then(|rest| rest.windows(2).position(word_end)) {
            let encoding = self.inner.encode_fast(&text[..=bytes + end], false)?;
            if encoding.len() > count {
                return Ok(encoding);
            }
            bytes = 2 * (bytes + end);
        }
        self.inner.encode_fast(text, false)
    }

    fn special_count(&self, pair: bool) -> usize {
        self.inner.get_post_processor().map_or(0, |processor| processor.added_tokens(pair))
    }

    /// The generic class makes Python use `tokenizer.json` as it is, and so give the same ids.
    pub(crate) fn save(&self, folder: &Path, config: &Config) -> Result<()> {
        let path = folder.join(TOKENIZER);
        self.inner.save(&path, false).map_err(|error| Error::unwritable(&path, error))?;
        let inputs = &["input_ids", "attention_mask", "token_type_ids"][..if config.segments > 1 { 3 } else { 2 }];
        let mut settings = Map::from_iter([
            ("tokenizer_class".into(), json!("PreTrainedTokenizerFast")),
            ("model_max_length".into(), json!(self.max_tokens)),
            ("model_input_names".into(), json!(inputs)),
        ]);
        let special = self.settings.special_tokens(&self.inner).into_iter();
        settings.extend(special.map(|(setting, token, _)| (setting.into(), json!(token))));
        write_json(&folder.join(SETTINGS), &settings)
    }
}
