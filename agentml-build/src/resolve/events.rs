//! The events that a chart names, with their schemas and roles.

use std::ops::Range;

use super::chats::Declared;
use super::schema::{SchemaId, Schemas};
use crate::diagnostic::{Code, Report};
use crate::parse::event_names::{has_prefix, is_error, is_platform};
use crate::parse::syntax::{Document, Either, TransitionId};
use crate::source::{Span, Text};

pub(crate) type EventId = usize;

/// Stands for every event that the chart does not name.
pub(crate) const UNNAMED: EventId = 0;

pub(crate) struct Events {
    /// Sorted by dotted segments, so that a name and its descendants are neighbours.
    pub(crate) all: Vec<Event>,
    /// Each transition's descriptors.
    pub(crate) descriptors: Vec<Vec<Descriptor>>,
    /// Whether events that the chart does not name need a variant.
    pub(crate) has_other: bool,
}

pub(crate) struct Event {
    pub(crate) name: String,
    /// Where the document first names it.
    pub(crate) span: Span,
    /// Those that differ in more than annotations, each with the first transition that has it. An event that a chat
    /// brings has one of its own, and no transition for it.
    pub(crate) schemas: Vec<(SchemaId, Option<TransitionId>)>,
    pub(crate) purpose: Purpose,
    pub(crate) role: Option<Text>,
    pub(crate) description: Option<String>,
}

/// Mirrors the runtime's `EventPurpose`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Other,
    /// A chat's own event or a tool's result, which only the runtime may send.
    Reserved,
    Message,
    Allow,
    Deny,
}

impl Event {
    /// The name under which a chat offers it to a model.
    pub(crate) fn tool_name(&self) -> String {
        let legal = |letter: char| {
            if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' }
        };
        self.name.chars().map(legal).take(64).collect()
    }
}

pub(crate) struct Descriptor {
    pub(crate) text: Text,
    /// The events that it matches. The first is the one that it names.
    pub(crate) events: Range<EventId>,
    pub(crate) wildcard: bool,
}

impl Events {
    /// The longest name in the chart that is `name` or a dotted prefix of it.
    pub(crate) fn resolve(&self, name: &str) -> EventId {
        self.matching(name).next().unwrap_or(UNNAMED)
    }

    /// The events whose transitions match `name`: its dotted prefixes, longest first, and then `*`.
    pub(crate) fn matching(&self, name: &str) -> impl Iterator<Item = EventId> {
        let prefixes = std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0));
        prefixes.filter_map(|prefix| self.find(prefix)).chain([UNNAMED])
    }

    /// The events that one of this name, or of a longer one, can be.
    pub(crate) fn arriving_as(&self, name: &str) -> impl Iterator<Item = EventId> {
        let nearest = self.resolve(name);
        self.family(nearest)
            .filter(move |&own| own == nearest || has_prefix(&self.all[own].name, name))
    }

    pub(crate) fn find(&self, name: &str) -> Option<EventId> {
        self.all.binary_search_by(|event| event.name.split('.').cmp(name.split('.'))).ok()
    }

    /// The events that a transition matches.
    pub(crate) fn matched(&self, transition: TransitionId) -> impl Iterator<Item = EventId> {
        self.descriptors[transition].iter().flat_map(|descriptor| descriptor.events.clone())
    }

    /// Whether `event` is among those that a transition matches.
    pub(crate) fn is_matched(&self, transition: TransitionId, event: EventId) -> bool {
        self.descriptors[transition].iter().any(|descriptor| descriptor.events.contains(&event))
    }

    /// The event `id` and its dotted descendants.
    pub(crate) fn family(&self, id: EventId) -> Range<EventId> {
        let prefix = format!("{}.", self.all[id].name);
        let descendants = self.all[id + 1..]
            .partition_point(|event| id == UNNAMED || event.name.starts_with(&prefix));
        id..id + 1 + descendants
    }
}

/// The name in a descriptor: `a.b`, `a.b.` and `a.b.*` all name `a.b`, and `*` names nothing.
pub(crate) fn named(descriptor: &str) -> &str {
    let name = descriptor.strip_suffix(".*").or(descriptor.strip_suffix('.')).unwrap_or(descriptor);
    if name == "*" { "" } else { name }
}

/// A schema that can have no effect is taken out of `transition_schemas`.
pub(super) fn resolve(
    document: &Document,
    declared: Vec<Declared>,
    transition_schemas: &mut [Option<SchemaId>],
    schemas: &mut Schemas,
    report: &mut Report,
) -> Events {
    let written = || document.transitions.iter().flat_map(|transition| &transition.events);
    let fixed_sends = document.sends.iter().filter_map(|send| send.fixed_event());
    let sent = document.raises.iter().chain(fixed_sends).map(|name| (name, name.as_str()));
    for (text, name) in written()
        .map(|text| (text, named(text.as_str())))
        .filter(|(_, name)| !name.is_empty())
        .chain(sent)
    {
        if name.split('.').any(|segment| segment.is_empty() || segment.contains(['*', ','])) {
            report
                .error(
                    Code::InvalidAttribute,
                    text.span(),
                    format!("`{text}` is not an event name"),
                )
                .help("join its parts with dots, and put spaces between names");
        }
    }

    let new = |name: &str, span| Event {
        name: name.to_owned(),
        span,
        schemas: Vec::new(),
        purpose: if name == "done.tool" || name.starts_with("done.tool.") {
            Purpose::Reserved
        } else {
            Purpose::Other
        },
        role: None,
        description: None,
    };
    let mut all = vec![new("", document.states[0].span)];
    let mut declared_names = std::collections::HashSet::new();
    for Declared { name, span, role, purpose, schema } in declared {
        if declared_names.insert(name.clone()) {
            let schemas = vec![(schemas.add_inferred(schema, span), None)];
            all.push(Event { schemas, role, purpose, ..new(&name, span) });
        }
    }
    all.extend(written().map(|text| new(named(text.as_str()), text.span())));
    all.sort_by(|one, other| one.name.split('.').cmp(other.name.split('.')));
    all.dedup_by(|later, first| later.name == first.name);

    let computes_names =
        document.sends.iter().any(|send| matches!(send.event, Either::Computed(_)));
    let has_other = computes_names || written().any(|text| named(text.as_str()).is_empty());
    let mut events = Events { all, descriptors: Vec::new(), has_other };
    for (id, transition) in document.transitions.iter().enumerate() {
        let descriptors = transition.events.iter().map(|text| {
            let name = named(text.as_str());
            Descriptor {
                text: text.clone(),
                events: events.family(events.resolve(name)),
                wildcard: name != text.as_str(),
            }
        });
        let descriptors: Vec<_> = descriptors.collect();
        for descriptor in &descriptors {
            let event = &mut events.all[descriptor.events.start];
            event.description = event.description.take().or(transition.description.clone());
            if let Some(schema) = transition_schemas[id]
                .filter(|_| descriptor.events.start != UNNAMED && !is_error(&event.name))
                && event
                    .schemas
                    .iter()
                    .all(|(known, from)| from.is_some() && !schemas.are_alike(*known, schema))
            {
                event.schemas.push((schema, Some(id)));
            }
            if let Some(role) = &transition.role {
                assign_role(&mut events, descriptor, role, report);
            }
        }
        if descriptors.iter().all(|descriptor| is_error(&events.all[descriptor.events.start].name))
            && let (Some(schema), Some(text)) = (transition_schemas[id].take(), &transition.schema)
            && !schemas.accepts(schema, &serde_json::json!({"message": "…"}))
        {
            report.warning(
                Code::NoEffect,
                text.span(),
                "this schema has no effect: every error event has the payload `{message}`",
            );
        }
        events.descriptors.push(descriptors);
    }
    events
}

fn assign_role(events: &mut Events, descriptor: &Descriptor, role: &Text, report: &mut Report) {
    for id in descriptor.events.clone() {
        let event = &mut events.all[id];
        if id == UNNAMED || is_platform(&event.name) || event.purpose == Purpose::Reserved {
            report.error(
                Code::Role,
                role.span(),
                format!(
                    "`{}` cannot have a role: it covers events that only the machine sends",
                    descriptor.text
                ),
            );
            return;
        }
        let first = event.role.get_or_insert_with(|| role.clone());
        if first.as_str() != role.as_str() {
            let message = format!("`{}` cannot come from both `{first}` and `{role}`", event.name);
            report.error(Code::Role, role.span(), message).related(first.span(), "its other role");
            return;
        }
    }
}
