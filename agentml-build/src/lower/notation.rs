//! A schema in few tokens, with every constraint and description kept.
//!
//! It reads like TypeScript: `{table: string, guests?: integer(minimum 1, maximum 20) /* How many */}`.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value as Json};

use crate::resolve::schema::walk::{self, Holds, each};

/// The schema without its own top-level description.
pub(crate) fn notation(root: &Json) -> String {
    let mut uses = HashMap::new();
    for reference in walk::references(root) {
        *uses.entry(reference).or_default() += 1;
    }
    let mut writer = Writer { root, uses, defined: HashSet::from(["#"]) };
    let body = writer.undescribed(root);
    if writer.uses("#") > 0 { format!("Self={body}") } else { body }
}

struct Writer<'a> {
    root: &'a Json,
    /// How often each reference occurs.
    uses: HashMap<&'a str, usize>,
    defined: HashSet<&'a str>,
}

impl<'a> Writer<'a> {
    fn uses(&self, reference: &str) -> usize {
        self.uses.get(reference).copied().unwrap_or(0)
    }

    fn schema(&mut self, schema: &'a Json) -> String {
        let body = self.undescribed(schema);
        match schema.get("description").and_then(Json::as_str) {
            Some(description) => format!("{body} /* {} */", description.trim()),
            None => body,
        }
    }

    fn undescribed(&mut self, schema: &'a Json) -> String {
        let Json::Object(keywords) = schema else {
            return if *schema == false { "never" } else { "any" }.to_owned();
        };
        let mut parts = Vec::new();
        parts.extend(
            keywords.get("$ref").and_then(Json::as_str).map(|reference| self.reference(reference)),
        );
        parts.extend(self.base(keywords));
        for (keyword, separator) in [("allOf", " & "), ("anyOf", " | "), ("oneOf", " | ")] {
            if let Some(Json::Array(branches)) = keywords.get(keyword) {
                let one = if keyword == "oneOf" { "oneOf" } else { "" };
                parts.push(format!(
                    "{one}({})",
                    branches.iter().map(|it| self.schema(it)).collect::<Vec<_>>().join(separator)
                ));
            }
        }
        let body = if parts.is_empty() { "any".to_owned() } else { parts.join(" & ") };
        let constraints: Vec<_> = keywords
            .iter()
            .filter_map(|(keyword, value)| self.constraint(keyword, value, keywords))
            .collect();
        if constraints.is_empty() { body } else { format!("{body}({})", constraints.join(", ")) }
    }

    /// A definition is written where it is first used, and named if it is used again.
    fn reference(&mut self, reference: &'a str) -> String {
        let name = reference.rsplit_once('/').map_or("Self", |(_, name)| name);
        let Some(definition) =
            self.root.pointer(&reference[1..]).filter(|_| self.defined.insert(reference))
        else {
            return name.to_owned();
        };
        let body = self.schema(definition);
        if self.uses(reference) > 1 { format!("{name}={body}") } else { body }
    }

    fn base(&mut self, keywords: &'a Map<String, Json>) -> Option<String> {
        let values = keywords.get("const").map_or(each(keywords.get("enum")), std::slice::from_ref);
        let mut kinds: Vec<_> =
            each(keywords.get("type")).iter().filter_map(Json::as_str).collect();
        for (keyword, kind) in [("properties", "object"), ("items", "array")] {
            kinds
                .extend((keywords.contains_key(keyword) && !kinds.contains(&kind)).then_some(kind));
        }
        let choices: Vec<_> = match values {
            [] => kinds.into_iter().map(|kind| self.kind(kind, keywords)).collect(),
            values => values.iter().map(Json::to_string).collect(),
        };
        (!choices.is_empty()).then(|| choices.join("|"))
    }

    fn kind(&mut self, kind: &str, keywords: &'a Map<String, Json>) -> String {
        match (kind, keywords.get("items"), keywords.get("properties").and_then(Json::as_object)) {
            ("array", Some(items), _) if !keywords.contains_key("prefixItems") => {
                format!("[{}]", self.schema(items))
            }
            ("object", _, Some(properties)) => {
                let fields = properties.iter().map(|(key, field)| {
                    let optional = if each(keywords.get("required")).iter().any(|it| it == key) {
                        ""
                    } else {
                        "?"
                    };
                    let is_plain =
                        !key.is_empty() && key.chars().all(unicode_ident::is_xid_continue);
                    format!(
                        "{}{optional}: {}",
                        if is_plain { key.clone() } else { Json::from(key.as_str()).to_string() },
                        self.schema(field)
                    )
                });
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            ("object", _, None)
                if keywords.get("additionalProperties").is_some_and(|it| *it == false) =>
            {
                "{}".to_owned()
            }
            _ => kind.to_owned(),
        }
    }

    fn constraint(
        &mut self,
        keyword: &str,
        value: &'a Json,
        keywords: &Map<String, Json>,
    ) -> Option<String> {
        let is_declared = |key: &Json| {
            key.as_str().and_then(|key| keywords.get("properties")?.get(key)).is_some()
        };
        let value = match (keyword, walk::holds(keyword), value) {
            (
                "type" | "const" | "enum" | "properties" | "allOf" | "anyOf" | "oneOf"
                | "description" | "$ref" | "$defs" | "$comment",
                ..,
            ) => return None,
            ("items", ..) if !keywords.contains_key("prefixItems") => return None,
            ("required", _, keys) if each(Some(keys)).iter().all(is_declared) => return None,
            ("additionalProperties", _, Json::Bool(false)) => {
                return Some("no other keys".to_owned());
            }
            ("format", _, Json::String(format)) => return Some(format.clone()),
            (_, Holds::Schemas, Json::Array(schemas)) => format!(
                "[{}]",
                schemas.iter().map(|it| self.schema(it)).collect::<Vec<_>>().join(", ")
            ),
            (_, Holds::Schemas, schema) => self.schema(schema),
            (_, Holds::NamedSchemas, Json::Object(named))
                if named.values().all(|it| !it.is_array()) =>
            {
                format!(
                    "{{{}}}",
                    named
                        .iter()
                        .map(|(name, it)| format!("{name:?}: {}", self.schema(it)))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            (_, _, other) => other.to_string(),
        };
        Some(format!("{keyword} {value}"))
    }
}
