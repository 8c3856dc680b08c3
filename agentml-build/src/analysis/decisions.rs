//! Which `generate` elements are decisions, and the events that each offers.

use std::collections::HashSet;

use crate::parse::event_names::is_platform;
use crate::parse::syntax::{DocumentId, Either, Generate, ROOT, Site, StateId, TransitionId};
pub(crate) use crate::resolve::MODEL_ROLE;
use crate::resolve::schema::SchemaId;
use crate::resolve::{Chart, Descriptor, EventId};

/// An event that a decision offers while the transition's state is active.
pub(crate) struct Candidate {
    pub(crate) transition: TransitionId,
    pub(crate) event: EventId,
    pub(crate) schemas: Vec<SchemaId>,
}

/// For each `generate` of the chart `id`, what it offers if it is a decision.
pub(super) fn classify(id: DocumentId, charts: &[Chart]) -> Vec<Option<Vec<Candidate>>> {
    let chart = &charts[id];
    if chart.document.generates.is_empty() {
        return Vec::new();
    }
    let offers = Offers {
        chart,
        sent: sent_by_charts(id, charts),
        uses_roles: chart.document.transitions.iter().any(|transition| transition.role.is_some()),
    };
    chart.document.generates.iter().map(|generate| offers.classify(generate)).collect()
}

/// The events of chart `id` that it sends to itself, or that another chart sends.
fn sent_by_charts(id: DocumentId, charts: &[Chart]) -> HashSet<EventId> {
    let sends = charts.iter().enumerate().flat_map(|(sender, chart)| {
        chart.document.sends.iter().filter(move |send| {
            if sender == id { send.may_reach_own_chart() } else { send.may_reach_other_charts() }
        })
    });
    let names = sends
        .filter_map(|send| if let Either::Fixed(name) = &send.event { Some(name) } else { None });
    names
        .chain(&charts[id].document.raises)
        .map(|name| name.as_str())
        .chain(
            charts[id]
                .document
                .element_calls
                .iter()
                .flat_map(|call| &call.events)
                .map(String::as_str),
        )
        .map(|name| charts[id].events.resolve(name))
        .collect()
}

struct Offers<'a> {
    chart: &'a Chart,
    sent: HashSet<EventId>,
    uses_roles: bool,
}

impl Offers<'_> {
    fn classify(&self, generate: &Generate) -> Option<Vec<Candidate>> {
        let state = match generate.site {
            Site::Entry(state) if state != ROOT => state,
            _ => return generate.location.is_none().then(Vec::new),
        };
        let candidates = self.candidates(state);
        let is_own = |candidate: &Candidate| {
            self.chart.document.transitions[candidate.transition].source == state
                && !candidate.schemas.is_empty()
        };
        (generate.location.is_none() || candidates.iter().any(is_own)).then_some(candidates)
    }

    fn candidates(&self, state: StateId) -> Vec<Candidate> {
        let Chart { document, events, transition_schemas, .. } = self.chart;
        let sources = (state..document.states[state].end).chain(document.ancestors(state));
        let transitions = sources.flat_map(|source| &document.states[source].transitions);
        let named = transitions
            .flat_map(|&id| events.descriptors[id].iter().map(move |descriptor| (id, descriptor)));
        let offered = named.filter(|(id, descriptor)| {
            let event = &events.all[descriptor.events.start];
            let is_inherited = !document.contains(state, document.transitions[*id].source);
            match &event.role {
                Some(role) => role.as_str() == MODEL_ROLE,
                None if is_platform(&event.name) || event.name == "action.error" => false,
                None => {
                    !(descriptor.wildcard
                        || self.sent.contains(&descriptor.events.start)
                        || (is_inherited && self.uses_roles))
                }
            }
        });
        let candidate = |(transition, descriptor): (TransitionId, &Descriptor)| {
            let event = descriptor.events.start;
            let all = events.all[event].schemas.iter().map(|(schema, _)| *schema);
            Candidate {
                transition,
                event,
                schemas: transition_schemas[transition]
                    .map_or_else(|| all.collect(), |own| vec![own]),
            }
        };
        offered.map(candidate).collect()
    }
}
