//! OpenAPI's `discriminator`, as a constraint that a validator can check.
//!
//! It says which value of a tag stands for which alternative. That is noted on each alternative while its
//! reference still reads as it was written, and applied once it is known what the reference leads to.

use serde_json::{Map, Value as Json, json};

use super::walk::{self, each};

/// Holds the tag's name and values between the two steps.
const NOTE: &str = "x-agentml-tag";

pub(super) fn note_tags(schema: &mut Map<String, Json>) {
    let Some(discriminator) = schema.get("discriminator").cloned() else { return };
    let Some(tag) = discriminator["propertyName"].as_str() else { return };
    let mapping = discriminator["mapping"].as_object().cloned().unwrap_or_default();
    let choices = schema.iter_mut().filter(|(keyword, _)| matches!(&***keyword, "oneOf" | "anyOf"));
    for branch in choices.filter_map(|(_, branches)| branches.as_array_mut()).flatten() {
        let Some(name) = branch["$ref"].as_str().map(name_in) else { continue };
        let mapped =
            mapping.iter().filter(|(_, target)| target.as_str().map(name_in) == Some(name));
        let mut values: Vec<_> = mapped.map(|(value, _)| value.as_str()).collect();
        // One that the mapping leaves out goes by its schema's name.
        values.extend(values.is_empty().then_some(name));
        branch[NOTE] = json!([tag, values]);
    }
}

/// `Card`, for `#/components/schemas/Card`, `./Card.yaml` and `Card`.
fn name_in(reference: &str) -> &str {
    let last = reference.rsplit('/').next().unwrap_or_default();
    [".json", ".yaml", ".yml"].iter().find_map(|end| last.strip_suffix(end)).unwrap_or(last)
}

/// `bundle` must be free of references that lead round in a circle.
pub(super) fn apply_tags(bundle: &mut Json) {
    if walk::subschemas(bundle).iter().all(|(_, schema)| schema.get(NOTE).is_none()) {
        return;
    }
    let root = bundle.clone();
    walk::change_each(bundle, &mut |branch| {
        let Some(note) = branch.shift_remove(NOTE) else { return };
        let (tag, values) = (note[0].as_str().unwrap_or_default(), each(Some(&note[1])));
        let whole = Json::Object(branch.clone());
        let flat = walk::flatten(&whole, &root);
        let field = flat.get("properties").and_then(|fields| fields.get(tag));
        let field = field.map(|field| walk::flatten(field, &root)).unwrap_or_default();
        // An alternative that has values of its own for the tag knows best, unless it shares them with the others.
        let is_settled = walk::values(&field).is_some_and(|own| {
            own.len() <= values.len() || !values.iter().all(|it| own.contains(it))
        });
        let is_choice = flat.contains_key("oneOf") || flat.contains_key("anyOf");
        if !is_settled && !is_choice && !branch.contains_key("properties") {
            branch.insert("properties".into(), json!({tag: {"enum": values}}));
        }
    });
}

/// The reference in an alternative that [`apply_tags`] has added nothing but its tag to.
pub(crate) fn tagged_reference<'a>(branch: &'a Json, tag: &str) -> Option<&'a str> {
    let fields = branch["properties"].as_object()?;
    let mut keywords = branch.as_object()?.keys();
    let is_plain =
        keywords.all(|it| matches!(&**it, "$ref" | "properties") || walk::is_annotation(it));
    branch["$ref"].as_str().filter(|_| is_plain && fields.keys().eq([tag]))
}
