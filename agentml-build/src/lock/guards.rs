//! A guard that reads a new variable sees its initial value where a conversation is past the code that sets it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use petgraph::algo::dominators::simple_fast;
use petgraph::graphmap::DiGraphMap;

use super::format::Data;
use super::present::{Owner, Present};
use super::release::{Faults, Release};
use super::waits::{Resting, already_in};
use crate::lower::blocks::Op;
use crate::parse::syntax::{ROOT, StateId};
use crate::resolve::code::term::{Term, VariableId};
use crate::source::Span;

pub(super) fn check(release: &Release<'_>, resting: &Resting<'_>, faults: &mut Faults<'_>) {
    let (present, chart) = (release.present, release.present.chart);
    let locked: HashSet<_> =
        release.all::<Data>().filter_map(|(old, _)| present.variable(&old.id)).collect();
    let mut readers = BTreeMap::<VariableId, BTreeSet<StateId>>::new();
    for &state in resting.locked.keys() {
        let transitions = present.document.states[state].transitions.iter();
        for variable in transitions.filter_map(|&id| chart.guard(id)).flat_map(Term::variables) {
            if !(locked.contains(&variable) || chart.variables[variable].is_script_global) {
                readers.entry(variable).or_default().insert(state);
            }
        }
    }
    if readers.is_empty() {
        return;
    }
    let (mut settings, steps) = (settings(present), steps(present));
    let dominators = simple_fast(&steps, ROOT);
    for (variable, states) in readers {
        // The atomic states that lie past an assignment, each with one such.
        let mut past = HashMap::new();
        for (owner, span) in settings.remove(&variable).unwrap_or_default() {
            let holder = present.holder(owner);
            let (mut pending, earlier): (Vec<_>, _) = match owner {
                Owner::Entry(state) | Owner::Initial(state) => {
                    (present.graph.leaves(state).collect(), dominators.strict_dominators(state))
                }
                Owner::Transition(id) if !present.graph.entered[id].is_empty() => (
                    Vec::from_iter(present.graph.entered[id].clone()),
                    dominators.dominators(holder),
                ),
                _ => (steps.neighbors(holder).collect(), dominators.dominators(holder)),
            };
            // A conversation in a state that every way to the assignment leads through still has it ahead.
            let earlier: HashSet<_> =
                earlier.into_iter().flatten().filter(|&own| present.graph.is_leaf(own)).collect();
            while let Some(state) = pending.pop() {
                if !earlier.contains(&state) && !past.contains_key(&state) {
                    past.insert(state, span);
                    pending.extend(steps.neighbors(state));
                }
            }
        }
        let leaves = past.keys().copied().filter(|&state| present.graph.is_leaf(state));
        let leaves = leaves.filter(|leaf| resting.locked.contains_key(leaf)).collect();
        for state in states {
            let Some(leaf) = present.coactive(&leaves, state).next() else { continue };
            let message = format!(
                "{}, `{}` is not assigned, so a guard there sees its initial value",
                already_in(present, state),
                chart.variables[variable].name
            );
            faults.bypass(resting.locked[&state].1, past[&leaf], message);
        }
    }
}

/// The code that can give each variable another value than its initial one. A parent's param does so at the start.
fn settings(present: &Present<'_>) -> HashMap<VariableId, Vec<(Owner, Span)>> {
    let mut settings = HashMap::<_, Vec<_>>::new();
    let mut add = |variable: Option<VariableId>, value: &Term, owner, span| {
        let constant = value.constant();
        if let Some(variable) = variable
            && (constant.is_none() || constant != present.own.variables[variable].constant)
        {
            settings.entry(variable).or_default().push((owner, span));
        }
    };
    for call in present.plan.calls.starting(present.id) {
        for (name, value) in call.params() {
            let value = &present.plan.charts[call.chart].chart.code[value].term;
            add(present.variable(name.as_str()), value, Owner::Entry(ROOT), name.span());
        }
    }
    for (owner, span, op) in present.instructions() {
        if let Op::Assign { location, value } = *op {
            let code = &present.chart.code;
            add(code[location].term.root_variable(), &code[value].term, owner, span);
        }
    }
    settings
}

/// The states that can come straight after each.
fn steps(present: &Present<'_>) -> DiGraphMap<StateId, ()> {
    let mut steps = DiGraphMap::new();
    steps.extend(present.graph.initial.iter().map(|&state| (ROOT, state)));
    // A state is also left by the transitions of those above it.
    let states = present.document.states.iter().enumerate().skip(1);
    steps
        .extend(states.filter(|(_, node)| node.parent != ROOT).map(|(id, node)| (id, node.parent)));
    for (transition, entered) in present.graph.entered.iter().enumerate() {
        steps.extend(entered.iter().map(|&state| (present.graph.source(transition), state)));
    }
    steps.add_node(ROOT);
    steps
}
