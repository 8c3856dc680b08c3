//! Which variables, events and expressions can hold a private value.

use super::Analysis;
use super::calls::Calls;
use super::values::{Place, Values};
use crate::parse::syntax::{DocumentId, ExprId, TransitionId};
use crate::resolve::{Chart, EventId};
use crate::source::Span;

/// What a chart keeps out of snapshots and `Debug` output.
pub(crate) struct Privacy {
    pub(crate) variables: Vec<bool>,
    /// Events that carry a private value, or that fill a private variable.
    pub(crate) events: Vec<bool>,
    pub(crate) expressions: Vec<bool>,
}

impl Privacy {
    pub(crate) fn of(id: DocumentId, analysis: &Analysis<'_>) -> Self {
        let (chart, private) = (&analysis.charts[id], &analysis.private);
        let is_or_fills_private = |event| {
            private.reaches(Place::Payload(id, event))
                || analysis.private_events.contains(&(id, event))
        };
        Self {
            variables: (0..chart.variables.len())
                .map(|variable| private.reaches(Place::Variable(id, variable)))
                .collect(),
            events: (0..chart.events.all.len()).map(is_or_fills_private).collect(),
            expressions: (0..chart.code.len())
                .map(|expression| analysis.first_read(id, expression, private).is_some())
                .collect(),
        }
    }

    /// The transitions on which `event` fills a variable that is declared private.
    pub(crate) fn transitions_keeping(
        &self,
        id: DocumentId,
        event: EventId,
        analysis: &Analysis<'_>,
    ) -> Vec<TransitionId> {
        let Chart { document, code, events, .. } = &analysis.charts[id];
        let keeps = |&expression: &ExprId| {
            (analysis.values.feeders.contains(&(id, expression)) || code[expression].mutates)
                && self.events[event]
                && self.expressions[expression]
                && code[expression].term.descendants().any(|term| term.is_event())
        };
        let sites = (0..code.len()).filter(keeps).map(|own| document.expressions[own].site);
        let mut transitions: Vec<_> = (sites
            .filter_map(|site| analysis.facts[id].reach.get(&site)))
        .flat_map(|reach| reach.transitions.iter().copied())
        .filter(|&transition| events.is_matched(transition, event))
        .collect();
        transitions.sort_unstable();
        transitions.dedup();
        transitions
    }
}

/// What fills a private variable from outside, an extension's private result, and the variables that are
/// declared private. The last are the plainest cause to name, and a place is put down to the last that reaches it.
pub(super) fn origins(charts: &[Chart], calls: &Calls<'_>, values: &Values) -> Vec<(Place, Span)> {
    let mut origins: Vec<_> =
        values.incoming.iter().map(|incoming| (incoming.place, incoming.at)).collect();
    for (id, chart) in charts.iter().enumerate() {
        let data = &chart.document.data;
        let filled = |location| {
            Some((Values::filled_by(id, chart, location)?, chart.code[location].term.span))
        };
        let calls = calls.in_chart(id).iter();
        let private_calls = calls.filter(|call| call.element().is_some_and(|own| own.private));
        origins.extend(private_calls.filter_map(|call| filled(call.location?)));
        // What is put into a private variable's object is private to all who share that object.
        let written = chart.document.writes.iter().filter_map(|write| filled(write.location));
        origins.extend(written.filter(|(place, _)| {
            matches!(*place, Place::Inside(_, variable, _) if data.get(variable).is_some_and(|own| own.private))
        }));
    }
    for (id, chart) in charts.iter().enumerate() {
        let declared = chart.document.data.iter().enumerate().filter(|(_, data)| data.private);
        origins.extend(
            declared.map(|(variable, data)| (Place::Variable(id, variable), data.id.span())),
        );
    }
    origins
}
