//! What is set going by the time that a conversation rests in a state: calls, timers, and transitions with no event.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::calls;
use super::present::{Owner, Present, event_name, is_delayed};
use super::timers::Timers;
use crate::analysis::calls::{CallSite, Callee};
use crate::parse::syntax::StateId;
use crate::resolve::{EventId, UNNAMED};
use crate::source::Span;

pub(super) const TIMER: &str = "the timer of ";
const EVENTLESS: &str = "a transition with no event";

pub(super) struct Activity<'a> {
    /// The words that a lock file knows it by.
    pub(super) label: String,
    pub(super) span: Span,
    pub(super) kind: Kind<'a>,
    /// The events that may come of it.
    pub(super) events: Vec<EventId>,
    pub(super) history: History,
}

pub(super) enum Kind<'a> {
    Call(&'a CallSite<'a>),
    /// A timer of the chart's own, with its event.
    Timer(&'a str),
    TimerOfAnotherChart,
    Eventless,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum History {
    /// Every conversation in its state has it.
    Started,
    /// Some do not, and the lock file says so.
    Missed,
    /// Some do not, since the edit that is being checked adds it.
    New,
}

impl Activity<'_> {
    /// What a conversation that lacks it goes without.
    pub(super) fn omission(&self) -> String {
        match self.kind {
            Kind::Call(call) if call.is_decision() => "this decision is not made".into(),
            Kind::Call(_) => format!("{} is not started", self.label),
            Kind::Timer(_) | Kind::TimerOfAnotherChart => {
                format!("{TIMER}`{}` is not set", &self.label[TIMER.len()..])
            }
            Kind::Eventless => "this transition is not tried until an event arrives".into(),
        }
    }
}

/// The activities of each state.
pub(super) fn activities<'a>(present: &Present<'a>) -> Vec<Vec<Activity<'a>>> {
    let (document, events) = (present.document, &present.chart.events);
    let mut all: Vec<Vec<_>> = document.states.iter().map(|_| Vec::new()).collect();
    let mut add = |state: StateId, label, span, kind, events| {
        all[state].push(Activity { label, span, kind, events, history: History::Started });
    };
    for call in
        present.own.calls.iter().filter(|call| !call.blocks() && present.is_resting(call.state))
    {
        let label = calls::labels(present, call).into_iter().next().unwrap_or_default();
        let label = if call.children().is_empty() || call.fixed_child().is_some() {
            label
        } else {
            "a chart".into()
        };
        add(call.state, label, call.span, Kind::Call(call), results(present, call));
    }
    for transition in document.transitions.iter().filter(|transition| transition.events.is_empty())
    {
        add(transition.source, EVENTLESS.into(), transition.span, Kind::Eventless, Vec::new());
    }

    // A timer belongs to the states that set it. One that can outlast them also belongs to those that wait for it.
    let timers = Timers::of(present);
    let (mut holders, mut lasting) = (BTreeMap::<&str, BTreeSet<_>>::new(), BTreeMap::new());
    let mut added = HashSet::new();
    let mut add_timer = |state, name: &'a str, span, is_own| {
        if !added.insert((state, name)) {
            return;
        }
        let kind = if is_own { Kind::Timer(name) } else { Kind::TimerOfAnotherChart };
        add(state, format!("{TIMER}{name}"), span, kind, vec![events.resolve(name)]);
    };
    for incoming in present.incoming.iter().filter(|incoming| is_delayed(incoming.send)) {
        let Some(name) = event_name(incoming.send) else { continue };
        let is_own = incoming.sender == present.id && incoming.send.may_reach_own_chart();
        let timer = timers.sends.get(&incoming.position).filter(|_| is_own);
        if let Some(timer) = timer {
            let holders = holders.entry(name.as_str()).or_default();
            match timer.owner {
                Owner::Exit(_) => {}
                // A conversation can still set it where it rests.
                Owner::Transition(id) if present.chart.states.targets[id].is_empty() => {
                    holders.extend(&timer.set_in);
                }
                _ => {
                    for &state in &timer.set_in {
                        holders.insert(state);
                        add_timer(state, name.as_str(), timer.span, true);
                    }
                }
            }
        }
        if !timer.is_some_and(|timer| timer.is_scoped) {
            lasting
                .entry(name.as_str())
                .or_insert((timer.map_or(name.span(), |timer| timer.span), is_own));
        }
    }
    for (name, (span, is_own)) in lasting {
        let holders = holders.remove(name).unwrap_or_default();
        for state in present.takers(name) {
            if present.coactive(&holders, state).next().is_none() {
                add_timer(state, name, span, is_own);
            }
        }
    }
    all
}

/// The events that may come of a call that runs beside the chart.
fn results(present: &Present<'_>, call: &CallSite<'_>) -> Vec<EventId> {
    let id = call.id.map_or(present.graph.id(call.state), |id| id.as_str());
    let mut names = vec![format!("done.invoke.{id}")];
    match &call.callee {
        Callee::Model { position, .. } => {
            let candidates = present.own.facts.decisions[*position].iter().flatten();
            return candidates.map(|candidate| candidate.event).collect();
        }
        Callee::Element(element) => names.extend(element.events.iter().cloned()),
        Callee::Child { charts, .. } => {
            let sends =
                present.incoming.iter().filter(|incoming| charts.contains(&incoming.sender));
            let sends = sends.filter(|incoming| !is_delayed(incoming.send));
            names.extend(sends.filter_map(|incoming| Some(event_name(incoming.send)?.to_string())));
        }
        Callee::Host(_) => {}
    }
    let events = names.iter().map(|name| present.chart.events.resolve(name));
    events.filter(|&event| event != UNNAMED).collect()
}
