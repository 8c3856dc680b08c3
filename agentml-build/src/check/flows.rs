//! Where a value can go: from variable to variable, into events, and between charts.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::{Facts, tier};
use crate::parse::syntax::{DocumentId, Either, ExprId, Kind as StateKind, Payload, ROOT, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::resolve::{Chart, EventId};
use crate::source::Span;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Variable(DocumentId, VariableId),
    Payload(DocumentId, EventId),
    /// Any event's name, or another of its fields but `data`.
    Heading,
}

pub(super) struct Flows<'a> {
    charts: &'a [Chart],
    facts: &'a [Facts],
    pub(super) edges: HashMap<Place, HashSet<Place>>,
}

impl<'a> Flows<'a> {
    pub(super) fn of(charts: &'a [Chart], facts: &'a [Facts]) -> Self {
        let mut flows = Self { charts, facts, edges: HashMap::new() };
        (0..charts.len()).for_each(|id| flows.add_chart(id));
        flows
    }

    /// Adds the way from each `env:set` to each `env:get`.
    pub(super) fn add_environment(&mut self) {
        let charts = self.charts;
        let calls = || {
            charts
                .iter()
                .enumerate()
                .flat_map(|(id, it)| it.document.calls.iter().map(move |call| (id, call)))
                .filter(|(_, call)| call.namespace == "env")
        };
        let filled = calls().filter_map(|(id, call)| {
            Some(Place::Variable(id, charts[id].code[call.location?].term.root_variable()?))
        });
        let filled: Vec<_> = filled.collect();
        calls().for_each(|(id, call)| {
            self.flow(id, call.holes.iter().map(|hole| hole.value), &filled)
        });
    }

    /// Each place that the values of `origins` can reach, with the origin that they come from.
    pub(super) fn spread(&self, mut origins: Vec<(Place, Span)>) -> HashMap<Place, Span> {
        let mut reached = HashMap::new();
        while let Some((place, origin)) = origins.pop() {
            if let Entry::Vacant(unseen) = reached.entry(place) {
                unseen.insert(origin);
                origins
                    .extend(self.edges.get(&place).into_iter().flatten().map(|to| (*to, origin)));
            }
        }
        reached
    }

    /// The places whose values go into an expression's value. A ternary's test does not.
    pub(super) fn sources(&self, id: DocumentId, expression: ExprId) -> Vec<(Place, Span)> {
        let chart = &self.charts[id];
        let reach = self.facts[id].reach.get(&chart.document.expressions[expression].site);
        let mut sources = Vec::new();
        let mut pending: Vec<&Term> = vec![&chart.code[expression].term];
        while let Some(term) = pending.pop() {
            match &term.kind {
                Kind::Variable(variable) => {
                    sources.push((Place::Variable(id, *variable), term.span))
                }
                Kind::Member { object, key, .. } if matches!((&object.kind, &key.kind), (Kind::Event, Kind::Text(field)) if field != "data") => {
                    sources.push((Place::Heading, term.span))
                }
                Kind::EventName => sources.push((Place::Heading, term.span)),
                Kind::Payload | Kind::Event => {
                    // Where `_event` is not known for certain, it is taken to be any.
                    let known = reach
                        .filter(|reach| reach.exact && !reach.transitions.is_empty())
                        .map(|reach| reach.events(chart));
                    let events = known.unwrap_or_else(|| (0..chart.events.all.len()).collect());
                    sources.extend(
                        events.into_iter().map(|event| (Place::Payload(id, event), term.span)),
                    );
                }
                Kind::Conditional(_, then, otherwise) => pending.extend([&**otherwise, then]),
                _ => pending.extend(term.children().into_iter().rev()),
            }
        }
        sources
    }

    fn flow(
        &mut self,
        id: DocumentId,
        expressions: impl IntoIterator<Item = ExprId>,
        targets: &[Place],
    ) {
        for expression in expressions {
            for (source, _) in self.sources(id, expression) {
                self.edges.entry(source).or_default().extend(targets);
            }
        }
    }

    fn add_chart(&mut self, id: DocumentId) {
        self.add_writes(id);
        self.add_sends(id);
        self.add_final_states(id);
        let document = &self.charts[id].document;
        for invoke in &document.invokes {
            for child in document.invoked(invoke) {
                let target = &self.charts[child];
                for (name, value) in &invoke.params {
                    let variable =
                        target.variables.iter().position(|variable| variable.name == name.as_str());
                    self.flow(
                        id,
                        [*value],
                        variable.map(|variable| Place::Variable(child, variable)).as_slice(),
                    );
                }
                for (event, named) in
                    self.charts[id].events.all.iter().enumerate().filter(|_| invoke.autoforward)
                {
                    let family = target
                        .events
                        .all
                        .iter()
                        .enumerate()
                        .filter(|(_, it)| it.name.starts_with(&named.name))
                        .map(|(it, _)| it);
                    let received = family
                        .chain([target.events.resolve(&named.name)])
                        .map(|it| Place::Payload(child, it));
                    self.edges.entry(Place::Payload(id, event)).or_default().extend(received);
                }
            }
        }
    }

    fn add_writes(&mut self, id: DocumentId) {
        let chart = &self.charts[id];
        let mut changed_in_place = HashSet::new();
        for (expression, _) in chart.code.iter().enumerate().filter(|(_, code)| code.mutates) {
            let mentioned = self.sources(id, expression).into_iter().map(|(place, _)| place);
            let variables: Vec<_> =
                mentioned.filter(|place| matches!(place, Place::Variable(..))).collect();
            self.flow(id, [expression], &variables);
            changed_in_place.extend(variables);
        }
        let writes = || {
            chart.document.writes.iter().filter_map(|it| {
                Some((it, Place::Variable(id, chart.code[it.location].term.root_variable()?)))
            })
        };
        changed_in_place.extend(
            writes()
                .filter(|(it, _)| !chart.code[it.location].term.split_members().1.is_empty())
                .map(|(_, target)| target),
        );
        for (write, target) in writes() {
            let value = if let Written::Expr(value) | Written::Item(value) = write.value {
                Some(value)
            } else {
                None
            };
            // A computed key ends up in the object too.
            self.flow(id, value.into_iter().chain([write.location]), &[target]);
            if self.facts[id].script.is_some() && changed_in_place.contains(&target) {
                let aliases = tier::written(chart, write)
                    .into_iter()
                    .map(|held| Place::Variable(id, held.variable));
                self.edges.entry(target).or_default().extend(aliases);
            }
        }
    }

    fn add_sends(&mut self, id: DocumentId) {
        for send in &self.charts[id].document.sends {
            let reaches = |other: &DocumentId| {
                (*other == id && send.may_reach_own_chart()) || send.may_reach_other_charts()
            };
            let targets = (0..self.charts.len()).filter(reaches).flat_map(|other| {
                let events = &self.charts[other].events;
                let received = match &send.event {
                    Either::Fixed(name) => {
                        events.resolve(name.as_str())..events.resolve(name.as_str()) + 1
                    }
                    Either::Computed(_) => 0..events.all.len(),
                };
                received.map(move |event| Place::Payload(other, event))
            });
            let targets: Vec<_> = targets.collect();
            self.flow(id, send.payload.iter().flat_map(Payload::expressions), &targets);
        }
    }

    fn add_final_states(&mut self, id: DocumentId) {
        let chart = &self.charts[id];
        for state in chart.document.states.iter().filter(|state| state.kind == StateKind::Final) {
            let mut targets = Vec::new();
            if state.parent != ROOT {
                targets.push(Place::Payload(
                    id,
                    chart.events.resolve(&format!("done.state.{}", chart.states.ids[state.parent])),
                ));
            }
            for (parent, Chart { document, events, .. }) in
                self.charts.iter().enumerate().filter(|_| state.parent == ROOT)
            {
                for invoke in
                    document.invokes.iter().filter(|invoke| document.invoked(invoke).contains(&id))
                {
                    let name = invoke.id.as_ref().map_or_else(
                        || self.charts[parent].states.ids[invoke.state].clone(),
                        ToString::to_string,
                    );
                    targets.push(Place::Payload(
                        parent,
                        events.resolve(&format!("done.invoke.{name}")),
                    ));
                }
            }
            self.flow(id, state.done_data.iter().flat_map(Payload::expressions), &targets);
        }
    }
}
