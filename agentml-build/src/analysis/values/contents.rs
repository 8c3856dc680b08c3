//! What a schema rules out of a value. Where it is in doubt, it rules out nothing.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::parse::syntax::DocumentId;
use crate::resolve::Chart;
use crate::resolve::code::term::VariableId;
use crate::resolve::schema::Schemas;
use crate::resolve::schema::walk::{self, each, referenced};

/// How many schemas one question may look at. It also ends the walk of one that refers to itself.
const MAX_VISITS: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Content {
    /// A string or a key, at any depth, that the schema does not list.
    Text,
    /// An object or an array.
    Object,
}

/// Whether no value that fits the bundle `root` has `content` at the end of `keys`.
pub(super) fn rules_out(root: &Json, keys: &[&str], content: Content) -> bool {
    Question { root, content, visits_left: MAX_VISITS }.rules_out(root, keys)
}

pub(super) fn textless_variables(
    charts: &[Chart],
    schemas: &Schemas,
) -> HashSet<(DocumentId, VariableId)> {
    let mut textless = HashSet::new();
    for (id, chart) in charts.iter().enumerate() {
        let hides_members = hides_members(chart);
        for (position, variable) in chart.variables.iter().enumerate() {
            let lacks = |content| {
                variable.schema.is_some_and(|own| rules_out(&schemas[own].json, &[], content))
            };
            if lacks(Content::Text) && (!hides_members || lacks(Content::Object)) {
                textless.insert((id, position));
            }
        }
    }
    textless
}

/// Whether an object in one of the chart's variables can hold more than its schema was shown.
pub(super) fn hides_members(chart: &Chart) -> bool {
    chart.code.iter().any(|code| code.changes.hides_members)
}

struct Question<'a> {
    root: &'a Json,
    content: Content,
    visits_left: usize,
}

impl Question<'_> {
    fn rules_out(&mut self, schema: &Json, keys: &[&str]) -> bool {
        let Some(visits_left) = self.visits_left.checked_sub(1) else { return false };
        self.visits_left = visits_left;
        let target = referenced(schema, self.root);
        *schema == false
            || self.rules_out_alone(schema, keys)
            || (target.into_iter().chain(each(schema.get("allOf"))))
                .any(|part| self.rules_out(part, keys))
            || ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema.get(keyword)).any(
                |branches| each(Some(branches)).iter().all(|branch| self.rules_out(branch, keys)),
            )
    }

    /// Leaves aside the other schemas that apply to the same value.
    fn rules_out_alone(&mut self, schema: &Json, keys: &[&str]) -> bool {
        if let Some(values) = schema.as_object().and_then(walk::values) {
            return self.content == Content::Text
                || values.iter().all(|value| !value.is_object() && !value.is_array());
        }
        let types = match schema.get("type") {
            Some(types) => each(Some(types)).iter().filter_map(Json::as_str).collect(),
            None => vec!["object", "array", "string"],
        };
        types.into_iter().all(|name| self.rules_out_for_type(name, schema, keys))
    }

    fn rules_out_for_type(&mut self, name: &str, schema: &Json, keys: &[&str]) -> bool {
        let is_closed = || {
            schema.get("additionalProperties") == Some(&Json::Bool(false))
                && schema.get("patternProperties").is_none()
        };
        let items = schema.get("items").filter(|_| schema.get("prefixItems").is_none());
        match (name, keys.split_first()) {
            ("null" | "boolean" | "integer" | "number", _) => true,
            // A string or an array has nothing of its sender's under a name, only under an index.
            ("string" | "array", Some((key, _))) if key.parse::<f64>().is_err() => true,
            ("string", _) => self.content == Content::Object,
            ("array", Some((_, rest))) => items.is_some_and(|items| self.rules_out(items, rest)),
            ("object", Some((key, rest))) => match schema["properties"].get(key) {
                Some(field) => self.rules_out(field, rest),
                None => is_closed(),
            },
            (_, None) if self.content == Content::Object => false,
            ("array", None) => items.is_some_and(|items| self.rules_out(items, &[])),
            ("object", None) => {
                let mut fields = schema["properties"].as_object().into_iter().flatten();
                is_closed() && fields.all(|(_, field)| self.rules_out(field, &[]))
            }
            _ => false,
        }
    }
}
