//! The JSON of a checkpoint. Everything in a chart is named, never numbered, and what is empty is left out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::chat::{Chat, Line, Unsettled};
use super::outcome::SavedOutcome;
use crate::chart::envelope::Source;
use crate::protocol::{Account, Attachment, Usage};

pub(crate) type Name = Cow<'static, str>;

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a struct whose fields after `;` are left out while they have their default.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$required_doc:meta])* $required:ident: $required_type:ty),*;
        $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(PartialEq, Serialize, Deserialize)]
        pub(crate) struct $name {
            $($(#[$required_doc])* pub(crate) $required: $required_type,)*
            $(
                $(#[$optional_doc])*
                #[serde(default, skip_serializing_if = "is_default")]
                pub(crate) $optional: $optional_type,
            )*
        }
    };
}

pub(super) use record;

record! {
    Conversation {
        now: Duration,
        /// Numbers effects and timers.
        counter: u64,
        step_limit: u32,
        /// The root comes first. The list is flat, so that children add nothing to the JSON's depth.
        charts: Vec<Chart>;
        incarnation: Option<String>,
        account: Option<Account>,
        host_calls: Vec<HostCall>,
        /// What each namespace has asked to have remembered.
        extensions: Map<String, Json>,
        /// For each forwarded event, by its receipt, the guarded functions that it has approved.
        claims: Vec<Vec<String>>,
        /// How often each decision has been asked, and each call has failed, since the last event or timer.
        repeats: BTreeMap<String, u32>,
        repeat_limit: Option<u32>,
        http_location: Option<String>,
        notices: Vec<(u64, Notice)>,
        /// The host calls of tools that change something, whose charts have been abandoned.
        orphaned_writes: Vec<u64>,
        precedents: Precedents,
        /// The turns of all its chats, oldest first. They follow the JSON, one to a line.
        #[serde(skip)]
        log: Vec<Line>,
    }
}

record! {
    /// The facts from which policies on calls are enforced. Events are numbered from 1, in their order.
    #[derive(Clone, Default)]
    Precedents {;
        /// When a transition last took each event that a `since` names, or 0.
        taken: BTreeMap<Name, u64>,
        /// When each event that an `until` names last arrived.
        arrived: BTreeMap<Name, u64>,
        /// For each function that has a limit, how often it has been called, and each of its sums.
        tallies: BTreeMap<Name, f64>,
    }
}

impl Conversation {
    /// Whether it has ended, with no call open.
    #[cfg(feature = "session")]
    pub(crate) fn is_over(&self) -> bool {
        self.charts.first().is_some_and(|root| root.done) && self.host_calls.is_empty()
    }
}

record! {
    HostCall { effect: u64, function: Name, args: Json, key: String; left: Option<Left>, }
}

record! {
    /// An `<invoke>` whose state has been left while its call goes on, and what a history may show of its end.
    #[derive(Clone)]
    Left { id: String; shows_result: bool, shows_error: bool, }
}

record! {
    /// A failure that a stored conversation keeps while it is in `state`.
    Setback {;
        state: Option<Name>,
        invocation: Option<u64>,
        host_call: Option<HostCall>,
        model_call: Option<ModelCall>,
        error: Option<Raised>,
        substates: Option<u32>,
    }
}

record! {
    /// An error event that has been raised.
    #[derive(Clone)]
    Raised {
        event: String, message: String;
        is_untaken: bool,
        /// For each version of the chart that it was offered to, a checksum of the transitions on errors.
        takers: Vec<u32>,
    }
}

/// An effect that needs no result, and has not been polled.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notice {
    Log { label: Option<String>, message: String },
    Unhandled { event: String, message: String },
}

record! {
    Chart {
        name: Name, session: String, active: Vec<Name>, data: Map<String, Json>;
        done: bool,
        output: Json,
        script: Option<Script>,
        /// The variables that must not be given their initial value.
        bound: Vec<Name>,
        /// Each renamed variable's former names, by which an older chart knows it.
        was: Vec<(Name, Vec<Name>)>,
        /// Those in `data` that no `<data>` declared: the variables of loops, and those of another version of the chart.
        undeclared: Vec<Name>,
        /// The starting values that a script's top level has seen.
        presets: Json,
        history: Vec<History>,
        policies: Vec<Policy>,
        internal: Vec<Event>,
        external: Vec<Queued>,
        timers: Vec<Timer>,
        model_calls: Vec<ModelCall>,
        invoked: u64,
        invocations: Vec<Invocation>,
        /// The time-outs and pauses of calls, and the ends of approvals.
        alarms: Vec<Alarm>,
        chats: Vec<Chat>,
        unsettled: Vec<Unsettled>,
        setbacks: Vec<Setback>,
        to_invoke: Vec<Name>,
        suspended: Option<Suspended>,
        /// What a child has sent, and its parent has yet to collect.
        outbox: Vec<Event>,
        failures: Vec<Notice>,
        /// What the next step will report as spent.
        unreported: Usage,
    }
}

record! {
    /// What a script holds besides the datamodel.
    Script {
        started: f64, seed: f64;
        globals: Map<String, Json>,
        loops: Map<String, Json>,
        /// The globals that its scripts declare, other than functions.
        declared: Vec<String>,
        /// The paths that still lead to the object which the top level put there, and a closure may hold.
        original: Vec<Vec<String>>,
    }
}

record! {
    History { of: Name, states: Vec<Name>; deep: bool, }
}

record! {
    /// A policy that the conversation has been held to.
    Policy {
        enter: Name;
        approval: Name,
        unless: Name,
        reads: Vec<Name>,
        covers: Vec<Name>,
        /// What its proof says of each atomic state that is active.
        holds: Vec<(Name, Vec<Name>)>,
        permit: Option<Permit>,
    }
}

record! {
    /// The facts from which a policy is enforced. Each map has the values of the covered variables.
    Permit {;
        waited: Option<Map<String, Json>>,
        approved: Option<Map<String, Json>>,
        /// There may have been an approval before these facts were kept.
        is_presumed: bool,
        /// Each variable that a failure left unwritten, with the block that failed.
        unwritten: Vec<(Name, Name)>,
        entered: Option<Map<String, Json>>,
        called: Vec<Name>,
    }
}

record! {
    Event {
        name: String, source: Source;
        /// A list, which tells no data from `null`.
        data: Vec<Json>,
        send_id: Option<String>,
        origin: Option<String>,
        invocation: Option<(u64, String)>,
        role: Option<Name>,
        receipt: Option<usize>,
        raw: Option<String>,
        taker: Taker,
    }
}

/// Which states have a transition that names an event.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Taker {
    #[default]
    None,
    Inactive,
    Active,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Queued {
    Event(Event),
    Outcome(u64, SavedOutcome),
    Alarm(u64),
}

record! {
    Alarm { due: Duration, order: u64, serial: u64; }
}

record! {
    Timer { due: Duration, order: u64, event: Event; send_id: Option<String>, to: Recipient, }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Recipient {
    #[default]
    Own,
    Parent,
    Child(u64),
}

record! {
    ModelCall {
        prompt: String;
        /// A decision's state, and which of that state's it is. Content belongs to the suspended block.
        decision: Option<(Name, usize)>,
        effect: Option<u64>,
        model: Option<String>,
        /// The places in the prompt where fetched text is still to go.
        gaps: Vec<(usize, Name)>,
        /// There is none until the request has been made.
        snapshot: Option<String>,
        attachments: Vec<Attachment>,
        repairs: Vec<Repair>,
    }
}

record! {
    Repair { reply: String, reason: String; native: Option<Json>, }
}

record! {
    Invocation {
        state: Name, serial: u64, id: String, work: Work;
        params: Vec<Name>,
        is_anonymous: bool,
        taker: Taker,
        /// The serial number of the `rs:each` that it is an item of.
        item_of: Option<u64>,
        /// The tool that it belongs to, with the name of its let if it is a let's.
        tool: Option<(Name, Option<Name>)>,
        attempts: Option<Attempts>,
        items: Option<Vec<Item>>,
    }
}

record! {
    /// A host call that may be made again.
    Attempts { call: HostCall, made: u32; has_timed_out: bool, }
}

/// One item of an `rs:each`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Item {
    /// With its params.
    Waiting(Json),
    /// With its invocation's serial number.
    Running(u64),
    Ended(Ending),
}

/// What has come of an item's, a tool's or a let's call.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Done(Json),
    Failed(String),
    /// It started and gave no result.
    Unknown(String),
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    /// The effect, among the conversation's host calls.
    Host(u64),
    /// The position among the conversation's charts.
    Chart(usize),
    Answered,
}

record! {
    /// The rest of a microstep that waits for content.
    Suspended {
        /// The state whose block, or whose transition's, it waits in.
        state: Name,
        stage: Stage,
        /// The `location` of the `generate`, and which of the block's with that location it is.
        generate: (Name, usize);
        /// The effect, where it waits for an extension. `generate` then has that element's label.
        call: Option<u64>,
        loops: Vec<(Json, usize)>,
        exit: Vec<Name>,
        transitions: Vec<Transition>,
        enter: Vec<Name>,
        defaulted: Vec<History>,
        event: Option<Event>,
        step: Option<Step>,
    }
}

/// How far the entry into a state has got.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Outside,
    OnEntry { by_default: bool },
    Initial,
    History,
    Finishing,
}

record! {
    Transition { source: Name; events: Vec<Name>, targets: Vec<Name>, cond: Option<Name>, }
}

record! {
    /// The step that is open, for a machine that records them.
    Step { name: String, sender: Name, time: Duration; data: Vec<Json>, exited: Vec<Name>, entered: Vec<Name>, }
}
