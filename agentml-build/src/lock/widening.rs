//! Whether a schema accepts all that an earlier one did. Where that is not plain, it does not.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use crate::resolve::schema::validator_of_part;
use crate::resolve::schema::walk::{self, Holds, each, referenced};

/// `named_only` says that the stored values have no property that `old` does not name.
pub(super) fn is_widening(old: &Json, new: &Json, named_only: bool) -> bool {
    old == new || Widening { old, new, named_only, known: HashMap::new(), depth: 0 }.holds(old, new)
}

/// How far references are followed. A lock file can be edited by hand, and so hold a chain of any length.
const MAX_DEPTH: usize = 4096;

/// Two whole schemas, whose parts are compared.
struct Widening<'a> {
    old: &'a Json,
    new: &'a Json,
    named_only: bool,
    /// By the addresses of two parts. A pair that is being compared holds, which ends a cycle of references.
    known: HashMap<(*const Json, *const Json), bool>,
    depth: usize,
}

impl Widening<'_> {
    fn holds(&mut self, old: &Json, new: &Json) -> bool {
        let pair = (&raw const *old, &raw const *new);
        if let Some(&known) = self.known.get(&pair) {
            return known;
        }
        self.known.insert(pair, true);
        self.depth += 1;
        let holds = self.depth < MAX_DEPTH && self.compare(old, new);
        self.depth -= 1;
        self.known.insert(pair, holds);
        holds
    }

    fn compare(&mut self, old: &Json, new: &Json) -> bool {
        let Some(keywords) = new.as_object().filter(|_| *old != false) else {
            return *old == false || *new == true;
        };
        if let Some(values) = old.as_object().and_then(walk::values)
            && let Some(validator) = validator_of_part(new, self.new)
            && values.iter().all(|value| validator.is_valid(value))
        {
            return true;
        }
        let mut parts = referenced(old, self.old).into_iter().chain(each(old.get("allOf")));
        let branches = old.get("anyOf").or(old.get("oneOf"));
        parts.any(|part| self.holds(part, new))
            || (branches.is_some() && each(branches).iter().all(|branch| self.holds(branch, new)))
            || keywords.iter().all(|(keyword, value)| self.keeps(old, new, keyword, value))
    }

    /// Whether every value that fits `old` meets this keyword of `new`.
    fn keeps(&mut self, old: &Json, new: &Json, keyword: &str, value: &Json) -> bool {
        let before = old.get(keyword);
        let compare = |is_looser: fn(f64, f64) -> bool| {
            old[keyword].as_f64().zip(value.as_f64()).is_some_and(|(old, new)| is_looser(old, new))
        };
        let is_same = before == Some(value) && self.means_the_same(keyword, value);
        match keyword {
            "$defs" | "discriminator" => true,
            _ if is_about_another_type(keyword, old) => true,
            "$ref" => referenced(new, self.new).is_some_and(|target| self.holds(old, target)),
            // A closed object loses a property that it no longer names.
            "additionalProperties" => {
                let others = self.others(old);
                let mut named = old["properties"].as_object().into_iter().flatten();
                old["patternProperties"] == new["patternProperties"]
                    && self.holds(before.unwrap_or(others), value)
                    && named.all(|(name, property)| {
                        new["properties"].get(name).is_some() || self.holds(property, value)
                    })
            }
            "items" if old["prefixItems"] != new["prefixItems"] => false,
            _ if is_same => true,
            "items" => self.holds(before.unwrap_or(&Json::Bool(true)), value),
            "properties" => value.as_object().into_iter().flatten().all(|(name, property)| {
                self.holds(old["properties"].get(name).unwrap_or(self.others(old)), property)
            }),
            "allOf" => each(Some(value)).iter().all(|part| self.holds(old, part)),
            "oneOf" if !self.are_tagged(each(Some(value))) => false,
            "anyOf" | "oneOf" => each(Some(value)).iter().any(|branch| self.holds(old, branch)),
            "type" => {
                let is_kept = |old: &Json| {
                    each(Some(value))
                        .iter()
                        .any(|new| new == old || (*old == "integer" && *new == "number"))
                };
                before.is_some() && each(before).iter().all(is_kept)
            }
            "required" => each(Some(value)).iter().all(|name| each(before).contains(name)),
            "minimum" | "exclusiveMinimum" | "minLength" | "minItems" => {
                compare(|old, new| new <= old)
            }
            "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" => {
                compare(|old, new| new >= old)
            }
            _ => false,
        }
    }

    /// The schema of the properties that `old` does not name.
    fn others<'j>(&self, old: &'j Json) -> &'j Json {
        let is_named_elsewhere = ["patternProperties", "$ref", "allOf", "anyOf", "oneOf"]
            .iter()
            .any(|keyword| old.get(keyword).is_some());
        match old.get("additionalProperties") {
            Some(others) if old.get("patternProperties").is_none() => others,
            _ if self.named_only && !is_named_elsewhere => &Json::Bool(false),
            _ => &Json::Bool(true),
        }
    }

    /// Whether a keyword that both schemas have refers to nothing that has changed.
    fn means_the_same(&self, keyword: &str, value: &Json) -> bool {
        let mut pending: Vec<_> = match walk::holds(keyword) {
            Holds::Other => return true,
            Holds::Schemas | Holds::NamedSchemas => vec![value],
        };
        let mut seen = HashSet::new();
        while let Some(json) = pending.pop() {
            if json["$ref"].as_str().is_some_and(|reference| seen.insert(reference)) {
                let target = referenced(json, self.new);
                if target != referenced(json, self.old) {
                    return false;
                }
                pending.extend(target);
            }
            pending.extend(json.as_array().into_iter().flatten());
            pending.extend(json.as_object().into_iter().flat_map(|object| object.values()));
        }
        true
    }

    /// Whether no object fits two of these branches, since each requires another value of one property.
    fn are_tagged(&self, branches: &[Json]) -> bool {
        let branches: Vec<_> =
            branches.iter().map(|branch| referenced(branch, self.new).unwrap_or(branch)).collect();
        let is_tag = |name: &Json| {
            let mut seen = HashSet::new();
            branches.iter().all(|branch| {
                let property =
                    name.as_str().and_then(|name| branch["properties"][name].as_object());
                branch["type"] == "object"
                    && each(branch.get("required")).contains(name)
                    && (property.and_then(walk::values))
                        .is_some_and(|values| values.iter().all(|value| seen.insert(value)))
            })
        };
        branches.first().is_some_and(|first| each(first.get("required")).iter().any(is_tag))
    }
}

/// Whether `keyword` only constrains a type of value that `old` does not allow.
fn is_about_another_type(keyword: &str, old: &Json) -> bool {
    let constrained = match keyword {
        "properties" | "required" | "additionalProperties" => "object",
        "items" | "minItems" | "maxItems" => "array",
        "minLength" | "maxLength" | "pattern" => "string",
        _ => return false,
    };
    old.get("type").is_some() && each(old.get("type")).iter().all(|name| name != constrained)
}
