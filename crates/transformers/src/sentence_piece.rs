//! DeBERTa v2's tokenizer, from a bare `spm.model`.

use prost::Message;
use tokenizers::{
    NormalizerWrapper, Tokenizer,
    models::unigram::Unigram,
    normalizers::{Lowercase, NFC, Precompiled, Replace, Sequence, Strip, replace::ReplacePattern},
    pre_tokenizers::metaspace::{Metaspace, PrependScheme},
};

/// SentencePiece's type of the piece that stands for unknown text.
const UNKNOWN: i32 = 2;

/// The fields of SentencePiece's `ModelProto` that tokenising needs.
#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, tag = "3")]
    kind: i32,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    character_map: Vec<u8>,
}

/// The tokenizer that Python builds, short of its special tokens.
pub(crate) fn unigram(bytes: &[u8], lowercase: bool) -> tokenizers::Result<Tokenizer> {
    let Model { pieces, normalizer } = Model::decode(bytes)?;
    let unknown = pieces.iter().position(|piece| piece.kind == UNKNOWN);
    let vocabulary = pieces.into_iter().map(|piece| (piece.text, f64::from(piece.score))).collect();
    let mut tokenizer = Tokenizer::new(Unigram::from(vocabulary, unknown, false)?);

    let one_space =
        |pattern: &str| Replace::new(ReplacePattern::Regex(pattern.into()), " ").map(NormalizerWrapper::from);
    let trim = Strip::new(false, true).into();
    let steps = match normalizer.filter(|normalizer| !normalizer.character_map.is_empty()) {
        Some(normalizer) => [Precompiled::from(&normalizer.character_map)?.into(), trim, one_space(" {2,}")?],
        None => [one_space(r"\s{2,}|[\n\r\t]")?, NFC.into(), trim],
    };
    tokenizer
        .with_normalizer(Some(Sequence::new(lowercase.then(|| Lowercase.into()).into_iter().chain(steps).collect())))?;
    let spaces = Metaspace::new('▁', PrependScheme::Always, true);
    tokenizer.with_pre_tokenizer(Some(spaces.clone())).with_decoder(Some(spaces));
    Ok(tokenizer)
}
