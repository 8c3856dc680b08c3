//! All that the page shows. `page/api.js` has the same types.

use std::sync::Arc;

use agentml_eval::trial::{Question, blank, payload_of_text};
use agentml_runtime::__private::trial::Sendable;
use agentml_runtime::Approval;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::diagram::Diagram;
use super::history::Summary;

#[derive(Clone, Default)]
pub(super) struct Board {
    pub(super) diagram: Option<Arc<Diagram>>,
    pub(super) steps: Vec<Arc<Summary>>,
    pub(super) live: Arc<Live>,
}

/// The part that is small, and is sent whole with every change.
#[derive(Default, Serialize)]
pub(super) struct Live {
    pub(super) file: String,
    pub(super) model: Option<String>,
    /// What is being built, while that goes on.
    pub(super) progress: Option<String>,
    pub(super) problems: Vec<Problem>,
    /// The version of the document that is running, if one is.
    pub(super) version: Option<u64>,
    /// What models are saying.
    pub(super) drafts: Vec<String>,
    pub(super) is_busy: bool,
    /// Whether it has taken so many steps by itself that it waits to be told to go on.
    pub(super) is_paused: bool,
    /// Whether a newer version is built, and has yet to get the conversation.
    pub(super) is_edit_waiting: bool,
    pub(super) has_ended: bool,
    pub(super) events: Vec<Choice>,
    pub(super) approvals: Vec<Approval>,
    pub(super) questions: Vec<Question>,
    pub(super) next_timer: Option<String>,
}

/// An error or a warning.
#[derive(Clone, Serialize)]
pub(super) struct Problem {
    pub(super) is_error: bool,
    pub(super) message: String,
    /// As a terminal would show it.
    pub(super) rendered: String,
    /// For a broken policy, each step of the run that breaks it.
    pub(super) path: Vec<PathStep>,
}

#[derive(Clone, Serialize)]
pub(super) struct PathStep {
    pub(super) text: String,
    pub(super) state: Option<usize>,
    pub(super) transition: Option<usize>,
}

/// An event that the person can choose to send.
#[derive(Serialize)]
pub(super) struct Choice {
    name: String,
    role: String,
    is_message: bool,
    is_awaited: bool,
    /// Whether its payload is typed as plain text.
    is_text: bool,
    /// If not, a payload of the right form, to be filled in.
    blank: Option<Json>,
}

impl Choice {
    pub(super) fn of(event: &Sendable) -> Self {
        let Sendable { name, role, is_message, is_awaited, schema, .. } = event.clone();
        let is_text = payload_of_text(schema.as_ref(), "").is_some();
        Self { name, role, is_message, is_awaited, is_text, blank: schema.as_ref().map(blank) }
    }
}

impl Problem {
    pub(super) fn of_stranding(reason: &str) -> Self {
        let message = "this conversation cannot go on in the edited chart".to_owned();
        let rendered =
            format!("{reason}\n\nGo back to an earlier step, start again, or undo the edit.");
        Self { is_error: true, message, rendered, path: Vec::new() }
    }

    /// One that is not in the document.
    pub(super) fn of_error(error: &anyhow::Error) -> Self {
        let rendered = format!("{error:#}");
        let message = rendered.lines().next().unwrap_or_default().to_owned();
        Self { is_error: true, message, rendered, path: Vec::new() }
    }
}

impl Board {
    /// The update for a page that has `seen`.
    pub(super) fn since(&self, seen: &Self) -> Json {
        let kept = self
            .steps
            .iter()
            .zip(&seen.steps)
            .take_while(|(own, other)| Arc::ptr_eq(own, other))
            .count();
        let is_seen = |own: &&Arc<Diagram>| {
            seen.diagram.as_ref().is_some_and(|other| Arc::ptr_eq(own, other))
        };
        json!({
            "diagram": self.diagram.as_ref().filter(|own| !is_seen(own)),
            "kept": kept,
            "steps": self.steps[kept..],
            "live": self.live,
        })
    }
}
