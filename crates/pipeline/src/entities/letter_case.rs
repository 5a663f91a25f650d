//! What letter case says about a predicted entity. An uncased model, such as the default one, never sees it, and many of
//! its errors show there: a name in lower case, or one that stops short of the next capitalised word.

use std::ops::Range;

/// The log-odds of the model's own doubt, then three signs from the case.
pub const CUES: usize = 4;

/// Judges the entities of one text.
pub struct LetterCase<'a> {
    text: &'a str,
    words: &'a [Range<usize>],
    /// In a text that is all in one case, case says nothing.
    is_mixed: bool,
}

impl<'a> LetterCase<'a> {
    pub fn new(text: &'a str, words: &'a [Range<usize>]) -> Self {
        Self { text, words, is_mixed: text.contains(char::is_uppercase) && text.contains(char::is_lowercase) }
    }

    /// `entity` is a byte range of whole words.
    pub fn cues(&self, entity: &Range<usize>, doubt: f64) -> [f64; CUES] {
        let [first, after] = [entity.start, entity.end].map(|at| self.words.partition_point(|word| word.start < at));
        let capital = |word: usize| {
            self.words.get(word).is_some_and(|word| self.text[word.clone()].starts_with(char::is_uppercase))
        };
        // A text's first word has its capital anyway.
        let signs =
            [!capital(first), !capital(after.saturating_sub(1)), (first > 1 && capital(first - 1)) || capital(after)];
        let ([first, last, beside], doubt) =
            (signs.map(|sign| f64::from(sign && self.is_mixed)), doubt.clamp(1e-15, 1.0 - 1e-15));
        [(doubt / (1.0 - doubt)).ln(), first, last, beside]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Text;

    #[test]
    fn only_mixed_case_gives_signs() {
        let cues = |text: &str, entity| LetterCase::new(text, &Text::from(text).words()).cues(&entity, 0.5);
        assert_eq!(cues("Then Anna left", 5..9), [0.0; 4]);
        assert_eq!(cues("We saw Anna Berg", 7..11), [0.0, 0.0, 0.0, 1.0]);
        assert_eq!(cues("We saw Anna leave", 7..17), [0.0, 0.0, 1.0, 0.0]);
        assert_eq!([cues("we saw anna berg", 7..11), cues("WE SAW ANNA BERG", 7..11)], [[0.0; 4]; 2]);
    }
}
