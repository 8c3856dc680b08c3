//! No expression calls a method that its value lacks.

use std::collections::HashSet;

use super::fault;
use super::uses::Uses;
use crate::analysis::types::{Case, Sort, Type, methods, opaque};
use crate::diagnostic::{Code, Finding, Report, closest};
use crate::resolve::code::term::Kind;

pub(super) fn check(uses: &Uses<'_>, report: &mut Report) {
    // A script may add methods of its own.
    if uses.chart.code.iter().any(|code| code.effects.reaches_prototypes) {
        return;
    }
    // A value whose type or whose methods the document asks about is taken to be used with care.
    let (mut typed, mut tested) = (HashSet::new(), HashSet::new());
    for used in &uses.all {
        let source = uses.source(used.term, used.expression);
        match used.parent.map(|parent| &parent.kind) {
            Some(Kind::Unary("typeof", _)) => _ = typed.insert(source),
            Some(Kind::Function(builtin, _)) if builtin.name == "Array.isArray" => {
                _ = typed.insert(source)
            }
            _ => {}
        }
        tested.extend(uses.is_test(used).then_some(source));
    }
    for used in &uses.all {
        let Some((this, name)) = opaque::method_call(used.term, uses.text(used.expression)) else {
            continue;
        };
        let lacks = |case: &Case<'_>| {
            methods::of(case.sort).all(|own| own != name)
                && (case.sort != Sort::Object || !uses.types.is_script || case.lacks_function(name))
        };
        let (value, source) = (uses.type_of(this, used), uses.source(this, used.expression));
        if !value.is_always(lacks)
            || typed.contains(source)
            || tested.contains(&*format!("{source}.{name}"))
        {
            continue;
        }
        let source = uses.quote(this, used.expression);
        let is_certain = (used.always_runs || used.is_required)
            && !uses.source(used.term, used.expression).contains("?.")
            && uses.is_certain(this, used.expression, report);
        let message = format!("`{source}` is {}, which has no method `{name}`", value.noun());
        let finding = fault(report, is_certain, Code::UnknownMethod, used.term.span, message);
        advise(finding, &value, source, name);
    }
}

fn advise<'f>(
    finding: &'f mut Finding,
    value: &Type<'_>,
    source: &str,
    name: &str,
) -> &'f mut Finding {
    let belongs_to = |sort| methods::of(sort).any(|own| own == name);
    let is_sequence = value.is(Sort::String) || value.is(Sort::Array);
    let help = match name {
        "length" | "size" | "len" | "count" if is_sequence => format!("write `{source}.length`"),
        "contains" | "has" if is_sequence => return finding.did_you_mean(name, "includes"),
        "keys" | "values" | "entries" if value.is(Sort::Object) => {
            format!("write `Object.{name}({source})`")
        }
        _ if belongs_to(Sort::String) && (value.is(Sort::Number) || value.is(Sort::Boolean)) => {
            format!("convert it first, with `String({source})`")
        }
        _ if belongs_to(Sort::Number) && value.is(Sort::String) => {
            format!("convert it first, with `Number({source})`")
        }
        _ if let Some(sort) = [Sort::String, Sort::Array, Sort::Number]
            .into_iter()
            .find(|&sort| belongs_to(sort)) =>
        {
            format!("{} has it", sort.noun())
        }
        _ => match closest(name, value.present().flat_map(|case| methods::of(case.sort))) {
            Some(meant) => return finding.did_you_mean(name, meant),
            None => "no built-in type has it".to_owned(),
        },
    };
    finding.help(help)
}
