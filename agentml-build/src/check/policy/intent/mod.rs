//! Policies that are proved, and still do not guard what their author meant them to.

mod exemption;
mod failing_writes;
mod growth;
mod leftovers;
mod order;
mod payloads;
mod revocations;
mod words;

use super::Proof;
use crate::analysis::Trigger;
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::syntax::{Payload, Site, TransitionId};
use crate::resolve::code::term::Term;
use crate::source::Span;

impl<'a> Proof<'a> {
    pub(super) fn check_intent(self, report: &mut Report) {
        for approval in self.useful_approvals() {
            self.check_payload(approval, report);
        }
        self.check_exemption(report);
        self.check_failing_writes(report);
        self.check_leftovers(report);
        self.check_growth(report);
        self.check_order(report);
        self.check_revocations(report);
        for (_, term) in
            self.given_out().filter(|(site, term)| self.reads_outside_event(*site, term))
        {
            let message = format!(
                "`{}` gives out a value from an event that no permit covers",
                self.guarded_id()
            );
            self.caution(term.span, message, report)
                .help("keep the value in a variable before the permit is granted, and add that to the policy's `covers`");
        }
    }

    fn caution(self, span: Span, message: String, report: &mut Report) -> &mut Finding {
        report.warning(Code::WeakPolicy, span, message).related(self.policy.span, "the policy")
    }

    /// The expressions whose values leave the guarded state: the arguments of its calls, and its output.
    fn given_out(self) -> impl Iterator<Item = (Site, &'a Term)> {
        let (chart, guarded) = (self.graph().chart, self.rule.guarded);
        let calls = self.analysis.calls.in_chart(self.id).iter();
        let calls = calls.filter(move |call| call.generate().is_none() && self.is_guarded(call));
        let outputs = chart.document.states[guarded..chart.document.states[guarded].end]
            .iter()
            .flat_map(|state| state.done_data.iter().flat_map(Payload::expressions));
        let arguments = calls.flat_map(|call| &call.arguments).map(|argument| argument.value);
        arguments
            .chain(outputs)
            .map(|id| (chart.document.expressions[id].site, &chart.code[id].term))
    }

    /// Whether `term` can read the payload of a model's event, or of one from the host that is not the approval.
    fn reads_outside_event(self, site: Site, term: &Term) -> bool {
        let facts = &self.analysis.facts[self.id];
        let is_outside = |&id: &TransitionId| {
            matches!(facts.triggers[id], Trigger::Host | Trigger::Model)
                && self.grants[id].approval.is_none()
        };
        self.policy.approval.is_some()
            && term.payload_reads().next().is_some()
            && facts.reach.get(&site).is_some_and(|reach| reach.transitions.iter().any(is_outside))
    }
}
