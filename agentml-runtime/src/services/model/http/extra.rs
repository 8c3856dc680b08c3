//! The parts of a request that only some servers take, and which of them a refusal is about.

/// A part of a request that can be left out, or put another way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Extra {
    ForcedTool,
    Temperature,
    CacheBreakpoint,
    EncryptedReasoning,
    StreamUsage,
    OneCall,
    Strict,
    OutputSchema,
    /// The first of Chat's two names for the limit on tokens.
    LimitName,
    /// Room for more tokens than the oldest models can write.
    LongReply,
    /// Ollama's own choice of a context's size, which can be 4,096 tokens.
    DefaultContext,
    /// Reasoning by the name of its level, and not by a budget or a switch.
    ReasoningLevel,
    Reasoning,
}

const REASONING: &[&str] = &["reasoning", "effort", "think"];
const TOO_MANY_STATES: &str = "too many states";

/// What servers write when they refuse each extra. One that is less of a loss is given up sooner.
const SIGNS: [(Extra, &[&str]); 13] = [
    // Gemini may name no cause when it has too many tools to force one.
    (Extra::ForcedTool, &["tool_choice", "forced tool", "invalid argument", TOO_MANY_STATES]),
    (Extra::Temperature, &["temperature"]),
    (Extra::CacheBreakpoint, &["prompt_cache", "cache_control"]),
    (Extra::EncryptedReasoning, &["encrypted"]),
    (Extra::StreamUsage, &["stream_options"]),
    (Extra::OneCall, &["parallel_tool"]),
    (Extra::Strict, &["strict", "invalid schema", "too complex", "grammar is too large"]),
    (
        Extra::OutputSchema,
        &[
            "response_format",
            "json_schema",
            "jsonschema",
            ".format",
            "output format",
            "structured output",
            "too complex",
            "grammar is too large",
            TOO_MANY_STATES,
        ],
    ),
    (Extra::LimitName, &["max_completion_tokens"]),
    (Extra::LongReply, &["max_tokens"]),
    (Extra::DefaultContext, &["context"]),
    (Extra::ReasoningLevel, REASONING),
    (Extra::Reasoning, REASONING),
];

impl Extra {
    /// The extras that a refusal may be about. Those that its `param` names come first.
    pub(super) fn blamed(param: &str, message: &str) -> Vec<Self> {
        let named_in = |text: &str| {
            let text = text.to_lowercase();
            let signs = SIGNS.into_iter();
            signs.filter(move |(_, signs)| signs.iter().any(|sign| text.contains(sign)))
        };
        named_in(param).chain(named_in(message)).map(|(extra, _)| extra).collect()
    }

    /// Whether a refusal in these words holds for later requests. A reply that has no room beside one long
    /// prompt may have it beside the next.
    pub(super) fn stays_refused(self, words: &str) -> bool {
        self != Self::LongReply || !words.contains("context")
    }

    /// Whether a refusal holds for every request to the model. Ollama loads a model anew whenever the
    /// size of its context changes.
    pub(super) fn is_of_model(self) -> bool {
        matches!(self, Self::LimitName | Self::DefaultContext)
    }

    /// The attribute of `generate` that is not sent as it was written without this extra.
    pub(super) fn setting(self) -> Option<&'static str> {
        match self {
            Self::Temperature => Some("temperature"),
            Self::Reasoning | Self::ReasoningLevel => Some("reasoning"),
            _ => None,
        }
    }
}
