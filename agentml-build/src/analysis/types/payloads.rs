//! The type of `_event.data`.

use std::collections::HashMap;

use super::{Sort, Type};
use crate::analysis::Analysis;
use crate::analysis::described::ERROR_SCHEMA;
use crate::parse::event_names::is_error;
use crate::parse::syntax::{DocumentId, Kind, Payload, ROOT, Site, TransitionId};
use crate::resolve::{Chart, EventId};

pub(crate) struct Payloads<'a> {
    chart: &'a Chart,
    of_events: Vec<Type<'a>>,
    /// For the transitions that have a schema of their own.
    of_transitions: Vec<Option<Type<'a>>>,
    at_sites: HashMap<Site, Type<'a>>,
}

impl<'a> Payloads<'a> {
    pub(super) fn of(id: DocumentId, analysis: &'a Analysis<'_>) -> Self {
        let (chart, schemas) = (&analysis.charts[id], analysis.schemas);
        let mut results = results(id, analysis);
        let of_events =
            chart.events.all.iter().enumerate().map(|(id, event)| match &event.schemas[..] {
                _ if is_error(&event.name) => Type::fitting(&ERROR_SCHEMA),
                [] => results.remove(&id).unwrap_or(Type::Unknown),
                own => {
                    Type::union(own.iter().map(|(schema, _)| Type::fitting(&schemas[*schema].json)))
                }
            });
        let of_transitions = (chart.document.transitions.iter().zip(&chart.transition_schemas))
            .map(|(transition, own)| {
                // A schema that was written and is not there has a fault.
                transition
                    .schema
                    .as_ref()
                    .map(|_| own.map_or(Type::Unknown, |own| Type::fitting(&schemas[own].json)))
            });
        let mut payloads = Self {
            chart,
            of_events: of_events.collect(),
            of_transitions: of_transitions.collect(),
            at_sites: HashMap::new(),
        };
        for (&site, reach) in
            analysis.facts[id].reach.iter().filter(|(_, reach)| !reach.transitions.is_empty())
        {
            let taken = (reach.transitions.iter()).flat_map(|&transition| {
                chart.events.matched(transition).map(move |event| (transition, event))
            });
            let payload =
                Type::union(taken.map(|(transition, event)| payloads.taken(transition, event)));
            payloads.at_sites.insert(site, payload);
        }
        payloads
    }

    /// When `transition` has taken `event`.
    pub(crate) fn taken(&self, transition: TransitionId, event: EventId) -> Type<'a> {
        let own = self.of_transitions[transition]
            .as_ref()
            .filter(|_| !is_error(&self.chart.events.all[event].name));
        own.unwrap_or(&self.of_events[event]).clone()
    }

    pub(crate) fn at(&self, site: Site) -> Type<'a> {
        self.at_sites.get(&site).cloned().unwrap_or(Type::Unknown)
    }
}

/// For each event that takes the result of an invocation, the fields that the child can end with.
fn results<'a>(id: DocumentId, analysis: &'a Analysis<'_>) -> HashMap<EventId, Type<'a>> {
    let chart = &analysis.charts[id];
    let mut results = HashMap::new();
    for call in analysis.calls.in_chart(id).iter().filter(|call| call.is_invocation()) {
        let name = call.invoke_id(chart);
        let known = results
            .entry(chart.events.resolve(&format!("done.invoke.{name}")))
            .or_insert(Type::NEVER);
        let result = call
            .fixed_child()
            .filter(|_| call.each().is_none())
            .map_or(Type::Unknown, |child| endings(&analysis.charts[child]));
        *known = Type::union([known.clone(), result]);
    }
    // A shorter name, such as `done`, also takes the ends of states.
    results.retain(|&event, _| chart.events.all[event].name.starts_with("done.invoke"));
    results
}

fn endings(child: &Chart) -> Type<'_> {
    let states = child.document.children(ROOT).map(|state| &child.document.states[state]);
    Type::union(states.filter(|state| state.kind == Kind::Final).map(
        |state| match &state.done_data {
            None => Type::of(Sort::Undefined),
            Some(Payload::Content(_)) => Type::Unknown,
            Some(Payload::Params(params)) => {
                Type::object(params.iter().map(|(name, _)| (name.as_str(), Type::Unknown)))
            }
        },
    ))
}
