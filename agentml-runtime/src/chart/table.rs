//! The static tables that describe a chart's states and events.
#![expect(missing_docs, reason = "only generated code names these fields")]

use std::cmp::Ordering;

use super::program::{Block, Decision, Invoke, Op, Payload};
use super::set::{Mask, Set};
use super::{Chart, Provider, Transition};
use crate::engine::Environment;
use crate::value::js::{Eval, Value};
use crate::value::schema::Schema;

/// A state's position in document order.
pub type StateId = u16;
pub type TransitionId = u16;
pub type HistoryId = u16;
/// An event's position among the chart's dotted names, sorted so that a prefix covers a range.
pub type EventId = u16;

/// The document's root element, which is never active.
pub(crate) const ROOT: StateId = 0;
/// Any event that the chart does not name. Only `*` matches it.
pub(crate) const UNNAMED: EventId = 0;

pub struct Tables<C: Chart> {
    pub name: &'static str,
    pub file: &'static str,
    pub states: &'static [StateNode<C>],
    pub transitions: &'static [Transition<C>],
    pub histories: &'static [History<C>],
    pub events: &'static [EventInfo],
    pub variables: &'static [Variable<C>],
    /// The atomic and final states.
    pub leaves: Mask<C>,
    /// The part of every model request that never changes.
    pub prefix: &'static str,
    /// The provider of each `generate` here and in child charts, where it has one.
    pub providers: &'static [Option<Provider>],
    /// Whether a prompt here or in a child chart has `{{fetch}}`.
    pub fetches: bool,
    /// The host functions that are called here or in a child chart.
    pub functions: &'static [&'static str],
    /// The extensions' elements that are, each as `namespace:element`.
    pub elements: &'static [&'static str],
    pub policies: &'static [Policy<C>],
    /// The script that holds the datamodel, in the script tier.
    pub script: Option<fn(&C::Data) -> &dyn Environment>,
    pub uses: Uses,
}

/// A proved `<rs:require>`, as far as a restored conversation must be checked against it.
pub struct Policy<C: Chart> {
    pub enter: StateId,
    /// The approving role and event, if there is one.
    pub approval: &'static str,
    /// The condition, with each variable as its position in `reads`.
    pub unless: &'static str,
    pub reads: &'static [u16],
    pub covers: &'static [u16],
    /// Each fact that the proof relies on, with the atomic states in which it does.
    pub assumptions: &'static [(&'static str, Mask<C>)],
}

/// What a chart uses. These are constants, so the engine's code for the rest is compiled out.
pub struct Uses {
    pub eventless: bool,
    pub history: bool,
    pub on_exit: bool,
    /// Content in an `<initial>` or in a history state's default transition.
    pub default_actions: bool,
    /// Decisions or invocations, which start when a macrostep ends.
    pub activities: bool,
    /// Elements that wait in the middle of a block.
    pub blocking: bool,
    /// `_event` or `_ioprocessors` as a whole object.
    pub system_objects: bool,
}

impl<C: Chart> Tables<C> {
    #[inline]
    pub(crate) fn state(&self, id: StateId) -> &'static StateNode<C> {
        &self.states[usize::from(id)]
    }

    #[inline]
    pub(crate) fn transition(&self, id: TransitionId) -> &'static Transition<C> {
        &self.transitions[usize::from(id)]
    }

    #[inline]
    pub(crate) fn event(&self, id: EventId) -> &'static EventInfo {
        &self.events[usize::from(id)]
    }

    pub(crate) fn id_of(&self, state: C::State) -> &'static str {
        self.states.iter().find(|node| node.state == Some(state)).map_or("", |node| node.id)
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

/// Aligned, as a transition is, so that finding a row takes a shift and no multiplication.
#[repr(align(64))]
pub struct StateNode<C: Chart> {
    pub state: Option<C::State>,
    pub id: &'static str,
    pub was: &'static [&'static str],
    pub kind: Kind,
    pub parent: StateId,
    /// One past the last descendant.
    pub end: StateId,
    /// The first transition to try for an event, here or in an ancestor.
    pub evented: Option<TransitionId>,
    pub eventless: Option<TransitionId>,
    pub on_entry: Block<C>,
    pub on_exit: Block<C>,
    /// A compound state's default entry, or all of a parallel state's regions.
    pub initial: Route<C>,
    pub initial_actions: Block<C>,
    pub invokes: &'static [Invoke<C>],
    /// `done.state.ID`, for a state that can complete.
    pub done: Option<Name>,
    pub done_data: Option<&'static Payload<C>>,
    pub line: u32,
}

impl<C: Chart> StateNode<C> {
    /// The defaults that generated rows start from.
    pub const BLANK: Self = Self {
        state: None,
        id: "",
        was: &[],
        kind: Kind::Atomic,
        parent: ROOT,
        end: 0,
        evented: None,
        eventless: None,
        on_entry: &[],
        on_exit: &[],
        initial: Route::NONE,
        initial_actions: &[],
        invokes: &[],
        done: None,
        done_data: None,
        line: 0,
    };

    pub(crate) fn decisions(&self) -> impl Iterator<Item = &'static Decision<C>> + use<C> {
        self.on_entry.iter().filter_map(|(_, op)| {
            if let Op::Decide(decision) = op { Some(*decision) } else { None }
        })
    }

    pub(crate) fn public(&self) -> C::State {
        self.state.expect("the root is never active and holds no transition")
    }
}

/// The way to some targets. Default entry below them is added as each state is entered.
pub struct Route<C: Chart> {
    /// The targets and the states on the way down to them.
    pub enter: C::Set,
    pub histories: &'static [HistoryId],
}

impl<C: Chart> Route<C> {
    pub const NONE: Self = Self { enter: C::Set::EMPTY, histories: &[] };
}

pub struct History<C: Chart> {
    pub parent: StateId,
    pub is_deep: bool,
    /// The states that it remembers: its parent's children, or all descendants.
    pub covers: Mask<C>,
    pub default: Route<C>,
    pub default_actions: Block<C>,
}

/// An event descriptor, and the events `first..end` that it matches.
pub struct Descriptor {
    pub text: &'static str,
    pub first: EventId,
    pub end: EventId,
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
}

pub struct Variable<C: Chart> {
    pub name: &'static str,
    pub was: &'static [&'static str],
    pub private: bool,
    pub get: fn(&C::Data) -> Value,
    pub set: fn(&mut C::Data, Value) -> Eval<()>,
}
