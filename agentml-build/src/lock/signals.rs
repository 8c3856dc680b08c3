//! The events that a chart raises, or that a chart sends with no delay, and the steps that bring them.
//!
//! Such an event is gone once its step has been taken, so it helps only a conversation that has that step ahead.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::present::{Owner, Present, instructions};
use crate::analysis::{Graph, Trigger};
use crate::lower::ChartPlan;
use crate::lower::blocks::Op;
use crate::parse::syntax::{DocumentId, Kind, ROOT, StateId, TransitionId};
use crate::resolve::EventId;

pub(super) struct Signals<'a> {
    present: &'a Present<'a>,
    /// For each event, the chart's own steps that bring it, or one with a longer name.
    own: HashMap<EventId, (BTreeSet<StateId>, HashSet<TransitionId>)>,
    /// The same for the steps of its parents and children.
    foreign: HashMap<EventId, BTreeSet<(DocumentId, TransitionId)>>,
    /// The charts that start it, each with the state that does so.
    parents: Vec<(DocumentId, StateId)>,
    /// The states that start children, and the children of each.
    children: (BTreeSet<StateId>, HashMap<StateId, Vec<DocumentId>>),
}

/// Steps of one chart that bring an event to a state that waits for it.
pub(super) struct Steps<'a> {
    pub(super) sender: &'a ChartPlan<'a>,
    /// The sender's state that is active for as long as the other waits. For a child, it is the root.
    anchor: StateId,
    transitions: Vec<TransitionId>,
}

impl<'a> Signals<'a> {
    pub(super) fn of(present: &'a Present<'a>) -> Self {
        let parents = present.plan.calls.starting(present.id).map(|call| (call.chart, call.state));
        let mut children = HashMap::<_, Vec<_>>::new();
        for call in present.own.calls.iter().filter(|call| !call.children().is_empty()) {
            children.entry(call.state).or_default().extend(call.children());
        }
        let mut signals = Self {
            present,
            own: HashMap::new(),
            foreign: HashMap::new(),
            parents: parents.collect(),
            children: (children.keys().copied().collect(), children),
        };
        let sends = present.incoming.iter().filter(|incoming| !incoming.send.is_delayed());
        let names: HashMap<_, _> = sends
            .filter_map(|own| Some(((own.sender, own.position), own.send.fixed_event()?)))
            .collect();
        let senders: BTreeSet<_> = names.keys().map(|key| key.0).chain([present.id]).collect();
        for sender in senders {
            for (owner, _, op) in instructions(&present.plan.charts[sender]) {
                let name = match *op {
                    Op::Raise(name) if sender == present.id => Some(name),
                    Op::Send(position) => names.get(&(sender, position)).copied(),
                    _ => None,
                };
                name.inspect(|name| signals.add(name.as_str(), sender, owner));
            }
        }
        for state in 0..present.document.states.len() {
            for name in present.completions(state) {
                signals.add(&name, present.id, Owner::Entry(state));
            }
        }
        signals
    }

    fn add(&mut self, name: &str, sender: DocumentId, owner: Owner) {
        let graph = self.present.plan.charts[sender].graph;
        let steps = steps_that_run(graph, owner);
        for event in self.present.chart.events.matching(name) {
            if sender == self.present.id {
                let (sources, own) = self.own.entry(event).or_default();
                sources.extend(steps.iter().map(|&id| graph.source(id)));
                own.extend(&steps);
            } else {
                self.foreign.entry(event).or_default().extend(steps.iter().map(|&id| (sender, id)));
            }
        }
    }

    /// The steps that can bring `event` while `state` stays active.
    pub(super) fn bringing(&self, event: EventId, state: StateId) -> Vec<Steps<'a>> {
        let (present, mut all) = (self.present, Vec::new());
        let mut add = |sender: DocumentId, anchor, mut transitions: Vec<_>| {
            let sender = &present.plan.charts[sender];
            transitions.retain(|&id| is_taken_beside(sender.graph, id, anchor));
            all.push(Steps { sender, anchor, transitions });
        };
        if let Some((sources, steps)) = self.own.get(&event) {
            let sources = present.coactive(sources, state);
            let ids = sources.flat_map(|source| &present.document.states[source].transitions);
            add(present.id, state, ids.copied().filter(|id| steps.contains(id)).collect());
        }
        if let Some(steps) = self.foreign.get(&event) {
            let of =
                |sender| steps.range((sender, 0)..(sender + 1, 0)).map(|step| step.1).collect();
            for &(parent, anchor) in &self.parents {
                add(parent, anchor, of(parent));
            }
            let (starters, children) = &self.children;
            for &child in present.coactive(starters, state).flat_map(|starter| &children[&starter])
            {
                add(child, ROOT, of(child));
            }
        }
        all
    }
}

impl Steps<'_> {
    pub(super) fn sources(&self) -> impl Iterator<Item = StateId> {
        self.transitions.iter().map(|&id| self.sender.graph.source(id))
    }

    /// The states from which the sender can come to take one of them.
    pub(super) fn ahead_of(&self) -> HashSet<StateId> {
        self.leading_to(self.sources().collect())
    }

    /// Whether someone outside can still set one of them off, wherever the sender has got to.
    pub(super) fn is_always_ahead(&self) -> bool {
        let (graph, document) = (self.sender.graph, self.sender.graph.document);
        let steps = self.transitions.iter();
        let asked = steps.filter(|&&id| self.sender.facts.triggers[id] == Trigger::Host);
        let sources: Vec<_> = asked.map(|&id| graph.source(id)).collect();
        // The largest part of the chart around a source that is active whenever the anchor is.
        let region = |&source: &StateId| {
            let apart = graph.lineage(source).take_while(|&up| !document.contains(up, self.anchor));
            let top = apart.last().unwrap_or(source);
            if document.contains(self.anchor, top) { self.anchor } else { top }
        };
        let regions: BTreeSet<_> = sources.iter().map(region).collect();
        let ahead = self.leading_to(sources);
        regions.into_iter().any(|region| {
            let mut resting =
                graph.leaves(region).filter(|&leaf| graph.immediate_exit(leaf).is_none());
            resting.all(|leaf| graph.lineage(leaf).any(|state| ahead.contains(&state)))
        })
    }

    fn leading_to(&self, mut pending: Vec<StateId>) -> HashSet<StateId> {
        let (graph, mut found) = (self.sender.graph, HashSet::new());
        while let Some(state) = pending.pop() {
            if found.insert(state) {
                let steps = graph.entering[state].iter().copied();
                let steps = steps.filter(|&id| is_taken_beside(graph, id, self.anchor));
                pending.extend(steps.map(|id| graph.source(id)));
            }
        }
        found
    }
}

fn is_taken_beside(graph: &Graph<'_>, transition: TransitionId, state: StateId) -> bool {
    graph.are_coactive(graph.source(transition), state) && !graph.exits(transition, state)
}

/// The transitions out of states that conversations rest in, by which a block comes to run.
fn steps_that_run(graph: &Graph<'_>, owner: Owner) -> BTreeSet<TransitionId> {
    let states = &graph.document.states;
    let mut pending = match owner {
        Owner::Transition(id) => vec![id],
        Owner::Entry(state) | Owner::Initial(state) => graph.entering[state].clone(),
        Owner::History(id) => graph.entering[graph.document.histories[id].parent].clone(),
        Owner::Exit(state) => graph.leaving(state).collect(),
    };
    let (mut steps, mut passed) = (BTreeSet::new(), HashSet::new());
    while let Some(id) = pending.pop() {
        let source = graph.source(id);
        if states[source].kind != Kind::Atomic || graph.immediate_exit(source).is_none() {
            steps.insert(id);
        } else if passed.insert(source) {
            pending.extend(&graph.entering[source]);
        }
    }
    steps
}
