//! No chart goes round for ever on its own, whether that costs time or model calls.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::analysis::calls::CallSite;
use crate::analysis::traffic::{ByState, Content};
use crate::analysis::{Facts, Graph, Trigger};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ROOT, Site, StateId, TransitionId};
use crate::resolve::code::term::{Kind, Term};

/// A transition that is taken from one leaf, and a leaf that it enters.
type Edge = (StateId, TransitionId, StateId);

pub(super) fn check(graph: &Graph<'_>, facts: &Facts, calls: &[CallSite<'_>], report: &mut Report) {
    let transitions = &graph.document.transitions;
    let made = Made::new(graph, calls);
    let made_by = |transition| made.by(transition).map(|call| &calls[call]);
    check_spins(graph, |transition| made_by(transition).any(CallSite::blocks), report);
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

/// An eventless transition that stays in its state is taken again and again, unless it changes what a guard reads.
fn check_spins(graph: &Graph<'_>, waits: impl Fn(TransitionId) -> bool, report: &mut Report) {
    let (document, content) = (graph.document, Content::of(graph.chart));
    let ids =
        (0..document.transitions.len()).filter(|&id| document.transitions[id].events.is_empty());
    let eventless: ByState<_> = ids.map(|id| (graph.source(id), id)).collect();
    for id in eventless.all() {
        let (transition, state) = (&document.transitions[id], graph.source(id));
        let mut sites = vec![Site::Transition(id)];
        if transition.cond.is_some() && graph.entered[id].iter().eq([&state]) {
            sites.extend([Site::Exit(state), Site::Entry(state)]);
        } else if !transition.targets.is_empty() {
            continue;
        }
        let is_tried_first = |&other: &TransitionId| {
            graph.source(other) > state || (graph.source(other) == state && other <= id)
        };
        let can_change = |guard: &Term| {
            guard.descendants().any(|term| match term.kind {
                Kind::Variable(read) => {
                    sites.iter().any(|&site| content.writes(site, |written| written == read))
                }
                Kind::Opaque(_) | Kind::Fail(_) | Kind::Now => true,
                _ => false,
            })
        };
        let mut guards = eventless
            .around(document, state)
            .filter(is_tried_first)
            .filter_map(|other| graph.chart.guard(other));
        if graph.chart.guard(id).is_some_and(|guard| guard.constant() == Some(false.into()))
            || eventless.beside(document, state).next().is_some()
            || waits(id)
            || guards.any(can_change)
        {
            continue;
        }
        let message = format!(
            "once this transition is taken, it is taken for ever: it needs no event, stays in `{}`, and changes nothing that a `cond` reads",
            graph.id(state)
        );
        report
            .warning(Code::EventlessCycle, transition.span, message)
            .help("give it an `event` or another `target`, or move its content to an <if> in the <onentry>");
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
