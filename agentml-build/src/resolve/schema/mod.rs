//! Schemas, from any of their spellings to one checked, self-contained form.

mod bundle;
mod files;
pub(crate) mod walk;

use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::{Map, Value as Json};

use self::bundle::Bundler;
use self::files::Files;
pub(crate) use self::files::Origin;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Document;
use crate::source::{Sources, Span, Text};

pub(crate) type SchemaId = usize;

pub(crate) struct Schema {
    /// Every `$ref` in it is `#` or `#/$defs/NAME`.
    pub(crate) json: Json,
    /// The attribute that first gave it.
    pub(crate) span: Span,
    /// Where the root, under `#`, and each definition were written.
    pub(crate) origins: HashMap<String, Origin>,
    validator: Validator,
    /// `json` without annotations.
    essence: Json,
}

#[derive(Default)]
pub(crate) struct Schemas {
    files: Files,
    all: Vec<Schema>,
    by_origin: HashMap<Origin, Option<SchemaId>>,
}

impl Schemas {
    /// The schema that an attribute of `document` holds or refers to.
    pub(super) fn load(
        &mut self,
        text: &Text,
        document: &Document,
        sources: &mut Sources,
        report: &mut Report,
    ) -> Option<SchemaId> {
        let mut bundler = Bundler::new(&mut self.files, document, sources, report);
        let origin = bundler.origin_of_attribute(text)?;
        if let Some(known) = self.by_origin.get(&origin) {
            return *known;
        }
        let id = bundler
            .bundle(&origin, text.span())
            .and_then(|(json, origins)| self.add(json, origins, text.span(), report));
        self.by_origin.insert(origin, id);
        id
    }

    fn add(
        &mut self,
        json: Json,
        origins: HashMap<String, Origin>,
        span: Span,
        report: &mut Report,
    ) -> Option<SchemaId> {
        let place = |pointer: &str| {
            locate(&origins, pointer).map_or(span, |origin| self.files.span(&origin))
        };
        if let Err(reference) = walk::check_progress(&json) {
            report.error(Code::SchemaReference, place(&reference[1..]), "this schema refers to itself, or through too many others, without describing a value");
            return None;
        }
        match validator(&json) {
            Ok(validator) => {
                self.all.push(Schema {
                    essence: walk::without_annotations(&json),
                    json,
                    span,
                    origins,
                    validator,
                });
                Some(self.all.len() - 1)
            }
            Err(error) => {
                let pointer = error.instance_path().as_str();
                let finding = report.error(
                    Code::InvalidSchema,
                    place(pointer),
                    format!("this is not a valid JSON Schema: {error}"),
                );
                if let Some(given) =
                    error.instance().as_str().filter(|_| pointer.ends_with("/type"))
                {
                    let types =
                        ["string", "integer", "number", "boolean", "object", "array", "null"];
                    finding
                        .help(format!("a type is one of: {}", types.join(", ")))
                        .suggest(given, types);
                }
                None
            }
        }
    }

    /// Adds a schema that the compiler made itself.
    pub(crate) fn add_inferred(&mut self, json: Json, span: Span) -> SchemaId {
        let validator = validator(&json)
            .expect("an inferred schema uses only `type`, `properties` and `required`");
        self.all.push(Schema {
            essence: json.clone(),
            json,
            span,
            origins: HashMap::new(),
            validator,
        });
        self.all.len() - 1
    }

    /// Where the part of a schema at `pointer` was written.
    pub(crate) fn place(&self, id: SchemaId, pointer: &str) -> Span {
        locate(&self[id].origins, pointer).map_or(self[id].span, |origin| self.files.span(&origin))
    }

    /// Where the key of that part was written.
    pub(crate) fn place_of_key(&self, id: SchemaId, pointer: &str) -> Span {
        locate(&self[id].origins, pointer)
            .map_or(self[id].span, |origin| self.files.spans(&origin).0)
    }

    /// Whether two schemas differ at most in annotations.
    pub(crate) fn are_alike(&self, one: SchemaId, other: SchemaId) -> bool {
        self[one].essence == self[other].essence
    }

    pub(crate) fn accepts(&self, id: SchemaId, value: &Json) -> bool {
        self[id].validator.is_valid(value)
    }

    /// The first reason why `value` does not fit, if it does not.
    pub(crate) fn objection(&self, id: SchemaId, value: &Json) -> Option<String> {
        self[id].validator.validate(value).err().map(|error| error.to_string())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Schema> {
        self.all.iter()
    }
}

impl std::ops::Index<SchemaId> for Schemas {
    type Output = Schema;

    fn index(&self, id: SchemaId) -> &Schema {
        &self.all[id]
    }
}

impl Schema {
    pub(crate) fn description(&self) -> Option<&str> {
        walk::description(&self.json, &self.json)
    }
}

/// Where the part at `pointer` of a bundle came from.
fn locate(origins: &HashMap<String, Origin>, pointer: &str) -> Option<Origin> {
    let definition_end = pointer.match_indices('/').nth(2).map_or(pointer.len(), |(at, _)| at);
    let (definition, rest) = pointer.split_at(definition_end);
    match origins.get(&format!("#{definition}")) {
        Some(origin) => Some(origin.join(rest)),
        None => Some(origins.get("#")?.join(pointer)),
    }
}

/// A validator for `part` of the bundle `root`, unless it refers to the bundle's root.
pub(crate) fn validator_of_part(part: &Json, root: &Json) -> Option<Validator> {
    let own = part.as_object()?.iter().filter(|(keyword, _)| *keyword != "$defs");
    let mut alone: Map<_, _> =
        own.map(|(keyword, value)| (keyword.clone(), value.clone())).collect();
    // Only the definitions that it needs, since a bundle has as many parts to validate as it has definitions.
    let (mut definitions, mut pending) = (Map::new(), vec![Json::Object(alone.clone())]);
    while let Some(schema) = pending.pop() {
        for reference in walk::references(&schema) {
            let name = reference.strip_prefix("#/$defs/")?;
            if !definitions.contains_key(name) {
                let definition = root.get("$defs")?.get(name)?;
                definitions.insert(name.to_owned(), definition.clone());
                pending.push(definition.clone());
            }
        }
    }
    alone.insert("$defs".to_owned(), definitions.into());
    alone.extend(root.get("$schema").map(|draft| ("$schema".to_owned(), draft.clone())));
    validator(&alone.into()).ok()
}

/// Built with the runtime's options, so that what builds here builds there.
fn validator(json: &Json) -> Result<Validator, jsonschema::ValidationError<'static>> {
    jsonschema::options().offline().should_validate_formats(true).build(json)
}
