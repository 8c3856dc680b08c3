//! No private value reaches a prompt or a log, by any chain of variables, events and charts.

use super::Facts;
use super::flows::{Flows, Place};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Either, ExprId, Piece};
use crate::resolve::Chart;

/// What a chart keeps out of snapshots and `Debug` output.
pub(crate) struct Privacy {
    pub(crate) variables: Vec<bool>,
    /// Events that carry a private value, or that fill a private variable.
    pub(crate) events: Vec<bool>,
    pub(crate) expressions: Vec<bool>,
}

pub(super) fn check(charts: &[Chart], facts: &[Facts], report: &mut Report) -> Vec<Privacy> {
    let mut flows = Flows::of(charts, facts);
    flows.add_environment();
    let declared = charts.iter().enumerate().flat_map(|(id, chart)| {
        let private = chart.document.data.iter().enumerate().filter(|(_, data)| data.private);
        let results = chart.document.calls.iter().filter(|call| call.private).filter_map(|call| {
            let location = &chart.code[call.location?].term;
            Some((location.root_variable()?, location.span))
        });
        let variables = private.map(|(variable, data)| (variable, data.id.span())).chain(results);
        variables.map(move |(variable, span)| (Place::Variable(id, variable), span))
    });
    let private = flows.spread(declared.collect());

    let privacy = charts.iter().enumerate().map(|(id, chart)| {
        let leak = |expression| {
            flows
                .sources(id, expression)
                .into_iter()
                .find_map(|(place, span)| Some((span, *private.get(&place)?)))
        };
        for (expression, what) in sinks(chart) {
            if let Some((span, origin)) = leak(expression) {
                report
                    .error(
                        Code::PrivateData,
                        span,
                        format!("a private value cannot go into {what}"),
                    )
                    .related(origin, "it comes from this private variable");
            }
        }
        let secret =
            (0..chart.variables.len()).find_map(|it| private.get(&Place::Variable(id, it)));
        for (code, origin) in chart
            .code
            .iter()
            .filter(|code| code.effects.reaches_globals)
            .filter_map(|code| secret.map(|origin| (code, origin)))
        {
            report
                .error(
                    Code::PrivateData,
                    code.term.span,
                    "through `globalThis` or `this`, this code can read private variables unseen",
                )
                .related(*origin, "such as this one")
                .allowed_at(code.term.span);
        }
        let is_private = |place: &Place| private.contains_key(place);
        let fills_private = |place: &Place| {
            flows.edges.get(place).is_some_and(|targets| targets.iter().any(is_private))
        };
        Privacy {
            variables: (0..chart.variables.len())
                .map(|variable| is_private(&Place::Variable(id, variable)))
                .collect(),
            events: (0..chart.events.all.len())
                .map(|event| Place::Payload(id, event))
                .map(|it| is_private(&it) || fills_private(&it))
                .collect(),
            expressions: (0..chart.code.len())
                .map(|expression| leak(expression).is_some())
                .collect(),
        }
    });
    privacy.collect()
}

fn sinks(chart: &Chart) -> Vec<(ExprId, &'static str)> {
    let document = &chart.document;
    let pieces =
        document.generates.iter().flat_map(|generate| &generate.prompt).flat_map(Piece::shown);
    let prompts = pieces.filter_map(|piece| {
        if let Piece::Value(value) = piece { Some((*value, "a prompt")) } else { None }
    });
    let models = document
        .generates
        .iter()
        .filter_map(|generate| Some((generate.model_expr?, "a model's name")));
    let names = document.sends.iter().filter_map(|send| {
        if let Either::Computed(name) = send.event { Some((name, "an event's name")) } else { None }
    });
    document
        .logs
        .iter()
        .map(|log| (*log, "a <log>"))
        .chain(prompts)
        .chain(models)
        .chain(names)
        .chain(
            document
                .calls
                .iter()
                .flat_map(|call| &call.holes)
                .filter(|hole| hole.is_shown)
                .map(|hole| (hole.value, "what an extension shows")),
        )
        .collect()
}
