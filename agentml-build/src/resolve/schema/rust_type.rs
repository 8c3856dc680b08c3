//! typify's `x-rust-type`, by which a schema names a type of the user's to stand in for a generated one.

use std::collections::HashSet;

use serde_json::Value as Json;
use syn::Ident;

use super::walk::{self, each};

pub(crate) const KEYWORD: &str = "x-rust-type";
pub(super) const KEYS: [&str; 4] = ["crate", "version", "path", "parameters"];
const EXAMPLE: &str = r#"write "x-rust-type": {"path": "crate::orders::Order"}"#;

/// Such as `shop::orders::Order`.
#[derive(PartialEq)]
pub(crate) struct RustPath {
    /// There is none for `crate`.
    pub(crate) crate_name: Option<Ident>,
    pub(crate) rest: Vec<Ident>,
}

/// What is wrong with the keyword's value.
pub(crate) struct Malformed<'a> {
    /// The key to blame, if it is not the whole.
    pub(super) key: Option<&'a str>,
    pub(super) message: String,
    pub(super) help: &'static str,
}

impl RustPath {
    /// Checks the keyword's value, and gives the path in it.
    pub(crate) fn of(value: &Json) -> Result<Self, Malformed<'_>> {
        let refuse = |key, message: String, help| Err(Malformed { key, message, help });
        let Some(keys) = value.as_object() else {
            return refuse(None, format!("`{KEYWORD}` must be an object"), EXAMPLE);
        };
        let is_schema = |item: &Json| item.is_object() || item.is_boolean();
        for (key, value) in keys {
            let wanted = match (key.as_str(), value) {
                ("crate" | "version" | "path", Json::String(_)) => continue,
                ("parameters", Json::Array(items)) if items.iter().all(is_schema) => continue,
                ("crate" | "version" | "path", _) => "a string",
                ("parameters", _) => "a list of schemas",
                _ => {
                    let help = "it has `crate`, `version`, `path` and `parameters`";
                    return refuse(Some(key), format!("`{KEYWORD}` has no key `{key}`"), help);
                }
            };
            return refuse(Some(key), format!("`{key}` must be {wanted}"), EXAMPLE);
        }
        let Some(text) = value["path"].as_str() else {
            return refuse(None, format!("`{KEYWORD}` needs a `path`"), EXAMPLE);
        };
        let Some(path) = Self::parse(text) else {
            let help = match text.contains('<') {
                true => "give the schemas of a generic type's arguments as `parameters`",
                false => "start with `crate` or a crate's name, as in `crate::orders::Order`",
            };
            return refuse(Some("path"), "this is not the full path of a Rust type".into(), help);
        };
        match (&path.crate_name, value["crate"].as_str()) {
            (Some(first), Some(name)) if *first != name.replace('-', "_") => {
                let message = format!("this path starts with `{first}`, and `crate` is `{name}`");
                refuse(Some("path"), message, "start the path with the crate's name")
            }
            _ => Ok(path),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        // Inside a macro the lexer is rustc's, which reports a stray character by itself.
        let name = |segment: &str| {
            let word = segment.strip_prefix("r#").unwrap_or(segment);
            let is_word = word.starts_with(|it| it == '_' || unicode_ident::is_xid_start(it))
                && word.chars().all(unicode_ident::is_xid_continue)
                && !matches!(word, "_" | "crate" | "self" | "Self" | "super");
            is_word.then(|| syn::parse_str(segment).ok())?
        };
        let (first, rest) = text.split_once("::")?;
        let crate_name = if first == "crate" { None } else { Some(name(first)?) };
        Some(Self { crate_name, rest: rest.split("::").map(name).collect::<Option<_>>()? })
    }
}

/// Takes the keyword out of a bundle, with the definitions that only its `parameters` needed.
/// It gives the bundle as it was, unless that is the same.
pub(super) fn strip(bundle: &mut Json) -> Option<Json> {
    let all = walk::subschemas(bundle);
    let found: Vec<_> = all.iter().filter_map(|(_, schema)| schema.get(KEYWORD)).collect();
    found.first()?;
    let has_parameters = found.iter().any(|value| !each(value.get("parameters")).is_empty());
    let whole = bundle.clone();
    walk::change_each(bundle, &mut |schema| _ = schema.shift_remove(KEYWORD));
    if has_parameters {
        drop_unused_definitions(bundle);
    }
    Some(whole)
}

fn drop_unused_definitions(bundle: &mut Json) {
    let Some(Json::Object(mut definitions)) =
        bundle.as_object_mut().and_then(|root| root.shift_remove("$defs"))
    else {
        return;
    };
    let (mut used, mut pending) = (HashSet::new(), vec![&*bundle]);
    while let Some(schema) = pending.pop() {
        let names = walk::references(schema).filter_map(|it| it.strip_prefix("#/$defs/"));
        let new = names.filter(|&name| used.insert(name.to_owned()));
        pending.extend(new.filter_map(|name| definitions.get(name)));
    }
    definitions.retain(|name, _| used.contains(name));
    if !definitions.is_empty() {
        bundle["$defs"] = definitions.into();
    }
}
