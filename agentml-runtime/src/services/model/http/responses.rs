//! OpenAI's Responses API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::chat::{BASE, cache_options, is_strict, prefix_block, read_usage, tool_choice};
use super::wire::{
    Answer, ApiCall, Extra, Stop, Wire, arguments_text, failure, items, object, text, tool_call,
};
use crate::protocol::{AssistantTurn, ToolCall, ToolResult, Turn};
use crate::services::model::strict::Subset;

pub(super) struct Responses;

impl Wire for Responses {
    fn provider(&self) -> &'static str {
        "openai"
    }

    fn default_base(&self) -> &'static str {
        BASE
    }

    fn default_offering(&self) -> Offering {
        Offering::Tools
    }

    fn subset(&self) -> Subset {
        Subset::OpenAi
    }

    fn path(&self, _: &ApiCall<'_>) -> Vec<String> {
        vec!["responses".into()]
    }

    fn turns_field(&self) -> &'static str {
        "input"
    }

    fn system_message(&self, call: &ApiCall<'_>) -> Option<Json> {
        Some(json!({"role": "system", "content": prefix_block(call, "input_text")}))
    }

    fn encode(&self, turn: &Turn<'_>, input: &mut Vec<Json>) {
        match turn {
            Turn::User(text) => input.push(json!({"role": "user", "content": text})),
            Turn::Assistant(turn) => input.extend(output_items(turn)),
            Turn::Results(results) => input.extend(results.iter().map(result_item)),
        }
    }

    fn calls(&self, output: &Json) -> Vec<ToolCall> {
        of_type(output, "function_call")
            .map(|item| tool_call(&item["call_id"], &item["name"], &item["arguments"]))
            .collect()
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let tools = call.tools().iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description(), "parameters": tool.schema.json(), "strict": is_strict(&tool.schema)})
        });
        let choice = tool_choice(call, |mode, names| {
            let tools: Vec<_> =
                names.iter().map(|name| json!({"type": "function", "name": name})).collect();
            json!({"type": "allowed_tools", "mode": mode, "tools": tools})
        });
        let format = call.format().map(|schema| {
            json!({"format": {"type": "json_schema", "name": "reply", "strict": is_strict(schema), "schema": schema.json()}})
        });
        object([
            ("model", json!(call.model)),
            ("tools", tools.collect()),
            ("tool_choice", choice),
            ("parallel_tool_calls", json!((!call.tools().is_empty()).then_some(false))),
            ("text", json!(format)),
            ("prompt_cache_options", cache_options(call)),
            // Nothing is kept at OpenAI, so a repair must bring the reasoning back itself.
            ("store", json!(false)),
            (
                "include",
                json!(
                    call.may_use(Extra::EncryptedReasoning)
                        .then_some(["reasoning.encrypted_content"])
                ),
            ),
            ("max_output_tokens", json!(request.max_output_tokens)),
            ("temperature", json!(call.temperature())),
            ("reasoning", object([("effort", json!(request.reasoning))])),
            ("stream", json!(call.is_streamed.then_some(true))),
        ])
    }

    fn read(&self, response: &Json) -> Option<Answer> {
        let output = response.get("output").or(response.get("error").map(|_| &Json::Null))?;
        let content = |kind| {
            of_type(output, "message").flat_map(move |message| of_type(&message["content"], kind))
        };
        let stop = match (
            content("refusal").next(),
            response["status"].as_str(),
            response["incomplete_details"]["reason"].as_str(),
        ) {
            (Some(refusal), ..) => Stop::Refused(text(&refusal["refusal"])),
            (_, _, Some("content_filter")) => {
                Stop::Refused("a content filter stopped the reply".into())
            }
            (_, Some("incomplete"), _) => Stop::Truncated,
            (_, Some(status @ ("failed" | "cancelled")), _) => Stop::Failed(status.into()),
            _ => Stop::Done,
        };
        let usage = &response["usage"];
        Some(Answer {
            text: content("output_text").map(|part| text(&part["text"])).collect(),
            turn: output.clone(),
            usage: read_usage(
                &usage["input_tokens"],
                &usage["input_tokens_details"],
                &usage["output_tokens"],
            ),
            stop: failure(response).unwrap_or(stop),
        })
    }

    fn read_event(&self, event: &Json) -> Answer {
        let ended = |stop| Answer { stop, ..Answer::default() };
        match event["type"].as_str().unwrap_or_default() {
            "response.output_text.delta" => {
                Answer { text: text(&event["delta"]), ..Answer::default() }
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                let otherwise = if event["type"] == "response.completed" {
                    Stop::Done
                } else {
                    Stop::Failed(text(&event["type"]))
                };
                self.read(&event["response"])
                    .map_or(ended(otherwise), |whole| Answer { text: String::new(), ..whole })
            }
            "error" => ended(failure(event).unwrap_or(Stop::Failed(text(&event["message"])))),
            _ => ended(failure(event).unwrap_or_default()),
        }
    }
}

fn output_items(turn: &AssistantTurn<'_>) -> Vec<Json> {
    if let Some(output) = turn.native {
        return items(output).cloned().collect();
    }
    let message = turn.has_text().then(|| {
        let content = json!([{"type": "output_text", "text": turn.text}]);
        json!({"type": "message", "role": "assistant", "content": content})
    });
    let calls = turn.calls.iter().map(|call| {
        let arguments = arguments_text(call);
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
    });
    message.into_iter().chain(calls).collect()
}

fn result_item(result: &ToolResult) -> Json {
    json!({"type": "function_call_output", "call_id": result.call_id, "output": result.content})
}

pub(super) fn of_type<'a>(list: &'a Json, kind: &'a str) -> impl Iterator<Item = &'a Json> {
    items(list).filter(move |item| item["type"] == kind)
}
