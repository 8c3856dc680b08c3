//! A policy on calls names things that exist, and says something that can be held to.

use super::conditions::argument;
use super::order::{endings, is_ending};
use super::trust::EVERYTHING;
use super::{Owned, Prover};
use crate::analysis::Analysis;
use crate::analysis::call_routes::{Route, Routes, Via};
use crate::analysis::certain::Setting;
use crate::diagnostic::{Code, Report};
use crate::parse::event_names::has_prefix;
use crate::parse::syntax::{Clause, Form, Site};
use crate::resolve::code::term::{Kind, Term};
use crate::source::{Span, Text};

/// Says whether the policy is fit to be proved.
pub(super) fn check(
    owned: Owned<'_>,
    routes: &Routes<'_>,
    prover: &Prover<'_>,
    report: &mut Report,
) -> bool {
    let analysis = prover.analysis;
    let ((id, policy), mut faults) = (owned, Report::new(false));
    for name in policy.calls.iter().filter(|name| routes.named(name.as_str()).next().is_none()) {
        faults
            .error(Code::InvalidPolicy, name.span(), format!("nothing calls `{name}`"))
            .help("name a host function, a tool, or an extension's element such as `mcp:call`")
            .suggest(name.as_str(), routes.names());
    }
    let own: Vec<_> = routes.named_by(policy).collect();
    own.iter().for_each(|route| check_child(route, policy.span, analysis, &mut faults));
    match &policy.clause {
        Clause::Order { since, until } => {
            check_events(since, until, analysis, &mut faults);
            until
                .iter()
                .for_each(|name| check_silent_calls(name, until, routes, analysis, &mut faults));
        }
        Clause::Sum { of, .. } => {
            check_sum(&analysis.charts[id].code[*of].term, &own, prover, &mut faults)
        }
        Clause::Trusted(names) => {
            for name in names.iter().filter(|name| name.as_str() != EVERYTHING) {
                check_argument(name.as_str(), name.span(), &own, false, analysis, &mut faults);
            }
        }
        _ => {}
    }
    let mut is_broken = false;
    if let Some(code) = policy.expression().map(|own| &analysis.charts[id].code[own]) {
        is_broken = code.term.descendants().any(|term| matches!(term.kind, Kind::Fail(_)));
        check_formula(
            &code.term,
            code.needs_script.as_ref().map(|own| own.0),
            owned,
            analysis,
            &mut faults,
        );
        for (object, key) in code.term.descendants().filter_map(Term::as_member) {
            if matches!(object.kind, Kind::Args) {
                check_argument(key, object.span, &own, policy.is_limit(), analysis, &mut faults);
            }
        }
    }
    if policy.is_limit() {
        own.iter().for_each(|route| check_limited(route, owned, analysis, &mut faults));
    }
    let is_fit = !is_broken && faults.errors().next().is_none();
    report.absorb(faults);
    is_fit
}

/// A policy knows a child by the name of its tool, so no other route may start it.
fn check_child(route: &Route<'_>, policy: Span, analysis: &Analysis<'_>, report: &mut Report) {
    let (Some(child), Some(name)) = (route.call.fixed_child(), &route.name) else { return };
    let others = analysis.calls.starting(child);
    for other in others.filter(|own| own.tool.is_none_or(|(tool, _)| tool.name.as_str() != name)) {
        report
            .error(
                Code::PolicyViolation,
                other.span,
                format!(
                    "the chart of `{name}` is also started here, where its policy does not apply"
                ),
            )
            .related(policy, "the policy")
            .help("put the policy on what that chart calls, or start it only as this tool");
    }
}

fn check_events(since: &[Text], until: &[Text], analysis: &Analysis<'_>, report: &mut Report) {
    let names =
        || analysis.charts.iter().flat_map(|chart| &chart.events.all).map(|own| own.name.as_str());
    for name in since {
        let mut found = (analysis.charts.iter().zip(&analysis.facts))
            .filter_map(|(chart, facts)| Some((chart, facts, chart.events.find(name.as_str())?)));
        let is_taken = found.clone().any(|(chart, _, event)| {
            chart.events.descriptors.iter().flatten().any(|own| own.events.start == event)
        });
        let is_models = found.any(|(chart, facts, event)| {
            chart.events.all[event].role.is_none()
                && facts.decisions.iter().flatten().flatten().any(|own| own.event == event)
        });
        if !is_taken {
            report
                .error(Code::InvalidPolicy, name.span(), format!("no transition takes `{name}`"))
                .help("name an event that a transition takes, or `done.tool.NAME` for a tool's result")
                .suggest(name.as_str(), names().filter(|own| *own != name.as_str()));
        } else if is_models {
            report
                .warning(Code::WeakPolicy, name.span(), format!("a model is offered `{name}`, and so can meet this policy by itself"))
                .help(r#"give its transition the role that sends it, as in rs:from="auth", or rs:from="model" if that is meant"#);
        }
    }
    let ends =
        || analysis.calls.all().iter().flat_map(|call| endings(&analysis.charts[call.chart], call));
    for name in until {
        if since.iter().any(|own| has_prefix(own.as_str(), name.as_str())) {
            report.error(
                Code::InvalidPolicy,
                name.span(),
                format!("`{name}` would end what it begins, as it is in `since` too"),
            );
        } else if name.as_str().split('.').any(|part| part.is_empty() || part.contains('*')) {
            report
                .error(Code::InvalidPolicy, name.span(), format!("`{name}` is not an event name"))
                .help("write the name alone: it covers every longer one");
        } else if is_ending(name.as_str()) && !ends().any(|own| has_prefix(&own, name.as_str())) {
            let ends: Vec<_> = ends().collect();
            report
                .error(Code::InvalidPolicy, name.span(), format!("no call ends in `{name}`"))
                .suggest(name.as_str(), ends.iter().map(String::as_str));
        }
    }
}

/// `until="done.tool.browse"` is about what has been read, and a let or an invoke of `browse` reads as much.
fn check_silent_calls(
    name: &Text,
    until: &[Text],
    routes: &Routes<'_>,
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let Some(function) = name.as_str().strip_prefix("done.tool.") else { return };
    let is_heard = |route: &&Route<'_>| {
        let chart = &analysis.charts[route.chart];
        let of_tool =
            route.tool().map(|own| format!("done.tool.{}", chart.document.tools[own].name));
        endings(chart, route.call)
            .chain(of_tool)
            .any(|end| until.iter().any(|own| has_prefix(&end, own.as_str())))
    };
    for route in routes.named(function).filter(|route| !is_heard(route)) {
        let message = format!("this calls `{function}` too, and raises no `{name}`");
        report
            .warning(Code::WeakPolicy, route.span, message)
            .related(name.span(), "the policy")
            .help("add the event that ends this call to `until`, which for a let is its own tool's; or use `trusted`, which follows every route");
    }
}

/// A sum that can never be a number would refuse every call.
fn check_sum(sum: &Term, routes: &[&Route<'_>], prover: &Prover<'_>, report: &mut Report) {
    let is_wrong = |route: &&&Route<'_>| {
        let value = argument(sum, &route.args).or_else(|| sum.constant().map(|_| sum.clone()));
        let certain = &prover.certain[route.chart];
        let values =
            value.and_then(|own| certain.value(prover.terms.alloc(own), &Setting::default()));
        values.is_some_and(|all| all.iter().all(|own| own.kind().is_some() && !own.is_numeric()))
    };
    if let Some(route) = routes.iter().find(is_wrong) {
        report
            .error(Code::InvalidPolicy, sum.span, "this sum is never a number")
            .related(route.span, "so this call would always be refused");
    }
}

/// Some call has the argument, or with `on_all` every one.
fn check_argument(
    name: &str,
    span: Span,
    routes: &[&Route<'_>],
    on_all: bool,
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let names_of = |route: &'_ Route<'_>| -> Vec<String> {
        route.argument_names(&analysis.charts[route.chart]).into_iter().map(str::to_owned).collect()
    };
    let lacking: Vec<_> = routes
        .iter()
        .filter(|own| !own.is_open && !names_of(own).iter().any(|it| it == name))
        .collect();
    if let Some(route) = lacking.first().filter(|_| on_all || lacking.len() == routes.len()) {
        let (function, known) = (route.name.as_deref().unwrap_or_default(), names_of(route));
        let finding = report
            .error(Code::InvalidPolicy, span, format!("`{function}` has no argument `{name}`"))
            .related(route.span, "it is called here");
        if !known.is_empty() {
            finding.help(format!("it has `{}`", known.join("`, `")));
        }
        finding.suggest(name, known.iter().map(String::as_str));
    }
}

fn check_formula(
    term: &Term,
    script: Option<Span>,
    (id, _): Owned<'_>,
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let is_allowed = |term: &Term| match term.kind {
        Kind::Variable(own) => !analysis.charts[id].variables[own].is_script_global,
        Kind::In(_) | Kind::Untainted | Kind::Fail(_) => true,
        Kind::ChartName => false,
        _ => term.is_plain(),
    };
    if let Some(span) =
        script.or(term.descendants().find(|own| !is_allowed(own)).map(|own| own.span))
    {
        let message = "a policy may use only `_args`, variables, literals, `In()`, `Untainted()` and native operations";
        report
            .error(Code::InvalidPolicy, span, message)
            .help("keep this value in a <data>, or give it to the call as a param");
    }
}

/// A limit can be reached in a chart that compiles, so the refusal must lead somewhere.
fn check_limited(
    route: &Route<'_>,
    (id, policy): Owned<'_>,
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let (graph, events) = (&analysis.graphs[route.chart], &analysis.charts[route.chart].events);
    let reads_chart =
        policy.expression().is_some_and(|own| analysis.charts[id].code[own].term.reads_its_chart());
    if reads_chart && !analysis.calls.is_always_under(route.chart, id) {
        report
            .error(
                Code::InvalidPolicy,
                route.span,
                "this call is outside the chart whose variables its limit reads",
            )
            .related(policy.span, "the limit")
            .help("move the limit to the root chart, or let its `sum` read only `_args`");
    }
    let refusal = events.resolve("error.policy");
    let is_heard = graph.alongside(route.state).any(|own| events.is_matched(own, refusal));
    if route.via == Via::Invoke && route.call.each().is_none() && route.chart == 0 && !is_heard {
        let state = graph.id(route.state);
        report
            .warning(
                Code::SilentHang,
                route.span,
                format!(
                    "once its limit is reached, this call is refused and nothing moves `{state}` on"
                ),
            )
            .related(policy.span, "the limit")
            .help(format!(r#"add <transition event="error.policy" target="…"/> to `{state}`"#));
    }
}

/// `Untainted()` is about a chat, and has a value only while one of its calls is being judged.
pub(super) fn check_untainted(analysis: &Analysis<'_>, report: &mut Report) {
    for chart in analysis.charts {
        for (id, (expression, code)) in
            chart.document.expressions.iter().zip(&chart.code).enumerate()
        {
            let Some(term) =
                code.term.descendants().find(|term| matches!(term.kind, Kind::Untainted))
            else {
                continue;
            };
            let is_judging = match expression.site {
                Site::Tool(tool) => {
                    let tool = &chart.document.tools[tool];
                    let mut params = tool.callees().flat_map(|(_, own)| &own.invoke.params);
                    !params.any(|(_, own)| *own == id)
                        && tool.approvals.iter().all(|own| own.on != Some(id))
                }
                _ => matches!(expression.form, Form::Formula),
            };
            if !is_judging {
                report
                    .error(Code::Undeclared, term.span, "`Untainted()` cannot be called here")
                    .help("it is for a tool's lets and checks, the `unless` of its approvals, and policies on calls");
            }
        }
    }
}
