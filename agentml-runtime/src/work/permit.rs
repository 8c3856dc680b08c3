//! What a conversation has been permitted, kept so that the gate need not take the compiler's proof on trust.
//!
//! The proof follows writes. These facts hold the values themselves, so they also show a write that the proof missed.

use super::{Work, Worker};
use crate::chart::envelope::Source;
use crate::chart::policy::{Approval, Edit, Policy};
use crate::chart::program::{Op, WatchedWrite};
use crate::chart::table::{StateId, TransitionId, VariableId};
use crate::checkpoint::format::Name;
use crate::value::js::Value;

/// The values of a policy's covered variables, in their order.
pub(super) type Covered = Vec<Value>;

/// One policy's facts.
#[derive(Default)]
pub(super) struct Permit {
    /// The values when the chart first waited for the approval.
    pub(super) waited: Option<Covered>,
    /// An approval that no entry into the guarded state has used up.
    pub(super) approved: Option<Approved>,
    /// The covered variables that a failure has kept from being written, each with the block that failed.
    pub(super) unwritten: Vec<(VariableId, Name)>,
    /// The values with which the guarded state was last entered, if it was permitted.
    pub(super) entered: Option<Covered>,
    /// The host functions that have been called since.
    pub(super) called: Vec<&'static str>,
}

pub(super) enum Approved {
    Values(Covered),
    /// It was given before the conversation's checkpoints kept these facts.
    Presumed,
}

/// The first covered variable for which a host function could tell `one` from `other`.
pub(super) fn difference(policy: &Policy, one: &Covered, other: &Covered) -> Option<VariableId> {
    let mut pairs = policy.covers.iter().zip(one.iter().zip(other));
    pairs.find(|(_, (one, other))| differ(one, other)).map(|(variable, _)| *variable)
}

fn differ(one: &Value, other: &Value) -> bool {
    one.to_json().ok() != other.to_json().ok()
}

impl Work {
    /// The facts of the policy at this position.
    pub(super) fn permit(&mut self, position: usize) -> &mut Permit {
        let permits = &mut self.variables.permits;
        permits.resize_with(self.tables.policies.len(), Permit::default);
        &mut permits[position]
    }

    /// Forgets that `write` was left out. If it has just replaced its variable, no other failure matters either.
    pub(super) fn note_made_good(&mut self, write: &WatchedWrite, in_any_block: bool) {
        for permit in &mut self.variables.permits {
            permit.unwritten.retain(|(variable, block)| {
                *variable != write.variable || !(in_any_block || block == write.block)
            });
        }
    }

    /// Notes the writes among instructions that a failure passes over.
    pub(super) fn note_skipped(&mut self, instructions: &[(u32, Op)]) {
        for (_, op) in instructions {
            let Op::Wrote(write) = op else { continue };
            self.note_made_good(write, false);
            for (position, policy) in self.tables.policies.iter().enumerate() {
                if policy.covers.contains(&write.variable) {
                    self.permit(position).unwritten.push((write.variable, write.block.into()));
                }
            }
        }
    }

    /// Whether some child, at any depth, has an event still to take.
    fn children_have_events(&self) -> bool {
        let has_events = |child: &Work| !child.external.is_empty() || child.children_have_events();
        self.children().any(|child| has_events(child.work()))
    }
}

impl Worker<'_> {
    pub(super) fn covered(&self, policy: &Policy) -> Covered {
        policy.covers.iter().map(|&variable| self.scope.variable(variable)).collect()
    }

    /// Notes the values that an approver may be shown, once the chart has come to rest in a waiting state.
    pub(super) fn note_waits(&mut self) {
        for (position, policy) in self.work.tables.policies.iter().enumerate() {
            if self.work.permit(position).waited.is_none()
                && policy.waiting.iter().any(|&state| self.scope.is_active(state))
            {
                self.work.permit(position).waited = Some(self.covered(policy));
            }
        }
    }

    /// Notes what the current event approves, before the transitions that it has enabled do anything.
    #[inline(never)]
    pub(crate) fn note_approvals(&mut self, transitions: &[TransitionId]) {
        let Some(event) = self.scope.event().filter(|event| event.source == Source::Host) else {
            return;
        };
        let (event, receipt) = (event.id, event.details.and_then(|details| details.receipt));
        let claimed_by_others = self.world.claims(receipt);
        for (position, policy) in self.work.tables.policies.iter().enumerate() {
            if policy.functions.iter().any(|&name| claimed_by_others.iter().any(|own| own == name))
            {
                continue;
            }
            let taken: Vec<_> = (transitions.iter())
                .filter_map(|&id| policy.approvals.iter().find(|own| own.transition == id))
                .filter(|approval| approval.event == event)
                .collect();
            let mut values = self.covered(policy);
            let waited = self.work.permit(position).waited.as_ref();
            if !taken.iter().any(|approval| is_current(policy, approval, waited, &values)) {
                continue;
            }
            for edit in taken.iter().flat_map(|approval| approval.edits) {
                self.apply_edit(policy, edit, &mut values);
            }
            self.work.permit(position).approved = Some(Approved::Values(values));
            if taken.iter().any(|approval| approval.is_useful) {
                self.world.claim(receipt, policy.functions);
            }
        }
    }

    /// Makes `values` what they will be if the assignment runs, whether or not it does.
    fn apply_edit(&mut self, policy: &Policy, edit: &Edit, values: &mut Covered) {
        let value = match self.scope.value(edit.value) {
            Ok(Value::Undefined) | Err(_) => return,
            Ok(Value::Null) if edit.skips_null => return,
            Ok(value) => value,
        };
        let Ok(position) = policy.covers.binary_search(&edit.variable) else { return };
        let keys: Vec<_> = edit.keys.iter().map(|&key| Value::from(key)).collect();
        if values[position].set_path(&keys, value.clone()).is_err() {
            // The variable cannot take the edit, so it must not pass for approved as it is.
            values[position] = Value::array([values[position].clone(), value]);
        }
    }

    /// Uses up the permit of each policy that guards `state`, which is being entered.
    #[inline(never)]
    pub(crate) fn spend_permits(&mut self, state: StateId) {
        let policies = self.work.tables.policies.iter().enumerate();
        for (position, policy) in policies.filter(|(_, policy)| policy.enter == state) {
            let values = self.covered(policy);
            let is_exempt =
                policy.exemption.is_some_and(|test| self.scope.test(test).unwrap_or(false));
            let permit = self.work.permit(position);
            let is_approved = match permit.approved.take() {
                Some(Approved::Values(approved)) => {
                    difference(policy, &approved, &values).is_none()
                }
                Some(Approved::Presumed) => true,
                None => false,
            };
            // After a failed write, the condition would be judging what an earlier request left behind.
            let is_permitted = is_approved || (is_exempt && permit.unwritten.is_empty());
            permit.entered = is_permitted.then_some(values);
            permit.called.clear();
        }
    }

    /// Numbers the host's event that the root is about to forward, so that only one child can be paid by it.
    pub(super) fn new_receipt(&mut self) -> usize {
        let claims = &mut self.world.ledger().claims;
        if !self.work.children_have_events() {
            claims.clear();
        }
        claims.push(Vec::new());
        claims.len() - 1
    }
}

/// Whether the values that `approval` does not name are still those that first waited.
fn is_current(
    policy: &Policy,
    approval: &Approval,
    waited: Option<&Covered>,
    values: &Covered,
) -> bool {
    let mut pairs = policy.covers.iter().zip(waited.into_iter().flatten().zip(values));
    !pairs.any(|(variable, (then, now))| approval.unbound.contains(variable) && differ(then, now))
}
