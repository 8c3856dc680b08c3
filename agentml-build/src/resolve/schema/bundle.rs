//! Gathering all that a schema refers to into one schema.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Map, Value as Json, json};

use super::dialect;
use super::files::Origin;
use super::references::Resolver;
use super::rust_type::{self, Malformed, RustPath};
use super::walk::{self, Holds};
use crate::diagnostic::Code;
use crate::source::Span;

const ROOT_REFERENCE: &str = "#";
const MAX_VALUES: usize = 20_000;
const MAX_DEFINITIONS: usize = 1000;
/// What only serves to find a schema. Definitions come back, under new names, when something refers to them.
const SCAFFOLDING: [&str; 9] = [
    "$defs",
    "definitions",
    "components",
    "$id",
    "$anchor",
    "$dynamicAnchor",
    "$recursiveAnchor",
    "$schema",
    "$vocabulary",
];

pub(super) struct Bundler<'a> {
    resolver: Resolver<'a>,
    /// The reference that each schema has in the bundle. The root is first.
    references: IndexMap<Origin, String>,
    taken: HashSet<String>,
    /// For each name, how many references have been made from it.
    numbers: HashMap<String, usize>,
    failed: bool,
}

impl<'a> Bundler<'a> {
    pub(super) fn new(resolver: Resolver<'a>) -> Self {
        Self {
            resolver,
            references: IndexMap::new(),
            taken: HashSet::new(),
            numbers: HashMap::new(),
            failed: false,
        }
    }

    /// The schema at `root` with all that it refers to, and where each part came from.
    pub(super) fn bundle(
        mut self,
        root: &Origin,
        span: Span,
    ) -> Option<(Json, HashMap<String, Origin>)> {
        self.references.insert(root.clone(), ROOT_REFERENCE.to_owned());
        let (mut parts, mut values) = (Map::new(), 0);
        while let Some((origin, reference)) =
            self.references.get_index(parts.len()).map(|(it, name)| (it.clone(), name.clone()))
        {
            let mut schema = self.resolver.files.get(&origin)?.clone();
            self.rewrite(&mut schema, &origin, true);
            drop_zero_fractions(&mut schema);
            values += count_values(&schema);
            if values > MAX_VALUES || self.references.len() > MAX_DEFINITIONS {
                let message = format!(
                    "this schema has more than {MAX_VALUES} values or {MAX_DEFINITIONS} definitions"
                );
                self.resolver.report.error(Code::Limit, span, message);
                return None;
            }
            parts.insert(reference.rsplit('/').next().unwrap_or_default().to_owned(), schema);
        }
        let mut json = parts.shift_remove(ROOT_REFERENCE)?;
        if let Json::Object(schema) = &mut json {
            schema.extend((!parts.is_empty()).then(|| ("$defs".to_owned(), parts.into())));
        }
        (!self.failed).then(|| {
            (
                json,
                self.references
                    .into_iter()
                    .map(|(origin, reference)| (reference, origin))
                    .collect(),
            )
        })
    }

    /// `describes_value` is false inside `if`, `not` and the like, where a schema only tests one.
    fn rewrite(&mut self, json: &mut Json, origin: &Origin, describes_value: bool) {
        let Json::Object(schema) = json else { return };
        let origin = &self.resolver.files.descended(origin);
        schema.retain(|keyword, _| !SCAFFOLDING.contains(&keyword.as_str()));
        self.drop_beside_reference(schema, origin);
        self.check_rust_type(schema, origin);
        for (keyword, value) in schema.iter_mut() {
            let place = origin.child(keyword);
            let describes_value = describes_value
                && matches!(keyword.as_str(), "properties" | "items" | "additionalProperties");
            match (walk::holds(keyword), value) {
                (_, Json::String(reference))
                    if matches!(keyword.as_str(), "$ref" | "$dynamicRef" | "$recursiveRef") =>
                {
                    *reference = self.define(keyword, reference, &place)
                }
                (Holds::Schemas, Json::Array(items)) => {
                    for (index, item) in items.iter_mut().enumerate() {
                        self.rewrite(item, &place.child(&index.to_string()), describes_value);
                    }
                }
                (Holds::Schemas, inner) => self.rewrite(inner, &place, describes_value),
                (Holds::NamedSchemas, Json::Object(named)) => {
                    named.iter_mut().for_each(|(name, inner)| {
                        self.rewrite(inner, &place.child(name), describes_value)
                    });
                }
                _ => {}
            }
        }
        // What a dynamic reference leads to is known by now.
        for keyword in ["$dynamicRef", "$recursiveRef"] {
            let Some(reference) = schema.shift_remove(keyword) else { continue };
            if !schema.contains_key("$ref") {
                schema.insert("$ref".to_owned(), reference);
            } else if let Json::Array(parts) = schema.entry("allOf").or_insert(json!([])) {
                parts.push(json!({"$ref": reference}));
            }
        }
        // The generated type is a struct or a `Vec`, and whatever is valid must deserialise.
        for (keyword, implied) in [("properties", "object"), ("items", "array")] {
            if describes_value && schema.contains_key(keyword) {
                schema.entry("type").or_insert(implied.into());
            }
        }
        dialect::modernize(schema);
    }

    /// Does as the drafts up to 7 say, and warns of it, since few authors know.
    fn drop_beside_reference(&mut self, schema: &mut Map<String, Json>, origin: &Origin) {
        let Resolver { files, report, .. } = &mut self.resolver;
        let draft = files.texts[origin.text].identifiers().around(&origin.pointer).draft;
        if !dialect::is_lone_reference(schema, draft) {
            return;
        }
        schema.retain(|keyword, _| {
            let stays = dialect::stays_beside_reference(keyword);
            if !stays && draft.is_known_keyword(keyword) && !matches!(&**keyword, "type" | "id") {
                let message = format!("in this draft, `{keyword}` beside a `$ref` checks nothing");
                report
                    .warning(Code::UnknownKeyword, files.spans(&origin.child(keyword)).0, message)
                    .help(r#"put the reference in an `allOf`, as "allOf": [{"$ref": …}]"#);
            }
            stays
        });
    }

    /// Leaves `x-rust-type` only if it is well formed, and with a reference for each of its `parameters`.
    fn check_rust_type(&mut self, schema: &mut Map<String, Json>, origin: &Origin) {
        let Some(value) = schema.get_mut(rust_type::KEYWORD) else { return };
        let place = origin.child(rust_type::KEYWORD);
        let name = match RustPath::of(value) {
            Ok(path) => path.rest.last().map(ToString::to_string).unwrap_or_default(),
            Err(Malformed { key, message, help }) => {
                let stranger = key.filter(|key| !rust_type::KEYS.contains(key));
                let Resolver { files, report, .. } = &mut self.resolver;
                let (of_key, of_value) =
                    files.spans(&key.map_or(place.clone(), |key| place.child(key)));
                let span = if stranger.is_some() { of_key } else { of_value };
                let finding = report.error(Code::InvalidSchema, span, message).help(help);
                if let Some(stranger) = stranger {
                    finding.suggest(stranger, rust_type::KEYS);
                }
                schema.shift_remove(rust_type::KEYWORD);
                return;
            }
        };
        let parameters = value.get_mut("parameters").and_then(Json::as_array_mut);
        for (index, parameter) in parameters.into_iter().flatten().enumerate() {
            let place = place.child("parameters").child(&index.to_string());
            let is_lone = parameter.as_object().is_some_and(|keywords| keywords.len() == 1);
            let reference = match parameter["$ref"].as_str().filter(|_| is_lone) {
                Some(reference) => self.define("$ref", reference, &place.child("$ref")),
                // As a definition it is checked like any other schema.
                None => self.reference_to(place, &format!("{name}Parameter")),
            };
            *parameter = json!({"$ref": reference});
        }
    }

    fn define(&mut self, keyword: &str, reference: &str, place: &Origin) -> String {
        if self.references.len() > MAX_DEFINITIONS {
            return ROOT_REFERENCE.to_owned();
        }
        let Some(target) = self.resolver.follow(keyword, reference, place) else {
            self.failed = true;
            return ROOT_REFERENCE.to_owned();
        };
        let last = target.pointer.rsplit('/').next().filter(|last| !last.is_empty());
        let text = &self.resolver.files.texts[target.text];
        let file = match target.is_standard {
            true => "JsonSchema".to_owned(),
            false => self.resolver.sources[text.text.span().file].name(),
        };
        let name = last.or(file.split('.').next()).unwrap_or_default().to_owned();
        self.reference_to(target, &name)
    }

    /// Adds `target` to the bundle, as a definition with much this name, unless it is there.
    fn reference_to(&mut self, target: Origin, name: &str) -> String {
        if let Some(known) = self.references.get(&target) {
            return known.clone();
        }
        let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let number = self.numbers.entry(name.clone()).or_default();
        let reference = loop {
            *number += 1;
            let suffix = if *number == 1 { String::new() } else { number.to_string() };
            let reference = format!("#/$defs/{name}{suffix}");
            if self.taken.insert(reference.clone()) {
                break reference;
            }
        };
        self.references.insert(target, reference.clone());
        reference
    }
}

/// `20.0` is the integer 20 to JSON Schema, and some programs save it so.
fn drop_zero_fractions(json: &mut Json) {
    match json {
        Json::Number(number) => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 2f64.powi(53));
            *number = whole.map_or_else(|| number.clone(), |it| (it as i64).into());
        }
        Json::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Json::Object(object) => object.values_mut().for_each(drop_zero_fractions),
        _ => {}
    }
}

fn count_values(json: &Json) -> usize {
    1 + match json {
        Json::Array(items) => items.iter().map(count_values).sum(),
        Json::Object(object) => object.values().map(count_values).sum(),
        _ => 0,
    }
}
