//! No chart goes round for ever on its own, whether that costs time or model calls.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::analysis::calls::CallSite;
use crate::analysis::{Facts, Graph, Trigger};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ROOT, Site, StateId, TransitionId};

/// A transition that is taken from one leaf, and a leaf that it enters.
type Edge = (StateId, TransitionId, StateId);

pub(super) fn check(graph: &Graph<'_>, facts: &Facts, calls: &[CallSite<'_>], report: &mut Report) {
    let transitions = &graph.document.transitions;
    let runs = |transition: TransitionId, site| match site {
        Site::Transition(id) => id == transition,
        Site::Entry(state) => graph.entered[transition].contains(&state),
        Site::Exit(state) => graph.exits(transition, state),
        Site::Invoke(_) | Site::Finalize(_) => false,
    };
    let made_by = |transition| calls.iter().filter(move |call| runs(transition, call.site));
    let mut edges = unguarded_edges(graph, facts);
    // An element that listens waits for a person, which counts as input.
    edges.retain(|&(_, id, _)| {
        !made_by(id)
            .filter_map(CallSite::element)
            .any(|element| element.skeleton["listens"] == true)
    });

    let immediate = edges.iter().copied().filter(|&(_, id, _)| {
        transitions[id].events.is_empty() && !made_by(id).any(CallSite::blocks)
    });
    for cycle in cycles(immediate.collect()) {
        let message = format!(
            "these transitions need neither an event nor a condition, and go round for ever: {}",
            names(graph, &cycle)
        );
        report
            .warning(Code::EventlessCycle, transitions[cycle[0].1].span, message)
            .help("give one of them an `event` or a `cond`");
    }

    for cycle in cycles(edges) {
        // A timer on a state that the loop never leaves is its deadline.
        let mut timed = graph.chain(cycle[0].0).filter(|&id| facts.triggers[id] == Trigger::Timer);
        let has_deadline = timed.any(|id| {
            let holder = graph.source(id);
            graph.exits(id, holder)
                && cycle.iter().all(|&(leaf, taken, _)| {
                    graph.document.contains(holder, leaf) && !graph.exits(taken, holder)
                })
        });
        let waits = cycle.iter().any(|&(_, id, _)| !transitions[id].events.is_empty());
        let mut paid = calls.iter().filter(|call| {
            call.generate().is_some()
                && (waits || call.blocks())
                && cycle.iter().any(|&(_, id, _)| runs(id, call.site))
        });
        if !has_deadline && let Some(generate) = paid.next() {
            let message = format!(
                "this can call the model without end, in a loop with no input, guard or timer: {}",
                names(graph, &cycle)
            );
            report
                .warning(Code::UnboundedLoop, generate.span, message)
                .help("count the rounds in a variable, and leave the loop by a `cond` on it");
        }
    }
}

/// The moves that need no input and no timer, and that no guard can prevent.
fn unguarded_edges(graph: &Graph<'_>, facts: &Facts) -> Vec<Edge> {
    let (transitions, events) = (&graph.document.transitions, &graph.chart.events);
    let mut edges = Vec::new();
    for leaf in graph.leaves(ROOT) {
        // The first eventless transition is tried before all others, and the first for an event before the rest.
        let mut decided = HashSet::new();
        let candidates: Vec<_> =
            match graph.chain(leaf).find(|&id| transitions[id].events.is_empty()) {
                Some(eventless) => vec![eventless],
                None => graph
                    .chain(leaf)
                    .filter(|&id| {
                        events.descriptors[id]
                            .iter()
                            .filter(|descriptor| decided.insert(descriptor.events.start))
                            .count()
                            > 0
                    })
                    .collect(),
            };
        for id in candidates.into_iter().filter(|&id| {
            transitions[id].cond.is_none()
                && !matches!(facts.triggers[id], Trigger::Host | Trigger::Timer)
        }) {
            edges.extend(
                graph.entered[id]
                    .iter()
                    .filter(|&&state| graph.is_leaf(state))
                    .map(|&entered| (leaf, id, entered)),
            );
        }
    }
    edges
}

/// The edges that lie on a cycle, grouped by the cycles that touch.
fn cycles(edges: Vec<Edge>) -> Vec<Vec<Edge>> {
    let components =
        kosaraju_scc(&edges.iter().map(|&(from, _, to)| (from, to)).collect::<DiGraphMap<_, ()>>());
    let component_of: HashMap<_, _> = (components.iter().enumerate())
        .flat_map(|(number, leaves)| leaves.iter().map(move |leaf| (*leaf, number)))
        .collect();
    let mut cycles = vec![Vec::new(); components.len()];
    for edge in edges.into_iter().filter(|(from, _, to)| component_of[from] == component_of[to]) {
        cycles[component_of[&edge.0]].push(edge);
    }
    cycles.retain(|cycle| !cycle.is_empty());
    cycles
}

fn names(graph: &Graph<'_>, cycle: &[Edge]) -> String {
    let mut names: Vec<_> =
        cycle.iter().map(|(leaf, ..)| format!("`{}`", graph.id(*leaf))).collect();
    names.dedup();
    names.join(", ")
}
