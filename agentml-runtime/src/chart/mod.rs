//! What generated code implements, and the public view of its transition table.

pub(crate) mod admit;
pub(crate) mod call_policy;
pub(crate) mod chat;
pub(crate) mod code;
pub(crate) mod context;
pub(crate) mod envelope;
pub(crate) mod policy;
pub(crate) mod program;
mod provider;
pub(crate) mod set;
pub(crate) mod table;

use std::fmt;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use self::code::{Code, Route, TestFn, Unfinished};
use self::context::Context;
pub use self::provider::Provider;
use self::set::{Array, Set};
use self::table::{EventId, StateId, Tables, TransitionId, TransitionNode};
use crate::value::schema::Schema;

/// A compiled AgentML document. The compiler implements this; do not implement it by hand.
pub trait Chart: Sized + 'static {
    /// The chart's states.
    type State: Copy + Eq + fmt::Debug + Send + Sync + 'static;
    /// The events that the chart names, with their payloads.
    type Event: Clone + fmt::Debug + Send + Sync + 'static;
    /// The datamodel.
    type Data: fmt::Debug + Serialize + Send + Sync + 'static;
    /// Starting values for the datamodel.
    type Init: Default + Serialize + Send + 'static;
    /// The final answer.
    type Output: fmt::Debug + Serialize + DeserializeOwned + Send + Sync + 'static;

    #[doc(hidden)]
    type Set: Set;
    /// Room for one transition from each atomic state that can be active at once.
    #[doc(hidden)]
    type Slots: Array<TransitionId>;
    /// What each history state remembers.
    #[doc(hidden)]
    type Histories: Array<Self::Set>;
    /// A set of history states, by their own numbering.
    #[doc(hidden)]
    type HistorySet: Set;
    #[doc(hidden)]
    const TABLES: &'static Tables;
    #[doc(hidden)]
    const CODE: &'static Code<Self>;

    /// The datamodel before any `<data>` is bound.
    #[doc(hidden)]
    fn blank_data() -> Self::Data;

    #[doc(hidden)]
    fn event_id(event: &Self::Event) -> EventId;

    /// Whether the event is known to be valid without a look at its schema.
    #[doc(hidden)]
    fn is_proved(event: &Self::Event) -> bool;

    /// The event's name and its payload, if it has one.
    #[doc(hidden)]
    fn encode(event: &Self::Event) -> (&str, Option<serde_json::Result<Json>>);

    /// The event for a payload that fits the `alternative`th of its schemas, if it has a variant.
    #[doc(hidden)]
    fn decode(
        id: EventId,
        alternative: usize,
        name: &str,
        data: Json,
    ) -> serde_json::Result<Option<Self::Event>>;

    /// Runs a state's `<onentry>`, if that is nothing but assignments. It is a `match` and not a column of the
    /// table, since the optimiser cannot inline what is called through a table.
    #[doc(hidden)]
    fn assign_on_entry(
        _: StateId,
        _: &mut Self::Data,
        _: &Context<Self>,
    ) -> Result<(), Unfinished> {
        Err(Unfinished::default())
    }

    /// The same for its `<onexit>`.
    #[doc(hidden)]
    fn assign_on_exit(_: StateId, _: &mut Self::Data, _: &Context<Self>) -> Result<(), Unfinished> {
        Err(Unfinished::default())
    }

    /// Makes the child chart that has this number.
    #[doc(hidden)]
    fn child<T: Spawn>(number: u32) -> T {
        unreachable!("`{}` has no child {number}", Self::TABLES.name)
    }
}

/// What can be made for any chart. It lets a chart name its children without naming the engine.
pub trait Spawn {
    /// The one for `C`.
    fn spawn<C: Chart>() -> Self;
}

/// One `<transition>`: a row of a chart's `TRANSITIONS`, which is the table that the engine runs on.
#[repr(align(64))]
pub struct Transition<C: Chart> {
    #[doc(hidden)]
    pub node: TransitionNode,
    /// The transition to try next: a later one of the same state, else an ancestor's first.
    #[doc(hidden)]
    pub next: Option<TransitionId>,
    /// Set where an event can arrive whose payload is not known to fit this transition.
    #[doc(hidden)]
    pub must_fit: Option<&'static Schema>,
    #[doc(hidden)]
    pub guard: Option<TestFn<C>>,
    #[doc(hidden)]
    pub targets: &'static [C::State],
    /// It leaves every active state in this range: its domain's descendants, or none.
    #[doc(hidden)]
    pub exits: Range<StateId>,
    #[doc(hidden)]
    pub route: Route<C>,
    /// Whether `route` has every state that it enters, none of which is final, and nothing on the way can block.
    #[doc(hidden)]
    pub is_direct: bool,
}

impl<C: Chart> Transition<C> {
    /// The state that holds the transition.
    pub fn source(&self) -> C::State {
        C::CODE.state(self.node.source)
    }

    /// The descriptors in its `event` attribute. An eventless transition has none.
    pub fn events(&self) -> impl Iterator<Item = &'static str> + use<C> {
        self.node.events()
    }

    /// Its `cond`, as written.
    pub fn cond(&self) -> Option<&'static str> {
        self.node.cond
    }

    /// The states in its `target`. A history state shows as the state that holds it.
    pub fn targets(&self) -> &'static [C::State] {
        self.targets
    }

    /// Its line in the document.
    pub fn line(&self) -> u32 {
        self.node.line
    }
}

impl<C: Chart> fmt::Debug for Transition<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transition")
            .field("source", &self.source())
            .field("events", &self.events().collect::<Vec<_>>())
            .field("cond", &self.cond())
            .field("targets", &self.targets)
            .finish()
    }
}
