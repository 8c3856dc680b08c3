//! A value suits what is done with it: it is made into text, calculated with, looped over, or waited for.

use std::time::Duration;

use super::fault;
use super::uses::{Use, Uses};
use crate::analysis::types::{Case, Sort};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ActionKind, Either, ExprId};
use crate::resolve::code::term::{Kind, Term};

pub(super) fn check(uses: &Uses<'_>, report: &mut Report) {
    for used in &uses.all {
        for term in made_text(uses, used) {
            check_text(uses, term, used, report);
        }
        if let Kind::Binary(operator @ ("-" | "*" | "/" | "%" | "**"), left, right) =
            &used.term.kind
        {
            for operand in
                [left, right].into_iter().filter(|side| uses.type_of(side, used).is(Sort::Object))
            {
                let source = uses.quote(operand, used.expression);
                report
                    .warning(
                        Code::TypeMismatch,
                        operand.span,
                        format!("`{source}` is an object, so `{operator}` gives `NaN`"),
                    )
                    .help("use one of its fields");
            }
        }
    }
    for action in &uses.actions {
        if let ActionKind::Foreach { array, .. } = action.kind {
            check_loop(uses, array, report);
        }
    }
    for send in &uses.chart.document.sends {
        if let Either::Computed(delay) = send.delay {
            check_delay(uses, delay, report);
        }
    }
}

/// The operands that a term turns into strings.
fn made_text<'a>(uses: &Uses<'a>, used: &Use<'a>) -> Vec<&'a Term> {
    match &used.term.kind {
        Kind::Binary("+", ..) | Kind::Template(_) => used.term.children(),
        Kind::Function(builtin, arguments) if builtin.name == "String" => {
            arguments.iter().collect()
        }
        Kind::Method { builtin, this, arguments, .. } => match builtin.name {
            "toString" | "join" => vec![this],
            "concat" | "replace" | "replaceAll" if uses.type_of(this, used).is(Sort::String) => {
                arguments.iter().collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn check_text<'a>(uses: &Uses<'a>, term: &'a Term, used: &Use<'a>, report: &mut Report) {
    let is_plain_object = |case: &Case<'_>| {
        case.sort == Sort::Object && (!uses.types.is_script || case.lacks_function("toString"))
    };
    // `order || 'none'` is meant to show the order.
    let shown = match &term.kind {
        Kind::Binary("||" | "??", first, _) => first,
        _ => term,
    };
    let (value, source) = (uses.type_of(shown, used), uses.quote(shown, used.expression));
    let message = if value.is_always(is_plain_object) {
        format!("`{source}` is an object, which becomes the text \"[object Object]\"")
    } else if value.is(Sort::Array) && value.items().is_always(is_plain_object) {
        format!("each item of `{source}` is an object, which becomes the text \"[object Object]\"")
    } else {
        return;
    };
    let instead = if matches!(&used.term.kind, Kind::Method { this, .. } if std::ptr::eq(&**this, term))
    {
        " in place of the call"
    } else {
        ""
    };
    report
        .warning(Code::ObjectAsText, shown.span, message)
        .help(format!("write `JSON.stringify({source})`{instead}"));
}

fn check_loop(uses: &Uses<'_>, array: ExprId, report: &mut Report) {
    let (value, term) = (uses.types.of_expression(array), &uses.chart.code[array].term);
    if value.is_always(|case| case.sort != Sort::Array) {
        let source = uses.quote(term, array);
        let message = format!("<foreach> needs an array, and `{source}` is {}", value.noun());
        let help = if value.is(Sort::Object) {
            format!("name a field that is an array, or write `Object.values({source})`")
        } else {
            format!("to loop once, write `[{source}]`")
        };
        fault(report, uses.is_certain(term, array, report), Code::TypeMismatch, term.span, message)
            .help(help);
    }
}

fn check_delay(uses: &Uses<'_>, delay: ExprId, report: &mut Report) {
    let (value, term) = (uses.types.of_expression(delay), &uses.chart.code[delay].term);
    let source = uses.quote(term, delay);
    let is_never = |case: &Case<'_>| match case.sort {
        Sort::String => case
            .values()
            .is_some_and(|values| !values.iter().filter_map(|value| value.as_str()).any(is_delay)),
        sort => sort != Sort::Array,
    };
    // Whatever comes before it, such an ending makes no delay.
    let has_bad_unit =
        ending(term).is_some_and(|unit| !unit.trim().is_empty() && !is_delay(&format!("1{unit}")));
    if !value.is_always(is_never) && !has_bad_unit {
        return;
    }
    let help = match term.constant() {
        Some(number) if number.is_number() => {
            format!("give it a unit, as in `'{number}ms'` or `'{number}s'`")
        }
        None if value.is(Sort::Number) => {
            format!("give it a unit, as in `({source}) + 'ms'` or `({source}) + 's'`")
        }
        _ => "a delay is a number and then `ms`, `s`, `m`, `h` or `d`, such as `'1.5s'`".to_owned(),
    };
    let is_certain = has_bad_unit || uses.is_certain(term, delay, report);
    let message = format!("`{source}` is not a delay, so this <send> fails");
    fault(report, is_certain, Code::TypeMismatch, term.span, message).help(help);
}

/// The literal text that a computed string ends with.
fn ending(term: &Term) -> Option<&str> {
    let last = match &term.kind {
        Kind::Binary("+", _, right) => right,
        Kind::Template(parts) => parts.last()?,
        _ => return None,
    };
    if let Kind::Text(text) = &last.kind { Some(text) } else { None }
}

/// As the runtime reads one.
fn is_delay(text: &str) -> bool {
    let counts =
        ["ms", "s", "m", "h", "d"].into_iter().filter_map(|unit| text.trim().strip_suffix(unit));
    counts
        .filter_map(|count| count.parse().ok())
        .any(|count| Duration::try_from_secs_f64(count).is_ok())
}
