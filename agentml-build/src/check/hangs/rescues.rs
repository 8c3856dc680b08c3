//! When a child that hangs does not hold up the conversation, since a chart above it goes on.

use crate::analysis::traffic::{CallId, Family, ROOT_CHART, Reception, Wait};
use crate::parse::syntax::DocumentId;
use crate::resolve::UNNAMED;

/// When the charts above a child go on without it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Rescue {
    pub(super) always: bool,
    /// When the child has an error that it does not take.
    pub(super) on_error: bool,
}

/// One for each chart.
pub(super) fn find(family: &Family<'_>) -> Vec<Rescue> {
    let by_invoker = |&(parent, id): &(DocumentId, CallId)| {
        let (chart, call) = (&family.charts[parent], &family.charts[parent].calls[id]);
        let wait = Wait { state: call.state, spent: Some(id), has_failed: true, ..Wait::default() };
        // A child's error is not offered to `*`.
        let mut events = chart.failure_events(call);
        events.retain(|&event| event != UNNAMED);
        let on_error = call.outlives_failure()
            || !matches!(chart.reception(call.state, &events), Reception::Untaken);
        (
            parent,
            Rescue {
                always: chart.can_move(&wait) || chart.layout.is_background(call.state),
                on_error,
            },
        )
    };
    let direct: Vec<Vec<_>> =
        family.charts.iter().map(|chart| chart.invokers.iter().map(by_invoker).collect()).collect();
    // Charts can invoke each other in a cycle, so this goes on until nothing changes.
    let (mut rescues, mut has_changed) = (vec![Rescue::default(); direct.len()], true);
    while std::mem::take(&mut has_changed) {
        for (child, invokers) in direct.iter().enumerate().filter(|(child, _)| *child != ROOT_CHART)
        {
            let all = |holds: fn(Rescue) -> bool| {
                invokers.iter().all(|&(parent, own)| holds(own) || holds(rescues[parent]))
            };
            let rescue = Rescue {
                always: all(|rescue| rescue.always),
                on_error: all(|rescue| rescue.always || rescue.on_error),
            };
            has_changed |= std::mem::replace(&mut rescues[child], rescue) != rescue;
        }
    }
    rescues
}
