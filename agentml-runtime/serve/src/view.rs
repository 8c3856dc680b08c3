//! What one role may see of a conversation. All that the routes give out passes through here.

use std::collections::HashSet;

use agentml_runtime::__private::serving::Standing;
use agentml_runtime::chrono::{DateTime, Utc};
use agentml_runtime::{Approval, Update};
use serde::Serialize;
use serde_json::Value as Json;

/// What the host has opened to a role.
#[derive(Clone, Default)]
pub(crate) struct Grants {
    pub(crate) all_messages: bool,
    pub(crate) approval_list: bool,
    pub(crate) events: HashSet<String>,
}

pub(crate) struct Viewer {
    pub(crate) role: String,
    pub(crate) grants: Grants,
    /// Whether the role is that of the person in one of the root chart's chats.
    pub(crate) is_in_a_chat: bool,
}

#[derive(Serialize)]
pub(crate) struct Message {
    /// Its place in the history.
    pub(crate) number: u64,
    #[serde(flatten)]
    pub(crate) content: Content,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Content {
    Message { chat: String, text: String, attachments: Vec<String> },
    Reply { chat: String, text: String },
    Call { chat: String, id: String, tool: String, args: Json },
    Result { chat: String, id: String, text: String, is_error: bool },
    Event { name: String, data: Option<Json> },
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct State {
    pub(crate) states: Vec<&'static str>,
    pub(crate) is_busy: bool,
    pub(crate) is_done: bool,
    pub(crate) output: Option<Json>,
    pub(crate) approvals: Vec<Question>,
}

/// An [`Approval`], with its time as text.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Question {
    chat: String,
    pub(crate) call: String,
    pub(crate) tool: String,
    pub(crate) args: Json,
    pub(crate) ask: String,
    by: Vec<String>,
    since: DateTime<Utc>,
}

impl From<Approval> for Question {
    fn from(Approval { chat, call, tool, args, ask, by, since, .. }: Approval) -> Self {
        Self { chat, call, tool, args, ask, by, since: since.into() }
    }
}

impl Viewer {
    /// Whether it sees a chat whose person has the role `with`.
    pub(crate) fn sees_chat(&self, with: Option<&str>) -> bool {
        self.grants.all_messages || with == Some(&self.role)
    }

    pub(crate) fn message(
        &self,
        number: u64,
        with: Option<&str>,
        update: Update,
    ) -> Option<Message> {
        let content = match update {
            Update::Step { name, data, .. } if self.grants.events.contains(&name) => {
                Content::Event { name, data }
            }
            _ if !self.sees_chat(with) => return None,
            Update::Message { chat, text, attachments } => {
                Content::Message { chat, text, attachments }
            }
            Update::Text { chat, text } => Content::Reply { chat, text },
            Update::Call { chat, id, tool, args } => Content::Call { chat, id, tool, args },
            Update::Result { chat, id, text, is_error } => {
                Content::Result { chat, id, text, is_error }
            }
            _ => return None,
        };
        Some(Message { number, content })
    }

    pub(crate) fn state(&self, standing: &Standing) -> State {
        let own = standing.approvals.iter().filter(|approval| approval.by.contains(&self.role));
        State {
            states: standing.states.clone(),
            is_busy: standing.is_busy,
            is_done: standing.is_done,
            output: standing
                .output
                .clone()
                .filter(|_| self.is_in_a_chat || self.grants.all_messages),
            approvals: own.cloned().map(Question::from).collect(),
        }
    }
}
