//! Which transitions are only taken when a call ends, which it does once each time that it starts.

use super::{CallId, Sender, Traffic};
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Site, StateId, TransitionId};
use crate::resolve::{EventId, UNNAMED};

/// With more calls than this, the answer is that anything can set a transition off.
const MAX_CALLS: usize = 32;

impl Traffic<'_> {
    /// The calls whose end can set a transition off in `state`, unless something else can too.
    /// A failing expression does not count.
    pub(crate) fn awaited_calls(&self, id: TransitionId, state: StateId) -> Option<Vec<CallId>> {
        let descriptors = &self.graph.chart.events.descriptors[id];
        let mut calls = Vec::new();
        for descriptor in descriptors {
            calls.extend(self.calls_behind(descriptor.events.start, state)?);
        }
        calls.sort_unstable_by_key(|&call| (self.calls[call].state, call));
        calls.dedup();
        (!descriptors.is_empty()).then_some(calls)
    }

    /// The same for one event.
    pub(crate) fn calls_behind(&self, event: EventId, state: StateId) -> Option<Vec<CallId>> {
        let (document, name) = (self.graph.document, &self.graph.chart.events.all[event].name);
        let mut senders = self.senders.named[event].alongside(document, state).peekable();
        let is_hosts = self.senders.is_input[event]
            || (self.senders.is_open[event] && senders.peek().is_none());
        if event == UNNAMED || is_hosts || !self.senders.computed.is_empty() {
            return None;
        }
        let mut calls = Vec::new();
        let mut add = |call| (calls.len() < MAX_CALLS).then(|| calls.push(call));
        for sender in senders {
            match sender {
                Sender::Result(call) | Sender::Decision(call) => add(call)?,
                // A child goes on after an error.
                Sender::Failure(call) if self.calls[call].function().is_some() => add(call)?,
                _ => return None,
            }
        }
        let is_of_invocation =
            name.starts_with("error.invoke") || name.starts_with("error.platform");
        if (is_error(name) || name == "action.error") && !is_of_invocation {
            for call in self.calls_by_state.alongside(document, state) {
                match self.calls[call].site {
                    Site::Invoke(_) if self.calls[call].element().is_none() => {}
                    Site::Entry(_) => add(call)?,
                    _ => return None,
                }
            }
        }
        Some(calls)
    }

    /// The calls that are over once a transition has been taken, and that it does not start again.
    pub(crate) fn ended_calls(&self, id: TransitionId) -> Vec<CallId> {
        let state = |call: CallId| self.calls[call].state;
        let mut calls = self.awaited_calls(id, self.graph.source(id)).unwrap_or_default();
        // Of two that run together, either may go on.
        if calls.windows(2).any(|pair| self.graph.are_coactive(state(pair[0]), state(pair[1]))) {
            return Vec::new();
        }
        calls.retain(|&call| !self.graph.entered[id].contains(&state(call)));
        calls
    }
}
