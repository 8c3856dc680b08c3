//! Gemini's `generateContent`.

use serde_json::{Value as Json, json};

use super::Offering;
use super::wire::{
    Answer, ApiCall, Extra, Stop, Wire, arguments_object, count, failure, items, object, text,
    tool_call,
};
use crate::protocol::{AssistantTurn, ToolCall, ToolResult, Turn, Usage};
use crate::services::model::strict::Subset;

/// Gemini demands a signature on a turn's first call, and takes this one for a call that it did not make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

impl Wire for Gemini {
    fn provider(&self) -> &'static str {
        "gcp.gemini"
    }

    fn default_base(&self) -> &'static str {
        "https://generativelanguage.googleapis.com"
    }

    fn default_offering(&self) -> Offering {
        Offering::Tools
    }

    fn subset(&self) -> Subset {
        Subset::Gemini
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-goog-api-key")
    }

    fn path(&self, call: &ApiCall<'_>) -> Vec<String> {
        let method = if call.is_streamed { "streamGenerateContent" } else { "generateContent" };
        vec![
            "v1beta".into(),
            "models".into(),
            format!("{}:{method}", call.model.trim_start_matches("models/")),
        ]
    }

    fn turns_field(&self) -> &'static str {
        "contents"
    }

    fn system_message(&self, _: &ApiCall<'_>) -> Option<Json> {
        None
    }

    fn encode(&self, turn: &Turn<'_>, contents: &mut Vec<Json>) {
        let (role, parts) = match turn {
            Turn::User(text) => ("user", json!([{"text": text}])),
            Turn::Assistant(turn) => ("model", model_parts(turn)),
            Turn::Results(results) => ("user", results.iter().map(result_part).collect()),
        };
        contents.push(Json::from_iter([("role", json!(role)), ("parts", parts)]));
    }

    fn calls(&self, parts: &Json) -> Vec<ToolCall> {
        items(parts)
            .filter_map(|part| part.get("functionCall"))
            .map(|call| tool_call(&call["id"], &call["name"], &call["args"]))
            .collect()
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let declarations = call.tools().iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description(), "parametersJsonSchema": tool.schema.json()})
        });
        let calling = match &call.offered_tools()[..] {
            [] => json!({"mode": "NONE"}),
            _ if !call.may_use(Extra::ForcedTool) => json!({"mode": "AUTO"}),
            offered => json!({"mode": "ANY", "allowedFunctionNames": offered}),
        };
        // Gemini refuses tools beside a response schema.
        let has_tools = !call.tools().is_empty() && call.format().is_none();
        let generation = object([
            ("responseMimeType", json!(call.format().map(|_| "application/json"))),
            ("responseJsonSchema", json!(call.format().map(|schema| schema.json()))),
            ("maxOutputTokens", json!(request.max_output_tokens)),
            ("temperature", json!(call.temperature())),
            ("thinkingConfig", object([("thinkingLevel", json!(request.reasoning))])),
        ]);
        object([
            ("systemInstruction", json!({"parts": [{"text": request.prefix}]})),
            (
                "tools",
                json!(
                    has_tools
                        .then(|| json!([{"functionDeclarations": declarations.collect::<Json>()}]))
                ),
            ),
            ("toolConfig", json!(has_tools.then(|| json!({"functionCallingConfig": calling})))),
            ("generationConfig", generation),
        ])
    }

    fn read(&self, response: &Json) -> Option<Answer> {
        ["candidates", "promptFeedback", "usageMetadata", "error"]
            .iter()
            .find_map(|key| response.get(key))?;
        let answer = self.read_event(response);
        let is_blocked =
            response.get("promptFeedback").is_some() && response["candidates"][0].is_null();
        let stop = match answer.stop {
            Stop::Unfinished if is_blocked => Stop::Refused("the prompt was blocked".into()),
            Stop::Unfinished => Stop::Done,
            stop => stop,
        };
        Some(Answer { stop, ..answer })
    }

    fn read_event(&self, event: &Json) -> Answer {
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        let parts = &candidate["content"]["parts"];
        let stop = match (
            event["promptFeedback"]["blockReason"].as_str(),
            candidate["finishReason"].as_str(),
        ) {
            (Some(reason), _) => Stop::Refused(reason.into()),
            (_, None) => Stop::Unfinished,
            (_, Some("STOP")) => Stop::Done,
            (_, Some("MAX_TOKENS")) => Stop::Truncated,
            (
                _,
                Some(
                    reason @ ("MALFORMED_FUNCTION_CALL"
                    | "MALFORMED_RESPONSE"
                    | "UNEXPECTED_TOOL_CALL"),
                ),
            ) => Stop::Malformed(reason.into()),
            (_, Some(reason @ ("MISSING_THOUGHT_SIGNATURE" | "OTHER"))) => {
                Stop::Failed(reason.into())
            }
            (_, Some(reason)) => Stop::Refused(reason.into()),
        };
        let output = count(&usage["candidatesTokenCount"])
            .saturating_add(count(&usage["thoughtsTokenCount"]));
        Answer {
            text: items(parts)
                .filter(|part| part["thought"] != true)
                .map(|part| text(&part["text"]))
                .collect(),
            turn: parts.clone(),
            usage: Usage::new(
                count(&usage["promptTokenCount"]),
                count(&usage["cachedContentTokenCount"]),
                output,
            ),
            stop: failure(event).unwrap_or(stop),
        }
    }
}

fn model_parts(turn: &AssistantTurn<'_>) -> Json {
    if let Some(parts) = turn.native {
        return parts.clone();
    }
    let text = turn.has_text().then(|| json!({"text": turn.text}));
    let calls = turn.calls.iter().enumerate().map(|(position, call)| {
        let call = object([
            ("id", json!(call.id)),
            ("name", json!(call.name)),
            ("args", arguments_object(call)),
        ]);
        let signature = (position == 0).then_some(FOREIGN_SIGNATURE);
        object([("functionCall", call), ("thoughtSignature", json!(signature))])
    });
    text.into_iter().chain(calls).collect()
}

fn result_part(result: &ToolResult) -> Json {
    let key = if result.is_error { "error" } else { "output" };
    let response = object([
        ("id", json!(result.call_id)),
        ("name", json!(result.tool)),
        ("response", json!({key: result.content})),
    ]);
    json!({"functionResponse": response})
}
