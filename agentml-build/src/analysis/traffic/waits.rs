//! What becomes of an event in a state, and whether anything else can move the conversation on from there.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ops::Range;

use super::{CallId, Coverage, DispatchId, Gap, Sender, Traffic};
use crate::analysis::calls::CallSite;
use crate::analysis::paths::Entry;
use crate::parse::syntax::{Kind, Site, StateId, TransitionId};
use crate::resolve::EventId;
use crate::source::Span;

/// What becomes of an event that arrives in a state.
pub(crate) enum Reception {
    Moves,
    /// The guards of this transition and of the others that would move the chart can all be false.
    Guarded(TransitionId, Gap),
    /// A transition takes it, but only sends something in this `<if>`, which can be skipped.
    Skipped(Span, Gap),
    /// This transition takes it, and leaves everything as it was.
    Absorbed(TransitionId),
    Untaken,
}

/// A conversation at rest in a state.
#[derive(Clone, Default)]
pub(crate) struct Wait {
    pub(crate) state: StateId,
    /// The way by which it came there, if only one is meant.
    pub(crate) entry: Option<Entry>,
    /// A call that has ended, or has hung, and so sends nothing more.
    pub(crate) spent: Option<CallId>,
    /// A state whose `done.state` event has come and gone.
    pub(crate) done: Option<StateId>,
    /// Whether the call has failed, as the state's other calls then may.
    pub(crate) has_failed: bool,
    /// Whether the call is a child that has ended with no message that moves the chart on.
    pub(crate) is_silent: bool,
    /// Whether the state has just been entered, so that what its content sends is still to come.
    pub(crate) is_fresh: bool,
    /// Whether the guards of its eventless transitions are known to be false.
    pub(crate) is_settled: bool,
    /// What a failure has kept from being sent, or what has come and gone.
    pub(crate) skipped: Range<DispatchId>,
    /// Whether to leave out the transitions of the states above it.
    pub(crate) is_local: bool,
}

impl Traffic<'_> {
    /// Whether taking a transition changes state, or can set off one that does.
    pub(crate) fn moves(&self, id: TransitionId) -> bool {
        let (graph, site) = (self.graph, Site::Transition(id));
        !graph.entered[id].is_empty()
            || self.content.sends(site)
            || (self.content.writes(site, |_| true)
                && self.eventless.alongside(graph.document, graph.source(id)).next().is_some())
    }

    /// Whether the `<finalize>` of a call sends something, or writes what an eventless transition reads.
    pub(crate) fn finalize_moves(&self, call: &CallSite<'_>) -> bool {
        let Some(&site) = self.content.finalized.get(&call.span) else { return false };
        let eventless = self.eventless.alongside(self.graph.document, call.state);
        let mut guards = eventless.filter_map(|id| self.graph.chart.guard(id));
        self.content.sends(site)
            || guards.any(|guard| {
                self.content.writes(site, |written| guard.variables().any(|read| read == written))
            })
    }

    /// What becomes in `state` of an event that the transitions on `events` match.
    pub(crate) fn reception(&self, state: StateId, events: &[EventId]) -> Reception {
        let (graph, document) = (self.graph, self.graph.document);
        let is_unguarded = |id: TransitionId| document.transitions[id].cond.is_none();
        let mut takers: Vec<_> =
            events.iter().flat_map(|&event| self.takers(event).around(document, state)).collect();
        takers.sort_by_key(|&id| (Reverse(graph.source(id)), id));
        takers.dedup();
        let hides_the_rest = |&id: &TransitionId| {
            graph.source(id) <= state
                && is_unguarded(id)
                && graph.chart.transition_schemas[id].is_none()
        };
        if let Some(last) = takers.iter().position(hides_the_rest) {
            takers.truncate(last + 1);
        }
        let (mut moving, idle): (Vec<_>, Vec<_>) = takers.iter().partition(|&&id| self.moves(id));
        if self.is_taken_beside(state, events) {
            return Reception::Moves;
        }
        if moving.iter().copied().any(is_unguarded) {
            return self.skipped_branch(state, &moving).unwrap_or(Reception::Moves);
        }
        let Some(&first) = moving.first() else {
            return idle.first().map_or(Reception::Untaken, |&id| Reception::Absorbed(id));
        };
        // A chart is only at rest while these are false too.
        let reads: Vec<_> = moving
            .iter()
            .flat_map(|&id| graph.chart.guard(id))
            .flat_map(|guard| guard.variables())
            .collect();
        moving.extend(self.eventless.around(document, state).filter(|&id| {
            graph
                .chart
                .guard(id)
                .is_some_and(|guard| guard.variables().any(|variable| reads.contains(&variable)))
        }));
        match self.coverage(&moving) {
            Coverage::Partial(gap) => {
                Reception::Guarded(first, Gap { is_absorbed: !idle.is_empty(), ..gap })
            }
            Coverage::Complete | Coverage::Unknown => Reception::Moves,
        }
    }

    /// Whether another region acts on the event for `state`. A handler of any `error` there is only
    /// for that region's own calls.
    pub(crate) fn is_taken_beside(&self, state: StateId, events: &[EventId]) -> bool {
        let (graph, is_background) = (self.graph, self.layout.is_background(state));
        events.iter().any(|&event| {
            let names_the_sender = graph.chart.events.all[event].name.split('.').count() > 2;
            let is_meant = is_background || names_the_sender;
            (is_meant || self.layout.is_left_from_beside(state))
                && (self.takers(event).beside(graph.document, state))
                    .any(|id| graph.exits(id, state) || (is_meant && self.moves(id)))
        })
    }

    /// Whether anything can end a wait. It says yes wherever it cannot tell.
    pub(crate) fn can_move(&self, wait: &Wait) -> bool {
        let has_neighbour = self.layout.has_busy_neighbour(wait.state);
        (has_neighbour && self.layout.is_left_from_beside(wait.state) && !wait.is_local)
            || self.has_finalizer(wait)
            || self.ways_on(wait).next().is_some()
    }

    /// Whether the `<finalize>` of a call that is still running can end a wait.
    pub(crate) fn has_finalizer(&self, wait: &Wait) -> bool {
        self.finalizers.around(self.graph.document, wait.state).any(|call| wait.spent != Some(call))
    }

    /// The transitions in and above the state of a wait that may end it.
    pub(crate) fn ways_on(&self, wait: &Wait) -> impl Iterator<Item = TransitionId> {
        let (graph, state) = (self.graph, wait.state);
        let has_neighbour = self.layout.has_busy_neighbour(state);
        let can_be_taken = move |id: TransitionId| match &graph.chart.events.descriptors[id][..] {
            [] => has_neighbour || (wait.is_fresh && !wait.is_settled),
            descriptors => descriptors.iter().any(|descriptor| {
                let event = descriptor.events.start;
                let has_role = graph.chart.events.all[event].role.is_some();
                let computed = self.senders.computed.iter().copied().filter(|_| !has_role);
                let named = || self.senders.named[event].alongside(graph.document, state);
                let is_pending = LazyCell::new(|| self.may_be_pending(event, wait));
                self.senders.is_input[event]
                    || (self.senders.is_open[event] && named().next().is_none())
                    || named().chain(computed).any(|sender| {
                        self.can_send(sender, id, wait, has_neighbour)
                            && (!sender.is_dispatch() || *is_pending)
                    })
            }),
        };
        (self.transitions.around(graph.document, state))
            .filter(move |&id| !wait.is_local || graph.source(id) >= state)
            .filter(move |&id| self.moves(id) && can_be_taken(id))
    }

    fn can_send(
        &self,
        sender: Sender,
        taker: TransitionId,
        wait: &Wait,
        has_neighbour: bool,
    ) -> bool {
        let document = self.graph.document;
        let is_sent =
            |dispatch: Option<DispatchId>| dispatch.is_none_or(|id| !wait.skipped.contains(&id));
        match sender {
            Sender::Parent => true,
            Sender::Timer(dispatch) => is_sent(dispatch),
            Sender::Content(dispatch) => {
                // What is sent to the external queue arrives after the calls have started.
                let is_late = (dispatch.map(|id| &self.content.dispatches[id]))
                    .is_some_and(|sent| !sent.is_internal() && !matches!(sent.site, Site::Exit(_)))
                    && self.graph.exits(taker, wait.state);
                (wait.is_fresh || has_neighbour || is_late) && is_sent(dispatch)
            }
            Sender::Completion(done) if document.contains(done, wait.state) => {
                document.states[wait.state].kind == Kind::Final && wait.done != Some(done)
            }
            Sender::Completion(_) => wait.is_fresh || has_neighbour,
            Sender::Failure(_) => false,
            Sender::Running(call) => {
                wait.spent != Some(call) || !(wait.has_failed || wait.is_silent)
            }
            Sender::Result(call) | Sender::Decision(call) if wait.spent == Some(call) => false,
            // Two calls of one state do not cover for each other if both can fail unheard.
            Sender::Result(call) if wait.has_failed && self.calls[call].state == wait.state => {
                !self.graph.entered[taker].is_empty() && self.is_failure_named(call)
            }
            Sender::Result(_) | Sender::Decision(_) => true,
        }
    }

    fn is_failure_named(&self, call: CallId) -> bool {
        let call = &self.calls[call];
        self.failure_events(call).into_iter().any(|event| {
            self.takers(event).around(self.graph.document, call.state).any(|id| self.moves(id))
        })
    }
}
