//! Patterns that the engine must be given in other words than JavaScript's. The compiler translates them.

use serde_json::Value as Json;

/// Each pattern as it is written, and as the engine needs it.
pub(super) type Translations = &'static [(&'static str, &'static str)];

/// Puts the translations into `schema`.
pub(super) fn translate(schema: &mut Json, translations: Translations) {
    let translated = |pattern: &str| {
        translations.iter().find(|it| it.0 == pattern).map_or(pattern, |it| it.1).to_owned()
    };
    if let Json::Array(schemas) = schema {
        schemas.iter_mut().for_each(|schema| translate(schema, translations));
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("const" | "enum", _) => {}
            ("pattern", Json::String(pattern)) => *pattern = translated(pattern),
            (
                "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs",
                Json::Object(named),
            ) => {
                named.values_mut().for_each(|schema| translate(schema, translations));
                if keyword == "patternProperties" {
                    let fields = std::mem::take(named).into_iter();
                    *named = fields.map(|(key, schema)| (translated(&key), schema)).collect();
                }
            }
            (_, inner) => translate(inner, translations),
        }
    }
}

/// Whether `pattern` may take more than linear time in a schema that needs the backtracking engine.
pub(super) fn backtracks(pattern: &str) -> bool {
    let is_special =
        |escaped: &str| escaped.starts_with(|it| matches!(it, '1'..='9' | 'k' | 'b' | 'B'));
    pattern.split("(?").skip(1).any(|group| !group.starts_with(':'))
        || pattern.split('\\').skip(1).any(is_special)
}
