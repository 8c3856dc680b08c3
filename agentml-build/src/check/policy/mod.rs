//! The proof of `<rs:require>`. What cannot be proved is an error. `docs/policies.md` has the rules.

mod assumptions;
mod calls;
mod completion;
mod flow;
mod rule;
mod trail;
mod writes;

pub(crate) use self::assumptions::{FRESH, Proved, UNWAITED};
use self::flow::{Entry, Fact, Flow, Scenario};
use self::rule::Rule;
use self::trail::{Note, Trail};
use self::writes::CoveredWrite;
use super::{Facts, Graph, Reader};
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::syntax::{DocumentId, Policy, Site};
use crate::resolve::code::term::Kind;
use crate::resolve::schema::Schemas;
use crate::source::Span;

pub(super) fn check(
    graphs: &[Graph<'_>],
    facts: &[Facts],
    schemas: &Schemas,
    report: &mut Report,
) -> Vec<(DocumentId, Proved)> {
    let mut proved = Vec::new();
    for (id, graph) in graphs.iter().enumerate() {
        for policy in &graph.document.policies {
            // A chart with gaps has an error already, and a path through it would mislead.
            let Some(rule) =
                Rule::new(policy, graph.chart, report).filter(|_| !report.is_doubtful())
            else {
                continue;
            };
            let reader = Reader { chart: graph.chart, reach: &facts[id].reach, schemas };
            let is_child = graphs.iter().any(|parent| {
                parent.document.invokes.iter().any(|it| parent.document.invoked(it).contains(&id))
            });
            match writes::find(reader, &facts[id], &rule.covered, is_child) {
                Ok(writes) => {
                    let is_script = facts[id].script.is_some();
                    let proof =
                        Proof { graphs, id, policy, rule: &rule, writes: &writes, is_script };
                    proved.push((id, proof.check(report)));
                }
                Err((span, why)) => {
                    let message = format!("the policy cannot be proved: {why}");
                    report
                        .error(Code::PolicyViolation, span, message)
                        .related(policy.span, "the policy");
                }
            }
        }
    }
    proved
}

#[derive(Clone, Copy)]
struct Proof<'a> {
    graphs: &'a [Graph<'a>],
    id: DocumentId,
    policy: &'a Policy,
    rule: &'a Rule<'a>,
    writes: &'a [CoveredWrite],
    is_script: bool,
}

impl<'a> Proof<'a> {
    fn graph(self) -> &'a Graph<'a> {
        &self.graphs[self.id]
    }

    fn guarded_id(self) -> &'a str {
        self.graph().id(self.rule.guarded)
    }

    fn check(self, report: &mut Report) -> Proved {
        let calls = self.guarded_calls();
        let restarted = self.restart(self.id, &mut Vec::new());
        let flow = Flow::solve(
            self.graphs,
            self.id,
            Scenario { rule: Some(self.rule), writes: self.writes, calls: &calls, restarted },
        );
        self.check_functions(&calls, report);
        self.check_permits(&flow, report);
        self.check_stillness(&flow, report);
        self.check_calls(&flow, &calls, report);
        self.summary(&flow, &calls)
    }

    fn violation(
        self,
        span: Span,
        message: String,
        trail: Option<Trail>,
        report: &mut Report,
    ) -> &mut Finding {
        let path = trail.map(|trail| trail.describe(self.graph())).unwrap_or_default();
        report
            .error(Code::PolicyViolation, span, message)
            .related(self.policy.span, "the policy")
            .path(path)
    }

    /// What the proof relies on calls no function that a script could have replaced.
    fn check_functions(self, calls: &[Vec<usize>], report: &mut Report) {
        let chart = self.graph().chart;
        let params = calls.iter().flatten().flat_map(|&id| &chart.document.invokes[id].params);
        let relied_on = self.policy.unless.into_iter().chain(params.map(|(_, value)| *value));
        for term in
            relied_on.filter(|_| self.is_script).flat_map(|id| chart.code[id].term.descendants())
        {
            if let Kind::Function(builtin, _) = term.kind {
                let message =
                    format!("the policy cannot be proved: a script can replace `{}`", builtin.name);
                self.violation(term.span, message, None, report)
                    .help("keep the result in a covered variable");
            }
        }
    }

    /// Each entry into the guarded state has a permit.
    fn check_permits(self, flow: &Flow<'_>, report: &mut Report) {
        let (graph, state) = (self.graph(), self.guarded_id());
        let mut unpermitted: Vec<_> =
            flow.on_entering(self.rule.guarded, Fact::Unpermitted).collect();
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
            let help = match trail.notes().iter().rfind(|note| matches!(note, Note::Stale(_) | Note::Write(..) | Note::Spend(_))) {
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

    /// Nothing writes while the guarded state is active.
    fn check_stillness(self, flow: &Flow<'_>, report: &mut Report) {
        let (graph, guarded) = (self.graph(), self.rule.guarded);
        for write in self.writes {
            let is_outside = |state| state != guarded && graph.document.contains(state, guarded);
            let holder = match write.site {
                Site::Entry(state) | Site::Exit(state) if is_outside(state) => continue,
                Site::Transition(id) if graph.exits(id, guarded) => continue,
                site => graph.document.holder(site),
            };
            if let Some(trail) = flow
                .while_active(&[guarded, holder])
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
