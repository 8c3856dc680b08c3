//! What a model is asked.

use std::borrow::Cow;
use std::{fmt, iter};

use serde_json::Value as Json;

use super::turn::{AssistantTurn, ToolCall, ToolResult, Turn};
use super::{Reply, json_in};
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
    /// chart, so that it can be cached.
    pub prefix: &'static str,
    /// The conversation's present state.
    pub snapshot: String,
    /// The `generate` element's prompt.
    pub prompt: String,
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
    #[cfg_attr(not(feature = "testing"), expect(dead_code))]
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
}

impl Expects {
    pub(crate) fn offers(&self) -> &[Offer] {
        match self {
            Self::Event(offers) => offers,
            Self::Text | Self::Value(_) => &[],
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
    fn turns<'a>(&'a self, native: Option<&'a Json>, calls: Vec<ToolCall>) -> [Turn<'a>; 2] {
        let refuse = |call| ToolResult::error(call, self.instruction());
        let refusal = if calls.is_empty() {
            Turn::User(self.instruction())
        } else {
            Turn::Results(calls.iter().map(refuse).collect())
        };
        [Turn::Assistant(AssistantTurn { text: &self.reply, calls, native }), refusal]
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
    /// The snapshot and prompt, or the reason for a repair.
    User,
    /// An earlier reply.
    Assistant,
}

impl Request {
    /// Whether `reply` may hold private data. Among events of which some do, only a plain choice of another does not.
    #[cfg(feature = "testing")]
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

    /// Every event that any of the chart's decisions can offer. It is the same in each of its requests.
    pub fn chart_events(&self) -> Vec<Offer> {
        let Some(tables) = self.chart else { return Vec::new() };
        let decisions = tables.states.iter().flat_map(|state| state.decisions());
        Offer::all(tables, decisions.flat_map(|decision| decision.candidates))
    }

    /// The first user message: the snapshot, the form of the answer, and the prompt.
    pub fn question(&self) -> String {
        match &self.expects {
            Expects::Value(ValueSchema { notation: None, .. }) => self.prompt.clone(),
            Expects::Value(value) => question(&self.snapshot, true, value.notation, &self.prompt),
            Expects::Text => question(&self.snapshot, true, None, &self.prompt),
            Expects::Event(_) => question(&self.snapshot, false, None, &self.prompt),
        }
    }

    /// The request as a chat: the prefix, then the snapshot and prompt, then each repair.
    pub fn messages(&self) -> Vec<Message<'_>> {
        let message = |role, content| Message { role, content };
        let turns = self.turns(|_| None).into_iter().map(|turn| match turn {
            Turn::User(text) => message(Role::User, text.into()),
            Turn::Assistant(turn) => message(Role::Assistant, turn.text.into()),
            Turn::Results(results) => {
                let contents: Vec<_> = results.into_iter().map(|result| result.content).collect();
                message(Role::User, contents.join("\n").into())
            }
        });
        iter::once(message(Role::System, self.prefix.into())).chain(turns).collect()
    }

    /// The conversation after the prefix: the question, and then two turns for each repair.
    ///
    /// A repair keeps its calls only in [`Repair::native`], which just one API can read. `read_native`
    /// gives that API's turn and the calls in it. Where it gives `None`, the reply goes as text.
    pub(crate) fn turns<'a>(
        &'a self,
        read_native: impl Fn(&'a Json) -> Option<(&'a Json, Vec<ToolCall>)>,
    ) -> Vec<Turn<'a>> {
        let repairs = self.repairs.iter().flat_map(|repair| {
            let (native, calls) = repair.native.as_ref().and_then(&read_native).unzip();
            repair.turns(native, calls.unwrap_or_default())
        });
        iter::once(Turn::User(self.question())).chain(repairs).collect()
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
