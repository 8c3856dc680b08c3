//! Which variables, events and expressions can hold a private value.

use super::Analysis;
use super::calls::Calls;
use super::values::Place;
use crate::parse::syntax::DocumentId;
use crate::resolve::Chart;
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
        let is_or_fills_private = |place| {
            private.reaches(place)
                || analysis.values.targets(place).any(|(target, _)| private.reaches(target))
        };
        Self {
            variables: (0..chart.variables.len())
                .map(|variable| private.reaches(Place::Variable(id, variable)))
                .collect(),
            events: (0..chart.events.all.len())
                .map(|event| is_or_fills_private(Place::Payload(id, event)))
                .collect(),
            expressions: (0..chart.code.len())
                .map(|expression| analysis.first_read(id, expression, private).is_some())
                .collect(),
        }
    }
}

/// The variables that are declared private, or that take an extension's private result.
pub(super) fn origins(charts: &[Chart], calls: &Calls<'_>) -> Vec<(Place, Span)> {
    let mut origins = Vec::new();
    for (id, chart) in charts.iter().enumerate() {
        for (variable, data) in chart.document.data.iter().enumerate() {
            if data.private {
                origins.push((Place::Variable(id, variable), data.id.span()));
            }
        }
        for call in calls.in_chart(id) {
            if call.element().is_some_and(|element| element.private)
                && let Some(location) = call.location.map(|location| &chart.code[location].term)
                && let Some(variable) = location.root_variable()
            {
                origins.push((Place::Variable(id, variable), location.span));
            }
        }
    }
    origins
}
