//! `trusted="*"`: no untrusted text can have chosen to make the call at all.

use std::collections::HashSet;

use super::Prover;
use super::goals::{GoalId, Key, MET, throughout};
use crate::analysis::call_routes::Route;
use crate::analysis::hazards::{Hazard, Lines};
use crate::analysis::injection::{Clearing, Vouching, then};
use crate::analysis::values::Place;
use crate::parse::event_names::has_prefix;
use crate::parse::syntax::{DocumentId, ExprId, Form, Site, StateId, Written};
use crate::resolve::code::term::Kind;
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
            let Vouching::Unless(waivers) = self.injection().vouching(&route, analysis) else {
                continue;
            };
            if route.tool().is_some() {
                let clearing = Clearing::of_route(
                    self.injection(),
                    &route,
                    waivers,
                    analysis,
                    &self.certain[id],
                );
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
            // It is a way of its own, which is set in under the step that it explains.
            let why: Lines =
                why.into_iter().map(|(span, text)| (span, format!("  {text}"))).collect();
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
                "it can decide what happens here",
            ))
        };
        for (position, transition) in document.transitions.iter().enumerate() {
            // A result can fail its schema, and so take another transition.
            let by_schema = || {
                let mut events = chart.events.matched(position).filter(|&event| {
                    let own = &chart.events.all[event];
                    has_prefix(&own.name, "done.invoke") && !own.schemas.is_empty()
                });
                let why = events
                    .find_map(|own| injection.tainted.flow_to(Place::Payload(id, own), analysis))?;
                Some(then(why, transition.span, "it decides whether the result fits its schema"))
            };
            let by_guard = transition.cond.and_then(deciding).or_else(by_schema);
            forks.extend(by_guard.map(|why| (Fork::In(transition.source), why)));
            if transition.targets.is_empty() && transition.actions.is_empty() {
                continue;
            }
            let by_tool = transition.tool.and_then(|tool| {
                match injection.vouching_for_tool(id, &document.tools[tool], analysis) {
                    Vouching::Always => None,
                    Vouching::Unless(_) => injection.exposed_tools.get(&(id, tool)),
                }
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
        // Any code that handles it can branch on it, or fail because of it. In a tool, that only refuses the call.
        let assigned = document.writes.iter().filter(|own| matches!(own.value, Written::Expr(_)));
        let assigned: HashSet<_> = assigned.map(|own| own.location).collect();
        let declared: HashSet<_> = document.data.iter().map(|own| own.location).collect();
        for (expression, own) in document.expressions.iter().enumerate() {
            let is_name = matches!(chart.code[expression].term.kind, Kind::Variable(_))
                && (assigned.contains(&expression) || declared.contains(&expression));
            if !is_name && !matches!(own.site, Site::Tool(_)) && !matches!(own.form, Form::Formula)
            {
                forks.extend(deciding(expression).map(|why| (Fork::At(own.site, 0), why)));
            }
        }
        forks
    }
}
