//! Which states can be active together, and what each transition can leave and enter.

use std::collections::BTreeSet;

use crate::parse::event_names::is_error;
use crate::parse::syntax::{Block, Document, Kind, ROOT, Site, StateId, TransitionId};
use crate::resolve::{Chart, States};

pub(crate) struct Graph<'a> {
    pub(crate) chart: &'a Chart,
    pub(crate) document: &'a Document,
    domains: Vec<Option<StateId>>,
    /// The states that the chart can start in.
    pub(crate) initial: BTreeSet<StateId>,
    /// For each transition, the states that it can enter.
    pub(crate) entered: Vec<BTreeSet<StateId>>,
    /// For each state, the transitions that can enter it.
    pub(crate) entering: Vec<Vec<TransitionId>>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(chart: &'a Chart) -> Self {
        let Chart { document, states, .. } = chart;
        let domains: Vec<_> =
            (0..document.transitions.len()).map(|id| states.domain(document, id)).collect();
        let entered = domains.iter().zip(&states.targets).map(|(domain, targets)| {
            domain.map(|domain| states.may_enter(document, domain, targets)).unwrap_or_default()
        });
        let entered: Vec<_> = entered.collect();
        let mut entering = vec![Vec::new(); document.states.len()];
        for (id, states) in entered.iter().enumerate() {
            for &state in states {
                entering[state].push(id);
            }
        }
        let initial = states.may_enter(document, ROOT, &states.initial[ROOT]);
        Self { chart, document, domains, initial, entered, entering }
    }

    pub(crate) fn id(&self, state: StateId) -> &'a str {
        &self.chart.states.ids[state]
    }

    pub(crate) fn source(&self, transition: TransitionId) -> StateId {
        self.document.transitions[transition].source
    }

    pub(crate) fn is_leaf(&self, state: StateId) -> bool {
        state != ROOT && self.document.states[state].end == state + 1
    }

    pub(crate) fn is_top_level_final(&self, state: StateId) -> bool {
        self.document.states[state].kind == Kind::Final
            && self.document.states[state].parent == ROOT
    }

    /// The atomic and final states that are `state` or lie inside it.
    pub(crate) fn leaves(&self, state: StateId) -> impl Iterator<Item = StateId> {
        (state..self.document.states[state].end).filter(|&state| self.is_leaf(state))
    }

    /// `state` and its ancestors.
    pub(crate) fn lineage(&self, state: StateId) -> impl Iterator<Item = StateId> + use<'a> {
        std::iter::once(state).chain(self.document.ancestors(state))
    }

    /// The transitions of `state` and its ancestors, in the order that they are tried.
    pub(crate) fn chain(&self, state: StateId) -> impl Iterator<Item = TransitionId> + use<'a> {
        let document = self.document;
        self.lineage(state).flat_map(|state| document.states[state].transitions.iter().copied())
    }

    /// Whether `state` is a `<parallel>` or lies inside one.
    pub(crate) fn is_in_parallel(&self, state: StateId) -> bool {
        self.lineage(state).any(|state| self.document.states[state].kind == Kind::Parallel)
    }

    /// Whether two states can be active at once.
    pub(crate) fn are_coactive(&self, one: StateId, other: StateId) -> bool {
        let common = self
            .lineage(one)
            .find(|&ancestor| self.document.contains(ancestor, other))
            .unwrap_or(ROOT);
        common == one || common == other || self.document.states[common].kind == Kind::Parallel
    }

    /// The states that can be active together with `state`, itself included.
    pub(crate) fn coactive(&self, state: StateId) -> impl Iterator<Item = StateId> + use<'a> {
        let states = &self.document.states;
        let beside = self.lineage(state).filter(|&child| child != ROOT).flat_map(|child| {
            let parent = states[child].parent;
            match states[parent].kind {
                Kind::Parallel => (parent..child).chain(states[child].end..states[parent].end),
                _ => (parent..parent + 1).chain(0..0),
            }
        });
        (state..states[state].end).chain(beside)
    }

    /// The atomic and final states that can be active together with `state`.
    pub(crate) fn leaves_beside(&self, state: StateId) -> impl Iterator<Item = StateId> {
        self.coactive(state).filter(|&other| self.is_leaf(other))
    }

    /// The transitions that can be taken while `state` is active, in document order.
    pub(crate) fn alongside(&self, state: StateId) -> impl Iterator<Item = TransitionId> + use<> {
        let states = &self.document.states;
        let mut ids: Vec<_> = self
            .coactive(state)
            .flat_map(|other| states[other].transitions.iter().copied())
            .collect();
        ids.sort_unstable();
        ids.into_iter()
    }

    /// The atomic states from which a run may come to take one of `transitions`, by those that `may_take` picks.
    pub(crate) fn leading_to(
        &self,
        mut transitions: Vec<TransitionId>,
        may_take: impl Fn(TransitionId) -> bool,
    ) -> BTreeSet<StateId> {
        let (mut leaves, mut sources) = (BTreeSet::new(), BTreeSet::new());
        while let Some(id) = transitions.pop() {
            if may_take(id) && sources.insert(self.source(id)) {
                let found = self.leaves_beside(self.source(id)).filter(|&leaf| leaves.insert(leaf));
                transitions.extend(found.flat_map(|leaf| &self.entering[leaf]));
            }
        }
        leaves
    }

    /// The atomic states that a run may come to after one of `transitions`.
    pub(crate) fn following(&self, mut transitions: Vec<TransitionId>) -> BTreeSet<StateId> {
        let (mut leaves, mut seen) = (BTreeSet::new(), BTreeSet::new());
        while let Some(id) = transitions.pop() {
            let entered = self.entered[id].iter().filter(|&&state| self.is_leaf(state));
            for &leaf in entered.filter(|&&leaf| leaves.insert(leaf)) {
                transitions.extend(self.alongside(leaf).filter(|&next| seen.insert(next)));
            }
        }
        leaves
    }

    /// Whether `transition` leaves `state`, if that is active.
    pub(crate) fn exits(&self, transition: TransitionId, state: StateId) -> bool {
        self.domains[transition]
            .is_some_and(|domain| domain != state && self.document.contains(domain, state))
            && self.are_coactive(state, self.source(transition))
    }

    /// The transitions that can leave a tool's state while its call runs. Its result then comes in any state.
    pub(crate) fn interruptions(&self, tool: usize) -> impl Iterator<Item = TransitionId> {
        let (tools, transitions) = (&self.document.tools, &self.document.transitions);
        let tool = &tools[tool];
        // Two calls that change something never run together.
        let can_overlap = |id: usize| {
            tool.is_readonly || transitions[id].tool.is_none_or(|own| tools[own].is_readonly)
        };
        self.alongside(tool.state).filter(move |&id| self.exits(id, tool.state) && can_overlap(id))
    }

    /// Whether `transition` names an error among its events.
    pub(crate) fn takes_errors(&self, transition: TransitionId) -> bool {
        self.document.transitions[transition].events.iter().any(|name| is_error(name.as_str()))
    }

    /// The transitions of the states inside `state`, and then its [`chain`](Self::chain).
    pub(crate) fn inside_and_above(&self, state: StateId) -> impl Iterator<Item = TransitionId> {
        let states = &self.document.states;
        let inside = states[state + 1..states[state].end].iter().flat_map(|own| &own.transitions);
        inside.copied().chain(self.chain(state))
    }

    /// The transitions in, of and above `state` that leave it.
    pub(crate) fn leaving(&self, state: StateId) -> impl Iterator<Item = TransitionId> {
        self.inside_and_above(state).filter(move |&id| self.exits(id, state))
    }

    /// The sites whose content runs, in order, when a transition is taken from `leaf`.
    pub(crate) fn sites(&self, leaf: StateId, id: TransitionId) -> impl Iterator<Item = Site> {
        let exited = self.lineage(leaf).take_while(move |&state| self.exits(id, state));
        let entered = self.entered[id].iter().copied().map(Site::Entry);
        exited.map(Site::Exit).chain([Site::Transition(id)]).chain(entered)
    }

    /// The blocks that are sure to start when `transition` is taken, in the order that they do.
    pub(crate) fn sure_blocks(&self, transition: TransitionId) -> impl Iterator<Item = &'a Block> {
        let (document, targets) = (self.document, &self.chart.states.targets[transition]);
        let left = self
            .lineage(self.source(transition))
            .filter(move |&state| self.exits(transition, state));
        let entered =
            self.domains[transition].map(|domain| States::path(document, domain, targets));
        (left.flat_map(|state| &document.states[state].on_exit))
            .chain([&document.transitions[transition].actions])
            .chain(entered.into_iter().flatten().flat_map(|state| &document.states[state].on_entry))
    }

    /// If `state` is always left as soon as it is entered, a transition with no event or guard that leaves it.
    pub(crate) fn immediate_exit(&self, state: StateId) -> Option<TransitionId> {
        let transitions = &self.document.transitions;
        let exit_from = |leaf| {
            self.chain(leaf)
                .find(|&id| transitions[id].events.is_empty() && transitions[id].cond.is_none())
                .filter(|&id| self.exits(id, state))
        };
        self.leaves(state).map(exit_from).reduce(|first, next| next.and(first))?
    }

    /// Whether one microstep can take both of two transitions.
    pub(crate) fn can_coincide(&self, one: TransitionId, other: TransitionId) -> bool {
        let (document, descriptors) = (self.document, &self.chart.events.descriptors);
        let share_trigger = (descriptors[one].is_empty() && descriptors[other].is_empty())
            || descriptors[one].iter().any(|one| {
                descriptors[other].iter().any(|other| {
                    one.events.start < other.events.end && other.events.start < one.events.end
                })
            });
        let conflict = self.domains[one].zip(self.domains[other]).is_some_and(|(one, other)| {
            document.contains(one, other) || document.contains(other, one)
        });
        let (outer, inner) =
            (self.source(one).min(self.source(other)), self.source(one).max(self.source(other)));
        // An ancestor's transition is chosen beside its descendant's only through another region.
        let has_regions = || {
            (outer..document.states[outer].end)
                .any(|state| document.states[state].kind == Kind::Parallel)
        };
        // Each region evaluates a state's guards again, and a script guard may answer differently each time.
        let has_fickle_guard = || {
            let mut guards = document.states[outer]
                .transitions
                .iter()
                .filter_map(|&id| document.transitions[id].cond);
            guards.any(|cond| self.chart.code[cond].needs_script.is_some())
        };
        // A tool's content runs beside whatever else takes its result, even once its state has been left.
        let has_one_tool =
            document.transitions[one].tool.is_some() != document.transitions[other].tool.is_some();
        share_trigger
            && one != other
            && (has_one_tool
                || (!conflict
                    && (outer != inner || has_fickle_guard())
                    && self.are_coactive(outer, inner)
                    && (!document.contains(outer, inner) || has_regions())))
    }
}
