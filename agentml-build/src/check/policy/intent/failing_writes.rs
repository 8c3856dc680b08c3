//! No request plainly can fail half written and still come to the guarded state, whose gate would refuse it.

use crate::analysis::certain::{Cause, Setting};
use crate::check::policy::Proof;
use crate::diagnostic::Report;
use crate::parse::syntax::{Action, ActionKind, StateId};
use crate::resolve::code::term::VariableId;

impl<'a> Proof<'a> {
    pub(super) fn check_failing_writes(self, report: &mut Report) {
        let (graph, chart) = (self.graph(), self.graph().chart);
        let failure = chart.events.resolve("error.execution");
        let takes_errors = |state: StateId| {
            graph
                .chain(state)
                .any(|id| graph.exits(id, state) && chart.events.is_matched(id, failure))
        };
        if self.rule.unless.is_none() || takes_errors(self.rule.guarded) {
            return;
        }
        let before = graph.leading_to(graph.entering[self.rule.guarded].clone(), |_| true);
        for id in 0..chart.document.transitions.len() {
            let leads_on = |state: &StateId| *state == self.rule.guarded || before.contains(state);
            if !graph.entered[id].is_empty() && !graph.entered[id].iter().any(leads_on) {
                continue;
            }
            let rests_safely = |&state: &StateId| takes_errors(state) && !self.passes_on(state);
            if !graph.entered[id].iter().any(rests_safely) {
                let setting = self.certain.taking(id);
                for block in graph.sure_blocks(id) {
                    self.check_block(block, &setting, report);
                }
            }
        }
    }

    fn check_block(self, block: &'a [Action], setting: &Setting<'a>, report: &mut Report) {
        let mut actions = block.iter().enumerate().rev();
        let Some((last, variable)) =
            actions.find_map(|(position, action)| Some((position, self.assigned(action)?)))
        else {
            return;
        };
        let mut failures =
            block[..=last].iter().filter_map(|own| self.certain.failure(own, setting));
        let Some(failure) = failures.find(|own| matches!(own.cause, Cause::Call | Cause::Misfit))
        else {
            return;
        };
        let name = self.name(variable);
        let message = format!(
            "if this fails, `{name}` keeps its old value, and the calls of `{}` are refused with `error.policy`",
            self.guarded_id()
        );
        let help = match failure.cause {
            Cause::Call => format!("assign `{name}` before it"),
            _ => "give the payload's field the variable's schema, so that the event is refused instead".to_owned(),
        };
        self.caution(failure.span, message, report).help(help);
    }

    /// A covered variable that `action`, or an element inside it, assigns.
    fn assigned(self, action: &Action) -> Option<VariableId> {
        match &action.kind {
            ActionKind::Assign { location, .. } => {
                let variable = self.graph().chart.code[*location].term.root_variable();
                variable.filter(|own| self.rule.covered.contains(own))
            }
            ActionKind::If(branches) => branches
                .iter()
                .flat_map(|(_, branch)| branch)
                .find_map(|inner| self.assigned(inner)),
            ActionKind::Foreach { body, .. } => body.iter().find_map(|inner| self.assigned(inner)),
            _ => None,
        }
    }

    /// Whether a state can be left with no event, which comes before any error is taken.
    fn passes_on(self, state: StateId) -> bool {
        let graph = self.graph();
        graph.chain(state).any(|id| graph.document.transitions[id].events.is_empty())
    }
}
