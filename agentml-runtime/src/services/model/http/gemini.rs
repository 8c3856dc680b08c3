//! Gemini's `generateContent`.

use serde_json::{Value as Json, json};

use super::Offering;
use super::wire::{Answer, Call, Extra, Stop, Wire, count, failure, items, object, text};
use crate::protocol::Usage;
use crate::services::model::strict::Subset;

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

    fn path(&self, call: &Call<'_>) -> Vec<String> {
        let method = if call.is_streamed { "streamGenerateContent" } else { "generateContent" };
        vec![
            "v1beta".into(),
            "models".into(),
            format!("{}:{method}", call.model.trim_start_matches("models/")),
        ]
    }

    fn turns(&self, call: &Call<'_>) -> (&'static str, Vec<Json>) {
        let request = call.request;
        let mut contents = vec![json!({"role": "user", "parts": [{"text": request.question()}]})];
        for repair in &request.repairs {
            // The parts go back as they came, each with its `thoughtSignature`.
            let parts =
                call.native(repair).cloned().unwrap_or_else(|| json!([{"text": repair.reply}]));
            let answer = |it: &Json| {
                let response = json!({"error": repair.instruction()});
                json!({"functionResponse": object([("id", it["id"].clone()), ("name", it["name"].clone()), ("response", response)])})
            };
            let mut answers: Vec<_> =
                items(&parts).filter_map(|part| part.get("functionCall")).map(answer).collect();
            answers.extend(answers.is_empty().then(|| json!({"text": repair.instruction()})));
            contents.extend([
                json!({"role": "model", "parts": parts}),
                json!({"role": "user", "parts": answers}),
            ]);
        }
        ("contents", contents)
    }

    fn settings(&self, call: &Call<'_>) -> Json {
        let request = call.request;
        let declarations = call.tools().iter().map(|it| json!({"name": it.name, "description": it.description(), "parametersJsonSchema": it.schema.json()}));
        let calling = match &call.offered_tools()[..] {
            [] => json!({"mode": "NONE"}),
            _ if !call.may_use(Extra::ForcedTool) => json!({"mode": "AUTO"}),
            offered => json!({"mode": "ANY", "allowedFunctionNames": offered}),
        };
        // Gemini refuses tools beside a response schema.
        let has_tools = !call.tools().is_empty() && call.format().is_none();
        let generation = object([
            ("responseMimeType", json!(call.format().map(|_| "application/json"))),
            ("responseJsonSchema", json!(call.format().map(|it| it.json()))),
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
            tool_call: items(parts)
                .find_map(|part| part.get("functionCall"))
                .map(|it| (text(&it["name"]), it["args"].clone())),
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
