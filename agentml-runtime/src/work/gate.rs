//! The gate that every call passes before it is made, and that enforces the chart's policies.
//!
//! Host functions and extensions' elements have no other way out of a chart, whether they are invoked, stand
//! in a block or a state, or belong to a child. So a hole in a policy's proof costs an error, and makes no call.

use serde_json::Value as Json;

use super::Worker;
use super::audit::Stop;
use super::call_policies::{Backing, Repeat};
use super::calls::Purpose;
use super::permit::difference;
use super::raise::{BUDGET, Failure, POLICY};
use super::repeats::Site;
use crate::chart::chat::Tool;
use crate::chart::table::StateId;
use crate::protocol::{Call, EffectId, EffectKind, HostCall};
use crate::value::schema::Schema;

/// A call that a chart wants to make.
pub(super) struct Proposal {
    pub(super) function: &'static str,
    pub(super) args: Json,
    /// The state that it belongs to.
    pub(super) state: StateId,
    pub(super) key: String,
    /// If not, it is a later item of an `rs:each`, all of which count as one call.
    pub(super) is_first: bool,
    pub(super) backing: Backing,
    pub(super) result_schemas: &'static [&'static Schema],
    pub(super) is_element: bool,
    pub(super) line: u32,
}

impl Worker<'_> {
    /// Records a host call and asks the driver to make it, unless that would break a policy.
    pub(super) fn call_host(
        &mut self,
        proposal: Proposal,
        purpose: Purpose,
    ) -> Result<EffectId, Failure> {
        self.check_repeats(Site::Call(proposal.function, proposal.line))?;
        self.admit(&proposal).map_err(|reason| self.call_refusal(proposal.function, &reason))?;
        let Proposal { function, args, key, result_schemas, is_element, .. } = proposal;
        let call = Call::new(key).in_conversation(self.conversation_id());
        Ok(self
            .emit_host_call(HostCall { function, args, call, result_schemas, is_element }, purpose))
    }

    fn refusal(&mut self, what: &str, reason: &str) -> Failure {
        self.note_stop(Stop::Policy);
        Failure { event: POLICY, message: format!("{what} was refused: {reason}") }
    }

    fn call_refusal(&mut self, function: &str, reason: &str) -> Failure {
        self.refusal(&format!("the call of `{function}`"), reason)
    }

    /// Nothing is counted unless all is well.
    fn admit(&mut self, proposal: &Proposal) -> Result<(), String> {
        let &Proposal { function, ref args, state, is_element, ref backing, .. } = proposal;
        self.check_permits(state)?;
        let charges = self.judge_call(function, args, is_element, backing)?;
        if proposal.is_first {
            self.count_call(function, state)?;
        }
        self.charge(charges);
        Ok(())
    }

    /// Lets a call be made again. With its old key it is the same call, so it is not counted twice.
    pub(super) fn admit_again(&mut self, call: &HostCall, state: StateId) -> Result<(), Failure> {
        let backing = Backing { repeat: Repeat::Attempt, ..Backing::default() };
        self.check_permits(state)
            .and_then(|()| self.policies_of(call.function, state))
            .and_then(|_| self.judge_call(call.function, &call.args, call.is_element, &backing))
            .map(drop)
            .map_err(|reason| self.call_refusal(call.function, &reason))
    }

    /// Lets a tool that is a child chart start.
    pub(super) fn admit_tool(
        &mut self,
        tool: &'static Tool,
        args: Json,
        backing: &Backing,
    ) -> Result<(), Failure> {
        let charges = self.judge_call(tool.name, &args, false, backing);
        let charges = charges.map_err(|reason| self.call_refusal(tool.name, &reason))?;
        self.charge(charges);
        if let Some(audit) = self.audit() {
            audit.child_tools.push((tool, args));
        }
        Ok(())
    }

    pub(super) fn call_host_again(
        &mut self,
        call: HostCall,
        state: StateId,
        purpose: Purpose,
    ) -> Result<(), Failure> {
        self.admit_again(&call, state).map(|()| _ = self.emit_host_call(call, purpose))
    }

    pub(super) fn idempotency_key(&self, serial: u64) -> String {
        self.world.idempotency_key(self.path(serial))
    }

    fn emit_host_call(&mut self, call: HostCall, purpose: Purpose) -> EffectId {
        let id = self.world.emit(EffectKind::Host(call.clone()));
        self.world.calls_mut().set_host_call(id, call);
        self.wait_for(id, purpose);
        id
    }

    /// Lets `state` start a child, whose calls are held to none of this chart's permits.
    pub(super) fn admit_child(&mut self, name: &str, state: StateId) -> Result<(), Failure> {
        self.check_permits(state)
            .map_err(|reason| self.refusal(&format!("the child `{name}`"), &reason))
    }

    /// Lets a final state give its output, or its `done` event.
    pub(super) fn admit_output(&mut self, state: StateId) -> Result<(), Failure> {
        let id = self.work.tables.state(state).id;
        self.check_permits(state)
            .map_err(|reason| self.refusal(&format!("the output of `{id}`"), &reason))
    }

    /// Counts one more model call, unless the conversation has spent its budget.
    pub(super) fn admit_model_call(&mut self) -> Result<(), Failure> {
        let charged = self.world.ledger().account.charge_call();
        charged.map_err(|message| Failure { event: BUDGET, message })
    }

    /// Each guarded state that holds `state` was entered with a permit for the present values.
    pub(super) fn check_permits(&mut self, state: StateId) -> Result<(), String> {
        let tables = self.work.tables;
        for (position, policy) in tables.policies.iter().enumerate() {
            if !tables.contains(policy.enter, state) {
                continue;
            }
            let (guarded, values) = (tables.state(policy.enter).id, self.covered(policy));
            let permit = self.work.permit(position);
            let Some(entered) = &permit.entered else {
                let cause = permit.unwritten.first().map(|&(variable, _)| {
                    format!(", after a failure left `{}` unwritten", tables.variable(variable).name)
                });
                let cause = cause.unwrap_or_default();
                return Err(format!("`{guarded}` was entered without a permit{cause}"));
            };
            if let Some(variable) = difference(policy, entered, &values) {
                let name = tables.variable(variable).name;
                return Err(format!("`{name}` has changed since `{guarded}` was entered"));
            }
        }
        Ok(())
    }

    /// The positions of the policies that guard a function, which is called only in their guarded states.
    fn policies_of(&self, function: &'static str, state: StateId) -> Result<Vec<usize>, String> {
        let tables = self.work.tables;
        if !tables.guarded_functions.contains(&function) {
            return Ok(Vec::new());
        }
        let policies = tables.policies.iter().enumerate();
        let own: Vec<_> =
            policies.filter(|(_, policy)| policy.functions.contains(&function)).collect();
        if own.is_empty() || own.iter().any(|(_, policy)| !tables.contains(policy.enter, state)) {
            return Err("it is outside the state that its policy guards".into());
        }
        Ok(own.into_iter().map(|(position, _)| position).collect())
    }

    /// A guarded function is called once for each entry into its guarded state.
    fn count_call(&mut self, function: &'static str, state: StateId) -> Result<(), String> {
        let own = self.policies_of(function, state)?;
        if own.iter().any(|&position| self.work.permit(position).called.contains(&function)) {
            return Err("it has been made once on this permit".into());
        }
        for position in own {
            self.work.permit(position).called.push(function);
        }
        Ok(())
    }
}
