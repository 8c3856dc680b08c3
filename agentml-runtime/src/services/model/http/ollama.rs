//! Ollama's own chat API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::answer::{Answer, Stop, append_fields};
use super::call::ApiCall;
use super::chat::{Chat, assistant_message};
use super::cloud::Method;
use super::effort::Effort;
use super::extra::Extra;
use super::json::{count, object, text};
use super::wire::{Wire, arguments_object};
use crate::protocol::{ToolCall, ToolResult, Turn, Usage};
use crate::services::model::strict::Subset;

/// For a prompt that Ollama's own choice has no room for.
const WIDE_CONTEXT: u32 = 32_768;

pub(super) struct Ollama;

impl Wire for Ollama {
    fn provider(&self) -> &'static str {
        "ollama"
    }

    fn default_base(&self) -> &'static str {
        "http://localhost:11434"
    }

    /// `format` is no part of the prompt, so it can change without losing the cache.
    fn default_offering(&self) -> Offering {
        Offering::StateSchema
    }

    fn subset(&self) -> Subset {
        Subset::OpenAi
    }

    fn path(&self, _: &str, method: Method) -> Vec<String> {
        vec!["api".into(), if method == Method::Embed { "embed" } else { "chat" }.into()]
    }

    fn turns_field(&self) -> &'static str {
        "messages"
    }

    fn system_message(&self, call: &ApiCall<'_>) -> Option<Json> {
        Some(json!({"role": "system", "content": call.request.prefix}))
    }

    fn encode(&self, turn: &Turn<'_>, messages: &mut Vec<Json>) {
        match turn {
            Turn::User(text) => messages.push(json!({"role": "user", "content": text})),
            Turn::Assistant(turn) => messages.push(assistant_message(turn, arguments_object)),
            Turn::Results(results) => messages.extend(results.iter().map(result_message)),
        }
    }

    fn calls(&self, message: &Json) -> Vec<ToolCall> {
        Chat.calls(message)
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let tools = call.tools().iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description(), "parameters": tool.schema.json()});
            json!({"type": "function", "function": function})
        });
        let think = call.effort().map(|effort| match effort {
            Effort::Level(level) if call.may_use(Extra::ReasoningLevel) => json!(level),
            effort => json!(effort != Effort::Off),
        });
        let widened = (!call.may_use(Extra::DefaultContext)).then_some(WIDE_CONTEXT);
        object([
            ("model", json!(call.model)),
            ("tools", tools.collect()),
            ("format", json!(call.format().map(|schema| schema.json()))),
            (
                "options",
                object([
                    ("temperature", json!(call.temperature())),
                    ("num_ctx", json!(call.client.context_window.or(widened))),
                    ("num_predict", json!(request.max_output_tokens)),
                ]),
            ),
            ("think", json!(think)),
            ("stream", json!(call.is_streamed)),
            // Otherwise a prompt that is too long is cut without a word.
            ("truncate", json!(false)),
            ("shift", json!(false)),
        ])
    }

    fn read(&self, json: &Json, answer: &mut Answer) -> bool {
        let message = &json["message"];
        answer.push(&message["content"]);
        answer.has_aside |= !text(&message["thinking"]).is_empty();
        answer.turn["role"] = "assistant".into();
        append_fields(&mut answer.turn, message, &["content", "thinking", "tool_calls"]);
        answer.count(Usage::new(
            count(&json["prompt_eval_count"]),
            count(&json["prompt_eval_cached_count"]),
            count(&json["eval_count"]),
        ));
        // Ollama gives up on a model that repeats itself, and all that shows it is that `done` is false.
        answer.end(match (json["done"] == true, text(&json["done_reason"])) {
            (false, _) => Stop::Unfinished,
            (true, "" | "stop") => Stop::Done,
            (true, "length") => Stop::Truncated,
            (true, reason) => Stop::unknown(reason),
        });
        message.is_object()
    }
}

fn result_message(result: &ToolResult) -> Json {
    object([
        ("role", json!("tool")),
        ("tool_name", json!(result.tool)),
        ("tool_call_id", json!(result.call_id)),
        ("content", json!(result.content)),
    ])
}
