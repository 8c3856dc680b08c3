//! The schema of one item's result, within that of all the results of an `rs:each`.

use serde_json::Value as Json;

use super::Events;
use super::schema::{SchemaId, Schemas, standalone, walk};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Document, Invoke};

/// One for each of the document's invocations.
pub(super) fn item_results(
    document: &Document,
    events: &Events,
    schemas: &mut Schemas,
    report: &mut Report,
) -> Vec<Option<SchemaId>> {
    let item_result = |invoke: &Invoke| {
        let each = invoke.each.as_ref()?;
        let name = format!("done.invoke.{}", invoke.id.as_ref()?);
        let &(all, _) =
            events.matching(&name).find_map(|event| events.all[event].schemas.first())?;
        let root = &schemas[all].json;
        let inside = |schema: &'_ Json, pointer: &str| -> Option<Json> {
            walk::applying(schema, root).into_iter().find_map(|own| own.pointer(pointer)).cloned()
        };
        let Some(item) = inside(root, "/items") else {
            if inside(root, "/type").is_none_or(|kind| kind != "array") {
                let one = if each.keeps_going { "`{value}` or `{error}`" } else { "one result" };
                report
                    .error(
                        Code::HostFunction,
                        schemas[all].span,
                        format!("with `rs:each`, the data of `{name}` is an array"),
                    )
                    .help(format!(
                        r#"write {{"type": "array", "items": SCHEMA}}, with the schema of {one}"#
                    ));
            }
            return None;
        };
        let result = if each.keeps_going { inside(&item, "/properties/value")? } else { item };
        let alone = standalone(&result, root, usize::MAX)?;
        Some(schemas.add_derived(alone, all))
    };
    document.invokes.iter().map(item_result).collect()
}
