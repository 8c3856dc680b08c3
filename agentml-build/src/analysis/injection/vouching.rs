//! When a person's approval makes a call's arguments trusted.

use super::Injection;
use crate::analysis::Analysis;
use crate::analysis::call_routes::{Route, Via};
use crate::parse::syntax::{Approve, DocumentId, ExprId, Policy, Tool};
use crate::resolve::code::term::Term;
use crate::source::Text;

/// Whether someone who can be trusted has allowed a call.
pub(crate) enum Vouching {
    Always,
    /// Unless all of these conditions are true. With none, nobody is ever asked.
    Unless(Vec<ExprId>),
}

impl Injection {
    /// The approvals of a tool that no untrusted party can give.
    pub(crate) fn trusted_approvals<'t>(
        &self,
        tool: &'t Tool,
    ) -> impl Iterator<Item = &'t Approve> {
        tool.approvals.iter().filter(|own| !own.by.iter().any(|role| self.marks.has_role(role)))
    }

    pub(crate) fn vouching_for_tool(
        &self,
        id: DocumentId,
        tool: &Tool,
        analysis: &Analysis<'_>,
    ) -> Vouching {
        if hides_arguments(id, tool, analysis) {
            return Vouching::Unless(Vec::new());
        }
        let waivers = self.trusted_approvals(tool).map(|own| own.unless).collect::<Option<_>>();
        waivers.map_or(Vouching::Always, Vouching::Unless)
    }

    pub(crate) fn vouching(&self, route: &Route<'_>, analysis: &Analysis<'_>) -> Vouching {
        let (id, chart) = (route.chart, &analysis.charts[route.chart]);
        let is_trusted = |event: &Text| {
            chart.events.find(event.as_str()).is_some_and(|own| !self.marks.has_event(id, own))
        };
        // Such a policy has shown that a host call's params are what the approval was for.
        let permits = |policy: &Policy| {
            policy.unless.is_none()
                && policy.approval.as_ref().is_some_and(|own| own.events.iter().all(is_trusted))
                && chart.states.by_id.get(policy.enter.as_str()).is_some_and(|(guarded, _)| {
                    chart.document.contains(guarded.state(&chart.document), route.state)
                })
        };
        match route.via {
            _ if route.call.function().is_some() && chart.document.policies.iter().any(permits) => {
                Vouching::Always
            }
            Via::Tool(tool) => self.vouching_for_tool(id, &chart.document.tools[tool], analysis),
            _ => Vouching::Unless(Vec::new()),
        }
    }
}

/// Whether one of the model's arguments fills a private variable, so that an approval shows none of them.
pub(crate) fn hides_arguments(id: DocumentId, tool: &Tool, analysis: &Analysis<'_>) -> bool {
    analysis.first_read(id, tool.args, &analysis.private).is_some()
}

/// The private params of a tool's call that are in `value`, each as a part of `_args`. An approval does not show them.
pub(crate) fn unseen_params(route: &Route<'_>, value: &Term, analysis: &Analysis<'_>) -> Vec<Term> {
    let Via::Tool(tool) = route.via else { return Vec::new() };
    let (id, chart) = (route.chart, &analysis.charts[route.chart]);
    let is_read = |name: &Text| {
        let mut paths = value.reads().into_iter().filter_map(|(read, _)| read.path());
        paths.any(|(_, steps)| steps.first().is_none_or(|step| step.key == name.as_str()))
    };
    let params = chart.document.tools[tool].callee.invoke.params.iter();
    params
        .filter(|(name, own)| {
            is_read(name) && analysis.first_read(id, *own, &analysis.private).is_some()
        })
        .map(|(name, _)| chart.code[chart.document.tools[tool].args].term.member(name.as_str()))
        .collect()
}
