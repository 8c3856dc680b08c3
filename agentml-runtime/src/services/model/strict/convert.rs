//! Writing a schema in a provider's subset.

use serde_json::{Map, Value as Json, json};

use super::Subset;
use super::merge::{MAX_HOPS, flatten, has_type, list, target};
use crate::protocol::Offer;

pub(super) struct Builder {
    subset: Subset,
    pub(super) definitions: Map<String, Json>,
    /// The targets of `$ref` that have a definition, which is named after its position here.
    seen: Vec<*const Json>,
    /// The schemas that are being converted, since the last definition began.
    open: Vec<Json>,
    pub(super) exact: bool,
}

impl Builder {
    pub(super) fn new(subset: Subset) -> Self {
        Self { subset, definitions: Map::new(), seen: Vec::new(), open: Vec::new(), exact: true }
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
        // A schema that extends one around it would be written out for ever.
        if self.open.contains(schema) {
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
            return self.reference(target, root);
        }
        let schema = flatten(schema, root, MAX_HOPS);
        let branches = schema.get("anyOf").or(schema.get("oneOf")).and_then(Json::as_array);
        if let Some(branches) = branches {
            let mut shared = schema.clone();
            shared.retain(|keyword, _| !matches!(keyword.as_str(), "anyOf" | "oneOf"));
            return any_of(branches.iter().map(|branch| {
                match shared.contains_key("type") || shared.contains_key("properties") {
                    true => self.convert(&json!({"allOf": [branch, shared]}), root),
                    false => self.convert(branch, root),
                }
            }));
        }

        let mut strict = schema.clone();
        strict.retain(|keyword, value| self.subset.keeps(keyword, value));
        if let Some(constant) = schema.get("const") {
            strict.insert("enum".into(), json!([constant]));
        }
        if let Some(Json::Array(values)) = strict.get("enum") {
            let mut types: Vec<_> = values.iter().map(type_of).collect();
            types.sort_unstable();
            types.dedup();
            self.exact &= !types.contains(&"object") && !types.contains(&"array");
            let types = if let [only] = types[..] { json!(only) } else { json!(types) };
            return match values.iter().all(|value| self.subset.lists(value)) {
                true => json!({"type": types, "enum": values}),
                false => json!({"type": types}),
            };
        }
        for (keyword, implied) in [("properties", "object"), ("items", "array")] {
            if schema.contains_key(keyword) {
                strict.entry("type").or_insert(implied.into());
            }
        }
        self.exact &= strict.contains_key("type");
        if has_type(&strict, "array") {
            let items = schema
                .get("items")
                .filter(|items| items.is_object() && !schema.contains_key("prefixItems"));
            strict.insert("items".into(), self.convert(items.unwrap_or(&Json::Bool(true)), root));
        }
        if has_type(&strict, "object") {
            self.add_properties(&schema, root, &mut strict);
        }
        strict.into()
    }

    fn add_properties(
        &mut self,
        schema: &Map<String, Json>,
        root: &Json,
        strict: &mut Map<String, Json>,
    ) {
        let declared = schema.get("properties").and_then(Json::as_object);
        let others = schema.get("additionalProperties");
        if declared.is_none() && others != Some(&Json::Bool(false)) {
            self.exact = false;
            let values =
                others.filter(|others| others.is_object()).map(|values| self.convert(values, root));
            strict.insert("additionalProperties".into(), values.unwrap_or(true.into()));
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
                fields.insert(name.into(), self.convert(others.unwrap_or(&Json::Bool(true)), root));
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
        if let Some(values) = others.filter(|others| others.is_object()) {
            self.exact = false;
            strict.insert("additionalProperties".into(), self.convert(values, root));
        }
    }

    fn reference(&mut self, target: &Json, root: &Json) -> Json {
        let known = self.seen.iter().position(|seen| std::ptr::eq(*seen, target));
        let name = format!("d{}", known.unwrap_or(self.seen.len()));
        // A definition that is still being written refers to itself.
        if known.is_some()
            && !self.definitions.contains_key(&name)
            && self.subset == Subset::Anthropic
        {
            self.exact = false;
            return json!({});
        }
        if known.is_none() {
            self.seen.push(target);
            let outer = std::mem::take(&mut self.open);
            let definition = self.convert(target, root);
            self.open = outer;
            self.definitions.insert(name.clone(), definition);
        }
        json!({"$ref": format!("#/$defs/{name}")})
    }
}

fn has_own_structure(schema: &Json) -> bool {
    ["properties", "required", "items", "anyOf", "oneOf"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
}

pub(super) fn any_of(branches: impl IntoIterator<Item = Json>) -> Json {
    let mut branches: Vec<_> = branches.into_iter().collect();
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
