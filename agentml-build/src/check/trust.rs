//! No value from outside becomes SQL, a command or the like, by any chain of variables, events and charts.

use std::collections::HashSet;

use crate::analysis::Analysis;
use crate::analysis::calls::Slot;
use crate::analysis::values::Place;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{DocumentId, ExprId, ROOT, Untrusted, Written};
use crate::source::Span;

pub(super) fn check(analysis: &Analysis<'_>, report: &mut Report) {
    let sinks = sinks(analysis);
    if sinks.is_empty() {
        return;
    }
    let untrusted = analysis.values.spread(origins(analysis));
    let mut reported = HashSet::new();
    for (id, value, rule) in sinks {
        let Some((_, span)) = analysis.first_read(id, value, &untrusted) else { continue };
        if !reported.insert(span) {
            continue;
        }
        let message = "this comes from an event, a model or an extension, so its sender could choose what is run";
        let finding = report.error(Code::UntrustedInput, span, message);
        match rule {
            Untrusted::Allowable => finding
                .help("write the text itself, and pass values apart from it, as `paramsexpr` does for SQL")
                .allowed_at(analysis.charts[id].code[value].term.span),
            Untrusted::Forbidden => finding.help("choose among fixed values with a condition"),
        };
    }
}

/// The arguments that must not come from outside.
fn sinks(analysis: &Analysis<'_>) -> Vec<(DocumentId, ExprId, Untrusted)> {
    let mut sinks = Vec::new();
    for call in analysis.calls.all() {
        for argument in &call.arguments {
            if let Slot::Attribute(hole) = argument.slot
                && let Some(rule) = hole.untrusted
            {
                sinks.push((call.chart, argument.value, rule));
            }
        }
    }
    sinks
}

/// Every event, and each variable that a model or an extension fills.
fn origins(analysis: &Analysis<'_>) -> Vec<(Place, Span)> {
    let mut origins = vec![(Place::Heading, analysis.charts[0].document.states[ROOT].span)];
    for (id, chart) in analysis.charts.iter().enumerate() {
        let events = chart.events.all.iter().enumerate();
        origins.extend(events.map(|(event, named)| (Place::Payload(id, event), named.span)));
        // The operator sets the environment, so it is trusted.
        let is_setting = |location| {
            let mut calls = analysis.calls.in_chart(id).iter();
            calls.any(|call| call.location == Some(location) && call.is_environment())
        };
        for write in &chart.document.writes {
            let location = &chart.code[write.location].term;
            let is_outside = match write.value {
                Written::Generated(_) => true,
                Written::Returned => !is_setting(write.location),
                Written::Expr(_) | Written::Item(_) | Written::Index | Written::Id => false,
            };
            if is_outside && let Some(variable) = location.root_variable() {
                origins.push((Place::Variable(id, variable), location.span));
            }
        }
    }
    origins
}
