//! Ollama's own chat API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::wire::{Answer, Call, Stop, Wire, count, failure, items, object, text};
use crate::protocol::Usage;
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

    fn path(&self, _: &Call<'_>) -> Vec<String> {
        vec!["api".into(), "chat".into()]
    }

    fn turns(&self, call: &Call<'_>) -> (&'static str, Vec<Json>) {
        let request = call.request;
        let mut messages = vec![
            json!({"role": "system", "content": request.prefix}),
            json!({"role": "user", "content": request.question()}),
        ];
        for repair in &request.repairs {
            let turn = call
                .native(repair)
                .cloned()
                .unwrap_or_else(|| json!({"role": "assistant", "content": repair.reply}));
            let answer = |it: &Json| {
                object([
                    ("role", json!("tool")),
                    ("tool_name", it["function"]["name"].clone()),
                    ("tool_call_id", it["id"].clone()),
                    ("content", json!(repair.instruction())),
                ])
            };
            let mut answers: Vec<_> = items(&turn["tool_calls"]).map(answer).collect();
            answers.extend(
                answers
                    .is_empty()
                    .then(|| json!({"role": "user", "content": repair.instruction()})),
            );
            messages.push(turn);
            messages.extend(answers);
        }
        ("messages", messages)
    }

    fn settings(&self, call: &Call<'_>) -> Json {
        let request = call.request;
        let tools = call.tools().iter().map(|it| json!({"type": "function", "function": {"name": it.name, "description": it.description(), "parameters": it.schema.json()}}));
        object([
            ("model", json!(call.model)),
            ("tools", tools.collect()),
            ("format", json!(call.format().map(|it| it.json()))),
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
            tool_call: message["tool_calls"][0]
                .get("function")
                .map(|it| (text(&it["name"]), it["arguments"].clone())),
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
