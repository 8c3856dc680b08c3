//! OpenAI's Responses API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::answer::{Answer, Stop};
use super::call::ApiCall;
use super::chat::{
    BASE, Chat, PDF_NAME, cache_options, effort, is_strict, parallel_calls, prefix_block,
    read_usage, tool_choice, user_message,
};
use super::cloud::Method;
use super::extra::Extra;
use super::json::{items, object, of_type, text};
use super::wire::{Wire, arguments_text, call_places, tool_call, url_of, user_content};
use crate::protocol::{
    ApiTurn, AssistantTurn, Attachment, AttachmentContent, ToolCall, ToolResult,
};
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

    fn path(&self, model: &str, method: Method) -> Vec<String> {
        if method == Method::Embed { Chat.path(model, method) } else { vec!["responses".into()] }
    }

    fn turns_field(&self) -> &'static str {
        "input"
    }

    fn system_message(&self, call: &ApiCall<'_>) -> Option<Json> {
        Some(json!({"role": "system", "content": prefix_block(call, "input_text")}))
    }

    fn encode(&self, turn: &ApiTurn<'_>, input: &mut Vec<Json>) {
        match turn {
            ApiTurn::User(text, attachments) => {
                input.push(user_message(user_content(
                    text,
                    attachments,
                    "input_text",
                    attachment_part,
                )));
            }
            ApiTurn::Assistant(turn) => input.extend(output_items(turn)),
            ApiTurn::Results(results) => input.extend(results.iter().map(result_item)),
        }
    }

    fn calls(&self, output: &Json) -> Vec<ToolCall> {
        of_type(output, "function_call")
            .map(|item| tool_call(&item["call_id"], &item["name"], &item["arguments"]))
            .collect()
    }

    fn rewrite_calls(&self, output: &mut Json, calls: &[ToolCall]) {
        for (item, call) in call_places(Some(output), |item| item["type"] == "function_call", calls)
        {
            item["call_id"] = json!(call.id);
            item["name"] = json!(call.name);
            item["arguments"] = arguments_text(call).into();
        }
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let tools = call.tools().iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": tool.strict_schema().is_some_and(|schema| is_strict(call, schema))})
        });
        let choice = tool_choice(call, |mode, names| {
            let tools: Vec<_> =
                names.iter().map(|name| json!({"type": "function", "name": name})).collect();
            json!({"type": "allowed_tools", "mode": mode, "tools": tools})
        });
        let format = call.format().map(|schema| {
            json!({"format": {"type": "json_schema", "name": "reply", "strict": is_strict(call, schema), "schema": schema.json()}})
        });
        object([
            ("model", json!(call.model)),
            ("tools", tools.collect()),
            ("tool_choice", choice),
            ("parallel_tool_calls", parallel_calls(call)),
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
            ("reasoning", object([("effort", effort(call))])),
            ("stream", json!(call.is_streamed.then_some(true))),
        ])
    }

    fn read(&self, json: &Json, answer: &mut Answer) -> bool {
        match text(&json["type"]).trim_start_matches("response.") {
            "output_item.added" => answer.is_in_aside = !is_answer(&json["item"]),
            "output_text.delta" if !answer.is_in_aside => answer.push(&json["delta"]),
            status @ ("completed" | "incomplete" | "failed") => {
                read_response(&json["response"], status, answer);
            }
            "error" => answer.end(Stop::Failed(json.clone())),
            _ if json["output"].is_array() => read_response(json, "completed", answer),
            _ => return false,
        }
        true
    }
}

/// Newer models label each message, and only one label marks the answer.
fn is_answer(item: &Json) -> bool {
    item["type"] == "message" && matches!(text(&item["phase"]), "" | "final_answer")
}

/// `status` stands where the response has none.
fn read_response(response: &Json, status: &str, answer: &mut Answer) {
    let output = &response["output"];
    let has_final = items(output).any(|item| item["phase"] == "final_answer");
    let (mut said, mut has_text) = (String::new(), false);
    for message in of_type(output, "message") {
        let counts = is_answer(message) && has_final != text(&message["phase"]).is_empty();
        for part in of_type(&message["content"], "output_text").map(|part| text(&part["text"])) {
            has_text |= !part.is_empty();
            said.extend(counts.then_some(part));
        }
    }
    // Some servers do not repeat at the end what they have streamed.
    if has_text || !answer.is_streamed {
        (answer.text, answer.turn) = (said, output.clone());
    } else if of_type(output, "function_call").next().is_some() {
        answer.turn = output.clone();
    }
    answer.has_aside = items(output).any(|item| !is_answer(item));
    answer.count(read_usage(
        &response["usage"],
        ["input_tokens", "input_tokens_details", "output_tokens"],
    ));

    answer.note_error(response);
    let parts = of_type(output, "message").flat_map(|it| of_type(&it["content"], "refusal"));
    for refusal in parts {
        answer.end(Stop::Refused(text(&refusal["refusal"]).into()));
    }
    let status = response["status"].as_str().unwrap_or(status);
    answer.end(match (status, text(&response["incomplete_details"]["reason"])) {
        (_, "content_filter") => Stop::filtered(),
        ("incomplete", "") | (_, "max_output_tokens" | "max_tokens") => Stop::Truncated,
        ("completed", "") if items(output).any(|it| it["status"] == "incomplete") => {
            Stop::Truncated
        }
        ("completed", "")
            if !answer.is_streamed && items(output).any(|it| it["status"] == "in_progress") =>
        {
            Stop::Unfinished
        }
        ("completed", "") => Stop::Done,
        (reason, "") | (_, reason) => Stop::unknown(reason),
    });
}

fn output_items(turn: &AssistantTurn<'_>) -> Vec<Json> {
    if let Some(output) = turn.native.as_deref() {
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

fn attachment_part(attachment: &Attachment) -> Json {
    let url = url_of(attachment);
    match attachment.content {
        _ if attachment.is_image() => {
            json!({"type": "input_image", "image_url": url, "detail": "auto"})
        }
        AttachmentContent::Data(_) => {
            json!({"type": "input_file", "filename": PDF_NAME, "file_data": url})
        }
        AttachmentContent::Url(_) => json!({"type": "input_file", "file_url": url}),
    }
}

fn result_item(result: &ToolResult) -> Json {
    json!({"type": "function_call_output", "call_id": result.call_id, "output": result.content})
}
