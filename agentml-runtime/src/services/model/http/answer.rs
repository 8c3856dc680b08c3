//! What a server has said so far. A whole response and the events of a stream add up to the same thing.

use serde_json::Value as Json;

use crate::protocol::Usage;

/// Why a model stopped.
#[derive(Default)]
pub(super) enum Stop {
    /// The server has not said that the reply is over.
    #[default]
    Unfinished,
    Done,
    /// The server could not make a valid tool call or value of what the model wrote.
    Malformed(String),
    Truncated,
    Refused(String),
    /// With the server's `error`, or our own words.
    Failed(Json),
}

impl Stop {
    /// A reason that is not known to be a proper end may stand for half a reply.
    pub(super) fn unknown(reason: &str) -> Self {
        Self::Failed(format!("it stopped with the reason `{reason}`").into())
    }

    pub(super) fn filtered() -> Self {
        Self::Refused("a content filter stopped the reply".into())
    }

    fn gravity(&self) -> u8 {
        match self {
            Self::Unfinished => 0,
            Self::Done => 1,
            Self::Malformed(_) => 2,
            Self::Truncated => 3,
            Self::Refused(_) => 4,
            Self::Failed(_) => 5,
        }
    }
}

#[derive(Default)]
pub(super) struct Answer {
    /// Whether it comes in events, and not as one response.
    pub(super) is_streamed: bool,
    /// The answer alone, with no reasoning or commentary.
    pub(super) text: String,
    /// The model's turn as it must be sent back, with any tool calls.
    pub(super) turn: Json,
    pub(super) usage: Usage,
    pub(super) stop: Stop,
    /// Whether the model has written reasoning or commentary.
    pub(super) has_aside: bool,
    /// Whether the model stopped in order to call a tool, even if no call has come.
    pub(super) wants_tool: bool,
    /// Whether the text that a stream is now sending is commentary.
    pub(super) is_in_aside: bool,
    /// On Chat Completions, whether any choice has come, even an empty one.
    pub(super) has_choice: bool,
}

impl Answer {
    pub(super) fn push(&mut self, piece: &Json) {
        let piece = piece.as_str().unwrap_or_default();
        // An end that more text follows was not the end.
        if !piece.is_empty() && matches!(self.stop, Stop::Done) {
            self.stop = Stop::Unfinished;
        }
        self.text.push_str(piece);
    }

    /// Of all the reasons that a server gives, the gravest stands.
    pub(super) fn end(&mut self, stop: Stop) {
        match (&mut self.stop, stop) {
            (Stop::Refused(why), Stop::Refused(more)) if *why != more => why.push_str(&more),
            (known, stop) if stop.gravity() > known.gravity() => *known = stop,
            _ => {}
        }
    }

    /// Ends in failure if `holder` has an `error`, and says whether it has.
    pub(super) fn note_error(&mut self, holder: &Json) -> bool {
        let error = if holder["object"] == "error" { holder } else { &holder["error"] };
        let is_blank = |json: &Json| json.is_null() || *json == false || *json == 0 || *json == "";
        let is_error =
            error.as_object().map_or(!is_blank(error), |fields| !fields.values().all(is_blank));
        if is_error {
            self.end(Stop::Failed(error.clone()));
        }
        is_error
    }

    /// Counts in a stream are running totals, and an event may leave some out.
    pub(super) fn count(&mut self, new: Usage) {
        let known = self.usage;
        self.usage = Usage {
            input: known.input.max(new.input),
            cached: known.cached.max(new.cached),
            cache_written: known.cache_written.max(new.cache_written),
            output: known.output.max(new.output),
        };
    }
}

/// Adds a piece of a text or a list to what has come of it.
pub(super) fn append(whole: &mut Json, piece: &Json) {
    match (whole, piece) {
        (_, Json::Null) => {}
        (Json::String(whole), Json::String(piece)) => whole.push_str(piece),
        (Json::Array(whole), Json::Array(piece)) => whole.extend_from_slice(piece),
        (whole, piece) => *whole = piece.clone(),
    }
}

/// Does [`append`] for each of these fields of `piece`.
pub(super) fn append_fields(whole: &mut Json, piece: &Json, fields: &[&str]) {
    if !whole.is_object() {
        *whole = Json::Object(serde_json::Map::new());
    }
    for &field in fields.iter().filter(|field| !piece[field].is_null()) {
        append(&mut whole[field], &piece[field]);
    }
}
