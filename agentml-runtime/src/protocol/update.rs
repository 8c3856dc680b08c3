//! What a front end shows of a conversation.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// A call that waits for a person to allow or deny it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// The chat's id.
    pub chat: String,
    /// What `ROLE.allow` and `ROLE.deny` name it by.
    pub call: String,
    /// The tool's name.
    pub tool: String,
    /// The call's arguments, without the private ones.
    pub args: Json,
    /// The question for the person.
    pub ask: String,
    /// The roles of which any one may answer.
    pub by: Vec<String>,
    /// When it was asked for.
    pub since: SystemTime,
}

/// Something that has happened in a conversation. It holds nothing private.
///
/// A child's chat is named by the child's name, a slash and its id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Update {
    /// What the person wrote has joined the chat.
    Message {
        /// The chat's id.
        chat: String,
        /// As it was sent.
        text: String,
        /// The media type of each attachment.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<String>,
    },
    /// The next piece of what the agent is saying. The step of `ID.reply` has all of it.
    Text {
        /// The chat's id.
        chat: String,
        /// The piece.
        text: String,
    },
    /// The pieces since the last step or call are no reply: the model was interrupted, or failed.
    Retracted {
        /// The chat's id.
        chat: String,
    },
    /// The model has called a tool. The call may yet be refused.
    Call {
        /// The chat's id.
        chat: String,
        /// The call's id in the transcript.
        id: String,
        /// The tool's name.
        tool: String,
        /// The arguments that the model wrote.
        args: Json,
    },
    /// What the model was told of a call. One that waited for another role has a second, with its outcome.
    Result {
        /// The chat's id.
        chat: String,
        /// The call's id in the transcript.
        id: String,
        /// The value, or why there is none.
        text: String,
        /// Whether the call was refused, failed or was cancelled.
        is_error: bool,
    },
    /// A call waits for a person.
    Approval(Approval),
    /// The chart has taken an event.
    Step {
        /// The event's name.
        name: String,
        /// As [`Step::sender`](crate::Step::sender).
        sender: String,
        /// Its payload, unless it has none, that is private, or it is a tool's result.
        data: Option<Json>,
        /// The ids of the states that were entered.
        entered: Vec<String>,
    },
    /// The reader has fallen behind, and so many updates were dropped.
    Missed {
        /// How many.
        count: u64,
    },
}

#[cfg(feature = "session")]
impl Update {
    /// A tool's result stays out of its step, since `tell` may hide some of it from the person too.
    pub(crate) fn step(name: &str, sender: &str, data: Option<Json>, entered: Vec<String>) -> Self {
        let data = data.filter(|_| !name.starts_with("done.tool."));
        Self::Step { name: name.to_owned(), sender: sender.to_owned(), data, entered }
    }
}
