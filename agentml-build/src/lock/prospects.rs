//! A state that loses a way on has another that is sure to be still able to come.
//!
//! A result, a timer's event or a raised event comes once. Where a conversation could stay in its state after that,
//! it is no use to wait for it again.

use std::collections::{BTreeSet, HashSet};

use super::activities::{Activity, History, Kind, TIMER};
use super::format::Waits;
use super::signals::{Signals, Steps};
use super::waits::Resting;
use crate::parse::syntax::{self, StateId, TransitionId};
use crate::resolve::Descriptor;

pub(super) struct Prospects<'r, 'a> {
    resting: &'r Resting<'a>,
    signals: Signals<'a>,
    /// For each state, the events on which its own transitions move a conversation.
    moving: Vec<Vec<&'a Descriptor>>,
}

impl<'r, 'a> Prospects<'r, 'a> {
    pub(super) fn of(resting: &'r Resting<'a>) -> Self {
        let states = 0..resting.present.document.states.len();
        let moving = states.map(|state| resting.moving(state)).collect();
        Self { resting, signals: Signals::of(resting.present), moving }
    }

    pub(super) fn is_moved_from_outside(&self, state: StateId) -> bool {
        self.moving[state].iter().any(|way| self.resting.is_only_from_outside(way.events.start))
    }

    /// The labels of the activities that move `state` on.
    pub(super) fn relies_on(&self, state: StateId) -> BTreeSet<String> {
        let sources = self.sources(&self.moving[state], state);
        sources.map(|(_, activity)| activity.label.clone()).collect()
    }

    /// The charts and states whose steps move `state` on.
    pub(super) fn follows(&self, state: StateId) -> BTreeSet<(String, String)> {
        let mut names = BTreeSet::new();
        for steps in self.steps(&self.moving[state], state) {
            let name =
                |source| (steps.sender.chart.name.clone(), steps.sender.graph.id(source).into());
            names.extend(steps.sources().map(name));
        }
        names
    }

    /// The labels of the activities that cannot have ended for any conversation in `state`, of any release.
    pub(super) fn pending(&self, state: StateId) -> BTreeSet<String> {
        let own = self.resting.activities[state].iter().map(|activity| (state, activity));
        let (mut pending, mut spent) = (BTreeSet::new(), BTreeSet::new());
        for (owner, activity) in own.chain(self.sources(&self.moving[state], state)) {
            let is_pending = self.is_pending(activity, owner, state)
                && self.resting.line(state).is_none_or(|old| old.pending.contains(&activity.label));
            if is_pending { &mut pending } else { &mut spent }.insert(activity.label.clone());
        }
        &pending - &spent
    }

    /// Whether every entry of `state` sets this activity of `owner` going, and each end of it leaves `state`.
    fn is_pending(&self, activity: &Activity<'_>, owner: StateId, state: StateId) -> bool {
        let graph = self.resting.present.graph;
        let is_taken =
            |names: &Vec<String>| names.iter().any(|name| self.surely_leaves(state, name));
        activity.history == History::Started
            && graph.entering[state].iter().all(|&id| graph.entered[id].contains(&owner))
            && activity.endings.as_ref().is_some_and(|endings| endings.iter().all(is_taken))
    }

    fn surely_leaves(&self, state: StateId, name: &str) -> bool {
        let present = self.resting.present;
        let (graph, document, events) = (present.graph, present.document, &present.chart.events);
        let event = events.resolve(name);
        let takes = |&id: &TransitionId| events.is_matched(id, event);
        let inner = present.takers_beside(name, state);
        let inner = inner.filter(|&taker| taker != state && document.contains(state, taker));
        let inner = inner.flat_map(|taker| document.states[taker].transitions.iter().copied());
        let is_last = |id: TransitionId| document.transitions[id].cond.is_none();
        inner.filter(takes).all(|id| graph.exits(id, state))
            && (graph.chain(state).filter(takes))
                .take_while(|&id| graph.exits(id, state))
                .any(is_last)
    }

    /// The started activities, with their states, that can bring one of `ways` to `state`.
    fn sources(
        &self,
        ways: &[&'a Descriptor],
        state: StateId,
    ) -> impl Iterator<Item = (StateId, &'r Activity<'a>)> {
        let resting = self.resting;
        ways.iter().flat_map(move |way| {
            let owners = resting.sources.get(&way.events.start).into_iter();
            let owners = owners.flat_map(move |owners| resting.present.coactive(owners, state));
            let all = owners.flat_map(move |owner| {
                resting.activities[owner].iter().map(move |activity| (owner, activity))
            });
            all.filter(|(_, activity)| {
                activity.history == History::Started
                    && activity.results.iter().any(|event| way.events.contains(event))
            })
        })
    }

    fn steps(&self, ways: &[&'a Descriptor], state: StateId) -> Vec<Steps<'a>> {
        ways.iter().flat_map(|way| self.signals.bringing(way.events.start, state)).collect()
    }

    /// Whether the final state `leaf` was, and is, left as soon as it has done its part.
    pub(super) fn is_completed(&self, leaf: StateId) -> bool {
        self.resting.activities[leaf].iter().any(|activity| {
            matches!(activity.kind, Kind::Completion(_))
                && self.resting.line(leaf).is_some_and(|old| old.pending.contains(&activity.label))
        })
    }

    /// An event that `leaf` waits for, if each may have gone by for a conversation that used to have a way on.
    pub(super) fn gone_by(&self, leaf: StateId) -> Option<(&'a Descriptor, &'a Waits)> {
        let (resting, graph) = (self.resting, self.resting.present.graph);
        let lines = || graph.lineage(leaf).filter_map(|state| Some((state, resting.line(state)?)));
        let (holder, old) =
            lines().find(|(_, old)| !(old.takes.is_empty() && old.follows.is_empty()))?;
        // A transition that has moved up still counts. Any other above the holder may only be there to give up.
        let mut ways = Vec::new();
        for state in graph.lineage(leaf) {
            let counts = |way: &&&Descriptor| {
                state >= holder || old.takes.iter().any(|taken| taken == way.text.as_str())
            };
            ways.extend(self.moving[state].iter().filter(counts).copied());
        }
        let first = *ways.first()?;
        // Any event sets off a transition that has none.
        if graph.immediate_exit(leaf).is_some() && old.from_anyone {
            return None;
        }
        if ways.iter().any(|way| resting.is_only_from_outside(way.events.start)) {
            return None;
        }
        let labels: HashSet<_> = self.sources(&ways, leaf).map(|(_, own)| &own.label).collect();
        // A timer that is set will fire, whether or not the chart still sets it.
        let moves_it = |label: &String| match label.strip_prefix(TIMER) {
            Some(name) => {
                let event = resting.present.chart.events.resolve(name);
                ways.iter().any(|way| way.events.contains(&event))
            }
            None => labels.contains(label),
        };
        let loses_nothing = || match old.from_outside {
            true => old.takes.iter().all(|taken| ways.iter().any(|way| way.text.as_str() == taken)),
            false => old.relies_on.iter().all(moves_it) && self.still_follows(old, &ways, holder),
        };
        let can_go_on = lines().flat_map(|(_, line)| &line.pending).any(moves_it)
            || loses_nothing()
            || self.steps(&ways, leaf).iter().any(Steps::is_always_ahead)
            || self.has_busy_region(leaf, holder);
        (!can_go_on).then_some((first, old))
    }

    /// Whether each state whose step used to move `holder` on still has such a step ahead.
    fn still_follows(&self, old: &Waits, ways: &[&'a Descriptor], holder: StateId) -> bool {
        let mut lost = &old.follows - &self.follows(holder);
        for steps in self.steps(ways, holder) {
            if lost.is_empty() {
                break;
            }
            let (chart, graph) = (steps.sender.chart, steps.sender.graph);
            let states = &graph.document.states;
            for state in steps.ahead_of().into_iter().flat_map(|state| state..states[state].end) {
                let former = states[state].was.iter().map(|name| name.as_str());
                for name in former.chain([graph.id(state)]) {
                    lost.remove(&(chart.name.clone(), name.to_owned()));
                }
            }
        }
        lost.is_empty()
    }

    /// Whether `holder` has a region beside `leaf` that has something of its own to wait for in each of its states.
    fn has_busy_region(&self, leaf: StateId, holder: StateId) -> bool {
        let (graph, document) = (self.resting.present.graph, self.resting.present.document);
        let above = document.ancestors(leaf).take_while(|&state| state >= holder);
        let parallels =
            above.filter(|&state| document.states[state].kind == syntax::Kind::Parallel);
        let regions = parallels.flat_map(|state| document.children(state));
        regions.filter(|&region| !document.contains(region, leaf)).any(|region| {
            graph.leaves(region).filter(|&other| self.resting.present.is_resting(other)).all(
                |other| {
                    let mut inside = graph.lineage(other).take_while(|&state| state >= region);
                    inside.any(|state| !self.moving[state].is_empty())
                },
            )
        })
    }
}
