//! Which of a rule's facts may hold while each atomic state is active, and by what run.
//!
//! A chart has exponentially many configurations, so facts are kept for each atomic state, or leaf.
//! Every transition that can be taken beside a leaf may affect it, at any time and in any order. A
//! leaf's facts thus cover all that is possible while it is active, and a fact is possible in a
//! `<parallel>` only if it is in every region. Facts are only added and their trails only get
//! shorter, so the search ends in polynomial time.

mod completion;
mod possible;
mod tracker;
mod trail;

use std::collections::{BTreeSet, HashSet, VecDeque};

use self::completion::needs_completion;
pub(crate) use self::possible::Possible;
pub(crate) use self::tracker::{Entry, Moment, Reachability, Tracker};
use self::trail::Step;
pub(crate) use self::trail::Trail;
use super::Graph;
use super::logic::conjuncts;
use crate::parse::syntax::{DocumentId, Kind, StateId, TransitionId};
use crate::resolve::code::term;

type Point<T> = Possible<<T as Tracker>::Fact, <T as Tracker>::Note>;

pub(crate) struct Paths<'a, T: Tracker> {
    graph: &'a Graph<'a>,
    tracker: T,
    /// The effects of entering each state.
    on_entry: Vec<Vec<T::Effect>>,
    /// One for each transition.
    moves: Vec<Move<T::Effect>>,
    /// What is possible in each leaf that can be reached.
    leaves: Vec<Option<Point<T>>>,
}

/// What taking a transition needs and does.
struct Move<E> {
    /// The effects between choosing it and its first entry.
    leaving: Vec<E>,
    /// Whether it has effects, which then matter also to the leaves that it does not exit.
    disturbs: bool,
    /// The states that its guard needs to be active.
    needs: Vec<StateId>,
    needs_completion: bool,
}

impl<'a, T: Tracker> Paths<'a, T> {
    /// Follows every run of the chart `id`.
    pub(crate) fn solve(graphs: &'a [Graph<'a>], id: DocumentId, tracker: T) -> Self {
        let graph = &graphs[id];
        let (states, transitions) = (graph.document.states.len(), graph.document.transitions.len());
        let on_entry = (0..states).map(|state| tracker.on_entry(state)).collect();
        let mut paths =
            Self { graph, tracker, on_entry, moves: Vec::new(), leaves: vec![None; states] };
        paths.moves = (0..transitions).map(|id| paths.plan(graphs, id)).collect();
        paths.settle(VecDeque::from([Entry::Start]));
        paths
    }

    /// Also follows the runs that go on from `leaf`, as if they had started there and then had `effects`.
    /// No `<parallel>` may hold it, since its other regions would not be followed.
    pub(crate) fn resume(&mut self, leaf: StateId, effects: impl Iterator<Item = T::Effect>) {
        let mut possible = Possible::start();
        self.tracker.start(&mut possible);
        for effect in effects.chain(self.tracker.while_in(leaf)) {
            self.tracker.apply(effect, Moment::Resting, &mut possible);
        }
        self.leaves[leaf] = Some(possible);
        self.settle(self.graph.chain(leaf).map(Entry::By).collect());
    }

    /// Follows `pending`, and all that comes of it.
    fn settle(&mut self, mut pending: VecDeque<Entry>) {
        let graph = self.graph;
        // A transition of a state with many leaves looks at them all, so it waits until the others have settled.
        let (mut outer, mut queued) = (VecDeque::new(), HashSet::new());
        while let Some(entry) = pending.pop_front().or_else(|| outer.pop_front()) {
            if let Entry::By(id) = entry {
                queued.remove(&id);
            }
            for leaf in self.follow(entry) {
                for id in graph.alongside(leaf).filter(|&id| queued.insert(id)) {
                    let queue =
                        if graph.is_leaf(graph.source(id)) { &mut pending } else { &mut outer };
                    queue.push_back(Entry::By(id));
                }
            }
        }
    }

    /// Each way into `state` at which `fact` may hold, with a shortest run.
    pub(crate) fn on_entering(
        &self,
        state: StateId,
        fact: T::Fact,
    ) -> impl Iterator<Item = (Entry, Trail<T::Note>)> {
        let start = self.graph.initial.contains(&state).then_some(Entry::Start);
        let entries =
            start.into_iter().chain(self.graph.entering[state].iter().copied().map(Entry::By));
        entries.filter_map(move |entry| {
            let mut possible = self.depart(entry, self.before(entry)?, Step::Take);
            self.arrive(entry, state, state, &mut possible);
            Some((entry, possible.facts.remove(&fact)?))
        })
    }

    pub(crate) fn is_reached(&self, leaf: StateId) -> bool {
        self.leaves[leaf].is_some()
    }

    pub(crate) fn may_hold(&self, leaf: StateId, fact: T::Fact) -> bool {
        self.trail(leaf, fact).is_some()
    }

    /// A shortest run on which `fact` holds in an atomic state.
    pub(crate) fn trail(&self, leaf: StateId, fact: T::Fact) -> Option<&Trail<T::Note>> {
        self.leaves[leaf].as_ref()?.facts.get(&fact)
    }

    /// A shortest run to whichever of `states` is furthest from the start, if all can be reached.
    pub(crate) fn run_to(&self, states: &[StateId]) -> Option<Trail<T::Note>> {
        Some(self.during_all(states.iter().copied(), false)?.run)
    }

    /// What is possible while all of `states` are active, if they can be.
    pub(crate) fn while_all(&self, states: &[StateId]) -> Option<Point<T>> {
        self.during_all(states.iter().copied(), false)
    }

    fn plan(&self, graphs: &[Graph<'_>], id: TransitionId) -> Move<T::Effect> {
        let graph = self.graph;
        let entering = |id: TransitionId| {
            graph.entered[id].iter().flat_map(|&state| self.on_entry[state].iter().copied())
        };
        // The transitions of one microstep are all chosen before any of them acts.
        let others =
            graph.alongside(graph.source(id)).filter(|&other| graph.can_coincide(id, other));
        let beside = others
            .flat_map(|other| self.tracker.on_leaving(other).into_iter().chain(entering(other)));
        let own = self.tracker.on_leaving(id);

        let needs = graph.chart.guard(id).into_iter().flat_map(conjuncts).filter_map(|conjunct| {
            if let term::Kind::In(state) = conjunct.kind { Some(state) } else { None }
        });
        Move {
            disturbs: !own.is_empty() || entering(id).next().is_some(),
            leaving: beside.chain(own).collect(),
            needs: needs.filter(|&state| graph.are_coactive(state, graph.source(id))).collect(),
            needs_completion: needs_completion(graphs, graph, id),
        }
    }

    /// Adds what can follow from `entry`, and returns the leaves that have changed.
    fn follow(&mut self, entry: Entry) -> Vec<StateId> {
        let (graph, mut changed) = (self.graph, Vec::new());
        let Some(before) = self.before(entry) else { return changed };
        let departed = self.depart(entry, before.clone(), Step::Take);
        let entered = self.entered(entry).iter().filter(|&&state| graph.is_leaf(state));
        let mut outcomes: Vec<_> = entered.map(|&leaf| (leaf, departed.clone())).collect();
        if let Entry::By(id) = entry
            && self.moves[id].disturbs
        {
            let source = graph.source(id);
            for leaf in graph.leaves_beside(source).filter(|&leaf| !graph.exits(id, leaf)) {
                let Some(known) = &self.leaves[leaf] else { continue };
                let is_own = graph.document.contains(source, leaf);
                let step = if is_own { Step::Take } else { Step::Meanwhile };
                outcomes.push((leaf, self.depart(entry, before.and(known), step)));
            }
        }
        for (leaf, mut possible) in outcomes {
            self.arrive(entry, leaf, StateId::MAX, &mut possible);
            for effect in self.tracker.while_in(leaf) {
                self.tracker.apply(effect, Moment::Resting, &mut possible);
            }
            let has_changed = match &mut self.leaves[leaf] {
                Some(known) => known.include(possible),
                unreached => {
                    *unreached = Some(possible);
                    true
                }
            };
            if has_changed {
                changed.push(leaf);
            }
        }
        changed
    }

    fn entered(&self, entry: Entry) -> &'a BTreeSet<StateId> {
        match entry {
            Entry::Start => &self.graph.initial,
            Entry::By(id) => &self.graph.entered[id],
        }
    }

    /// What is possible while `state` is active, or while it is complete.
    fn during(&self, state: StateId, is_complete: bool) -> Option<Point<T>> {
        let document = self.graph.document;
        let children = document.children(state);
        match document.states[state].kind {
            Kind::Parallel => self.during_all(children, is_complete),
            Kind::Compound => children
                .filter(|&child| !is_complete || document.states[child].kind == Kind::Final)
                .filter_map(|child| self.during(child, false))
                .reduce(|mut all, possible| {
                    all.include(possible);
                    all
                }),
            Kind::Atomic | Kind::Final => self.leaves[state].clone(),
        }
    }

    fn during_all(
        &self,
        mut states: impl Iterator<Item = StateId>,
        is_complete: bool,
    ) -> Option<Point<T>> {
        let first = self.during(states.next()?, is_complete)?;
        states.try_fold(first, |all, state| Some(all.and(&self.during(state, is_complete)?)))
    }

    /// What is possible when `entry` is chosen, if it can be.
    fn before(&self, entry: Entry) -> Option<Point<T>> {
        let Entry::By(id) = entry else {
            let mut possible = Possible::start();
            self.tracker.start(&mut possible);
            return Some(possible);
        };
        let Move { needs, needs_completion, .. } = &self.moves[id];
        let own = self.during(self.graph.source(id), *needs_completion)?;
        needs.iter().try_fold(own, |all, &state| Some(all.and(&self.during(state, false)?)))
    }

    /// Takes `entry` as far as the first state that it enters.
    fn depart(
        &self,
        entry: Entry,
        mut possible: Point<T>,
        step: fn(TransitionId) -> Step<T::Note>,
    ) -> Point<T> {
        if let Entry::By(id) = entry {
            possible.advance(step(id));
            self.tracker.choose(id, &mut possible);
            for &effect in &self.moves[id].leaving {
                self.tracker.apply(effect, Moment::Leaving(id), &mut possible);
            }
        }
        possible
    }

    /// Enters the states before `until` that can be active with `focus`.
    fn arrive(&self, entry: Entry, focus: StateId, until: StateId, possible: &mut Point<T>) {
        let active = self.entered(entry).range(..until).filter(|&&state| {
            !self.on_entry[state].is_empty() && self.graph.are_coactive(state, focus)
        });
        for &effect in active.flat_map(|&state| &self.on_entry[state]) {
            self.tracker.apply(effect, Moment::Entering { entry, focus }, possible);
        }
    }
}
