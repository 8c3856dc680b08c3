//! No expression or prompt reads a field that its value lacks, where that is an item, a copy or a result.

use std::collections::BTreeSet;

use super::uses::Uses;
use crate::analysis::types::{Field, Sort, Type, methods};
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::syntax::{ExprId, Piece};
use crate::resolve::code::term::{Kind, Term};
use crate::source::Span;

pub(super) fn check(uses: &Uses<'_>, report: &mut Report) {
    for used in &uses.all {
        let Kind::Member { object, key, .. } = &used.term.kind else { continue };
        let Kind::Text(name) = &key.kind else { continue };
        let value = uses.type_of(object, used);
        let is_method =
            || value.present().any(|case| methods::of(case.sort).any(|own| own == name));
        if let Field::Absent { known, .. } = value.field(name)
            && !is_declared_path(uses, object, used.expression)
            && !(uses.types.is_script && is_method())
        {
            let subject = format!("`{}`", uses.quote(object, used.expression));
            report_absent(&subject, &value, name, &known, key.span, report);
        }
    }
    for generate in &uses.chart.document.generates {
        check_prompt(uses, &generate.prompt, None, report);
    }
}

/// Whether `term` is a path from a payload or a typed variable, which `paths` checks.
pub(super) fn is_declared_path(uses: &Uses<'_>, term: &Term, expression: ExprId) -> bool {
    term.path().is_some_and(|(base, steps)| {
        steps.iter().all(|step| step.key.parse::<usize>().is_err())
            && uses.types.reader.base(base, uses.site(expression)).is_some()
    })
}

fn report_absent<'r>(
    subject: &str,
    value: &Type<'_>,
    key: &str,
    known: &BTreeSet<&str>,
    span: Span,
    report: &'r mut Report,
) -> &'r mut Finding {
    let message = if value.is(Sort::Object) {
        format!("{subject} has no field `{key}`")
    } else {
        format!("{subject} is {}, which has no field `{key}`", value.noun())
    };
    let help = match Vec::from_iter(known.iter().copied()).join("`, `") {
        _ if value.is(Sort::Object) && key == "length" => {
            "count its keys, with `Object.keys(..).length`".to_owned()
        }
        list if list.is_empty() => "this value has no fields".to_owned(),
        list => format!("it has `{list}`"),
    };
    report.warning(Code::UnknownField, span, message).help(help).suggest(key, known.iter().copied())
}

/// The item of the innermost `range`. Its paths have no places, so faults are shown at the outermost one's value.
struct Item<'a> {
    of: Type<'a>,
    span: Span,
}

fn check_prompt<'a>(
    uses: &Uses<'a>,
    pieces: &[Piece],
    item: Option<&Item<'a>>,
    report: &mut Report,
) {
    for piece in pieces {
        match piece {
            Piece::If { test, then, otherwise } => {
                prompt_value(uses, test, item, report);
                check_prompt(uses, then, item, report);
                check_prompt(uses, otherwise, item, report);
            }
            Piece::Range { over, each, otherwise } => {
                if let Some(Item { of: collection, span }) = prompt_value(uses, over, item, report)
                {
                    let is_scalar = collection.is_always(|case| !case.sort.is_container());
                    if is_scalar {
                        let message =
                            format!("`range` needs an array, and this is {}", collection.noun());
                        report
                            .warning(Code::TypeMismatch, span, message)
                            .help("to test a value, write `if`");
                    }
                    let of = if is_scalar { Type::Unknown } else { collection.contents() };
                    check_prompt(uses, each, Some(&Item { of, span }), report);
                }
                check_prompt(uses, otherwise, item, report);
            }
            _ => drop(prompt_value(uses, piece, item, report)),
        }
    }
}

fn prompt_value<'a>(
    uses: &Uses<'a>,
    piece: &Piece,
    item: Option<&Item<'a>>,
    report: &mut Report,
) -> Option<Item<'a>> {
    match piece {
        Piece::Value(value) => Some(Item {
            of: uses.types.of_expression(*value),
            span: uses.chart.code[*value].term.span,
        }),
        Piece::Item(path) => {
            let (mut value, span) = (item?.of.clone(), item?.span);
            for (position, key) in path.iter().enumerate() {
                if let Field::Absent { known, .. } = value.field(key) {
                    let subject = match &path[..position] {
                        [] => "an item in this `range`".to_owned(),
                        before => format!("`.{}` in this `range`", before.join(".")),
                    };
                    let finding = report_absent(&subject, &value, key, &known, span, report);
                    if position == 0
                        && uses.chart.variables.iter().any(|variable| variable.name == *key)
                    {
                        finding.help(format!("inside a `range`, the variable is `$.{key}`"));
                    }
                }
                value = value.member(key);
            }
            Some(Item { of: value, span })
        }
        _ => None,
    }
}
