//! The tools in a chat's request.

use std::fmt;

use crate::chart::chat::{Chat, ToolDefinition};

/// A chat's tools, and which of them are on offer.
#[derive(Clone)]
pub struct Tools {
    pub(crate) chat: &'static Chat,
    pub(crate) offered: Vec<&'static str>,
    /// The request asks for a summary, which no person is shown.
    pub(crate) is_for_summary: bool,
}

impl Tools {
    /// The chat's id.
    pub fn chat(&self) -> &'static str {
        self.chat.id
    }

    /// All of the chat's tools. They are the same in each of its requests.
    pub fn all(&self) -> &'static [ToolDefinition] {
        self.chat.definitions
    }

    /// The names of those that can be called now.
    pub fn offered(&self) -> &[&'static str] {
        &self.offered
    }

    /// What a model that knows only text must be told after the system text.
    pub(super) fn as_text(&self) -> Option<String> {
        let lines = self.all().iter().map(|tool| {
            format!("{}: {}\nArguments: {}\n", tool.name, tool.description, tool.schema())
        });
        (!self.all().is_empty()).then(|| {
            format!(
                "Tools:\n{}\nTo call a tool, reply with nothing but JSON: \
                 {{\"event\": TOOL, \"data\": ARGUMENTS}}\nOtherwise reply in plain text.",
                lines.collect::<String>()
            )
        })
    }
}

impl PartialEq for Tools {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.chat, other.chat)
            && (&self.offered, self.is_for_summary) == (&other.offered, other.is_for_summary)
    }
}

impl Eq for Tools {}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tools")
            .field("chat", &self.chat.id)
            .field("offered", &self.offered)
            .finish_non_exhaustive()
    }
}
