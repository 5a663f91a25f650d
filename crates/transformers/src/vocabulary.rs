//! Builds the tokenizer that Python would from a checkpoint's files.

use crate::{Error, ModelFiles, Result, sentence_piece};
use serde_json::{Map, Value};
use std::path::Path;
use tokenizers::{
    AddedToken, NormalizerWrapper, Tokenizer,
    models::{bpe::BPE, wordpiece::WordPiece},
    normalizers::BertNormalizer,
    pre_tokenizers::{bert::BertPreTokenizer, byte_level::ByteLevel},
    processors::{bert::BertProcessing, roberta::RobertaProcessing},
};

pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const SETTINGS: &str = "tokenizer_config.json";
/// Each special token's setting, and its spelling in BERT's vocabularies and in RoBERTa's.
pub(crate) const SPECIAL_TOKENS: [(&str, [&str; 2]); 5] = [
    ("cls_token", ["[CLS]", "<s>"]),
    ("sep_token", ["[SEP]", "</s>"]),
    ("unk_token", ["[UNK]", "<unk>"]),
    ("pad_token", ["[PAD]", "<pad>"]),
    ("mask_token", ["[MASK]", "<mask>"]),
];

/// A checkpoint's `tokenizer_config.json`.
pub(crate) struct Settings(pub Map<String, Value>);

impl Settings {
    fn flag(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    /// The special tokens that the vocabulary has, by setting.
    pub fn special_tokens(&self, tokenizer: &Tokenizer) -> Vec<(&'static str, String, u32)> {
        let find = |(setting, usual): (&'static str, [&str; 2])| {
            let named = self.0.get(setting).and_then(|token| token.get("content").unwrap_or(token).as_str());
            named
                .into_iter()
                .chain(usual)
                .find_map(|token| Some((setting, token.into(), tokenizer.token_to_id(token)?)))
        };
        SPECIAL_TOKENS.into_iter().filter_map(find).collect()
    }
}

pub(crate) fn load(files: &ModelFiles, settings: &Settings) -> Result<Tokenizer> {
    if let Some(path) = files.find(TOKENIZER)? {
        return whole(&path, settings).map_err(|error| Error::damaged(&path, error));
    }
    let (built, path) = if let Some(path) = files.find("vocab.txt")? {
        (word_piece(&path, settings), path)
    } else if let (Some(path), Some(merges)) = (files.find("vocab.json")?, files.find("merges.txt")?) {
        (byte_pairs(&path, &merges, settings), path)
    } else if let Some(path) = files.find("spm.model")? {
        (pieces(&path, settings), path)
    } else {
        return Err(files.missing("tokenizer.json, vocab.txt, spm.model, or vocab.json with merges.txt"));
    };
    let added = files.json("added_tokens.json")?.unwrap_or_default();
    built
        .and_then(|built| with_added_tokens(with_delimiters(built, settings)?, settings, added))
        .map_err(|error| Error::damaged(&path, error))
}

fn whole(path: &Path, settings: &Settings) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(path)?;
    tokenizer.with_padding(None).with_truncation(None)?;
    // Where the two files disagree on case, Python follows the settings.
    if let (Some(NormalizerWrapper::BertNormalizer(normalizer)), Some(lowercase)) =
        (tokenizer.get_normalizer(), settings.flag("do_lower_case"))
    {
        let mut normalizer = *normalizer;
        normalizer.lowercase = lowercase;
        tokenizer.with_normalizer(Some(normalizer))?;
    }
    Ok(tokenizer)
}

fn word_piece(path: &Path, settings: &Settings) -> tokenizers::Result<Tokenizer> {
    let vocabulary = WordPiece::from_file(&path.to_string_lossy());
    let unknown = settings.0.get("unk_token").and_then(Value::as_str).unwrap_or("[UNK]");
    let mut tokenizer = Tokenizer::new(vocabulary.unk_token(unknown.into()).build()?);
    let (chinese, lowercase) = (settings.flag("tokenize_chinese_chars"), settings.flag("do_lower_case"));
    let normalizer =
        BertNormalizer::new(true, chinese.unwrap_or(true), settings.flag("strip_accents"), lowercase.unwrap_or(true));
    tokenizer.with_normalizer(Some(normalizer))?;
    tokenizer.with_pre_tokenizer(Some(BertPreTokenizer));
    Ok(tokenizer)
}

fn byte_pairs(vocabulary: &Path, merges: &Path, settings: &Settings) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer =
        Tokenizer::new(BPE::from_file(&vocabulary.to_string_lossy(), &merges.to_string_lossy()).build()?);
    let prefix_space = settings.flag("add_prefix_space").unwrap_or(false);
    tokenizer
        .with_pre_tokenizer(Some(ByteLevel::new(prefix_space, true, true)))
        .with_decoder(Some(ByteLevel::default()));
    Ok(tokenizer)
}

fn pieces(path: &Path, settings: &Settings) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer =
        sentence_piece::unigram(&std::fs::read(path)?, settings.flag("do_lower_case").unwrap_or(false))?;
    tokenizer.add_special_tokens([AddedToken::from("[MASK]", true)])?;
    Ok(tokenizer)
}

/// Adds the tokens that open and close a text. RoBERTa's vocabulary comes with two of the latter inside a pair.
fn with_delimiters(mut tokenizer: Tokenizer, settings: &Settings) -> tokenizers::Result<Tokenizer> {
    let [("cls_token", start, start_id), ("sep_token", end, end_id), ..] = &settings.special_tokens(&tokenizer)[..]
    else {
        return Err("it lacks the tokens that open and close a text".into());
    };
    let (start, end) = ((start.clone(), *start_id), (end.clone(), *end_id));
    if start.0 == "<s>" {
        let prefix_space = settings.flag("add_prefix_space").unwrap_or(false);
        tokenizer.with_post_processor(Some(RobertaProcessing::new(end, start).add_prefix_space(prefix_space)));
    } else {
        tokenizer.with_post_processor(Some(BertProcessing::new(end, start)));
    }
    Ok(tokenizer)
}

/// `added` maps the tokens that a fine-tuner appended to the vocabulary to their ids.
fn with_added_tokens(
    mut tokenizer: Tokenizer,
    settings: &Settings,
    added: Map<String, Value>,
) -> tokenizers::Result<Tokenizer> {
    let special = settings.special_tokens(&tokenizer).into_iter();
    tokenizer
        .add_special_tokens(special.map(|(_, token, _)| AddedToken::from(&token, true).lstrip(token == "<mask>")))?;
    let mut added: Vec<_> = added.into_iter().filter(|(token, _)| tokenizer.token_to_id(token).is_none()).collect();
    added.sort_by_key(|(_, id)| id.as_u64());
    tokenizer.add_tokens(added.into_iter().map(|(token, _)| AddedToken::from(token, false)))?;
    Ok(tokenizer)
}
