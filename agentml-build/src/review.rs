//! Each function and tool in words, for someone who reviews an agent and reads no XML.

use serde::Serialize;

use crate::analysis::call_routes::{Route, Routes, Via};
use crate::analysis::certain::Certain;
use crate::analysis::injection::{Clearing, Injection};
use crate::analysis::{Analysis, MODEL_ROLE, Trigger};
use crate::lower::Plan;
use crate::parse::syntax::{
    Clause, Condition, DocumentId, ExprId, LetValue, Policy, Service, Site, Tool, TransitionId,
};
use crate::source::{Sources, Text, one_line};

/// A host function, a tool or an extension's element, with all that can lead to a call of it.
#[derive(Debug, Serialize)]
pub struct Reviewed {
    /// Its name.
    pub name: String,
    /// What has been proved of every call.
    pub policies: Vec<String>,
    /// What is counted in each conversation.
    pub limits: Vec<String>,
    /// Each place that calls it.
    pub routes: Vec<ReviewedRoute>,
}

/// One place that makes a call.
#[derive(Debug, Serialize)]
pub struct ReviewedRoute {
    /// Its file.
    pub file: String,
    /// Its line.
    pub line: u32,
    /// The state in which it can be made.
    pub state: String,
    /// Who or what can set it off.
    pub caused_by: Vec<String>,
    /// What is looked up and tested first, in order.
    pub checks: Vec<String>,
    /// Who must allow it.
    pub approvals: Vec<String>,
    /// The arguments that untrusted text can reach.
    pub untrusted: Vec<String>,
    /// Those that it could reach, were it not for an approval or a check.
    pub cleared: Vec<String>,
}

pub(crate) fn review(plan: &Plan<'_>, sources: &Sources) -> Vec<Reviewed> {
    let (analysis, routes) = (plan.analysis, Routes::of(plan.analysis));
    let injection = match &plan.proofs.injection {
        Some(known) => known,
        None => &Injection::of(analysis),
    };
    let certain = Certain::of_each(analysis);
    let reviewer = Reviewer { analysis, injection, certain: &certain, sources };
    routes.names().map(|name| reviewer.function(name, &routes)).collect()
}

struct Reviewer<'a, 'r> {
    analysis: &'a Analysis<'a>,
    injection: &'r Injection,
    certain: &'r [Certain<'a>],
    sources: &'r Sources,
}

fn either(names: &[Text]) -> String {
    Text::join(names, " or ")
}

impl<'a> Reviewer<'a, '_> {
    fn code(&self, id: DocumentId, expression: ExprId) -> String {
        format!(
            "`{}`",
            one_line(self.analysis.charts[id].document.expressions[expression].text.as_str())
        )
    }

    fn unless(&self, id: DocumentId, condition: Option<ExprId>) -> String {
        condition.map(|own| format!(", unless {}", self.code(id, own))).unwrap_or_default()
    }

    fn function(&self, name: &str, routes: &Routes<'a>) -> Reviewed {
        let (mut policies, mut limits) = (Vec::new(), Vec::new());
        let named = self.analysis.call_policies().filter(|(_, own)| own.names(name));
        for (id, policy) in named {
            let others: Vec<_> =
                policy.calls.iter().map(Text::as_str).filter(|own| *own != name).collect();
            let shared = if others.is_empty() {
                String::new()
            } else {
                format!(", together with {}", others.join(" and "))
            };
            match &policy.clause {
                Clause::Order { since, until } => {
                    policies.extend(
                        (!since.is_empty()).then(|| format!("only after {}", either(since))),
                    );
                    let again = if since.is_empty() {
                        String::new()
                    } else {
                        format!(", until {} comes again", either(since))
                    };
                    policies.extend(
                        (!until.is_empty())
                            .then(|| format!("never after {}{again}", either(until))),
                    );
                }
                Clause::Holds(own) => policies.push(format!("only if {}", self.code(id, *own))),
                Clause::Approved { by, unless } => policies.push(format!(
                    "only if {} allows it{}",
                    either(by),
                    self.unless(id, *unless)
                )),
                Clause::Trusted(names) if names.iter().any(|own| own.as_str() == "*") => {
                    policies.push(
                        "untrusted text chooses neither the call nor any argument".to_owned(),
                    );
                }
                Clause::Trusted(names) => {
                    policies.push(format!("untrusted text does not choose {}", either(names)))
                }
                Clause::Times(times) => {
                    limits.push(format!("at most {times} in a conversation{shared}"))
                }
                Clause::Sum { of, max } => limits.push(format!(
                    "{} adds up to at most {max} in a conversation{shared}",
                    self.code(id, *of)
                )),
            }
        }
        let routes = routes.named(name).map(|route| self.route(route)).collect();
        Reviewed { name: name.to_owned(), policies, limits, routes }
    }

    fn route(&self, route: &Route<'a>) -> ReviewedRoute {
        let (id, chart) = (route.chart, &self.analysis.charts[route.chart]);
        let tool = route.tool().map(|tool| &chart.document.tools[tool]);
        let (checks, mut approvals) = match (route.via, tool) {
            (Via::Let(_, position), Some(tool)) => {
                (self.checks(id, &tool.conditions[..position]), Vec::new())
            }
            (_, Some(tool)) => (self.checks(id, &tool.conditions), self.approvals(id, tool)),
            _ => (Vec::new(), Vec::new()),
        };
        approvals.extend(self.guarding(route).map(|policy| match &policy.approval {
            Some(own) => format!(
                "{}, by {}{}",
                either(&own.roles),
                either(&own.events),
                self.unless(id, policy.unless)
            ),
            None => format!("nobody can{}", self.unless(id, policy.unless)),
        }));
        let (untrusted, cleared) = self.arguments(route);
        ReviewedRoute {
            file: self.sources[route.span.file].name(),
            line: self.sources.line(route.span),
            state: chart.states.ids[route.state].clone(),
            caused_by: self.causes(route),
            checks,
            approvals,
            untrusted,
            cleared,
        }
    }

    /// The policies with `enter` whose guarded state holds the call.
    fn guarding(&self, route: &Route<'_>) -> impl Iterator<Item = &'a Policy> {
        let graph = &self.analysis.graphs[route.chart];
        let around: Vec<_> = graph.lineage(route.state).map(|own| graph.id(own)).collect();
        graph.document.policies.iter().filter(move |policy| around.contains(&policy.enter.as_str()))
    }

    fn checks(&self, id: DocumentId, conditions: &[Condition]) -> Vec<String> {
        let describe = |condition: &Condition| match condition {
            Condition::Check { test, .. } => format!("{} must be true", self.code(id, *test)),
            Condition::Let { location, value: LetValue::Computed(value) } => {
                format!("{} is {}", self.code(id, *location), self.code(id, *value))
            }
            Condition::Let { location, value: LetValue::Fetched(callee) } => {
                let function = if let Service::Host(name) = &callee.invoke.service {
                    name.as_str()
                } else {
                    ""
                };
                format!("{} is looked up with {function}", self.code(id, *location))
            }
        };
        conditions.iter().map(describe).collect()
    }

    fn approvals(&self, id: DocumentId, tool: &Tool) -> Vec<String> {
        tool.approvals.iter().map(|own| either(&own.by) + &self.unless(id, own.unless)).collect()
    }

    fn causes(&self, route: &Route<'_>) -> Vec<String> {
        let (id, graph) = (route.chart, &self.analysis.graphs[route.chart]);
        let (chart, document) = (graph.chart, graph.document);
        if let Some(tool) = route.tool() {
            let chat = chart.chats.tools[tool].chat.map(|own| &document.chats[own]);
            let person = chat
                .and_then(|own| own.person.as_ref())
                .map(|role| format!(", talking with {role}"));
            let how = if route.via == Via::Tool(tool) {
                String::new()
            } else {
                format!(", by calling {}", document.tools[tool].name)
            };
            return vec![format!("the model{}{how}", person.unwrap_or_default())];
        }
        let (transitions, at_start): (Vec<_>, _) = match route.call.site {
            Site::Transition(own) => (vec![own], false),
            Site::Exit(state) => (graph.leaving(state).collect(), false),
            _ => (graph.entering[route.state].clone(), graph.initial.contains(&route.state)),
        };
        let start = at_start.then(|| {
            if id == 0 { "the start of a conversation" } else { "the start of this child" }
                .to_owned()
        });
        let all = start.into_iter().chain(transitions.into_iter().map(|own| self.cause(id, own)));
        all.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    fn cause(&self, id: DocumentId, position: TransitionId) -> String {
        let chart = &self.analysis.charts[id];
        let transition = &chart.document.transitions[position];
        let roles: Vec<_> = chart
            .events
            .matched(position)
            .map(|own| chart.events.all[own].role.as_ref().map(Text::as_str))
            .collect();
        let who = match (self.analysis.facts[id].triggers[position], roles.first()) {
            _ if transition.tool.is_some() => "the model",
            (Trigger::Model, _) | (_, Some(Some(MODEL_ROLE))) => "a model",
            (Trigger::Host, Some(Some(role))) if roles.iter().all(|own| *own == Some(role)) => role,
            (Trigger::Host, _) => "anyone",
            (Trigger::Timer, _) => "a timer",
            (Trigger::Invocation, _) => "the end of another call",
            (Trigger::Internal, _) => "the chart",
        };
        let on = if transition.events.is_empty() {
            String::new()
        } else {
            format!(", by {}", either(&transition.events))
        };
        let only_if = transition.cond.map(|own| format!(", if {}", self.code(id, own)));
        format!(
            "{who}{on} in {}{}",
            chart.states.ids[transition.source],
            only_if.unwrap_or_default()
        )
    }

    /// The arguments that untrusted text can reach, and those that it reaches only to be cleared.
    fn arguments(&self, route: &Route<'a>) -> (Vec<String>, Vec<String>) {
        let (id, certain) = (route.chart, &self.certain[route.chart]);
        let unchecked =
            Clearing::new(self.injection, (id, route.tool()), Vec::new(), self.analysis, certain);
        // A guard on the way to the call is left to the proof, which has succeeded.
        let is_proved = |name: &str| {
            self.analysis.call_policies().any(|(_, policy)| {
                route.name.as_ref().is_some_and(|own| policy.names(own))
                    && matches!(&policy.clause, Clause::Trusted(names) if names.iter().any(|own| [name, "*"].contains(&own.as_str())))
            })
        };
        let names = route.argument_names(&self.analysis.charts[id]).into_iter();
        let reached = names
            .chain(route.is_open.then_some("any other"))
            .filter(|name| unchecked.doubt_argument(route, &route.args.member(name)).is_some());
        reached.map(str::to_owned).partition(|name| {
            let value = route.args.member(name);
            !is_proved(name)
                && Clearing::doubt_call(self.injection, route, &value, self.analysis, certain)
                    .is_some()
        })
    }
}
