//! What a chart's stored conversations may hold.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::{Entry, Policy};
use crate::analysis::calls::{CallSite, Callee};
use crate::check::Proved;
use crate::lower::{ChartPlan, Plan};
use crate::parse::syntax::{Either, Kind, ROOT, StateId};
use crate::resolve::Chart;
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::VariableId;
use crate::resolve::schema::walk::without_annotations;

pub(super) fn chart(own: &ChartPlan<'_>, plan: &Plan<'_>) -> Vec<Entry> {
    let (chart, document) = (own.chart, &own.chart.document);
    let resting = resting(own);
    let states = resting.iter().map(|&id| state(chart, id));
    let variables =
        chart.variables.iter().enumerate().filter(|(_, variable)| !variable.is_script_global);
    let data = variables.map(|(id, variable)| Entry::Data {
        id: variable.name.clone(),
        schema: schema(own, id, plan),
    });

    let is_delayed = |delay: &Either<std::time::Duration>| !matches!(delay, Either::Fixed(delay) if delay.is_zero());
    let timers =
        document.sends.iter().filter(|send| send.may_reach_own_chart() && is_delayed(&send.delay));
    let timers = timers.filter_map(|send| {
        if let Either::Fixed(name) = &send.event { Some(name.to_string()) } else { None }
    });
    let results = own.calls.iter().filter(|call| call.is_invocation()).flat_map(|call| {
        let id = call.id.map(|id| format!(".{id}")).unwrap_or_default();
        let failure = call.function().map(|_| format!("error.invoke{id}"));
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
    let params = params(own).into_iter().map(|(function, names)| Entry::Params { function, names });
    let policies = own.policies.iter().map(|proved| Entry::Policy(policy(chart, proved, &resting)));
    states.chain(data).chain(awaited).chain(calls).chain(params).chain(policies).collect()
}

/// The states that a checkpoint can name.
fn resting(own: &ChartPlan<'_>) -> BTreeSet<StateId> {
    let (graph, document) = (own.graph, &own.chart.document);
    // Content or an extension stops a microstep midway, and history remembers states that were only passed through.
    let can_stop_anywhere =
        own.calls.iter().any(CallSite::blocks) || !document.histories.is_empty();
    (ROOT + 1..document.states.len())
        .filter(|&state| can_stop_anywhere || graph.immediate_exit(state).is_none())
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
        .any(|descriptor| descriptor.text.as_str() != "*" && descriptor.events.contains(&event))
}

/// Each call that can be pending: its state, and the words that a lock file knows it by.
pub(super) fn calls(own: &ChartPlan<'_>, plan: &Plan<'_>) -> Vec<(StateId, String)> {
    let (document, mut labelled) = (&own.chart.document, Vec::new());
    for call in own.calls {
        let id = call.id.map(|id| format!(" as {id}")).unwrap_or_default();
        let mut add = |label| labelled.push((call.state, label));
        match (&call.callee, call.location) {
            (Callee::Host(function), _) => add(format!("the function {function}{id}")),
            (Callee::Child { charts, .. }, _) => {
                for &child in charts {
                    add(format!("the chart {}{id}", plan.charts[child].chart.name));
                }
            }
            (Callee::Element(element), _) => add(element.label(document)),
            (Callee::Model { is_decision: false, .. }, Some(location)) => {
                add(format!("content for {}", document.expressions[location].text.trimmed()));
            }
            (Callee::Model { .. }, _) => add("a decision".to_owned()),
        }
    }
    labelled
}

/// Each host function, with the names of the params that a call of it gives.
pub(super) fn params(own: &ChartPlan<'_>) -> BTreeSet<(String, Vec<String>)> {
    let hosted = own.calls.iter().filter_map(|call| {
        let names = call.params().map(|(name, _)| name.to_string());
        Some((call.function()?.to_string(), names.collect()))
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
        holds: proved.established.iter().map(|(fact, ids)| (fact.clone(), states(ids))).collect(),
    }
}
