//! A block that waits in its middle, for content or an element, can go on where it stopped.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::calls;
use super::format::{Block, Entry, Handler, State, Transition};
use super::present::{Owner, Present};
use super::release::{Faults, Release};
use crate::lower::blocks::Op;
use crate::parse::syntax::{StateId, TransitionId};
use crate::resolve::Target;
use crate::source::{Span, Text, one_line};

/// A block that can wait, with each call that it waits for and the number of loops around that.
pub(super) type Waiting = (Owner, Vec<(String, usize)>);

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let present = release.present;
    let waiting = waiting(present);
    let under_way = under_way(present, &waiting);
    let blocks = waiting.into_iter().map(|(owner, calls)| {
        let handler = match owner {
            Owner::Entry(_) => Handler::Entry,
            Owner::Exit(_) => Handler::Exit,
            Owner::Initial(_) => Handler::Initial,
            Owner::History(id) => Handler::History { deep: present.document.histories[id].deep },
            Owner::Transition(id) => Handler::Transition(transition(present, id)),
        };
        Entry::Block(Block { state: present.name(present.holder(owner)), handler, calls })
    });
    let transitions = under_way.into_iter().map(|id| Entry::Transition(transition(present, id)));
    // A checkpoint finds its transition by the guard that it had, should another like it be added.
    let earlier = release.lines.iter().map(|line| &line.entry);
    let earlier = earlier.filter(|entry| matches!(entry, Entry::Transition(_)));
    blocks.chain(transitions).chain(earlier.cloned()).collect()
}

pub(super) fn waiting(present: &Present<'_>) -> Vec<Waiting> {
    let calls = present.own.calls.iter().filter(|call| call.blocks());
    let labels: HashMap<Span, _> =
        calls.map(|call| (call.span, calls::labels(present, call).concat())).collect();
    let document = present.document;
    let blocks = present.blocks().map(|(owner, block)| {
        let (mut calls, mut loop_ends) = (Vec::new(), Vec::new());
        for (position, (_, op)) in block.iter().enumerate() {
            loop_ends.retain(|&end| end > position);
            let call = match *op {
                Op::Next { end, .. } => {
                    loop_ends.push(end);
                    continue;
                }
                Op::Generate(id) => document.generates[id].span,
                Op::Call(id) => document.element_calls[id].span,
                _ => continue,
            };
            calls.extend(labels.get(&call).map(|label| (label.clone(), loop_ends.len())));
        }
        (owner, calls)
    });
    blocks.filter(|(_, calls)| !calls.is_empty()).collect()
}

/// The transitions whose own content may not have run to its end when a block waits.
pub(super) fn under_way(present: &Present<'_>, waiting: &[Waiting]) -> BTreeSet<TransitionId> {
    let (graph, document) = (present.graph, present.document);
    let (mut exits, mut stopping) = (BTreeSet::new(), BTreeSet::new());
    for (owner, _) in waiting {
        match *owner {
            Owner::Exit(state) => _ = exits.insert(state),
            Owner::Transition(id) => _ = stopping.insert(id),
            Owner::Entry(_) | Owner::Initial(_) | Owner::History(_) => {}
        }
    }
    let all = || 0..document.transitions.len();
    stopping.extend(all().filter(|&id| {
        present.coactive(&exits, graph.source(id)).any(|state| graph.exits(id, state))
    }));
    let sources = stopping.iter().map(|&id| graph.source(id)).collect();
    let coincides = |id: TransitionId| {
        let beside = present.coactive(&sources, graph.source(id));
        (beside.flat_map(|state| &document.states[state].transitions))
            .any(|other| stopping.contains(other) && graph.can_coincide(*other, id))
    };
    all().filter(|id| stopping.contains(id) || coincides(*id)).collect()
}

fn transition(present: &Present<'_>, id: TransitionId) -> Transition {
    let node = &present.document.transitions[id];
    Transition {
        source: present.name(node.source),
        events: node.events.iter().map(Text::to_string).collect(),
        targets: present.names(targets(present, id)),
        cond: node.cond.map(|cond| one_line(present.document.expressions[cond].text.as_str())),
    }
}

fn targets(present: &Present<'_>, id: TransitionId) -> impl Iterator<Item = StateId> {
    present.chart.states.targets[id].iter().map(|target| Target::state(*target, present.document))
}

/// As in a restore, its guard matters only where its source, events and targets do not tell it from another.
fn find_transition(
    present: &Present<'_>,
    old: &Transition,
    source: StateId,
) -> Option<TransitionId> {
    let is_alike = |&id: &TransitionId| {
        let events = present.document.transitions[id].events.iter().map(Text::as_str);
        events.eq(&old.events)
            && targets(present, id).eq(old.targets.iter().filter_map(|name| present.state(name)))
    };
    let own = present.document.states[source].transitions.iter().copied();
    let alike: Vec<_> = own.filter(is_alike).collect();
    alike.iter().copied().find(|&id| alike.len() == 1 || transition(present, id).cond == old.cond)
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    const HELP: &str = "leave it as it was, and put the new form in a new state";
    let present = release.present;
    for (old, line) in release.all::<Transition>() {
        if let Some(source) = present.state(&old.source)
            && find_transition(present, old, source).is_none()
        {
            let event = match &old.events[..] {
                [] => "with no event".to_owned(),
                events => format!("on `{}`", events.join(" ")),
            };
            let message = format!(
                "a stored conversation may be in the middle of a transition {event}, which `{}` no longer has",
                old.source
            );
            let help = "keep its event, its targets and, if there is another like it, its guard";
            faults.strand(line, present.span(source), message, help);
        }
    }

    let (waiting, calls): (HashMap<_, _>, _) =
        (waiting(present).into_iter().collect(), calls::index(present));
    let reordered = reordered(release);
    for (old, line) in release.all::<Block>() {
        let Some(state) = present.state(&old.state) else { continue };
        let Some(owner) = find_owner(present, &old.handler, state) else { continue };
        let mut now = HashMap::<&str, Vec<usize>>::new();
        for (label, loops) in
            owner.and_then(|owner| waiting.get(&owner)).into_iter().flatten().rev()
        {
            now.entry(label).or_default().push(*loops);
        }
        let is_ordered = !matches!(old.handler, Handler::Transition(_));
        let parallel = present.document.ancestors(state).find(|above| reordered.contains(above));
        for (label, loops) in &old.calls {
            let label = calls::renamed(present, label);
            let change = match (now.get_mut(&*label).and_then(Vec::pop), parallel) {
                (None, _) => "which has moved to another block".to_owned(),
                (Some(present), _) if present != *loops => "whose loops have changed".to_owned(),
                (_, Some(parallel)) if is_ordered => {
                    format!(
                        "and the regions of `{}` have changed their order",
                        present.graph.id(parallel)
                    )
                }
                _ => continue,
            };
            let message =
                format!("a conversation in `{}` may be waiting for {label}, {change}", old.state);
            // One that is gone altogether is reported with the calls.
            if let Some([call, ..]) = calls.get(&(state, label)).map(Vec::as_slice) {
                faults.strand(line, call.span, message, HELP);
            }
        }
    }
}

/// The present block for an old one, if there is any. A transition that is gone has a fault of its own, and gives nothing.
fn find_owner(present: &Present<'_>, handler: &Handler, state: StateId) -> Option<Option<Owner>> {
    Some(match handler {
        Handler::Entry => Some(Owner::Entry(state)),
        Handler::Exit => Some(Owner::Exit(state)),
        Handler::Initial => Some(Owner::Initial(state)),
        Handler::History { deep } => (present.document.histories.iter())
            .position(|history| history.parent == state && history.deep == *deep)
            .map(Owner::History),
        Handler::Transition(old) => Some(Owner::Transition(find_transition(present, old, state)?)),
    })
}

/// The `<parallel>` states whose regions are entered and left in another order than before.
fn reordered(release: &Release<'_>) -> HashSet<StateId> {
    let present = release.present;
    let is_changed =
        |old: &&State| !old.regions.iter().filter_map(|name| present.state(name)).is_sorted();
    let states = release.all::<State>().map(|(old, _)| old);
    states.filter(is_changed).filter_map(|old| present.state(&old.id)).collect()
}
