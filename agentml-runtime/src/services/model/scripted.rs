//! A model for tests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Model, ModelFuture};
use crate::protocol::{ModelError, ModelErrorKind, Reply, Request, ToolCall};

/// A model that gives prepared answers in order, and records what it was asked.
///
/// Clones share one script and one record, so keep a clone to look at afterwards.
///
/// A request that finds no answer left is a fault of the test, so the session returns
/// [`Error::NotRecorded`](crate::Error::NotRecorded) even if the chart takes `error.communication`. To test an
/// outage, add an [`error`](Self::error).
///
/// ```
/// use agentml_runtime::model::ScriptedModel;
/// use agentml_runtime::serde_json::json;
///
/// let model = ScriptedModel::new()
///     .text("Sure, one moment.")
///     .event("intent.refund", json!({"order_id": "A-17"}));
/// assert_eq!(model.remaining(), 2);
/// ```
#[derive(Debug, Clone, Default)]
pub struct ScriptedModel(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    answers: VecDeque<Result<Reply, ModelError>>,
    requests: Vec<Request>,
}

impl ScriptedModel {
    /// A model with nothing to say yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reply that chooses an event.
    #[must_use]
    pub fn event(self, name: &str, data: serde_json::Value) -> Self {
        self.push(Reply::event(name, data));
        self
    }

    /// Adds a reply that calls one of a chat's tools.
    #[must_use]
    pub fn call(self, tool: &str, args: serde_json::Value) -> Self {
        self.calls([(tool, args)])
    }

    /// Adds one reply that makes all of these calls.
    #[must_use]
    pub fn calls<'a>(self, calls: impl IntoIterator<Item = (&'a str, serde_json::Value)>) -> Self {
        self.push(Reply::calling(calls.into_iter().map(|(tool, args)| ToolCall::new(tool, args))));
        self
    }

    /// Adds a reply with exactly this text.
    #[must_use]
    pub fn text(self, text: impl Into<String>) -> Self {
        self.push(Reply::new(text));
        self
    }

    /// Adds a failed call.
    #[must_use]
    pub fn error(self, error: ModelError) -> Self {
        self.script().answers.push_back(Err(error));
        self
    }

    /// Adds a reply to a model that may already be in use.
    pub fn push(&self, reply: Reply) {
        self.script().answers.push_back(Ok(reply));
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.script().requests.clone()
    }

    /// How many answers have not been given yet.
    pub fn remaining(&self) -> usize {
        self.script().answers.len()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Model for ScriptedModel {
    fn takes_attachments(&self) -> bool {
        true
    }

    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        let mut script = self.script();
        script.requests.push(request.clone());
        let exhausted = ModelError::new(
            ModelErrorKind::NotRecorded,
            format!("the script has no answer for request {}", script.requests.len()),
        );
        Box::pin(std::future::ready(script.answers.pop_front().unwrap_or(Err(exhausted))))
    }
}
