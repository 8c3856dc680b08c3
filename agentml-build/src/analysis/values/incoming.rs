//! Tracing each variable that is declared private back to the payloads and results that fill it.
//!
//! Those hold the same secret, so they are private too, wherever else they are read.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::reads::{Reads, Root, is_heading, path_of};
use super::routes::{Destination, Route, Routes, fixed_properties};
use super::stores::ByKey;
use super::{MAX_DEPTH, Place, Record, Values};
use crate::parse::syntax::{DocumentId, ExprId, Written};
use crate::resolve::Chart;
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
    feeders: HashSet<(DocumentId, ExprId)>,
    reads: &'r Reads<'a>,
    pending: Vec<Wanted<'a>>,
    seen: HashMap<Holder, HashSet<Vec<&'a str>>>,
    /// The variables that hold nothing but what the document says, such as a separator.
    constants: HashSet<Holder>,
    scripts: Vec<Scripts<'a>>,
}

/// The code in a chart that can change variables. Each entry is taken out once it is followed.
struct Scripts<'a> {
    /// By name, the code that assigns or declares it.
    writers: HashMap<&'a str, Vec<ExprId>>,
    /// By variable, the code that mentions it.
    users: Vec<Vec<ExprId>>,
    /// The variable that an element puts each value in.
    stored_in: HashMap<ExprId, VariableId>,
    /// Each with whether its callers were followed too.
    followed: HashSet<(ExprId, bool)>,
}

impl<'a> Scripts<'a> {
    fn of(chart: &'a Chart) -> Self {
        let mut writers: HashMap<_, Vec<_>> = HashMap::new();
        let mut users = vec![Vec::new(); chart.variables.len()];
        for (expression, code) in chart.code.iter().enumerate().filter(|(_, code)| code.mutates) {
            for variable in code.term.variables().collect::<BTreeSet<_>>() {
                users[variable].push(expression);
            }
            for name in code.changes.targets.union(&code.effects.written) {
                writers.entry(name.as_str()).or_default().push(expression);
            }
        }
        let stored_in = chart.document.writes.iter().filter_map(|write| match write.value {
            Written::Expr(value) => Some((value, chart.code[write.location].term.root_variable()?)),
            _ => None,
        });
        Self { writers, users, stored_in: stored_in.collect(), followed: HashSet::new() }
    }
}

pub(super) fn find<'a>(
    routes: &Routes<'a>,
    by_key: &ByKey<'a>,
    reads: &Reads<'a>,
    values: &mut Values,
) -> Vec<Incoming> {
    let routes_into = routes_by_holder(routes.all.iter().chain(&by_key.stored), reads);
    let scripts: Vec<_> = reads.charts.iter().map(Scripts::of).collect();
    let constants = constants(&routes_into, &scripts, reads);
    let mut search = Search {
        reads,
        pending: Vec::new(),
        seen: HashMap::new(),
        constants,
        scripts,
        feeders: HashSet::new(),
    };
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
    }
    search.want_what_aliases_store(routes, values);
    let mut forwarded_from: HashMap<_, Vec<_>> = HashMap::new();
    for &(from, to, _) in &routes.forwards {
        forwarded_from.entry(to).or_default().push(from);
    }
    let results = results(reads);
    while let Some(Wanted { holder, keys, at, fills }) = search.pending.pop() {
        if let Holder::Variable(id, variable) = holder {
            search.want_what_scripts_store(id, variable, fills);
        }
        if let Holder::Record(record) = holder {
            if let Record::Event(..) = record {
                found.push(Incoming {
                    place: Place::Written(record, values.paths.add(&keys)),
                    at,
                    fills,
                });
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
                    if let Some((record, key)) = by_key.loaded.get(&(route.chart, location)) {
                        search.want(Holder::Record(*record), key, rest, at, fills);
                    }
                }
                (None, _) => {}
            }
        }
    }
    values.feeders = search.feeders;
    found
}

/// The keys under which a route puts its value.
struct WrittenKeys<'a> {
    keys: Vec<&'a str>,
    /// If not, computed keys follow them.
    is_exact: bool,
}

type RoutesByHolder<'a, 'r> = HashMap<Holder, Vec<(&'r Route<'a>, WrittenKeys<'a>)>>;

fn routes_by_holder<'a, 'r>(
    routes: impl Iterator<Item = &'r Route<'a>>,
    reads: &Reads<'a>,
) -> RoutesByHolder<'a, 'r> {
    let mut by_holder: HashMap<_, Vec<_>> = HashMap::new();
    for route in routes {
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

fn constants(
    routes_into: &RoutesByHolder<'_, '_>,
    scripts: &[Scripts<'_>],
    reads: &Reads<'_>,
) -> HashSet<Holder> {
    let is_fixed =
        |route: &Route<'_>| route.value.is_some_and(|(_, term)| ingredients(term).is_empty());
    let constants = routes_into.iter().filter(|(holder, routes)| {
        let Holder::Variable(id, variable) = **holder else { return false };
        let chart = &reads.charts[id];
        chart.document.data.get(variable).is_some_and(|data| !data.private)
            && !scripts[id].writers.contains_key(chart.variables[variable].name.as_str())
            && routes.iter().all(|(route, _)| is_fixed(route))
    });
    constants.map(|(holder, _)| *holder).collect()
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
        let (keys, rest) = match holder {
            _ if seen.len() < MAX_PATHS_OF_A_HOLDER => (keys, rest),
            Holder::Record(Record::Event(..)) => (&[][..], &[][..]),
            _ => (keys, &[][..]),
        };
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
        self.feeders.insert((id, expression));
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
            _ => return self.want_ingredients(id, expression, term, target, fills),
        };
        for (part, rest) in parts {
            self.want_sources(id, expression, part, rest, target, fills);
        }
    }

    /// Wants each field that a computed value is made from. A variable counts only if the value is made from
    /// no other but constants, as in `typed.trim()`: a name does not become a secret by being joined to one.
    fn want_ingredients(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        term: &'a Term,
        target: Holder,
        fills: (DocumentId, VariableId),
    ) {
        let chart = &self.reads.charts[id];
        let is_scripts_own =
            |root| matches!(root, Root::Variable(own) if chart.variables[own].is_script_global);
        let mut ingredients = ingredients(term);
        ingredients.retain(|(root, ..)| match *root {
            Root::Variable(variable) => {
                let holder = Holder::Variable(id, variable);
                let is_written = chart.code[expression]
                    .changes
                    .targets
                    .contains(&chart.variables[variable].name);
                holder != target && !is_written && !self.constants.contains(&holder)
            }
            Root::Payload => true,
        });
        let data: HashSet<_> = ingredients
            .iter()
            .map(|(root, ..)| *root)
            .filter(|root| !is_scripts_own(*root))
            .collect();
        for (root, keys, at) in ingredients {
            // A function can read a payload for its caller. A script mentions all its own, called or not.
            let counts = match is_scripts_own(root) {
                true => !chart.code[expression].effects.has_function,
                false => root == Root::Payload || data.len() == 1,
            };
            if counts {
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

    /// Wants what is put into a private variable's object through another variable that shares it.
    fn want_what_aliases_store(&mut self, routes: &Routes<'a>, values: &Values) {
        let (charts, mut aliases) = (self.reads.charts, HashMap::<_, Vec<_>>::new());
        for (from, flows) in
            values.flows.iter().filter(|(from, _)| matches!(from, Place::Inside(..)))
        {
            flows.iter().for_each(|flow| aliases.entry(flow.to).or_default().push(*from));
        }
        let mut pending = Vec::new();
        for (id, chart) in charts.iter().enumerate() {
            for variable in
                (0..chart.document.data.len()).filter(|&own| chart.document.data[own].private)
            {
                let insides = (0..=MAX_DEPTH).map(|depth| Place::Inside(id, variable, depth));
                pending.extend(insides.map(|inside| (inside, (id, variable))));
            }
        }
        let mut shared = HashMap::new();
        while let Some((place, fills)) = pending.pop() {
            for alias in aliases.remove(&place).unwrap_or_default() {
                shared.entry(alias).or_insert(fills);
                pending.push((alias, fills));
            }
        }
        for route in &routes.all {
            if let (Destination::Location(location), Some((expression, term))) =
                (&route.to, route.value)
                && let Some(place @ Place::Inside(id, alias, _)) =
                    Values::filled_by(route.chart, &charts[route.chart], *location)
                && let Some(&fills) = shared.get(&place)
            {
                self.want_sources(id, expression, term, &[], Holder::Variable(id, alias), fills);
            }
        }
    }

    /// Wants every field that is read by code which can write a variable, itself or by a function.
    fn want_what_scripts_store(
        &mut self,
        id: DocumentId,
        written: VariableId,
        fills: (DocumentId, VariableId),
    ) {
        let chart = &self.reads.charts[id];
        let name = &chart.variables[written].name;
        let writers = self.scripts[id].writers.remove(name.as_str()).unwrap_or_default();
        // To declare a function is not to keep what its callers pass.
        let assigns = |writer: ExprId| chart.code[writer].changes.targets.contains(name);
        let mut pending: Vec<_> =
            writers.into_iter().map(|writer| (writer, assigns(writer))).collect();
        while let Some((expression, keeps_arguments)) = pending.pop() {
            if !self.scripts[id].followed.insert((expression, keeps_arguments)) {
                continue;
            }
            let code = &chart.code[expression];
            self.want_ingredients(id, expression, &code.term, Holder::Variable(id, written), fills);
            if keeps_arguments && code.effects.has_function {
                let scripts = &mut self.scripts[id];
                let declared = code.term.variables().filter(|&variable| {
                    let variable = &chart.variables[variable];
                    variable.is_script_global && code.effects.written.contains(&variable.name)
                });
                for function in declared.chain(scripts.stored_in.get(&expression).copied()) {
                    pending.extend(scripts.users[function].drain(..).map(|caller| (caller, true)));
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
