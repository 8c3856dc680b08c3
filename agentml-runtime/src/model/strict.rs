//! The strict form of a schema, which servers and decoders can enforce, and the way back from it.

use serde_json::{Map, Value as Json, json};

use super::{Expects, Request};

/// The key under which [`StrictSchema::in_object`] puts the reply.
const WRAPPER: &str = "reply";
const KEPT_KEYWORDS: [&str; 9] = [
    "type",
    "enum",
    "minimum",
    "maximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "exclusiveMinimum",
    "exclusiveMaximum",
];
const KEPT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
/// How far `$ref` and `allOf` are followed in one place. The compiler refuses longer chains.
const MAX_HOPS: usize = 64;

/// The schema of a whole reply, with objects closed, every field required and optional ones nullable.
///
/// It may allow more than the original does. What it leaves out stays in the prefix, and the machine
/// validates against the original.
#[derive(Debug, Clone)]
pub struct StrictSchema {
    json: Json,
    expects: Expects,
    exact: bool,
    wrapped: bool,
}

impl StrictSchema {
    /// The schema for a reply to `request`, unless it asks for plain text.
    pub fn new(request: &Request) -> Option<Self> {
        let mut builder =
            Builder { definitions: Map::new(), seen: Vec::new(), open: Vec::new(), exact: true };
        let mut json = match &request.expects {
            Expects::Text => return None,
            Expects::Value(value) => builder.convert(value.json(), value.json()),
            Expects::Event(offers) => any_of(offers.iter().map(|offer| {
                let mut fields = Map::from_iter([(
                    "event".to_owned(),
                    json!({"type": "string", "enum": [offer.name()]}),
                )]);
                if offer.schemas().next().is_some() {
                    fields.insert(
                        "data".into(),
                        any_of(offer.schemas().map(|root| builder.convert(root, root))),
                    );
                }
                closed_object(fields)
            })),
        };
        if !builder.definitions.is_empty() {
            json["$defs"] = builder.definitions.into();
        }
        Some(Self { json, expects: request.expects.clone(), exact: builder.exact, wrapped: false })
    }

    /// Puts a root that is not a plain object inside one, for APIs that demand that.
    #[must_use]
    pub fn in_object(mut self) -> Self {
        if self.json["type"] != "object" {
            let definitions = self.json.as_object_mut().and_then(|root| root.remove("$defs"));
            self.json = closed_object(Map::from_iter([(WRAPPER.to_owned(), self.json)]));
            if let Some(definitions) = definitions {
                self.json["$defs"] = definitions;
            }
            self.wrapped = true;
        }
        self
    }

    /// The JSON Schema.
    pub fn json(&self) -> &Json {
        &self.json
    }

    /// False if some part stays open, such as a map or a value of any type. OpenAI's strict mode
    /// refuses such a schema.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// Unwraps a reply and drops each `null` that stands for an absent field. Text that does not
    /// have the expected form is returned as it is, for the machine to judge.
    pub fn restore(&self, text: String) -> String {
        let Ok(mut json) = serde_json::from_str::<Json>(&text) else { return text };
        if let Some(root) = json.as_object_mut().filter(|root| self.wrapped && root.len() == 1)
            && let Some(inner) = root.remove(WRAPPER)
        {
            json = inner;
        }
        match &self.expects {
            Expects::Value(value) => drop_placeholders(&mut json, &[(value.json(), value.json())]),
            Expects::Event(offers) => {
                let offer = offers.iter().find(|offer| json["event"] == offer.name());
                if let (Some(offer), Some(data)) = (offer, json.get_mut("data")) {
                    drop_placeholders(
                        data,
                        &offer.schemas().map(|root| (root, root)).collect::<Vec<_>>(),
                    );
                }
            }
            Expects::Text => {}
        }
        json.to_string()
    }
}

struct Builder {
    definitions: Map<String, Json>,
    /// The targets of `$ref` that have a definition, which is named after its position here.
    seen: Vec<*const Json>,
    /// The schemas that are being converted, since the last definition began.
    open: Vec<Json>,
    exact: bool,
}

impl Builder {
    fn convert(&mut self, schema: &Json, root: &Json) -> Json {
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

        let mut strict = Map::new();
        for (keyword, value) in &schema {
            let kept = match (keyword.as_str(), value) {
                ("format", Json::String(format)) => KEPT_FORMATS.contains(&format.as_str()),
                ("pattern", Json::String(pattern)) => is_portable(pattern),
                (keyword, value) => KEPT_KEYWORDS.contains(&keyword) && !value.is_boolean(),
            };
            if kept {
                strict.insert(keyword.clone(), value.clone());
            }
        }
        if let Some(constant) = schema.get("const") {
            strict.insert("enum".into(), json!([constant]));
        }
        if let Some(Json::Array(values)) = strict.get("enum") {
            let mut types: Vec<_> = values.iter().map(type_of).collect();
            types.sort_unstable();
            types.dedup();
            self.exact &= !types.contains(&"object") && !types.contains(&"array");
            let types = if let [only] = types[..] { json!(only) } else { json!(types) };
            return json!({"type": types, "enum": values});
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
            let field = if required.contains(&name.as_str()) {
                field
            } else {
                any_of([field, json!({"type": "null"})])
            };
            fields.insert(name.clone(), field);
        }
        for name in required {
            if !fields.contains_key(name) {
                fields.insert(name.into(), self.convert(others.unwrap_or(&Json::Bool(true)), root));
            }
        }
        if let Json::Object(closed) = closed_object(fields) {
            strict.extend(closed.into_iter().filter(|(keyword, _)| keyword != "type"));
        }
    }

    fn reference(&mut self, target: &Json, root: &Json) -> Json {
        let known = self.seen.iter().position(|seen| std::ptr::eq(*seen, target));
        let name = format!("d{}", known.unwrap_or(self.seen.len()));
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

fn target<'a>(schema: &Json, root: &'a Json) -> Option<&'a Json> {
    let through_all_of =
        schema.get("allOf").and_then(Json::as_array).filter(|parts| parts.len() == 1);
    let reference = schema.get("$ref").or_else(|| through_all_of?[0].get("$ref"))?;
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

fn has_own_structure(schema: &Json) -> bool {
    ["properties", "required", "items", "anyOf", "oneOf"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
}

fn list(value: Option<&Json>) -> impl Iterator<Item = &Json> {
    value.and_then(Json::as_array).into_iter().flatten()
}

/// `schema` merged with its `$ref` and `allOf`. Where they disagree the first wins, which only loosens.
fn flatten(schema: &Json, root: &Json, hops: usize) -> Map<String, Json> {
    let mut merged = schema.as_object().cloned().unwrap_or_default();
    merged.retain(|keyword, _| !matches!(keyword.as_str(), "$ref" | "allOf" | "$defs"));
    let referenced = schema.get("$ref").and_then(|_| target(schema, root));
    for part in referenced.into_iter().chain(list(schema.get("allOf"))).filter(|_| hops > 0) {
        for (keyword, value) in flatten(part, root, hops - 1) {
            match (keyword.as_str(), merged.get_mut(&keyword), value) {
                ("required", Some(Json::Array(names)), Json::Array(more)) => names.extend(more),
                ("properties", Some(Json::Object(fields)), Json::Object(more)) => {
                    for (name, field) in more {
                        let both = fields.get(&name).map(|known| json!({"allOf": [known, field]}));
                        fields.insert(name, both.unwrap_or(field));
                    }
                }
                (_, Some(_), _) => {}
                (_, None, value) => drop(merged.insert(keyword, value)),
            }
        }
    }
    // A closed object must leave room for the fields that are wanted only sometimes.
    let dependent =
        schema.get("dependentSchemas").and_then(Json::as_object).into_iter().flat_map(Map::values);
    for part in ["then", "else"]
        .iter()
        .filter_map(|it| schema.get(it))
        .chain(dependent)
        .filter(|_| hops > 0)
    {
        let part = flatten(part, root, hops - 1);
        let declared = part
            .get("properties")
            .and_then(Json::as_object)
            .into_iter()
            .flatten()
            .map(|(name, field)| (name.as_str(), field));
        for (name, field) in declared.chain(
            list(part.get("required")).filter_map(|name| Some((name.as_str()?, &Json::Bool(true)))),
        ) {
            let fields = merged.entry("properties").or_insert(json!({}));
            // Two branches may describe one field differently.
            fields[name] = match fields.get(name) {
                None => field.clone(),
                Some(known)
                    if known == field
                        || *field == true
                        || schema["properties"].get(name).is_some() =>
                {
                    known.clone()
                }
                Some(known) => json!({"anyOf": [known, field]}),
            };
        }
    }
    merged
}

fn any_of(branches: impl IntoIterator<Item = Json>) -> Json {
    let mut branches: Vec<_> = branches.into_iter().collect();
    if branches.len() == 1 { branches.remove(0) } else { json!({"anyOf": branches}) }
}

fn closed_object(fields: Map<String, Json>) -> Json {
    let names: Vec<_> = fields.keys().collect();
    json!({"type": "object", "properties": fields, "required": names, "additionalProperties": false})
}

fn has_type(schema: &Map<String, Json>, name: &str) -> bool {
    schema.get("type").is_some_and(|types| types == name)
        || list(schema.get("type")).any(|it| it == name)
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

/// llama.cpp refuses a pattern without anchors, and drops the whole schema over an escape like `\d`.
fn is_portable(pattern: &str) -> bool {
    let inner = pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
    inner.is_some_and(|inner| {
        !inner.contains(['\\', '$'])
            && !inner.contains("(?")
            && !inner.replace("[^", "").contains('^')
    })
}

/// The plain schemas that `schema` is a choice between, each with the root that it belongs to.
fn alternatives<'a>(
    schema: &Json,
    root: &'a Json,
    hops: usize,
    found: &mut Vec<(Map<String, Json>, &'a Json)>,
) {
    let schema = flatten(schema, root, hops);
    let branches = schema.get("anyOf").or(schema.get("oneOf"));
    for branch in list(branches).filter(|_| hops > 0) {
        alternatives(branch, root, hops - 1, found);
    }
    if branches.is_none() || schema.contains_key("properties") {
        found.push((schema, root));
    }
}

/// Removes each `null` of a field that its schemas declare, leave optional and do not let be `null`.
fn drop_placeholders(value: &mut Json, schemas: &[(&Json, &Json)]) {
    let expand = |schemas: &[(&Json, &'_ Json)]| {
        let mut found = Vec::new();
        schemas.iter().for_each(|(schema, root)| alternatives(schema, root, MAX_HOPS, &mut found));
        found.into_iter().map(|(schema, _)| schema).collect::<Vec<_>>()
    };
    let mut candidates = Vec::new();
    schemas.iter().for_each(|(schema, root)| alternatives(schema, root, MAX_HOPS, &mut candidates));
    match value {
        Json::Array(items) => {
            let schemas: Vec<_> = candidates
                .iter()
                .filter_map(|(schema, root)| Some((schema.get("items")?, *root)))
                .collect();
            items.iter_mut().for_each(|item| drop_placeholders(item, &schemas));
        }
        Json::Object(object) => object.retain(|name, field| {
            let declaring = candidates.iter().filter_map(|(schema, root)| {
                let declared = schema.get("properties").and_then(|fields| fields.get(name));
                Some((
                    declared.or(schema.get("additionalProperties").filter(|it| it.is_object()))?,
                    *root,
                ))
            });
            let schemas: Vec<_> = declaring.collect();
            drop_placeholders(field, &schemas);
            let optional = candidates
                .iter()
                .any(|(schema, _)| !list(schema.get("required")).any(|it| it == name));
            let is_placeholder = field.is_null() && optional && !schemas.is_empty();
            !is_placeholder || expand(&schemas).iter().any(allows_null)
        }),
        _ => {}
    }
}

fn allows_null(schema: &Map<String, Json>) -> bool {
    match (schema.get("const"), schema.get("enum")) {
        (Some(constant), _) => constant.is_null(),
        (_, values @ Some(_)) => list(values).any(Json::is_null),
        _ => has_type(schema, "null"),
    }
}
