//! No path from a payload or a typed variable, such as `order.to.city`, has a field that none of its schemas has.

use std::collections::BTreeSet;

use crate::analysis::types::{Sort, methods};
use crate::analysis::{Described, Reader};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Site;
use crate::resolve::code::term::{Base, Step};
use crate::resolve::schema::walk::{self, Members};

pub(super) fn check(reader: Reader<'_>, report: &mut Report) {
    let Reader { chart, reach, .. } = reader;
    check_variables(reader, report);
    for (expression, code) in chart.document.expressions.iter().zip(&chart.code) {
        let Some(reach) = reach.get(&expression.site) else { continue };
        let events = reach.events(chart);
        // With transitions missing, more events may reach a state than are known to.
        let is_certain =
            !report.is_doubtful() || matches!(expression.site, Site::Transition(_)) && reach.exact;
        let roots = reader.base(Base::Payload, expression.site).filter(|_| is_certain);
        for (read, _) in code.term.payload_reads() {
            let path = read.payload_path().unwrap_or_default();
            if let Some((step, known)) = roots.as_ref().and_then(|roots| unknown_step(&path, roots))
            {
                let names: Vec<_> =
                    events.iter().map(|&event| &*chart.events.all[event].name).take(4).collect();
                let known = || known.iter().copied();
                let message = format!(
                    "the schema of `{}` has no field `{}` here",
                    names.join("` or `"),
                    step.key
                );
                report
                    .doomed(Code::UnknownField, step.span, message)
                    .help(match known().collect::<Vec<_>>().join("`, `") {
                        list if matches!(&*list, "" | "length") && is_method(step.key) => {
                            format!("it is a method, so call it: `{}(..)`", step.key)
                        }
                        list if list.is_empty() => "this value has no fields".to_owned(),
                        list => format!("it has `{list}`"),
                    })
                    .suggest(step.key, known());
            }
        }
    }
}

fn is_method(name: &str) -> bool {
    [Sort::String, Sort::Array, Sort::Number]
        .into_iter()
        .flat_map(methods::of)
        .any(|own| own == name)
}

/// Only a warning, since a variable can hold fields that its schema does not name. A tool's locals are payloads.
fn check_variables(reader: Reader<'_>, report: &mut Report) {
    for (expression, code) in reader.chart.document.expressions.iter().zip(&reader.chart.code) {
        for (base, path) in code.term.reads().into_iter().filter_map(|(read, _)| read.path()) {
            let (Base::Variable(variable), Some(described)) =
                (base, reader.base(base, expression.site))
            else {
                continue;
            };
            if let Some((step, known)) = unknown_step(&path, &described) {
                let message = format!(
                    "the schema of `{}` has no field `{}` here",
                    reader.chart.variables[variable].name, step.key
                );
                let finding = match reader.chart.variables[variable].local {
                    Some(_) => report.doomed(Code::UnknownField, step.span, message),
                    None => report.warning(Code::UnknownField, step.span, message),
                };
                finding.suggest(step.key, known);
            }
        }
    }
}

/// The first step that no schema names, with the names that they have there.
fn unknown_step<'p, 's>(
    path: &'p [Step<'p>],
    payload: &Described<'s>,
) -> Option<(&'p Step<'p>, BTreeSet<&'s str>)> {
    let mut candidates: Vec<_> =
        payload.schemas.iter().map(|(schema, root)| (vec![*schema], *root)).collect();
    for step in path.iter().take_while(|step| step.key.parse::<usize>().is_err()) {
        let (mut known, mut inner) = (BTreeSet::new(), Vec::new());
        for (schemas, root) in candidates {
            let Members::Named(mut named) = walk::members(&schemas, root) else { return None };
            known.extend(named.keys());
            inner.extend(named.remove(step.key).map(|schemas| (schemas, root)));
        }
        if inner.is_empty() {
            return Some((step, known));
        }
        candidates = inner;
    }
    None
}
