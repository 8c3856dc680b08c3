//! A chart as it is now, indexed by the names that a lock file uses.

use std::collections::{BTreeSet, HashMap};

use crate::analysis::Graph;
use crate::analysis::calls::CallSite;
use crate::lower::blocks::{Instructions, Op};
use crate::lower::{ChartPlan, Plan};
use crate::parse::syntax::{Document, DocumentId, Either, Kind, ROOT, Send, StateId, TransitionId};
use crate::resolve::code::term::VariableId;
use crate::resolve::{Chart, EventId};
use crate::source::{Span, Text};

pub(super) struct Present<'a> {
    pub(super) id: DocumentId,
    pub(super) plan: &'a Plan<'a>,
    pub(super) own: &'a ChartPlan<'a>,
    pub(super) chart: &'a Chart,
    pub(super) document: &'a Document,
    pub(super) graph: &'a Graph<'a>,
    /// The states that a checkpoint can name, and the root.
    pub(super) stored: BTreeSet<StateId>,
    /// Every `<send>` of any chart that can reach this one.
    pub(super) incoming: Vec<Incoming<'a>>,
    /// For each event, the positions in `incoming` of those with a fixed name for it.
    senders: Vec<Vec<usize>>,
    /// By their names and their former names.
    states: HashMap<&'a str, StateId>,
    variables: HashMap<&'a str, VariableId>,
    /// For each event, the states that have a transition with its name.
    namers: Vec<BTreeSet<StateId>>,
}

#[derive(Clone, Copy)]
pub(super) struct Incoming<'a> {
    pub(super) sender: DocumentId,
    /// Its position among the sender's.
    pub(super) position: usize,
    pub(super) send: &'a Send,
}

/// What a block of executable content belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Entry(StateId),
    Exit(StateId),
    Initial(StateId),
    History(usize),
    Transition(TransitionId),
}

impl<'a> Present<'a> {
    pub(super) fn all(plan: &'a Plan<'a>) -> Vec<Self> {
        let mut charts: Vec<_> = (0..plan.charts.len()).map(|id| Self::new(id, plan)).collect();
        for (sender, own) in plan.charts.iter().enumerate() {
            for (position, send) in own.chart.document.sends.iter().enumerate() {
                for receiver in receivers(sender, send, plan) {
                    let Self { chart, incoming, senders, .. } = &mut charts[receiver];
                    if let Some(name) = send.fixed_event() {
                        senders[chart.events.resolve(name.as_str())].push(incoming.len());
                    }
                    incoming.push(Incoming { sender, position, send });
                }
            }
        }
        charts
    }

    fn new(id: DocumentId, plan: &'a Plan<'a>) -> Self {
        let own = &plan.charts[id];
        let (chart, document, graph) = (own.chart, &own.chart.document, own.graph);
        let former = |(position, names): (usize, &'a Vec<Text>)| {
            names.iter().map(move |name| (name.as_str(), position))
        };
        let states = document.states.iter().map(|state| &state.was).enumerate().flat_map(former);
        let variables = document.data.iter().map(|data| &data.was).enumerate().flat_map(former);
        let variable_names = chart.variables.iter().map(|variable| &*variable.name);

        let mut namers = vec![BTreeSet::new(); chart.events.all.len()];
        for (transition, descriptors) in document.transitions.iter().zip(&chart.events.descriptors)
        {
            for descriptor in
                descriptors.iter().filter(|descriptor| descriptor.text.as_str() != "*")
            {
                namers[descriptor.events.start].insert(transition.source);
            }
        }
        // Content or an extension stops a microstep midway, and history remembers states that were only passed through.
        let can_stop_anywhere =
            own.calls.iter().any(CallSite::blocks) || !document.histories.is_empty();
        let is_stored = |&state: &StateId| {
            state == ROOT || can_stop_anywhere || graph.immediate_exit(state).is_none()
        };
        Self {
            id,
            plan,
            own,
            chart,
            document,
            graph,
            stored: (0..document.states.len()).filter(is_stored).collect(),
            incoming: Vec::new(),
            senders: vec![Vec::new(); chart.events.all.len()],
            states: states.chain(chart.states.ids.iter().map(String::as_str).zip(0..)).collect(),
            variables: variables.chain(variable_names.zip(0..)).collect(),
            namers,
        }
    }

    pub(super) fn state(&self, name: &str) -> Option<StateId> {
        self.states.get(name).copied()
    }

    /// Those of these states that the chart still has.
    pub(super) fn states(&self, names: &[String]) -> BTreeSet<StateId> {
        names.iter().filter_map(|name| self.state(name)).collect()
    }

    pub(super) fn variable(&self, name: &str) -> Option<VariableId> {
        self.variables.get(name).copied()
    }

    /// `name`, or the present name of the variable that it once meant.
    pub(super) fn renamed<'n>(&'n self, name: &'n str) -> &'n str {
        self.variable(name).map_or(name, |variable| &self.chart.variables[variable].name)
    }

    pub(super) fn name(&self, state: StateId) -> String {
        self.graph.id(state).to_owned()
    }

    pub(super) fn names(&self, states: impl IntoIterator<Item = StateId>) -> Vec<String> {
        states.into_iter().map(|state| self.name(state)).collect()
    }

    pub(super) fn span(&self, state: StateId) -> Span {
        let node = &self.document.states[state];
        node.id.as_ref().map_or(node.span, Text::span)
    }

    /// Whether a conversation can be in `state` with nothing left to do.
    pub(super) fn is_resting(&self, state: StateId) -> bool {
        state == ROOT
            || (!self.graph.is_top_level_final(state) && self.graph.immediate_exit(state).is_none())
    }

    pub(super) fn sends_of(&self, event: EventId) -> impl Iterator<Item = &Incoming<'a>> {
        self.senders[event].iter().map(|&position| &self.incoming[position])
    }

    /// The states with a transition on `event`. As in the runtime, `*` does not count.
    pub(super) fn takers(&self, event: &str) -> BTreeSet<StateId> {
        self.chart.events.matching(event).flat_map(|id| &self.namers[id]).copied().collect()
    }

    pub(super) fn has_taker(&self, event: &str) -> bool {
        self.chart.events.matching(event).any(|id| !self.namers[id].is_empty())
    }

    /// Those takers of `event` that can be active together with `state`.
    pub(super) fn takers_beside(
        &self,
        event: &str,
        state: StateId,
    ) -> impl Iterator<Item = StateId> {
        self.chart.events.matching(event).flat_map(move |id| self.coactive(&self.namers[id], state))
    }

    /// Whether `state` or one above it has a transition on `event`.
    pub(super) fn takes(&self, state: StateId, event: &str) -> bool {
        self.chart
            .events
            .matching(event)
            .any(|id| self.graph.lineage(state).any(|above| self.namers[id].contains(&above)))
    }

    /// The outermost `<parallel>` around `state`, or else `state`. Only what is above or inside that can be active with it.
    pub(super) fn surroundings(&self, state: StateId) -> StateId {
        let is_parallel = |&above: &StateId| self.document.states[above].kind == Kind::Parallel;
        self.document.ancestors(state).filter(is_parallel).last().unwrap_or(state)
    }

    /// Those of `states` that can be active together with `state`.
    pub(super) fn coactive(
        &self,
        states: &BTreeSet<StateId>,
        state: StateId,
    ) -> impl Iterator<Item = StateId> {
        let top = self.surroundings(state);
        let inside = states.range(top..self.document.states[top].end).copied();
        let above = self.document.ancestors(top).filter(|above| states.contains(above));
        above.chain(inside.filter(move |&other| self.graph.are_coactive(state, other)))
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = (Owner, &'a Instructions<'a>)> + use<'a> {
        blocks(self.own)
    }

    pub(super) fn instructions(&self) -> impl Iterator<Item = (Owner, Span, &'a Op<'a>)> + use<'a> {
        instructions(self.own)
    }

    /// The `done.state` events that entering `state` can raise, innermost first.
    pub(super) fn completions(&self, state: StateId) -> Vec<String> {
        let states = &self.document.states;
        if states[state].kind != Kind::Final || self.graph.is_top_level_final(state) {
            return Vec::new();
        }
        let parent = states[state].parent;
        let above =
            self.document.ancestors(parent).take_while(|&up| states[up].kind == Kind::Parallel);
        [parent]
            .into_iter()
            .chain(above)
            .map(|done| format!("done.state.{}", self.graph.id(done)))
            .collect()
    }

    pub(super) fn holder(&self, owner: Owner) -> StateId {
        match owner {
            Owner::Entry(state) | Owner::Exit(state) | Owner::Initial(state) => state,
            Owner::History(id) => self.document.histories[id].parent,
            Owner::Transition(id) => self.graph.source(id),
        }
    }
}

fn blocks<'a>(chart: &'a ChartPlan<'a>) -> impl Iterator<Item = (Owner, &'a Instructions<'a>)> {
    let tables = &chart.tables;
    let of_states = tables.states.iter().enumerate().flat_map(|(state, row)| {
        [
            (Owner::Entry(state), &row.on_entry),
            (Owner::Initial(state), &row.initial_actions),
            (Owner::Exit(state), &row.on_exit),
        ]
    });
    let (histories, transitions) = (tables.histories.iter(), tables.transitions.iter());
    of_states
        .chain(histories.enumerate().map(|(id, row)| (Owner::History(id), &row.default_actions)))
        .chain(transitions.enumerate().map(|(id, row)| (Owner::Transition(id), &row.actions)))
}

/// Every instruction, with what its block belongs to.
pub(super) fn instructions<'a>(
    chart: &'a ChartPlan<'a>,
) -> impl Iterator<Item = (Owner, Span, &'a Op<'a>)> {
    blocks(chart).flat_map(|(owner, block)| block.iter().map(move |(span, op)| (owner, *span, op)))
}

/// The charts that a `<send>` of the chart `sender` can reach.
fn receivers(sender: DocumentId, send: &Send, plan: &Plan<'_>) -> BTreeSet<DocumentId> {
    let mut receivers = BTreeSet::from_iter(send.may_reach_own_chart().then_some(sender));
    if !send.may_reach_other_charts() {
        return receivers;
    }
    // A session's id, or a target that is computed, can be that of the parent or of any child.
    let named = match &send.target {
        Some(Either::Fixed(target)) if !send.may_reach_own_chart() => Some(target.as_str()),
        _ => None,
    };
    if named.is_none_or(|target| target == "#_parent") {
        receivers.extend(plan.calls.starting(sender).map(|call| call.chart));
    }
    let is_addressed = |call: &&CallSite<'_>| {
        named.is_none_or(|target| {
            call.id.is_some_and(|id| target.strip_prefix("#_") == Some(id.as_str()))
        })
    };
    receivers
        .extend(plan.charts[sender].calls.iter().filter(is_addressed).flat_map(CallSite::children));
    receivers
}
