//! The order and the form that each API asks of a conversation's turns, from its documentation.

use std::collections::{HashSet, VecDeque};

use agentml_runtime::model::Api;
use agentml_runtime::serde_json::Value;

use super::rules::{items, require};

enum Part<'a> {
    /// Its id, its name and its arguments.
    Call([&'a Value; 3]),
    Result(&'a Value),
    Text(&'a str),
}

fn parts_of(turn: &Value) -> Vec<Part<'_>> {
    let inner = ["content", "parts", "tool_calls"].into_iter().flat_map(|key| items(&turn[key]));
    std::iter::once(turn).chain(inner).filter_map(part).collect()
}

fn part(block: &Value) -> Option<Part<'_>> {
    let (function, call) = (&block["function"], &block["functionCall"]);
    Some(match block["type"].as_str() {
        Some("function_call") => {
            Part::Call([&block["call_id"], &block["name"], &block["arguments"]])
        }
        Some("tool_use") => Part::Call([&block["id"], &block["name"], &block["input"]]),
        Some("function_call_output") => Part::Result(&block["call_id"]),
        Some("tool_result") => Part::Result(&block["tool_use_id"]),
        _ if function.is_object() => {
            Part::Call([&block["id"], &function["name"], &function["arguments"]])
        }
        _ if call.is_object() => {
            Part::Call([&block["functionCall"]["id"], &call["name"], &call["args"]])
        }
        _ if block["role"] == "tool" => Part::Result(&block["tool_call_id"]),
        _ if block["functionResponse"].is_object() => {
            Part::Result(&block["functionResponse"]["id"])
        }
        _ => Part::Text(block["text"].as_str().or(block["content"].as_str())?),
    })
}

fn is_name(json: &Value) -> bool {
    let is_legal = |own: char| own.is_ascii_alphanumeric() || "_-".contains(own);
    json.as_str().is_some_and(|text| (1..=64).contains(&text.len()) && text.chars().all(is_legal))
}

pub(super) fn check(api: Api, turns: &[Value]) -> Result<(), String> {
    let is_models = |turn: &Value| matches!(turn["role"].as_str(), Some("assistant" | "model"));
    let (mut unanswered, mut ids) = (VecDeque::new(), HashSet::new());
    for turn in turns {
        let parts = parts_of(turn);
        let has_results = parts.iter().any(|part| matches!(part, Part::Result(_)));
        let is_in_blocks = matches!(api, Api::Anthropic | Api::Gemini);
        require(!is_in_blocks || !parts.is_empty(), "a turn is empty")?;
        for part in parts {
            match part {
                Part::Call([id, name, arguments]) => {
                    require(
                        (id.is_null() && matches!(api, Api::Gemini | Api::Ollama))
                            || (is_name(id) && ids.insert(id)),
                        format!("the id {id} is illegal, or repeats"),
                    )?;
                    require(is_name(name), format!("the name {name} is illegal"))?;
                    let is_text = matches!(api, Api::OpenAiChat | Api::OpenAiResponses);
                    let is_object =
                        arguments.is_object() || (api == Api::Gemini && arguments.is_null());
                    require(
                        if is_text { arguments.is_string() } else { is_object },
                        "illegal arguments",
                    )?;
                    unanswered.push_back(id);
                }
                Part::Result(id) => {
                    require(unanswered.pop_front() == Some(id), format!("{id} answers no call"))?
                }
                Part::Text(text) => {
                    require(
                        api != Api::Anthropic || !text.trim().is_empty(),
                        "a text block is blank",
                    )?;
                    require(
                        is_models(turn) || unanswered.is_empty(),
                        "text comes before a result",
                    )?;
                }
            }
        }
        require(
            !(is_in_blocks && has_results) || unanswered.is_empty(),
            "one turn must answer all calls",
        )?;
    }
    require(unanswered.is_empty(), format!("{unanswered:?} have no result"))?;
    require(turns.last().is_some_and(|turn| !is_models(turn)), "the last turn is the model's")?;
    require(api != Api::Anthropic || turns[0]["role"] == "user", "the first turn is not the user's")
}
