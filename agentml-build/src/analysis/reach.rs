//! Which transitions can have set `_event` by the time that an expression runs.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Graph;
use crate::parse::syntax::{Site, TransitionId};
use crate::resolve::code::term::Kind;
use crate::resolve::{Chart, EventId};

pub(crate) struct Reach {
    /// Transitions that have an `event`.
    pub(crate) transitions: BTreeSet<TransitionId>,
    /// Whether `_event` is always one that they match. After a transition with no event, or in an
    /// `<invoke>`, it may be some other event too.
    pub(crate) exact: bool,
}

impl Reach {
    pub(crate) fn events(&self, chart: &Chart) -> BTreeSet<EventId> {
        self.transitions.iter().flat_map(|&transition| chart.events.matched(transition)).collect()
    }
}

pub(super) fn analyze(graph: &Graph<'_>) -> HashMap<Site, Reach> {
    let mut known = HashMap::new();
    for (expression, code) in graph.document.expressions.iter().zip(&graph.chart.code) {
        if code.term.descendants().any(|term| matches!(term.kind, Kind::Payload | Kind::Event)) {
            known.entry(expression.site).or_insert_with(|| reach(graph, expression.site));
        }
    }
    known
}

fn reach(graph: &Graph<'_>, site: Site) -> Reach {
    let mut pending = match site {
        Site::Transition(id) => vec![id],
        Site::Entry(state) | Site::Invoke(state) => graph.entering[state].clone(),
        Site::Exit(state) if graph.is_top_level_final(state) => graph.entering[state].clone(),
        Site::Exit(state) => graph.alongside(state).filter(|&id| graph.exits(id, state)).collect(),
        Site::Finalize(_) | Site::Tool(_) => Vec::new(),
    };
    let exact = !matches!(site, Site::Invoke(_) | Site::Finalize(_) | Site::Tool(_));
    let (mut reach, mut seen) = (Reach { transitions: BTreeSet::new(), exact }, HashSet::new());
    while let Some(id) = pending.pop() {
        let transition = &graph.document.transitions[id];
        if !transition.events.is_empty() {
            reach.transitions.insert(id);
        } else if seen.insert(id) {
            reach.exact = false;
            pending.extend(&graph.entering[transition.source]);
            // A guarded transition can become enabled long after its state was entered.
            if transition.cond.is_some() {
                pending.extend(
                    graph
                        .alongside(transition.source)
                        .filter(|&other| !graph.exits(other, transition.source)),
                );
            }
        }
    }
    reach
}
