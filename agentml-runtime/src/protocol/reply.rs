//! What a model said, and reading the JSON in it.

use serde_json::Value as Json;

use super::{ModelError, ToolCall, Usage};
use crate::value::payload;
use crate::value::schema::Schema;

/// What a model said.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The text. For a decision it should be `{"event": NAME, "data": {...}}`.
    pub text: String,
    /// The tool calls that the provider reported, in order. In a decision, `text` stands for the first,
    /// and a machine reads only `text`.
    pub calls: Vec<ToolCall>,
    /// The tokens that the call took.
    pub usage: Usage,
    /// The turn in the provider's own form, which a [`Repair`](super::Repair) carries back to it.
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

/// The JSON in a reply, which may follow a reasoning block or stand in one code fence.
pub(crate) fn json_in(text: &str) -> serde_json::Result<Json> {
    let answer = without_reasoning(text);
    let mut candidates = [Some(text), Some(answer), fenced(answer)].into_iter().flatten();
    let found = candidates.find_map(|json| serde_json::from_str(json).ok());
    // What looked like the end of a reasoning block may be part of a string in the fenced JSON.
    found.map_or_else(|| serde_json::from_str(fenced(text).unwrap_or(answer)), Ok)
}

fn fenced(text: &str) -> Option<&str> {
    let (inner, _) = text.split_once("```")?.1.rsplit_once("```")?;
    Some(inner.strip_prefix("json").or(inner.strip_prefix("JSON")).unwrap_or(inner))
}

/// Some chat templates put the opening tag in the prompt, so only the closing one is looked for.
fn without_reasoning(text: &str) -> &str {
    ["</think>", "</thinking>", "</reasoning>"]
        .iter()
        .find_map(|end| text.split_once(end))
        .map_or(text, |(_, answer)| answer)
}

/// The value in a reply, or the reason to send it back. The reason quotes nothing, since the value may be private.
pub(crate) fn value_in(text: &str, schema: &Schema) -> Result<Json, String> {
    let mut json = match json_in(text) {
        Ok(json @ Json::String(_)) => json,
        // A constrained string may come back bare.
        Ok(Json::Number(_) | Json::Bool(_)) | Err(_) if schema.json()["type"] == "string" => {
            Json::from(without_reasoning(text).trim())
        }
        json => json.map_err(|error| format!("the reply is not JSON: {error}"))?,
    };
    payload::normalize(&mut json)?;
    if !schema.accepts(&json) {
        return Err(format!("the value breaks its schema: {}", schema.explain_masked(&json)));
    }
    Ok(json)
}
