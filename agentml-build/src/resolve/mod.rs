//! The second pass: names become positions, schemas become self-contained, and code becomes terms.

pub(crate) mod chats;
pub(crate) mod code;
mod each;
mod events;
mod roles;
pub(crate) mod schema;
mod targets;

use self::chats::{Chats, Declared};
use self::code::term::Term;
use self::code::{Code, Variable};
pub(crate) use self::events::{Descriptor, Event, EventId, Events, Purpose, UNNAMED, named};
pub(crate) use self::roles::{MODEL_ROLE, hearers};
use self::schema::{SchemaId, Schemas};
pub(crate) use self::targets::{States, Target};
use crate::diagnostic::{self, Report};
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Document, ExprId, Site, TransitionId};
use crate::source::Sources;

/// The runtime numbers states, transitions, events and instructions in 16 bits.
pub(crate) const MAX_ITEMS: usize = 30_000;
/// Each is compared with all the earlier ones.
const MAX_TRANSITIONS_OF_A_STATE: usize = 2000;

/// A chart, which comes first, and all the charts that it can invoke.
pub(crate) struct Program {
    pub(crate) charts: Vec<Chart>,
    pub(crate) schemas: Schemas,
}

pub(crate) struct Chart {
    pub(crate) document: Document,
    pub(crate) name: String,
    pub(crate) states: States,
    pub(crate) events: Events,
    /// Those of `<data>` come first, in its order.
    pub(crate) variables: Vec<Variable>,
    /// One for each of the document's expressions.
    pub(crate) code: Vec<Code>,
    /// One for each transition.
    pub(crate) transition_schemas: Vec<Option<SchemaId>>,
    pub(crate) chats: Chats,
    /// For each invocation with `rs:each`, the schema of one item's result.
    pub(crate) item_results: Vec<Option<SchemaId>>,
}

impl Chart {
    /// A transition's `cond`.
    pub(crate) fn guard(&self, transition: TransitionId) -> Option<&Term> {
        self.document.transitions[transition].cond.map(|cond| &self.code[cond].term)
    }

    /// The schemas of which a payload fits one if `transition` has taken it, unless it may fit none.
    pub(crate) fn enforced_schemas(&self, transition: TransitionId) -> Option<Vec<SchemaId>> {
        let mut schemas = Vec::new();
        for event in self.events.matched(transition).map(|event| &self.events.all[event]) {
            match self.transition_schemas[transition] {
                _ if is_error(&event.name) => return None,
                Some(own) => schemas.push(own),
                None if event.schemas.is_empty() => return None,
                None => schemas.extend(event.schemas.iter().map(|(schema, _)| *schema)),
            }
        }
        schemas.dedup();
        Some(schemas)
    }

    /// The expressions of the tool at this position that run before its call.
    pub(crate) fn before_call(&self, tool: usize) -> impl Iterator<Item = ExprId> {
        let expressions = &self.document.expressions;
        (self.document.tools[tool].args..expressions.len())
            .take_while(move |&id| expressions[id].site == Site::Tool(tool))
    }

    /// Whether any of [that code](Self::before_call) can change a value.
    pub(crate) fn may_alter_before_call(&self, tool: usize) -> bool {
        self.before_call(tool).any(|id| self.code[id].may_alter())
    }

    /// The names that its scripts assign, at once or in a function.
    pub(crate) fn scripted_names(&self) -> impl Iterator<Item = &str> {
        let effects = self.code.iter().map(|code| &code.effects);
        effects.flat_map(|own| own.written.iter().chain(&own.deferred)).map(String::as_str)
    }
}

pub(crate) fn resolve(
    documents: Vec<Document>,
    sources: &mut Sources,
    report: &mut Report,
) -> Program {
    let mut schemas = Schemas::default();
    // The host sends every event to the root chart, even one for a child's chat.
    let mut of_children: Vec<_> =
        documents.iter().skip(1).flat_map(chats::peoples_events).collect();
    let mut charts: Vec<_> = documents
        .into_iter()
        .map(|document| {
            chart(document, std::mem::take(&mut of_children), &mut schemas, sources, report)
        })
        .collect();
    roles::inherit(&mut charts);
    Program { charts, schemas }
}

fn chart(
    mut document: Document,
    mut declared: Vec<Declared>,
    schemas: &mut Schemas,
    sources: &mut Sources,
    report: &mut Report,
) -> Chart {
    let descriptors =
        document.transitions.iter().map(|transition| transition.events.len().max(1)).sum();
    let counts = [
        ("states", document.states.len() + document.histories.len()),
        ("transitions", descriptors),
        ("expressions", document.expressions.len()),
    ];
    for (what, _) in counts.into_iter().filter(|(_, count)| *count > MAX_ITEMS) {
        report.error(
            diagnostic::Code::Limit,
            document.states[0].span,
            format!("a chart has at most {MAX_ITEMS} {what}"),
        );
    }

    for state in
        document.states.iter().filter(|state| state.transitions.len() > MAX_TRANSITIONS_OF_A_STATE)
    {
        let message = format!("a state has at most {MAX_TRANSITIONS_OF_A_STATE} transitions");
        report.error(diagnostic::Code::Limit, state.span, message);
    }

    let mut load = |text: &Option<_>| schemas.load(text.as_ref()?, &document, sources, report);
    let mut transition_schemas: Vec<_> =
        document.transitions.iter().map(|transition| load(&transition.schema)).collect();
    let data_schemas: Vec<_> = document.data.iter().map(|data| load(&data.schema)).collect();
    let states = targets::resolve(&document, report);
    let chats = chats::resolve(&document, &transition_schemas, schemas, sources, report);
    declared.extend(
        chats::peoples_events(&document).into_iter().chain(chats::own_events(&document, &chats)),
    );
    let events = events::resolve(&document, declared, &mut transition_schemas, schemas, report);
    let item_results = each::item_results(&document, &events, schemas, report);
    let (variables, code) = code::resolve(&mut document, &states, &chats, &data_schemas, report);
    let stem = || {
        sources[document.file].path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    };
    let name = document.name.clone().unwrap_or_else(stem);
    Chart {
        document,
        name,
        states,
        events,
        variables,
        code,
        transition_schemas,
        chats,
        item_results,
    }
}
