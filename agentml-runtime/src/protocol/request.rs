//! What a model is asked.

use std::borrow::Cow;
use std::sync::Arc;
use std::{fmt, iter};

use serde_json::Value as Json;

use super::api_turn::{ApiTurn, AssistantTurn, Recipient, TextOnly};
use super::{Attachment, Reply, ToolResult, Tools, Turn, json_in, markup};
use crate::chart::Provider;
use crate::chart::program::Candidate;
use crate::chart::table::{EventInfo, Tables};
use crate::value::mask::{Mask, texts_in};
use crate::value::schema::Schema;

/// A reason may quote a reply, and ends up in an error event that the chart can read.
const MAX_REASON_BYTES: usize = 1500;

/// The part of an unknown event's name that a reason quotes.
pub(crate) fn quoted_name(name: &str) -> String {
    name.chars().take(80).collect()
}

/// One call to a model.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// The chart's descriptions, outline and event schemas. It is the same in every request of a
    /// chart, so that it can be cached. In a chat it is the system text.
    pub prefix: &'static str,
    /// The conversation's present state.
    pub snapshot: String,
    /// The `generate` element's prompt.
    pub prompt: String,
    /// The images and PDFs that go with the prompt.
    pub attachments: Vec<Attachment>,
    /// A chat's turns so far, which take the place of a snapshot and a prompt.
    pub transcript: Vec<Arc<Turn>>,
    /// What kind of answer is wanted.
    pub expects: Expects,
    /// The earlier attempts at this request, oldest first.
    pub repairs: Vec<Repair>,
    /// The provider that the document names.
    pub provider: Option<Provider>,
    /// The model that the document names.
    pub model: Option<String>,
    /// The element's `max-output-tokens`.
    pub max_output_tokens: Option<u32>,
    /// The element's `temperature`.
    pub temperature: Option<f64>,
    /// The element's `reasoning`.
    pub reasoning: Option<&'static str>,
    /// There is none in a request of `extract`.
    pub(crate) chart: Option<&'static Tables>,
    /// Whether it asks for content that goes into a private variable.
    #[cfg_attr(
        not(any(feature = "testing", feature = "session", feature = "extract")),
        expect(dead_code)
    )]
    pub(crate) fills_private: bool,
}

/// The kinds of answer that a [`Request`] can want.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expects {
    /// One of these events, as `{"event": NAME, "data": {...}}`.
    Event(Vec<Offer>),
    /// Any text.
    Text,
    /// A JSON value that fits a schema.
    Value(ValueSchema),
    /// A chat's next turn: text, or calls of these tools.
    Turn(Tools),
}

impl Expects {
    pub(crate) fn offers(&self) -> &[Offer] {
        match self {
            Self::Event(offers) => offers,
            Self::Text | Self::Value(_) | Self::Turn(_) => &[],
        }
    }
}

/// An event that a model may answer with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub(crate) name: &'static str,
    pub(crate) schemas: Vec<&'static Schema>,
    /// Whether the chart reads its data as a dynamic value.
    pub(crate) is_read: bool,
}

impl Offer {
    /// One offer for each event, with the schemas of all its candidates.
    pub(crate) fn all<'a>(
        tables: &Tables,
        candidates: impl Iterator<Item = &'a Candidate>,
    ) -> Vec<Self> {
        let mut offers: Vec<Self> = Vec::new();
        for candidate in candidates {
            let EventInfo { name, dynamic, .. } = *tables.event(candidate.event);
            let offer = match offers.iter().position(|offer| offer.name == name) {
                Some(position) => &mut offers[position],
                None => offers.push_mut(Self { name, schemas: Vec::new(), is_read: dynamic }),
            };
            for &schema in candidate.schemas {
                if !offer.schemas.iter().any(|known| std::ptr::eq(*known, schema)) {
                    offer.schemas.push(schema);
                }
            }
        }
        offers
    }

    /// The event's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The schemas of which its data must fit one. An event with no data has none.
    pub fn schemas(&self) -> impl Iterator<Item = &'static Json> {
        self.schemas.iter().map(|schema| schema.json())
    }
}

/// The schema of a variable that a model is to fill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ValueSchema {
    pub(crate) schema: &'static Schema,
    /// The schema as the question shows it, or `None` if the prefix shows it already.
    pub(crate) notation: Option<&'static str>,
}

impl ValueSchema {
    /// The JSON Schema.
    pub fn json(&self) -> &'static Json {
        self.schema.json()
    }
}

/// A reply that could not be used.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repair {
    /// What the model said.
    pub reply: String,
    /// Why it was sent back.
    pub reason: String,
    /// The reply's [`Reply::native`].
    pub native: Option<Json>,
}

/// Leaves out the reply, which may have been meant for a private variable.
impl fmt::Debug for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repair").field("reason", &self.discreet_reason(&[])).finish_non_exhaustive()
    }
}

impl Repair {
    /// The reason, without the data that it quotes from the reply.
    pub(crate) fn discreet_reason(&self, offers: &[Offer]) -> String {
        let mut reply = json_in(&self.reply).unwrap_or_default();
        let mut mask = Mask::new(&self.reason);
        if let Some(event) = reply.get_mut("event") {
            match event.as_str().filter(|name| offers.iter().all(|offer| offer.name != *name)) {
                // A name that the model has made up may be anything, and the reason quotes only its start.
                Some(name) => mask.hide_whole(&quoted_name(name)),
                // The name of the event is what a developer needs to know.
                None if event.is_string() => drop(event.take()),
                None => {}
            }
        }
        for text in texts_in(&reply) {
            mask.hide_whole(&text);
        }
        mask.finish()
    }

    pub(crate) fn new(reply: Reply, mut reason: String) -> Self {
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        Self { reply: reply.text, reason, native: reply.native }
    }

    /// What to tell the model.
    pub fn instruction(&self) -> String {
        format!("That reply cannot be used: {}. Reply again.", self.reason)
    }

    /// The reply, and the turn that sends it back. An API wants a result for every call that was made.
    ///
    /// A repair keeps its calls only in [`Repair::native`], which just one API can read. To any other, the
    /// reply goes as text.
    fn turns(&self, api: &dyn Recipient) -> [ApiTurn<'_>; 2] {
        let native = self.native.as_ref().and_then(|native| api.own(native));
        let native = native.filter(|native| !native.is_null());
        let calls = native.map(|native| api.calls(native)).unwrap_or_default();
        let refuse = |call| ToolResult::error(call, self.instruction());
        let refusal = if calls.is_empty() {
            ApiTurn::user(self.instruction())
        } else {
            ApiTurn::Results(calls.iter().map(refuse).collect())
        };
        let (calls, native) = (calls.into(), native.map(Cow::Borrowed));
        [
            ApiTurn::Assistant(AssistantTurn { text: self.reply.as_str().into(), calls, native }),
            refusal,
        ]
    }
}

/// A turn in a chat.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Message<'a> {
    /// Who speaks.
    pub role: Role,
    /// What is said.
    pub content: Cow<'a, str>,
}

/// Who speaks a [`Message`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The prefix.
    System,
    /// The snapshot and prompt, or the reason for a repair. In a chat, a message, a note or results.
    User,
    /// An earlier reply.
    Assistant,
}

impl Request {
    /// One with nothing else set.
    pub(crate) fn new(prefix: &'static str, expects: Expects) -> Self {
        Self {
            prefix,
            snapshot: String::new(),
            prompt: String::new(),
            attachments: Vec::new(),
            transcript: Vec::new(),
            expects,
            repairs: Vec::new(),
            provider: None,
            model: None,
            max_output_tokens: None,
            temperature: None,
            reasoning: None,
            chart: None,
            fills_private: false,
        }
    }

    /// Whether `reply` may hold private data. Among events of which some do, only a plain choice of another does not.
    #[cfg(any(feature = "testing", feature = "session", feature = "extract"))]
    pub(crate) fn has_private_reply(&self, reply: &str) -> bool {
        let is_private = |offer: &Offer| {
            self.chart.is_some_and(|tables| tables.event(tables.resolve(offer.name)).private)
        };
        let (offers, reply) = (self.expects.offers(), json_in(reply).unwrap_or_default());
        match offers.iter().find(|offer| reply["event"] == offer.name) {
            Some(chosen) => is_private(chosen),
            None => self.fills_private || offers.iter().any(is_private),
        }
    }

    /// The events that the model may answer with. Only a decision has any.
    pub fn offered(&self) -> &[Offer] {
        self.expects.offers()
    }

    /// The tools of the chat that asks, if one does.
    pub fn tools(&self) -> Option<&Tools> {
        if let Expects::Turn(tools) = &self.expects { Some(tools) } else { None }
    }

    /// Every event that any of the chart's decisions can offer. It is the same in each of its requests.
    pub fn chart_events(&self) -> Vec<Offer> {
        let (Some(tables), None) = (self.chart, self.tools()) else { return Vec::new() };
        let decisions = tables.states.iter().flat_map(|state| state.decisions());
        Offer::all(tables, decisions.flat_map(|decision| decision.candidates))
    }

    /// The first user message: the snapshot, the form of the answer, and the prompt.
    pub fn question(&self) -> String {
        match &self.expects {
            Expects::Value(ValueSchema { notation: None, .. }) => self.prompt.clone(),
            Expects::Value(value) => question(&self.snapshot, true, value.notation, &self.prompt),
            Expects::Text => question(&self.snapshot, true, None, &self.prompt),
            Expects::Event(_) | Expects::Turn(_) => {
                question(&self.snapshot, false, None, &self.prompt)
            }
        }
    }

    /// The request as text: the prefix, then the snapshot and prompt, then each repair. For a chat it is the
    /// system text with the tools, and then the transcript, in which a call is `{"event": TOOL, "data": ARGS}`.
    pub fn messages(&self) -> Vec<Message<'_>> {
        let message = |role, content| Message { role, content };
        let turns = self.turns(&TextOnly).into_iter().map(|turn| match turn {
            ApiTurn::User(text, _) => message(Role::User, text),
            ApiTurn::Assistant(AssistantTurn { text, calls, .. }) if calls.is_empty() => {
                message(Role::Assistant, text)
            }
            ApiTurn::Assistant(AssistantTurn { text, calls, .. }) => {
                let calls =
                    calls.iter().map(|call| Reply::event(&call.name, call.arguments.clone()).text);
                let lines: Vec<_> = iter::once(text.into_owned()).chain(calls).collect();
                message(Role::Assistant, lines.join("\n").trim_start().to_owned().into())
            }
            ApiTurn::Results(results) => {
                let results =
                    results.iter().map(|own| markup::result(&own.tool, &own.content, own.is_error));
                message(Role::User, results.collect::<Vec<_>>().join("\n").into())
            }
        });
        let system = match self.tools().and_then(Tools::as_text) {
            Some(tools) => format!("{}\n\n{tools}", self.prefix).trim_start().to_owned().into(),
            None => self.prefix.into(),
        };
        iter::once(message(Role::System, system)).chain(turns).collect()
    }

    /// The conversation after the prefix: a chat's transcript, or else the question and two turns for each repair.
    pub(crate) fn turns(&self, api: &dyn Recipient) -> Vec<ApiTurn<'_>> {
        if self.tools().is_some() {
            return ApiTurn::of_transcript(&self.transcript, api);
        }
        let question = ApiTurn::User(self.question().into(), self.attachments.iter().collect());
        iter::once(question)
            .chain(self.repairs.iter().flat_map(|repair| repair.turns(api)))
            .collect()
    }
}

/// The first user message. `notation` is that of the schema that content must fit.
pub fn question(snapshot: &str, is_content: bool, notation: Option<&str>, prompt: &str) -> String {
    let form = match notation {
        Some(notation) => {
            format!("\nNo event is offered: reply with JSON of this form:\n{notation}")
        }
        None if is_content => "\nNo event is offered: reply with plain text.".to_owned(),
        None => String::new(),
    };
    format!("{snapshot}{form}\n\n{prompt}").trim_end().to_owned()
}
