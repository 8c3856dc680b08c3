//! What a run asks for. Of all that a client sends, only its newest message and its answers to interrupts count.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json, json};

use crate::problem::Problem;
use crate::site::MAX_KEY_BYTES;
use crate::view::Question;

/// What the id of each message that we give out starts with.
pub(super) const OWN_IDS: &str = "agentml-";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunInput {
    pub(super) thread_id: String,
    pub(super) run_id: String,
    #[serde(default)]
    pub(super) messages: Vec<ClientMessage>,
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize)]
pub(super) struct ClientMessage {
    pub(super) id: String,
    role: String,
    /// It stays text, since the body is read before its caller is known.
    content: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resume {
    interrupt_id: String,
    status: Status,
    payload: Option<Box<RawValue>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Status {
    Resolved,
    Cancelled,
}

/// An approval is for one call with those very arguments, so an answer that edits them must not pass for a yes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    approved: bool,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Part {
    Text { text: String },
    Image { source: Source },
    Document { source: Source },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Source {
    Data { value: String, mime_type: String },
    Url { value: String, mime_type: String },
}

/// An event that a run asks for in its caller's role.
pub(super) struct Wish {
    /// `message`, `allow` or `deny`.
    pub(super) verb: &'static str,
    pub(super) data: Json,
    /// It is the same if the run is made again.
    pub(super) key: Option<String>,
    /// Whether it only gives an interrupt up, which may be void already.
    pub(super) is_cancellation: bool,
}

/// The JSON Schema of the answer to an interrupt.
pub(super) fn answer_schema() -> Json {
    json!({
        "type": "object", "required": ["approved"], "additionalProperties": false,
        "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    })
}

fn read<T: DeserializeOwned>(json: Option<&RawValue>) -> serde_json::Result<T> {
    serde_json::from_str(json.map_or("null", RawValue::get))
}

impl RunInput {
    pub(super) fn is_resuming(&self) -> bool {
        self.resume.as_ref().is_some_and(|answers| !answers.is_empty())
    }

    /// Whether it only cancels interrupts, and leaves out one that waits. Its client has not been shown that one, so
    /// a "yes" in its message is meant for another.
    pub(super) fn is_outdated(&self, waiting: &[Question]) -> bool {
        let resume = self.resume.as_deref().unwrap_or_default();
        let is_named =
            |question: &Question| resume.iter().any(|own| own.interrupt_id == question.call);
        self.is_resuming()
            && resume.iter().all(|own| own.status == Status::Cancelled)
            && !waiting.iter().all(is_named)
    }

    pub(super) fn wishes(&self) -> Result<Vec<Wish>, Problem> {
        let resume = self.resume.as_deref().unwrap_or_default();
        // A run that answers goes on with an earlier message. One that only cancels may bring a new one.
        let has_answer = resume.iter().any(|own| own.status == Status::Resolved);
        let newest =
            self.messages.last().filter(|own| own.role == "user" && !own.id.starts_with(OWN_IDS));
        // The message goes first, since it may be the "yes" that an approval's `on` waits for.
        let message = newest.filter(|_| !has_answer).map(ClientMessage::wish);
        message.into_iter().chain(resume.iter().map(Resume::wish)).collect()
    }
}

impl Resume {
    fn wish(&self) -> Result<Wish, Problem> {
        let (mut data, is_cancellation) =
            (json!({"call": self.interrupt_id}), self.status == Status::Cancelled);
        if is_cancellation {
            return Ok(Wish { verb: "deny", data, key: None, is_cancellation });
        }
        let answer = read::<Map<_, _>>(self.payload.as_deref()).and_then(Answer::deserialize);
        let Answer { approved, reason } = answer.map_err(|error| {
            Problem::invalid(format!(
                "the answer to an interrupt is {{approved, reason?}}: {error}"
            ))
        })?;
        if let Some(reason) = reason.filter(|_| !approved) {
            data["reason"] = reason.into();
        }
        let verb = if approved { "allow" } else { "deny" };
        // A call's id starts with its conversation's, and ends with what tells it from the others there.
        let end = self
            .interrupt_id
            .ceil_char_boundary(self.interrupt_id.len().saturating_sub(MAX_KEY_BYTES));
        Ok(Wish {
            verb,
            data,
            key: Some(format!("{verb} {}", &self.interrupt_id[end..])),
            is_cancellation,
        })
    }
}

impl ClientMessage {
    fn wish(&self) -> Result<Wish, Problem> {
        if !(1..=MAX_KEY_BYTES).contains(&self.id.len()) {
            return Err(Problem::invalid(format!("a message's id has 1 to {MAX_KEY_BYTES} bytes")));
        }
        let content = self.content.as_deref();
        let parts = read(content).map(|text| vec![Part::Text { text }]).or_else(|_| read(content));
        let parts = parts.map_err(|error| {
            Problem::invalid(format!("the last message's content cannot be taken: {error}"))
        })?;
        let (mut texts, mut attachments) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::Text { text } => texts.push(text),
                Part::Image { source } | Part::Document { source } => {
                    attachments.push(match source {
                        Source::Data { value, mime_type } => {
                            json!({"media_type": mime_type, "data": value})
                        }
                        Source::Url { value, mime_type } => {
                            json!({"media_type": mime_type, "url": value})
                        }
                    })
                }
            }
        }
        let mut data = json!({"text": texts.join("\n")});
        if !attachments.is_empty() {
            data["attachments"] = attachments.into();
        }
        Ok(Wish {
            verb: "message",
            data,
            key: Some(format!("message {}", self.id)),
            is_cancellation: false,
        })
    }
}
