//! Named entities: words, tags, and decoding tags into spans.

mod annotations;
mod decode;
mod letter_case;
mod tags;
mod words;

pub(crate) use annotations::Annotations;
pub(crate) use decode::Lattice;
pub(crate) use letter_case::{CUES, LetterCase};
pub(crate) use tags::{Span, Tag, TagSet, spans};
pub(crate) use words::{split_words, training_words};
