//! JSON Lines. Values that are not strings are carried as they were written, so no number is rounded.

use super::{Cell, Row, lines::Lines};
use crate::{Result, error::quoted};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::collections::HashSet;

pub fn next(lines: &mut Lines) -> Result<Option<Row>> {
    let Some(line) = lines.next_with_text()? else { return Ok(None) };
    match serde_json::from_str(&line.text) {
        Ok(Object { names, cells }) => Ok(Some(Row { line: line.number, names: names.into(), cells })),
        Err(error) => {
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            Err(lines
                .error(line.number, format!("is not a JSON object ({cause}). Write one whole object on each line.")))
        }
    }
}

#[derive(Default)]
struct Object {
    names: Vec<String>,
    cells: Vec<Cell>,
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<Self, E> {
        Err(E::custom("it is a bare string"))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            if !seen.insert(name.clone()) {
                return Err(Error::custom(format!("{} appears twice", quoted(&name))));
            }
            self.names.push(name);
            self.cells
                .push(serde_json::from_str(value.get()).map_or_else(|_| Cell::Json(value.to_owned()), Cell::Text));
        }
        Ok(self)
    }
}
