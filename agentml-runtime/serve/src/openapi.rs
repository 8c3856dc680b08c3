//! The routes' description: `openapi.json`, with one role's events put in.

use agentml_runtime::__private::serving::{chart_name, events_of};
use agentml_runtime::Chart;
use serde_json::{Value as Json, json};

pub(crate) fn document<C: Chart>(role: &str) -> Json {
    let mut document: Json =
        serde_json::from_str(include_str!("openapi.json")).expect("it is JSON");
    document["info"]["title"] = chart_name::<C>().into();
    let (components, mut events) = (&mut document["components"]["schemas"], Vec::new());
    for (name, schemas) in events_of::<C>(role) {
        let mut event = json!({
            "title": name, "type": "object", "required": ["name"], "additionalProperties": false,
            "properties": {"name": {"const": name}, "data": {}},
        });
        if !schemas.is_empty() {
            let payloads = schemas.into_iter().map(|schema| add_payload(components, name, schema));
            event["properties"]["data"] = json!({"anyOf": Json::from_iter(payloads)});
            event["required"] = json!(["name", "data"]);
        }
        events.push(event);
    }
    components["Event"] =
        if events.is_empty() { json!({"not": {}}) } else { json!({"oneOf": events}) };
    document
}

/// Gives a reference to it.
fn add_payload(components: &mut Json, event: &str, schema: &Json) -> Json {
    let name = event.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let mut keys = (1..).map(|number| format!("{name}.{number}"));
    let key = keys.find(|key| components.get(key).is_none()).unwrap_or_default();
    let place = format!("#/components/schemas/{key}");
    components[&key] = schema.clone();
    rebase(&mut components[&key], &place);
    json!({"$ref": place})
}

/// A compiled schema refers only to its own parts, from its root, which is now at `place`.
fn rebase(schema: &mut Json, place: &str) {
    match schema {
        Json::Array(schemas) => schemas.iter_mut().for_each(|own| rebase(own, place)),
        Json::Object(keywords) => {
            for (keyword, value) in keywords {
                match (&**keyword, value) {
                    ("$ref", Json::String(target)) => *target = target.replacen('#', place, 1),
                    ("const" | "enum" | "default" | "examples", _) => {}
                    (
                        "properties" | "patternProperties" | "dependentSchemas" | "$defs",
                        Json::Object(named),
                    ) => {
                        named.values_mut().for_each(|own| rebase(own, place));
                    }
                    (_, inner) => rebase(inner, place),
                }
            }
        }
        _ => {}
    }
}
