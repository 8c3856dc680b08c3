//! The parts of JSON Schema that each provider enforces.

use serde_json::Value as Json;

const FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) enum Subset {
    /// Also what llama.cpp, Ollama and the embedded model are given.
    OpenAi,
    Anthropic,
    Gemini,
}

impl Subset {
    pub(super) fn keeps(self, keyword: &str, value: &Json) -> bool {
        match (keyword, self) {
            ("type" | "enum", _) => true,
            ("format", _) => value.as_str().is_some_and(|format| FORMATS.contains(&format)),
            ("pattern", Self::OpenAi | Self::Anthropic) => value.as_str().is_some_and(is_portable),
            ("minItems", Self::Anthropic) => value.as_u64().is_some_and(|count| count <= 1),
            ("minimum" | "maximum" | "minItems" | "maxItems", Self::OpenAi | Self::Gemini) => true,
            ("multipleOf" | "exclusiveMinimum" | "exclusiveMaximum", Self::OpenAi) => {
                value.is_number()
            }
            _ => false,
        }
    }

    /// Whether every field must be required, so that an optional one is written as nullable.
    pub(super) fn requires_all(self) -> bool {
        self == Self::OpenAi
    }

    pub(super) fn lists(self, value: &Json) -> bool {
        match value {
            Json::String(_) | Json::Number(_) => true,
            Json::Bool(_) => self != Self::Gemini,
            Json::Null | Json::Array(_) | Json::Object(_) => false,
        }
    }
}

/// llama.cpp refuses a pattern without anchors, and drops the whole schema over an escape like `\d`.
fn is_portable(pattern: &str) -> bool {
    let inner = pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
    inner.is_some_and(|inner| {
        !inner.contains(['\\', '$'])
            && !inner.contains("(?")
            && !inner.replace("[^", "").contains('^')
    })
}
