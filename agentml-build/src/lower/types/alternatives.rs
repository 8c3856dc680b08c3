//! Taking a schema apart into the alternatives that it is a choice between.

use indexmap::IndexMap;
use serde_json::{Map, Value as Json, json};

use super::objects::opens;
use crate::resolve::schema::tagged_reference;
use crate::resolve::schema::walk::{self, each};

/// One form that a value may have.
#[derive(Clone)]
pub(super) struct Alternative {
    /// What its type is made from.
    pub(super) schema: Json,
    /// All that holds of it.
    pub(super) flat: Map<String, Json>,
    /// The branches that lead to it. A valid value is of this form if it fits them all.
    pub(super) path: Vec<Json>,
    /// Whether one of those is of an `anyOf`, so that a value may have another form too.
    pub(super) may_overlap: bool,
    /// Whether another choice holds beside the one that it is from.
    pub(super) multiplies: bool,
}

impl Alternative {
    pub(super) fn whole(flat: &Map<String, Json>) -> Self {
        Self {
            schema: Json::Null,
            flat: flat.clone(),
            path: Vec::new(),
            may_overlap: false,
            multiplies: false,
        }
    }

    /// The one JSON type of its values, with integers as numbers.
    pub(super) fn kind(&self) -> Option<&'static str> {
        match &kinds(&self.flat)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// The innermost branch that leads to it, which is the one that names and describes it.
    pub(super) fn branch(&self) -> &Json {
        self.path.last().unwrap_or(&Json::Null)
    }

    pub(super) fn required(&self) -> impl Iterator<Item = &str> {
        each(self.flat.get("required")).iter().filter_map(Json::as_str)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        let fields = self.flat.get("properties").and_then(Json::as_object);
        fields.into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// The values that it lists for the field `key`.
    pub(super) fn tag(&self, key: &str, root: &Json) -> Option<Vec<Json>> {
        let field = walk::flatten(self.flat.get("properties")?.get(key)?, root);
        walk::values(&field).filter(|values| !values.is_empty()).map(<[Json]>::to_vec)
    }

    /// The narrower forms that this one is a choice between, if that choice shows in a type.
    pub(super) fn split(&self, root: &Json) -> Option<Vec<Self>> {
        if let Some(values) = walk::values(&self.flat) {
            return self.split_values(values);
        }
        self.split_branches(root).or_else(|| {
            let types = each(self.flat.get("type"));
            let only = |name: &Json| self.narrowed("type", name.clone(), json!({"type": name}));
            (types.len() > 1).then(|| types.iter().map(only).collect())
        })
    }

    fn split_values(&self, values: &[Json]) -> Option<Vec<Self>> {
        let mut by_type = IndexMap::<_, Vec<_>>::new();
        for value in values {
            by_type.entry(walk::type_of(value)).or_default().push(value);
        }
        let is_mixed = by_type.keys().filter(|name| **name != "null").count() > 1;
        let is_plain = !by_type.contains_key("object") && !by_type.contains_key("array");
        let only = |(name, values)| self.narrowed("enum", json!(values), json!({"type": name}));
        (is_mixed && is_plain).then(|| by_type.into_iter().map(only).collect())
    }

    fn narrowed(&self, keyword: &str, value: Json, branch: Json) -> Self {
        let mut flat = self.flat.clone();
        flat.insert(keyword.to_owned(), value);
        let path = self.path.iter().cloned().chain([branch]).collect();
        Self { schema: flat.clone().into(), flat, path, ..*self }
    }

    fn split_branches(&self, root: &Json) -> Option<Vec<Self>> {
        let mut context = Json::Object(self.flat.clone());
        let (keyword, branches) = take_choice(&mut context, root)?;
        let tag = context["discriminator"]["propertyName"].as_str().map(str::to_owned);
        context.as_object_mut()?.retain(|it, _| it != "discriminator" && !walk::is_annotation(it));
        let allowed = kinds(&self.flat);
        let multiplies = take_choice(&mut context.clone(), root).is_some();
        let alternative = |branch: &Json| {
            let own = walk::flatten(branch, root);
            let is_excluded = kinds(&own)
                .zip(allowed.as_ref())
                .is_some_and(|(own, allowed)| own.iter().all(|kind| !allowed.contains(kind)));
            if is_excluded || walk::conjoined(branch, root).into_iter().any(walk::is_never) {
                return None;
            }
            let both = json!({"allOf": [branch, context]});
            let flat = walk::flatten(&both, root);
            let schema = match tag.as_deref().and_then(|tag| tagged_reference(branch, tag, root)) {
                _ if adds_structure(&context, &own) => both,
                Some(reference) => json!({"$ref": reference}),
                None => branch.clone(),
            };
            let path = self.path.iter().chain([branch]).cloned().collect();
            Some(Self {
                schema,
                flat,
                path,
                may_overlap: self.may_overlap || keyword == "anyOf",
                multiplies,
            })
        };
        Some(each(Some(&branches)).iter().filter_map(alternative).collect())
    }
}

/// The JSON types that a schema's values may have, if it says.
fn kinds(schema: &Map<String, Json>) -> Option<Vec<&'static str>> {
    let mut kinds: Vec<_> = match (walk::values(schema), schema.get("type")) {
        (Some(values), _) => values.iter().map(walk::type_of).collect(),
        (_, Some(types)) => each(Some(types)).iter().filter_map(walk::type_named).collect(),
        _ if schema.contains_key("properties") => vec!["object"],
        _ => return None,
    };
    kinds.sort_unstable();
    kinds.dedup();
    Some(kinds)
}

/// Takes the first choice that shows in a type out of a flattened schema.
fn take_choice(schema: &mut Json, root: &Json) -> Option<(&'static str, Json)> {
    let rest = (0..each(schema.get("allOf")).len()).map(|position| format!("/allOf/{position}"));
    let holders = std::iter::once(String::new()).chain(rest);
    let (holder, keyword) = holders
        .flat_map(|holder| ["oneOf", "anyOf"].map(|keyword| (holder.clone(), keyword)))
        .find(|(holder, keyword)| {
            let branches = schema.pointer(&format!("{holder}/{keyword}"));
            branches.is_some_and(|branches| shows_in_type(each(Some(branches)), schema, root))
        })?;
    Some((keyword, schema.pointer_mut(&holder)?.as_object_mut()?.shift_remove(keyword)?))
}

/// A choice that only constrains the fields or the type beside it is left to the validator.
fn shows_in_type(branches: &[Json], around: &Json, root: &Json) -> bool {
    let mut described = branches.iter().flat_map(|branch| walk::describing(branch, root));
    if let Some(shared) = around["properties"].as_object() {
        let mut fields = described.filter_map(|it| it["properties"].as_object()).flatten();
        let has_fields =
            |field| walk::describing(field, root).iter().any(|it| it.get("properties").is_some());
        return fields.any(|(key, field)| {
            shared.get(key).is_none_or(|own| !has_fields(own) && has_fields(field))
        });
    }
    let is_typed = |branch: &Json| {
        let keywords = ["type", "const", "enum", "properties", "$ref", "allOf", "oneOf", "anyOf"];
        walk::is_never(branch) || keywords.iter().any(|it| branch.get(it).is_some())
    };
    branches.iter().all(is_typed)
        || (around["type"] == "object" && described.any(|it| it.get("properties").is_some()))
}

/// Whether a branch's type would lack something without the schema around it.
fn adds_structure(around: &Json, branch: &Map<String, Json>) -> bool {
    let is_declared =
        |key: &Json| key.as_str().and_then(|key| branch.get("properties")?.get(key)).is_some();
    let is_container = kinds(branch)
        .is_none_or(|kinds| kinds.iter().any(|kind| matches!(*kind, "object" | "array")));
    let structure = ["properties", "items", "prefixItems", "oneOf", "anyOf", "then", "else"];
    let parts = || std::iter::once(around).chain(each(around.get("allOf")));
    let has_structure =
        parts().any(|it| opens(it) || structure.iter().any(|key| it.get(key).is_some()));
    let is_choice = branch.contains_key("oneOf") || branch.contains_key("anyOf");
    (is_container && (has_structure || !each(around.get("required")).iter().all(is_declared)))
        || (kinds(branch).is_none() && !is_choice && around.get("type").is_some())
}

/// Whether one of a schema's alternatives is any value at all.
pub(super) fn takes_anything(schema: &Map<String, Json>, root: &Json) -> bool {
    let branches = ["anyOf", "oneOf"].into_iter().flat_map(|it| each(schema.get(it)));
    let mut possible = branches.filter(|branch| !walk::is_never(branch));
    possible.any(|branch| is_anything(&walk::flatten(branch, root)))
}

pub(super) fn is_anything(flat: &Map<String, Json>) -> bool {
    flat.keys().all(|keyword| walk::is_annotation(keyword))
}
