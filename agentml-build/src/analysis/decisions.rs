//! Which `generate` elements are decisions, and the events that each offers.

use std::collections::HashSet;

use crate::parse::event_names::is_platform;
use crate::parse::syntax::{DocumentId, Either, Generate, Kind, ROOT, Site, StateId, TransitionId};
pub(crate) use crate::resolve::MODEL_ROLE;
use crate::resolve::schema::SchemaId;
use crate::resolve::{Chart, Descriptor, EventId, Purpose};

/// An event that a decision offers while the transition's state is active.
pub(crate) struct Candidate {
    pub(crate) transition: TransitionId,
    pub(crate) event: EventId,
    pub(crate) schemas: Vec<SchemaId>,
}

/// For each `generate` of the chart `id`, what it offers if it is a decision or a chat's.
pub(super) fn classify(id: DocumentId, charts: &[Chart]) -> Vec<Option<Vec<Candidate>>> {
    let chart = &charts[id];
    if chart.document.generates.is_empty() {
        return Vec::new();
    }
    let offers = Offers {
        chart,
        sent: sent_by_charts(id, charts),
        uses_roles: chart.document.transitions.iter().any(|transition| transition.role.is_some())
            || chart.document.chats.iter().any(|chat| chat.person.is_some()),
    };
    let mut all: Vec<_> =
        chart.document.generates.iter().map(|generate| offers.classify(generate)).collect();
    let taken: HashSet<_> =
        all.iter().flatten().flatten().map(|candidate| candidate.transition).collect();
    for chat in &chart.document.chats {
        all[chat.generate].get_or_insert_default().extend(offers.beside(chat.state, &taken));
    }
    all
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
            Site::Entry(state) if generate.chat.is_some() => {
                return Some(
                    self.candidates(state)
                        .into_iter()
                        .filter(|own| self.is_for_model(own))
                        .collect(),
                );
            }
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

    /// A chat offers only what is marked as the model's.
    fn is_for_model(&self, candidate: &Candidate) -> bool {
        self.chart.events.all[candidate.event].role.is_some()
    }

    /// The model's events in the regions beside `state`, other than those that a model there is offered.
    fn beside(&self, state: StateId, taken: &HashSet<TransitionId>) -> Vec<Candidate> {
        let document = &self.chart.document;
        let parallels =
            document.ancestors(state).filter(|&own| document.states[own].kind == Kind::Parallel);
        let regions = parallels
            .flat_map(|own| document.children(own))
            .filter(|&region| !document.contains(region, state));
        let mut candidates =
            self.among(state, regions.flat_map(|region| region..document.states[region].end));
        candidates.retain(|own| self.is_for_model(own) && !taken.contains(&own.transition));
        candidates
    }

    fn candidates(&self, state: StateId) -> Vec<Candidate> {
        let document = &self.chart.document;
        self.among(state, (state..document.states[state].end).chain(document.ancestors(state)))
    }

    /// What a model in `state` may be offered of the transitions of `sources`.
    fn among(&self, state: StateId, sources: impl Iterator<Item = StateId>) -> Vec<Candidate> {
        let Chart { document, events, transition_schemas, .. } = self.chart;
        let transitions = sources.flat_map(|source| &document.states[source].transitions);
        let named = transitions
            .flat_map(|&id| events.descriptors[id].iter().map(move |descriptor| (id, descriptor)));
        let offered = named.filter(|(id, descriptor)| {
            let event = &events.all[descriptor.events.start];
            let is_inherited = !document.contains(state, document.transitions[*id].source);
            match &event.role {
                Some(role) => role.as_str() == MODEL_ROLE,
                None if event.purpose == Purpose::Reserved => false,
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
