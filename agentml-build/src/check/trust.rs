//! No value from outside becomes SQL, a command or the like, by any chain of variables, events and charts.

use std::collections::HashMap;

use super::Facts;
use super::flows::{Flows, Place};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ROOT, Untrusted, Written};
use crate::resolve::Chart;

pub(super) fn check(charts: &[Chart], facts: &[Facts], report: &mut Report) {
    let holes = || {
        let calls = charts
            .iter()
            .enumerate()
            .flat_map(|(id, chart)| chart.document.calls.iter().map(move |call| (id, call)));
        calls.flat_map(|(id, call)| {
            call.holes.iter().filter_map(move |hole| Some((id, hole.value, hole.untrusted?)))
        })
    };
    if holes().next().is_none() {
        return;
    }
    let mut origins = vec![(Place::Heading, charts[0].document.states[ROOT].span)];
    for (id, chart) in charts.iter().enumerate() {
        origins.extend(
            chart
                .events
                .all
                .iter()
                .enumerate()
                .map(|(event, it)| (Place::Payload(id, event), it.span)),
        );
        // The environment is the operator's.
        let is_setting = |location| {
            chart
                .document
                .calls
                .iter()
                .any(|it| it.location == Some(location) && it.namespace == "env")
        };
        for write in &chart.document.writes {
            let location = &chart.code[write.location].term;
            let is_outside = match write.value {
                Written::Generated(_) => true,
                Written::Returned => !is_setting(write.location),
                Written::Expr(_) | Written::Item(_) | Written::Index | Written::Id => false,
            };
            origins.extend(
                location
                    .root_variable()
                    .filter(|_| is_outside)
                    .map(|it| (Place::Variable(id, it), location.span)),
            );
        }
    }
    let mut flows = Flows::of(charts, facts);
    flows.add_environment();
    let untrusted: HashMap<_, _> = flows.spread(origins);

    let mut reported = Vec::new();
    for (id, value, rule) in holes() {
        let term = &charts[id].code[value].term;
        let source = flows
            .sources(id, value)
            .into_iter()
            .find(|(place, _)| untrusted.contains_key(place))
            .map(|(_, span)| span);
        let Some(span) = source.filter(|span| !reported.contains(span)) else {
            continue;
        };
        reported.push(span);
        let finding = report.error(Code::UntrustedInput, span, "this comes from an event, a model or an extension, so its sender could choose what is run");
        match rule {
            Untrusted::Allowable => finding.help("write the text itself, and pass values apart from it, as `paramsexpr` does for SQL").allowed_at(term.span),
            Untrusted::Forbidden => finding.help("choose among fixed values with a condition"),
        };
    }
}
