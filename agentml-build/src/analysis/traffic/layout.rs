//! Questions about states that are active together, answered without a scan of the whole chart.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::analysis::Graph;
use crate::analysis::calls::CallSite;
use crate::parse::event_names::is_platform;
use crate::parse::syntax::{Document, Kind, ROOT, StateId};

/// Items that each belong to a state.
pub(crate) struct ByState<T>(Vec<(StateId, T)>);

impl<T: Copy + Ord> FromIterator<(StateId, T)> for ByState<T> {
    fn from_iter<I: IntoIterator<Item = (StateId, T)>>(items: I) -> Self {
        let mut items = Vec::from_iter(items);
        items.sort_unstable();
        items.dedup();
        Self(items)
    }
}

impl<T: Copy> ByState<T> {
    pub(crate) fn all(&self) -> impl Iterator<Item = T> {
        self.0.iter().map(|&(_, item)| item)
    }

    /// Those of the states that can be active while `state` is.
    pub(crate) fn alongside(&self, document: &Document, state: StateId) -> impl Iterator<Item = T> {
        self.around(document, state).chain(self.beside(document, state))
    }

    /// Those of `state`, of the states inside it, and then of those above it.
    pub(crate) fn around(&self, document: &Document, state: StateId) -> impl Iterator<Item = T> {
        let above = document.ancestors(state).flat_map(|above| self.within(above..above + 1));
        self.within(state..document.states[state].end).chain(above)
    }

    /// Those in the other regions of each `<parallel>` around `state`.
    pub(crate) fn beside(&self, document: &Document, state: StateId) -> impl Iterator<Item = T> {
        let end = |state: StateId| document.states[state].end;
        regions(document, state).flat_map(move |(parallel, region)| {
            self.within(parallel + 1..region).chain(self.within(end(region)..end(parallel)))
        })
    }

    fn within(&self, states: Range<StateId>) -> impl Iterator<Item = T> {
        let position = |bound| self.0.partition_point(|&(state, _)| state < bound);
        self.0[position(states.start)..position(states.end)].iter().map(|&(_, item)| item)
    }
}

/// Each `<parallel>` above `state`, nearest first, with its region that holds `state`.
fn regions(document: &Document, state: StateId) -> impl Iterator<Item = (StateId, StateId)> {
    let lineage = std::iter::once(state).chain(document.ancestors(state));
    let parents = document.ancestors(state);
    parents.zip(lineage).filter(|&(parent, _)| document.states[parent].kind == Kind::Parallel)
}

/// For each `<parallel>`, those of its regions that have some property.
#[derive(Default)]
struct Regions(HashMap<StateId, BTreeSet<StateId>>);

impl Regions {
    fn mark(&mut self, regions: impl Iterator<Item = (StateId, StateId)>) {
        for (parallel, region) in regions {
            self.0.entry(parallel).or_default().insert(region);
        }
    }

    fn any_beside(&self, document: &Document, state: StateId) -> bool {
        regions(document, state).any(|(parallel, own)| {
            self.0.get(&parallel).is_some_and(|marked| marked.iter().any(|&region| region != own))
        })
    }
}

/// Which states can be reached, left and completed, whatever events come.
pub(crate) struct Layout<'a> {
    graph: &'a Graph<'a>,
    pub(crate) reached: Vec<bool>,
    /// For each state that can raise its `done.state` event, a final state that is then active.
    pub(crate) completion: Vec<Option<StateId>>,
    /// The regions that have a transition out of their `<parallel>`.
    leaving: Regions,
    /// The regions that make a call or take input.
    busy: Regions,
    /// Those of them that never reach a final state.
    endless: Regions,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(graph: &'a Graph<'a>, calls: &[CallSite<'_>]) -> Self {
        let document = graph.document;
        let reached = reachable(graph);
        let completion = completions(document, &reached);
        let [mut leaving, mut busy, mut endless]: [Regions; 3] = Default::default();
        let mut working: Vec<_> = calls.iter().map(|call| call.state).collect();
        for (id, transition) in document.transitions.iter().enumerate() {
            let around = regions(document, transition.source);
            leaving.mark(around.filter(|&(parallel, _)| graph.exits(id, parallel)));
            if transition.events.iter().any(|event| !is_platform(event.as_str())) {
                working.push(transition.source);
            }
        }
        for state in working {
            busy.mark(regions(document, state));
            endless
                .mark(regions(document, state).filter(|&(_, region)| completion[region].is_none()));
        }
        Self { graph, reached, completion, leaving, busy, endless }
    }

    /// Whether `state` can never be left, and is not meant to serve beside a region or a chat that goes on for ever.
    pub(crate) fn is_dead_end(&self, state: StateId) -> bool {
        let document = self.graph.document;
        let serves = || self.is_background(state) && self.endless.any_beside(document, state);
        let talks = || {
            document
                .chats
                .iter()
                .any(|chat| chat.person.is_some() && self.graph.are_coactive(chat.state, state))
        };
        document.states[state].kind == Kind::Atomic
            && !self.can_be_left(state)
            && !serves()
            && !talks()
    }

    fn can_be_left(&self, state: StateId) -> bool {
        self.graph.chain(state).any(|transition| self.graph.exits(transition, state))
            || self.is_left_from_beside(state)
    }

    /// Whether another region has a transition that leaves `state` too.
    pub(crate) fn is_left_from_beside(&self, state: StateId) -> bool {
        self.leaving.any_beside(self.graph.document, state)
    }

    /// Whether something can happen in another region while `state` is active.
    pub(crate) fn has_busy_neighbour(&self, state: StateId) -> bool {
        self.busy.any_beside(self.graph.document, state)
    }

    /// Whether `state` only serves, as a log does, while other regions carry the conversation.
    pub(crate) fn is_background(&self, state: StateId) -> bool {
        let (graph, document) = (self.graph, self.graph.document);
        let Some((_, region)) = regions(document, state).next() else { return false };
        let mut own = graph.chain(state).take_while(|&id| graph.source(id) >= region);
        let serves = !document.states[state].transitions.is_empty()
            || graph.leaves(region).all(|leaf| document.contains(state, leaf));
        serves && own.all(|id| !graph.exits(id, state)) && self.has_busy_neighbour(state)
    }
}

fn reachable(graph: &Graph<'_>) -> Vec<bool> {
    let mut reached = vec![false; graph.document.states.len()];
    let mut pending: Vec<_> = graph.initial.iter().copied().chain([ROOT]).collect();
    while let Some(state) = pending.pop() {
        if !std::mem::replace(&mut reached[state], true) {
            pending.extend(
                graph.document.states[state].transitions.iter().flat_map(|&id| &graph.entered[id]),
            );
        }
    }
    reached
}

fn completions(document: &Document, reached: &[bool]) -> Vec<Option<StateId>> {
    let mut completion = vec![None; document.states.len()];
    for (state, node) in document.states.iter().enumerate().rev() {
        let mut children = document.children(state);
        completion[state] = if node.kind == Kind::Parallel {
            children
                .map(|region| completion[region])
                .reduce(|first, next| next.and(first))
                .flatten()
        } else {
            children.find(|&child| document.states[child].kind == Kind::Final && reached[child])
        };
    }
    completion
}
