//! A request's turns as they go to a model, in no API's form. All their text is ready to be sent.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Attachment, ToolCall, ToolResult, Turn, markup};

/// The system text comes before them all, and some APIs send it apart.
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) enum ApiTurn<'a> {
    User(Cow<'a, str>, Vec<&'a Attachment>),
    Assistant(AssistantTurn<'a>),
    /// One result for each call of the turn before, in the same order.
    Results(Vec<ToolResult>),
}

#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) struct AssistantTurn<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(crate) calls: Cow<'a, [ToolCall]>,
    /// The turn as it came, if it came from the API that it is going to. It is sent in place of the
    /// text and the calls, since it may hold signed reasoning.
    pub(crate) native: Option<Cow<'a, Json>>,
}

#[cfg(feature = "http")]
impl AssistantTurn<'_> {
    /// Whether the text is to be sent. Beside calls, an empty one is left out.
    pub(crate) fn has_text(&self) -> bool {
        !self.text.is_empty() || self.calls.is_empty()
    }
}

/// What an API can be sent besides text.
pub(crate) trait Recipient {
    /// The turn in a [`Reply::native`](super::Reply::native), if this API made it.
    fn own<'a>(&self, native: &'a Json) -> Option<&'a Json>;
    /// The calls in such a turn.
    fn calls(&self, turn: &Json) -> Vec<ToolCall>;
    /// Puts `calls` in place of those in such a turn.
    fn rewrite_calls(&self, turn: &mut Json, calls: &[ToolCall]);
    /// Whether each call must have an id. If not, only those that came with one are sent with one.
    fn needs_ids(&self) -> bool;
    fn takes(&self, attachment: &Attachment) -> bool;
}

/// A model that knows only text.
pub(crate) struct TextOnly;

impl Recipient for TextOnly {
    fn own<'a>(&self, _: &'a Json) -> Option<&'a Json> {
        None
    }

    fn calls(&self, _: &Json) -> Vec<ToolCall> {
        Vec::new()
    }

    fn rewrite_calls(&self, _: &mut Json, _: &[ToolCall]) {}

    fn needs_ids(&self) -> bool {
        false
    }

    fn takes(&self, _: &Attachment) -> bool {
        false
    }
}

impl<'a> ApiTurn<'a> {
    pub(crate) fn user(text: impl Into<Cow<'a, str>>) -> Self {
        Self::User(text.into(), Vec::new())
    }

    /// Adding turns to `transcript` only adds to these, unless another API has answered meanwhile.
    pub(super) fn of_transcript(transcript: &'a [Arc<Turn>], api: &dyn Recipient) -> Vec<Self> {
        let is_foreign = |turn: &Arc<Turn>| match &**turn {
            Turn::Reply { native: Some(native), .. } => api.own(native.json()).is_none(),
            _ => false,
        };
        let last_foreign = transcript.iter().rposition(is_foreign);
        let mut turns = Vec::with_capacity(transcript.len() + 1);
        // Anthropic and Gemini want the user to speak first.
        if transcript.first().is_some_and(|first| first.is_agents()) {
            turns.push(Self::user(markup::note("The conversation begins.")));
        }
        let mut has_ids = false;
        for (position, turn) in transcript.iter().enumerate() {
            match &**turn {
                Turn::Message { text, attachments } => {
                    turns.push(Self::of_message(text, attachments, api));
                }
                Turn::Prompt(text) => turns.push(Self::of_message(text, &[], api)),
                Turn::Note(text) => turns.push(Self::user(markup::note(text))),
                Turn::Summary(text) => turns.push(Self::user(markup::summary(text))),
                Turn::Say(text) => {
                    let (text, calls) = (markup::inert(text), Cow::default());
                    turns.push(Self::Assistant(AssistantTurn { text, calls, native: None }));
                }
                Turn::Reply { text, calls, native } => {
                    let native = native.as_ref().filter(|_| last_foreign < Some(position));
                    let own = native.and_then(|native| api.own(native.json()));
                    let own = own.filter(|own| !own.is_null());
                    has_ids = api.needs_ids()
                        || own.is_some_and(|own| api.calls(own).iter().any(|it| it.id.is_some()));
                    let without_id = |call: &ToolCall| ToolCall { id: None, ..call.clone() };
                    let calls: Cow<'_, [_]> =
                        if has_ids { calls.into() } else { calls.iter().map(without_id).collect() };
                    let mut own = own.map(Cow::Borrowed);
                    if let Some(own) =
                        own.as_mut().filter(|_| native.is_some_and(|it| it.is_faulty))
                    {
                        api.rewrite_calls(own.to_mut(), &calls);
                    }
                    // A model can be talked into repeating what a person may not write.
                    let text = markup::inert(text);
                    turns.push(Self::Assistant(AssistantTurn { text, calls, native: own }));
                }
                Turn::Result(ToolResult { call_id, tool, content, is_error }) => {
                    let result = ToolResult {
                        call_id: call_id.clone().filter(|_| has_ids),
                        tool: tool.clone(),
                        content: markup::inert(content).into_owned(),
                        is_error: *is_error,
                    };
                    match turns.last_mut() {
                        Some(Self::Results(results)) => results.push(result),
                        _ => turns.push(Self::Results(vec![result])),
                    }
                }
            }
        }
        turns
    }

    fn of_message(text: &'a str, attachments: &'a [Attachment], api: &dyn Recipient) -> Self {
        let (taken, others): (Vec<_>, Vec<_>) = attachments.iter().partition(|own| api.takes(own));
        let mut text = markup::inert(text);
        // Anthropic refuses a blank text.
        if text.trim().is_empty() {
            text = "(no text)".into();
        }
        for other in others {
            text.to_mut().extend(["\n", &markup::note(&other.absence())]);
        }
        Self::User(text, taken)
    }
}
