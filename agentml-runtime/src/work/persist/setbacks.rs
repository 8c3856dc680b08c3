//! The failures that are kept. One that no longer fits the chart is forgotten, since nothing waits for it.

use super::conversation::save_host_call;
use super::generations;
use crate::chart::program::Service;
use crate::chart::table::ROOT;
use crate::checkpoint::format;
use crate::error::Error;
use crate::protocol::EffectId;
use crate::work::setbacks::{FailedCall, Setback};
use crate::work::{View, Worker};

impl View<'_> {
    pub(super) fn save_setbacks(self) -> Result<Vec<format::Setback>, Error> {
        let tables = self.work.tables;
        let save = |Setback { state, invocation, call, error, substates, .. }: &Setback| {
            let (host_call, model_call) = match call {
                Some(FailedCall::Host(call)) => {
                    (Some(save_host_call(EffectId(0), call, None)?), None)
                }
                Some(FailedCall::Decision(own)) => {
                    (None, Some(generations::save(tables, own, None)))
                }
                None => (None, None),
            };
            let state = (*state != ROOT).then(|| tables.state_name(*state));
            Ok(format::Setback {
                state,
                invocation: *invocation,
                host_call,
                model_call,
                error: error.clone(),
                substates: *substates,
            })
        };
        let all = self.world.ledger.iter().flat_map(|ledger| &ledger.setbacks);
        all.filter(|setback| *setback.chart == *self.work.address()).map(save).collect()
    }
}

impl Worker<'_> {
    /// The chart's invocations have been restored.
    pub(super) fn restore_setback(&mut self, saved: format::Setback) {
        let tables = self.work.tables;
        let Ok(state) = saved.state.map_or(Ok(ROOT), |name| tables.find_state(&name)) else {
            return;
        };
        let running = saved.invocation.and_then(|serial| self.work.invocation(serial));
        let host_call = saved.host_call.and_then(|call| self.restore_host_call(call).ok());
        let host_call = host_call.filter(|call| {
            running.is_some_and(
                |own| matches!(own.invoke.service, Service::Host(own) if own == call.function),
            )
        });
        let decision =
            saved.model_call.and_then(|call| self.view().read_generation(call, None).ok());
        let call =
            host_call.map(Box::new).map(FailedCall::Host).or(decision.map(FailedCall::Decision));
        let (chart, invocation) = (self.work.address().into(), running.map(|own| own.serial));
        self.world.ledger().setbacks.push(Setback {
            chart,
            state,
            invocation,
            call,
            error: saved.error,
            substates: saved.substates,
        });
    }
}
