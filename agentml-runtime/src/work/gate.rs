//! The gate that every call passes before it is made.
//!
//! Host functions and extensions' elements have no other way out of a chart, whether they are invoked, stand
//! in a block or a state, or belong to a child. So a rule that is written here holds for all of them.

use serde_json::Value as Json;

use super::calls::Purpose;
use super::raise::{BUDGET, Failure, POLICY};
use super::{Scope, Worker};
use crate::protocol::{Call, EffectKind, HostCall};
use crate::value::schema::Schema;

/// Looks at a call and at the chart that wants to make it, and may give a reason to refuse it.
pub(crate) type Rule = fn(&HostCall, &dyn Scope) -> Result<(), String>;

/// A call that a chart wants to make.
pub(super) struct Proposal {
    pub(super) function: &'static str,
    pub(super) args: Json,
    /// The chart's count of its invocations, from which the idempotency key is made.
    pub(super) serial: u64,
    pub(super) result_schemas: &'static [&'static Schema],
    pub(super) is_element: bool,
}

impl Worker<'_> {
    /// Records a host call and asks the driver to make it, unless a rule refuses it.
    pub(super) fn call_host(
        &mut self,
        proposal: Proposal,
        purpose: Purpose,
    ) -> Result<(), Failure> {
        let Proposal { function, args, serial, result_schemas, is_element } = proposal;
        let key = Call::new(self.world.idempotency_key(self.path(serial)));
        let call = HostCall { function, args, call: key, result_schemas, is_element };
        for rule in self.world.ledger().rules {
            rule(&call, self.scope).map_err(|reason| Failure {
                event: POLICY,
                message: format!("the call of `{function}` was refused: {reason}"),
            })?;
        }
        let id = self.world.emit(EffectKind::Host(call.clone()));
        self.world.calls_mut().set_host_call(id, call);
        self.wait_for(id, purpose);
        Ok(())
    }

    /// Counts one more model call, unless the conversation has spent its budget.
    pub(super) fn admit_model_call(&mut self) -> Result<(), Failure> {
        let charged = self.world.ledger().account.charge_call();
        charged.map_err(|message| Failure { event: BUDGET, message })
    }
}
