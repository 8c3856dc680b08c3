//! Anthropic's Messages API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::responses::of_type;
use super::wire::{
    Answer, ApiCall, Extra, Stop, Wire, arguments_object, count, failure, items, object, parts,
    text, tool_call,
};
use crate::protocol::{AssistantTurn, ToolCall, ToolResult, Turn, Usage};
use crate::services::model::StrictSchema;
use crate::services::model::strict::Subset;

pub(super) const VERSION: (&str, &str) = ("anthropic-version", "2026-10-21");
/// The API demands a limit, and has no default of its own.
const DEFAULT_MAX_TOKENS: u32 = 4096;

pub(super) struct Anthropic;

/// What is left of one request's limits on strict schemas.
struct Allowance {
    schemas: usize,
    optional: usize,
    unions: usize,
}

impl Allowance {
    fn admits(&mut self, schema: &StrictSchema) -> bool {
        let parts = parts(schema.json());
        let optional = |part: &Json| {
            part["properties"].as_object().map_or(0, |fields| fields.len())
                - items(&part["required"]).count()
        };
        let optional: usize = parts.iter().map(|(part, _)| optional(part)).sum();
        let unions = parts
            .iter()
            .filter(|(part, _)| part.get("anyOf").is_some() || part["type"].is_array())
            .count();
        let fits = schema.is_exact()
            && self.schemas > 0
            && optional <= self.optional
            && unions <= self.unions;
        if fits {
            *self = Self {
                schemas: self.schemas - 1,
                optional: self.optional - optional,
                unions: self.unions - unions,
            };
        }
        fits
    }
}

impl Wire for Anthropic {
    fn provider(&self) -> &'static str {
        "anthropic"
    }

    fn default_base(&self) -> &'static str {
        "https://api.anthropic.com"
    }

    fn default_offering(&self) -> Offering {
        Offering::Tools
    }

    fn subset(&self) -> Subset {
        Subset::Anthropic
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn path(&self, _: &ApiCall<'_>) -> Vec<String> {
        vec!["v1".into(), "messages".into()]
    }

    fn turns_field(&self) -> &'static str {
        "messages"
    }

    fn system_message(&self, _: &ApiCall<'_>) -> Option<Json> {
        None
    }

    fn encode(&self, turn: &Turn<'_>, messages: &mut Vec<Json>) {
        let (role, content) = match turn {
            Turn::User(text) => ("user", json!(text)),
            Turn::Assistant(turn) => ("assistant", assistant_content(turn)),
            Turn::Results(results) => ("user", results.iter().map(result_block).collect()),
        };
        messages.push(Json::from_iter([("role", json!(role)), ("content", content)]));
    }

    fn calls(&self, content: &Json) -> Vec<ToolCall> {
        of_type(content, "tool_use")
            .map(|block| tool_call(&block["id"], &block["name"], &block["input"]))
            .collect()
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let mut allowance = Allowance { schemas: 20, optional: 24, unions: 16 };
        let tools = call.tools().iter().map(|tool| {
            let strict = allowance.admits(&tool.schema).then_some(true);
            object([
                ("name", json!(tool.name)),
                ("description", json!(tool.description())),
                ("input_schema", tool.schema.json().clone()),
                ("strict", json!(strict)),
            ])
        });
        let tools: Json = tools.collect();
        // There is no list of allowed tools, so one that is not offered is left to repair.
        let choice = match call.offered_tools()[..] {
            _ if call.tools().is_empty() => Json::Null,
            [] => json!({"type": "none"}),
            _ if !call.may_use(Extra::ForcedTool) => {
                json!({"type": "auto", "disable_parallel_tool_use": true})
            }
            [only] if call.tools().len() > 1 => {
                json!({"type": "tool", "name": only, "disable_parallel_tool_use": true})
            }
            _ => json!({"type": "any", "disable_parallel_tool_use": true}),
        };
        let format = call
            .format()
            .filter(|schema| allowance.admits(schema))
            .map(|schema| json!({"type": "json_schema", "schema": schema.json()}));
        object([
            ("model", json!(call.model)),
            ("max_tokens", json!(request.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS))),
            ("tools", tools),
            ("tool_choice", choice),
            (
                "system",
                json!([{"type": "text", "text": request.prefix, "cache_control": {"type": "ephemeral"}}]),
            ),
            (
                "output_config",
                object([("format", json!(format)), ("effort", json!(request.reasoning))]),
            ),
            ("temperature", json!(call.temperature())),
            ("stream", json!(call.is_streamed.then_some(true))),
        ])
    }

    fn read(&self, response: &Json) -> Option<Answer> {
        let content = response.get("content").or(response.get("error").map(|_| &Json::Null))?;
        Some(Answer {
            text: of_type(content, "text").map(|block| text(&block["text"])).collect(),
            turn: content.clone(),
            usage: usage(&response["usage"]),
            stop: failure(response).unwrap_or(stop(&response["stop_reason"])),
        })
    }

    fn read_event(&self, event: &Json) -> Answer {
        let nothing = Answer::default();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => Answer { usage: usage(&event["message"]["usage"]), ..nothing },
            "content_block_delta" => Answer { text: text(&event["delta"]["text"]), ..nothing },
            "message_delta" => Answer {
                usage: usage(&event["usage"]),
                stop: stop(&event["delta"]["stop_reason"]),
                ..nothing
            },
            _ => Answer { stop: failure(event).unwrap_or_default(), ..nothing },
        }
    }
}

fn assistant_content(turn: &AssistantTurn<'_>) -> Json {
    if let Some(content) = turn.native {
        return content.clone();
    }
    if turn.calls.is_empty() {
        return json!(turn.text);
    }
    let text = turn.has_text().then(|| json!({"type": "text", "text": turn.text}));
    let calls = turn.calls.iter().map(|call| {
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
    });
    text.into_iter().chain(calls).collect()
}

fn result_block(result: &ToolResult) -> Json {
    let ToolResult { call_id, is_error, content, .. } = result;
    json!({"type": "tool_result", "tool_use_id": call_id, "is_error": is_error, "content": content})
}

fn stop(reason: &Json) -> Stop {
    match reason.as_str() {
        Some("refusal") => Stop::Refused("no reason was given".into()),
        Some("max_tokens" | "model_context_window_exceeded") => Stop::Truncated,
        Some(reason @ "schema_enforcement_failed") => Stop::Malformed(reason.into()),
        _ => Stop::Done,
    }
}

/// Here `input_tokens` leaves out whatever touched the cache.
fn usage(usage: &Json) -> Usage {
    let (cached, cache_written) =
        (count(&usage["cache_read_input_tokens"]), count(&usage["cache_creation_input_tokens"]));
    let input = count(&usage["input_tokens"]).saturating_add(cached).saturating_add(cache_written);
    Usage { input, cached, cache_written, output: count(&usage["output_tokens"]) }
}
