//! Ollama's own chat API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::answer::{Answer, Stop, append_fields};
use super::call::ApiCall;
use super::chat::{Chat, assistant_message, rewrite_calls};
use super::cloud::Method;
use super::effort::Effort;
use super::extra::Extra;
use super::json::{count, object, text};
use super::wire::{Wire, arguments_object};
use crate::protocol::{ApiTurn, Attachment, AttachmentContent, ToolCall, ToolResult, Usage};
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

    fn encode(&self, turn: &ApiTurn<'_>, messages: &mut Vec<Json>) {
        match turn {
            ApiTurn::User(text, attachments) => {
                let images = attachments.iter().filter_map(|own| bytes_of(own)).collect();
                messages.push(object([
                    ("role", json!("user")),
                    ("content", json!(text)),
                    ("images", images),
                ]));
            }
            ApiTurn::Assistant(turn) => messages.push(assistant_message(turn, arguments_object)),
            ApiTurn::Results(results) => messages.extend(results.iter().map(result_message)),
        }
    }

    fn calls(&self, message: &Json) -> Vec<ToolCall> {
        Chat.calls(message)
    }

    fn rewrite_calls(&self, message: &mut Json, calls: &[ToolCall]) {
        rewrite_calls(message, calls, arguments_object);
    }

    fn needs_ids(&self) -> bool {
        false
    }

    fn takes(&self, attachment: &Attachment) -> bool {
        attachment.is_image() && bytes_of(attachment).is_some()
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        // With no way to forbid calls, a request for a summary has no tools.
        let is_for_summary = request.tools().is_some() && !call.is_turn();
        let tools = call.tools().iter().filter(|_| !is_for_summary).map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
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

fn bytes_of(attachment: &Attachment) -> Option<&str> {
    if let AttachmentContent::Data(data) = &attachment.content { Some(data) } else { None }
}

fn result_message(result: &ToolResult) -> Json {
    object([
        ("role", json!("tool")),
        ("tool_name", json!(result.tool)),
        ("tool_call_id", json!(result.call_id)),
        ("content", json!(result.content)),
    ])
}
