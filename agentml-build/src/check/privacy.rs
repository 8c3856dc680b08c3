//! No private value reaches a prompt or a log, by any chain of variables, events and charts.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::{Facts, tier};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{
    DocumentId, Either, ExprId, Kind as StateKind, Payload, Piece, ROOT, Written,
};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::resolve::{Chart, EventId};
use crate::source::Span;

/// What a chart keeps out of snapshots and `Debug` output.
pub(crate) struct Privacy {
    pub(crate) variables: Vec<bool>,
    /// Events that carry a private value, or that fill a private variable.
    pub(crate) events: Vec<bool>,
    pub(crate) expressions: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Variable(DocumentId, VariableId),
    Payload(DocumentId, EventId),
}

pub(super) fn check(charts: &[Chart], facts: &[Facts], report: &mut Report) -> Vec<Privacy> {
    let mut flows = Flows { charts, facts, edges: HashMap::new() };
    let declared = charts.iter().enumerate().flat_map(|(id, chart)| {
        let private = chart.document.data.iter().enumerate().filter(|(_, data)| data.private);
        private.map(move |(variable, data)| (Place::Variable(id, variable), data.id.span()))
    });
    // Each private place, with the declaration that its privacy comes from.
    let mut private: HashMap<Place, Span> = HashMap::new();
    let mut pending: Vec<_> = declared.collect();
    if !pending.is_empty() {
        (0..charts.len()).for_each(|id| flows.add_chart(id));
    }
    while let Some((place, origin)) = pending.pop() {
        if let Entry::Vacant(unseen) = private.entry(place) {
            unseen.insert(origin);
            pending.extend(flows.edges.get(&place).into_iter().flatten().map(|to| (*to, origin)));
        }
    }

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
        .collect()
}

struct Flows<'a> {
    charts: &'a [Chart],
    facts: &'a [Facts],
    edges: HashMap<Place, HashSet<Place>>,
}

impl Flows<'_> {
    /// The places whose values go into an expression's value. A ternary's test does not.
    fn sources(&self, id: DocumentId, expression: ExprId) -> Vec<(Place, Span)> {
        let chart = &self.charts[id];
        let reach = self.facts[id].reach.get(&chart.document.expressions[expression].site);
        let mut sources = Vec::new();
        let mut pending: Vec<&Term> = vec![&chart.code[expression].term];
        while let Some(term) = pending.pop() {
            match &term.kind {
                Kind::Variable(variable) => {
                    sources.push((Place::Variable(id, *variable), term.span))
                }
                Kind::Member { object, key, .. } if matches!((&object.kind, &key.kind), (Kind::Event, Kind::Text(field)) if field != "data") =>
                    {}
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
