//! A conversation that rests in a state still has a way on.
//!
//! A restore does not enter its states again. So it does not start a timer, a call or a decision that they have
//! gained, and it tries a new transition with no event only after the next event.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::activities::{Activity, History, Kind, TIMER, activities};
use super::events::sent_by_charts;
use super::format::{Awaited, Entry, State, Waits};
use super::present::Present;
use super::prospects::Prospects;
use super::release::{Faults, Release};
use super::{calls, guards};
use crate::analysis::MODEL_ROLE;
use crate::lower::blocks::Op;
use crate::parse::event_names::{is_error, is_platform};
use crate::parse::syntax::{ROOT, StateId, TransitionId};
use crate::resolve::{Descriptor, EventId, Target};
use crate::source::Span;

/// The states that stored conversations rest in, and what can move them.
pub(super) struct Resting<'a> {
    pub(super) present: &'a Present<'a>,
    /// What the lock file says of each, where it says more than that the state exists.
    pub(super) locked: BTreeMap<StateId, (Option<&'a Waits>, Span)>,
    pub(super) activities: Vec<Vec<Activity<'a>>>,
    /// For each event, the states whose started activities may bring it, or one with a longer name.
    pub(super) sources: HashMap<EventId, BTreeSet<StateId>>,
    /// The events that nobody outside is expected to send.
    internal: HashSet<EventId>,
    /// Those that a parent sends with no delay.
    from_parent: HashSet<EventId>,
}

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let (present, resting) = (release.present, Resting::of(release));
    let prospects = Prospects::of(&resting);
    let line = |state: StateId| {
        let (started, missed): (Vec<_>, Vec<_>) = resting.activities[state]
            .iter()
            .partition(|activity| activity.history == History::Started);
        let labels =
            |all: Vec<&Activity<'_>>| all.iter().map(|activity| activity.label.clone()).collect();
        let takes = resting.ways_on(state);
        let is_from_anyone = |name: &&str| {
            let event = present.chart.events.resolve(name);
            present.chart.events.all[event].role.is_none() && resting.is_from_outside(event)
        };
        Entry::Waits(Waits {
            state: present.name(state),
            from_anyone: takes.iter().any(is_from_anyone),
            takes: takes.into_iter().map(str::to_owned).collect(),
            started: labels(started),
            missed: labels(missed),
            from_outside: prospects.is_moved_from_outside(state),
            relies_on: prospects.relies_on(state),
            follows: prospects.follows(state),
            pending: prospects.pending(state),
        })
    };
    let states = 0..present.document.states.len();
    let states =
        states.filter(|state| present.is_resting(*state) || resting.locked.contains_key(state));
    states.map(line).collect()
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let (present, mut resting) = (release.present, Resting::of(release));
    resting.add_stored_timers();
    let ways: Vec<_> =
        (0..present.document.states.len()).map(|state| resting.ways_on(state)).collect();
    let movable = (0..ways.len()).filter(|&state| !ways[state].is_empty()).collect();
    let (prospects, mut blamed) = (Prospects::of(&resting), HashSet::new());
    for (&leaf, &(_, line)) in
        resting.locked.iter().filter(|(state, _)| present.graph.is_leaf(**state))
    {
        let id = present.graph.id(leaf);
        if prospects.is_completed(leaf) {
            continue;
        }
        let gone_by = || prospects.gone_by(leaf).map(|(way, old)| Obstacle::GoneBy(way, old));
        match resting.obstacle(leaf, &ways, &movable).or_else(gone_by) {
            None => {}
            Some(Obstacle::GoneBy(way, old)) => {
                let transitions =
                    present.graph.chain(leaf).map(|id| &present.document.transitions[id]);
                let waiting = transitions
                    .filter(|own| own.events.iter().any(|text| text.span() == way.text.span()));
                blamed.extend(waiting.map(|transition| transition.span));
                let message = format!(
                    "a conversation that is already in `{id}` would wait for ever, since `{}` may have gone by",
                    way.text
                );
                let help = format!(
                    "keep the transitions that `{}` had, and what brings their events, and put the new form in a new state",
                    if old.state.is_empty() { id } else { &old.state }
                );
                faults.strand(line, way.text.span(), message, help);
            }
            Some(Obstacle::Missed(activity)) => {
                blamed.insert(activity.span);
                let message = format!(
                    "a conversation that is already in `{id}` would wait for ever, since {}",
                    activity.omission()
                );
                let help = format!(
                    "keep the transitions that `{id}` had, or keep it as it was and put this in a new state"
                );
                faults.strand(line, activity.span, message, help);
            }
            Some(Obstacle::NoWayOn(event)) => {
                let message = format!(
                    "a stored conversation may be in `{id}`, and nothing can move it on any more"
                );
                faults.strand(
                    line,
                    present.span(leaf),
                    message,
                    format!("keep its transition on `{event}`"),
                );
            }
        }
    }
    for (&state, &(_, line)) in &resting.locked {
        for activity in &resting.activities[state] {
            if activity.history == History::New && blamed.insert(activity.span) {
                let message = format!("{}, {}", already_in(present, state), activity.omission());
                faults.bypass(line, activity.span, message);
            }
        }
    }
    guards::check(release, &resting, faults);
}

pub(super) fn already_in(present: &Present<'_>, state: StateId) -> String {
    match state {
        ROOT => "for a conversation that has already begun".into(),
        _ => format!("for a conversation that is already in `{}`", present.graph.id(state)),
    }
}

enum Obstacle<'r, 'a> {
    Missed(&'r Activity<'a>),
    /// With an event that used to move it.
    NoWayOn(&'a str),
    /// With an event that it now waits for, and the line of the state that had a way on.
    GoneBy(&'a Descriptor, &'a Waits),
}

impl<'a> Resting<'a> {
    fn of(release: &Release<'a>) -> Self {
        let present = release.present;
        let locked = match release.is_brief() {
            true => (release.all::<State>())
                .filter_map(|(old, line)| Some((present.state(&old.id)?, (None, line))))
                .filter(|(state, _)| present.is_resting(*state))
                .collect(),
            false => (release.all::<Waits>())
                .filter_map(|(old, line)| Some((present.state(&old.state)?, (Some(old), line))))
                .collect(),
        };
        let mut resting = Self {
            present,
            locked,
            activities: activities(present),
            sources: HashMap::new(),
            internal: sent_by_charts(present),
            from_parent: HashSet::new(),
        };
        match release.is_brief() {
            true => resting.infer_histories(release),
            false => resting.read_histories(),
        }
        resting.index_sources();
        resting
    }

    pub(super) fn line(&self, state: StateId) -> Option<&'a Waits> {
        self.locked.get(&state)?.0
    }

    fn read_histories(&mut self) {
        for (&state, &(old, _)) in &self.locked {
            let Some(old) = old else { continue };
            let mut histories = HashMap::<&str, Vec<_>>::new();
            for (labels, history) in
                [(&old.missed, History::Missed), (&old.started, History::Started)]
            {
                for label in labels {
                    histories.entry(label).or_default().push(history);
                }
            }
            for activity in &mut self.activities[state] {
                // A timer that has moved down from an outer state was set for these conversations too.
                let is_inherited = || {
                    let above = self.present.document.ancestors(state);
                    let mut above = above.filter_map(|above| self.locked.get(&above)?.0);
                    activity.label.starts_with(TIMER)
                        && above.any(|old| old.started.contains(&activity.label))
                };
                activity.history = match histories.get_mut(&*activity.label).and_then(Vec::pop) {
                    Some(history) => history,
                    None if is_inherited() => History::Started,
                    None => History::New,
                };
            }
        }
    }

    /// A brief lock file lists each state's calls, and the events of the chart's own timers.
    fn infer_histories(&mut self, release: &Release<'_>) {
        let calls: HashSet<_> = calls::new(release).map(|call| call.span).collect();
        let timers: HashSet<_> = release.all::<Awaited>().map(|(old, _)| &*old.event).collect();
        for &state in self.locked.keys() {
            for activity in &mut self.activities[state] {
                let is_new = match activity.kind {
                    Kind::Call(call) => calls.contains(&call.span),
                    Kind::Timer(event) => !timers.contains(event),
                    Kind::TimerOfAnotherChart | Kind::Eventless | Kind::Completion(_) => false,
                };
                if is_new {
                    activity.history = History::New;
                }
            }
        }
    }

    fn index_sources(&mut self) {
        let present = self.present;
        // What a parent sends does not depend on where the child rests.
        for incoming in present.incoming.iter().filter(|incoming| !incoming.send.is_delayed()) {
            let is_from_parent =
                present.plan.calls.starting(present.id).any(|call| call.chart == incoming.sender);
            if let Some(name) = incoming.send.fixed_event().filter(|_| is_from_parent) {
                let event = present.chart.events.resolve(name.as_str());
                self.internal.remove(&event);
                self.from_parent.insert(event);
            }
        }
        for (state, activities) in self.activities.iter().enumerate() {
            for activity in activities {
                self.internal.extend(activity.events());
                let names = activity.events().map(|event| &present.chart.events.all[event].name);
                let events = names.flat_map(|name| present.chart.events.matching(name));
                for event in events.filter(|_| activity.history == History::Started) {
                    self.sources.entry(event).or_default().insert(state);
                }
            }
        }
    }

    /// A timer that stored conversations have will fire, whether or not the chart still sets it.
    fn add_stored_timers(&mut self) {
        for (&state, &(old, _)) in &self.locked {
            let labels = old.into_iter().flat_map(|old| &old.started);
            for event in labels.filter_map(|label| label.strip_prefix(TIMER)) {
                for event in self.present.chart.events.matching(event) {
                    self.sources.entry(event).or_default().insert(state);
                }
            }
        }
    }

    fn is_from_outside(&self, event: EventId) -> bool {
        let named = &self.present.chart.events.all[event];
        match &named.role {
            Some(role) => role.as_str() != MODEL_ROLE,
            None => {
                !is_platform(&named.name) && named.name != "done" && !self.internal.contains(&event)
            }
        }
    }

    /// Whether `event` does not depend on where any chart has got to.
    pub(super) fn is_only_from_outside(&self, event: EventId) -> bool {
        self.is_from_outside(event) && !self.from_parent.contains(&event)
    }

    /// The events on which a transition of `state` moves a conversation. An error is no way on.
    pub(super) fn moving(&self, state: StateId) -> Vec<&'a Descriptor> {
        let (present, transitions) =
            (self.present, &self.present.document.states[state].transitions);
        let descriptors = &present.chart.events.descriptors;
        let has_eventless = present.graph.chain(state).any(|id| descriptors[id].is_empty());
        let moves = |&&id: &&TransitionId| {
            let mut actions = present.own.tables.transitions[id].actions.iter();
            // Entering an atomic state again does nothing, unless that sets something going.
            let is_idle = present.graph.is_leaf(state) && self.activities[state].is_empty();
            let mut targets = present.chart.states.targets[id].iter();
            has_eventless
                || targets.any(|&target| !is_idle || target != Target::State(state))
                || actions.any(|(_, op)| matches!(op, Op::Raise(_) | Op::Send(_)))
        };
        let named = transitions.iter().filter(moves).flat_map(|&id| &descriptors[id]);
        named.filter(|descriptor| !is_error(descriptor.text.as_str())).collect()
    }

    /// Those of them that can come.
    fn ways_on(&self, state: StateId) -> BTreeSet<&'a str> {
        let present = self.present;
        let can_come = |event: EventId| {
            let sources = self.sources.get(&event);
            self.is_from_outside(event)
                || sources.is_some_and(|sources| present.coactive(sources, state).next().is_some())
        };
        let ways = self.moving(state).into_iter().filter(|way| can_come(way.events.start));
        ways.map(|way| way.text.as_str()).collect()
    }

    /// What keeps a stored conversation in `leaf`, if anything does. `ways` has the ways on of each state.
    fn obstacle(
        &self,
        leaf: StateId,
        ways: &[BTreeSet<&str>],
        movable: &BTreeSet<StateId>,
    ) -> Option<Obstacle<'_, 'a>> {
        let (present, graph) = (self.present, self.present.graph);
        let is_movable = present.coactive(movable, leaf).next().is_some();
        let missed = |state: StateId| {
            self.activities[state].iter().filter(|activity| activity.history != History::Started)
        };
        if self.locked[&leaf].0.is_none() {
            let activity = graph.lineage(leaf).flat_map(missed).next();
            return activity.filter(|_| !is_movable).map(Obstacle::Missed);
        }
        // The innermost state that had a way on. Those above it may only be there to give up.
        let (holder, old) = graph.lineage(leaf).find_map(|state| {
            Some((state, self.locked.get(&state)?.0?)).filter(|(_, old)| !old.takes.is_empty())
        })?;
        let inner = || graph.lineage(leaf).take_while(|&state| state >= holder);
        let is_kept =
            |event: &String| graph.lineage(leaf).any(|state| ways[state].contains(&**event));
        if inner().any(|state| !ways[state].is_empty()) || old.takes.iter().any(is_kept) {
            return None;
        }
        // Any event sets off a transition that has none, but a role can send only those that the chart gives it.
        if graph.immediate_exit(leaf).is_some() && old.from_anyone {
            return None;
        }
        let activity = inner().flat_map(missed).next().map(Obstacle::Missed);
        activity.or((!is_movable).then(|| Obstacle::NoWayOn(&old.takes[0])))
    }
}
