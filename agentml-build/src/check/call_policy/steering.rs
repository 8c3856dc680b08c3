//! `trusted="*"`: no untrusted text can have chosen to make the call at all.

use super::Prover;
use super::goals::{GoalId, Key, MET, throughout};
use crate::analysis::call_routes::Route;
use crate::analysis::hazards::{Hazard, Lines};
use crate::analysis::injection::{Clearing, then};
use crate::parse::syntax::{
    Action, ActionKind, Document, DocumentId, Either, ExprId, Service, Site, StateId,
};
use crate::source::Span;

/// Where untrusted text decides what a chart does.
enum Fork {
    /// Which way this state is left, and what is done in it.
    In(StateId),
    At(Site, usize),
}

impl<'a> Prover<'a> {
    pub(super) fn unsteered(&mut self, route: &Route<'a>) -> GoalId {
        let (analysis, on_exit) = (self.analysis, matches!(route.call.site, Site::Exit(_)));
        let points = route.points(&analysis.charts[route.chart], &[]);
        let (mut goals, mut charts) = (Vec::new(), Vec::new());
        let mut pending = vec![(route.clone(), points)];
        // A child does what it does because its parent has started it.
        while let Some((route, points)) = pending.pop() {
            let id = route.chart;
            let Some(clearing) =
                Clearing::of_route(self.injection(), &route, analysis, &self.certain[id])
            else {
                continue;
            };
            if route.tool().is_some() {
                let exposure = clearing.exposure().filter(|_| !clearing.is_chosen_freely());
                goals.push(exposure.map_or(MET, |flow| self.goals.failed(flow.clone())));
                continue;
            }
            let key = Key::named("unsteered".to_owned());
            if !self.goals.knows(id, &key) {
                self.goals.define(id, key.clone(), self.steering(id));
            }
            goals.push(self.goals.ask(id, &key, &points));
            if let Some(each) = route.call.each() {
                goals.push(self.trusted(&route, &analysis.charts[id].code[each.items].term, 0));
            }
            for start in analysis.calls.starting(id).filter(|_| !charts.contains(&id)) {
                let points = throughout(start, on_exit, &analysis.graphs[start.chart]);
                pending.push((Route::starting(&analysis.charts[start.chart], start), points));
            }
            charts.push(id);
        }
        self.goals.all(goals)
    }

    fn steering(&self, id: DocumentId) -> Hazard {
        let (analysis, graph, mut hazard) =
            (self.analysis, &self.analysis.graphs[id], Hazard::default());
        let of_children = analysis.calls.in_chart(id).iter().filter_map(|call| {
            let mut below = analysis.calls.charts_below(call).into_iter();
            let (_, why) = below.find_map(|child| self.forks(child).into_iter().next())?;
            Some((
                Fork::In(call.state),
                then(why, call.span, "so it can decide how this child answers"),
            ))
        });
        for (fork, why) in self.forks(id).into_iter().chain(of_children) {
            match fork {
                Fork::At(site, offset) => hazard.cause_at(graph, site, offset, why),
                Fork::In(state) => {
                    let inside = graph
                        .inside_and_above(state)
                        .filter(|&own| graph.document.contains(state, graph.source(own)));
                    for site in inside.map(Site::Transition).chain([Site::Exit(state)]) {
                        hazard.cause_at(graph, site, 0, why.clone());
                    }
                }
            }
        }
        hazard
    }

    fn forks(&self, id: DocumentId) -> Vec<(Fork, Lines)> {
        let (analysis, injection, chart) =
            (self.analysis, self.injection(), &self.analysis.charts[id]);
        let (document, mut forks) = (&chart.document, Vec::new());
        let deciding = |expression: ExprId| {
            let span: Span = chart.code[expression].term.span;
            Some(then(
                injection.tainted.flow_into(id, expression, analysis)?,
                span,
                "it decides what happens here",
            ))
        };
        for (position, transition) in document.transitions.iter().enumerate() {
            forks.extend(
                transition.cond.and_then(deciding).map(|why| (Fork::In(transition.source), why)),
            );
            let by_tool = transition.tool.and_then(|tool| {
                let is_allowed = injection
                    .vouching(id, &document.tools[tool], chart)
                    .iter()
                    .any(|own| own.unless.is_none());
                injection.exposed_tools.get(&(id, tool)).filter(|_| !is_allowed)
            });
            let by_event = || {
                chart.events.matched(position).find_map(|event| injection.chosen.get(&(id, event)))
            };
            forks.extend(
                by_tool
                    .or_else(by_event)
                    .map(|why| (Fork::At(Site::Transition(position), 0), why.clone())),
            );
        }
        for expression in branchings(document) {
            let fork = Fork::At(document.expressions[expression].site, 0);
            forks.extend(deciding(expression).map(|why| (fork, why)));
        }
        forks
    }
}

/// The expressions besides guards that decide what runs, or which event comes when.
fn branchings(document: &Document) -> Vec<ExprId> {
    let states = document.states.iter();
    let blocks = (states.flat_map(|state| {
        state.on_entry.iter().chain(&state.on_exit).chain([&state.initial.actions])
    }))
    .chain(document.histories.iter().map(|history| &history.default.actions))
    .chain(document.transitions.iter().map(|transition| &transition.actions))
    .chain(document.invokes.iter().map(|invoke| &invoke.finalize));
    let (mut pending, mut found): (Vec<&Action>, _) = (blocks.flatten().collect(), Vec::new());
    while let Some(action) = pending.pop() {
        match &action.kind {
            ActionKind::If(branches) => {
                found.extend(branches.iter().filter_map(|(cond, _)| *cond));
                pending.extend(branches.iter().flat_map(|(_, branch)| branch));
            }
            ActionKind::Foreach { array, body, .. } => {
                found.push(*array);
                pending.extend(body);
            }
            ActionKind::Cancel(Either::Computed(id)) => found.push(*id),
            _ => {}
        }
    }
    for send in &document.sends {
        let texts = [Some(&send.event), send.target.as_ref()].into_iter().flatten();
        found.extend(texts.filter_map(Either::computed).chain(send.delay.computed()));
    }
    let chosen = document
        .invokes
        .iter()
        .filter_map(|own| if let Service::Chosen(id) = own.service { Some(id) } else { None });
    found.extend(chosen);
    found
}
