//! Where a value can go, and by which code: between variables, events, charts and stored data.
//!
//! The order in which code runs is left aside. A variable is followed whole, and a payload by field.

mod branches;
mod contents;
pub(crate) mod flow;
mod incoming;
mod reads;
mod routes;
mod sharing;
mod spread;
mod stores;

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

pub(crate) use self::incoming::Incoming;
use self::reads::{Read, Reads};
use self::routes::{Destination, Routes};
pub(crate) use self::spread::Spread;
pub(super) use self::spread::Taint;
use super::Facts;
use super::calls::Calls;
use crate::parse::syntax::{DocumentId, ExprId};
use crate::resolve::code::term::VariableId;
use crate::resolve::schema::Schemas;
use crate::resolve::{Chart, EventId};
use crate::source::Span;

/// Fields and members that lie deeper than this are not told apart.
const MAX_DEPTH: usize = 4;

/// Something that holds a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Variable(DocumentId, VariableId),
    /// A value that starts here is in every field. One that is in any field has reached it.
    Payload(DocumentId, EventId),
    /// Any field of any event but `data`, such as its name.
    Heading,
    /// What is put in a field, and so in all that lies below it.
    Written(Record, PathId),
    /// What comes out of a field: all that is put above it, in it or below it.
    Read(Record, PathId),
    /// What is put into an object that a variable holds this many members down. Others may hold it too.
    Inside(DocumentId, VariableId, usize),
    /// Code that can put any value that it reads into any variable that it mentions.
    Script(DocumentId, ExprId),
    /// A chart's variables, to code that names the global object.
    Globals(DocumentId),
    /// What scripts leave in built-in objects, and in members of the global object that are no variables.
    Stash(DocumentId),
    /// The text that the code here can make of numbers.
    Spelling(Span),
}

impl Place {
    /// Where a value that starts here is put.
    pub(super) fn as_source(self) -> Self {
        match self {
            Self::Payload(id, event) => Self::Written(Record::Event(id, event), WHOLE),
            other => other,
        }
    }
}

/// Something whose fields are followed one by one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Record {
    Event(DocumentId, EventId),
    /// `_event.data` where it can be any of several events, by the number that [`Reads`] gives that set.
    OneOf(usize),
    /// What is sent to a chart under a computed name.
    Unnamed(DocumentId),
    /// What `env:set` keeps, by name.
    Environment,
    /// What `memory` keeps, by table and then by key.
    Memory,
}

/// A list of keys, by its position in [`Paths`].
pub(crate) type PathId = usize;

/// The path of no keys.
const WHOLE: PathId = 0;
/// That of the files in a person's message.
const ATTACHMENTS: PathId = 1;

/// Each list of keys that is in use, and each that one of them starts with.
pub(super) struct Paths(pub(super) IndexSet<Vec<String>>);

impl Paths {
    fn new() -> Self {
        Self(IndexSet::from([Vec::new(), vec!["attachments".to_owned()]]))
    }

    fn add(&mut self, keys: &[impl AsRef<str>]) -> PathId {
        let (mut path, mut id) = (Vec::new(), WHOLE);
        for key in keys.iter().take(MAX_DEPTH) {
            path.push(key.as_ref().to_owned());
            id = self.0.insert_full(path.clone()).0;
        }
        id
    }

    /// The paths that `id` starts with, itself included.
    fn prefixes(&self, id: PathId) -> impl Iterator<Item = PathId> {
        let keys = &self.0[id];
        (0..=keys.len()).filter_map(|length| self.0.get_index_of(&keys[..length]))
    }
}

/// One way in which a value gets from one place to another.
#[derive(Clone, Copy)]
struct Flow {
    to: Place,
    /// The code that does it. There is none between two views of one value.
    at: Option<Span>,
    keeps_private: bool,
    keeps_untrusted: bool,
    /// The value only decides which of some others goes there.
    only_chooses: bool,
}

impl Flow {
    fn new(to: Place, at: Option<Span>) -> Self {
        Self { to, at, keeps_private: true, keeps_untrusted: true, only_chooses: false }
    }

    /// A flow that private values are not followed along.
    fn public(to: Place, at: Option<Span>) -> Self {
        Self { keeps_private: false, ..Self::new(to, at) }
    }

    fn of_read(read: &Read, to: Place) -> Self {
        Self {
            to,
            at: Some(read.span),
            keeps_private: !read.is_public && !read.only_chooses,
            keeps_untrusted: read.can_hold_text && !read.only_chooses,
            only_chooses: read.only_chooses,
        }
    }
}

/// Every flow of values in a chart and its children.
pub(crate) struct Values {
    pub(super) paths: Paths,
    flows: HashMap<Place, Vec<Flow>>,
    /// For each record, those that get all of its fields under the same keys.
    pub(super) forwards: HashMap<Record, Vec<(Record, Option<Span>)>>,
    /// For each field, those at or below it that something reads.
    read_below: HashMap<(Record, PathId), IndexSet<PathId>>,
    /// For each chart and each of its expressions, what goes into its value.
    reads: Vec<Vec<Vec<Read>>>,
    /// The variables whose schemas leave no room for a text of someone's choosing.
    textless: HashSet<(DocumentId, VariableId)>,
    /// The code that can turn numbers into letters.
    spellings: IndexSet<Span>,
    /// What comes from outside, and then fills a variable that is declared private.
    pub(crate) incoming: Vec<Incoming>,
    /// The expressions whose values go on towards a variable that is declared private.
    pub(crate) feeders: std::collections::HashSet<(DocumentId, ExprId)>,
}

impl Values {
    pub(super) fn of(
        charts: &[Chart],
        facts: &[Facts],
        calls: &Calls<'_>,
        schemas: &Schemas,
    ) -> Self {
        let mut values = Self {
            paths: Paths::new(),
            flows: HashMap::new(),
            forwards: HashMap::new(),
            read_below: HashMap::new(),
            reads: Vec::new(),
            textless: contents::textless_variables(charts, schemas),
            spellings: IndexSet::new(),
            incoming: Vec::new(),
            feeders: Default::default(),
        };
        let mut reads = Reads::new(charts, facts, schemas);
        let routes = Routes::of(charts, calls);
        for (id, chart) in charts.iter().enumerate() {
            let of_value = |expression| reads.of_value(id, expression, &mut values);
            let of_chart = (0..chart.code.len()).map(of_value).collect();
            values.reads.push(of_chart);
        }
        values.add_routes(&routes, &mut reads);
        stores::add(calls, charts, &mut values);
        for id in (0..charts.len()).filter(|&id| facts[id].script.is_some()) {
            sharing::add(id, calls, &mut reads, &mut values);
        }
        values.incoming =
            incoming::find(&routes, &stores::by_key(calls, charts), &reads, &mut values);
        (0..charts.len()).for_each(|id| branches::add(id, &reads, &mut values));
        values
    }

    /// The place that a write to `location` fills.
    pub(super) fn filled_by(id: DocumentId, chart: &Chart, location: ExprId) -> Option<Place> {
        let location = &chart.code[location].term;
        let variable = location.root_variable()?;
        Some(match location.split_members().1.len().checked_sub(1) {
            None => Place::Variable(id, variable),
            Some(depth) => Place::Inside(id, variable, depth.min(MAX_DEPTH)),
        })
    }

    /// The events that some code copies, whole or in part, straight to a place that `spread` has reached.
    pub(super) fn events_copied_into(&self, spread: &Spread) -> HashSet<(DocumentId, EventId)> {
        let is_copied =
            |flows: &[Flow]| flows.iter().any(|flow| flow.keeps_private && spread.reaches(flow.to));
        let mut copied = HashSet::new();
        for (place, flows) in &self.flows {
            if let Place::Read(record, _) = place
                && is_copied(flows)
            {
                copied.insert(*record);
            }
        }
        let forwarded = self.forwards.iter().filter(|(_, targets)| {
            targets
                .iter()
                .any(|(target, _)| matches!(target, Record::OneOf(_)) && copied.contains(target))
        });
        let records = forwarded.map(|(record, _)| record).chain(&copied);
        records
            .filter_map(|record| match *record {
                Record::Event(id, event) => Some((id, event)),
                _ => None,
            })
            .collect()
    }

    fn add_routes(&mut self, routes: &Routes<'_>, reads: &mut Reads<'_>) {
        for &(from, to, at) in &routes.forwards {
            self.forward(from, to, at);
        }
        for route in &routes.all {
            let to = match route.to {
                Destination::Location(location) => {
                    let chart = &reads.charts[route.chart];
                    let Some(to) = Self::filled_by(route.chart, chart, location) else { continue };
                    // A computed key ends up in the object too.
                    for key in chart.code[location].term.split_members().1 {
                        for read in reads.of_term(route.chart, location, key, self) {
                            self.add(read.place, Flow::of_read(&read, to));
                        }
                    }
                    to
                }
                Destination::Variable(id, variable) => Place::Variable(id, variable),
                Destination::Field(record, ref keys) => {
                    Place::Written(record, self.paths.add(keys))
                }
            };
            let Some((expression, term)) = route.value else { continue };
            for read in reads.of_term(route.chart, expression, term, self) {
                match (read.place, to) {
                    // A payload that is passed on as it is keeps its fields apart.
                    (Place::Read(from, WHOLE), Place::Written(to, WHOLE))
                        if term.payload_path().is_some() =>
                    {
                        self.forward(from, to, Some(read.span));
                    }
                    _ => self.add(read.place, Flow::of_read(&read, to)),
                }
            }
        }
    }

    fn add(&mut self, from: Place, flow: Flow) {
        self.flows.entry(from).or_default().push(flow);
    }

    fn forward(&mut self, from: Record, to: Record, at: Option<Span>) {
        self.forwards.entry(from).or_default().push((to, at));
    }

    /// The place that a read of this field takes its value from.
    fn field(&mut self, record: Record, keys: &[impl AsRef<str>]) -> Place {
        let path = self.paths.add(keys);
        for prefix in self.paths.prefixes(path) {
            self.read_below.entry((record, prefix)).or_default().insert(path);
        }
        Place::Read(record, path)
    }

    pub(super) fn attachments(&self, id: DocumentId, message: EventId) -> Place {
        Place::Written(Record::Event(id, message), ATTACHMENTS)
    }

    /// The keys of a path, as an expression would write them after the payload.
    pub(crate) fn keys(&self, path: PathId) -> &[String] {
        &self.paths.0[path]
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
