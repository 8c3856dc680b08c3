//! A schema as a list of fields, which a small model reads far better than JSON Schema.
//!
//! Types are left out, since the grammar enforces them.

use serde_json::Value as Json;

/// A schema that refers to itself, or to the same parts over and over, ends at one of these.
const MAX_DEPTH: usize = 8;
const MAX_BYTES: usize = 32 << 10;

/// There is none unless the schema is an object of plain values, lists and further objects.
pub(super) fn outline(root: &Json) -> Option<String> {
    let mut outline =
        Outline { root, text: root["description"].as_str().unwrap_or_default().to_owned() };
    root.get("properties")?;
    outline.add(root, 0, 0)?;
    Some(outline.text.trim_start().to_owned())
}

struct Outline<'a> {
    root: &'a Json,
    text: String,
}

impl Outline<'_> {
    /// Goes on with the line of the field whose schema this is.
    fn add(&mut self, schema: &Json, indent: usize, depth: usize) -> Option<()> {
        if depth > MAX_DEPTH || self.text.len() > MAX_BYTES || schema.get("allOf").is_some() {
            return None;
        }
        if let Some(target) = schema["$ref"].as_str() {
            self.add(self.root.pointer(target.strip_prefix('#')?)?, indent, depth + 1)?;
        }
        if let Some(format) = schema["format"].as_str().filter(|format| format.starts_with("date"))
        {
            self.text += &format!(" (an ISO {format})");
        }
        if let Some(values) = schema["enum"].as_array() {
            let values: Vec<_> = values.iter().map(Json::to_string).collect();
            self.text += &format!(" ({})", values.join(" or "));
        }
        let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        let branches: Vec<_> =
            branches.into_iter().flatten().filter(|own| own["type"] != "null").collect();
        match branches[..] {
            [only] if only.get("const").is_none() => self.add(only, indent, depth + 1)?,
            _ => branches.iter().try_for_each(|branch| self.add_value(branch, indent))?,
        }
        if let Some(items) = schema.get("items") {
            self.text += " (a list)";
            self.add(items, indent, depth + 1)?;
        }
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            self.add_line(indent, name, field);
            self.add(field, indent + 2, depth + 1)?;
        }
        Some(())
    }

    /// One of the values of an enum that describes them.
    fn add_value(&mut self, branch: &Json, indent: usize) -> Option<()> {
        let values = branch
            .get("const")
            .map(std::slice::from_ref)
            .or(branch["enum"].as_array().map(Vec::as_slice))?;
        values.iter().for_each(|value| self.add_line(indent, &value.to_string(), branch));
        Some(())
    }

    fn add_line(&mut self, indent: usize, name: &str, schema: &Json) {
        self.text += &format!("\n{:indent$}- {name}", "");
        if let Some(description) = schema["description"].as_str() {
            self.text += &format!(": {description}");
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::outline;

    #[test]
    fn every_field_and_description_is_listed() {
        let schema = json!({"description": "An order", "properties": {
            "due": {"type": ["string", "null"], "format": "date", "description": "When"},
            "speed": {"anyOf": [{"$ref": "#/$defs/Speed"}, {"type": "null"}]},
            "lines": {"items": {"properties": {"size": {"enum": ["S", "L"], "description": "Which"}}}},
        }, "$defs": {"Speed": {"oneOf": [{"enum": ["slow"]}, {"const": "fast", "description": "By air"}]}}});
        let lines = [
            "An order",
            "- due: When (an ISO date)",
            "- speed",
            "  - \"slow\"",
            "  - \"fast\": By air",
            "- lines (a list)",
            "  - size: Which (\"S\" or \"L\")",
        ];
        assert_eq!(outline(&schema).unwrap(), lines.join("\n"));
    }

    #[test]
    fn a_schema_that_a_list_cannot_show_has_none() {
        let union = json!({"oneOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]});
        for schema in [
            json!({"properties": {"next": {"$ref": "#"}}}),
            json!({"properties": {"it": union}}),
            union,
        ] {
            assert_eq!(outline(&schema), None);
        }
    }
}
