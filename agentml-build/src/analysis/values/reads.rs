//! The variables and fields whose values go into an expression's value.

use std::collections::{BTreeSet, HashMap};

use super::contents::{self, Content};
use super::{Flow, Place, Record, Values};
use crate::analysis::{Facts, Reach};
use crate::parse::syntax::{DocumentId, Either, ExprId, Service, Site};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::resolve::schema::{SchemaId, Schemas};
use crate::resolve::{Chart, EventId, Purpose};
use crate::source::Span;

#[derive(Clone, Copy)]
pub(super) struct Read {
    pub(super) place: Place,
    pub(super) span: Span,
    /// Whether it stands inside `Public(..)`.
    pub(super) is_public: bool,
    /// Whether its schema, if it has one, leaves room for a text of someone's choosing.
    pub(super) can_hold_text: bool,
    /// Whether it stands in the test of a `?:`, or of an `<if>` or a `<foreach>` around the code.
    pub(super) only_chooses: bool,
}

impl Read {
    /// A read that the code does not write out. No private value is followed through it.
    fn unnamed(place: Place, term: &Term) -> Self {
        Self { place, span: term.span, is_public: true, can_hold_text: true, only_chooses: false }
    }
}

/// What a run of fixed keys starts from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Variable(VariableId),
    Payload,
}

/// Where `term` starts and its keys from there, if it is nothing but a run of fixed keys.
pub(super) fn path_of(term: &Term) -> Option<(Root, Vec<&str>)> {
    match &term.kind {
        Kind::Variable(variable) => Some((Root::Variable(*variable), Vec::new())),
        Kind::Payload => Some((Root::Payload, Vec::new())),
        Kind::Chain(inner) => path_of(inner),
        Kind::Member { object, key, .. } => {
            let Kind::Text(key) = &key.kind else { return None };
            if matches!(object.kind, Kind::Event) {
                return (key == "data").then(|| (Root::Payload, Vec::new()));
            }
            let (root, mut keys) = path_of(object)?;
            keys.push(key);
            Some((root, keys))
        }
        _ => None,
    }
}

/// The params whose values `expression` reads through `_args`. A param itself sees only the model's arguments.
fn params_read(chart: &Chart, expression: ExprId, root: Root, keys: &[&str]) -> Vec<ExprId> {
    let Root::Variable(variable) = root else { return Vec::new() };
    let Some(local) = chart.variables[variable].local else { return Vec::new() };
    let tool = &chart.document.tools[local.tool];
    let params = &tool.callee.invoke.params;
    if local.location != tool.args
        || expression == tool.args
        || params.iter().any(|(_, own)| *own == expression)
    {
        return Vec::new();
    }
    let named =
        params.iter().filter(|(name, _)| keys.first().is_none_or(|key| name.as_str() == *key));
    named.map(|(_, value)| *value).collect()
}

/// Whether `term` is a field of `_event` that holds no part of its payload. `raw` holds all of it.
pub(super) fn is_heading(term: &Term) -> bool {
    match &term.kind {
        Kind::Member { object, key, .. } => matches!(
            (&object.kind, &key.kind),
            (Kind::Event, Kind::Text(field)) if field != "data" && field != "raw"
        ),
        other => matches!(other, Kind::EventName),
    }
}

pub(super) struct Reads<'a> {
    pub(super) charts: &'a [Chart],
    pub(super) facts: &'a [Facts],
    schemas: &'a Schemas,
    /// The record for `_event.data` at each site. With no site, it is for any event of the chart.
    payloads: HashMap<(DocumentId, Option<Site>), Record>,
    /// The schemas of which the payload at each site fits one, unless it may fit none.
    payload_schemas: HashMap<(DocumentId, Site), Option<BTreeSet<SchemaId>>>,
    scripts: Vec<Scripts<'a>>,
}

/// What a chart's scripts, taken together, can do behind the back of an expression.
struct Scripts<'a> {
    change_builtins: bool,
    hide_members: bool,
    /// The variables, which are also members of the global object.
    by_name: HashMap<&'a str, VariableId>,
}

impl<'a> Reads<'a> {
    pub(super) fn new(charts: &'a [Chart], facts: &'a [Facts], schemas: &'a Schemas) -> Self {
        let scripts = charts.iter().map(|chart| Scripts {
            change_builtins: chart.code.iter().any(|code| code.changes.changes_builtin),
            hide_members: contents::hides_members(chart),
            by_name: chart.variables.iter().map(|own| own.name.as_str()).zip(0..).collect(),
        });
        Self {
            charts,
            facts,
            schemas,
            payloads: HashMap::new(),
            payload_schemas: HashMap::new(),
            scripts: scripts.collect(),
        }
    }

    pub(super) fn of_value(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        values: &mut Values,
    ) -> Vec<Read> {
        self.of_term(id, expression, &self.charts[id].code[expression].term, values)
    }

    /// What goes into the value of `term`, which is a part of `expression`.
    pub(super) fn of_term(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        term: &Term,
        values: &mut Values,
    ) -> Vec<Read> {
        let mut reads = self.collect(id, expression, term, |_| false, values);
        let unnamed = self.unnamed(id, expression, term).into_iter();
        reads.extend(unnamed.map(|place| Read::unnamed(place, term)));
        reads
    }

    /// What `term` can read through the global object or a built-in one.
    pub(super) fn unnamed(&self, id: DocumentId, expression: ExprId, term: &Term) -> Vec<Place> {
        let (changes, scripts) = (&self.charts[id].code[expression].changes, &self.scripts[id]);
        let members =
            changes.global_members.iter().map(|name| match scripts.by_name.get(name.as_str()) {
                Some(&variable) => Place::Variable(id, variable),
                None if name == "_event" => Place::Heading,
                None => Place::Stash(id),
            });
        // Any object can inherit a member from a built-in one.
        let reads_builtin = scripts.change_builtins
            && term
                .descendants()
                .any(|part| matches!(part.kind, Kind::Member { .. } | Kind::Opaque(_)));
        members
            .chain(changes.names_global_object.then_some(Place::Globals(id)))
            .chain(reads_builtin.then_some(Place::Stash(id)))
            .collect()
    }

    /// What the code can store or hand to a function. Neither `Public` nor a test hides a call inside it.
    pub(super) fn of_effects(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        values: &mut Values,
    ) -> Vec<Read> {
        let code = &self.charts[id].code[expression];
        let has_effects = |term: &Term| code.changes.catches || code.mutates_within(term.span);
        self.collect(id, expression, &code.term, has_effects, values)
    }

    fn collect(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        term: &Term,
        has_effects: impl Fn(&Term) -> bool,
        values: &mut Values,
    ) -> Vec<Read> {
        let (mut reads, mut pending) = (Vec::new(), vec![(term, false)]);
        let mut tests = Vec::new();
        while let Some((term, is_public)) = pending.pop() {
            if path_of(term).is_some() {
                let own = self.of_path(id, expression, term, values).into_iter();
                reads.extend(
                    own.map(|read| Read { is_public: is_public || read.is_public, ..read }),
                );
                continue;
            }
            let mut add = |place| reads.push(Read { is_public, ..Read::unnamed(place, term) });
            match &term.kind {
                _ if is_heading(term) => add(Place::Heading),
                Kind::Event => {
                    let payload = self.payload(id, expression, values);
                    add(values.field(payload, &[""; 0]));
                }
                _ if let Some(inner) = term.made_public() => {
                    pending.push((inner, is_public || !has_effects(inner)));
                }
                // A test only chooses.
                Kind::Conditional(test, then, otherwise) if !has_effects(test) => {
                    pending.extend([(&**otherwise, is_public), (then, is_public)]);
                    tests.push(&**test);
                }
                _ => {
                    pending.extend(term.children().into_iter().rev().map(|part| (part, is_public)));
                }
            }
        }
        let parts = || reads.iter().filter(|read| !read.only_chooses);
        if self.charts[id].code[expression].changes.spells && parts().next().is_some() {
            let spelling = Place::Spelling(term.span);
            values.spellings.insert(term.span);
            for read in parts() {
                values.add(
                    read.place,
                    Flow { keeps_untrusted: false, ..Flow::public(spelling, None) },
                );
            }
            reads.push(Read::unnamed(spelling, term));
        }
        for (read, _) in tests.into_iter().flat_map(Term::reads) {
            let chooser = self.of_path(id, expression, read, values).into_iter();
            reads.extend(chooser.map(|read| Read { only_chooses: true, ..read }));
        }
        reads
    }

    /// The place that a path reads, and what the params that it names are made of.
    fn of_path(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        path: &Term,
        values: &mut Values,
    ) -> Vec<Read> {
        let Some((root, keys)) = path_of(path) else { return Vec::new() };
        let place = match root {
            Root::Variable(variable) => Place::Variable(id, variable),
            Root::Payload => {
                let payload = self.payload(id, expression, values);
                values.field(payload, &keys)
            }
        };
        let can_hold_text = !self.rules_out(id, expression, root, &keys, Content::Text);
        let (span, is_public, only_chooses) = (path.span, false, false);
        let mut reads = vec![Read { place, span, is_public, can_hold_text, only_chooses }];
        for param in params_read(&self.charts[id], expression, root, &keys) {
            reads.extend(
                self.of_value(id, param, values).into_iter().map(|read| Read { span, ..read }),
            );
        }
        reads
    }

    /// Whether a schema keeps `content` out of what `expression` reads at the end of `keys`.
    pub(super) fn rules_out(
        &mut self,
        id: DocumentId,
        expression: ExprId,
        root: Root,
        keys: &[&str],
        content: Content,
    ) -> bool {
        let (chart, schemas) = (&self.charts[id], self.schemas);
        let rules_out =
            |schema: SchemaId| contents::rules_out(&schemas[schema].json, keys, content);
        match root {
            // A variable is checked only once a script has ended.
            Root::Variable(_) if chart.code[expression].mutates => false,
            Root::Variable(variable) => chart.variables[variable].schema.is_some_and(|own| {
                let is_scalar = || contents::rules_out(&schemas[own].json, &[], Content::Object);
                rules_out(own) && (!self.scripts[id].hide_members || is_scalar())
            }),
            Root::Payload => {
                let Some(reach) = self.exact_reach(id, expression) else { return false };
                let site = chart.document.expressions[expression].site;
                let known = self.payload_schemas.entry((id, site));
                let known = known.or_insert_with(|| enforced_schemas(chart, reach));
                known.as_ref().is_some_and(|known| known.iter().copied().all(rules_out))
            }
        }
    }

    /// The transitions that can have set `_event` for `expression`, if it is surely one of theirs.
    fn exact_reach(&self, id: DocumentId, expression: ExprId) -> Option<&'a Reach> {
        let chart = &self.charts[id];
        let site = chart.document.expressions[expression].site;
        let is_cut_loose = chart.code[expression].changes.reads_event_later;
        let reach = self.facts[id].reach.get(&site)?;
        (reach.exact && !reach.transitions.is_empty() && !is_cut_loose).then_some(reach)
    }

    /// The record that `_event.data` is in `expression`. Where that is not known for certain, it is any event's.
    fn payload(&mut self, id: DocumentId, expression: ExprId, values: &mut Values) -> Record {
        let chart = &self.charts[id];
        let site = chart.document.expressions[expression].site;
        let is_known = self.exact_reach(id, expression).is_some()
            || (matches!(site, Site::Finalize(_))
                && !chart.code[expression].changes.reads_event_later);
        let key = (id, is_known.then_some(site));
        if let Some(known) = self.payloads.get(&key) {
            return *known;
        }
        let events = match is_known {
            true => self.intended_events(id, expression),
            false => (0..chart.events.all.len()).collect(),
        };
        let record = match events.first().filter(|_| events.len() == 1) {
            Some(&only) => Record::Event(id, only),
            None => {
                let record = Record::OneOf(self.payloads.len());
                for event in events {
                    values.forward(Record::Event(id, event), record, None);
                }
                record
            }
        };
        self.payloads.insert(key, record);
        record
    }

    /// The events whose payload the author can have meant `expression` to read.
    pub(super) fn intended_events(&self, id: DocumentId, expression: ExprId) -> BTreeSet<EventId> {
        let chart = &self.charts[id];
        let site = chart.document.expressions[expression].site;
        let reach = self.facts[id].reach.get(&site).filter(|reach| !reach.transitions.is_empty());
        match (site, reach) {
            _ if chart.code[expression].changes.reads_event_later => {
                (0..chart.events.all.len()).collect()
            }
            (Site::Tool(_), _) => (0..chart.events.all.len())
                .filter(|&event| chart.events.all[event].purpose == Purpose::Message)
                .collect(),
            (Site::Finalize(invoke), _) => self.finalized_events(chart, invoke),
            (_, Some(reach)) => reach.events(chart),
            (_, None) => BTreeSet::new(),
        }
    }

    /// The events that can come from an invocation.
    fn finalized_events(&self, chart: &Chart, invoke: usize) -> BTreeSet<EventId> {
        let (invoke, events) = (&chart.document.invokes[invoke], &chart.events);
        let name = invoke.id.as_ref().map_or(&*chart.states.ids[invoke.state], |id| id.as_str());
        let endings = ["done.invoke", "error.invoke", "error.platform", "error.execution"];
        let mut found: BTreeSet<_> =
            endings.iter().map(|ending| events.resolve(&format!("{ending}.{name}"))).collect();
        let sends = match invoke.service {
            Service::Host(_) | Service::Extension(_) => return found,
            Service::Chart(child) => &self.charts[child].document.sends,
            Service::Chosen(_) => return (0..events.all.len()).collect(),
        };
        for send in sends.iter().filter(|send| send.may_reach_other_charts()) {
            match &send.event {
                Either::Fixed(name) => {
                    found.extend(super::routes::arriving_as(chart, name.as_str()));
                }
                Either::Computed(_) => return (0..events.all.len()).collect(),
            }
        }
        found
    }
}

/// The schemas of which a payload fits one if it has come by one of these transitions.
fn enforced_schemas(chart: &Chart, reach: &Reach) -> Option<BTreeSet<SchemaId>> {
    let mut schemas = BTreeSet::new();
    for &transition in &reach.transitions {
        schemas.extend(chart.enforced_schemas(transition)?);
    }
    Some(schemas)
}
