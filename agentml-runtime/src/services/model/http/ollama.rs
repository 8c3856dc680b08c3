//! Ollama's own chat API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::chat::{Chat, assistant_message};
use super::wire::{Answer, ApiCall, Stop, Wire, arguments_object, count, failure, object, text};
use crate::protocol::{ToolCall, ToolResult, Turn, Usage};
use crate::services::model::strict::Subset;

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

    fn path(&self, _: &ApiCall<'_>) -> Vec<String> {
        vec!["api".into(), "chat".into()]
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
        object([
            ("model", json!(call.model)),
            ("tools", tools.collect()),
            ("format", json!(call.format().map(|schema| schema.json()))),
            (
                "options",
                object([
                    ("temperature", json!(call.temperature())),
                    ("num_predict", json!(request.max_output_tokens)),
                ]),
            ),
            ("think", json!(request.reasoning)),
            ("stream", json!(call.is_streamed)),
            // Otherwise a prompt that is too long is cut without a word.
            ("truncate", json!(false)),
            ("shift", json!(false)),
        ])
    }

    fn read(&self, response: &Json) -> Option<Answer> {
        response.get("message").or(response.get("error"))?;
        let answer = self.read_event(response);
        Some(Answer {
            stop: if answer.stop == Stop::Unfinished { Stop::Done } else { answer.stop },
            ..answer
        })
    }

    fn read_event(&self, event: &Json) -> Answer {
        let message = &event["message"];
        let stop = match event["done"] == true {
            true if event["done_reason"] == "length" => Stop::Truncated,
            true => Stop::Done,
            false => Stop::Unfinished,
        };
        Answer {
            text: text(&message["content"]),
            turn: message.clone(),
            usage: Usage::new(
                count(&event["prompt_eval_count"]),
                count(&event["prompt_eval_cached_count"]),
                count(&event["eval_count"]),
            ),
            stop: failure(event).unwrap_or(stop),
        }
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
