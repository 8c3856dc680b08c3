//! The proof of `<rs:require>`. What cannot be proved is an error. `docs/policies.md` has the rules.

mod assumptions;
mod calls;
mod permits;
mod restarts;
mod rule;
mod writes;

pub(crate) use self::assumptions::{FRESH, Proved, UNWAITED};
use self::calls::Group;
use self::permits::{Fact, Note, Permits};
use self::rule::Rule;
use self::writes::CoveredWrite;
use crate::analysis::paths::{Entry, Paths, Trail};
use crate::analysis::{Analysis, Graph};
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::syntax::{DocumentId, Policy, Site};
use crate::resolve::code::term::Kind;
use crate::source::Span;

/// Proves each policy of the chart `id`.
pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) -> Vec<Proved> {
    let policies = &analysis.charts[id].document.policies;
    policies.iter().filter_map(|policy| prove(id, policy, analysis, report)).collect()
}

fn prove(
    id: DocumentId,
    policy: &Policy,
    analysis: &Analysis<'_>,
    report: &mut Report,
) -> Option<Proved> {
    let (graph, calls) = (&analysis.graphs[id], analysis.calls.in_chart(id));
    // A chart with gaps has an error already, and a path through it would mislead.
    let rule = &Rule::new(policy, graph.chart, report).filter(|_| !report.is_doubtful())?;
    let writes = &match writes::find(id, analysis, &rule.covered) {
        Ok(writes) => writes,
        Err((span, why)) => {
            let message = format!("the policy cannot be proved: {why}");
            report.error(Code::PolicyViolation, span, message).related(policy.span, "the policy");
            return None;
        }
    };
    let guarded_calls = &calls::guarded(rule, calls);
    let restarted = restarts::find(analysis, id);
    let permits = Permits { graph, rule, writes, calls, guarded_calls, restarted };
    let paths = &Paths::solve(&analysis.graphs, id, permits);

    let proof = Proof { analysis, id, policy, rule, writes, guarded_calls, paths };
    proof.check_functions(report);
    proof.check_permits(report);
    proof.check_stillness(report);
    proof.check_calls(report);
    Some(proof.summary())
}

#[derive(Clone, Copy)]
struct Proof<'a> {
    analysis: &'a Analysis<'a>,
    id: DocumentId,
    policy: &'a Policy,
    rule: &'a Rule<'a>,
    writes: &'a [CoveredWrite],
    guarded_calls: &'a [Group<'a>],
    paths: &'a Paths<'a, Permits<'a>>,
}

impl<'a> Proof<'a> {
    fn graph(self) -> &'a Graph<'a> {
        &self.analysis.graphs[self.id]
    }

    fn guarded_id(self) -> &'a str {
        self.graph().id(self.rule.guarded)
    }

    fn violation(
        self,
        span: Span,
        message: String,
        trail: Option<Trail<Note>>,
        report: &mut Report,
    ) -> &mut Finding {
        let graph = self.graph();
        let path = trail
            .map(|trail| trail.describe(graph, |note| note.describe(graph)))
            .unwrap_or_default();
        report
            .error(Code::PolicyViolation, span, message)
            .related(self.policy.span, "the policy")
            .path(path)
    }

    /// Neither `unless` nor a guarded call's param uses a built-in function that a script could replace.
    fn check_functions(self, report: &mut Report) {
        if self.analysis.facts[self.id].script.is_none() {
            return;
        }
        let calls = self.guarded_calls.iter().flat_map(|group| &group.calls);
        let params = calls.flat_map(|call| call.params()).map(|(_, value)| value);
        let relied_on = self.policy.unless.into_iter().chain(params);
        for term in relied_on.flat_map(|id| self.graph().chart.code[id].term.descendants()) {
            if let Kind::Function(builtin, _) = term.kind {
                let message =
                    format!("the policy cannot be proved: a script can replace `{}`", builtin.name);
                self.violation(term.span, message, None, report)
                    .help("keep the result in a covered variable");
            }
        }
    }

    /// Each entry into the guarded state has a permit.
    fn check_permits(self, report: &mut Report) {
        let (graph, state) = (self.graph(), self.guarded_id());
        let mut unpermitted: Vec<_> =
            self.paths.on_entering(self.rule.guarded, Fact::Unpermitted).collect();
        unpermitted.sort_by_key(|(_, trail)| trail.length());
        if let Some((span, fault)) = &self.rule.role_fault {
            let trail = unpermitted.into_iter().next().map(|(_, trail)| trail);
            self.violation(*span, fault.clone(), trail, report)
                .help("put `rs:from` with the policy's role on the event's transition");
            return;
        }
        for (entry, trail) in unpermitted {
            let span = match entry {
                Entry::Start => graph.document.states[self.rule.guarded].span,
                Entry::By(transition) => graph.document.transitions[transition].span,
            };
            let cause = trail
                .notes()
                .find(|note| matches!(note, Note::Stale(_) | Note::Write(..) | Note::Spend(_)));
            let help = match cause {
                Some(Note::Stale(_)) => "write nothing once the wait has begun, or have the approval's `cond` compare every covered variable with its payload".to_owned(),
                Some(Note::Write(..)) => "make that write before the permit is granted".to_owned(),
                _ => self.rule.how_to_get_a_permit(self.policy, graph),
            };
            self.violation(
                span,
                format!("`{state}` can be entered without a permit"),
                Some(trail),
                report,
            )
            .help(help);
        }
    }

    /// No covered variable is written while the guarded state is active.
    fn check_stillness(self, report: &mut Report) {
        let (graph, guarded) = (self.graph(), self.rule.guarded);
        for write in self.writes {
            let is_outside = |state| state != guarded && graph.document.contains(state, guarded);
            let holder = match write.site {
                Site::Entry(state) | Site::Exit(state) if is_outside(state) => continue,
                Site::Transition(id) if graph.exits(id, guarded) => continue,
                site => graph.document.holder(site),
            };
            if let Some(trail) = self
                .paths
                .run_to(&[guarded, holder])
                .filter(|_| graph.are_coactive(guarded, holder))
            {
                let message = format!(
                    "`{}` can be written while `{}` is active",
                    graph.chart.variables[write.variable].name,
                    self.guarded_id()
                );
                self.violation(
                    write.span,
                    message,
                    Some(trail.then(Note::Write(write.span, write.variable))),
                    report,
                );
            }
        }
    }
}
