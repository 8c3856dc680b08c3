//! OpenAI's Chat Completions, and what the Responses API and Ollama share with it.

use serde_json::{Value as Json, json};

use super::Offering;
use super::wire::{
    Answer, ApiCall, Extra, Stop, Wire, arguments_text, count, failure, items, object, parts, text,
    tool_call,
};
use crate::protocol::{AssistantTurn, ToolCall, ToolResult, Turn, Usage};
use crate::services::model::StrictSchema;
use crate::services::model::strict::Subset;

pub(super) const BASE: &str = "https://api.openai.com/v1";

pub(super) struct Chat;

impl Wire for Chat {
    fn provider(&self) -> &'static str {
        "openai"
    }

    fn default_base(&self) -> &'static str {
        BASE
    }

    /// The newest models, and many compatible servers, have no tools on this API.
    fn default_offering(&self) -> Offering {
        Offering::ChartSchema
    }

    fn subset(&self) -> Subset {
        Subset::OpenAi
    }

    fn path(&self, _: &ApiCall<'_>) -> Vec<String> {
        vec!["chat".into(), "completions".into()]
    }

    fn turns_field(&self) -> &'static str {
        "messages"
    }

    fn system_message(&self, call: &ApiCall<'_>) -> Option<Json> {
        let prefix = if has_breakpoints(call) {
            prefix_block(call, "text")
        } else {
            json!(call.request.prefix)
        };
        Some(json!({"role": "system", "content": prefix}))
    }

    fn encode(&self, turn: &Turn<'_>, messages: &mut Vec<Json>) {
        match turn {
            Turn::User(text) => messages.push(json!({"role": "user", "content": text})),
            Turn::Assistant(turn) => {
                messages.push(assistant_message(turn, |call| arguments_text(call).into()));
            }
            Turn::Results(results) => messages.extend(results.iter().map(result_message)),
        }
    }

    fn calls(&self, message: &Json) -> Vec<ToolCall> {
        let read = |call: &Json| {
            let function = call.get("function")?;
            Some(tool_call(&call["id"], &function["name"], &function["arguments"]))
        };
        items(&message["tool_calls"]).filter_map(read).collect()
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let tools = call.tools().iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description(), "parameters": tool.schema.json(), "strict": is_strict(&tool.schema)});
            json!({"type": "function", "function": function})
        });
        let choice = tool_choice(call, |mode, names| {
            let tools: Vec<_> = names
                .iter()
                .map(|name| json!({"type": "function", "function": {"name": name}}))
                .collect();
            json!({"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}})
        });
        let format = call.format().map(|schema| {
            let format =
                json!({"name": "reply", "strict": is_strict(schema), "schema": schema.json()});
            json!({"type": "json_schema", "json_schema": format})
        });
        object([
            ("model", json!(call.model)),
            ("tools", tools.collect()),
            ("tool_choice", choice),
            ("parallel_tool_calls", json!((!call.tools().is_empty()).then_some(false))),
            ("response_format", json!(format)),
            ("prompt_cache_options", cache_options(call)),
            ("max_completion_tokens", json!(request.max_output_tokens)),
            ("temperature", json!(call.temperature())),
            ("reasoning_effort", json!(request.reasoning)),
            ("stream", json!(call.is_streamed.then_some(true))),
            ("stream_options", json!(call.is_streamed.then(|| json!({"include_usage": true})))),
        ])
    }

    fn read(&self, response: &Json) -> Option<Answer> {
        response.get("choices").or(response.get("error"))?;
        let message = &response["choices"][0]["message"];
        let answer = choice(response, "message");
        Some(Answer {
            // Reasoning models behind compatible servers want their `reasoning_content` back.
            turn: object(["role", "content", "tool_calls", "reasoning_content"].map(|key| {
                (key, if key == "role" { json!("assistant") } else { message[key].clone() })
            })),
            stop: if answer.stop == Stop::Unfinished { Stop::Done } else { answer.stop },
            ..answer
        })
    }

    fn read_event(&self, event: &Json) -> Answer {
        choice(event, "delta")
    }
}

/// `arguments` writes a call's arguments in the API's form.
pub(super) fn assistant_message(
    turn: &AssistantTurn<'_>,
    arguments: fn(&ToolCall) -> Json,
) -> Json {
    if let Some(message) = turn.native {
        return message.clone();
    }
    let calls = turn.calls.iter().map(|call| {
        let function = json!({"name": call.name, "arguments": arguments(call)});
        object([("id", json!(call.id)), ("type", json!("function")), ("function", function)])
    });
    object([
        ("role", json!("assistant")),
        ("content", json!(turn.text)),
        ("tool_calls", calls.collect()),
    ])
}

fn result_message(result: &ToolResult) -> Json {
    json!({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
}

fn choice(response: &Json, part: &str) -> Answer {
    let (choice, usage) = (&response["choices"][0], &response["usage"]);
    let stop = match (text(&choice[part]["refusal"]), choice["finish_reason"].as_str()) {
        (refusal, _) if !refusal.is_empty() => Stop::Refused(refusal),
        (_, Some("content_filter")) => Stop::Refused("a content filter stopped the reply".into()),
        (_, Some("length")) => Stop::Truncated,
        (_, Some(_)) => Stop::Done,
        (_, None) => Stop::Unfinished,
    };
    let usage = read_usage(
        &usage["prompt_tokens"],
        &usage["prompt_tokens_details"],
        &usage["completion_tokens"],
    );
    Answer {
        text: text(&choice[part]["content"]),
        usage,
        stop: failure(response).unwrap_or(stop),
        ..Answer::default()
    }
}

pub(super) fn read_usage(input: &Json, details: &Json, output: &Json) -> Usage {
    Usage {
        input: count(input),
        cached: count(&details["cached_tokens"]),
        cache_written: count(&details["cache_write_tokens"]),
        output: count(output),
    }
}

/// `restrict` writes the API's form of a choice among some of the tools.
pub(super) fn tool_choice(call: &ApiCall<'_>, restrict: impl Fn(&str, &[&str]) -> Json) -> Json {
    let (offered, mode) =
        (call.offered_tools(), if call.may_use(Extra::ForcedTool) { "required" } else { "auto" });
    match offered.len() {
        _ if call.tools().is_empty() => Json::Null,
        0 => json!("none"),
        all if all == call.tools().len() || mode == "auto" => json!(mode),
        _ => restrict(mode, &offered),
    }
}

/// Whether a schema is within the limits of strict mode. Past them it is still sent, as a hint.
pub(super) fn is_strict(schema: &StrictSchema) -> bool {
    let parts = parts(schema.json());
    let names = || {
        parts
            .iter()
            .filter_map(|(part, _)| part["properties"].as_object())
            .flat_map(|fields| fields.keys())
    };
    let values = || parts.iter().flat_map(|(part, _)| items(&part["enum"]));
    schema.is_exact()
        && parts.iter().all(|(part, depth)| *depth <= 10 || part.get("properties").is_none())
        && names().count() <= 5000
        && values().count() <= 1000
        && names()
            .map(String::len)
            .chain(values().map(|value| value.to_string().len()))
            .sum::<usize>()
            <= 120_000
}

/// From GPT-5.6, writing to the cache has a price, and the caller says where the prefix ends.
fn has_breakpoints(call: &ApiCall<'_>) -> bool {
    let version =
        call.model.strip_prefix("gpt-").and_then(|rest| rest.split('-').next()).unwrap_or_default();
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    call.may_use(Extra::CacheBreakpoint)
        && major
            .parse::<u8>()
            .ok()
            .zip(minor.parse::<u8>().ok())
            .is_some_and(|version| ((5, 6)..(20, 0)).contains(&version))
}

pub(super) fn prefix_block(call: &ApiCall<'_>, kind: &str) -> Json {
    let breakpoint = has_breakpoints(call).then(|| json!({"mode": "explicit"}));
    json!([object([
        ("type", json!(kind)),
        ("text", json!(call.request.prefix)),
        ("prompt_cache_breakpoint", json!(breakpoint))
    ])])
}

pub(super) fn cache_options(call: &ApiCall<'_>) -> Json {
    json!(has_breakpoints(call).then(|| json!({"mode": "explicit"})))
}
