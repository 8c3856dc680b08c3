//! Tracing each variable that is declared private back to the payloads and results that fill it.
//!
//! Those hold the same secret, so they are private too, wherever else they are read.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::reads::{Reads, Root, is_heading, path_of};
use super::routes::{Destination, Route, Routes, fixed_properties};
use super::{MAX_DEPTH, Paths, Place, Record, Values};
use crate::parse::syntax::{DocumentId, ExprId, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;

/// Code that copies members to one another can make ever more paths. Past this many, whole values are traced.
const MAX_PATHS_OF_A_HOLDER: usize = 64;

/// A field of a payload, or a variable with a model's or an extension's result, that fills a private variable.
pub(crate) struct Incoming {
    pub(crate) place: Place,
    /// The code that takes the value on towards that variable.
    pub(crate) at: Span,
    pub(crate) fills: (DocumentId, VariableId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Variable(DocumentId, VariableId),
    Record(Record),
}

/// A part of a holder whose value ends up in a private variable.
struct Wanted<'a> {
    holder: Holder,
    keys: Vec<&'a str>,
    at: Span,
    fills: (DocumentId, VariableId),
}

struct Search<'a, 'r> {
    reads: &'r Reads<'a>,
    pending: Vec<Wanted<'a>>,
    seen: HashMap<Holder, HashSet<Vec<&'a str>>>,
}

pub(super) fn find<'a>(routes: &Routes<'a>, reads: &Reads<'a>, paths: &mut Paths) -> Vec<Incoming> {
    let mut search = Search { reads, pending: Vec::new(), seen: HashMap::new() };
    let mut found = Vec::new();
    for (id, chart) in reads.charts.iter().enumerate() {
        for (variable, data) in chart.document.data.iter().enumerate() {
            if data.private {
                search.want(
                    Holder::Variable(id, variable),
                    &[],
                    &[],
                    data.id.span(),
                    (id, variable),
                );
            }
        }
        search.want_what_scripts_store(id);
    }
    let routes_into = routes_by_holder(routes, reads);
    let mut forwarded_from: HashMap<_, Vec<_>> = HashMap::new();
    for &(from, to, _) in &routes.forwards {
        forwarded_from.entry(to).or_default().push(from);
    }
    let results = results(reads);
    while let Some(Wanted { holder, keys, at, fills }) = search.pending.pop() {
        if let Holder::Record(record) = holder {
            if let Record::Event(..) = record {
                found.push(Incoming { place: Place::Written(record, paths.add(&keys)), at, fills });
            }
            for &from in forwarded_from.get(&record).into_iter().flatten() {
                search.want(Holder::Record(from), &keys, &[], at, fills);
            }
        }
        for (route, written) in routes_into.get(&holder).into_iter().flatten() {
            if keys.iter().zip(&written.keys).any(|(wanted, written)| wanted != written) {
                continue;
            }
            let is_traceable = written.is_exact && !route.is_item;
            let rest = keys.get(written.keys.len()..).filter(|_| is_traceable).unwrap_or_default();
            match (route.value, &route.to) {
                (Some((expression, term)), _) => {
                    search.want_sources(route.chart, expression, term, rest, holder, fills);
                }
                (None, &Destination::Location(location)) => {
                    let chart = &reads.charts[route.chart];
                    let place = Values::filled_by(route.chart, chart, location)
                        .filter(|_| results.contains(&(route.chart, location)));
                    found.extend(place.map(|place| Incoming { place, at, fills }));
                }
                (None, _) => {}
            }
        }
    }
    found
}

/// The keys under which a route puts its value.
struct WrittenKeys<'a> {
    keys: Vec<&'a str>,
    /// If not, computed keys follow them.
    is_exact: bool,
}

fn routes_by_holder<'a, 'r>(
    routes: &'r Routes<'a>,
    reads: &Reads<'a>,
) -> HashMap<Holder, Vec<(&'r Route<'a>, WrittenKeys<'a>)>> {
    let mut by_holder: HashMap<_, Vec<_>> = HashMap::new();
    for route in &routes.all {
        let (holder, keys, is_exact) = match route.to {
            Destination::Variable(id, variable) => (Holder::Variable(id, variable), vec![], true),
            Destination::Field(record, ref keys) => (Holder::Record(record), keys.clone(), true),
            Destination::Location(location) => {
                let location = &reads.charts[route.chart].code[location].term;
                let Some(variable) = location.root_variable() else { continue };
                let members = location.split_members().1;
                let fixed = members.iter().map_while(|key| match &key.kind {
                    Kind::Text(key) => Some(key.as_str()),
                    _ => None,
                });
                let keys: Vec<_> = fixed.collect();
                let is_exact = keys.len() == members.len();
                (Holder::Variable(route.chart, variable), keys, is_exact)
            }
        };
        by_holder.entry(holder).or_default().push((route, WrittenKeys { keys, is_exact }));
    }
    by_holder
}

/// The locations that a model or an extension fills.
fn results(reads: &Reads<'_>) -> HashSet<(DocumentId, ExprId)> {
    let mut results = HashSet::new();
    for (id, chart) in reads.charts.iter().enumerate() {
        let writes = chart.document.writes.iter();
        let filled =
            writes.filter(|write| matches!(write.value, Written::Returned | Written::Generated(_)));
        results.extend(filled.map(|write| (id, write.location)));
    }
    results
}

impl<'a> Search<'a, '_> {
    /// Wants the part `rest` of the value at `keys`.
    fn want(
        &mut self,
        holder: Holder,
        keys: &[&'a str],
        rest: &[&'a str],
        at: Span,
        fills: (DocumentId, VariableId),
    ) {
        let seen = self.seen.entry(holder).or_default();
        let rest = if seen.len() < MAX_PATHS_OF_A_HOLDER { rest } else { &[] };
        let keys: Vec<_> = keys.iter().chain(rest).take(MAX_DEPTH).copied().collect();
        if seen.insert(keys.clone()) {
            self.pending.push(Wanted { holder, keys, at, fills });
        }
    }

    /// Wants what the part `rest` of a term's value comes from. The term is written to `target`.
    fn want_sources(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        term: &'a Term,
        rest: &[&'a str],
        target: Holder,
        fills: (DocumentId, VariableId),
    ) {
        if let Some((root, keys)) = path_of(term) {
            for holder in self.holders(id, expression, root) {
                self.want(holder, &keys, rest, term.span, fills);
            }
            return;
        }
        let parts = match &term.kind {
            Kind::Binary("||" | "??", one, other) | Kind::Conditional(_, one, other) => {
                vec![(&**one, rest), (other, rest)]
            }
            Kind::Binary("&&", _, other) => vec![(&**other, rest)],
            Kind::Array(items) => items.iter().map(|(item, _)| (item, &[][..])).collect(),
            _ if let Some(properties) = fixed_properties(term) => {
                let wanted = properties.into_iter().filter_map(|(key, value)| {
                    match (key, rest.split_first()) {
                        (Some(key), Some((first, rest))) => {
                            (key == *first).then_some((value, rest))
                        }
                        _ => Some((value, rest)),
                    }
                });
                wanted.collect()
            }
            _ => return self.want_ingredients(id, expression, term, Some(target), fills),
        };
        for (part, rest) in parts {
            self.want_sources(id, expression, part, rest, target, fills);
        }
    }

    /// Wants each field that a computed value is made from. A variable counts only if the value is made from
    /// nothing else, as in `typed.trim()`: a name does not become a secret by being joined to one.
    fn want_ingredients(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        term: &'a Term,
        target: Option<Holder>,
        fills: (DocumentId, VariableId),
    ) {
        let mut ingredients = ingredients(term);
        ingredients.retain(|(root, ..)| match *root {
            Root::Variable(variable) => {
                let is_function = self.reads.charts[id].variables[variable].is_script_global;
                !is_function
                    && target.is_some_and(|target| target != Holder::Variable(id, variable))
            }
            Root::Payload => true,
        });
        let is_made_from_one = ingredients.iter().all(|(root, ..)| *root == ingredients[0].0);
        for (root, keys, at) in ingredients {
            if root == Root::Payload || is_made_from_one {
                for holder in self.holders(id, expression, root) {
                    self.want(holder, &keys, &[], at, fills);
                }
            }
        }
    }

    fn holders(&self, id: DocumentId, expression: ExprId, root: Root) -> Vec<Holder> {
        match root {
            Root::Variable(variable) => vec![Holder::Variable(id, variable)],
            Root::Payload => {
                let events = self.reads.intended_events(id, expression).into_iter();
                events.map(|event| Holder::Record(Record::Event(id, event))).collect()
            }
        }
    }

    /// Wants every field that is read by code which can write a private variable, itself or by a function.
    fn want_what_scripts_store(&mut self, id: DocumentId) {
        let chart = &self.reads.charts[id];
        let declared = chart.document.data.iter().enumerate().filter(|(_, data)| data.private);
        let private: HashMap<_, _> =
            declared.map(|(variable, data)| (data.id.as_str(), variable)).collect();
        let mut users = vec![Vec::new(); chart.variables.len()];
        let mut pending = Vec::new();
        for (expression, code) in chart.code.iter().enumerate().filter(|(_, code)| code.mutates) {
            for variable in code.term.variables().collect::<BTreeSet<_>>() {
                users[variable].push(expression);
            }
            let mut targets = code.changes.targets.iter().chain(&code.effects.written);
            let filled = targets.find_map(|name| private.get(name.as_str()));
            pending.extend(filled.map(|&variable| (expression, variable)));
        }
        let stored_in: HashMap<_, _> = (chart.document.writes.iter())
            .filter_map(|write| match write.value {
                Written::Expr(value) => {
                    Some((value, chart.code[write.location].term.root_variable()?))
                }
                _ => None,
            })
            .collect();
        let mut followed = HashSet::new();
        while let Some((expression, filled)) = pending.pop() {
            if !followed.insert(expression) {
                continue;
            }
            let code = &chart.code[expression];
            self.want_ingredients(id, expression, &code.term, None, (id, filled));
            if code.effects.has_function {
                let declared = code.term.variables().filter(|&variable| {
                    let variable = &chart.variables[variable];
                    variable.is_script_global && code.effects.written.contains(&variable.name)
                });
                for function in declared.chain(stored_in.get(&expression).copied()) {
                    pending.extend(users[function].drain(..).map(|caller| (caller, filled)));
                }
            }
        }
    }
}

/// The paths whose values go into a term. A test, a comparison or a key only chooses.
fn ingredients(term: &Term) -> Vec<(Root, Vec<&str>, Span)> {
    let (mut found, mut pending) = (Vec::new(), vec![term]);
    while let Some(term) = pending.pop() {
        match &term.kind {
            _ if let Some((root, keys)) = path_of(term) => found.push((root, keys, term.span)),
            _ if is_heading(term) || term.made_public().is_some() => {}
            Kind::Event => found.push((Root::Payload, Vec::new(), term.span)),
            Kind::Unary("!" | "typeof", _)
            | Kind::Binary("==" | "!=" | "===" | "!==" | "<" | "<=" | ">" | ">=" | "in", ..) => {}
            Kind::Conditional(_, then, otherwise) => pending.extend([&**otherwise, then]),
            Kind::Member { object, .. } => pending.push(object),
            _ => pending.extend(term.children().into_iter().rev()),
        }
    }
    found
}
