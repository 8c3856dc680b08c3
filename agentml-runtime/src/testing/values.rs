//! Random values that fit a schema. Each is made by its main keywords, and then validated.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value as Json, json};

use super::guards::Wish;
use crate::services::model::strict::{merge::list, room::flatten};
use crate::value::schema::Schema;

const TRIES: usize = 200;
/// Past this depth a value has only what it must. Past twice it, it is given up.
const LEAN_DEPTH: usize = 4;
const WORDS: [&str; 6] = ["", "yes", "A-17", "Paris", "two words", "Größe \"5\""];

#[derive(Debug)]
pub(super) struct Values {
    pub(super) rng: Xoshiro256PlusPlus,
    /// Values that the chart compares with, which chance alone would seldom hit.
    pub(super) hints: Vec<Json>,
    /// For each transition with a guard that can be taken now, the names of its events and what would pass the guard.
    pub(super) wishes: Vec<(Vec<&'static str>, Vec<Wish>)>,
}

impl Values {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed), hints: Vec::new(), wishes: Vec::new() }
    }

    /// A value that fits one of `schemas`, or `null` if there are none.
    pub(super) fn fitting(&mut self, schemas: &[&Schema]) -> Option<Json> {
        (0..TRIES).find_map(|_| match schemas.choose(&mut self.rng) {
            Some(schema) => Some(self.value(schema.json(), schema.json(), 0))
                .filter(|value| schema.accepts(value)),
            None => Some(Json::Null),
        })
    }

    /// As [`Self::fitting`], for an event. It often passes one of that event's guards.
    pub(super) fn payload(
        &mut self,
        is_event: impl Fn(&str) -> bool,
        schemas: &[&Schema],
    ) -> Option<Json> {
        let mut payload = self.fitting(schemas)?;
        let guards: Vec<_> = self
            .wishes
            .iter()
            .filter(|(events, _)| events.iter().any(|name| is_event(name)))
            .collect();
        let Some((_, wishes)) = guards.choose(&mut self.rng).filter(|_| self.rng.random_bool(0.7))
        else {
            return Some(payload);
        };
        let fits = |payload: &Json| {
            schemas.is_empty() || schemas.iter().any(|schema| schema.accepts(payload))
        };
        // Some are passed over, for the guards that join alternatives and for the payloads that are nearly right.
        let wishes: Vec<_> = wishes.iter().filter(|_| self.rng.random_bool(0.9)).collect();
        // The fields of an optional object may fit only all together.
        let together =
            wishes.iter().try_fold(payload.clone(), |payload, wish| wish.granted(&payload));
        if let Some(together) = together.filter(fits) {
            return Some(together);
        }
        for wish in wishes {
            payload = wish.granted(&payload).filter(fits).unwrap_or(payload);
        }
        Some(payload)
    }

    pub(super) fn text(&mut self) -> String {
        let hinted = self.hints.iter().filter_map(Json::as_str);
        WORDS
            .into_iter()
            .chain(hinted)
            .collect::<Vec<_>>()
            .choose(&mut self.rng)
            .copied()
            .unwrap_or_default()
            .to_owned()
    }

    fn value(&mut self, schema: &Json, root: &Json, depth: usize) -> Json {
        let mut schema = flatten(schema, root);
        if depth > 2 * LEAN_DEPTH {
            return Json::Null;
        }
        if let Some(branches) =
            schema.shift_remove("oneOf").or_else(|| schema.shift_remove("anyOf"))
        {
            let branch = self.pick(Some(&branches));
            return self.value(&json!({"allOf": [branch, schema]}), root, depth + 1);
        }
        let example = self.pick(schema.get("examples")).filter(|_| self.rng.random());
        if let Some(value) =
            schema.get("const").cloned().or_else(|| self.pick(schema.get("enum"))).or(example)
        {
            return value;
        }
        let implied = if schema.contains_key("properties") || schema.contains_key("required") {
            "object"
        } else {
            "string"
        };
        match self
            .pick(schema.get("type"))
            .as_ref()
            .or(schema.get("type"))
            .and_then(Json::as_str)
            .unwrap_or(implied)
        {
            "null" => Json::Null,
            "boolean" => self.rng.random::<bool>().into(),
            "integer" => (self.number(&schema).round() as i64).into(),
            "number" => self.number(&schema).into(),
            "array" => self.array(&schema, root, depth),
            "object" => self.object(&schema, root, depth),
            _ => self.string(&schema).into(),
        }
    }

    fn pick(&mut self, choices: Option<&Json>) -> Option<Json> {
        choices?.as_array()?.choose(&mut self.rng).cloned()
    }

    fn number(&mut self, schema: &Map<String, Json>) -> f64 {
        let bound = |keywords: [&str; 2]| {
            keywords.iter().find_map(|keyword| schema.get(*keyword)?.as_f64())
        };
        let (low, high) =
            (bound(["minimum", "exclusiveMinimum"]), bound(["maximum", "exclusiveMaximum"]));
        let low = low.unwrap_or(high.map_or(0.0, |high| high.min(100.0) - 100.0));
        let high = high.unwrap_or(low + 100.0);
        let hinted = self
            .hints
            .iter()
            .filter_map(Json::as_f64)
            .flat_map(|hint| [hint - 1.0, hint, hint + 1.0]);
        let between = low + (high - low) * self.rng.random::<f64>();
        let number = hinted
            .chain([low, high])
            .collect::<Vec<_>>()
            .choose(&mut self.rng)
            .copied()
            .filter(|_| self.rng.random_bool(0.7))
            .unwrap_or(between);
        schema
            .get("multipleOf")
            .and_then(Json::as_f64)
            .map_or(number, |step| (number / step).round() * step)
    }

    fn string(&mut self, schema: &Map<String, Json>) -> String {
        let shortest = size(schema, "minLength").unwrap_or(0);
        let pattern = schema.get("pattern").and_then(Json::as_str).map(|pattern| {
            pattern
                .trim_start_matches('^')
                .trim_end_matches('$')
                .replace(r"\d", "[0-9]")
                .replace(r"\w", "[A-Za-z0-9_]")
        });
        if let Some(pattern) = pattern
            .and_then(|pattern| rand_regex::Regex::compile(&pattern, shortest as u32 + 8).ok())
            .filter(rand_regex::Regex::is_utf8)
        {
            return self.rng.sample(&pattern);
        }
        let (month, day) = (self.rng.random_range(1..=12), self.rng.random_range(1..=28));
        match schema.get("format").and_then(Json::as_str).unwrap_or_default() {
            "date-time" => format!("2030-{month:02}-{day:02}T19:30:00+01:00"),
            "date" => format!("2030-{month:02}-{day:02}"),
            "time" => format!("{month:02}:{day:02}:00Z"),
            "duration" => format!("P{day}D"),
            "email" | "idn-email" => format!("user{day}@example.com"),
            "hostname" | "idn-hostname" => format!("host{day}.example.com"),
            "uri" | "iri" | "uri-reference" | "iri-reference" => {
                format!("https://example.com/{day}")
            }
            "ipv4" => format!("192.0.2.{day}"),
            "ipv6" => format!("2001:db8::{day}"),
            "uuid" => format!("00000000-0000-4000-8000-{:012x}", self.rng.random::<u32>()),
            _ => {
                let word = self.text();
                let length = word
                    .chars()
                    .count()
                    .min(size(schema, "maxLength").unwrap_or(usize::MAX))
                    .max(shortest);
                word.chars().chain(std::iter::repeat('x')).take(length).collect()
            }
        }
    }

    fn array(&mut self, schema: &Map<String, Json>, root: &Json, depth: usize) -> Json {
        let leading: Vec<_> = list(schema.get("prefixItems")).collect();
        let more = if depth < LEAN_DEPTH { self.rng.random_range(0..3) } else { 0 };
        let count = (size(schema, "minItems").unwrap_or(leading.len()) + more)
            .min(size(schema, "maxItems").unwrap_or(usize::MAX));
        let rest = schema.get("items").or(schema.get("contains")).unwrap_or(&Json::Bool(true));
        (0..count)
            .map(|index| self.value(leading.get(index).copied().unwrap_or(rest), root, depth + 1))
            .collect()
    }

    fn object(&mut self, schema: &Map<String, Json>, root: &Json, depth: usize) -> Json {
        let mut fields =
            schema.get("properties").and_then(Json::as_object).cloned().unwrap_or_default();
        let required: Vec<_> = list(schema.get("required")).filter_map(Json::as_str).collect();
        fields.retain(|name, _| {
            required.contains(&name.as_str()) || (depth < LEAN_DEPTH && self.rng.random())
        });
        for name in required {
            fields.entry(name).or_insert(true.into());
        }
        fields
            .into_iter()
            .map(|(name, field)| (name, self.value(&field, root, depth + 1)))
            .collect()
    }
}

fn size(schema: &Map<String, Json>, keyword: &str) -> Option<usize> {
    schema.get(keyword)?.as_u64()?.try_into().ok()
}
