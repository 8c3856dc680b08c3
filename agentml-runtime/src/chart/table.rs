//! The static tables that describe a chart's states and events. They name none of its types.
#![expect(missing_docs, reason = "only generated code names these fields")]

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;

use serde_json::Value as Json;

use super::Provider;
use super::call_policy::CallPolicy;
use super::chat::{Callee, Chat, Tool};
use super::policy::Policy;
use super::program::{Block, Decision, Invoke, Op, Payload, Piece};
use crate::value::schema::Schema;

/// A state's position in document order.
pub type StateId = u16;
pub type TransitionId = u16;
pub type HistoryId = u16;
pub type VariableId = u16;
/// An event's position among the chart's dotted names, sorted so that a prefix covers a range.
pub type EventId = u16;

/// The document's root element, which is never active.
pub(crate) const ROOT: StateId = 0;
/// Any event that the chart does not name. Only `*` matches it.
pub(crate) const UNNAMED: EventId = 0;

pub struct Tables {
    pub name: &'static str,
    pub file: &'static str,
    /// Its position among the conversation's charts. The root is the first.
    pub number: u16,
    pub states: &'static [StateNode],
    pub histories: &'static [History],
    pub events: &'static [EventInfo],
    pub variables: &'static [Variable],
    /// The variables that are gone on purpose, whose stored values are erased.
    pub dropped: &'static [&'static str],
    /// The events that the chart raises or sends itself, or that its children send it. A computed one is `*`.
    pub own_events: &'static [&'static str],
    /// Each final state whose output is private, with the field that is, unless it has no fields.
    pub private_outputs: &'static [(&'static str, Option<&'static str>)],
    /// The part of every model request that never changes.
    pub prefix: &'static str,
    /// The provider of each `generate` here and in child charts, where it has one.
    pub providers: &'static [Option<Provider>],
    /// Whether a prompt here or in a child chart has `{{fetch}}`.
    pub fetches: bool,
    /// The host functions that are called here or in a child chart.
    pub functions: &'static [&'static str],
    /// The extensions' elements that are called here or in a child chart, each as `namespace:element`.
    pub elements: &'static [&'static str],
    pub policies: &'static [Policy],
    /// The host functions that a policy guards, here or in any other of the conversation's charts.
    pub guarded_functions: &'static [&'static str],
    /// Those of all the conversation's charts.
    pub call_policies: &'static [CallPolicy],
    pub chats: &'static [Chat],
    /// Whether there is a chat here or in a child chart.
    pub has_chats: bool,
    /// Each `rs:reason`, with its transition.
    pub reasons: &'static [(TransitionId, &'static [Piece])],
    pub code: &'static dyn AnyCode,
}

/// A chart's `Event`, with its type erased.
pub type AnyEvent = Box<dyn Any + Send + Sync>;

/// What is asked of a chart's `Code` by those who do not know its types.
pub trait AnyCode: Sync {
    /// The transition at this position in document order.
    fn transition(&self, position: usize) -> Option<&'static TransitionNode>;
    /// The states in a transition's `target`.
    fn targets(&self, transition: TransitionId) -> Vec<StateId>;
    /// How many states can be active at once.
    fn most_active(&self) -> usize;
    /// How many transitions one microstep can take.
    fn most_transitions(&self) -> usize;
    /// As `Chart::decode`.
    fn decode(
        &self,
        id: EventId,
        alternative: usize,
        name: &str,
        data: Json,
    ) -> serde_json::Result<Option<AnyEvent>>;
    /// As `Chart::event_id`, for one of this chart's events.
    fn event_id(&self, event: &dyn Any) -> EventId;
    /// The payload of one of this chart's events, if it has one.
    fn payload(&self, event: &dyn Any) -> Option<Json>;
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Whether the event `name` is `prefix`, or a dotted descendant of it.
pub fn has_prefix(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Tables {
    #[inline]
    pub(crate) fn state(&self, id: StateId) -> &'static StateNode {
        &self.states[usize::from(id)]
    }

    pub(crate) fn transition(&self, id: TransitionId) -> &'static TransitionNode {
        self.code.transition(id.into()).expect("the id is one of this chart's")
    }

    pub(crate) fn transitions(&self) -> impl Iterator<Item = &'static TransitionNode> {
        (0..).map_while(|position| self.code.transition(position))
    }

    #[inline]
    pub(crate) fn event(&self, id: EventId) -> &'static EventInfo {
        &self.events[usize::from(id)]
    }

    pub(crate) fn variable(&self, id: VariableId) -> &'static Variable {
        &self.variables[usize::from(id)]
    }

    #[inline]
    pub(crate) fn history(&self, id: HistoryId) -> &'static History {
        &self.histories[usize::from(id)]
    }

    /// Whether `state` is `ancestor` or lies inside it.
    #[inline]
    pub(crate) fn contains(&self, ancestor: StateId, state: StateId) -> bool {
        (ancestor..self.state(ancestor).end).contains(&state)
    }

    pub(crate) fn children(&self, parent: StateId) -> impl Iterator<Item = StateId> {
        let end = self.state(parent).end;
        let inside = move |state: StateId| (state < end).then_some(state);
        std::iter::successors(inside(parent + 1), move |&child| inside(self.state(child).end))
    }

    /// The tool that `invoke` is a part of, with the name of its let if it is a let's.
    pub(crate) fn tool_of(
        &self,
        invoke: &Invoke,
    ) -> Option<(&'static Tool, Option<&'static str>, &'static Callee)> {
        self.chats.iter().flat_map(|chat| chat.tools).find_map(|tool| {
            let (name, callee) =
                tool.callees().find(|(_, own)| std::ptr::eq(&own.invoke, invoke))?;
            Some((tool, name, callee))
        })
    }

    /// Whether a sender in this role may send the event `name`. In a chart with no roles, that is any event but
    /// those that the chart sends itself.
    #[cfg(feature = "session")]
    pub(crate) fn takes_from(&self, role: &str, name: &str) -> bool {
        match self.events.iter().any(|event| event.role.is_some()) {
            true => self.event(self.resolve(name)).role == Some(role),
            false => !self.is_own_event(name),
        }
    }

    /// Whether `name` would pass for one of [`Self::own_events`].
    #[cfg(feature = "session")]
    pub(crate) fn is_own_event(&self, name: &str) -> bool {
        let id = self.resolve(name);
        self.own_events
            .iter()
            .any(|own| has_prefix(name, own) || (id != UNNAMED && id == self.resolve(own)))
    }

    /// The longest name in the chart that is `name` or a dotted prefix of it.
    pub(crate) fn resolve(&self, name: &str) -> EventId {
        let parents = name.rmatch_indices('.').map(|(end, _)| &name[..end]);
        let find = |prefix: &str| {
            self.events.binary_search_by(|event| compare_dotted(event.name, prefix)).ok()
        };
        find(name)
            .or_else(|| parents.filter_map(find).next())
            .map_or(UNNAMED, |index| index as EventId)
    }
}

/// The order of the names' parts, in which a dot comes before any other character.
fn compare_dotted(one: &str, other: &str) -> Ordering {
    let rank = |byte: u8| (byte != b'.', byte);
    if one == other { Ordering::Equal } else { one.bytes().map(rank).cmp(other.bytes().map(rank)) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Atomic,
    Compound,
    Parallel,
    Final,
}

/// Aligned, as a transition is, so that each row starts on a cache line.
#[repr(align(64))]
pub struct StateNode {
    pub id: &'static str,
    pub was: &'static [&'static str],
    pub kind: Kind,
    pub parent: StateId,
    /// One past the last descendant.
    pub end: StateId,
    /// The first transition to try for an event, here or in an ancestor.
    pub evented: Option<TransitionId>,
    pub eventless: Option<TransitionId>,
    pub on_entry: Block,
    pub on_exit: Block,
    pub initial_actions: Block,
    pub invokes: &'static [Invoke],
    /// `done.state.ID`, for a state that can complete.
    pub done: Option<Name>,
    pub done_data: Option<&'static Payload>,
    pub line: u32,
}

impl StateNode {
    /// The defaults that generated rows start from.
    pub const BLANK: Self = Self {
        id: "",
        was: &[],
        kind: Kind::Atomic,
        parent: ROOT,
        end: 0,
        evented: None,
        eventless: None,
        on_entry: &[],
        on_exit: &[],
        initial_actions: &[],
        invokes: &[],
        done: None,
        done_data: None,
        line: 0,
    };

    pub(crate) fn decisions(&self) -> impl Iterator<Item = &'static Decision> + use<> {
        self.on_entry.iter().filter_map(|(_, op)| {
            if let Op::Decide(decision) = op { Some(*decision) } else { None }
        })
    }

    /// Whether it is an atomic or a final state.
    pub(crate) fn is_leaf(&self) -> bool {
        matches!(self.kind, Kind::Atomic | Kind::Final)
    }
}

pub struct TransitionNode {
    pub source: StateId,
    pub descriptors: &'static [Descriptor],
    /// Its `cond`, as written.
    pub cond: Option<&'static str>,
    pub actions: Block,
    /// Whether its events come from outside the chart.
    pub takes_input: bool,
    pub line: u32,
}

impl TransitionNode {
    /// The descriptors in its `event` attribute, as written.
    pub(crate) fn events(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.descriptors.iter().map(|descriptor| descriptor.text)
    }

    #[inline]
    pub(crate) fn matches(&self, event: EventId) -> bool {
        self.descriptors.iter().any(|descriptor| descriptor.matches(event))
    }

    /// Whether it matches `event` by some descriptor other than `*`.
    pub(crate) fn names(&self, event: EventId) -> bool {
        self.descriptors
            .iter()
            .any(|descriptor| descriptor.text != "*" && descriptor.matches(event))
    }
}

pub struct History {
    pub parent: StateId,
    pub is_deep: bool,
    pub default_actions: Block,
}

/// An event descriptor, and the events `first..end` that it matches.
pub struct Descriptor {
    pub text: &'static str,
    pub first: EventId,
    pub end: EventId,
}

impl Descriptor {
    #[inline]
    pub(crate) fn matches(&self, event: EventId) -> bool {
        (self.first..self.end).contains(&event)
    }
}

/// An event name that was resolved at compile time.
#[derive(Clone, Copy)]
pub struct Name {
    pub id: EventId,
    pub text: &'static str,
}

pub struct EventInfo {
    pub name: &'static str,
    /// A payload must fit one of these, if there are any.
    pub schemas: &'static [&'static Schema],
    pub role: Option<&'static str>,
    /// Whether an expression reads the payload as a dynamic value.
    pub dynamic: bool,
    /// Whether the payload is private, or fills a private variable.
    pub private: bool,
    pub purpose: EventPurpose,
}

/// What an event is to the chats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EventPurpose {
    Other,
    /// A chat's own event or a tool's result, which only the runtime may send.
    Reserved,
    Message,
    Allow,
    Deny,
}

pub struct Variable {
    pub name: &'static str,
    pub was: &'static [&'static str],
    pub private: bool,
    /// Only a `<foreach>` declares it.
    pub is_loop: bool,
}
