//! The cycles among a chart's moves from one leaf to another.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::analysis::Graph;
use crate::parse::syntax::{StateId, TransitionId};

/// A transition that is taken from one leaf, and a leaf that it enters.
pub(super) type Edge = (StateId, TransitionId, StateId);

/// The edges that lie on a cycle, grouped by the cycles that touch.
pub(super) fn cycles(edges: Vec<Edge>) -> Vec<Vec<Edge>> {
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

pub(super) fn names(graph: &Graph<'_>, cycle: &[Edge]) -> String {
    let mut names: Vec<_> =
        cycle.iter().map(|(leaf, ..)| format!("`{}`", graph.id(*leaf))).collect();
    names.dedup();
    names.join(", ")
}
