//! Who can send each event to each chart of a family, and which transitions wait for it.

mod branches;
mod content;
mod counters;
mod endings;
mod gaps;
mod layout;
mod pending;
mod sample;
mod senders;
mod waits;

use std::collections::{BTreeSet, HashMap};

pub(crate) use self::content::{Content, Dispatch, DispatchId};
pub(crate) use self::gaps::{Coverage, Gap};
pub(crate) use self::layout::{ByState, Layout};
use self::senders::Senders;
pub(crate) use self::senders::{MACHINE_ERRORS, Sender};
pub(crate) use self::waits::{Reception, Wait};
use super::calls::{CallSite, Callee};
use super::{Analysis, Candidate, Facts, Graph, Reader};
use crate::parse::syntax::{
    Action, ActionKind, DocumentId, Either, ROOT, Site, StateId, TransitionId,
};
use crate::resolve::EventId;

/// The chart that the host runs.
pub(crate) const ROOT_CHART: DocumentId = 0;

/// How many transitions one search through a chart tries, which keeps the checks linear.
pub(crate) const MAX_STEPS: usize = 200;

/// A position among the calls of one chart.
pub(crate) type CallId = usize;

/// The traffic of each chart, by its position.
pub(crate) struct Family<'a> {
    pub(crate) charts: Vec<Traffic<'a>>,
}

/// The events of one chart.
pub(crate) struct Traffic<'a> {
    pub(crate) id: DocumentId,
    pub(crate) graph: &'a Graph<'a>,
    pub(crate) facts: &'a Facts,
    pub(crate) calls: &'a [CallSite<'a>],
    pub(crate) layout: Layout<'a>,
    pub(crate) content: Content<'a>,
    /// The calls that can start this chart.
    pub(crate) invokers: Vec<(DocumentId, CallId)>,
    /// The children that `autoforward` passes its events to.
    pub(crate) forwards_to: BTreeSet<DocumentId>,
    pub(crate) senders: Senders,
    /// The transitions that need no event.
    pub(crate) eventless: ByState<TransitionId>,
    reader: Reader<'a>,
    /// The calls that start a child, by their ids.
    children: HashMap<&'a str, CallId>,
    /// For each event, the transitions that name it.
    takers: Vec<ByState<TransitionId>>,
    transitions: ByState<TransitionId>,
    calls_by_state: ByState<CallId>,
    /// The calls whose `<finalize>` can move the chart on.
    finalizers: ByState<CallId>,
}

/// How a dispatch gets to a chart.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    Own,
    /// Through this call of the receiver's.
    ToParent(CallId),
    /// Through this call of the sender's.
    ToChild(CallId),
}

impl<'a> Family<'a> {
    pub(crate) fn of(analysis: &'a Analysis<'a>) -> Self {
        let mut charts: Vec<_> =
            (0..analysis.charts.len()).map(|id| Traffic::new(id, analysis)).collect();
        for parent in 0..charts.len() {
            for (position, call) in charts[parent].calls.iter().enumerate() {
                for &child in call.children() {
                    charts[child].invokers.push((parent, position));
                }
            }
        }
        let mut family = Self { charts };
        for (id, senders) in senders::find(&family).into_iter().enumerate() {
            family.charts[id].senders = senders;
        }
        family
    }

    /// The charts that can run: the root, and those that a reachable state of one of them invokes.
    pub(crate) fn running(&self) -> impl Iterator<Item = &Traffic<'a>> {
        let started = closure(ROOT_CHART, |parent| {
            let Traffic { calls, layout, .. } = &self.charts[parent];
            calls
                .iter()
                .filter(|call| layout.reached[call.state])
                .flat_map(CallSite::children)
                .copied()
        });
        started.into_iter().map(|id| &self.charts[id])
    }

    /// Whether an invocation can end with a `done.invoke` event.
    pub(crate) fn can_finish(&self, call: &CallSite<'_>) -> bool {
        let ends = |&child: &DocumentId| self.charts[child].layout.completion[ROOT].is_some();
        call.children().is_empty() || call.children().iter().any(ends)
    }

    /// `chart` and those whose events `autoforward` passes down to it.
    pub(crate) fn upstream(&self, chart: DocumentId) -> BTreeSet<DocumentId> {
        closure(chart, |child| {
            let invokers = self.charts[child].invokers.iter();
            invokers
                .filter(|&&(parent, call)| self.charts[parent].calls[call].forwards())
                .map(|&(parent, _)| parent)
        })
    }

    /// `chart` and those that `autoforward` passes its events down to.
    pub(crate) fn downstream(&self, chart: DocumentId) -> BTreeSet<DocumentId> {
        closure(chart, |parent| self.charts[parent].forwards_to.iter().copied())
    }
}

fn closure<I: Iterator<Item = DocumentId>>(
    start: DocumentId,
    next: impl Fn(DocumentId) -> I,
) -> BTreeSet<DocumentId> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(chart) = pending.pop() {
        if found.insert(chart) {
            pending.extend(next(chart));
        }
    }
    found
}

impl<'a> Traffic<'a> {
    fn new(id: DocumentId, analysis: &'a Analysis<'a>) -> Self {
        let (graph, calls) = (&analysis.graphs[id], analysis.calls.in_chart(id));
        let events = &graph.chart.events;
        let mut takers = vec![Vec::new(); events.all.len()];
        for (transition, descriptors) in events.descriptors.iter().enumerate() {
            for descriptor in descriptors {
                takers[descriptor.events.start].push((graph.source(transition), transition));
            }
        }
        let transitions = (0..events.descriptors.len()).map(|id| (graph.source(id), id));
        let children = calls.iter().enumerate().filter(|(_, call)| !call.children().is_empty());
        let mut traffic = Self {
            id,
            graph,
            facts: &analysis.facts[id],
            calls,
            layout: Layout::new(graph, calls),
            content: Content::of(graph.chart),
            invokers: Vec::new(),
            forwards_to: calls
                .iter()
                .filter(|call| call.forwards())
                .flat_map(CallSite::children)
                .copied()
                .collect(),
            senders: Senders::default(),
            eventless: (transitions.clone())
                .filter(|&(_, id)| events.descriptors[id].is_empty())
                .collect(),
            reader: analysis.reader(id),
            children: children.filter_map(|(at, call)| Some((call.id?.as_str(), at))).collect(),
            takers: takers.into_iter().map(ByState::from_iter).collect(),
            transitions: transitions.collect(),
            calls_by_state: calls.iter().enumerate().map(|(id, call)| (call.state, id)).collect(),
            finalizers: ByState::from_iter([]),
        };
        let finalizers = calls.iter().enumerate().filter(|(_, call)| traffic.finalize_moves(call));
        traffic.finalizers = finalizers.map(|(id, call)| (call.state, id)).collect();
        traffic
    }

    pub(crate) fn matching(&self, name: &str) -> Vec<EventId> {
        self.graph.chart.events.matching(name).collect()
    }

    /// The transitions that name `event`.
    pub(crate) fn takers(&self, event: EventId) -> &ByState<TransitionId> {
        &self.takers[event]
    }

    /// The calls of `state`, and of the states inside and above it.
    pub(crate) fn calls_around(&self, state: StateId) -> impl Iterator<Item = CallId> {
        self.calls_by_state.around(self.graph.document, state)
    }

    /// What `call` may offer the model, if it is a decision or a chat.
    pub(crate) fn offers(&self, call: &CallSite<'_>) -> &'a [Candidate] {
        match call.callee {
            Callee::Model { position, .. } | Callee::Chat { position, .. } => {
                self.facts.decisions[position].as_deref().unwrap_or_default()
            }
            _ => &[],
        }
    }

    pub(crate) fn invoke_id(&self, call: &CallSite<'a>) -> &'a str {
        call.invoke_id(self.graph.chart)
    }

    /// The events whose transitions take an invocation's result.
    pub(crate) fn result_events(&self, call: &CallSite<'a>) -> Vec<EventId> {
        self.outcome_events("done.invoke", call)
    }

    /// The events whose transitions take an invocation's failure, in any of its spellings.
    pub(crate) fn failure_events(&self, call: &CallSite<'a>) -> Vec<EventId> {
        let (events, id) = (&self.graph.chart.events, self.invoke_id(call));
        let others =
            ["platform", "execution"].map(|kind| events.find(&format!("error.{kind}.{id}")));
        self.outcome_events("error.invoke", call)
            .into_iter()
            .chain(others.into_iter().flatten())
            .collect()
    }

    fn outcome_events(&self, prefix: &str, call: &CallSite<'a>) -> Vec<EventId> {
        let (events, name) =
            (&self.graph.chart.events, format!("{prefix}.{}", self.invoke_id(call)));
        let mut matching = self.matching(&name);
        if call.id.is_none() {
            let start =
                events.all.partition_point(|event| event.name.split('.').le(name.split('.')));
            let numbered = format!("{name}.");
            matching.extend(
                (start..events.all.len())
                    .take_while(|&id| events.all[id].name.starts_with(&numbered)),
            );
        }
        matching
    }

    /// The charts that a dispatch of this one can reach, before any `autoforward`.
    pub(crate) fn routes(&self, dispatch: &Dispatch<'_>) -> Vec<(DocumentId, Route)> {
        let own = (self.id, Route::Own);
        let parents = self.invokers.iter().map(|&(parent, call)| (parent, Route::ToParent(call)));
        let children = |call: CallId| {
            self.calls[call].children().iter().map(move |&child| (child, Route::ToChild(call)))
        };
        match dispatch.target() {
            None => vec![own],
            Some(Either::Fixed(target)) if !target.as_str().starts_with("#_scxml_") => {
                match target.as_str().strip_prefix("#_") {
                    Some("internal") => vec![own],
                    Some("parent") => parents.collect(),
                    id => id
                        .and_then(|id| self.children.get(id))
                        .into_iter()
                        .flat_map(|&call| children(call))
                        .collect(),
                }
            }
            Some(_) => {
                parents.chain((0..self.calls.len()).flat_map(children)).chain([own]).collect()
            }
        }
    }

    /// The states that are active once the content at `site` has run. The root stands for any.
    pub(crate) fn landing(&self, site: Site) -> Vec<StateId> {
        let document = self.graph.document;
        match site {
            Site::Exit(_) => vec![ROOT],
            Site::Transition(id) if !self.graph.entered[id].is_empty() => {
                let targets = &self.graph.chart.states.targets[id];
                targets.iter().map(|target| target.state(document)).collect()
            }
            _ => vec![document.holder(site)],
        }
    }

    /// The one atomic or final state among `states`, unless they have several.
    pub(crate) fn only_leaf(&self, states: &BTreeSet<StateId>) -> Option<StateId> {
        let mut leaves = states.iter().copied().filter(|&state| self.graph.is_leaf(state));
        leaves.next().filter(|_| leaves.next().is_none())
    }

    /// The state that a timer cannot outlast, since leaving it cancels the timer.
    pub(crate) fn timer_scope(&self, timer: &Dispatch<'_>) -> Option<StateId> {
        let (Site::Entry(state), Some(send)) = (timer.site, timer.send) else { return None };
        let id = send.id.as_ref()?.as_str();
        let cancels = |action: &Action| matches!(&action.kind, ActionKind::Cancel(Either::Fixed(cancelled)) if cancelled.as_str() == id);
        self.graph
            .lineage(state)
            .find(|&scope| self.graph.document.states[scope].on_exit.iter().flatten().any(cancels))
    }
}
