//! Expressions use values in ways that their schemas allow.

use serde_json::Value as Json;

use crate::analysis::Reader;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Site;
use crate::resolve::code::term::{Base, Kind, Term};

pub(super) fn check(reader: Reader<'_>, report: &mut Report) {
    for (expression, code) in reader.chart.document.expressions.iter().zip(&reader.chart.code) {
        for term in code.term.descendants() {
            if let Kind::Binary(operator @ ("==" | "===" | "!=" | "!=="), left, right) = &term.kind
            {
                check_comparison(reader, operator, left, right, expression.site, report);
                check_comparison(reader, operator, right, left, expression.site, report);
            }
        }
        for (read, user) in code.term.reads() {
            check_access(reader, read, user, expression.site, report);
        }
    }
}

fn check_comparison(
    reader: Reader<'_>,
    operator: &str,
    subject: &Term,
    literal: &Term,
    site: Site,
    report: &mut Report,
) {
    let Some(constant) = literal.constant().filter(|constant| !constant.is_null()) else { return };
    let Some(values) = reader.describe(subject, site).and_then(|described| described.values())
    else {
        return;
    };
    // `==` converts between types, so it is judged only within one.
    let is_comparable = operator.len() == 3
        || values.iter().all(|value| {
            value.is_null()
                || (value.is_string() && constant.is_string())
                || (value.is_number() && constant.is_number())
        });
    let equals = |value: &Json| {
        *value == constant || value.as_f64().is_some_and(|number| constant.as_f64() == Some(number))
    };
    if !is_comparable || values.iter().any(equals) {
        return;
    }
    let message = format!("{constant} is not one of the values that the schema allows here");
    let reads_payload = subject.descendants().any(|term| matches!(term.kind, Kind::Payload));
    let is_certain = !reads_payload
        || reader.reach.get(&site).is_some_and(|reach| {
            reach.exact && (!report.is_doubtful() || matches!(site, Site::Transition(_)))
        });
    let finding = if is_certain {
        report.doomed(Code::NeverEqual, literal.span, message)
    } else {
        report.warning(Code::NeverEqual, literal.span, message)
    };
    finding
        .help(format!(
            "it is one of {}",
            values.iter().map(Json::to_string).collect::<Vec<_>>().join(", ")
        ))
        .suggest(
            constant.as_str().unwrap_or_default(),
            values.iter().filter_map(Json::as_str).filter(|_| constant.is_string()),
        );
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
            let message = format!(
                "`{}` may be missing, and reading through it then raises `error.execution`",
                step.key
            );
            report.warning(Code::OptionalField, step.span, message).help(format!(
                "write `{}?.`, test it first, or make the schema require it",
                step.key
            ));
            return;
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
