//! Random schemas, in the forms that generators write, each with values that fit it.

use fastrand::Rng;
use serde_json::{Map, Value as Json, json};

const SCHEMAS: u64 = 60;
const VALUES: usize = 5;
const KEYS: [&str; 8] = ["id", "type", "note", "extra", "orderId", "order_id", "größe", "self"];

/// A schema and [`VALUES`] values.
pub(crate) type Sample = (Json, Vec<Json>);

pub(crate) fn samples() -> Vec<Sample> {
    let sample = |seed| {
        let is_draft_7 = seed % 3 == 0;
        let mut generator =
            Generator { rng: Rng::with_seed(seed), definitions: Map::new(), is_draft_7 };
        let (mut schema, values) = generator.object(vec![], 2);
        if !generator.definitions.is_empty() {
            schema["$defs"] = generator.definitions.into();
        }
        if is_draft_7 {
            schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        }
        (schema, values)
    };
    (0..SCHEMAS).map(sample).collect()
}

struct Generator {
    rng: Rng,
    definitions: Map<String, Json>,
    is_draft_7: bool,
}

fn constant(value: Json) -> Sample {
    (json!({"const": value}), vec![value; VALUES])
}

/// The values with the fields of both.
fn joined(one: Vec<Json>, other: Vec<Json>) -> Vec<Json> {
    let fields = |value: Json| value.as_object().cloned().unwrap_or_default();
    one.into_iter()
        .zip(other)
        .map(|(one, other)| fields(one).into_iter().chain(fields(other)).collect())
        .collect()
}

impl Generator {
    fn any(&mut self, depth: usize) -> Sample {
        let Some(depth) = depth.checked_sub(1) else { return self.scalar() };
        match self.rng.usize(..14) {
            0 | 1 => self.scalar(),
            2 => self.object(vec![], depth),
            3 => self.list(depth),
            4 => self.tuple(depth),
            5 => self.map(depth),
            6 | 7 => self.tagged("kind", depth),
            8 => self.keyed(depth),
            9 => self.overlapping(depth),
            10 => self.combined(depth),
            11 => self.recursive(depth),
            12 => {
                let alternatives =
                    vec![self.scalar(), self.list(depth), self.list(0), self.object(vec![], depth)];
                self.choice("anyOf", alternatives)
            }
            _ => {
                let inner = self.any(depth);
                self.defined(inner)
            }
        }
    }

    fn among(&mut self, schema: Json, values: &Json) -> Sample {
        let values = values.as_array().map(Vec::as_slice).unwrap_or_default();
        (schema, (0..VALUES).map(|_| values[self.rng.usize(..values.len())].clone()).collect())
    }

    fn scalar(&mut self) -> Sample {
        let (symbols, mixed) =
            (json!(["<", "<=", "a-b", "a_b", "m", "M"]), json!(["auto", 1, true]));
        let (schema, values) = match self.rng.usize(..8) {
            0 => (json!({"type": "boolean"}), json!([true, false])),
            1 => (json!({"type": "integer", "format": "uint32", "minimum": 0}), json!([0, 7])),
            2 => (json!({"type": "number"}), json!([0.5, -2.25])),
            3 => (json!({"type": "string", "format": "date"}), json!(["2030-01-31"])),
            4 => (json!({"enum": symbols}), symbols),
            5 => (json!({"enum": mixed}), mixed),
            6 => (json!({"type": ["string", "integer"]}), json!(["7", 7])),
            _ => (json!({"type": "string"}), json!(["", "null", "{\"a\": 1}", "</think>"])),
        };
        self.among(schema, &values)
    }

    fn choice(&mut self, keyword: &str, alternatives: Vec<Sample>) -> Sample {
        let pick = |at: usize| alternatives[self.rng.usize(..alternatives.len())].1[at].clone();
        let values = (0..VALUES).map(pick).collect();
        (json!({keyword: Json::from_iter(alternatives.into_iter().map(|it| it.0))}), values)
    }

    fn defined(&mut self, (schema, values): Sample) -> Sample {
        let name = format!("Part{}", self.definitions.len());
        self.definitions.insert(name.clone(), schema);
        (json!({"$ref": format!("#/$defs/{name}")}), values)
    }

    /// An object with these required fields, and some more.
    fn object(&mut self, required: Vec<(&str, Sample)>, depth: usize) -> Sample {
        let mut fields: Vec<_> =
            required.into_iter().map(|(key, field)| (key, field, true)).collect();
        let count = self.rng.usize(1..=3);
        for key in self.rng.choose_multiple(KEYS, count) {
            let (mut field, is_required) = (self.any(depth), self.rng.bool());
            // In an optional field, `null` means that it is absent.
            if is_required && self.rng.bool() {
                field = self.choice(
                    "anyOf",
                    vec![field, (json!({"type": "null"}), vec![Json::Null; VALUES])],
                );
            }
            fields.push((key, field, is_required));
        }
        self.record(fields)
    }

    /// An object with just these fields, each of which may be required.
    fn record(&mut self, fields: Vec<(&str, Sample, bool)>) -> Sample {
        let value = |at: usize| {
            let present =
                fields.iter().filter(|(_, _, is_required)| *is_required || self.rng.bool());
            present.map(|(key, field, _)| (*key, field.1[at].clone())).collect()
        };
        let values = (0..VALUES).map(value).collect();
        let required: Vec<_> = fields.iter().filter(|it| it.2).map(|it| it.0).collect();
        let properties: Json =
            fields.iter().map(|(key, field, _)| (*key, field.0.clone())).collect();
        (json!({"type": "object", "required": required, "properties": properties}), values)
    }

    fn list(&mut self, depth: usize) -> Sample {
        let (items, values) = self.any(depth);
        let lists = (0..VALUES).map(|at| json!(values[at..VALUES.min(at + self.rng.usize(..3))]));
        (json!({"type": "array", "items": items}), lists.collect())
    }

    fn tuple(&mut self, depth: usize) -> Sample {
        let [one, other] = [self.scalar(), self.any(depth)];
        let keyword = if self.is_draft_7 { "items" } else { "prefixItems" };
        let schema =
            json!({"type": "array", keyword: [one.0, other.0], "minItems": 2, "maxItems": 2});
        (schema, one.1.iter().zip(other.1).map(|pair| json!(pair)).collect())
    }

    fn map(&mut self, depth: usize) -> Sample {
        let (inner, values) = self.any(depth);
        let schema = match self.rng.bool() {
            true => json!({"type": "object", "additionalProperties": inner}),
            false => {
                json!({"type": "object", "patternProperties": {"^k.$": inner}, "additionalProperties": false})
            }
        };
        (schema, values.into_iter().map(|value| json!({"k1": value})).collect())
    }

    fn tagged(&mut self, tag: &str, depth: usize) -> Sample {
        let style = self.rng.usize(..5);
        let tags = match style {
            0 => vec![json!(true), json!(false)],
            1 => vec![json!(1), json!(2)],
            _ => vec![json!("card"), json!("cash"), json!("bank")],
        };
        let mut alternatives = Vec::new();
        for value in &tags {
            let (own, values) = constant(value.clone());
            let own = if style == 2 { json!({"type": "string"}) } else { own };
            let alternative = self.object(vec![(tag, (own, values))], depth);
            alternatives.push(if style == 2 { self.defined(alternative) } else { alternative });
        }
        let mapping = tags
            .iter()
            .zip(&alternatives)
            .filter_map(|(tag, it)| Some((tag.as_str()?, it.0["$ref"].clone())));
        let discriminator = json!({"propertyName": tag, "mapping": mapping.collect::<Json>()});
        if style == 3 {
            let inner = alternatives.split_off(1);
            let inner = self.choice("oneOf", inner);
            alternatives.push(self.defined(inner));
        }
        let keyword = if self.rng.bool() { "oneOf" } else { "anyOf" };
        let mut union = self.choice(keyword, alternatives);
        if style == 2 {
            union.0["discriminator"] = discriminator;
        }
        union
    }

    /// As serde writes an enum by default.
    fn keyed(&mut self, depth: usize) -> Sample {
        let mut alternatives =
            vec![constant(json!("Stay")), self.among(json!({"enum": ["Walk"]}), &json!(["Walk"]))];
        for key in ["Walk", "Say"] {
            let inner = self.any(depth);
            let mut alternative = self.record(vec![(key, inner, true)]);
            alternative.0["additionalProperties"] = false.into();
            alternatives.push(alternative);
        }
        self.choice("oneOf", alternatives)
    }

    /// Open objects, of which a value may fit both.
    fn overlapping(&mut self, depth: usize) -> Sample {
        let [common, line, plate] = [self.any(depth), self.scalar(), self.any(depth)];
        let one = self.record(vec![("common", common.clone(), true), ("line", line, false)]);
        let other = self.record(vec![("common", common, true), ("plate", plate, false)]);
        self.choice("anyOf", vec![one, other])
    }

    /// Fields beside a choice, beside another object's, or beside those that a condition brings.
    fn combined(&mut self, depth: usize) -> Sample {
        let [label, zip] = [self.any(depth), self.any(depth)];
        let (mut schema, values) = self.record(vec![("label", label, true)]);
        let more = self.record(vec![("zip", zip, true)]);
        let (keywords, more) = match self.rng.usize(..4) {
            0 => self.tagged("shape", depth),
            1 => (json!({"allOf": [more.0]}), more.1),
            2 => (json!({"if": {"required": ["label"]}, "then": more.0}), more.1),
            _ => {
                let mut post = self.record(vec![("via", constant(json!("post")), true)]);
                post = (json!({"allOf": [post.0, more.0]}), joined(post.1, more.1));
                let pickup = self.record(vec![("via", constant(json!("pickup")), true)]);
                let (one, other) =
                    (self.tagged("pay", 0), self.choice("oneOf", vec![post, pickup]));
                (json!({"allOf": [one.0, other.0]}), joined(one.1, other.1))
            }
        };
        for (keyword, value) in keywords.as_object().into_iter().flatten() {
            schema[keyword] = value.clone();
        }
        (schema, joined(values, more))
    }

    fn recursive(&mut self, depth: usize) -> Sample {
        let (leaf, leaves) = self.any(depth);
        let own = json!({"$ref": format!("#/$defs/Part{}", self.definitions.len())});
        let pair = json!({"type": "object", "required": ["left"], "properties": {"left": own, "right": own}});
        let leaf = json!({"type": "object", "required": ["leaf"], "properties": {"leaf": leaf}});
        let tree =
            |value: Json| json!({"left": {"left": {"leaf": value}, "right": {"leaf": value}}});
        self.defined((json!({"oneOf": [pair, leaf]}), leaves.into_iter().map(tree).collect()))
    }
}
