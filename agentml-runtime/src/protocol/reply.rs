//! What a model said, and reading the JSON in it.

use serde_json::Value as Json;

use super::{ModelError, ToolCall, Usage, reasoning};
use crate::value::payload;
use crate::value::schema::Schema;

const FENCE: &str = "```";
/// How the object starts in which some APIs make a model put a string.
const WRAPPED: &str = "\"reply\":";
/// Each is the start of a search for the JSON, so their number needs a bound.
const MAX_REASONING_BLOCKS: usize = 32;

/// What a model said.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The text. For a decision it should be `{"event": NAME, "data": {...}}`.
    pub text: String,
    /// The tool calls that the provider reported, in order. A chat makes them all. In a decision, `text`
    /// stands for the first.
    pub calls: Vec<ToolCall>,
    /// The tokens that the call took.
    pub usage: Usage,
    /// The turn in the provider's own form, which later requests carry back to it.
    pub native: Option<Json>,
}

impl Reply {
    /// A reply with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), calls: Vec::new(), usage: Usage::default(), native: None }
    }

    /// A reply that chooses an event.
    pub fn event(name: &str, data: Json) -> Self {
        Self::new(Json::from_iter([("event", name.into()), ("data", data)]).to_string())
    }

    /// A reply that calls these tools of a chat, and has no text.
    pub fn calling(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self { calls: calls.into_iter().collect(), ..Self::new("") }
    }

    /// What it says in a chat, without any reasoning, and what it calls.
    pub(crate) fn as_turn(&self) -> Result<(&str, Vec<ToolCall>), String> {
        if !self.calls.is_empty() {
            return Ok((reasoning::answer_in(&self.text).unwrap_or_default(), self.calls.clone()));
        }
        // An API with tools of its own says when it means a call.
        match self.native.is_none().then(|| call_in(&self.text)).flatten() {
            Some(call) => Ok(("", vec![call])),
            None => Ok((reasoning::answer_in(&self.text)?, Vec::new())),
        }
    }

    /// This reply, with the tokens that it took.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }
}

/// The tokens that a call took, whether or not it gave a reply.
pub(crate) fn usage_of(result: &Result<Reply, ModelError>) -> Usage {
    result.as_ref().map_or_else(ModelError::usage, |reply| reply.usage)
}

/// The JSON in a reply, which may follow reasoning or stand in one code fence.
pub(crate) fn json_in(text: &str) -> serde_json::Result<Json> {
    let read = |text: &str| serde_json::from_str(text).or_else(|error| fenced(text).ok_or(error));
    read(text).or_else(|error| {
        // What looks like the end of the reasoning may be part of a string in the JSON, so each is tried.
        let mut tails = reasoning::tails(text);
        let last = tails.next_back().ok_or(error)?;
        let earlier = tails.take(MAX_REASONING_BLOCKS).find_map(|tail| read(tail).ok());
        earlier.map_or_else(|| read(last), Ok)
    })
}

/// The call that a model which knows only text has written, or has tried to.
fn call_in(text: &str) -> Option<ToolCall> {
    let answer = reasoning::answer_in(text).unwrap_or(text).trim_start();
    if !answer.starts_with('{') && !answer.starts_with(FENCE) {
        return None;
    }
    match json_in(text) {
        Ok(mut json) => {
            let name = json["event"].as_str()?.to_owned();
            Some(ToolCall::new(name, json["data"].take()))
        }
        Err(_) => {
            let name = answer.split_once("\"event\"")?.1.split('"').nth(1).unwrap_or_default();
            Some(ToolCall::new(name, answer.into()))
        }
    }
}

/// The JSON in the one fence of `text`, unless what is around it shows that it may be a draft.
fn fenced(text: &str) -> Option<Json> {
    let (before, rest) = text.split_once(FENCE)?;
    let (inner, after) = rest.rsplit_once(FENCE)?;
    let inner = inner.strip_prefix("json").or(inner.strip_prefix("JSON")).unwrap_or(inner);
    let json = serde_json::from_str(inner).ok()?;
    // What follows a fence may take it back, in any words.
    let has_rival = before.split('{').skip(1).any(|it| it.trim_start().starts_with('"'));
    (after.trim().is_empty() && !has_rival && !reasoning::has_tag(before)).then_some(json)
}

/// Whether `text` was meant as JSON.
fn is_like_json(text: &str) -> bool {
    text.starts_with(['{', '[', '"']) || text.starts_with(FENCE) || text.contains(WRAPPED)
}

/// The plain text in a reply, or the reason to send it back.
pub(crate) fn text_in(text: &str) -> Result<&str, String> {
    let answer = reasoning::answer_in(text)?;
    let fields = answer.trim_start().strip_prefix('{').map(str::trim_start);
    match fields.is_some_and(|fields| fields.starts_with(WRAPPED)) && json_in(answer).is_err() {
        true => Err("the reply is broken JSON, and plain text is wanted".into()),
        false => Ok(answer),
    }
}

/// The value in a reply, or the reason to send it back. The reason quotes nothing, since the value may be private.
pub(crate) fn value_in(text: &str, schema: &Schema) -> Result<Json, String> {
    let mut json = match json_in(text) {
        Ok(json @ Json::String(_)) => json,
        // A constrained string may come back bare.
        Ok(Json::Number(_) | Json::Bool(_)) | Err(_) if schema.json()["type"] == "string" => {
            match reasoning::answer_in(text)?.trim() {
                broken if is_like_json(broken) => return Err("the reply is not valid JSON".into()),
                bare => Json::from(bare),
            }
        }
        json => json.map_err(|error| format!("the reply is not JSON: {error}"))?,
    };
    payload::normalize(&mut json)?;
    if !schema.accepts(&json) {
        return Err(format!("the value breaks its schema: {}", schema.explain_masked(&json)));
    }
    Ok(json)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_draft_is_never_the_json() {
        for text in [
            "<think>```json\n{\"n\": 1}\n```</think>It is {\"n\": 2}",
            "<think>```json\n{\"n\": 1}\n```",
            "```json\n{\"n\": 1}\n```\nNo.</think>Two.",
            "<think>Hm.</think><thought>```{\"n\": 1}```</thought>",
            "```{\"n\": 1}```\nNo, two.",
            "<think>A<think>B</think>{\"n\": 1}",
            "<think>I end with </think> later. So:\n```json\n{\"n\": 1}\n```",
            "<think>I end with `</think>`. So:\n```json\n{\"n\": 1}\n```",
            "<think mode=\"deep\">```json\n{\"n\": 1}\n```",
            "<think>Like <reasoning>so</reasoning> {\"n\": 1}",
            "First ```{\"n\": 1}```, but rather {\"n\": 2}",
            "```{\"n\": 1}``` or ```{\"n\": 2}```",
        ] {
            json_in(text).unwrap_err();
        }
    }

    #[test]
    fn the_json_follows_any_reasoning_and_may_quote_its_tags() {
        let many = "<think>{\"n\": 1}</think>".repeat(100);
        for reasoning in [
            "",
            "Hm.</think>",
            "<think>It`s no <reasoning> tag.</think>",
            "<think>```{\"n\": 1}```</think>[THINK]No.[/THINK]",
        ] {
            for json in [json!({"n": 2}), json!({"n": "</think> ```3``` <think>"})] {
                for answer in [json.to_string(), format!("Here:\n```json\n{json}\n```")] {
                    assert_eq!(json_in(&format!("{reasoning}{answer}")).unwrap(), json);
                }
            }
        }
        assert_eq!(json_in(&format!("{many}2")).unwrap(), 2);
    }
}
