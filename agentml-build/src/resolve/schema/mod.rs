//! Schemas, from any of their spellings to one checked, self-contained form.

mod bundle;
mod dialect;
mod discriminator;
mod files;
mod identifiers;
pub(crate) mod patterns;
mod references;
pub(crate) mod rust_type;
pub(crate) mod walk;

use std::collections::HashMap;

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::{Map, Value as Json};

use self::bundle::Bundler;
pub(crate) use self::dialect::modernize_bundle;
pub(crate) use self::discriminator::tagged_reference;
use self::files::Files;
pub(crate) use self::files::Origin;
use self::references::Resolver;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Document;
use crate::source::{Sources, Span, Text};

pub(crate) type SchemaId = usize;

pub(crate) struct Schema {
    /// It is in draft 2020-12, and every `$ref` in it is `#` or `#/$defs/NAME`.
    pub(crate) json: Json,
    /// The attribute that first gave it.
    pub(crate) span: Span,
    /// Where the root, under `#`, and each definition were written.
    pub(crate) origins: HashMap<String, Origin>,
    /// `json` with its `x-rust-type`s, if it had any. Only Rust types are made from this, so no model sees them.
    with_rust_types: Option<Json>,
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
        let mut resolver = Resolver { files: &mut self.files, document, sources, report };
        let origin = resolver.origin_of_attribute(text)?;
        if let Some(known) = self.by_origin.get(&origin) {
            return *known;
        }
        let id = Bundler::new(resolver)
            .bundle(&origin, text.span())
            .and_then(|(json, origins)| self.add(json, origins, text.span(), sources, report));
        self.by_origin.insert(origin, id);
        id
    }

    fn add(
        &mut self,
        mut json: Json,
        origins: HashMap<String, Origin>,
        span: Span,
        sources: &Sources,
        report: &mut Report,
    ) -> Option<SchemaId> {
        let place = |pointer: &str| {
            locate(&origins, pointer).map_or(span, |origin| self.files.span(&origin))
        };
        discriminator::untie_bases(&mut json);
        if let Err(reference) = walk::check_progress(&json) {
            report.error(Code::SchemaReference, place(&reference[1..]), "this schema refers to itself, or through too many others, without describing a value");
            return None;
        }
        discriminator::apply_tags(&mut json, &|reference| {
            let origin = origins.get(reference)?;
            Some((&sources[self.files.texts[origin.text].text.span().file].path, &origin.pointer))
        });
        match validator(&json) {
            Ok(validator) => {
                self.all.push(Schema {
                    with_rust_types: rust_type::strip(&mut json),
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
                report_invalid(&error, place(pointer), report);
                None
            }
        }
    }

    /// Has a type generated for every schema, as if none named one of the user's.
    pub(crate) fn forget_rust_types(&mut self) {
        self.all.iter_mut().for_each(|schema| schema.with_rust_types = None);
    }

    /// Adds a schema that the compiler made itself.
    pub(crate) fn add_inferred(&mut self, json: Json, span: Span) -> SchemaId {
        let validator = validator(&json).expect("it is made of keywords that have been checked");
        self.all.push(Schema {
            with_rust_types: None,
            essence: json.clone(),
            json,
            span,
            origins: HashMap::new(),
            validator,
        });
        self.all.len() - 1
    }

    /// Adds a part or a variant of `whole`. Their definitions are the same ones, and so get the same types.
    pub(crate) fn add_derived(&mut self, json: Json, whole: SchemaId) -> SchemaId {
        let definitions = self[whole].origins.iter().filter(|(reference, _)| *reference != "#");
        let origins = definitions.map(|(key, origin)| (key.clone(), origin.clone())).collect();
        let id = self.add_inferred(json, self[whole].span);
        self.all[id].origins = origins;
        id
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
    /// The definition that this schema is, or does nothing but refer to, with its name.
    pub(crate) fn named_definitions(&self) -> impl Iterator<Item = (&Origin, String)> {
        let is_reference = self.json.as_object().is_some_and(|keywords| {
            keywords.keys().all(|it| matches!(&**it, "$ref" | "$defs") || walk::is_annotation(it))
        });
        let references =
            std::iter::once("#").chain(self.json["$ref"].as_str().filter(|_| is_reference));
        references.filter_map(|reference| {
            let origin = self.origins.get(reference)?;
            Some((origin, origin.pointer.rsplit_once('/')?.1.to_owned()))
        })
    }

    /// The form that its Rust type is made from.
    pub(crate) fn for_types(&self) -> &Json {
        self.with_rust_types.as_ref().unwrap_or(&self.json)
    }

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

fn report_invalid(error: &ValidationError<'_>, place: Span, report: &mut Report) {
    const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "object", "array", "null"];
    let is_type = error.instance_path().as_str().ends_with("/type");
    let mut given = walk::each(Some(error.instance())).iter().filter(|_| is_type);
    let stranger = given.find(|name| TYPES.iter().all(|known| name != known));
    let reason = stranger
        .map_or_else(|| error.to_string(), |name| format!("{name} is not the name of a type"));
    let finding = report.error(
        Code::InvalidSchema,
        place,
        format!("this is not a valid JSON Schema: {reason}"),
    );
    match stranger {
        Some(Json::Null) => {
            _ = finding.help("a bare null is a value, in YAML too: write it in quotes, as 'null'")
        }
        Some(name) => {
            finding
                .help(format!("a type is one of: {}", TYPES.join(", ")))
                .suggest(name.as_str().unwrap_or_default(), TYPES);
        }
        None => {}
    }
}

/// `part` of the bundle `root` as a bundle of its own, unless that would hold more than `most` schemas.
pub(crate) fn standalone(part: &Json, root: &Json, most: usize) -> Option<Json> {
    /// The bundler writes no `.` in a name.
    const ROOT: &str = "root.";
    let own = |schema: &Json| match schema {
        Json::Object(keywords) => {
            let own = keywords.iter().filter(|(keyword, _)| *keyword != "$defs");
            own.map(|(keyword, value)| (keyword, value.clone())).collect()
        }
        boolean => serde_json::json!({"allOf": [boolean]}),
    };
    // Only the definitions that it needs, since a bundle has as many parts to validate as it has definitions.
    let mut alone = own(part);
    let (mut definitions, mut pending, mut size) = (Map::new(), vec![alone.clone()], 0);
    while let Some(schema) = pending.pop() {
        size = Some(size + walk::subschemas(&schema).len()).filter(|size| *size <= most)?;
        for reference in walk::references(&schema) {
            let name = reference.strip_prefix("#/$defs/").unwrap_or(ROOT);
            if !definitions.contains_key(name) {
                let definition = own(root.pointer(reference.strip_prefix('#')?)?);
                definitions.insert(name.to_owned(), definition.clone());
                pending.push(definition);
            }
        }
    }
    if !definitions.is_empty() {
        alone["$defs"] = definitions.into();
    }
    walk::change_each(&mut alone, &mut |schema| {
        if let Some(reference) = schema.get_mut("$ref").filter(|it| **it == "#") {
            *reference = format!("#/$defs/{ROOT}").into();
        }
    });
    Some(alone)
}

pub(crate) fn validator_of_part(part: &Json, root: &Json) -> Option<Validator> {
    validator(&standalone(part, root, usize::MAX)?).ok()
}

/// Built with the runtime's options, so that what builds here builds there.
fn validator(json: &Json) -> Result<Validator, ValidationError<'static>> {
    let json = patterns::translated(json);
    let options = || jsonschema::options().offline().should_validate_formats(true);
    let linear = options().with_pattern_options(PatternOptions::regex()).build(&json);
    linear.or_else(|_| options().build(&json))
}
