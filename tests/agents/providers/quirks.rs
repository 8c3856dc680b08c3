//! What particular models refuse, in their servers' words. The loopback server goes by the model's name.

use agentml_runtime::model::Api;
use agentml_runtime::serde_json::{Value, json};

use super::rules;

/// The status and the body of the refusal, if there is one.
pub(super) fn refusal(api: Api, model: &str, body: &Value) -> Option<(u16, Value)> {
    let has = |pointer| body.pointer(pointer).is_some();
    let effort = body.pointer("/reasoning/effort").or(body.get("reasoning_effort"));
    let is_forced = body.pointer("/toolConfig/functionCallingConfig/mode") == Some(&json!("ANY"));
    let message = match model {
        "mistral" if has("/max_completion_tokens") => {
            let fault =
                json!({"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]});
            return Some((422, json!({"message": {"detail": [fault]}})));
        }
        "gpt-5.1" if has("/max_tokens") => {
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        }
        "gpt-5.1" if has("/temperature") && effort.is_some_and(|it| it != "none") => {
            "Unsupported parameter: 'temperature' is not supported with this model."
        }
        "gpt-4o" if effort.is_some() => {
            "Unsupported parameter: 'reasoning.effort' is not supported with this model."
        }
        "claude-haiku-4-5" if has("/output_config/effort") => {
            "This model does not support the effort parameter."
        }
        "claude-haiku-4-5" if body["thinking"]["type"] == "adaptive" => {
            "adaptive thinking is not supported on this model"
        }
        "claude-3-haiku" if body["max_tokens"].as_u64() > Some(4096) => {
            "max_tokens: 32000 > 4096, which is the maximum allowed number of output tokens"
        }
        "gemini-2.5-flash" if has("/generationConfig/thinkingConfig/thinkingLevel") => {
            "Thinking level is not supported for this model."
        }
        "gemini-small" if is_forced || rules::format(api, body).is_some() => {
            "The specified schema produces a constraint that has too many states for serving."
        }
        "qwen3" if body["think"].is_string() => {
            "think value \"high\" is not supported for this model"
        }
        _ if api == Api::Ollama && is_past_the_context(body) => {
            "the input length exceeds the context length"
        }
        _ => return None,
    };
    let error = if api == Api::Ollama { json!(message) } else { json!({"message": message}) };
    Some((400, json!({"error": error})))
}

/// At four bytes to a token.
fn is_past_the_context(body: &Value) -> bool {
    let context = body["options"]["num_ctx"].as_u64().unwrap_or(4096);
    body["messages"].to_string().len() as u64 > 4 * context
}
