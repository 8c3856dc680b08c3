//! What each chat's model is sent, and which of its inputs are private.

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use crate::analysis::{Analysis, Privacy};
use crate::parse::syntax::{Chat, Document, DocumentId, ROOT, TransitionId};
use crate::resolve::EventId;
use crate::resolve::chats::as_arguments;

pub(crate) struct ChatPlan {
    pub(crate) system: String,
    /// By name, the description and the schema of each tool.
    pub(crate) definitions: IndexMap<String, (String, Json)>,
    /// The event of its person's messages.
    pub(crate) message: Option<EventId>,
    /// The transitions on which such a message fills a private variable.
    pub(crate) withholding: Vec<TransitionId>,
    /// Whether something that its model writes fills a private variable.
    pub(crate) writes_private: bool,
}

/// The root's `<description>` and `<rs:instructions>`, as they were written.
pub(super) fn system_text(document: &Document) -> String {
    let instructions =
        document.instructions.iter().filter(|own| own.state == ROOT).map(|own| &*own.text);
    let description = document.states[ROOT].description.as_deref();
    description.into_iter().chain(instructions).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn plan(id: DocumentId, analysis: &Analysis<'_>, privacy: &Privacy) -> Vec<ChatPlan> {
    let chart = &analysis.charts[id];
    let plan = |(position, chat): (usize, &Chat)| {
        let mut definitions = IndexMap::new();
        let reply = chart.events.resolve(&format!("{}.reply", chat.id));
        let mut writes_private = privacy.events[reply];
        let tools = chart.document.tools.iter().zip(&chart.chats.tools);
        for (tool, resolved) in tools.filter(|(_, own)| own.chat == Some(position)) {
            let schema = analysis.schemas[resolved.visible].json.clone();
            definitions
                .entry(tool.name.to_string())
                .or_insert_with(|| definition(tool.description.as_deref(), schema));
            writes_private |= privacy.expressions[tool.args];
        }
        for candidate in analysis.facts[id].decisions[chat.generate].iter().flatten() {
            let event = &chart.events.all[candidate.event];
            let schema = candidate
                .schemas
                .first()
                .and_then(|&own| as_arguments(&analysis.schemas[own].json));
            let schema = schema.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
            definitions
                .entry(event.tool_name())
                .or_insert_with(|| definition(event.description.as_deref(), schema));
            writes_private |= privacy.events[candidate.event];
        }
        let message =
            chat.person.as_ref().map(|role| chart.events.resolve(&format!("{role}.message")));
        let withholding = message.map(|event| privacy.transitions_keeping(id, event, analysis));
        ChatPlan {
            system: system_text(&chart.document),
            definitions,
            message,
            withholding: withholding.unwrap_or_default(),
            writes_private,
        }
    };
    chart.document.chats.iter().enumerate().map(plan).collect()
}

/// A tool that has no description of its own takes its schema's, which is then not sent twice.
fn definition(description: Option<&str>, mut schema: Json) -> (String, Json) {
    let description = description.map(str::to_owned).or_else(|| {
        Some(schema.as_object_mut()?.shift_remove("description")?.as_str()?.to_owned())
    });
    (description.unwrap_or_default(), schema)
}
