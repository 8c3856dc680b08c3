//! An approver who takes an approval back expects its permit to end.

use super::super::Proof;
use super::super::permits::Fact;
use super::words::has_word;
use crate::diagnostic::Report;
use crate::parse::event_names::has_prefix;
use crate::parse::syntax::Clause;
use crate::source::Text;

const TAKING_BACK: &str = "revoke revoked withdraw withdrawn retract retracted rescind rescinded";

impl Proof<'_> {
    pub(super) fn check_revocations(self, report: &mut Report) {
        let (graph, Some(approvers)) = (self.graph(), &self.policy.approval) else { return };
        let has_permit =
            |leaf| self.paths.is_reached(leaf) && !self.paths.may_hold(leaf, Fact::Unpermitted);
        let is_heeded = |event: &str| {
            self.analysis.call_policies().any(|(_, policy)| {
                matches!(&policy.clause, Clause::Order { until, .. } if until.iter().any(|own| has_prefix(event, own.as_str())))
            })
        };
        for (id, transition) in graph.document.transitions.iter().enumerate() {
            let events = graph.chart.events.matched(id).map(|own| &graph.chart.events.all[own]);
            let mut events = events.filter(|own| {
                own.role.as_ref().is_some_and(|role| approvers.has_role(role.as_str()))
            });
            let Some(event) =
                events.find(|own| has_word(&own.name, TAKING_BACK) && !is_heeded(&own.name))
            else {
                continue;
            };
            let stays = transition.targets.is_empty().then(|| graph.leaves(transition.source));
            let mut after = graph.entered[id].iter().copied().chain(stays.into_iter().flatten());
            if after.any(|leaf| self.needing_permit.contains(&leaf) && has_permit(leaf)) {
                let functions: Vec<_> =
                    self.guarded_calls.iter().map(|group| group.function).collect();
                let message =
                    format!("the permit for `{}` outlives `{}`", self.guarded_id(), event.name);
                self.caution(transition.span, message, report).help(format!(
                    r#"lead from here to no state that can use it; <rs:require call="{}" since="{}" until="{}"/> has that proved"#,
                    if functions.is_empty() { "…".to_owned() } else { functions.join(" ") },
                    Text::join(&approvers.events, " "),
                    event.name
                ));
            }
        }
    }
}
