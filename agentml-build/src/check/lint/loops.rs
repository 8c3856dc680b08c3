//! No chart goes round for ever on its own, whether that costs time or model calls.

use std::collections::{HashMap, HashSet};

use super::cycles::{Edge, cycles, names};
use super::spins;
use crate::analysis::calls::CallSite;
use crate::analysis::traffic::ByState;
use crate::analysis::{Facts, Graph, Trigger};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ROOT, Site, StateId, TransitionId};

pub(super) fn check(graph: &Graph<'_>, facts: &Facts, calls: &[CallSite<'_>], report: &mut Report) {
    let transitions = &graph.document.transitions;
    let made = Made::new(graph, calls);
    let made_by = |transition| made.by(transition).map(|call| &calls[call]);
    spins::check(graph, |transition| made_by(transition).any(CallSite::blocks), report);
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
        let paid = (cycle.iter().flat_map(|&(_, id, _)| made_by(id)))
            .filter(|call| call.generate().is_some() && (waits || call.blocks()))
            .min_by_key(|call| call.span);
        if !has_deadline && let Some(generate) = paid {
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

/// The calls that taking a transition can make, by their positions.
struct Made<'a> {
    graph: &'a Graph<'a>,
    at: HashMap<Site, Vec<usize>>,
    on_exit: ByState<(StateId, usize)>,
}

impl<'a> Made<'a> {
    fn new(graph: &'a Graph<'a>, calls: &[CallSite<'_>]) -> Self {
        let (mut at, mut on_exit) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (position, call) in calls.iter().enumerate() {
            match call.site {
                Site::Exit(state) => on_exit.push((state, (state, position))),
                site => at.entry(site).or_default().push(position),
            }
        }
        Self { graph, at, on_exit: on_exit.into_iter().collect() }
    }

    fn by(&self, id: TransitionId) -> impl Iterator<Item = usize> {
        let graph = self.graph;
        let sites =
            graph.entered[id].iter().map(|&state| Site::Entry(state)).chain([Site::Transition(id)]);
        let on_exit = self.on_exit.alongside(graph.document, graph.source(id));
        let on_exit =
            on_exit.filter(move |&(state, _)| graph.exits(id, state)).map(|(_, call)| call);
        sites.filter_map(|site| self.at.get(&site)).flatten().copied().chain(on_exit)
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
