//! A proved `<rs:require>`, as far as the gate and a restore hold a conversation to it.
#![expect(missing_docs, reason = "only generated code names these fields")]

use std::ops::RangeInclusive;

use super::program::{Expr, Test};
use super::table::{EventId, StateId, TransitionId, VariableId};

pub struct Policy {
    /// The guarded state.
    pub enter: StateId,
    /// The host functions that it invokes.
    pub functions: &'static [&'static str],
    pub covers: &'static [VariableId],
    /// The approving event and role, if there is one.
    pub approval: &'static str,
    /// The states that wait for it.
    pub waiting: &'static [StateId],
    pub approvals: &'static [Approval],
    /// Evaluates `unless`.
    pub exemption: Option<Test>,
    /// `unless` as it is stored, with each variable as its position in `reads`.
    pub unless: &'static str,
    /// The other stored conditions that the compiler has found to imply it: those that are this text, then
    /// a number in this range, and then `)`.
    pub implied_by: Option<(&'static str, RangeInclusive<f64>)>,
    pub reads: &'static [VariableId],
    pub facts: &'static [ProvedFact],
}

/// A transition that takes the approval.
pub struct Approval {
    pub transition: TransitionId,
    pub event: EventId,
    /// The covered variables that it neither compares with the payload nor copies from it.
    pub unbound: &'static [VariableId],
    pub edits: &'static [Edit],
    /// Whether its permit can come to be used. If so, no other child may use the same event.
    pub is_useful: bool,
}

/// An assignment by which the approver changes a covered value.
pub struct Edit {
    pub variable: VariableId,
    /// The way to the member that is changed. It is empty for the whole variable.
    pub keys: &'static [&'static str],
    pub value: Expr,
    /// Whether a `null` in the payload leaves the value as it is. A missing field always does.
    pub skips_null: bool,
}

/// Something that is true of every conversation in certain atomic states. Both lists are sorted.
pub struct ProvedFact {
    pub name: &'static str,
    pub holds_in: &'static [StateId],
    /// Where the rest of the proof depends on it.
    pub needed_in: &'static [StateId],
}
