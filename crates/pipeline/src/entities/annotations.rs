//! A row's entities as a file gives them: a tag for each token, or spans of characters.

use super::{Span, Tag, spans};
use crate::{Text, error::quoted};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Annotations {
    Spans(Vec<CharacterSpan>),
    Tags(Vec<String>),
}

/// An object or a triple.
#[derive(Deserialize)]
pub struct CharacterSpan {
    start: usize,
    end: usize,
    #[serde(alias = "type", alias = "entity", alias = "entity_group", alias = "tag")]
    label: String,
}

impl Annotations {
    /// The entities of `text` as rising byte ranges. An error is the cause and the remedy.
    pub fn read(json: &str, text: &Text) -> Result<Vec<Span<String>>, String> {
        match serde_json::from_str(json) {
            Ok(Self::Spans(given)) => from_spans(given, &text.first),
            Ok(Self::Tags(tags)) => from_tags(&tags, text),
            Err(_) => {
                Err("entities must be tags such as \"B-PER\", not numbers, or spans with start, end and label.".into())
            }
        }
    }
}

fn from_tags(tags: &[String], text: &Text) -> Result<Vec<Span<String>>, String> {
    let words = text
        .words
        .as_ref()
        .ok_or("there is a list of labels but no `tokens`. Add them, or give one label for a text.")?;
    if words.len() != tags.len() {
        return Err(format!("there are {} tokens but {} tags. Give one tag for each token.", words.len(), tags.len()));
    }
    let parse = |tag| {
        Tag::parse(str::trim(tag)).ok_or_else(|| format!("{} is not a tag. Write O, or such as B-PER.", quoted(tag)))
    };
    let tags = tags.iter().map(String::as_str).map(parse).collect::<Result<Vec<_>, _>>()?;
    let in_bytes = |Span { range, kind }: Span<&str>| Span {
        range: words[range.start].start..words[range.end - 1].end,
        kind: kind.into(),
    };
    Ok(spans(tags).into_iter().map(in_bytes).collect())
}

fn from_spans(mut given: Vec<CharacterSpan>, text: &str) -> Result<Vec<Span<String>>, String> {
    let bytes: Vec<usize> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    given.sort_by_key(|span| span.start);
    let mut entities: Vec<Span<String>> = Vec::new();
    for CharacterSpan { start, end, label } in given {
        let covered = bytes.get(start).zip(bytes.get(end)).and_then(|(&start, &end)| text.get(start..end));
        let covered =
            covered.filter(|covered| !covered.trim().is_empty() && !label.trim().is_empty()).ok_or_else(|| {
                format!(
                    "the span {start} to {end} has no label, or no text among the {} characters. Fix it.",
                    bytes.len() - 1
                )
            })?;
        let first = bytes[end] - covered.trim_start().len();
        if entities.last().is_some_and(|last| last.range.end > first) {
            return Err(format!("the span {start} to {end} overlaps another. Keep one of them."));
        }
        entities.push(Span { range: first..first + covered.trim().len(), kind: label.trim().into() });
    }
    Ok(entities)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_and_spans_in_code_points_agree() {
        let text = Text::from_words(&["🙂", "Zoë", "in", "São", "Paulo"]);
        for json in [
            r#"["O", "B-PER", "O", "B-LOC", "I-LOC"]"#,
            r#"[[9, 18, "LOC"], [2, 5, "PER"]]"#,
            r#"[{"start": 1, "end": 6, "label": "PER", "text": "Zoë"}, {"start": 9, "end": 18, "type": "LOC"}]"#,
        ] {
            let entities = Annotations::read(json, &text).unwrap();
            let found: Vec<_> =
                entities.iter().map(|entity| (&text.first[entity.range.clone()], entity.kind.as_str())).collect();
            assert_eq!(found, [("Zoë", "PER"), ("São Paulo", "LOC")]);
        }
        for (json, expected) in [
            (r#"["O"]"#, "5 tokens but 1 tags"),
            ("[0, 1, 0, 3, 4]", "not numbers"),
            (r#"[[9, 19, "LOC"]]"#, "18 characters"),
            (r#"[[5, 2, "LOC"]]"#, "18 characters"),
            (r#"[[2, 8, "A"], [6, 12, "B"]]"#, "overlaps"),
        ] {
            assert!(Annotations::read(json, &text).unwrap_err().contains(expected), "{json}");
        }
    }
}
