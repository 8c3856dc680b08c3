//! Gemini's `generateContent`.

use serde_json::{Value as Json, json};

use super::Offering;
use super::answer::{Answer, Stop, append};
use super::call::ApiCall;
use super::cloud::Method;
use super::effort::Effort;
use super::extra::Extra;
use super::json::{count, items, object, text};
use super::wire::{Wire, arguments_object, call_places, tool_call};
use crate::protocol::{
    ApiTurn, AssistantTurn, Attachment, AttachmentContent, ToolCall, ToolResult, Usage,
};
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

    fn path(&self, model: &str, method: Method) -> Vec<String> {
        let method = verb(method);
        vec![
            "v1beta".into(),
            "models".into(),
            format!("{}:{method}", model.trim_start_matches("models/")),
        ]
    }

    fn turns_field(&self) -> &'static str {
        "contents"
    }

    fn system_message(&self, _: &ApiCall<'_>) -> Option<Json> {
        None
    }

    fn encode(&self, turn: &ApiTurn<'_>, contents: &mut Vec<Json>) {
        let (role, parts) = match turn {
            ApiTurn::User(text, attachments) => {
                let text =
                    (!text.is_empty() || attachments.is_empty()).then(|| json!({"text": text}));
                ("user", attachments.iter().map(|own| attachment_part(own)).chain(text).collect())
            }
            ApiTurn::Assistant(turn) => ("model", model_parts(turn)),
            ApiTurn::Results(results) => ("user", results.iter().map(result_part).collect()),
        };
        contents.push(Json::from_iter([("role", json!(role)), ("parts", parts)]));
    }

    fn calls(&self, parts: &Json) -> Vec<ToolCall> {
        items(parts)
            .filter_map(|part| part.get("functionCall"))
            .map(|call| tool_call(&call["id"], &call["name"], &call["args"]))
            .collect()
    }

    fn rewrite_calls(&self, parts: &mut Json, calls: &[ToolCall]) {
        for (part, call) in
            call_places(Some(parts), |part| part.get("functionCall").is_some(), calls)
        {
            part["functionCall"] = function_call(call);
        }
    }

    fn needs_ids(&self) -> bool {
        false
    }

    fn takes(&self, attachment: &Attachment) -> bool {
        (attachment.is_image() && attachment.media_type != "image/gif") || attachment.is_pdf()
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let declarations = call.tools().iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters})
        });
        let calling = match &call.offered_tools()[..] {
            _ if call.is_turn() => json!({"mode": "AUTO"}),
            [] => json!({"mode": "NONE"}),
            _ if !call.may_use(Extra::ForcedTool) => json!({"mode": "AUTO"}),
            offered => json!({"mode": "ANY", "allowedFunctionNames": offered}),
        };
        // Gemini refuses tools beside a response schema.
        let has_tools = !call.tools().is_empty() && call.format().is_none();
        let thinking = match (call.effort(), call.may_use(Extra::ReasoningLevel)) {
            (None, _) => Json::Null,
            (Some(Effort::On), _) => json!({"thinkingBudget": -1}),
            (Some(Effort::Off), false) => json!({"thinkingLevel": "minimal"}),
            (Some(Effort::Level(level)), true) => json!({"thinkingLevel": level}),
            (Some(effort), _) => json!({"thinkingBudget": effort.budget()}),
        };
        let generation = object([
            ("responseMimeType", json!(call.format().map(|_| "application/json"))),
            ("responseJsonSchema", json!(call.format().map(|schema| schema.json()))),
            ("maxOutputTokens", json!(request.max_output_tokens)),
            ("temperature", json!(call.temperature())),
            ("thinkingConfig", thinking),
        ]);
        object([
            (
                "systemInstruction",
                json!(
                    (!request.prefix.is_empty())
                        .then(|| json!({"parts": [{"text": request.prefix}]}))
                ),
            ),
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

    fn read(&self, json: &Json, answer: &mut Answer) -> bool {
        let (candidate, usage) = (&json["candidates"][0], &json["usageMetadata"]);
        for part in items(&candidate["content"]["parts"]) {
            let is_thought = part["thought"] == true;
            match is_thought {
                true => answer.has_aside = true,
                false => answer.push(&part["text"]),
            }
            // A call that the model has only thought of is a draft.
            if !is_thought || part.get("functionCall").is_none() {
                append(&mut answer.turn, &json!([part]));
            }
        }
        answer.count(Usage::new(
            count(&usage["promptTokenCount"]),
            count(&usage["cachedContentTokenCount"]),
            count(&usage["candidatesTokenCount"])
                .saturating_add(count(&usage["thoughtsTokenCount"])),
        ));
        let is_blocked =
            !answer.is_streamed && json["promptFeedback"].is_object() && candidate.is_null();
        answer.end(match json["promptFeedback"]["blockReason"].as_str() {
            Some(reason) => Stop::Refused(reason.into()),
            None if is_blocked => Stop::Refused("the prompt was blocked".into()),
            None => stop(text(&candidate["finishReason"])),
        });
        ["candidates", "promptFeedback", "usageMetadata"].iter().any(|key| json.get(key).is_some())
    }
}

pub(super) fn verb(method: Method) -> &'static str {
    match method {
        Method::Generate => "generateContent",
        Method::Stream => "streamGenerateContent",
        Method::Embed => "embedContent",
    }
}

pub(super) fn stop(reason: &str) -> Stop {
    match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => Stop::Unfinished,
        "STOP" => Stop::Done,
        "MAX_TOKENS" | "CONTINUATION" => Stop::Truncated,
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" => {
            Stop::Malformed(reason.into())
        }
        "SAFETY"
        | "RECITATION"
        | "LANGUAGE"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "ESCALATION"
        | "PUP_LIMITED_DISABLED"
        | "MODEL_ARMOR"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION" => Stop::Refused(reason.into()),
        _ => Stop::unknown(reason),
    }
}

fn model_parts(turn: &AssistantTurn<'_>) -> Json {
    if let Some(parts) = turn.native.as_deref() {
        return parts.clone();
    }
    let text = turn.has_text().then(|| json!({"text": turn.text}));
    let calls = turn.calls.iter().enumerate().map(|(position, call)| {
        let signature = (position == 0).then_some(FOREIGN_SIGNATURE);
        object([("functionCall", function_call(call)), ("thoughtSignature", json!(signature))])
    });
    text.into_iter().chain(calls).collect()
}

fn function_call(call: &ToolCall) -> Json {
    object([("id", json!(call.id)), ("name", json!(call.name)), ("args", arguments_object(call))])
}

fn attachment_part(Attachment { media_type, content }: &Attachment) -> Json {
    match content {
        AttachmentContent::Data(data) => {
            json!({"inlineData": {"mimeType": media_type, "data": data}})
        }
        AttachmentContent::Url(url) => {
            json!({"fileData": {"mimeType": media_type, "fileUri": url}})
        }
    }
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
