//! OpenAPI's `discriminator`, which says what value of a tag stands for each alternative, as a constraint
//! that a validator can check.

use std::path::Path;

use serde_json::{Map, Value as Json, json};

use super::walk::{self, each};

const CHOICES: [&str; 2] = ["oneOf", "anyOf"];

/// For a reference in the bundle, the file that its schema was written in, and the pointer there.
pub(super) type Places<'a> = &'a dyn Fn(&str) -> Option<(&'a Path, &'a str)>;

/// A base may list the schemas that extend it. To a validator that is a circle, so each of those gets a
/// copy of the base without the list.
pub(super) fn untie_bases(bundle: &mut Json) {
    let definitions = bundle["$defs"].as_object().into_iter().flatten();
    let all = definitions
        .map(|(name, it)| (format!("#/$defs/{name}"), it))
        .chain([("#".to_owned(), &*bundle)]);
    let bases = all.filter(|(_, base)| base.get("discriminator").is_some());
    let bases: Vec<_> = bases
        .map(|(reference, base)| (reference, without_choices(base), references(base)))
        .collect();
    for (reference, base, heirs) in bases {
        for heir in heirs {
            let parts =
                bundle.pointer_mut(&format!("{}/allOf", &heir[1..])).and_then(Json::as_array_mut);
            for part in parts.into_iter().flatten().filter(|part| part["$ref"] == *reference) {
                *part = base.clone();
            }
        }
    }
}

fn without_choices(schema: &Json) -> Json {
    let own = schema.as_object().into_iter().flatten();
    let own =
        own.filter(|(keyword, _)| !CHOICES.contains(&keyword.as_str()) && *keyword != "$defs");
    own.map(|(keyword, value)| (keyword, value.clone())).collect()
}

fn references(schema: &Json) -> Vec<String> {
    let branches = CHOICES.iter().flat_map(|keyword| each(schema.get(keyword)));
    branches.filter_map(reference_in).map(str::to_owned).collect()
}

/// OpenAPI 3.0 puts a reference in an `allOf` to describe it.
fn reference_in(branch: &Json) -> Option<&str> {
    match (branch["$ref"].as_str(), each(branch.get("allOf"))) {
        (None, [only]) if only.as_object()?.len() == 1 => only["$ref"].as_str(),
        (reference, _) => reference,
    }
}

/// `bundle` must be free of references that lead round in a circle.
pub(super) fn apply_tags(bundle: &mut Json, places: Places<'_>) {
    if walk::subschemas(bundle).iter().all(|(_, schema)| schema.get("discriminator").is_none()) {
        return;
    }
    let root = bundle.clone();
    walk::change_each(bundle, &mut |schema| {
        let own = schema.get("discriminator").cloned();
        let Some(discriminator) = own.or_else(|| inherited(schema, &root)) else { return };
        let choices = schema.iter_mut().filter(|(keyword, _)| CHOICES.contains(&keyword.as_str()));
        for branch in choices.filter_map(|(_, branches)| branches.as_array_mut()).flatten() {
            if let Some(tagged) = with_tag(branch, &discriminator, &root, places) {
                *branch = tagged;
            }
        }
        schema.insert("discriminator".to_owned(), discriminator);
    });
}

/// The discriminator that two or more alternatives, and so all but `null`, have from their base.
fn inherited(schema: &Map<String, Json>, root: &Json) -> Option<Json> {
    let branches = CHOICES.iter().flat_map(|keyword| each(schema.get(*keyword)));
    let own = |branch| walk::flatten(branch, root).shift_remove("discriminator");
    let all: Vec<_> = branches.filter(|it| it["type"] != "null").map(own).collect::<Option<_>>()?;
    all.first().filter(|first| all.len() > 1 && all.iter().all(|it| it == *first)).cloned()
}

/// `branch` with its values of the tag, unless it needs none.
fn with_tag(branch: &Json, discriminator: &Json, root: &Json, places: Places<'_>) -> Option<Json> {
    let (tag, reference) = (discriminator["propertyName"].as_str()?, reference_in(branch)?);
    let (place, flat) = (places(reference)?, Json::Object(walk::flatten(branch, root)));
    let field = walk::flatten(&flat["properties"][tag], root);
    let is_text =
        field.get("type").is_none_or(|types| each(Some(types)).contains(&json!("string")));
    let typed =
        |value: &str| serde_json::from_str(value).ok().filter(|_| !is_text).unwrap_or(json!(value));

    let mapped = |discriminator: &Json| {
        let mapping = discriminator["mapping"].as_object()?.iter();
        let own =
            mapping.filter(|(_, target)| target.as_str().is_some_and(|it| leads_to(it, place)));
        Some(Vec::from_iter(own.map(|(value, _)| typed(value)))).filter(|values| !values.is_empty())
    };
    // One that no mapping has goes by its schema's name, or by the default that it gives the tag.
    let values =
        mapped(discriminator).or_else(|| mapped(&flat["discriminator"])).unwrap_or_else(|| {
            let default =
                root.pointer(&reference[1..]).and_then(|own| own["properties"][tag].get("default"));
            let name = Some(json!(name_of(place))).filter(|name| is_text && Some(name) != default);
            default.cloned().into_iter().chain(name).collect()
        });
    // An alternative that has values of its own for the tag knows best, unless it shares them with the others.
    let is_settled = walk::values(&field)
        .is_some_and(|own| own.len() <= values.len() || !values.iter().all(|it| own.contains(it)));
    let is_choice = CHOICES.iter().any(|keyword| flat.get(keyword).is_some());
    if values.is_empty() || is_settled || is_choice || branch.get("properties").is_some() {
        return None;
    }
    let mut tagged = branch.clone();
    if branch.get("$ref").is_none() {
        tagged.as_object_mut()?.shift_remove("allOf");
        tagged["$ref"] = reference.into();
    }
    tagged["properties"] = json!({tag: {"enum": values}});
    Some(tagged)
}

fn name_of<'a>((file, pointer): (&'a Path, &'a str)) -> &'a str {
    let stem = || file.file_stem()?.to_str();
    pointer.rsplit_once('/').map(|(_, last)| last).or_else(stem).unwrap_or_default()
}

/// Whether a mapping's `target`, which is a name or a reference, is the schema at `place`.
fn leads_to(target: &str, place @ (file, pointer): (&Path, &str)) -> bool {
    let (path, fragment) = target.split_once('#').unwrap_or((target, ""));
    let path = path.trim_start_matches(['.', '/']);
    // An import's prefix, or an address, says nothing of the file.
    let is_any_file = !pointer.is_empty() && (!path.contains('.') || path.contains(':'));
    target == name_of(place) || (fragment == pointer && (is_any_file || file.ends_with(path)))
}

/// The reference in an alternative that [`apply_tags`] has added nothing to but the values of a field that it has.
pub(crate) fn tagged_reference<'a>(branch: &'a Json, tag: &str, root: &Json) -> Option<&'a str> {
    let fields = branch["properties"].as_object()?;
    let mut keywords = branch.as_object()?.keys();
    let is_plain =
        keywords.all(|it| matches!(&**it, "$ref" | "properties") || walk::is_annotation(it));
    walk::flatten(walk::referenced(branch, root)?, root).get("properties")?.get(tag)?;
    branch["$ref"].as_str().filter(|_| is_plain && fields.keys().eq([tag]))
}
