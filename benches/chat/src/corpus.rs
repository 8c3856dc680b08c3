//! The recorded conversations, cut to what every contender can replay.

use std::fs;
use std::path::Path;

use serde_json::Value;

pub struct Corpus {
    pub system: String,
    /// Each has a `name`, a `description` and `parameters`.
    pub tools: Vec<Value>,
    /// The messages of each, in the form of Chat Completions.
    pub conversations: Vec<Vec<Value>>,
}

impl Corpus {
    pub fn read() -> Self {
        let tools: Vec<Value> = serde_json::from_str(&read("tools.json")).unwrap();
        let (manifest, lines) = (read("MANIFEST.tsv"), read("conversations.jsonl"));
        let conversations = manifest.lines().skip(1).zip(lines.lines());
        Self {
            system: read("policy.md"),
            tools: tools.into_iter().map(|mut tool| tool["function"].take()).collect(),
            conversations: conversations.map(|(row, line)| conversation(row, line)).collect(),
        }
    }
}

fn read(file: &str) -> String {
    fs::read_to_string(Path::new(env!("AIRLINE_CORPUS")).join(file)).unwrap()
}

/// It ends at the agent's last reply before any call that the chart refuses, which the peers would make.
fn conversation(manifest_row: &str, line: &str) -> Vec<Value> {
    let [id, _, forbidden_at, _] = manifest_row.split('\t').collect::<Vec<_>>()[..] else {
        panic!("{manifest_row}")
    };
    let mut json: Value = serde_json::from_str(line).unwrap();
    assert_eq!(json["id"], id);
    let mut messages: Vec<Value> = serde_json::from_value(json["messages"].take()).unwrap();
    messages.truncate(forbidden_at.parse().unwrap_or(usize::MAX));
    let is_reply = |it: &Value| it["role"] == "assistant" && it["tool_calls"].is_null();
    messages.truncate(messages.iter().rposition(is_reply).map_or(0, |last| last + 1));

    // AgentML writes JSON without spaces, so the peers get it that way too.
    for result in messages.iter_mut().filter(|it| it["role"] == "tool") {
        if let Some(json) = structured(content(result)) {
            result["content"] = json.to_string().into();
        }
    }
    messages
}

pub fn content(message: &Value) -> &str {
    message["content"].as_str().unwrap_or_default()
}

/// A tool's result, if it is an object or an array.
pub fn structured(result: &str) -> Option<Value> {
    serde_json::from_str(result).ok().filter(|json: &Value| json.is_object() || json.is_array())
}
