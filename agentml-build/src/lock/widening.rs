//! Whether a schema accepts all that an earlier one did. Where that is not plain, it does not.

use serde_json::Value as Json;

use crate::resolve::schema::walk::each;

pub(super) fn is_widening(old: &Json, new: &Json) -> bool {
    let Some(keywords) = new.as_object() else { return old == new || *new == true };
    let compare = |keyword: &str, is_looser: fn(f64, f64) -> bool| {
        old[keyword]
            .as_f64()
            .zip(new[keyword].as_f64())
            .is_some_and(|(old, new)| is_looser(old, new))
    };
    keywords.iter().all(|(keyword, value)| {
        let before = old.get(keyword);
        match keyword.as_str() {
            // A closed object loses a property that it no longer names.
            "additionalProperties" if *value != true => {
                let mut names = old["properties"].as_object().into_iter().flat_map(|it| it.keys());
                before.is_some_and(|before| is_widening(before, value))
                    && names.all(|name| new["properties"].get(name).is_some())
            }
            _ if before == Some(value) => true,
            "additionalProperties" => true,
            "type" => {
                let is_kept = |old: &Json| {
                    each(Some(value))
                        .iter()
                        .any(|new| new == old || (*old == "integer" && *new == "number"))
                };
                before.is_some() && each(before).iter().all(is_kept)
            }
            "enum" => {
                let values =
                    before.map(|it| each(Some(it))).or(old.get("const").map(std::slice::from_ref));
                values.is_some_and(|values| values.iter().all(|it| each(Some(value)).contains(it)))
            }
            "required" => each(Some(value)).iter().all(|name| each(before).contains(name)),
            "minimum" | "exclusiveMinimum" | "minLength" | "minItems" => {
                compare(keyword, |old, new| new <= old)
            }
            "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" => {
                compare(keyword, |old, new| new >= old)
            }
            "items" => before.is_some_and(|before| is_widening(before, value)),
            // Stored values are taken not to have a key that their schema did not name.
            "properties" | "$defs" => {
                value.as_object().into_iter().flatten().all(|(name, new)| {
                    old[keyword].get(name).is_none_or(|old| is_widening(old, new))
                })
            }
            _ => false,
        }
    })
}
