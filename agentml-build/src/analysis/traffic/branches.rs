//! Whether a transition that moves the chart on only from inside an `<if>` leaves a case out.

use super::{Coverage, Gap, Reception, Traffic};
use crate::parse::syntax::{Action, ActionKind, Site, StateId, TransitionId};
use crate::resolve::code::term::{Kind, Term};

impl Traffic<'_> {
    /// `takers` are the transitions that may move the chart on from `state`, in the order that they are tried.
    pub(super) fn skipped_branch(
        &self,
        state: StateId,
        takers: &[TransitionId],
    ) -> Option<Reception> {
        let (graph, document) = (self.graph, self.graph.document);
        let (&last, earlier) = takers.split_last()?;
        let transition = &document.transitions[last];
        let wakes_eventless = self.content.writes(Site::Transition(last), |_| true)
            && self.eventless.alongside(document, state).next().is_some();
        // With several calls, the `<if>` is likely to wait for the last of them.
        let is_join = self.calls_by_state.alongside(document, state).nth(1).is_some();
        if transition.cond.is_some() || !transition.targets.is_empty() || wakes_eventless || is_join
        {
            return None;
        }
        let mut conditions: Vec<_> =
            earlier.iter().map(|&id| (graph.chart.guard(id), id)).collect();
        let mut span = None;
        for action in transition.actions.iter().filter(|action| may_send(action)) {
            let ActionKind::If(branches) = &action.kind else { return None };
            span = Some(action.span);
            for (cond, _) in branches.iter().filter(|(_, branch)| branch.iter().any(may_send)) {
                conditions.push((cond.map(|cond| &graph.chart.code[cond].term), last));
            }
        }
        // What was stored earlier may have been tested earlier, so only what is new here counts.
        let is_new = |term: &Term| match term.kind {
            Kind::Payload => true,
            Kind::Variable(read) => {
                self.content.writes(Site::Transition(last), |written| written == read)
                    && self.is_computed(read)
            }
            _ => false,
        };
        if !conditions
            .iter()
            .filter_map(|&(condition, _)| condition)
            .flat_map(Term::descendants)
            .any(is_new)
        {
            return None;
        }
        let Coverage::Partial(gap) = self.coverage_of(conditions.into_iter()) else { return None };
        Some(Reception::Skipped(span?, Gap { is_absorbed: true, ..gap }))
    }
}

fn may_send(action: &Action) -> bool {
    match &action.kind {
        ActionKind::Raise(_) | ActionKind::Send(_) | ActionKind::Call(_) => true,
        ActionKind::If(branches) => branches.iter().flat_map(|(_, branch)| branch).any(may_send),
        ActionKind::Foreach { body, .. } => body.iter().any(may_send),
        _ => false,
    }
}
