//! No expression reads through a field that may be missing.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::Value as Json;

use super::fields::is_declared_path;
use super::uses::Uses;
use crate::analysis::Reader;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Site;
use crate::resolve::code::term::{Base, Kind, Term};
use crate::resolve::schema::walk;
use crate::source::Span;

pub(super) fn check(uses: &Uses<'_>, report: &mut Report) {
    for (expression, code) in uses.chart.document.expressions.iter().zip(&uses.chart.code) {
        for (read, user) in code.term.reads() {
            check_access(uses.types.reader, read, user, expression.site, report);
        }
    }
    check_items(uses, report);
}

/// The fields of items and of copies, which go by many names. So a test of any field of the same name counts.
fn check_items(uses: &Uses<'_>, report: &mut Report) {
    let tests = uses.all.iter().filter(|used| uses.is_test(used));
    let locations =
        uses.chart.document.writes.iter().map(|write| &uses.chart.code[write.location].term);
    let tested: HashSet<_> = tests
        .map(|used| used.term)
        .chain(locations)
        .filter_map(|term| Some(member(term)?.1))
        .collect();
    // A variable's schema is often looser than that of the event which fills it.
    let schemas = uses.chart.events.all.iter().flat_map(|event| &event.schemas);
    let parts = schemas.flat_map(|(id, _)| walk::subschemas(&uses.types.reader.schemas[*id].json));
    let required = LazyCell::new(|| {
        parts
            .flat_map(|(_, part)| walk::each(part.get("required")))
            .filter_map(Json::as_str)
            .collect::<HashSet<_>>()
    });
    for used in &uses.all {
        let (Kind::Method { this: read, optional: false, .. }
        | Kind::Member { object: read, optional: false, .. }) = &used.term.kind
        else {
            continue;
        };
        if let Some((object, key, span)) = member(read)
            && !tested.contains(key)
            && uses.type_of(object, used).has_optional(key)
            && !is_declared_path(uses, object, used.expression)
            && !required.contains(key)
        {
            report_missing(key, span, report);
        }
    }
}

/// The parts of `object.key`, and the place of the key.
fn member(term: &Term) -> Option<(&Term, &str, Span)> {
    match &term.kind {
        Kind::Member { object, key, .. } if let Kind::Text(name) = &key.kind => {
            Some((object, name, key.span))
        }
        _ => None,
    }
}

fn report_missing(key: &str, span: Span, report: &mut Report) {
    let message =
        format!("`{key}` may be missing, and reading through it then raises `error.execution`");
    report
        .warning(Code::OptionalField, span, message)
        .help(format!("write `{key}?.`, test it first, or make the schema require it"));
}

fn check_access(
    reader: Reader<'_>,
    read: &Term,
    user: Option<&Term>,
    site: Site,
    report: &mut Report,
) {
    let Some((base, steps)) = read.path() else { return };
    let Some(mut value) = reader.base(base, site) else { return };
    let is_dereferenced = match user.map(|user| &user.kind) {
        Some(
            Kind::Method { this: object, optional, .. } | Kind::Member { object, optional, .. },
        ) => std::ptr::eq(&**object, read) && !optional,
        _ => false,
    };
    for (position, step) in steps.iter().enumerate() {
        let Some(field) = value.field(step.key) else { return };
        let may_be_missing = (field.optional
            && (base == Base::Payload || !is_ever_written(reader, base, step.key)))
            || field.types().is_some_and(|types| types.contains("null"));
        let goes_on = steps.get(position + 1).map_or(is_dereferenced, |next| !next.optional);
        if may_be_missing && goes_on && !reader.is_tested(base, &steps[..=position], site) {
            return report_missing(step.key, step.span, report);
        }
        value = field;
    }
}

/// Whether the document fills a variable's field itself, which it may do before it reads it.
fn is_ever_written(reader: Reader<'_>, base: Base, key: &str) -> bool {
    let mut locations = reader
        .chart
        .document
        .writes
        .iter()
        .filter_map(|write| reader.chart.code[write.location].term.path());
    locations
        .any(|(written, steps)| written == base && steps.last().is_some_and(|last| last.key == key))
}
