//! The way back from the strict form, in which `null` stands for an absent field.

use serde_json::{Map, Value as Json, json};

use super::merge::{alternatives, has_type, item_schemas, list, other_field_schemas};
use super::room::flatten;
use crate::value::schema::{Schema, test_of};

/// Choices that hold together multiply, so the work in one place needs a bound.
const MAX_FORMS: usize = 4096;
/// Each costs a validation.
const MAX_DOUBTFUL_NULLS: usize = 16;
/// The keywords that limit a string or a number.
const LIMITS: [&str; 9] = [
    "pattern",
    "format",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];

/// A schema with no choice in it, and the root that it belongs to.
type Form<'a> = (Map<String, Json>, &'a Json);

/// The forms that a value can have if it fits one of `schemas`.
fn forms<'s, 'a>(schemas: impl IntoIterator<Item = (&'s Json, &'a Json)>) -> Vec<Form<'a>> {
    let mut pending: Vec<_> = schemas.into_iter().map(|(it, root)| (it.clone(), root)).collect();
    let mut found = Vec::new();
    for _ in 0..MAX_FORMS {
        let Some((schema, root)) = pending.pop() else { break };
        match alternatives(&schema, root) {
            Some(branches) => pending.extend(branches.into_iter().map(|branch| (branch, root))),
            None => found.push((flatten(&schema, root), root)),
        }
    }
    found
}

/// Removes each `null` of a field that its alternative declares, leaves optional and does not let be `null`.
pub(super) fn drop_placeholders(value: &mut Json, schemas: &[&Schema]) {
    let written = value.clone();
    drop_in(value, &forms(schemas.iter().map(|schema| (schema.json(), schema.json()))));

    // Under a condition, only the validator can tell what a `null` stands for.
    let is_valid = |value: &Json| schemas.iter().any(|schema| schema.accepts(value));
    if !is_valid(value) {
        let fewer = (0..MAX_DOUBTFUL_NULLS).map_while(|mut skipped| {
            let mut other = value.clone();
            drop_one(&mut other, &mut skipped).then_some(other)
        });
        if let Some(valid) = std::iter::once(written).chain(fewer).find(is_valid) {
            *value = valid;
        }
    }
}

/// Removes the field that is `null` after `skipped` others, and says whether there is one.
fn drop_one(value: &mut Json, skipped: &mut usize) -> bool {
    match value {
        Json::Array(items) => items.iter_mut().any(|item| drop_one(item, skipped)),
        Json::Object(object) => {
            let nulls: Vec<_> = object.iter().filter(|it| it.1.is_null()).map(|it| it.0).collect();
            if let Some(name) = nulls.get(*skipped).map(|name| name.to_string()) {
                return object.shift_remove(&name).is_some();
            }
            *skipped -= nulls.len();
            object.values_mut().any(|field| drop_one(field, skipped))
        }
        _ => false,
    }
}

fn drop_in(value: &mut Json, possible: &[Form<'_>]) {
    if value.is_null() || !has_null(value) {
        return;
    }
    let meant = meant(value, possible);
    match value {
        Json::Array(items) => {
            let tuple = meant.iter().map(|(form, _)| item_schemas(form).0.len()).max().unwrap_or(0);
            let at = |place| {
                forms(meant.iter().map(|(form, root)| {
                    let (first, rest) = item_schemas(form);
                    (first.get(place).unwrap_or(rest), *root)
                }))
            };
            let places: Vec<_> = (0..=tuple).map(at).collect();
            for (place, item) in items.iter_mut().enumerate() {
                drop_in(item, &places[place.min(tuple)]);
            }
        }
        Json::Object(object) => object.retain(|name, field| {
            if !has_null(field) {
                return true;
            }
            let inner = forms(meant.iter().flat_map(|form| field_schemas(form, name)));
            drop_in(field, &inner);
            let is_optional = meant.iter().any(|(form, _)| !requires(form, name));
            let is_declared = meant.iter().any(|(form, _)| {
                form.get("properties").is_some_and(|fields| fields.get(name).is_some())
            });
            let is_placeholder = field.is_null() && is_optional && is_declared;
            !is_placeholder || inner.iter().any(|(form, _)| allows_null(form))
        }),
        _ => {}
    }
}

/// Those of the forms that `value` is nearest to.
fn meant<'f, 'a>(value: &Json, forms: &'f [Form<'a>]) -> Vec<&'f Form<'a>> {
    let nearest = least_by(forms.iter().collect(), |form| distance(value, form));
    // This takes a validator, so it only settles a tie.
    least_by(nearest, |form| past_limits(value, form))
}

/// Those with the least key. A lone one's key is not worked out.
fn least_by<T, K: Ord>(all: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    if all.len() == 1 {
        return all;
    }
    let keys: Vec<_> = all.iter().map(key).collect();
    let least = keys.iter().min();
    all.into_iter().zip(&keys).filter(|(_, it)| Some(*it) == least).map(|it| it.0).collect()
}

/// How many of the strings and numbers in the fields of `value` are past the limits that `form` gives them.
fn past_limits(value: &Json, form: &Form<'_>) -> usize {
    let is_past = |field: &Json, (schema, _): &Form<'_>| {
        let limits = LIMITS.iter().filter_map(|it| Some((*it, schema.get(*it)?.clone())));
        let limits: Json = limits.collect();
        !is_of_kind(field, schema) || (limits != json!({}) && !test_of(&limits)(field))
    };
    let fields = value.as_object().into_iter().flatten();
    let scalars = fields.filter(|(_, field)| field.is_string() || field.is_number());
    let breaks = |(name, field): &(&String, &Json)| {
        let possible = forms(field_schemas(form, name));
        !possible.is_empty() && possible.iter().all(|it| is_past(field, it))
    };
    scalars.filter(breaks).count()
}

/// Whether `value` is of another kind, how many of its fields are wrong or missing, how many are not
/// declared, and how many are declared and not there.
fn distance(value: &Json, form: &Form<'_>) -> (bool, usize, usize, usize) {
    let (schema, _) = form;
    let Json::Object(object) = value else { return (!is_of_kind(value, schema), 0, 0, 0) };
    let declared = schema.get("properties").and_then(Json::as_object);
    let names = || declared.into_iter().flat_map(Map::keys);
    let is_wrong = |name: &&String| match object.get(*name) {
        None => requires(schema, name),
        Some(Json::Null) if !requires(schema, name) => false,
        Some(field) => !forms(field_schemas(form, name)).iter().any(|it| is_of_kind(field, &it.0)),
    };
    let absent = names().filter(|name| !object.contains_key(*name)).count();
    let undeclared = object.len() + absent - names().count();
    (!is_of_kind(value, schema), names().filter(is_wrong).count(), undeclared, absent)
}

/// Whether `value` has one of the types or is one of the values that `schema` lists, if it lists any.
fn is_of_kind(value: &Json, schema: &Map<String, Json>) -> bool {
    let names: &[_] = match value {
        Json::Null => &["null"],
        Json::Bool(_) => &["boolean"],
        Json::Number(_) => &["number", "integer"],
        Json::String(_) => &["string"],
        Json::Array(_) => &["array"],
        Json::Object(_) => &["object"],
    };
    match (schema.get("const"), schema.get("enum")) {
        (Some(constant), _) => constant == value,
        (_, values @ Some(_)) => list(values).any(|it| it == value),
        _ => !schema.contains_key("type") || names.iter().any(|name| has_type(schema, name)),
    }
}

fn field_schemas<'f, 'a>((form, root): &'f Form<'a>, name: &str) -> Vec<(&'f Json, &'a Json)> {
    match form.get("properties").and_then(|fields| fields.get(name)) {
        Some(declared) => vec![(declared, *root)],
        None => other_field_schemas(form).map(|it| (it, *root)).collect(),
    }
}

fn requires(form: &Map<String, Json>, name: &str) -> bool {
    list(form.get("required")).any(|it| it == name)
}

/// A field of no stated type could be `null`, but the model had no other way to leave it out.
fn allows_null(form: &Map<String, Json>) -> bool {
    ["type", "const", "enum"].iter().any(|it| form.contains_key(*it))
        && is_of_kind(&Json::Null, form)
}

pub(super) fn has_null(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(has_null),
        Json::Object(object) => object.values().any(has_null),
        other => other.is_null(),
    }
}
