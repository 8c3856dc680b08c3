//! All that a chart does besides choosing and taking transitions: its queues, timers, calls and children,
//! and saving them.
//!
//! Nothing here is generic, so it is compiled once and not for each chart. It reaches a chart's data
//! through [`Scope`], and leaves it to the engine to take the events that it makes.

mod attempts;
mod audit;
mod batch;
mod call_policies;
mod calls;
mod chat;
mod child;
mod content;
mod conversation;
mod decision;
mod element;
mod finish;
mod gate;
mod generate;
mod incidents;
#[cfg(feature = "trial")]
mod inspect;
mod invoke;
mod journal;
mod lazy;
#[cfg(feature = "session")]
mod news;
mod permit;
mod persist;
mod precedents;
mod prompt;
mod queue;
mod raise;
mod repeats;
mod scope;
mod send;
mod setbacks;
mod snapshot;
#[cfg(feature = "session")]
mod stuck;
mod suspended;
mod world;

use std::collections::VecDeque;

#[cfg(feature = "trial")]
pub(crate) use self::audit::Stop;
pub(crate) use self::chat::{ChatChoice, ToolEnding};
pub(crate) use self::content::{Blocked, Flow};
pub(crate) use self::conversation::{Conversation, Settings};
pub(crate) use self::decision::Choice;
pub(crate) use self::incidents::Incident;
pub(crate) use self::journal::{Journal, Record};
#[cfg(feature = "session")]
pub(crate) use self::news::News;
pub(crate) use self::queue::Arrival;
#[cfg(feature = "session")]
pub(crate) use self::queue::MAX_QUEUED_EVENTS;
#[cfg(feature = "trial")]
pub(crate) use self::raise::ERRORS;
pub use self::repeats::DEFAULT_REPEAT_LIMIT;
pub(crate) use self::scope::{Actor, Scope};
#[cfg(feature = "trial")]
pub use self::send::read_delay;
pub(crate) use self::suspended::Suspended;
pub use self::world::DEFAULT_STEP_LIMIT;
#[cfg(feature = "session")]
pub(crate) use self::world::stored_name;
pub(crate) use self::world::{Limits, World};
use self::{
    chat::Chats, child::Parent, content::Cursor, generate::Generation, invoke::Invocation,
    lazy::Lazy, permit::Permit, queue::Queued, send::Timer,
};
use crate::chart::envelope::Envelope;
use crate::chart::set::States;
use crate::chart::table::{Tables, VariableId};
use crate::value::js::Value;

/// What one running chart has under way.
pub(crate) struct Work {
    tables: &'static Tables,
    status: Status,
    internal: Lazy<VecDeque<Envelope>>,
    external: Lazy<VecDeque<Queued>>,
    timers: Lazy<Vec<Timer>>,
    /// The decisions of this macrostep, which are asked for when it ends.
    planned: Lazy<VecDeque<Box<Generation>>>,
    invocations: Lazy<Vec<Invocation>>,
    chats: Lazy<Chats>,
    /// States entered in this macrostep, whose invocations start when it ends.
    to_invoke: Lazy<States>,
    /// Where a blocking element stopped the current microstep.
    suspended: Option<Box<Suspended>>,
    /// Where it stopped its block.
    cursor: Option<Box<Cursor>>,
    variables: Lazy<Variables>,
    /// Numbers invocations. Idempotency keys come from it, so nothing else may draw on it.
    invoked: u64,
    parent: Option<Box<Parent>>,
    pub(crate) journal: Option<Box<Journal>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Running,
    /// A block waits for an effect, and events wait for the block.
    Blocked,
    Done,
}

/// What is kept about a chart's variables besides their values.
#[derive(Default)]
struct Variables {
    /// Those that must not be given their initial value (again).
    bound: Vec<VariableId>,
    /// Those that only another version of the chart has. They go into the next checkpoint, since that
    /// version may meet this conversation again.
    strays: Vec<(String, Value)>,
    /// The starting values, on which a restored script's top level runs again.
    presets: Option<Value>,
    /// For each policy, the values that have been permitted.
    permits: Vec<Permit>,
}

impl lazy::Empty for Variables {
    const EMPTY: &'static Self =
        &Self { bound: Vec::new(), strays: Vec::new(), presets: None, permits: Vec::new() };
}

impl Work {
    pub(crate) fn new(tables: &'static Tables) -> Self {
        Self {
            tables,
            status: Status::Running,
            internal: Lazy::EMPTY,
            external: Lazy::EMPTY,
            timers: Lazy::EMPTY,
            planned: Lazy::EMPTY,
            invocations: Lazy::EMPTY,
            chats: Lazy::EMPTY,
            to_invoke: Lazy::EMPTY,
            suspended: None,
            cursor: None,
            variables: Lazy::EMPTY,
            invoked: 0,
            parent: None,
            journal: None,
        }
    }

    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.status == Status::Running
    }

    #[inline]
    pub(crate) fn is_blocked(&self) -> bool {
        self.status == Status::Blocked
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.status == Status::Done
    }
}

/// One chart's work, with all that it takes to move it on.
pub(crate) struct Worker<'a> {
    pub(crate) work: &'a mut Work,
    pub(crate) scope: &'a mut dyn Scope,
    pub(crate) world: &'a mut World,
}

/// The same, to be read.
#[derive(Clone, Copy)]
struct View<'a> {
    work: &'a Work,
    scope: &'a dyn Scope,
    world: &'a World,
}

impl Worker<'_> {
    fn view(&self) -> View<'_> {
        View { work: self.work, scope: self.scope, world: self.world }
    }
}
