//! A host function in the guarded state runs nowhere else, once for each permit, on covered values.

use indexmap::IndexMap;

use super::Proof;
use super::permits::{Fact, Note};
use super::rule::Rule;
use super::writes::CoveredWrite;
use crate::analysis::calls::CallSite;
use crate::analysis::paths::{Paths, Reachability, Trail};
use crate::diagnostic::Report;
use crate::parse::event_names::is_platform;
use crate::parse::syntax::Site;
use crate::resolve::code::term::{Kind, Term};

/// The calls of one host function in the guarded state. A permit is good for one of them.
pub(super) struct Group<'a> {
    pub(super) function: &'a str,
    pub(super) calls: Vec<&'a CallSite<'a>>,
}

/// The groups among a chart's `calls`.
pub(super) fn guarded<'a>(rule: &Rule<'_>, calls: &'a [CallSite<'a>]) -> Vec<Group<'a>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for call in calls.iter().filter(|call| rule.guards(call.state)) {
        if let Some(function) = call.function() {
            groups.entry(function.as_str()).or_default().push(call);
        }
    }
    groups.into_iter().map(|(function, calls)| Group { function, calls }).collect()
}

impl<'a> Proof<'a> {
    pub(super) fn check_calls(self, report: &mut Report) {
        for (position, group) in self.guarded_calls.iter().enumerate() {
            self.check_nowhere_else(group.function, report);
            self.check_once(position, report);
            self.check_params(group, report);
        }
        self.check_children(report);
    }

    pub(super) fn reads_covered(self, call: &CallSite<'_>) -> bool {
        let terms =
            call.arguments.iter().map(|argument| &self.graph().chart.code[argument.value].term);
        terms.flat_map(Term::variables).any(|variable| self.rule.covered.contains(&variable))
    }

    /// Whether the gate holds `call` to this policy. On a transition out of the guarded state, it does so only
    /// for one that uses covered values, and that does not merely record how the guarded work has ended.
    pub(super) fn is_guarded(self, call: &CallSite<'_>) -> bool {
        let graph = self.graph();
        self.rule.guards(call.state)
            && match call.site {
                Site::Transition(id) if graph.exits(id, self.rule.guarded) => {
                    let mut events = graph.document.transitions[id].events.iter();
                    self.reads_covered(call) && !events.any(|event| is_platform(event.as_str()))
                }
                _ => true,
            }
    }

    /// Whether a guarded element still has to run after `write`, on the way out of the guarded state.
    pub(super) fn comes_before_call(self, write: &CoveredWrite) -> bool {
        let calls = self.analysis.calls.in_chart(self.id).iter();
        calls.filter(|call| call.element().is_some() && self.is_guarded(call)).any(|call| {
            match (write.site, call.site) {
                (Site::Exit(state), Site::Transition(id)) => self.graph().exits(id, state),
                (site, own) => {
                    site == own && write.span < call.span && call.location != Some(write.expression)
                }
            }
        })
    }

    /// A shortest run that makes `call`, which is in this chart.
    fn run_to_call(self, call: &CallSite<'_>) -> Option<Trail<Note<'a>>> {
        Some(self.paths.run_to(&[call.state])?.then(Note::Call(call.span)))
    }

    fn check_nowhere_else(self, function: &str, report: &mut Report) {
        let graphs = &self.analysis.graphs;
        for call in self.analysis.calls.all() {
            if call.function().is_none_or(|own| own.as_str() != function) {
                continue;
            }
            let message = format!("`{function}` is invoked outside `{}`", self.guarded_id());
            let help = format!(
                "every function that `{0}` invokes needs its permit: remove this call, or if `{function}` needs none, invoke it from a state after `{0}`",
                self.guarded_id()
            );
            if call.chart != self.id {
                let (graph, mut path) = (&graphs[call.chart], Vec::new());
                let paths = Paths::solve(graphs, call.chart, Reachability);
                if let Some(run) = paths.run_to(&[call.state]) {
                    path = run.describe(graph, |note| match note {});
                    path.push(Note::Call(call.span).describe(graph));
                }
                self.violation(call.span, message, None, report).path(path).help(help);
            } else if !self.rule.guards(call.state) {
                self.violation(call.span, message, self.run_to_call(call), report).help(help);
            }
        }
    }

    /// No run makes two calls of the group at this position on one permit.
    fn check_once(self, group: usize, report: &mut Report) {
        let Group { function, calls } = &self.guarded_calls[group];
        for (position, call) in calls.iter().enumerate() {
            let first_call = match calls[..position].iter().find(|other| other.state == call.state)
            {
                Some(sibling) => self.run_to_call(sibling),
                // Entering the guarded state itself takes a new permit.
                None if call.state == self.rule.guarded => None,
                None => self
                    .paths
                    .on_entering(call.state, Fact::Called(group))
                    .map(|(_, trail)| trail)
                    .min_by_key(Trail::length),
            };
            if let Some(trail) = first_call {
                let message = format!("`{function}` can be invoked twice on one permit");
                let help = self.other_way_to_repeat(call, function, &trail);
                self.violation(call.span, message, Some(trail.then(Note::Call(call.span))), report)
                    .help(help);
            }
        }
    }

    fn check_params(self, Group { function, calls }: &Group<'_>, report: &mut Report) {
        let code = &self.graph().chart.code;
        for call in calls {
            if let Some((tool, _)) =
                call.tool.filter(|(_, own)| own.takes_other_arguments || !own.written.is_empty())
            {
                let message =
                    format!("a model chooses arguments of `{function}`, which no approval covers");
                self.violation(tool.name.span(), message, self.run_to_call(call), report).help(
                    "supply them as params from covered variables, or guard the tool with <rs:approve> in place of this policy",
                );
            }
            // The list of an `rs:each` says how many calls there are, and its item is as covered as the list.
            let each = call.each();
            let item = each.and_then(|each| code[each.item].term.root_variable());
            let is_uncovered = |term: &&Term| match &term.kind {
                Kind::Variable(variable) => {
                    !self.rule.covered.contains(variable) && item != Some(*variable)
                }
                _ => !term.is_plain(),
            };
            for value in call.params().map(|(_, value)| value).chain(each.map(|each| each.items)) {
                let terms = code[value].term.descendants();
                for term in terms.filter(is_uncovered) {
                    let message = format!(
                        "the params of `{function}` may read only constants and covered variables"
                    );
                    let help = match term.kind {
                        Kind::Variable(variable) if !self.graph().chart.variables[variable].is_script_global => format!("add `{}` to the policy's `covers`", self.name(variable)),
                        _ => "keep this value in a <data> before the permit is granted, and add that to `covers`".into(),
                    };
                    self.violation(term.span, message, self.run_to_call(call), report).help(help);
                }
            }
        }
    }

    /// No chart that the guarded state starts calls the host, since the proof cannot follow it there.
    fn check_children(self, report: &mut Report) {
        let (calls, state) = (&self.analysis.calls, self.guarded_id());
        for call in calls.in_chart(self.id).iter().filter(|call| self.rule.guards(call.state)) {
            if let Some(function) = calls.below(call).into_iter().find_map(CallSite::function) {
                let message = format!(
                    "the policy cannot be proved: a child of `{state}` invokes `{function}`"
                );
                self.violation(call.span, message, self.run_to_call(call), report).help(format!(
                    "invoke it from `{state}` itself, or move the policy into the child"
                ));
            }
        }
    }
}
