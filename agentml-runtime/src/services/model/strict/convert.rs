//! Writing a schema in a provider's subset.

use indexmap::IndexSet;
use serde_json::{Map, Value as Json, json};

use super::Subset;
use super::merge::{
    SOMETIMES, alternatives, has_conditions, has_type, item_schemas, list, other_field_schemas,
    target,
};
use super::room::flatten;
use crate::protocol::Offer;

/// Choices that hold together multiply. Past this many alternatives in all, the rest stay open.
const MAX_ALTERNATIVES: usize = 10_000;

pub(super) struct Builder {
    subset: Subset,
    pub(super) definitions: Map<String, Json>,
    /// The schemas that have a definition, which is named after its position here.
    seen: IndexSet<Defined>,
    /// The schemas that are being converted, since the last definition began.
    open: Vec<Json>,
    alternatives: usize,
    pub(super) exact: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Defined {
    /// The target of a `$ref`.
    Target(*const Json),
    /// A field with room for what conditions bring, and its root. Written in place, such fields would multiply.
    Widened(Json, *const Json),
}

impl Builder {
    pub(super) fn new(subset: Subset) -> Self {
        Self {
            subset,
            definitions: Map::new(),
            seen: IndexSet::new(),
            open: Vec::new(),
            alternatives: 0,
            exact: true,
        }
    }

    /// A bare `{"type": "object"}` that the chart never reads stands for no data, and so can be enforced.
    pub(super) fn convert_data(&mut self, offer: &Offer) -> Json {
        let is_bare = |schema: &Json| {
            let mut keywords = schema.as_object().into_iter().flat_map(Map::keys);
            schema["type"] == "object"
                && keywords
                    .all(|it| matches!(it.as_str(), "type" | "title" | "description" | "$schema"))
        };
        if offer.schemas.is_empty() || (!offer.is_read && offer.schemas().all(is_bare)) {
            return closed_object(Map::new());
        }
        any_of(offer.schemas().map(|root| self.convert(root, root)))
    }

    pub(super) fn convert(&mut self, schema: &Json, root: &Json) -> Json {
        if schema.get(SOMETIMES).is_none() {
            return self.convert_in_place(schema, root);
        }
        self.alternatives += 1;
        self.reference(Defined::Widened(schema.clone(), root), schema, root)
    }

    fn convert_in_place(&mut self, schema: &Json, root: &Json) -> Json {
        // A schema that extends one around it would be written out for ever.
        if self.open.contains(schema) || self.alternatives > MAX_ALTERNATIVES {
            self.exact = false;
            return json!({});
        }
        self.open.push(schema.clone());
        let strict = self.convert_new(schema, root);
        self.open.pop();
        strict
    }

    fn convert_new(&mut self, schema: &Json, root: &Json) -> Json {
        if let Some(target) = target(schema, root).filter(|_| !has_own_structure(schema)) {
            return self.reference(Defined::Target(target), target, root);
        }
        if let Some(branches) = alternatives(schema, root).filter(|it| !it.is_empty()) {
            self.alternatives += branches.len();
            return any_of(branches.iter().map(|branch| self.convert(branch, root)));
        }

        let schema = flatten(schema, root);
        let mut strict = schema.clone();
        strict.retain(|keyword, value| self.subset.keeps(keyword, value));
        if let Some(constant) = schema.get("const") {
            strict.insert("enum".into(), json!([constant]));
        }
        if let Some(Json::Array(values)) = strict.get("enum") {
            return self.convert_values(values);
        }
        for (keyword, implied) in
            [("properties", "object"), ("items", "array"), ("prefixItems", "array")]
        {
            if schema.contains_key(keyword) {
                strict.entry("type").or_insert(implied.into());
            }
        }
        self.exact &= strict.contains_key("type");
        if has_type(&strict, "array") {
            // No provider has tuples, so each item may be any of those of one.
            let (first, rest) = item_schemas(&schema);
            let items = first.iter().chain([rest]).filter(|item| **item != false);
            let items: Vec<_> = items.map(|item| self.convert(item, root)).collect();
            let none = items.is_empty().then(|| json!({"type": "null"}));
            strict.insert("items".into(), any_of(items.into_iter().chain(none)));
        }
        if has_type(&strict, "object") {
            self.add_properties(&schema, root, &mut strict);
        }
        strict.into()
    }

    /// Anthropic refuses an `enum` beside a list of types, so each type gets one of its own.
    fn convert_values(&mut self, values: &[Json]) -> Json {
        let mut types: Vec<_> = values.iter().map(type_of).collect();
        types.sort_unstable();
        types.dedup();
        self.exact &= !types.contains(&"object") && !types.contains(&"array");
        any_of(types.into_iter().map(|name| {
            let values: Vec<_> = values.iter().filter(|value| type_of(value) == name).collect();
            match self.subset.lists(values[0]) {
                true => json!({"type": name, "enum": values}),
                false => json!({"type": name}),
            }
        }))
    }

    fn add_properties(
        &mut self,
        schema: &Map<String, Json>,
        root: &Json,
        strict: &mut Map<String, Json>,
    ) {
        let declared = schema.get("properties").and_then(Json::as_object);
        let is_closed = ["additionalProperties", "unevaluatedProperties"]
            .iter()
            .any(|keyword| schema.get(*keyword) == Some(&Json::Bool(false)));
        // Where an object names its fields and has no schema for others, a model needs no others.
        let mut others: Vec<_> =
            other_field_schemas(schema).map(|other| self.convert(other, root)).collect();
        let mut patterns = schema.get("patternProperties").and_then(Json::as_object).into_iter();
        // The schemas that extend such a base have fields that it does not name.
        let is_base = schema.contains_key("discriminator");
        let is_open = patterns.any(|patterns| patterns.values().any(|other| *other == true))
            || ((declared.is_none() || is_base) && !is_closed && others.is_empty());
        if is_open {
            others = vec![true.into()];
        }
        let others = (!others.is_empty()).then(|| any_of(others));
        self.exact &= others.is_none();
        if let (None, Some(others)) = (declared, &others) {
            strict.insert("additionalProperties".into(), others.clone());
            return;
        }
        let required: Vec<_> = list(schema.get("required")).filter_map(Json::as_str).collect();
        let mut fields = Map::new();
        for (name, field) in declared.into_iter().flatten().filter(|(_, field)| **field != false) {
            let field = self.convert(field, root);
            let field = if required.contains(&name.as_str()) || !self.subset.requires_all() {
                field
            } else {
                any_of([field, json!({"type": "null"})])
            };
            fields.insert(name.clone(), field);
        }
        for &name in &required {
            if !fields.contains_key(name) {
                self.exact = false;
                fields.insert(
                    name.into(),
                    others.clone().filter(Json::is_object).unwrap_or(json!({})),
                );
            }
        }
        if let Json::Object(closed) = closed_object(fields) {
            strict.extend(closed.into_iter().filter(|(keyword, _)| keyword != "type"));
        }
        if let Some(Json::Array(names)) =
            strict.get_mut("required").filter(|_| !self.subset.requires_all())
        {
            names.retain(|name| required.iter().any(|it| name == it));
        }
        // A map beside the named fields.
        strict.extend(others.map(|others| ("additionalProperties".to_owned(), others)));
    }

    fn reference(&mut self, defined: Defined, target: &Json, root: &Json) -> Json {
        let (position, is_new) = self.seen.insert_full(defined);
        let name = format!("d{position}");
        // A definition that is still being written refers to itself.
        if !is_new && !self.definitions.contains_key(&name) && self.subset == Subset::Anthropic {
            self.exact = false;
            return json!({});
        }
        if is_new {
            let outer = std::mem::take(&mut self.open);
            let definition = self.convert_in_place(target, root);
            self.open = outer;
            self.definitions.insert(name.clone(), definition);
        }
        json!({"$ref": format!("#/$defs/{name}")})
    }
}

fn has_own_structure(schema: &Json) -> bool {
    ["properties", "patternProperties", "required", "items", "prefixItems", "anyOf", "oneOf"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
        || has_conditions(schema)
}

pub(super) fn any_of(branches: impl IntoIterator<Item = Json>) -> Json {
    let spread = |mut branch: Json| match branch.get_mut("anyOf").map(Json::take) {
        Some(Json::Array(inner)) => inner,
        _ => vec![branch],
    };
    let distinct: IndexSet<_> = branches.into_iter().flat_map(spread).collect();
    let mut branches = Vec::from_iter(distinct);
    if branches.len() == 1 { branches.remove(0) } else { json!({"anyOf": branches}) }
}

pub(super) fn closed_object(fields: Map<String, Json>) -> Json {
    let names: Vec<_> = fields.keys().collect();
    json!({"type": "object", "properties": fields, "required": names, "additionalProperties": false})
}

fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}
