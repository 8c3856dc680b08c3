//! What may be true of a run while each atomic state is active.
//!
//! Configurations are exponentially many, so this keeps facts for each leaf instead. Every transition
//! that can be taken beside a leaf may affect it, at any time and in any order. Each leaf's facts
//! thus hold all that is possible while it is active, and a fact is possible in a `<parallel>` only if
//! every region finds it so. Facts only grow and their trails only shrink, so it ends in polynomial time.

use std::collections::{BTreeMap, VecDeque};

use super::completion::needs_completion;
use super::rule::{Grant, Rule};
use super::trail::{Note, Trail};
use super::writes::CoveredWrite;
use crate::check::Graph;
use crate::parse::syntax::{DocumentId, Kind, ROOT, Site, StateId, TransitionId};
use crate::resolve::code::term::{self, Term};
use crate::source::Span;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact {
    Reached,
    /// Some state has waited for the approval.
    Waited,
    /// A covered variable was written after that.
    Stale,
    Unpermitted,
    /// One of this group of invocations has run on the present permit.
    Called(usize),
}

/// The facts that may hold, each with a shortest run that makes it so.
#[derive(Clone, Default)]
struct Possible(BTreeMap<Fact, Trail>);

/// What the flow keeps track of. The default finds only what is reachable.
#[derive(Clone, Copy, Default)]
pub(super) struct Scenario<'a> {
    pub(super) rule: Option<&'a Rule<'a>>,
    pub(super) writes: &'a [CoveredWrite],
    /// Groups of invocations that count as one.
    pub(super) calls: &'a [Vec<usize>],
    /// An `<invoke>` that can start this chart more than once.
    pub(super) restarted: Option<Span>,
}

#[derive(Clone, Copy)]
pub(super) enum Entry {
    Start,
    By(TransitionId),
}

/// Something that entering a state or taking a transition does, and that can only harm.
#[derive(Clone, Copy)]
enum Effect<'a> {
    Write(&'a CoveredWrite),
    Wait(StateId),
    Spend(StateId),
    Call { group: usize, invoke: usize },
}

struct Move<'a> {
    grant: Option<Grant>,
    /// From its selection up to its first entry.
    leaving: Vec<Effect<'a>>,
    /// Whether it matters to the leaves that it does not exit.
    disturbs: bool,
    /// The states that its guard needs to be active.
    needs: Vec<StateId>,
    needs_completion: bool,
}

pub(super) struct Flow<'a> {
    graph: &'a Graph<'a>,
    scenario: Scenario<'a>,
    on_entry: Vec<Vec<Effect<'a>>>,
    moves: Vec<Move<'a>>,
    leaves: Vec<Possible>,
}

impl<'a> Flow<'a> {
    pub(super) fn solve(graphs: &'a [Graph<'a>], id: DocumentId, scenario: Scenario<'a>) -> Self {
        let graph = &graphs[id];
        let (states, transitions) = (graph.document.states.len(), graph.document.transitions.len());
        let on_entry = (0..states).map(|state| scenario.on_entry(graph, state)).collect();
        let mut flow = Self {
            graph,
            scenario,
            on_entry,
            moves: Vec::new(),
            leaves: vec![Possible::default(); states],
        };
        flow.moves = (0..transitions).map(|id| flow.plan(graphs, id)).collect();

        let mut pending = VecDeque::from([Entry::Start]);
        let mut is_pending = vec![false; transitions];
        while let Some(entry) = pending.pop_front() {
            if let Entry::By(id) = entry {
                is_pending[id] = false;
            }
            for leaf in flow.follow(entry) {
                let woken = graph
                    .alongside(leaf)
                    .filter(|&id| !std::mem::replace(&mut is_pending[id], true));
                pending.extend(woken.map(Entry::By));
            }
        }
        flow
    }

    /// Each way into `state` at which `fact` may hold, with a shortest run.
    pub(super) fn on_entering(
        &self,
        state: StateId,
        fact: Fact,
    ) -> impl Iterator<Item = (Entry, Trail)> {
        let start = self.graph.initial.contains(&state).then_some(Entry::Start);
        start
            .into_iter()
            .chain(self.graph.entering[state].iter().copied().map(Entry::By))
            .filter_map(move |entry| {
                let mut possible = self.depart(entry, self.before(entry)?, Note::Take);
                self.arrive(entry, state, state, &mut possible);
                Some((entry, possible.0.remove(&fact)?))
            })
    }

    pub(super) fn may_hold(&self, leaf: StateId, fact: Fact) -> bool {
        self.leaves[leaf].0.contains_key(&fact)
    }

    /// A run to each of `states`, if all can be reached. It is the longest of the shortest.
    pub(super) fn while_active(&self, states: &[StateId]) -> Option<Trail> {
        states
            .iter()
            .map(|&state| self.during(state, false))
            .reduce(|one, other| one.and(&other))?
            .0
            .remove(&Fact::Reached)
    }

    fn plan(&self, graphs: &[Graph<'_>], id: TransitionId) -> Move<'a> {
        let graph = self.graph;
        let leaving = |id: TransitionId| {
            let runs = move |write: &&CoveredWrite| match write.site {
                Site::Exit(state) => graph.exits(id, state),
                site => site == Site::Transition(id),
            };
            self.scenario.writes.iter().filter(runs).map(Effect::Write)
        };
        let entering = |id: TransitionId| {
            graph.entered[id].iter().flat_map(|&state| self.on_entry[state].iter().copied())
        };
        // The transitions of one microstep are all chosen before any of them acts.
        let others =
            graph.alongside(graph.source(id)).filter(|&other| graph.can_coincide(id, other));
        let beside = others.flat_map(|other| leaving(other).chain(entering(other)));

        let guard = graph.document.transitions[id].cond.map(|cond| &graph.chart.code[cond].term);
        let needs = guard
            .into_iter()
            .flat_map(Term::conjuncts)
            .filter_map(|it| if let term::Kind::In(state) = it.kind { Some(state) } else { None });
        Move {
            grant: self.scenario.rule.and_then(|rule| rule.grant(id)),
            leaving: beside.chain(leaving(id)).collect(),
            disturbs: leaving(id).chain(entering(id)).next().is_some(),
            needs: needs.filter(|&state| graph.are_coactive(state, graph.source(id))).collect(),
            needs_completion: needs_completion(graphs, graph, id),
        }
    }

    /// Adds what can follow from `entry`, and gives the leaves that have changed.
    fn follow(&mut self, entry: Entry) -> Vec<StateId> {
        let (graph, mut changed) = (self.graph, Vec::new());
        let Some(before) = self.before(entry) else { return changed };
        let departed = self.depart(entry, before.clone(), Note::Take);
        let mut outcomes: Vec<_> = self
            .entered(entry)
            .filter(|&state| graph.is_leaf(state))
            .map(|leaf| (leaf, departed.clone()))
            .collect();
        if let Entry::By(id) = entry
            && self.moves[id].disturbs
        {
            let source = graph.source(id);
            for leaf in graph
                .leaves(ROOT)
                .filter(|&leaf| graph.are_coactive(leaf, source) && !graph.exits(id, leaf))
            {
                let note = if graph.document.contains(source, leaf) {
                    Note::Take
                } else {
                    Note::Meanwhile
                };
                outcomes.push((leaf, self.depart(entry, before.and(&self.leaves[leaf]), note)));
            }
        }
        for (leaf, mut possible) in outcomes {
            self.arrive(entry, leaf, StateId::MAX, &mut possible);
            // `<finalize>` and `idlocation` write at any time while their state is active.
            for write in self
                .scenario
                .writes
                .iter()
                .filter(|it| matches!(it.site, Site::Invoke(_) | Site::Finalize(_)))
            {
                if graph.are_coactive(graph.document.holder(write.site), leaf) {
                    possible.apply(Effect::Write(write), false);
                }
            }
            if self.leaves[leaf].include(possible) {
                changed.push(leaf);
            }
        }
        changed
    }

    fn entered(&self, entry: Entry) -> impl Iterator<Item = StateId> + use<'a> {
        match entry {
            Entry::Start => self.graph.initial.iter().copied(),
            Entry::By(id) => self.graph.entered[id].iter().copied(),
        }
    }

    /// What is possible while `state` is active, or while it is complete.
    fn during(&self, state: StateId, is_complete: bool) -> Possible {
        let document = self.graph.document;
        let children = document.children(state);
        match document.states[state].kind {
            Kind::Parallel => children
                .map(|child| self.during(child, is_complete))
                .reduce(|one, other| one.and(&other))
                .unwrap_or_default(),
            Kind::Compound => children
                .filter(|&child| !is_complete || document.states[child].kind == Kind::Final)
                .fold(Possible::default(), |mut all, child| {
                    all.include(self.during(child, false));
                    all
                }),
            Kind::Atomic | Kind::Final => self.leaves[state].clone(),
        }
    }

    /// What is possible when `entry` is chosen, if it can be.
    fn before(&self, entry: Entry) -> Option<Possible> {
        let Entry::By(id) = entry else {
            let mut possible = Possible(
                [Fact::Reached, Fact::Unpermitted].map(|fact| (fact, Trail::start())).into(),
            );
            if let Some(invoke) = self.scenario.restarted {
                possible.derive(Fact::Stale, Fact::Reached, Note::Restart(invoke));
            }
            return Some(possible);
        };
        let own = self.during(self.graph.source(id), self.moves[id].needs_completion);
        let possible = self.moves[id]
            .needs
            .iter()
            .fold(own, |possible, &state| possible.and(&self.during(state, false)));
        possible.0.contains_key(&Fact::Reached).then_some(possible)
    }

    fn depart(
        &self,
        entry: Entry,
        mut possible: Possible,
        note: fn(TransitionId) -> Note,
    ) -> Possible {
        let Entry::By(id) = entry else { return possible };
        possible.0.values_mut().for_each(|trail| *trail = trail.then(note(id)));
        if let Some(grant) = self.moves[id].grant {
            possible.0.remove(&Fact::Unpermitted);
            if grant == Grant::Approval {
                possible.derive(Fact::Unpermitted, Fact::Stale, Note::Stale(id));
            }
            possible
                .0
                .entry(Fact::Reached)
                .and_modify(|trail| *trail = trail.then(Note::Grant(id)));
        }
        self.moves[id]
            .leaving
            .iter()
            .for_each(|&effect| possible.apply(effect, self.is_approval(entry)));
        possible
    }

    /// Enters the states before `until` that can be active with `focus`.
    fn arrive(&self, entry: Entry, focus: StateId, until: StateId, possible: &mut Possible) {
        let active = self.entered(entry).filter(|&state| {
            state < until
                && !self.on_entry[state].is_empty()
                && self.graph.are_coactive(state, focus)
        });
        for &effect in active.flat_map(|state| &self.on_entry[state]) {
            // Other states only may be entered, so only an ancestor's entry can be relied on.
            if matches!(effect, Effect::Spend(state) if self.graph.document.contains(state, focus))
            {
                possible.0.retain(|fact, _| !matches!(fact, Fact::Called(_)));
            }
            possible.apply(effect, self.is_approval(entry));
        }
    }

    fn is_approval(&self, entry: Entry) -> bool {
        matches!(entry, Entry::By(id) if self.scenario.rule.is_some_and(|rule| rule.is_approval(id)))
    }
}

impl<'a> Scenario<'a> {
    fn on_entry(self, graph: &Graph<'_>, state: StateId) -> Vec<Effect<'a>> {
        let spend =
            self.rule.is_some_and(|rule| rule.guarded == state).then_some(Effect::Spend(state));
        let wait =
            self.rule.is_some_and(|rule| rule.waits_in(state)).then_some(Effect::Wait(state));
        // While its entry waits for a model or an extension, a state is active and an approval can be queued.
        let blocks = graph
            .document
            .generates
            .iter()
            .any(|it| it.site == Site::Entry(state) && it.location.is_some())
            || graph.document.calls.iter().any(|it| it.site == Site::Entry(state));
        let writes =
            self.writes.iter().filter(|write| write.site == Site::Entry(state)).map(Effect::Write);
        let calls = self
            .calls
            .iter()
            .enumerate()
            .flat_map(|(group, invokes)| invokes.iter().map(move |&invoke| (group, invoke)));
        let calls = calls
            .filter(|(_, invoke)| graph.document.invokes[*invoke].state == state)
            .map(|(group, invoke)| Effect::Call { group, invoke });
        spend
            .into_iter()
            .chain(wait.filter(|_| blocks))
            .chain(writes)
            .chain(wait)
            .chain(calls)
            .collect()
    }
}

impl Possible {
    /// Notes that `fact` may hold, and says whether that is news or a shorter way to it.
    fn add(&mut self, fact: Fact, trail: Trail) -> bool {
        let is_better = self.0.get(&fact).is_none_or(|known| trail.length() < known.length());
        if is_better {
            self.0.insert(fact, trail);
        }
        is_better
    }

    fn include(&mut self, other: Self) -> bool {
        other.0.into_iter().fold(false, |changed, (fact, trail)| self.add(fact, trail) | changed)
    }

    fn derive(&mut self, fact: Fact, from: Fact, note: Note) {
        if let Some(trail) = self.0.get(&from).map(|trail| trail.then(note)) {
            self.add(fact, trail);
        }
    }

    /// The facts that both allow, each by the longer run, since both must have happened.
    fn and(&self, other: &Self) -> Self {
        let longer = |(fact, own): (&Fact, &Trail)| {
            Some((
                *fact,
                std::cmp::max_by_key(other.0.get(fact)?, own, |trail| trail.length()).clone(),
            ))
        };
        Self(self.0.iter().filter_map(longer).collect())
    }

    /// `on_approval` if the current event is the approving one.
    fn apply(&mut self, effect: Effect<'_>, on_approval: bool) {
        match effect {
            Effect::Write(write) => {
                let note = Note::Write(write.span, write.variable);
                self.derive(Fact::Stale, Fact::Waited, note);
                if !(on_approval && write.copies_payload) {
                    self.derive(Fact::Unpermitted, Fact::Reached, note);
                }
            }
            Effect::Wait(state) => self.derive(Fact::Waited, Fact::Reached, Note::Wait(state)),
            Effect::Spend(state) => {
                self.derive(Fact::Unpermitted, Fact::Reached, Note::Spend(state))
            }
            Effect::Call { group, invoke } => {
                self.derive(Fact::Called(group), Fact::Reached, Note::Call(invoke))
            }
        }
    }
}
