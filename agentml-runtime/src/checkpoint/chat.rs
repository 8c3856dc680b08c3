//! The JSON of a chat. It names what it refers to, so a running chat keeps its progress in this form too.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::format::{Ending, Name, is_default, record};
use crate::protocol::{Approval, Turn};

/// One turn of one chat. A turn can go before later ones, as a result does, and so the lines say where.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Line {
    /// It rises from line to line.
    pub(crate) order: u64,
    /// The chat's [number](Chat::number).
    pub(crate) chat: u64,
    /// Its place among the turns that the chat had then.
    pub(crate) at: usize,
    pub(crate) turn: Arc<Turn>,
}

record! {
    #[derive(Clone, Default)]
    Chat {
        id: Name,
        /// Tells it from the chats of the conversation's other charts.
        number: u64,
        /// A checksum of the system text and the tools, to which providers bind reasoning.
        stamp: u32;
        /// Whether the model has yet to answer the last turns.
        owes_reply: bool,
        /// The model has failed, and is not asked until something new comes.
        is_stalled: bool,
        /// Whether it is known to have seen nothing untrusted.
        is_untainted: bool,
        /// Since the last message or prompt.
        model_calls: u32,
        model: Option<String>,
        asking: Option<Asking>,
        /// The calls that have not ended, oldest first.
        calls: Vec<ToolUse>,
        /// What `<rs:say>` has said, and `ID.reply` has yet to be raised for.
        says: Vec<String>,
        /// Whether the chart is taking such a reply.
        is_saying: bool,
        /// Whether a say has stood in for a reply that was owed, as it does if the chat stays left.
        is_spoken_for: bool,
        /// The approvals that `ID.voided` has yet to be raised for.
        voided: Vec<String>,
        /// The active states whose instructions the model has been given.
        instructed: Vec<Name>,
        /// The tools that the model was last told are on offer, unless that is all of them.
        offered: Option<Vec<Name>>,
        /// The variables as it was last told them.
        shown: Map<String, Json>,
        /// How many turns the provider last counted, and the tokens that they and the system text had.
        measured: (usize, u64),
    }
}

record! {
    /// A request that is on its way.
    #[derive(Clone)]
    Asking {
        effect: u64,
        /// How many turns it has.
        turns: usize;
        is_for_summary: bool,
    }
}

record! {
    /// One call of a reply, from the model's word to its result.
    #[derive(Clone, Default)]
    ToolUse {
        serial: u64,
        /// Its id in the transcript.
        id: String,
        name: String,
        /// The model's arguments.
        written: Json,
        /// When the model made it, which is the time that its params see.
        made_at: Duration;
        stage: UseStage,
        /// The state of the tool that it was last judged by.
        state: Option<Name>,
        is_state_left: bool,
        /// Its arguments with the params, as they were last judged.
        args: Json,
        lets: Vec<LetResult>,
        /// How often its lets have been called since it was last judged afresh.
        fetches: usize,
        /// The position among its tool's approvals of the one that was last asked for.
        asked: usize,
        /// The approvals that have been given, each as its position and the roles that could give it.
        granted: Vec<(usize, Vec<String>)>,
        /// The `call` of the last of them.
        last_approval: String,
        /// The model has been told that it waits, and will hear the rest in a note.
        is_detached: bool,
        /// Whether it is the one call that may change something now.
        has_turn: bool,
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum UseStage {
    /// It is to be judged.
    #[default]
    Ready,
    /// It would be refused, but the calls before it may yet change that.
    Deferred,
    /// A let's invocation, which has this serial number, is running.
    Fetching(u64),
    /// It has a question for the chat's person, who must answer another first.
    Queued,
    Waiting(Box<Approval>),
    /// It has started, under this key.
    Running(String),
    Ended(String, Ending),
    /// It is not made, and the model is to be told this.
    Refused(String),
    /// The chart is taking its `done.tool` event.
    Applying,
}

record! {
    #[derive(Clone)]
    LetResult {
        name: Name;
        /// In the form of a checkpoint's values.
        value: Option<Json>,
        /// The arguments of the call that gave it.
        args: Option<Json>,
    }
}

record! {
    /// A call whose outcome is unknown.
    #[derive(Clone)]
    Unsettled { tool: String, written: Json, made_at: Duration, args: Json, key: String; }
}
