//! Chats and tools as they were written.

use std::time::Duration;

use super::{ExprId, Invoke, Piece, Site, StateId, TransitionId};
use crate::source::{Span, Text};

pub(crate) struct Chat {
    pub(crate) id: String,
    pub(crate) span: Span,
    pub(crate) state: StateId,
    /// The position among the document's `generate` elements of its model, its prompt and its `shows`.
    pub(crate) generate: usize,
    /// Its `with`.
    pub(crate) person: Option<Text>,
    pub(crate) max_calls: u32,
    pub(crate) window: u32,
}

pub(crate) struct Instructions {
    pub(crate) span: Span,
    pub(crate) state: StateId,
    pub(crate) chat: Option<Text>,
    pub(crate) text: String,
}

/// `<rs:note>` or `<rs:say>`.
pub(crate) struct Utterance {
    pub(crate) span: Span,
    pub(crate) site: Site,
    pub(crate) chat: Option<Text>,
    pub(crate) text: Vec<Piece>,
    pub(crate) is_say: bool,
    pub(crate) wakes: bool,
}

pub(crate) struct Tool {
    pub(crate) name: Text,
    pub(crate) state: StateId,
    pub(crate) description: Option<String>,
    pub(crate) callee: ToolCallee,
    /// `_args`, as a location.
    pub(crate) args: ExprId,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) approvals: Vec<Approve>,
    /// The transition on `done.tool.NAME` that holds its content and its target.
    pub(crate) transition: TransitionId,
    pub(crate) tell: Option<ExprId>,
    pub(crate) is_readonly: bool,
}

/// What a tool or a let calls.
pub(crate) struct ToolCallee {
    pub(crate) invoke: Invoke,
    pub(crate) schema: Option<Text>,
    pub(crate) result: Option<Text>,
}

pub(crate) enum Condition {
    Let { location: ExprId, value: LetValue },
    Check { test: ExprId, reason: Vec<Piece> },
}

pub(crate) enum LetValue {
    Computed(ExprId),
    Fetched(Box<ToolCallee>),
}

pub(crate) struct Approve {
    pub(crate) by: Vec<Text>,
    pub(crate) unless: Option<ExprId>,
    pub(crate) ask: Vec<Piece>,
    pub(crate) on: Option<ExprId>,
    pub(crate) expires: Option<Duration>,
}

impl Tool {
    /// What it calls itself, and then what each of its lets calls, with that let's location.
    pub(crate) fn callees(&self) -> impl Iterator<Item = (Option<ExprId>, &ToolCallee)> {
        let fetched = self.conditions.iter().filter_map(|condition| match condition {
            Condition::Let { location, value: LetValue::Fetched(callee) } => {
                Some((Some(*location), &**callee))
            }
            _ => None,
        });
        std::iter::once((None, &self.callee)).chain(fetched)
    }

    /// The locations of `_args` and of its lets.
    pub(crate) fn locals(&self) -> impl Iterator<Item = ExprId> {
        let lets = self.conditions.iter().filter_map(|condition| match condition {
            Condition::Let { location, .. } => Some(*location),
            Condition::Check { .. } => None,
        });
        std::iter::once(self.args).chain(lets)
    }
}
