//! The names that `$id` and the anchors give to the parts of one text.

use std::collections::HashMap;

use referencing::{Draft, Uri, uri};
use serde_json::Value as Json;

use super::dialect::{draft_of, is_lone_reference};
use super::walk::{Holds, child_pointer, holds};

/// The base of a text that has no `$id`. Only what is relative to it matters.
const UNNAMED: &str = "agentml://text/a/b/c/d/";
/// The name that stands for `$recursiveAnchor` among the dynamic anchors, where no real one can be empty.
pub(super) const RECURSIVE: &str = "";

/// The root of a text, or a schema in it that has an `$id`.
pub(super) struct Resource {
    pub(super) pointer: String,
    pub(super) uri: Uri<String>,
    pub(super) draft: Draft,
    /// The pointer to the schema with each anchor.
    pub(super) anchors: HashMap<String, String>,
    /// Those of them that are dynamic.
    pub(super) dynamic: Vec<String>,
}

pub(super) struct Identifiers {
    /// The root is first.
    resources: Vec<Resource>,
    by_pointer: HashMap<String, usize>,
    by_uri: HashMap<String, usize>,
}

impl Identifiers {
    pub(super) fn of(json: &Json) -> Self {
        let mut found =
            Self { resources: Vec::new(), by_pointer: HashMap::new(), by_uri: HashMap::new() };
        found.note(json, String::new(), None);
        found
    }

    pub(super) fn root(&self) -> &Resource {
        &self.resources[0]
    }

    pub(super) fn at(&self, pointer: &str) -> Option<&Resource> {
        self.by_pointer.get(pointer).map(|&position| &self.resources[position])
    }

    /// The innermost resource that the part at `pointer` is in.
    pub(super) fn around(&self, pointer: &str) -> &Resource {
        ancestors(pointer).find_map(|pointer| self.at(pointer)).unwrap_or(self.root())
    }

    pub(super) fn named(&self, uri: &str) -> Option<&Resource> {
        self.by_uri.get(uri).map(|&position| &self.resources[position])
    }

    /// `outer` is the position of the resource that `json` is in.
    fn note(&mut self, json: &Json, pointer: String, outer: Option<usize>) {
        let around = outer.map(|outer| &self.resources[outer]);
        let draft = draft_of(json, around.map_or(Draft::default(), |it| it.draft));
        let is_lone = json.as_object().is_some_and(|schema| is_lone_reference(schema, draft));
        let id = json["$id"].as_str().or(json["id"].as_str().filter(|_| draft == Draft::Draft4));
        // Up to draft 7 an anchor is written as an `$id`.
        let id = id.filter(|_| !is_lone || outer.is_none()).unwrap_or_default();
        let (address, old_anchor) = id.split_once('#').unwrap_or((id, ""));

        let unnamed = || uri::from_str(UNNAMED).expect("it is a URI");
        let position = outer.filter(|_| address.is_empty()).unwrap_or(self.resources.len());
        if position == self.resources.len() {
            let base = around.map_or_else(unnamed, |around| around.uri.clone());
            let uri = uri::resolve_against(&base.borrow(), address).unwrap_or(base);
            self.by_uri.entry(uri.to_string()).or_insert(position);
            self.by_pointer.insert(pointer.clone(), position);
            let (anchors, dynamic) = Default::default();
            self.resources.push(Resource {
                pointer: pointer.clone(),
                uri,
                draft,
                anchors,
                dynamic,
            });
        }

        let resource = &mut self.resources[position];
        let is_recursive = json["$recursiveAnchor"] == true && resource.pointer == pointer;
        let dynamic =
            json["$dynamicAnchor"].as_str().into_iter().chain(is_recursive.then_some(RECURSIVE));
        resource.dynamic.extend(dynamic.clone().map(str::to_owned));
        let plain = [json["$anchor"].as_str(), Some(old_anchor).filter(|name| !name.is_empty())];
        for name in plain.into_iter().flatten().chain(dynamic) {
            resource.anchors.entry(name.to_owned()).or_insert_with(|| pointer.clone());
        }

        // An OpenAPI document keeps its schemas under keys that JSON Schema does not know, so those are searched too.
        for (key, value) in json.as_object().into_iter().flatten() {
            let place = child_pointer(&pointer, key);
            let is_named = matches!(holds(key), Holds::NamedSchemas)
                || matches!(key.as_str(), "definitions" | "schemas");
            match value {
                _ if matches!(
                    key.as_str(),
                    "const" | "enum" | "default" | "example" | "examples"
                ) => {}
                Json::Object(named) if is_named => {
                    for (name, inner) in named {
                        self.note(inner, child_pointer(&place, name), Some(position));
                    }
                }
                Json::Array(items) => {
                    for (index, item) in items.iter().enumerate() {
                        self.note(item, format!("{place}/{index}"), Some(position));
                    }
                }
                Json::Object(_) => self.note(value, place, Some(position)),
                _ => {}
            }
        }
    }
}

/// `pointer`, and then the pointer to each value around that one.
pub(super) fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0))
}
