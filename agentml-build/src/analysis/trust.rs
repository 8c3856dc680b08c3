//! Which values someone outside can choose, and where such a value must not go.

use std::collections::HashSet;

use super::Analysis;
use super::calls::{Calls, Slot};
use super::values::{Place, Taint, Values};
use crate::parse::syntax::{DocumentId, ExprId, ROOT, Untrusted, Written};
use crate::resolve::Chart;
use crate::resolve::code::term::VariableId;
use crate::source::Span;

/// An argument that must not come from outside, such as the text of SQL or a command.
pub(crate) struct TrustSink {
    pub(crate) chart: DocumentId,
    pub(crate) value: ExprId,
    pub(crate) rule: Untrusted,
}

impl Analysis<'_> {
    /// Whether a variable can hold a value that someone outside chose.
    pub(crate) fn can_be_untrusted(&self, chart: DocumentId, variable: VariableId) -> bool {
        self.untrusted.reaches(Place::Variable(chart, variable))
    }

    /// An argument that must not come from outside, and that this variable's value can reach.
    pub(crate) fn trust_sink_of(&self, chart: DocumentId, variable: VariableId) -> Option<Span> {
        if self.trust_sinks.is_empty() {
            return None;
        }
        let start = (Place::Variable(chart, variable), self.charts[chart].variables[variable].span);
        let spread = self.values.spread_as(Taint::Untrusted, vec![start]);
        let mut sinks = self.trust_sinks.iter();
        sinks.find_map(|sink| Some(self.first_read(sink.chart, sink.value, &spread)?.1))
    }
}

pub(super) fn sinks(calls: &Calls<'_>) -> Vec<TrustSink> {
    let mut sinks = Vec::new();
    for call in calls.all() {
        for argument in &call.arguments {
            if let Slot::Attribute(hole) = argument.slot
                && let Some(rule) = hole.untrusted
            {
                sinks.push(TrustSink { chart: call.chart, value: argument.value, rule });
            }
        }
    }
    sinks
}

/// Every event but the result of a trusted call, and each variable that a model or an extension fills.
pub(super) fn origins(charts: &[Chart], calls: &Calls<'_>) -> Vec<(Place, Span)> {
    let mut origins = vec![(Place::Heading, charts[0].document.states[ROOT].span)];
    for (id, chart) in charts.iter().enumerate() {
        let (trusted, others): (Vec<_>, Vec<_>) = (calls.in_chart(id).iter())
            .filter(|call| call.is_invocation() || call.tool.is_some())
            .partition(|call| call.invoke.is_some_and(|invoke| invoke.is_trusted));
        let [trusted, others] = [trusted, others]
            .map(|calls| calls.iter().map(|call| call.result_name(chart)).collect::<HashSet<_>>());
        let events = chart.events.all.iter().enumerate();
        let events = events
            .filter(|(_, event)| !trusted.contains(&event.name) || others.contains(&event.name));
        origins.extend(events.map(|(event, named)| (Place::Payload(id, event), named.span)));
        // The operator sets the environment, so it is trusted.
        let settings = calls.in_chart(id).iter().filter(|call| call.is_environment());
        let settings: HashSet<_> = settings.filter_map(|call| call.location).collect();
        for write in &chart.document.writes {
            let is_outside = match write.value {
                Written::Generated(_) => true,
                Written::Returned => !settings.contains(&write.location),
                Written::Expr(_) | Written::Item(_) | Written::Index | Written::Id => false,
            };
            if is_outside && let Some(place) = Values::filled_by(id, chart, write.location) {
                origins.push((place, chart.code[write.location].term.span));
            }
        }
    }
    origins
}
