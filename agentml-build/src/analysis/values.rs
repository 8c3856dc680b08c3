//! Where a value can go, and by which assignments: between variables, into events, and between charts.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;

use super::calls::{CallSite, Callee, Calls};
use super::{Facts, tier};
use crate::parse::syntax::{DocumentId, Either, ExprId, Kind as StateKind, Payload, ROOT, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::resolve::{Chart, EventId};
use crate::source::{Span, Text};

/// Something that holds a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Variable(DocumentId, VariableId),
    Payload(DocumentId, EventId),
    /// Any field of any event but `data`, such as its name.
    Heading,
}

/// For each place, those that its value can be copied to, each with the first code that does so.
#[derive(Default)]
pub(crate) struct Values {
    copies: HashMap<Place, IndexMap<Place, Span>>,
    /// Whether what `Public` is given goes no further.
    stops_at_public: bool,
}

/// The places that some values can reach, and how they get there.
pub(crate) struct Spread {
    arrivals: HashMap<Place, Arrival>,
    pub(super) stops_at_public: bool,
}

struct Arrival {
    /// The place that the value is copied from, unless it starts here.
    from: Option<Place>,
    at: Span,
}

impl Values {
    pub(super) fn of(
        charts: &[Chart],
        facts: &[Facts],
        calls: &Calls<'_>,
        stops_at_public: bool,
    ) -> Self {
        let values = Self { stops_at_public, ..Self::default() };
        let mut builder = Builder { charts, facts, calls, values };
        for id in 0..charts.len() {
            builder.add_writes(id);
            builder.add_sends(id);
            builder.add_final_states(id);
        }
        for call in calls.all() {
            builder.add_children(call);
        }
        builder.add_environment();
        builder.values
    }

    /// The places that the value of `place` can be copied straight to.
    pub(super) fn targets(&self, place: Place) -> impl Iterator<Item = (Place, Span)> {
        self.copies.get(&place).into_iter().flatten().map(|(target, at)| (*target, *at))
    }

    /// Follows the values that start in `origins`. A place that several reach is put down to the last.
    pub(crate) fn spread(&self, origins: Vec<(Place, Span)>) -> Spread {
        let mut arrivals = HashMap::new();
        for (origin, at) in origins.into_iter().rev() {
            // Breadth first, so that each path is a shortest one from its origin.
            let mut pending = VecDeque::from([(origin, Arrival { from: None, at })]);
            while let Some((place, arrival)) = pending.pop_front() {
                if arrivals.contains_key(&place) {
                    continue;
                }
                arrivals.insert(place, arrival);
                for (target, at) in self.targets(place) {
                    pending.push_back((target, Arrival { from: Some(place), at }));
                }
            }
        }
        Spread { arrivals, stops_at_public: self.stops_at_public }
    }

    fn add(&mut self, source: Place, targets: impl IntoIterator<Item = Place>, at: Span) {
        let known = self.copies.entry(source).or_default();
        for target in targets {
            known.entry(target).or_insert(at);
        }
    }
}

impl Spread {
    pub(crate) fn reaches(&self, place: Place) -> bool {
        self.arrivals.contains_key(&place)
    }

    /// Where the value in `place` starts, then each piece of code that copies it on its way there.
    /// It is empty for a place that is not reached.
    pub(crate) fn path(&self, place: Place) -> Vec<Span> {
        let backwards = std::iter::successors(self.arrivals.get(&place), |arrival| {
            self.arrivals.get(&arrival.from?)
        });
        let mut path: Vec<_> = backwards.map(|arrival| arrival.at).collect();
        path.reverse();
        path
    }
}

/// The places whose values go into an expression's value, and where it reads them.
/// The test of a ternary is left out, since it only chooses.
pub(super) fn sources(
    id: DocumentId,
    chart: &Chart,
    facts: &Facts,
    expression: ExprId,
    stops_at_public: bool,
) -> Vec<(Place, Span)> {
    let reach = facts.reach.get(&chart.document.expressions[expression].site);
    let mut sources = Vec::new();
    let mut pending = vec![&chart.code[expression].term];
    while let Some(term) = pending.pop() {
        match &term.kind {
            Kind::Variable(variable) => sources.push((Place::Variable(id, *variable), term.span)),
            _ if stops_at_public && term.made_public().is_some() => {}
            _ if reads_heading(term) => sources.push((Place::Heading, term.span)),
            Kind::Payload | Kind::Event => {
                // Where `_event` is not known for certain, it is taken to be any.
                let known = reach
                    .filter(|reach| reach.exact && !reach.transitions.is_empty())
                    .map(|reach| reach.events(chart));
                let events = known.unwrap_or_else(|| (0..chart.events.all.len()).collect());
                sources
                    .extend(events.into_iter().map(|event| (Place::Payload(id, event), term.span)));
            }
            Kind::Conditional(_, then, otherwise) => pending.extend([&**otherwise, then]),
            _ => pending.extend(term.children().into_iter().rev()),
        }
    }
    sources
}

fn reads_heading(term: &Term) -> bool {
    match &term.kind {
        Kind::Member { object, key, .. } => {
            matches!((&object.kind, &key.kind), (Kind::Event, Kind::Text(field)) if field != "data")
        }
        other => matches!(other, Kind::EventName),
    }
}

struct Builder<'a> {
    charts: &'a [Chart],
    facts: &'a [Facts],
    calls: &'a Calls<'a>,
    values: Values,
}

impl Builder<'_> {
    fn sources(&self, id: DocumentId, expression: ExprId) -> Vec<(Place, Span)> {
        sources(id, &self.charts[id], &self.facts[id], expression, self.values.stops_at_public)
    }

    /// Notes that the values of `expressions` go into each of `targets`.
    fn copy(
        &mut self,
        id: DocumentId,
        expressions: impl IntoIterator<Item = ExprId>,
        targets: &[Place],
    ) {
        for expression in expressions {
            for (source, at) in self.sources(id, expression) {
                self.values.add(source, targets.iter().copied(), at);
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
            self.copy(id, [expression], &variables);
            changed_in_place.extend(variables);
        }
        let writes = chart.document.writes.iter().filter_map(|write| {
            let location = &chart.code[write.location].term;
            Some((write, location, Place::Variable(id, location.root_variable()?)))
        });
        for (_, location, target) in writes.clone() {
            if matches!(location.kind, Kind::Member { .. }) {
                changed_in_place.insert(target);
            }
        }
        for (write, location, target) in writes {
            if let Written::Expr(value) | Written::Item(value) = write.value {
                self.copy(id, [value], &[target]);
            }
            // A computed key ends up in the object too.
            self.copy(id, [write.location], &[target]);
            // A script shares objects, so a change to this one shows in the variables that it came from.
            if self.facts[id].script.is_some() && changed_in_place.contains(&target) {
                let aliases = tier::written(chart, write)
                    .into_iter()
                    .map(|held| Place::Variable(id, held.variable));
                self.values.add(target, aliases, location.span);
            }
        }
    }

    fn add_sends(&mut self, id: DocumentId) {
        for send in &self.charts[id].document.sends {
            let mut targets = Vec::new();
            for (other, Chart { events, .. }) in self.charts.iter().enumerate() {
                if (other == id && send.may_reach_own_chart()) || send.may_reach_other_charts() {
                    let payload = |event| Place::Payload(other, event);
                    match &send.event {
                        Either::Fixed(name) => targets.push(payload(events.resolve(name.as_str()))),
                        Either::Computed(_) => targets.extend((0..events.all.len()).map(payload)),
                    }
                }
            }
            self.copy(id, send.payload.iter().flat_map(Payload::expressions), &targets);
        }
    }

    fn add_final_states(&mut self, id: DocumentId) {
        let (charts, chart) = (self.charts, &self.charts[id]);
        let payload =
            |id: DocumentId, event: String| Place::Payload(id, charts[id].events.resolve(&event));
        let result = |call: &CallSite<'_>| {
            let name = call.id.map_or(&*charts[call.chart].states.ids[call.state], Text::as_str);
            payload(call.chart, format!("done.invoke.{name}"))
        };
        for state in chart.document.states.iter().filter(|state| state.kind == StateKind::Final) {
            let targets = match state.parent {
                ROOT => self.calls.starting(id).map(result).collect(),
                parent => vec![payload(id, format!("done.state.{}", chart.states.ids[parent]))],
            };
            self.copy(id, state.done_data.iter().flat_map(Payload::expressions), &targets);
        }
    }

    /// Params fill a child's variables, and `autoforward` hands it every event.
    fn add_children(&mut self, call: &CallSite<'_>) {
        let Callee::Child { charts, autoforward, .. } = &call.callee else { return };
        for &child in charts {
            let Chart { variables, events, .. } = &self.charts[child];
            for (name, value) in call.params() {
                if let Some(variable) = variables.iter().position(|own| own.name == name.as_str()) {
                    self.copy(call.chart, [value], &[Place::Variable(child, variable)]);
                }
            }
            if !autoforward {
                continue;
            }
            for (forwarded, event) in self.charts[call.chart].events.all.iter().enumerate() {
                let received = (0..events.all.len())
                    .filter(|&own| events.all[own].name.starts_with(&event.name))
                    .chain([events.resolve(&event.name)])
                    .map(|own| Place::Payload(child, own));
                self.values.add(Place::Payload(call.chart, forwarded), received, call.span);
            }
        }
    }

    /// Whatever an `env:set` stores, any `env:get` may read.
    fn add_environment(&mut self) {
        let calls = self.calls.all().iter().filter(|call| call.is_environment());
        let filled = calls.clone().filter_map(|call| {
            let variable = self.charts[call.chart].code[call.location?].term.root_variable()?;
            Some(Place::Variable(call.chart, variable))
        });
        let filled: Vec<_> = filled.collect();
        for call in calls {
            self.copy(call.chart, call.arguments.iter().map(|argument| argument.value), &filled);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Place;
    use crate::analysis::Analysis;
    use crate::diagnostic::Report;
    use crate::source::Sources;
    use crate::{parse, resolve};

    #[test]
    fn a_path_lists_each_copy_on_a_shortest_way() {
        let document = r#"<agentml xmlns:rs="urn:agentml:rust">
            <datamodel><data id="card" rs:private="true"/><data id="first"/><data id="second"/>
              <data id="received"/><data id="unrelated"/></datamodel>
            <state id="only"><onentry>
              <assign location="first" expr="card"/>
              <assign location="second" expr="first"/>
              <send event="passed" namelist="second"/>
              <send event="passed" namelist="first"/></onentry>
              <transition event="passed"><assign location="received" expr="_event.data"/></transition>
            </state></agentml>"#;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, document).unwrap();
        let (mut sources, mut report) = (Sources::default(), Report::new(false));
        let documents = parse::parse(file.path(), &mut sources, &mut report).ok().flatten();
        let mut program = resolve::resolve(documents.unwrap(), &mut sources, &mut report);
        let analysis = Analysis::of(&mut program);

        let lines_to = |name: &str| -> Vec<u32> {
            let variable = analysis.charts[0].variables.iter().position(|own| own.name == name);
            let path = analysis.private.path(Place::Variable(0, variable.unwrap()));
            path.into_iter().map(|span| sources.line(span)).collect()
        };
        assert_eq!(lines_to("card"), [2]);
        assert_eq!(lines_to("received"), [2, 5, 8, 9]);
        assert!(lines_to("unrelated").is_empty());
    }
}
