//! Following references, and gathering what they reach into one schema.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Map, Value as Json, json};

use super::files::{Files, Origin};
use super::walk::{self, Holds};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Document;
use crate::source::{FileId, Sources, Span, Text, is_remote};

const ROOT_REFERENCE: &str = "#";
const MAX_VALUES: usize = 20_000;
const MAX_DEFINITIONS: usize = 1000;

pub(super) struct Bundler<'a> {
    files: &'a mut Files,
    document: &'a Document,
    sources: &'a mut Sources,
    report: &'a mut Report,
    /// The reference that each schema has in the bundle. The root is first.
    references: IndexMap<Origin, String>,
    taken: HashSet<String>,
    /// For each name, how many references have been made from it.
    numbers: HashMap<String, usize>,
    failed: bool,
}

impl<'a> Bundler<'a> {
    pub(super) fn new(
        files: &'a mut Files,
        document: &'a Document,
        sources: &'a mut Sources,
        report: &'a mut Report,
    ) -> Self {
        Self {
            files,
            document,
            sources,
            report,
            references: IndexMap::new(),
            taken: HashSet::new(),
            numbers: HashMap::new(),
            failed: false,
        }
    }

    pub(super) fn origin_of_attribute(&mut self, text: &Text) -> Option<Origin> {
        if text.as_str().starts_with('{') {
            return Some(Origin {
                text: self.files.add_inline(text, self.report)?,
                pointer: String::new(),
            });
        }
        self.follow(text.as_str(), None, &|_| text.span())
    }

    /// What `reference` means in the schema text `within`, or in an attribute of the document.
    fn follow(
        &mut self,
        reference: &str,
        within: Option<usize>,
        place: &dyn Fn(&Files) -> Span,
    ) -> Option<Origin> {
        let (target, fragment) = match (reference.split_once('#'), reference.split_once(":/")) {
            (Some(parts), _) => parts,
            (None, Some((prefix, _))) if !is_remote(reference) && prefix != "file" => {
                reference.split_at(prefix.len() + 1)
            }
            (None, _) => (reference, ""),
        };
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        let base = match within {
            Some(text) if target.is_empty() => Origin { text, pointer: String::new() },
            Some(text) if let Some(pointer) = self.files.texts[text].find("$id", target, "") => {
                Origin { text, pointer }
            }
            _ => Origin {
                text: self.open(target, within, place(self.files))?,
                pointer: String::new(),
            },
        };
        let origin = match &*fragment {
            "" | "/" => Some(base.clone()),
            pointer if pointer.starts_with('/') => Some(base.join(pointer)),
            anchor => self.files.texts[base.text]
                .find("$anchor", anchor, &base.pointer)
                .map(|pointer| Origin { pointer, ..base }),
        };
        if let Some(origin) = origin
            .as_ref()
            .filter(|it| self.files.get(it).is_some_and(|it| it.is_object() || it.is_boolean()))
        {
            return Some(origin.clone());
        }
        let (parent, last) = fragment.rsplit_once('/').unwrap_or_default();
        let siblings = self
            .files
            .get(&base.join(parent))
            .and_then(Json::as_object)
            .into_iter()
            .flat_map(Map::keys);
        self.report
            .error(
                Code::SchemaReference,
                place(self.files),
                format!("`{reference}` does not point to a schema"),
            )
            .suggest(last, siblings.map(String::as_str));
        None
    }

    /// The schema text that `target` names: an import's prefix, or a path.
    fn open(&mut self, target: &str, within: Option<usize>, span: Span) -> Option<usize> {
        let external = within.map(|text| &self.files.texts[text]).filter(|text| !text.is_inline);
        let imports = if external.is_some() { &[][..] } else { &self.document.imports };
        let prefix = if target.is_empty() { "spec" } else { target.trim_end_matches(':') };
        let (path, from, span): (&str, FileId, Span) = match imports
            .iter()
            .rfind(|(name, _)| name == prefix)
        {
            Some((_, path)) => (path.as_str(), self.document.file, path.span()),
            None if external.is_none() && (target.ends_with(':') || !target.contains('.')) => {
                self.report
                    .error(Code::SchemaReference, span, format!("no schema file is imported as `{prefix}`"))
                    .help(format!(r#"add use:{prefix}="FILE.json" to the root element, or write the schema here, starting with `{{`"#))
                    .suggest(prefix, imports.iter().map(|(name, _)| name.as_str()));
                return None;
            }
            None => {
                (target, external.map_or(self.document.file, |text| text.text.span().file), span)
            }
        };
        if is_remote(path) {
            self.report
                .error(Code::SchemaReference, span, format!("`{path}` is not fetched: a build never reads from the network"))
                .help("download the file, keep the copy beside this one, and name it by its relative path");
            return None;
        }
        let literal = self.sources.locate(from, path);
        let decoded = self
            .sources
            .locate(from, &percent_encoding::percent_decode_str(path).decode_utf8_lossy());
        self.files.open(
            if within.is_some() { &decoded } else { &literal },
            span,
            self.sources,
            self.report,
        )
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
            let mut schema = self.files.get(&origin)?.clone();
            self.rewrite(&mut schema, &origin, true);
            drop_zero_fractions(&mut schema);
            values += count_values(&schema);
            if values > MAX_VALUES || self.references.len() > MAX_DEFINITIONS {
                let message = format!(
                    "this schema has more than {MAX_VALUES} values or {MAX_DEFINITIONS} definitions"
                );
                self.report.error(Code::Limit, span, message);
                return None;
            }
            parts.insert(reference.rsplit('/').next().unwrap_or_default().to_owned(), schema);
        }
        let mut json = parts.shift_remove(ROOT_REFERENCE)?;
        if let Json::Object(schema) = &mut json {
            let draft = self.files.texts[root.text].json.get("$schema");
            schema.extend(draft.map(|draft| ("$schema".to_owned(), draft.clone())));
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
        // Definitions come back, under new names, when something refers to them.
        schema.retain(|keyword, _| {
            !matches!(
                keyword.as_str(),
                "$defs" | "definitions" | "components" | "$id" | "$anchor" | "$schema"
            )
        });
        for (keyword, value) in schema.iter_mut() {
            let place = origin.child(keyword);
            let describes_value = describes_value
                && matches!(keyword.as_str(), "properties" | "items" | "additionalProperties");
            match (walk::holds(keyword), value) {
                (_, Json::String(reference)) if keyword == "$ref" => {
                    *reference = self.define(reference, &place)
                }
                _ if matches!(keyword.as_str(), "$dynamicRef" | "$recursiveRef") => {
                    self.report
                        .error(
                            Code::Unsupported,
                            self.files.span(&place),
                            format!("`{keyword}` is not supported"),
                        )
                        .help("use `$ref`");
                    self.failed = true;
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
        // The generated type is a struct or a `Vec`, and whatever is valid must deserialise.
        for (keyword, implied) in [("properties", "object"), ("items", "array")] {
            if describes_value && schema.contains_key(keyword) {
                schema.entry("type").or_insert(implied.into());
            }
        }
        let draft = self.files.texts[origin.text].json["$schema"].as_str();
        if !draft.is_some_and(|draft| draft.contains("draft-04")) {
            modernize_bounds(schema);
        }
        if schema.get("nullable").is_some_and(Json::is_boolean)
            && schema.shift_remove("nullable") == Some(true.into())
        {
            allow_null(schema);
        }
    }

    fn define(&mut self, reference: &str, place: &Origin) -> String {
        if self.references.len() > MAX_DEFINITIONS {
            return ROOT_REFERENCE.to_owned();
        }
        let Some(target) = self.follow(reference, Some(place.text), &|files| files.span(place))
        else {
            self.failed = true;
            return ROOT_REFERENCE.to_owned();
        };
        if let Some(known) = self.references.get(&target) {
            return known.clone();
        }
        let last = target.pointer.rsplit('/').next().filter(|last| !last.is_empty());
        let file = self.sources[self.files.texts[target.text].text.span().file].name();
        let name = last
            .or(file.split('.').next())
            .unwrap_or_default()
            .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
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

/// OpenAPI's `nullable: true`, which JSON Schema does not know.
fn allow_null(schema: &mut Map<String, Json>) {
    let is_plain = !["$ref", "allOf", "anyOf", "oneOf", "const", "enum"]
        .iter()
        .any(|it| schema.contains_key(*it));
    match schema.get_mut("type").filter(|_| is_plain) {
        Some(Json::Array(types)) => {
            types.extend((!types.contains(&json!("null"))).then(|| json!("null")))
        }
        Some(single) if *single != "null" => *single = json!([single, "null"]),
        _ => {
            let mut inner = std::mem::take(schema);
            schema.extend(inner.shift_remove_entry("description"));
            schema.insert("anyOf".to_owned(), json!([inner, {"type": "null"}]));
        }
    }
}

/// OpenAPI 3.0's `exclusiveMinimum: true`, which later drafts write as the bound itself.
fn modernize_bounds(schema: &mut Map<String, Json>) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(flag).is_some_and(Json::is_boolean)
            && schema.contains_key(bound)
            && schema.shift_remove(flag) == Some(true.into())
        {
            let limit = schema.shift_remove(bound);
            schema.extend(limit.map(|limit| (flag.to_owned(), limit)));
        }
    }
}
