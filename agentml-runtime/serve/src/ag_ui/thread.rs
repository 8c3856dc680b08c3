//! A conversation's messages in AG-UI's form, and the events that bring a client's copy up to them.

use std::collections::{HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::input::{OWN_IDS, answer_schema};
use crate::view::{Content, Message, Question};

#[derive(Default)]
pub(super) struct Thread {
    /// Each with its result, if it is a call that has one. The client keeps the two together.
    messages: Vec<(Json, Option<Json>)>,
    /// The number of the last of them.
    last: u64,
    /// The person's last message, after the first chat that has heard it.
    heard: Option<(String, String)>,
    /// The position of each call, by its chat and its id there.
    calls: HashMap<(String, String), usize>,
    /// By its chat, the id of each reply that is being written.
    drafts: HashMap<String, String>,
    /// The ids of the messages that the client came with, in order, until it has been sent a snapshot.
    brought: Option<Vec<String>>,
}

fn text_start(id: &str, role: &str) -> Json {
    json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": role})
}

fn text_content(id: &str, text: &str) -> Option<Json> {
    (!text.is_empty())
        .then(|| json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": text}))
}

fn text_end(id: &str) -> Json {
    json!({"type": "TEXT_MESSAGE_END", "messageId": id})
}

fn whole_text(id: &str, role: &str, text: &str) -> Vec<Json> {
    [Some(text_start(id, role)), text_content(id, text), Some(text_end(id))]
        .into_iter()
        .flatten()
        .collect()
}

impl Thread {
    pub(super) fn new(brought: Vec<String>) -> Self {
        Self { brought: Some(brought), ..Self::default() }
    }

    /// A reply needs its id before it has a number, so it is named for the message before it.
    fn reply_id(&self, chat: &str) -> String {
        format!("{OWN_IDS}{}-{chat}", self.last)
    }

    fn all(&self) -> impl Iterator<Item = &Json> {
        self.messages
            .iter()
            .flat_map(|(message, result)| [Some(message), result.as_ref()])
            .flatten()
    }

    pub(super) fn has_been_sent(&self) -> bool {
        self.brought.is_none()
    }

    pub(super) fn ends_with_reply(&self) -> bool {
        self.messages
            .last()
            .is_some_and(|(last, _)| last["role"] == "assistant" && last["content"].is_string())
    }

    /// Makes the client's messages ours, whatever it had.
    pub(super) fn snapshot(&mut self) -> Vec<Json> {
        let brought = self.brought.take().unwrap_or_default();
        let ids: Vec<_> = self.all().filter_map(|own| own["id"].as_str()).collect();
        let known: HashSet<_> = ids.iter().copied().collect();
        // The client keeps those that it has in place, and appends the rest. If that would not do, it starts afresh.
        let is_in_order = brought
            .iter()
            .filter(|id| known.contains(id.as_str()))
            .zip(ids)
            .all(|(held, own)| held == own);
        let snapshot = |messages: Json| json!({"type": "MESSAGES_SNAPSHOT", "messages": messages});
        let mut events = self.end_drafts();
        events.extend((!is_in_order).then(|| snapshot(json!([]))));
        events.push(snapshot(self.all().cloned().collect()));
        events
    }

    pub(super) fn end_drafts(&mut self) -> Vec<Json> {
        self.drafts.drain().map(|(_, id)| text_end(&id)).collect()
    }

    /// `is_first` if the piece starts its reply. A reply whose start the client no longer has comes whole.
    pub(super) fn piece(&mut self, chat: String, text: &str, is_first: bool) -> Vec<Json> {
        let mut events = Vec::new();
        if is_first {
            let id = self.reply_id(&chat);
            events.push(text_start(&id, "assistant"));
            self.drafts.insert(chat.clone(), id);
        }
        events.extend(self.drafts.get(&chat).and_then(|id| text_content(id, text)));
        events
    }

    /// Adds a message, of whose text `drafted` bytes have come as pieces. It gives the events for a client that has
    /// all before it.
    pub(super) fn add(
        &mut self,
        Message { number, content }: Message,
        drafted: usize,
    ) -> Vec<Json> {
        let id = format!("{OWN_IDS}{number}");
        let (message, events) = match content {
            Content::Message { chat, text, .. } if self.is_echo(&chat, &text) => return Vec::new(),
            Content::Message { text, .. } => (
                json!({"id": id, "role": "user", "content": text}),
                Some(whole_text(&id, "user", &text)),
            ),
            Content::Reply { chat, text } => {
                self.heard = None;
                let id = self.reply_id(&chat);
                let events = match self.drafts.get(&chat) {
                    None => Some(whole_text(&id, "assistant", &text)),
                    Some(draft) if *draft == id => {
                        self.drafts.remove(&chat);
                        Some(
                            text_content(&id, &text[drafted..])
                                .into_iter()
                                .chain([text_end(&id)])
                                .collect(),
                        )
                    }
                    // Another message has come in between, so the draft has the wrong id and place.
                    Some(_) => None,
                };
                (json!({"id": id, "role": "assistant", "content": text}), events)
            }
            Content::Call { chat, id: call, tool, args } => {
                self.calls.insert((chat, call), self.messages.len());
                let args = args.to_string();
                let events = vec![
                    json!({"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": tool, "parentMessageId": id}),
                    json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": args}),
                    json!({"type": "TOOL_CALL_END", "toolCallId": id}),
                ];
                let call = json!({"id": id, "type": "function", "function": {"name": tool, "arguments": args}});
                (json!({"id": id, "role": "assistant", "toolCalls": [call]}), Some(events))
            }
            Content::Result { chat, id, text, .. } => return self.add_result(&(chat, id), &text),
            Content::Event { name, data } => {
                return vec![
                    json!({"type": "CUSTOM", "name": name, "value": data.unwrap_or_else(|| json!({}))}),
                ];
            }
        };
        self.messages.push((message, None));
        self.last = number;
        events.unwrap_or_else(|| self.snapshot())
    }

    /// Whether this is the last message again, as another of the person's chats has heard it. If not, it notes it.
    fn is_echo(&mut self, chat: &str, text: &str) -> bool {
        let is_echo =
            self.heard.as_ref().is_some_and(|(first, said)| first != chat && said == text);
        if !is_echo {
            self.heard = Some((chat.into(), text.into()));
        }
        is_echo
    }

    /// The outcome of a call that has waited for approval takes the place of its first result.
    fn add_result(&mut self, call: &(String, String), text: &str) -> Vec<Json> {
        let Some(&position) = self.calls.get(call) else { return Vec::new() };
        let (message, result) = &mut self.messages[position];
        let call = message["id"].as_str().unwrap_or_default();
        let id = format!("{call}-result");
        *result = Some(json!({"id": id, "role": "tool", "toolCallId": call, "content": text}));
        vec![
            json!({"type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": call, "role": "tool", "content": text}),
        ]
    }

    /// It names its call if the client has that: the last of its tool with the arguments that the question shows.
    pub(super) fn interrupt(&self, question: &Question) -> Json {
        let mut interrupt = json!({
            "id": question.call, "reason": "tool_call", "message": question.ask, "responseSchema": answer_schema(),
            "metadata": {"tool": question.tool, "args": question.args},
        });
        let is_its = |call: &&Json| {
            let written = call["function"]["arguments"]
                .as_str()
                .and_then(|args| serde_json::from_str(args).ok());
            let is_asked = |written: serde_json::Map<_, _>| {
                written.iter().all(|(name, value)| question.args[name] == *value)
            };
            call["function"]["name"] == question.tool && written.is_some_and(is_asked)
        };
        if let Some(call) = self.messages.iter().map(|(own, _)| &own["toolCalls"][0]).rfind(is_its)
        {
            interrupt["toolCallId"] = call["id"].clone();
        }
        interrupt
    }
}
