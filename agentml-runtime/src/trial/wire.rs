//! What a compiled chart and its driver say to each other. Between two processes, that is one JSON value a line.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use super::catalog::{Callable, CallableKind, Catalog, KnownEvent};
pub use super::evidence::{Evidence, ModelCall, Occurrence, Stops};
use crate::protocol::{Approval, Update, Usage};

/// Names a call. A process never gives one out twice, so word of a call that is over does no harm.
pub type Ticket = u64;

/// The name of the model that runs in the process.
pub const EMBEDDED_MODEL: &str = "embedded";
/// The name that stands for whichever models the document names.
pub const DOCUMENT_MODEL: &str = "document";

/// Tells apart the conversations that one process holds.
pub type Lane = u64;

/// What the chart's process reads, after its [`Lane`]. It writes a lane and a [`Report`], or `null` at a lane's end.
#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    /// Opens the lane.
    Open(Setup),
    /// An order for its conversation.
    Order(Order),
    /// Lets go of all that it holds.
    Close,
}

/// Which model answers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum ModelSource {
    /// The one that a session would choose.
    #[default]
    Environment,
    /// One that the program was given under this name, [`DOCUMENT_MODEL`], or `provider/name`.
    Named(String),
    /// These lines of a recording.
    Recorded(Vec<Json>),
}

/// How a conversation is to be held.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    /// Its model.
    pub model: ModelSource,
    /// Whether it takes only [`Order::Consult`], as it does in any case where there is no chart.
    pub is_only_consulted: bool,
    /// Its id, if not a fresh one at each start.
    pub id: Option<String>,
    /// Whether each [`Moment`] has a checkpoint, and each [`Exchange`] its request.
    pub is_inspected: bool,
    /// Whether each [`Moment`] has its [`Evidence`].
    pub is_audited: bool,
    /// Where the conversation's own memory is kept, if it has to outlive the process.
    pub memory: Option<PathBuf>,
    /// The environment variables that MCP servers inherit, besides the usual ones.
    pub mcp_variables: Vec<String>,
    /// The URLs at or below which a computed target of an HTTP `<send>` may lie.
    pub allowed_urls: Vec<String>,
}

/// From the driver. Each but `Perform` and `Consult` is answered by one [`Report::Moment`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the variants say what their fields are")]
pub enum Order {
    /// Begins a conversation, in place of any other. `data` is a serialised `Init`.
    Start { data: Json, now: SystemTime },
    /// Carries one on from this checkpoint, in place of any other.
    Restore(String),
    /// Sends an event, as the host.
    Send { name: String, data: Json },
    /// Moves the clock on.
    Advance(Duration),
    /// Gives a call a result or an error, in place of making it.
    Answer(Ticket, Result<Json, String>),
    /// Starts to make a call. [`Report::Performed`] says when it has ended.
    Perform(Ticket),
    /// Gives the chart the result of a call that has been made.
    Finish(Ticket),
    /// Asks the model for one value, apart from any chart. [`Report::Consulted`] has it.
    Consult(Consultation),
}

/// What a model is asked apart from any chart.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Consultation {
    /// To read the program's Rust type out of this text.
    Extract(String),
    /// For a value that fits `schema`. Each `system` and `schema` is kept for good, so they must be few.
    #[expect(missing_docs, reason = "the variant says what its fields are")]
    Ask { system: String, prompt: String, schema: Json },
}

/// From the chart's process.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Whether it can take orders. It is the first.
    Ready(Result<Box<Catalog>, String>),
    /// What came of an order. After an error, nothing has changed.
    Moment(Result<Box<Moment>, String>),
    /// The next piece of what a model is saying in a chat.
    Text(Ticket, String),
    /// A call has its result, which the chart has not been given yet.
    Performed(Ticket),
    /// The value that a model was asked for or why there is none, and the calls that it took.
    Consulted(Result<Json, String>, Vec<ModelCall>),
}

/// A conversation after an order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Moment {
    /// What has happened since the last.
    pub news: Vec<News>,
    /// The model calls that have ended since then, or been given up.
    pub exchanges: Vec<Exchange>,
    /// The positions of the root chart's transitions that have been taken since then.
    pub taken: Vec<u16>,
    /// What can restore it, or why nothing can. It is there only if the conversation is inspected.
    pub checkpoint: Option<Result<String, String>>,
    /// The time on its clock.
    pub now: SystemTime,
    /// How long it is until the next timer.
    pub next_timer: Option<Duration>,
    /// Whether a call is between two of its attempts.
    pub is_pausing: bool,
    /// The ids of the root chart's active states.
    pub states: Vec<String>,
    /// Each variable, with its value unless that is private.
    pub data: Vec<Variable>,
    /// Once the chart has ended, its output as `Debug` shows it, which may be nothing.
    pub ending: Option<String>,
    /// All that it has spent.
    pub usage: Usage,
    /// The calls that wait for a person to allow them.
    pub approvals: Vec<Approval>,
    /// What a person can send, other than an answer to an approval.
    pub events: Vec<Sendable>,
    /// The calls that have no result yet.
    pub calls: Vec<Pending>,
    /// What an evaluation goes by. It is empty unless the conversation is audited.
    pub evidence: Evidence,
}

impl Moment {
    /// Whether a call has no result yet, other than one that only listens.
    pub fn awaits_result(&self) -> bool {
        self.calls.iter().any(|call| call.callee != Callee::Keyboard)
    }
}

/// One of the root chart's variables.
#[derive(Debug, Serialize, Deserialize)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Whether its value is left out.
    pub is_private: bool,
    /// Its value.
    pub value: Json,
}

/// Something that has happened. It holds nothing private.
#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// What any front end is told of a chat.
    Chat(Update),
    /// The chart has taken an event.
    #[expect(missing_docs, reason = "they are as in `Update::Step`")]
    Event { name: String, sender: String, data: Option<Json> },
    /// It has entered these states.
    Entered(Vec<String>),
    /// A `<log>`.
    Log(String),
    /// A model's reply has been sent back to it, for this reason.
    Refused(String),
    /// An error that the chart has not dealt with.
    Error(String),
    /// No transition took the event of this name.
    Ignored(String),
}

/// An event that a person can send.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sendable {
    /// Its name.
    pub name: String,
    /// Who sends it. That is `host` if it has no role.
    pub role: String,
    /// The schema of its payload, if it has one.
    pub schema: Option<Json>,
    /// Whether it is a message to a chat.
    pub is_message: bool,
    /// Whether an active state or a chat would take it.
    pub is_awaited: bool,
    /// Whether its payload may be private.
    pub is_private: bool,
}

/// A call that has no result yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pending {
    /// What orders know it by.
    pub ticket: Ticket,
    /// Who would make it.
    pub callee: Callee,
    /// The tool's or the function's name, `namespace:element`, or the URL to fetch.
    pub name: String,
    /// An object, private arguments included.
    pub args: Json,
    /// The names of the arguments that may be private.
    pub hidden: Vec<String>,
    /// The schema of its result, if it has one.
    pub schema: Option<Json>,
}

/// Who would make a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Callee {
    /// A model.
    Model,
    /// A built-in namespace, with no lasting effect outside the conversation.
    Reader,
    /// A built-in namespace, which may change something outside the conversation.
    Writer,
    /// The user's own Rust, which the command line does not have.
    Host,
    /// What would supply the text of a `{{fetch}}`.
    Fetcher,
    /// Standard input. Its result is a line, or `null` at the end.
    Keyboard,
}

/// One call to a model.
#[derive(Debug, Serialize, Deserialize)]
pub struct Exchange {
    /// What it said in a chat, as a person sees it.
    pub said: String,
    /// The role of the person in that chat.
    pub said_to: Option<String>,
    /// What else there is to know, if the conversation is inspected.
    pub details: Option<Details>,
}

/// What a model was sent, and what it answered.
#[derive(Debug, Serialize, Deserialize)]
pub struct Details {
    /// The system text and each later turn, after the role that has it.
    pub messages: Vec<(String, String)>,
    /// The tools or the events that were on offer.
    pub offered: Vec<String>,
    /// The body of the HTTP request. The embedded model is sent `messages` and nothing else.
    pub body: Option<String>,
    /// Its text and its calls, or why there are none.
    pub reply: Result<String, String>,
    /// Whether the reply may hold private data, and so is left out of `reply`.
    pub is_private: bool,
    /// The tokens that it took.
    pub usage: Usage,
    /// Its line in a recording, which has the whole reply.
    pub recorded: String,
}
