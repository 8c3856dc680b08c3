//! What tells a union's alternatives apart: to a reader by their names, and to the program by their tests.

use std::collections::{HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::alternatives::Alternative;
use crate::resolve::schema::walk;

fn objects(alternatives: &[Alternative]) -> Vec<&Alternative> {
    alternatives.iter().filter(|it| it.kind() == Some("object")).collect()
}

fn are_distinct<T: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

/// The fields for which every object lists values that no other lists, each with those values.
fn tags<'a>(
    objects: &[&'a Alternative],
    root: &Json,
) -> impl Iterator<Item = (&'a str, Vec<Vec<Json>>)> {
    let keys = objects.first().into_iter().flat_map(|first| first.keys());
    keys.filter_map(move |key| {
        let values: Vec<_> = objects.iter().map(|it| it.tag(key, root)).collect::<Option<_>>()?;
        are_distinct(values.iter().flatten()).then_some((key, values))
    })
}

fn all_require(objects: &[&Alternative], key: &str) -> bool {
    objects.iter().all(|it| it.required().any(|own| own == key))
}

/// For each alternative, what `of_objects` has for it if it is one of several objects, or else `of_kind`'s.
/// There is none if two other alternatives are of one type.
fn by_kind<T>(
    alternatives: &[Alternative],
    of_objects: impl FnOnce(&[&Alternative]) -> Option<Vec<T>>,
    of_kind: impl Fn(&str) -> T,
) -> Option<Vec<T>> {
    let objects = objects(alternatives);
    let kinds: Vec<_> = alternatives.iter().map(Alternative::kind).collect::<Option<_>>()?;
    are_distinct(kinds.iter().filter(|kind| **kind != "object")).then_some(())?;
    let mut own = if objects.len() > 1 { of_objects(&objects)? } else { Vec::new() }.into_iter();
    let one =
        |kind| (kind == "object").then(|| own.next()).flatten().unwrap_or_else(|| of_kind(kind));
    Some(kinds.into_iter().map(one).collect())
}

/// Each alternative's type, or for objects the one string in a field that they all require.
pub(super) fn plain_labels(alternatives: &[Alternative], root: &Json) -> Option<Vec<String>> {
    let of_objects = |objects: &[&Alternative]| {
        tags(objects, root).filter(|(key, _)| all_require(objects, key)).find_map(|(_, values)| {
            let only = |values: &Vec<Json>| match &values[..] {
                [Json::String(value)] => Some(value.clone()),
                _ => None,
            };
            values.iter().map(only).collect()
        })
    };
    by_kind(alternatives, of_objects, str::to_owned).filter(|labels| are_distinct(labels))
}

/// The best label that each alternative has. Two may still be the same.
pub(super) fn labels(alternatives: &[Alternative], root: &Json) -> Vec<String> {
    let objects = objects(alternatives);
    let tag = tags(&objects, root).next().filter(|_| objects.len() > 1).map(|(key, _)| key);
    let declared = uses(objects.iter().flat_map(|it| it.keys()));
    let required = uses(objects.iter().flat_map(|it| it.required().collect::<HashSet<_>>()));
    let of_kind = uses(alternatives.iter().filter_map(Alternative::kind));
    let label = |alternative: &Alternative| {
        let kind = alternative.kind().unwrap_or("value");
        let tagged = |key: &str| match alternative.tag(key, root)?.swap_remove(0) {
            Json::String(value) => Some(value),
            other => Some(format!("{key} {other}")),
        };
        let branch = alternative.branch();
        let named = || branch["$ref"].as_str()?.strip_prefix("#/$defs/");
        let constant = || {
            let is_constant =
                |key: &&str| alternative.tag(key, root).is_some_and(|it| it.len() == 1);
            alternative.keys().find(is_constant).and_then(tagged)
        };
        let own_key = || {
            (alternative.required().find(|key| required.get(key) == Some(&1)))
                .or_else(|| alternative.keys().find(|key| declared.get(key) == Some(&1)))
        };
        let of_items = || {
            let items =
                alternative.flat.get("items").or(alternative.flat.get("additionalProperties"))?;
            let defined = items["$ref"].as_str().and_then(|it| it.strip_prefix("#/$defs/"));
            Some(format!("{} {kind}", defined.or(items["type"].as_str())?))
        };
        let own = || {
            tag.and_then(tagged)
                .or_else(|| named().or(branch["title"].as_str()).map(str::to_owned))
                .or_else(constant)
                .or_else(|| own_key().map(str::to_owned))
                .or_else(of_items)
        };
        (of_kind.get(kind) > Some(&1)).then(own).flatten().unwrap_or_else(|| kind.to_owned())
    };
    alternatives.iter().map(label).collect()
}

fn uses<'a>(keys: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut uses = HashMap::new();
    keys.for_each(|key| *uses.entry(key).or_default() += 1);
    uses
}

/// Tests that look at no more than a value's type and one of its keys, if that settles its alternative.
pub(super) fn shallow_tests(alternatives: &[Alternative], root: &Json) -> Option<Vec<Json>> {
    let by_tag = |objects: &[&Alternative]| {
        let (key, values) = tags(objects, root).find(|(key, _)| all_require(objects, key))?;
        let test = |values| json!({"type": "object", "required": [key], "properties": {key: {"enum": values}}});
        Some(values.into_iter().map(test).collect())
    };
    let by_key = |objects: &[&Alternative]| {
        let declared = uses(objects.iter().flat_map(|it| it.keys()));
        let test = |object: &&Alternative| {
            let is_closed = object.flat.get("additionalProperties").is_some_and(walk::is_never)
                && !object.flat.contains_key("patternProperties");
            let key = object.required().find(|key| is_closed && declared.get(key) == Some(&1))?;
            Some(json!({"type": "object", "required": [key]}))
        };
        objects.iter().map(test).collect()
    };
    by_kind(
        alternatives,
        |objects| by_tag(objects).or_else(|| by_key(objects)),
        |kind| json!({"type": kind}),
    )
}
