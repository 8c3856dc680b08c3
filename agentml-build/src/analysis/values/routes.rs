//! Where a document's elements put values: in variables, in events and in children.

use std::collections::BTreeSet;

use super::{MAX_DEPTH, Record};
use crate::analysis::calls::{CallSite, Callee, Calls};
use crate::parse::syntax::{
    DocumentId, Either, ExprId, Kind as StateKind, Payload, ROOT, Send, Written,
};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::resolve::{Chart, EventId, UNNAMED};
use crate::source::Span;

/// One value, and where it is put.
pub(super) struct Route<'a> {
    pub(super) chart: DocumentId,
    /// A part of an expression. There is none for what a model or an extension gives.
    pub(super) value: Option<(ExprId, &'a Term)>,
    /// Whether it is an item of that value that is put there.
    pub(super) is_item: bool,
    pub(super) to: Destination<'a>,
}

pub(super) enum Destination<'a> {
    /// A location in the same chart.
    Location(ExprId),
    /// A child's variable.
    Variable(DocumentId, VariableId),
    Field(Record, Vec<&'a str>),
}

pub(super) struct Routes<'a> {
    charts: &'a [Chart],
    pub(super) all: Vec<Route<'a>>,
    /// Each payload that is passed on whole, with where it goes and the element that does it.
    pub(super) forwards: Vec<(Record, Record, Option<Span>)>,
}

/// The events that one of this name can be to `chart`. In the wrong role it has no name there.
pub(super) fn arriving_as(chart: &Chart, name: &str) -> impl Iterator<Item = EventId> + use<> {
    let event = chart.events.resolve(name);
    std::iter::once(event).chain(chart.events.all[event].role.as_ref().map(|_| UNNAMED))
}

impl<'a> Routes<'a> {
    pub(super) fn of(charts: &'a [Chart], calls: &Calls<'_>) -> Self {
        let mut routes = Self { charts, all: Vec::new(), forwards: Vec::new() };
        let mut starters = vec![Vec::new(); charts.len()];
        let mut forwarding = BTreeSet::new();
        for call in calls.all() {
            let Callee::Child { charts: children, autoforward, .. } = &call.callee else {
                continue;
            };
            for &child in children {
                starters[child].push(call);
                routes.add_params(call, child);
                if *autoforward && forwarding.insert((call.chart, child)) {
                    routes.add_autoforward(call, child);
                }
            }
        }
        for (id, chart) in charts.iter().enumerate() {
            let parents = starters[id].iter().map(|call| call.chart).collect();
            let children =
                calls.in_chart(id).iter().flat_map(CallSite::children).copied().collect();
            routes.add_writes(id);
            for send in &chart.document.sends {
                routes.add_send(id, send, &parents, &children);
            }
            routes.add_final_states(id, &starters[id]);
            for event in 0..chart.events.all.len() {
                routes.forwards.push((Record::Unnamed(id), Record::Event(id, event), None));
            }
        }
        routes
    }

    fn whole(&self, id: DocumentId, expression: ExprId) -> Option<(ExprId, &'a Term)> {
        Some((expression, &self.charts[id].code[expression].term))
    }

    fn add_writes(&mut self, id: DocumentId) {
        for write in &self.charts[id].document.writes {
            let value = match write.value {
                Written::Expr(value) | Written::Item(value) => self.whole(id, value),
                Written::Returned | Written::Generated(_) | Written::Index | Written::Id => None,
            };
            let is_item = matches!(write.value, Written::Item(_));
            let to = Destination::Location(write.location);
            self.all.push(Route { chart: id, value, is_item, to });
        }
    }

    fn add_params(&mut self, call: &CallSite<'_>, child: DocumentId) {
        let variables = &self.charts[child].variables;
        // As a location, `_args` is the model's arguments alone.
        let written = call
            .tool
            .into_iter()
            .flat_map(|(tool, own)| own.written.iter().map(|name| (name.as_str(), tool.args)));
        for (name, value) in
            call.params().map(|(name, value)| (name.as_str(), value)).chain(written)
        {
            if let Some(variable) = variables.iter().position(|own| own.name == name) {
                let (value, to) =
                    (self.whole(call.chart, value), Destination::Variable(child, variable));
                self.all.push(Route { chart: call.chart, value, is_item: false, to });
            }
        }
    }

    /// Either chart may know an event by a longer name than the other does.
    fn add_autoforward(&mut self, call: &CallSite<'_>, child: DocumentId) {
        let (above, below) = (&self.charts[call.chart], &self.charts[child]);
        let names = above.events.all.iter().chain(&below.events.all).map(|event| &event.name);
        let mut pairs = BTreeSet::new();
        for name in names.filter(|name| !name.starts_with("done.invoke")) {
            let sent = above.events.resolve(name);
            pairs.extend(arriving_as(below, name).map(|received| (sent, received)));
        }
        self.forwards.extend(pairs.into_iter().map(|(sent, received)| {
            (Record::Event(call.chart, sent), Record::Event(child, received), Some(call.span))
        }));
    }

    fn add_send(
        &mut self,
        id: DocumentId,
        send: &'a Send,
        parents: &BTreeSet<DocumentId>,
        children: &BTreeSet<DocumentId>,
    ) {
        let mut receivers = BTreeSet::from_iter(send.may_reach_own_chart().then_some(id));
        match &send.target {
            Some(Either::Fixed(target)) if target.as_str() == "#_parent" => {
                receivers.extend(parents);
            }
            _ if !send.may_reach_other_charts() => {}
            _ if send.may_reach_own_chart() => receivers.extend(parents.union(children)),
            _ => receivers.extend(children),
        }
        for receiver in receivers {
            let records: Vec<_> = match &send.event {
                Either::Fixed(name) => arriving_as(&self.charts[receiver], name.as_str())
                    .map(|event| Record::Event(receiver, event))
                    .collect(),
                Either::Computed(_) => vec![Record::Unnamed(receiver)],
            };
            for record in records {
                self.add_payload(id, send.payload.as_ref(), record);
            }
        }
    }

    fn add_final_states(&mut self, id: DocumentId, starters: &[&CallSite<'_>]) {
        let (charts, chart) = (self.charts, &self.charts[id]);
        let record =
            |id: DocumentId, event: String| Record::Event(id, charts[id].events.resolve(&event));
        let result = |call: &&CallSite<'_>| {
            (record(call.chart, call.result_name(&charts[call.chart])), call.each().is_some())
        };
        for state in chart.document.states.iter().filter(|state| state.kind == StateKind::Final) {
            let records = match state.parent {
                ROOT => starters.iter().map(result).collect(),
                parent => {
                    vec![(record(id, format!("done.state.{}", chart.states.ids[parent])), false)]
                }
            };
            for (record, is_item) in records {
                let start = self.all.len();
                self.add_payload(id, state.done_data.as_ref(), record);
                // The items of an array are not told apart, and so neither are their fields.
                for route in self.all[start..].iter_mut().filter(|_| is_item) {
                    route.to = Destination::Field(record, Vec::new());
                }
            }
        }
    }

    fn add_payload(&mut self, id: DocumentId, payload: Option<&'a Payload>, record: Record) {
        let mut pending: Vec<_> = match payload {
            None => Vec::new(),
            Some(Payload::Content(value)) => vec![(Vec::new(), *value)],
            Some(Payload::Params(params)) => {
                params.iter().map(|(name, value)| (vec![name.as_str()], *value)).collect()
            }
        }
        .into_iter()
        .map(|(keys, expression)| (keys, expression, &self.charts[id].code[expression].term))
        .collect();
        while let Some((keys, expression, term)) = pending.pop() {
            match fixed_properties(term).filter(|_| keys.len() < MAX_DEPTH) {
                Some(properties) => pending.extend(properties.into_iter().map(|(key, value)| {
                    (keys.iter().copied().chain(key).collect(), expression, value)
                })),
                None => self.all.push(Route {
                    chart: id,
                    value: Some((expression, term)),
                    is_item: false,
                    to: Destination::Field(record, keys),
                }),
            }
        }
    }
}

/// The values in an object literal none of whose keys is computed. A spread has no key.
pub(super) fn fixed_properties(term: &Term) -> Option<Vec<(Option<&str>, &Term)>> {
    let Kind::Object(properties) = &term.kind else { return None };
    let fixed = properties.iter().map(|(key, value)| match key.as_ref().map(|key| &key.kind) {
        None => Some((None, value)),
        Some(Kind::Text(key)) => Some((Some(key.as_str()), value)),
        Some(_) => None,
    });
    fixed.collect()
}
