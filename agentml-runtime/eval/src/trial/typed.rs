//! Making JSON of what a person has typed.

use serde_json::{Value as Json, json};

/// Why `value` breaks `schema`, if it does.
pub(crate) fn check(value: &Json, schema: Option<&Json>) -> Result<(), String> {
    // The chart validates it again, so a schema that cannot be read here does no harm.
    let Some(validator) = schema.and_then(|schema| jsonschema::validator_for(schema).ok()) else {
        return Ok(());
    };
    validator.validate(value).map_err(|error| match error.instance_path().as_str() {
        // The value may be meant for a private variable.
        "" => error.masked().to_string(),
        path => format!("{path}: {}", error.masked()),
    })
}

/// Reads JSON, or a string that has been typed without its quotes. Nothing at all is `null`, or an empty object.
pub fn read_json(text: &str, schema: Option<&Json>) -> Result<Json, String> {
    let text = text.trim();
    let readings = match serde_json::from_str(text) {
        _ if text.is_empty() => [Json::Null, json!({})],
        Ok(value) => [value, text.into()],
        Err(error) if text.starts_with(['{', '[', '"']) => {
            return Err(format!("that is not JSON: {error}"));
        }
        Err(_) => [text.into(), text.into()],
    };
    let [first, second] = readings;
    match check(&first, schema) {
        Ok(()) => Ok(first),
        Err(_) if check(&second, schema).is_ok() => Ok(second),
        Err(reason) => Err(format!("that does not fit the schema: {reason}")),
    }
}

/// The payload that carries `text`, if all that the schema asks for is one string.
pub fn payload_of_text(schema: Option<&Json>, text: &str) -> Option<Json> {
    let schema = schema?;
    if schema["type"] == "string" {
        return Some(text.into());
    }
    let properties = schema["properties"].as_object()?;
    let key = match schema["required"].as_array().map_or(&[][..], Vec::as_slice) {
        [only] => only.as_str()?,
        [] if properties.len() == 1 => properties.keys().next()?,
        _ => return None,
    };
    (properties.get(key)?["type"] == "string").then(|| json!({key: text}))
}

/// A value of the schema's form, for a person to fill in.
pub fn blank(schema: &Json) -> Json {
    blank_within(schema, schema, 0)
}

fn blank_within(schema: &Json, root: &Json, depth: usize) -> Json {
    const MAX_DEPTH: usize = 5;
    let inner = |schema| blank_within(schema, root, depth + 1);
    let given = [
        schema.get("const"),
        schema.get("default"),
        schema["examples"].get(0),
        schema["enum"].get(0),
    ];
    let referred =
        schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let part = referred
        .or_else(|| ["anyOf", "oneOf", "allOf"].iter().find_map(|keyword| schema[keyword].get(0)));
    let kind = schema["type"].get(0).unwrap_or(&schema["type"]).as_str();
    match (given.into_iter().flatten().next(), kind, schema["properties"].as_object(), part) {
        (Some(value), ..) => value.clone(),
        _ if depth == MAX_DEPTH => Json::Null,
        (_, _, Some(properties), _) => {
            let required = schema["required"].as_array();
            let wanted = properties.iter().filter(|(key, _)| {
                required.map_or(depth == 0, |keys| keys.iter().any(|own| own == *key))
            });
            wanted.map(|(key, property)| (key, inner(property))).collect()
        }
        (_, None, _, Some(part)) => inner(part),
        (_, Some("string"), ..) => json!(""),
        (_, Some("integer" | "number"), ..) => schema.get("minimum").cloned().unwrap_or(json!(0)),
        (_, Some("boolean"), ..) => json!(false),
        (_, Some("array"), ..) => json!([]),
        (_, Some("object"), ..) => json!({}),
        _ => Json::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_as_the_schema_wants_it() {
        let (string, object) = (
            json!({"type": "string"}),
            json!({"type": "object", "properties": {"n": {"type": "integer"}}}),
        );
        assert_eq!(read_json("4711", Some(&string)), Ok(json!("4711")));
        assert_eq!(read_json("4711", None), Ok(json!(4711)));
        assert_eq!(read_json(" all done ", None), Ok(json!("all done")));
        assert_eq!(read_json("", Some(&object)), Ok(json!({})));
        assert!(read_json("{n: 1}", None).unwrap_err().contains("not JSON"));
        assert!(read_json(r#"{"n": "1"}"#, Some(&object)).unwrap_err().contains("/n: "));
    }

    #[test]
    fn a_blank_ends_though_its_schema_refers_to_itself() {
        let schema = json!({"required": ["kind", "next"], "properties": {"kind": {"enum": ["a"]}, "next": {"$ref": "#"}, "spare": {}}});
        let blank = blank(&schema);
        assert_eq!(
            (&blank["kind"], &blank["next"]["kind"], blank.get("spare")),
            (&json!("a"), &json!("a"), None)
        );
    }
}
