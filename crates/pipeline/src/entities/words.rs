//! Cuts a text into the words that get tags.

use super::Span;
use crate::Text;
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;

/// The words and punctuation marks of part of a text, by Unicode's rules. A possessive "'s" is a word of its own, since
/// it is no part of a name.
pub fn split_words(text: &str, part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let pieces = text[part.clone()].split_word_bound_indices().filter(|(_, piece)| !piece.trim().is_empty());
    pieces.flat_map(move |(at, piece)| {
        let stem = ["'s", "’s", "'S", "’S"].iter().find_map(|suffix| piece.strip_suffix(suffix)).unwrap_or(piece);
        let [start, middle, end] = [0, stem.len(), piece.len()].map(|offset| part.start + at + offset);
        [start..middle, middle..end].into_iter().filter(|word| !word.is_empty())
    })
}

/// A text's words, cut again wherever [`split_words`] would and at the edges of its entities. A model trained on "U.S."
/// or "Anglo-French" as one word would otherwise meet their later pieces for the first time in raw text.
pub fn training_words<K>(text: &Text, entities: &[Span<K>]) -> Vec<Range<usize>> {
    let edges: Vec<usize> = entities.iter().flat_map(|entity| [entity.range.start, entity.range.end]).collect();
    let mut words = Vec::new();
    for word in text.words().iter().flat_map(|word| split_words(&text.first, word.clone())) {
        let inside =
            edges[edges.partition_point(|&edge| edge <= word.start)..].iter().take_while(|&&edge| edge < word.end);
        let cuts: Vec<usize> = [word.start].into_iter().chain(inside.copied()).chain([word.end]).collect();
        words.extend(cuts.windows(2).map(|ends| ends[0]..ends[1]).filter(|word| !word.is_empty()));
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_cut_at_punctuation_possessives_and_entity_edges() {
        let text = Text::from("Zoë's  U.S. trip, 東京 preBonn");
        let words =
            |ranges: &[Range<usize>]| ranges.iter().map(|word| &text.first[word.clone()]).collect::<Vec<_>>().join("|");
        assert_eq!(words(&text.words()), "Zoë|'s|U.S|.|trip|,|東|京|preBonn");
        let bonn = Span { range: text.first.len() - 4..text.first.len(), kind: () };
        assert!(words(&training_words(&text, &[bonn])).ends_with("京|pre|Bonn"));
    }
}
