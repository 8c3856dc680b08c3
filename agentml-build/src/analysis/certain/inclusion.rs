//! Whether a schema accepts every value that a candidate stands for. Where that is not plain, it does not.

use serde_json::Value as Json;

use super::candidates::{Candidate, Typed, closed_fields, operator_of, passing};
use crate::resolve::schema::validator_of_part;
use crate::resolve::schema::walk::{self, each};

/// How far down into objects and arrays two different schemas are compared.
const MAX_DEPTH: usize = 6;

impl Candidate<'_> {
    /// `schema` is part of the bundle `root`.
    pub(super) fn fits(&self, schema: &Json, root: &Json) -> bool {
        Target { root, depth: MAX_DEPTH }.accepts(schema, self)
    }
}

#[derive(Clone, Copy)]
struct Target<'t> {
    root: &'t Json,
    depth: usize,
}

impl Target<'_> {
    fn accepts(self, schema: &Json, value: &Candidate<'_>) -> bool {
        let parts = walk::conjoined(schema, self.root);
        match value {
            Candidate::Undefined => false,
            Candidate::Constant(constant) => {
                *schema == true
                    || validator_of_part(schema, self.root)
                        .is_some_and(|own| own.is_valid(constant))
            }
            Candidate::Typed(typed) => parts.into_iter().all(|part| {
                let meets = |(keyword, _)| self.meets(keyword, part, typed);
                self.is_among(part, typed)
                    || constraints(part).is_some_and(|mut all| all.all(meets))
            }),
            Candidate::Double | Candidate::Unknown => {
                parts.into_iter().all(|part| constraints(part).is_some_and(|all| all.count() == 0))
            }
        }
    }

    /// Whether the value is known to fit this very schema.
    fn is_among(self, part: &Json, value: &Typed<'_>) -> bool {
        value.parts.contains(&part) && self.means_the_same(part, value)
    }

    /// Whether a piece of a schema says the same in the value's bundle as in this one.
    fn means_the_same(self, piece: &Json, value: &Typed<'_>) -> bool {
        let text = piece.to_string();
        !text.contains(r#""$ref""#)
            || self.root == value.root
            || (!text.contains(r##""$ref":"#""##)
                && self.root.get("$defs") == value.root.get("$defs"))
    }

    fn meets(self, keyword: &str, part: &Json, value: &Typed<'_>) -> bool {
        let (wanted, kind) = (&part[keyword], value.kind);
        let inner = Self { depth: self.depth.saturating_sub(1), ..self };
        let accepts_all = |schema: &Json, values: Vec<Candidate<'_>>| {
            self.depth > 0 && values.iter().all(|value| inner.accepts(schema, value))
        };
        let limit = wanted.as_f64().unwrap_or(f64::NAN);
        match keyword {
            _ if !applies(keyword, kind) => true,
            "type" => each(Some(wanted))
                .iter()
                .any(|own| own == kind || (own == "number" && kind == "integer")),
            "anyOf" => {
                let mut branches = each(Some(wanted)).iter();
                branches.any(|branch| accepts_all(branch, vec![Candidate::Typed(value.clone())]))
            }
            _ if let Some(operator) = operator_of(keyword) => {
                let allowed = passing(operator, limit);
                allowed.contains(value.range.start()) && allowed.contains(value.range.end())
            }
            "minLength" | "minItems" => value.least(keyword) >= limit,
            "maxLength" | "maxItems" => value.most(keyword) <= limit,
            "required" => {
                each(Some(wanted)).iter().filter_map(Json::as_str).all(|key| value.requires(key))
            }
            "properties" => wanted.as_object().into_iter().flatten().all(|(key, schema)| {
                closed_fields(value).is_some_and(|fields| !fields.contains(&key))
                    || accepts_all(schema, value.field(key))
            }),
            "additionalProperties" => {
                let is_named = |key: &&String| part["properties"].get(key).is_some();
                *wanted == true || closed_fields(value).is_some_and(|all| all.iter().all(is_named))
            }
            "items" => accepts_all(wanted, value.items()),
            "pattern" | "format" | "multipleOf" | "uniqueItems" => {
                value.parts.iter().any(|own| own.get(keyword) == Some(wanted))
            }
            _ => false,
        }
    }
}

/// The keywords by which a schema itself can refuse a value. There are none to list if it refuses all.
pub(super) fn constraints(part: &Json) -> Option<impl Iterator<Item = (&str, &Json)>> {
    let keywords = part.as_object().into_iter().flatten();
    let own = keywords.map(|(keyword, value)| (keyword.as_str(), value)).filter(|(keyword, _)| {
        !walk::is_annotation(keyword) && !matches!(*keyword, "$ref" | "allOf" | "$defs")
    });
    (*part != false).then_some(own)
}

/// Whether `keyword` says anything of a value of this type.
fn applies(keyword: &str, kind: &str) -> bool {
    match keyword {
        "minLength" | "maxLength" | "pattern" => kind == "string",
        "minItems" | "maxItems" | "items" | "uniqueItems" => kind == "array",
        "required" | "properties" | "additionalProperties" => kind == "object",
        _ if keyword == "multipleOf" || operator_of(keyword).is_some() => {
            matches!(kind, "integer" | "number")
        }
        _ => true,
    }
}
