//! Reading YAML with its numbers as they were typed, since `007` and `1.10` may be codes.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

/// Reads the text that this value came from again, and gives the same value with each number as its spelling.
#[derive(Clone, Copy)]
pub(super) struct Spelt<'a>(pub(super) &'a Json);

impl<'de> DeserializeSeed<'de> for Spelt<'_> {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        match self.0 {
            Json::Number(_) => String::deserialize(deserializer).map(Json::String),
            Json::Array(_) => deserializer.deserialize_seq(self),
            Json::Object(_) => deserializer.deserialize_map(self),
            other => IgnoredAny::deserialize(deserializer).map(|_| other.clone()),
        }
    }
}

impl<'de> Visitor<'de> for Spelt<'_> {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what was read the first time")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(Spelt(&self.0[items.len()]))? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let mut fields = serde_json::Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let known = self
                .0
                .get(&key)
                .ok_or_else(|| Error::custom(format!("put the key `{key}` in quotes")))?;
            fields.insert(key, access.next_value_seed(Spelt(known))?);
        }
        Ok(fields.into())
    }
}

/// `value`, in which a number that JSON could not spell that way, such as `01234` or `0x1F`, is the text that was typed.
pub(super) fn with_codes_as_text(value: &Json, spelt: &Json) -> Json {
    match (value, spelt) {
        (Json::Number(_), Json::String(text)) if text.parse::<serde_json::Number>().is_err() => {
            spelt.clone()
        }
        (Json::Array(items), _) => items
            .iter()
            .enumerate()
            .map(|(at, item)| with_codes_as_text(item, &spelt[at]))
            .collect(),
        (Json::Object(fields), _) => fields
            .iter()
            .map(|(key, field)| (key, with_codes_as_text(field, &spelt[key])))
            .collect(),
        _ => value.clone(),
    }
}
