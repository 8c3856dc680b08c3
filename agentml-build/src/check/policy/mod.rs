//! The proof of `<rs:require>`. What cannot be proved is an error. `docs/guarded-states.md` has the rules.

mod alternatives;
mod assumptions;
mod calls;
mod edits;
mod grants;
mod help;
mod intent;
mod kept;
mod permits;
mod restarts;
mod rule;
pub(super) mod writes;

use std::collections::BTreeSet;
use std::mem::discriminant;

pub(crate) use self::assumptions::{FRESH, Proved, UNREACHABLE, UNWAITED};
use self::calls::Group;
pub(crate) use self::edits::Edit;
pub(crate) use self::grants::Approval;
use self::grants::Grant;
pub(super) use self::grants::foreign_impostor;
use self::permits::{Fact, Note, Permits, Restart};
use self::rule::Rule;
use self::writes::CoveredWrite;
use crate::analysis::calls::CallSite;
use crate::analysis::certain::{Candidate, Certain};
use crate::analysis::paths::{Entry, Paths, Trail};
use crate::analysis::{Analysis, Graph};
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::syntax::{DocumentId, Policy, Site, StateId};
use crate::resolve::code::term::{Kind, VariableId};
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
    let errors_before = report.errors().count();
    // A chart with gaps has an error already, and a path through it would mislead.
    let mut rule = Rule::new(policy, graph.chart, report).filter(|_| !report.is_doubtful())?;
    let certain = &Certain::of(analysis, id);
    rule.cover_constants(calls, certain);
    let rule = &rule;
    let writes = &match writes::find(id, analysis, &rule.covered) {
        Ok(writes) => writes,
        Err((span, why)) => {
            let message = format!("the policy cannot be proved: {why}");
            report.error(Code::PolicyViolation, span, message).related(policy.span, "the policy");
            return None;
        }
    };
    let (grants, guarded_calls) =
        (&grants::find(id, analysis, certain, rule), &calls::guarded(rule, calls));
    let restart = restarts::find(analysis, id).map(|invoke| {
        let has_one_value = |&variable: &VariableId| {
            matches!(certain.variable(variable)[..], [Candidate::Constant(_)])
        };
        Restart {
            invoke,
            variables: rule.covered.iter().copied().filter(|own| !has_one_value(own)).collect(),
        }
    });
    let solve = || {
        let calls = (calls, &guarded_calls[..]);
        let permits = Permits::new(graph, rule, grants, writes, calls, restart.clone());
        Paths::solve(&analysis.graphs, id, permits)
    };
    let paths = &solve();
    let with_kept_states = kept::resume(graph, rule, paths, solve);
    let needing_permit =
        &graph.leading_to(graph.entering[rule.guarded].clone(), |id| !grants[id].is_some());

    let proof = Proof {
        analysis,
        id,
        policy,
        certain,
        rule,
        grants,
        writes,
        guarded_calls,
        paths,
        needing_permit,
    };
    proof.check_functions(report);
    proof.check_runs(report);
    proof.check_twins(report);
    if report.errors().count() > errors_before {
        return Some(proof.summary());
    }
    proof.check_intent(report);
    let wider = with_kept_states.as_ref().map(|paths| Proof { paths, ..proof });
    Some(wider.filter(|wider| wider.holds()).unwrap_or(proof).summary())
}

#[derive(Clone, Copy)]
struct Proof<'a> {
    analysis: &'a Analysis<'a>,
    id: DocumentId,
    policy: &'a Policy,
    certain: &'a Certain<'a>,
    rule: &'a Rule<'a>,
    /// One for each transition.
    grants: &'a [Grant<'a>],
    writes: &'a [CoveredWrite],
    guarded_calls: &'a [Group<'a>],
    paths: &'a Paths<'a, Permits<'a>>,
    /// The atomic states from which the guarded one can be entered with no grant on the way.
    needing_permit: &'a BTreeSet<StateId>,
}

impl<'a> Proof<'a> {
    fn graph(self) -> &'a Graph<'a> {
        &self.analysis.graphs[self.id]
    }

    fn guarded_id(self) -> &'a str {
        self.graph().id(self.rule.guarded)
    }

    fn violation<'r>(
        self,
        span: Span,
        message: String,
        trail: Option<Trail<Note<'_>>>,
        report: &'r mut Report,
    ) -> &'r mut Finding {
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
            if let Kind::Function(builtin, _) = term.kind
                && !matches!(builtin.name, "Same" | "Public")
            {
                let message =
                    format!("the policy cannot be proved: a script can replace `{}`", builtin.name);
                self.violation(term.span, message, None, report)
                    .help("keep the result in a covered variable");
            }
        }
    }

    fn holds(self) -> bool {
        let mut faults = Report::new(false);
        self.check_runs(&mut faults);
        faults.errors().next().is_none()
    }

    fn check_runs(self, report: &mut Report) {
        self.check_permits(report);
        self.check_stillness(report);
        self.check_calls(report);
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
            let help = self
                .how_to_route(entry)
                .or_else(|| self.other_way_in(entry, &trail))
                .unwrap_or_else(|| self.how_to_mend(&trail));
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
                site if self.comes_before_call(write) => graph.document.holder(site),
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
                )
                .help(self.how_to_move(write));
            }
        }
    }

    /// No approval is taken by two runs of this chart.
    fn check_twins(self, report: &mut Report) {
        let Some(first) = self.useful_approvals().next() else { return };
        let event = &self.graph().chart.events.all[first.event].name;
        let is_always_compared =
            |pair| self.useful_approvals().all(|own| own.compared.contains(pair));
        let keys: Vec<_> = (first.compared.iter())
            .filter(|pair| is_always_compared(pair) && self.certain.is_constant(pair.0))
            .map(|(variable, _)| self.name(*variable))
            .collect();
        let literal = |call: &CallSite<'_>, key: &str| {
            let (_, value) = call.params().filter(|(name, _)| name.as_str() == key).last()?;
            let term = &self.analysis.charts[call.chart].code[value].term;
            term.constant().filter(|_| call.fixed_child() == Some(self.id))
        };
        let are_told_apart = |one: &CallSite<'_>, other: &CallSite<'_>| {
            let mut pairs =
                keys.iter().filter_map(|key| literal(one, key).zip(literal(other, key)));
            // `==` can call values of different types equal.
            pairs.any(|(one, other)| one != other && discriminant(&one) == discriminant(&other))
        };
        if let Some((invoke, twin)) = restarts::find_twins(self.analysis, self.id, are_told_apart) {
            let message = format!(
                "one `{event}` can be forwarded to two runs of this child, and permit `{}` in both",
                self.guarded_id()
            );
            self.violation(invoke, message, None, report)
                .path(vec![(twin, "this <invoke> starts one run".into()), (invoke, "this one starts another beside it".into())])
                .help(
                    "give each its own literal, such as `<param name=\"line\" expr=\"2\"/>`; in the child, declare \
                     `line`, and put `_event.data.line === line` in the approval's `cond` and `line` in its schema",
                );
        }
    }
}
