//! What is set going by the time that a conversation rests in a state: calls, timers, and transitions
//! that are tried at once.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::calls;
use super::present::{Owner, Present};
use super::timers::Timers;
use crate::analysis::calls::{CallSite, Callee};
use crate::lower::blocks::Op;
use crate::parse::event_names::MODEL_FAILURES;
use crate::parse::syntax::{Site, StateId};
use crate::resolve::{Descriptor, EventId, UNNAMED};
use crate::source::Span;

pub(super) const TIMER: &str = "the timer of ";
const EVENTLESS: &str = "a transition with no event";

pub(super) struct Activity<'a> {
    /// The words that a lock file knows it by.
    pub(super) label: String,
    pub(super) span: Span,
    pub(super) kind: Kind<'a>,
    /// The events that may come of it, less those that a child sends as it goes along.
    pub(super) results: Vec<EventId>,
    sent: Vec<EventId>,
    /// Each way in which it can end, with the names that the event can have. There is no list if a conversation can
    /// be without it though no such event has come.
    pub(super) endings: Option<Vec<Vec<String>>>,
    pub(super) history: History,
}

pub(super) enum Kind<'a> {
    Call(&'a CallSite<'a>),
    /// A timer of the chart's own, with its event.
    Timer(&'a str),
    TimerOfAnotherChart,
    Eventless,
    /// A final state's `done.state` event, which some transition takes.
    Completion(String),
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
            Kind::Completion(ref event) => format!("`{event}` may have gone by"),
        }
    }

    pub(super) fn events(&self) -> impl Iterator<Item = EventId> {
        self.results.iter().chain(&self.sent).copied()
    }
}

/// The activities of each state.
pub(super) fn activities<'a>(present: &Present<'a>) -> Vec<Vec<Activity<'a>>> {
    let (document, events) = (present.document, &present.chart.events);
    let mut all: Vec<Vec<_>> = document.states.iter().map(|_| Vec::new()).collect();
    let mut add = |state: StateId, label, span, kind, (results, sent), endings| {
        let history = History::Started;
        all[state].push(Activity { label, span, kind, results, sent, endings, history });
    };
    let (conditional, nothing) = (conditional(present), || (Vec::new(), Vec::new()));
    for call in present
        .own
        .calls
        .iter()
        .filter(|call| !call.blocks() && !call.is_of_chat() && present.is_resting(call.state))
    {
        let label = calls::labels(present, call).into_iter().next().unwrap_or_default();
        let label = if call.children().is_empty() || call.fixed_child().is_some() {
            label
        } else {
            "a chart".into()
        };
        let is_sure =
            !conditional.contains(&call.span) && !matches!(call.site, Site::Transition(_));
        let endings = is_sure.then(|| endings(present, call));
        add(call.state, label, call.span, Kind::Call(call), outcomes(present, call), endings);
    }
    for transition in document.transitions.iter().filter(|transition| transition.events.is_empty())
    {
        add(transition.source, EVENTLESS.into(), transition.span, Kind::Eventless, nothing(), None);
    }
    for state in 0..document.states.len() {
        for (level, name) in present.completions(state).into_iter().enumerate() {
            let event = events.resolve(&name);
            let takers = present.takers_beside(&name, state);
            let mut ids =
                takers.flat_map(|taker| document.states[taker].transitions.iter().copied());
            let names_it =
                |way: &Descriptor| way.events.start != UNNAMED && way.events.contains(&event);
            if let Some(id) = ids.find(|&id| events.descriptors[id].iter().any(names_it)) {
                let label = format!("the completion of ancestor {}", level + 1);
                let (span, endings) = (document.transitions[id].span, vec![vec![name.clone()]]);
                add(state, label, span, Kind::Completion(name.clone()), nothing(), Some(endings));
            }
        }
    }

    // A timer belongs to the states that set it. One that can outlast them also belongs to those that wait for it.
    let timers = Timers::of(present);
    let (mut holders, mut lasting) = (BTreeMap::<&str, BTreeSet<_>>::new(), BTreeMap::new());
    let mut added = HashSet::new();
    let mut add_timer = |state, name: &'a str, span, is_own, is_sure: bool| {
        if !added.insert((state, name)) {
            return;
        }
        let kind = if is_own { Kind::Timer(name) } else { Kind::TimerOfAnotherChart };
        let endings = is_sure.then(|| vec![vec![name.to_owned()]]);
        add(
            state,
            format!("{TIMER}{name}"),
            span,
            kind,
            (vec![events.resolve(name)], Vec::new()),
            endings,
        );
    };
    for incoming in present.incoming.iter().filter(|incoming| incoming.send.is_delayed()) {
        let Some(name) = incoming.send.fixed_event() else { continue };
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
                        let is_always_set = match timer.owner {
                            Owner::Transition(id) => {
                                present.graph.entering[state] == [id]
                                    && !present.graph.initial.contains(&state)
                            }
                            owner => owner == Owner::Entry(state),
                        };
                        let is_sure = is_always_set
                            && !timer.may_be_cancelled
                            && !conditional.contains(&timer.span);
                        add_timer(state, name.as_str(), timer.span, true, is_sure);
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
                add_timer(state, name, span, is_own, false);
            }
        }
    }
    all
}

/// The results of a call that runs beside the chart, and what it sends if it is a child.
fn outcomes(present: &Present<'_>, call: &CallSite<'_>) -> (Vec<EventId>, Vec<EventId>) {
    let (mut results, mut sent) =
        (vec![format!("done.invoke.{}", call.invoke_id(present.chart))], Vec::new());
    match &call.callee {
        Callee::Model { position, .. } | Callee::Chat { position, .. } => {
            let candidates = present.own.facts.decisions[*position].iter().flatten();
            return (candidates.map(|candidate| candidate.event).collect(), Vec::new());
        }
        Callee::Element(element) => results.extend(element.events.iter().cloned()),
        Callee::Child { charts, .. } => {
            let sends =
                present.incoming.iter().filter(|incoming| charts.contains(&incoming.sender));
            let sends = sends.filter(|incoming| !incoming.send.is_delayed());
            sent.extend(
                sends.filter_map(|incoming| Some(incoming.send.fixed_event()?.to_string())),
            );
        }
        Callee::Host(_) => {}
    }
    let resolve = |names: Vec<String>| {
        let events = names.iter().map(|name| present.chart.events.resolve(name));
        events.filter(|&event| event != UNNAMED).collect()
    };
    (resolve(results), resolve(sent))
}

fn endings(present: &Present<'_>, call: &CallSite<'_>) -> Vec<Vec<String>> {
    if call.is_decision() {
        let replies = outcomes(present, call).0.into_iter();
        let replies = replies.map(|event| &*present.chart.events.all[event].name);
        return replies.chain(MODEL_FAILURES).map(|name| vec![name.to_owned()]).collect();
    }
    let id = call.invoke_id(present.chart);
    let failure = ["invoke", "platform", "execution"].map(|kind| format!("error.{kind}.{id}"));
    // The last two are raised only for a chart that names them.
    let is_raised = |(position, name): &(usize, String)| {
        *position == 0 || present.chart.events.find(name).is_some()
    };
    let failure = failure.into_iter().enumerate().filter(is_raised).map(|(_, name)| name);
    vec![vec![format!("done.invoke.{id}")], failure.collect()]
}

/// The elements inside an `<if>` or a `<foreach>`.
fn conditional(present: &Present<'_>) -> HashSet<Span> {
    let mut spans = HashSet::new();
    for (_, block) in present.blocks() {
        let mut skipped_to = 0;
        for (position, (span, op)) in block.iter().enumerate() {
            match *op {
                Op::JumpUnless(_, end) | Op::Jump(end) | Op::Next { end, .. } => {
                    skipped_to = skipped_to.max(end);
                }
                _ if position >= skipped_to => {}
                Op::Generate(id) => _ = spans.insert(present.document.generates[id].span),
                _ => _ = spans.insert(*span),
            }
        }
    }
    spans
}
