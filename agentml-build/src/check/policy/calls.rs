//! A host function in the guarded state runs nowhere else, once for each permit, on covered values.

use indexmap::IndexMap;

use super::Proof;
use super::flow::{Fact, Flow, Scenario};
use super::trail::Note;
use crate::diagnostic::Report;
use crate::parse::syntax::{DocumentId, Invoke, Service};
use crate::resolve::code::term::Kind;
use crate::source::Span;

pub(super) fn function(invoke: &Invoke) -> Option<&str> {
    if let Service::Host(name) = &invoke.service { Some(name.as_str()) } else { None }
}

impl Proof<'_> {
    fn is_guarded(self, invoke: &Invoke) -> bool {
        self.graph().document.contains(self.rule.guarded, invoke.state)
    }

    /// The invocations in the guarded state, grouped by their host function.
    pub(super) fn guarded_calls(self) -> Vec<Vec<usize>> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for (id, invoke) in
            self.graph().document.invokes.iter().enumerate().filter(|(_, it)| self.is_guarded(it))
        {
            function(invoke).inspect(|&name| groups.entry(name).or_default().push(id));
        }
        groups.into_values().collect()
    }

    /// An `<invoke>` that can start the chart `id` a second time in one conversation.
    pub(super) fn restart(self, id: DocumentId, seen: &mut Vec<DocumentId>) -> Option<Span> {
        let all = self.graphs.iter().enumerate().flat_map(|(parent, it)| {
            it.document
                .invokes
                .iter()
                .enumerate()
                .map(move |(number, invoke)| (parent, number, invoke))
        });
        let mut sites = all.filter(|(parent, _, invoke)| {
            self.graphs[*parent].document.invoked(invoke).contains(&id)
        });
        let (parent, number, invoke) = sites.next()?;
        if id == 0 || sites.next().is_some() || seen.contains(&id) {
            return Some(invoke.span);
        }
        seen.push(id);
        let calls = [vec![number]];
        let flow =
            Flow::solve(self.graphs, parent, Scenario { calls: &calls, ..Scenario::default() });
        let is_reentered = flow.on_entering(invoke.state, Fact::Called(0)).next().is_some();
        is_reentered.then_some(invoke.span).or_else(|| self.restart(parent, seen))
    }

    pub(super) fn check_calls(self, flow: &Flow<'_>, calls: &[Vec<usize>], report: &mut Report) {
        let (document, state) = (self.graph().document, self.guarded_id());
        for (group, ids) in calls.iter().enumerate() {
            let name = function(&document.invokes[ids[0]]).unwrap_or_default();
            self.check_nowhere_else(flow, name, report);
            for (position, &id) in ids.iter().enumerate() {
                let invoke = &document.invokes[id];
                let reached = || flow.while_active(&[invoke.state]);
                let again = match ids[..position]
                    .iter()
                    .find(|&&other| document.invokes[other].state == invoke.state)
                {
                    Some(&sibling) => reached().map(|trail| trail.then(Note::Call(sibling))),
                    // Entering the guarded state itself takes a new permit.
                    None if invoke.state == self.rule.guarded => None,
                    None => flow
                        .on_entering(invoke.state, Fact::Called(group))
                        .map(|(_, trail)| trail)
                        .min_by_key(|trail| trail.length()),
                };
                if let Some(trail) = again {
                    let message = format!("`{name}` can be invoked twice on one permit");
                    self.violation(invoke.span, message, Some(trail.then(Note::Call(id))), report)
                        .help(format!("to try again, leave `{state}` and get a new permit"));
                }

                let is_covered = |kind: &Kind| !matches!(kind, Kind::Variable(variable) if !self.rule.covered.contains(variable));
                let faults = invoke.params.iter().filter_map(|(_, value)| {
                    self.graph().chart.code[*value]
                        .term
                        .descendants()
                        .find(|term| !term.is_plain() || !is_covered(&term.kind))
                });
                for term in faults {
                    let message = format!(
                        "the params of `{name}` may read only literals and covered variables"
                    );
                    self.violation(
                        term.span,
                        message,
                        reached().map(|trail| trail.then(Note::Call(id))),
                        report,
                    )
                    .help("use a variable that the policy's `covers` lists");
                }
            }
        }

        for (id, invoke) in
            document.invokes.iter().enumerate().filter(|(_, it)| self.is_guarded(it))
        {
            if let Some(name) = self.function_below(invoke) {
                let message =
                    format!("the policy cannot be proved: a child of `{state}` invokes `{name}`");
                let trail =
                    flow.while_active(&[invoke.state]).map(|trail| trail.then(Note::Call(id)));
                self.violation(invoke.span, message, trail, report).help(format!(
                    "invoke it from `{state}` itself, or move the policy into the child"
                ));
            }
        }
    }

    fn check_nowhere_else(self, flow: &Flow<'_>, name: &str, report: &mut Report) {
        for (chart, graph) in self.graphs.iter().enumerate() {
            let invokes = graph
                .document
                .invokes
                .iter()
                .enumerate()
                .filter(|(_, it)| function(it) == Some(name));
            for (id, invoke) in invokes.filter(|(_, it)| chart != self.id || !self.is_guarded(it)) {
                let trail = match chart == self.id {
                    true => flow.while_active(&[invoke.state]),
                    false => Flow::solve(self.graphs, chart, Scenario::default())
                        .while_active(&[invoke.state]),
                };
                let path = trail
                    .map(|trail| trail.then(Note::Call(id)).describe(graph))
                    .unwrap_or_default();
                self.violation(
                    invoke.span,
                    format!("`{name}` is invoked outside `{}`", self.guarded_id()),
                    None,
                    report,
                )
                .path(path);
            }
        }
    }

    /// A host function that a chart started by `invoke` can call, itself or through its own children.
    fn function_below(self, invoke: &Invoke) -> Option<String> {
        let (mut charts, mut next) = (self.graph().document.invoked(invoke), 0);
        while let Some(document) = charts.get(next).map(|&id| self.graphs[id].document) {
            for invoke in &document.invokes {
                if let Some(name) = function(invoke) {
                    return Some(name.to_owned());
                }
                let unseen: Vec<_> = document
                    .invoked(invoke)
                    .into_iter()
                    .filter(|id| !charts.contains(id))
                    .collect();
                charts.extend(unseen);
            }
            next += 1;
        }
        None
    }
}
