//! Tags and spans. One reading of tags serves IOB1, BIO, BIOES and BILOU, in files and in a model's answers.

use std::ops::Range;

/// An entity: a range of words or of bytes, and its kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span<K = usize> {
    pub range: Range<usize>,
    pub kind: K,
}

/// The tag of a word inside an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag<K> {
    kind: K,
    /// It cannot continue the entity before it.
    opens: bool,
    /// The next word cannot continue its entity.
    closes: bool,
}

impl<'a> Tag<&'a str> {
    /// `Some(None)` is the tag O, and `None` is no tag at all.
    pub fn parse(text: &'a str) -> Option<Option<Self>> {
        if text.eq_ignore_ascii_case("O") {
            return Some(None);
        }
        let (prefix, kind) = text.split_once(['-', '_']).filter(|(_, kind)| !kind.is_empty())?;
        let (opens, closes) = match prefix.to_ascii_uppercase().as_str() {
            "B" => (true, false),
            "I" => (false, false),
            "E" | "L" => (false, true),
            "S" | "U" => (true, true),
            _ => return None,
        };
        Some(Some(Self { kind, opens, closes }))
    }
}

/// The entities, as ranges of words. As in the CoNLL scorer, an I that continues nothing opens an entity.
pub fn spans<K: PartialEq>(tags: impl IntoIterator<Item = Option<Tag<K>>>) -> Vec<Span<K>> {
    let (mut spans, mut is_open) = (Vec::<Span<K>>::new(), false);
    for (word, tag) in tags.into_iter().enumerate() {
        let stays_open = tag.as_ref().is_some_and(|tag| !tag.closes);
        match (tag, spans.last_mut()) {
            (Some(tag), Some(last)) if is_open && !tag.opens && tag.kind == last.kind => last.range.end += 1,
            (Some(tag), _) => spans.push(Span { range: word..word + 1, kind: tag.kind }),
            (None, _) => {}
        }
        is_open = stays_open;
    }
    spans
}

/// A model's labels, read as tags.
#[derive(Clone, Debug)]
pub struct TagSet {
    pub kinds: Vec<String>,
    /// Each class's tag.
    pub tags: Vec<Option<Tag<usize>>>,
}

impl TagSet {
    /// A label with no prefix tags the inside of an entity of that name.
    pub fn new(labels: &[String]) -> Self {
        let mut kinds: Vec<String> = Vec::new();
        let mut number = |Tag { kind, opens, closes }: Tag<&str>| {
            let known = kinds.iter().position(|known| known == kind);
            kinds.extend(known.is_none().then(|| kind.into()));
            Tag { kind: known.unwrap_or(kinds.len() - 1), opens, closes }
        };
        let tags = labels
            .iter()
            .map(|label| Tag::parse(label).unwrap_or(Some(Tag { kind: label, opens: false, closes: false })));
        let tags = tags.map(|tag| tag.map(&mut number)).collect();
        Self { kinds, tags }
    }

    /// The labels that ue trains: O, then B and I of each kind.
    pub fn bio_labels(kinds: &[String]) -> Vec<String> {
        ["O".into()]
            .into_iter()
            .chain(kinds.iter().flat_map(|kind| [format!("B-{kind}"), format!("I-{kind}")]))
            .collect()
    }

    /// The place among those labels of a kind's B, or of its I.
    pub fn bio_class(kind: usize, inside: bool) -> usize {
        1 + 2 * kind + usize::from(inside)
    }

    /// Each word's class among those labels. Words and entities are rising byte ranges.
    pub fn bio_classes(words: &[Range<usize>], entities: &[Span]) -> Vec<usize> {
        let mut classes = vec![0; words.len()];
        for Span { range, kind } in entities {
            let first = words.partition_point(|word| word.end <= range.start);
            for word in (first..words.len()).take_while(|&word| words[word].start < range.end) {
                classes[word] = Self::bio_class(*kind, word > first);
            }
        }
        classes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(tags: &str) -> Vec<Span<&str>> {
        spans(tags.split(' ').map(|tag| Tag::parse(tag).unwrap()))
    }

    #[test]
    fn every_scheme_gives_the_same_entities() {
        let expected =
            [(0..1, "PER"), (1..3, "PER"), (4..5, "LOC"), (5..6, "ORG")].map(|(range, kind)| Span { range, kind });
        for tags in [
            "I-PER B-PER I-PER O I-LOC I-ORG",
            "B-PER B-PER I-PER O B-LOC B-ORG",
            "S-PER B-PER E-PER O S-LOC S-ORG",
            "U-PER I-PER L-PER o u_LOC U-ORG",
        ] {
            assert_eq!(read(tags), expected, "{tags}");
        }
        assert!(["PER", "B-", "X-PER", "0", ""].into_iter().all(|text| Tag::parse(text).is_none()));
    }

    #[test]
    fn spans_survive_a_trip_through_classes() {
        let tags = TagSet::new(&TagSet::bio_labels(&["LOC".into(), "PER".into()]));
        let words: Vec<_> = (0..5).map(|word| word..word + 1).collect();
        for code in 0..5usize.pow(5) {
            let entities = spans((0..5).map(|word| tags.tags[code / 5usize.pow(word) % 5]));
            assert_eq!(
                spans(TagSet::bio_classes(&words, &entities).into_iter().map(|class| tags.tags[class])),
                entities
            );
        }
    }
}
