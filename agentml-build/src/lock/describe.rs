//! What a chart's stored conversations may hold.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::{Entry, Policy};
use crate::check::{Graph, Proved};
use crate::lower::{ChartPlan, Plan};
use crate::parse::syntax::{Either, Kind, ROOT, Service, StateId};
use crate::resolve::Chart;
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::VariableId;
use crate::resolve::schema::walk::without_annotations;

pub(super) fn chart(own: &ChartPlan<'_>, plan: &Plan<'_>) -> Vec<Entry> {
    let (chart, document) = (own.chart, &own.chart.document);
    let resting = resting(own);
    let states = resting.iter().map(|&id| state(chart, id));
    let variables = chart.variables.iter().enumerate().filter(|(_, it)| !it.is_script_global);
    let data = variables
        .map(|(id, it)| Entry::Data { id: it.name.clone(), schema: schema(own, id, plan) });

    let is_delayed = |delay: &Either<std::time::Duration>| !matches!(delay, Either::Fixed(delay) if delay.is_zero());
    let timers =
        document.sends.iter().filter(|send| send.may_reach_own_chart() && is_delayed(&send.delay));
    let timers = timers.filter_map(|send| {
        if let Either::Fixed(name) = &send.event { Some(name.to_string()) } else { None }
    });
    let results = document.invokes.iter().flat_map(|it| {
        let id = it.id.as_ref().map(|id| format!(".{id}")).unwrap_or_default();
        let failure = matches!(it.service, Service::Host(_)).then(|| format!("error.invoke{id}"));
        failure.into_iter().chain([format!("done.invoke{id}")])
    });
    let awaited = timers.chain(results).collect::<BTreeSet<_>>().into_iter().map(|event| {
        let takers = resting.iter().filter(|&&state| {
            document.states[state].transitions.iter().any(|&id| takes(chart, id, &event))
        });
        Entry::Awaited {
            taken_in: takers.map(|&state| chart.states.ids[state].clone()).collect(),
            event,
        }
    });

    let calls = calls(own, plan).into_iter().filter(|(state, _)| resting.contains(state));
    let calls =
        calls.map(|(state, call)| Entry::Call { state: chart.states.ids[state].clone(), call });
    let params =
        params(chart).into_iter().map(|(function, names)| Entry::Params { function, names });
    let policies = own.facts.policies.iter().map(|it| Entry::Policy(policy(chart, it, &resting)));
    states.chain(data).chain(awaited).chain(calls).chain(params).chain(policies).collect()
}

/// The states that a checkpoint can name.
fn resting(own: &ChartPlan<'_>) -> BTreeSet<StateId> {
    let (graph, document) = (Graph::new(own.chart), &own.chart.document);
    // Content or an extension stops a microstep midway, and history remembers states that were only passed through.
    let can_stop_anywhere = own.facts.decisions.iter().any(Option::is_none)
        || document.calls.iter().any(|call| call.blocks())
        || !document.histories.is_empty();
    (ROOT + 1..document.states.len())
        .filter(|&it| can_stop_anywhere || graph.immediate_exit(it).is_none())
        .collect()
}

pub(super) fn state(chart: &Chart, state: StateId) -> Entry {
    let (node, id) =
        (&chart.document.states[state], |state: StateId| chart.states.ids[state].clone());
    let kind = match node.kind {
        Kind::Atomic => "atomic",
        Kind::Compound => "compound",
        Kind::Parallel => "parallel",
        Kind::Final => "final",
    };
    let regions = chart.document.children(state).filter(|_| node.kind == Kind::Parallel).map(id);
    Entry::State {
        id: id(state),
        kind: kind.into(),
        parent: id(node.parent),
        regions: regions.collect(),
    }
}

pub(super) fn schema(own: &ChartPlan<'_>, variable: VariableId, plan: &Plan<'_>) -> Json {
    match (own.chart.variables[variable].schema, own.variable_types[variable]) {
        (Some(schema), _) => without_annotations(&plan.schemas[schema].json),
        _ if own.facts.script.is_some() => json!({}),
        (None, Type::Bool) => json!({"type": "boolean"}),
        (None, Type::Number) => json!({"type": "number"}),
        (None, Type::Text) => json!({"type": "string"}),
        (None, Type::Dynamic) => json!({}),
    }
}

pub(super) fn takes(chart: &Chart, transition: usize, event: &str) -> bool {
    let event = chart.events.resolve(event);
    chart.events.descriptors[transition]
        .iter()
        .any(|it| it.text.as_str() != "*" && it.events.contains(&event))
}

/// Each call that can be pending, with its state and in words that name it.
pub(super) fn calls(own: &ChartPlan<'_>, plan: &Plan<'_>) -> Vec<(StateId, String)> {
    let document = &own.chart.document;
    let generates =
        document.generates.iter().zip(&own.facts.decisions).map(|(generate, decision)| {
            let location = generate
                .location
                .filter(|_| decision.is_none())
                .map(|it| document.expressions[it].text.trimmed());
            (
                document.holder(generate.site),
                location.map_or("a decision".into(), |it| format!("content for {it}")),
            )
        });
    let invokes = document.invokes.iter().flat_map(|invoke| {
        let id = invoke.id.as_ref().map(|id| format!(" as {id}")).unwrap_or_default();
        let function = if let Service::Host(name) = &invoke.service {
            Some(format!("the function {name}{id}"))
        } else {
            None
        };
        let children = document
            .invoked(invoke)
            .into_iter()
            .map(move |child| format!("the chart {}{id}", plan.charts[child].chart.name));
        function.into_iter().chain(children).map(|call| (invoke.state, call))
    });
    let elements =
        document.calls.iter().map(|call| (document.holder(call.site), call.label(document)));
    generates.chain(invokes).chain(elements).collect()
}

pub(super) fn params(chart: &Chart) -> BTreeSet<(String, Vec<String>)> {
    let hosted = chart.document.invokes.iter().filter_map(|invoke| {
        let Service::Host(function) = &invoke.service else { return None };
        Some((
            function.to_string(),
            invoke.params.iter().map(|(name, _)| name.to_string()).collect(),
        ))
    });
    hosted.collect()
}

fn policy(chart: &Chart, proved: &Proved, resting: &BTreeSet<StateId>) -> Policy {
    let variables =
        |ids: &[VariableId]| ids.iter().map(|&id| chart.variables[id].name.clone()).collect();
    let states = |ids: &[StateId]| {
        ids.iter()
            .filter(|id| resting.contains(id))
            .map(|&id| chart.states.ids[id].clone())
            .collect()
    };
    Policy {
        enter: chart.states.ids[proved.enter].clone(),
        approval: proved.approval.clone(),
        unless: proved.unless.clone(),
        reads: variables(&proved.reads),
        covers: variables(&proved.covers),
        holds: proved.assumptions.iter().map(|(fact, ids)| (fact.clone(), states(ids))).collect(),
    }
}
