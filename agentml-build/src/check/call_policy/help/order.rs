//! How to meet `since` and `until`.

use super::super::Prover;
use super::super::order::opening;
use super::either;
use crate::analysis::call_routes::{Route, Via};
use crate::analysis::hazards::Run;
use crate::diagnostic::closest;
use crate::parse::event_names::has_prefix;
use crate::parse::syntax::{StateId, TransitionId};
use crate::source::Text;

impl Prover<'_> {
    /// The transitions of the call's chart that are on events of `since` alone, each with a longer name that it takes.
    fn openings(&self, since: &[Text], route: &Route<'_>) -> Vec<(TransitionId, Option<&str>)> {
        let transitions = 0..self.analysis.charts[route.chart].document.transitions.len();
        transitions
            .filter_map(|own| Some((own, opening(self.analysis, route.chart, own, since)?)))
            .collect()
    }

    pub(super) fn how_to_wait(&self, since: &[Text], route: &Route<'_>, run: &Run) -> String {
        let (graph, events, openings) =
            (&self.analysis.graphs[route.chart], either(since), self.openings(since, route));
        let what = if route.tool().is_some() { "this tool" } else { "this call" };
        for own in &run.transitions {
            let mut names = graph.document.transitions[*own].events.iter();
            match openings.iter().find(|(opening, _)| opening == own) {
                Some((_, Some(longer))) => {
                    return format!(
                        r#"`{longer}` would count as {events}; take it first, with <transition event="{longer}"/> before that transition"#
                    );
                }
                None if names.any(|name| since.iter().any(|it| it.as_str() == name.as_str())) => {
                    return format!(
                        "give {events} a transition of its own, and let the other events of this one lead elsewhere"
                    );
                }
                _ => {}
            }
        }
        let target = |own: TransitionId| {
            Some(graph.chart.states.targets[own].first()?.state(graph.document))
        };
        let Some((opening, target)) =
            openings.iter().find_map(|(own, _)| Some((*own, target(*own)?)))
        else {
            return match (openings.is_empty(), route.chart) {
                (true, 1..) => {
                    format!("start this child only from a state that is entered on {events}")
                }
                (true, 0) => format!(
                    "move {what} into the child that takes {events}, or name that child's `done.invoke` event in `since`"
                ),
                (false, _) => format!(
                    "give what takes {events} a `target` that nothing else leads to, and move {what} there"
                ),
            };
        };
        let (before, after) = (graph.id(graph.source(opening)), graph.id(target));
        let is_beside = graph.are_coactive(target, route.state)
            && !graph.lineage(target).any(|own| own == route.state)
            && !graph.document.contains(target, route.state);
        match run.transitions.iter().find(|&&own| graph.entered[own].contains(&target)) {
            Some(&own) => format!(
                "the transition from `{}` enters `{after}` without {events}: remove it, or let it lead to `{before}`",
                graph.id(graph.source(own))
            ),
            None if graph.initial.contains(&target) => {
                format!("start in `{before}`, so that only {events} leads to `{after}`")
            }
            None if is_beside && matches!(route.via, Via::Tool(_)) => {
                format!(
                    r#"add <rs:check cond="In('{after}')" reason="…"/> to this tool, or move it into `{after}`"#
                )
            }
            None => format!("move {what} into `{after}`, which {events} leads to"),
        }
    }

    pub(super) fn how_to_stop(
        &self,
        since: &[Text],
        until: &[Text],
        route: &Route<'_>,
        run: &Run,
    ) -> String {
        let (graph, events) = (&self.analysis.graphs[route.chart], either(until));
        let (chart, document) = (graph.chart, graph.document);
        let before =
            self.openings(since, route).first().map(|(own, _)| graph.id(graph.source(*own)));
        let target = before
            .map_or("a state with no way back to this call".to_owned(), |own| format!("`{own}`"));
        let takes = |own: &TransitionId| {
            let mut arriving =
                until.iter().flat_map(|name| chart.events.arriving_as(name.as_str()));
            arriving.any(|event| chart.events.is_matched(*own, event))
        };
        if document.transitions.iter().any(|own| Some(own.span) == run.cause && own.tool.is_none())
        {
            return format!("let {events} lead only to {target}");
        }
        let Some(state): Option<StateId> =
            document.states.iter().position(|own| Some(own.span) == run.cause)
        else {
            return format!(
                "let nothing but its own result, on the way to {target}, leave the state of the call that ends in {events}"
            );
        };
        let id = graph.id(state);
        let tool =
            graph.alongside(state).filter(takes).find_map(|own| document.transitions[own].tool);
        let is_left = |own: &TransitionId| {
            document.transitions[*own].cond.is_none() && graph.exits(*own, state)
        };
        let names = |own: TransitionId| document.transitions[own].events.iter().map(Text::as_str);
        let is_longer = |name: &&str| {
            until.iter().any(|own| *name != own.as_str() && has_prefix(name, own.as_str()))
        };
        let staying = graph.chain(state).filter(|&own| !graph.exits(own, state));
        if let Some(longer) = staying.flat_map(names).find(is_longer) {
            return format!(
                "`{longer}` counts as {events}, so let its transition lead to {target} too"
            );
        }
        // No transition has to name such an event, so a misspelt one is no error by itself.
        let is_unknown = |name: &&Text| chart.events.find(name.as_str()).is_none();
        let meant = until.iter().find(is_unknown).and_then(|unknown| {
            let leaving = || graph.chain(state).filter(is_left).flat_map(names);
            let is_akin = |own: &&str| own.split('.').next() == unknown.as_str().split('.').next();
            closest(unknown.as_str(), leaving()).or_else(|| leaving().find(is_akin))
        });
        let or = meant.map(|own| format!("; or if you mean `{own}`, correct the policy"));
        let mut calls = self.analysis.calls.in_chart(route.chart).iter();
        match tool.map(|own| &document.tools[own]) {
            Some(tool)
                if until.iter().any(|own| own.as_str().starts_with("done"))
                    && !graph.exits(tool.transition, state) =>
            {
                format!("give the tool `{}` a `target` outside `{id}`: {target}", tool.name)
            }
            None if graph.chain(state).find(takes).is_some_and(|own| is_left(&own)) => {
                format!(
                    "let each transition on {events} in the regions beside `{id}` lead to {target} too"
                )
            }
            None if until.iter().all(|own| own.as_str().starts_with("done.tool"))
                && calls.any(|own| !own.children().is_empty()) =>
            {
                format!(
                    "a child takes {events}, and this chart does not hear it: start that child only from {target}"
                )
            }
            _ => format!(
                r#"have `{id}`, or a state around it, always be left for {target}: add <transition event="{}" target="{}"/>{}"#,
                Text::join(until, " "),
                before.unwrap_or("…"),
                or.unwrap_or_default(),
            ),
        }
    }
}
