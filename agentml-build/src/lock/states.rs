//! Each state that a checkpoint can name is still there, with its kind, its parent and its regions.

use super::format::{Entry, State};
use super::present::Present;
use super::release::{Faults, Release};
use crate::parse::syntax::{Kind, ROOT, StateId};

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let present = release.present;
    let own = present.stored.range(ROOT + 1..).map(|&state| line(present, state));
    // It has been renamed, or new conversations no longer rest in it.
    let earlier = release.all::<State>().map(|(old, _)| old).filter(|old| {
        let is_listed =
            |state| present.stored.contains(&state) && present.graph.id(state) == old.id;
        !present.state(&old.id).is_some_and(is_listed)
    });
    own.chain(earlier.cloned()).map(Entry::State).collect()
}

fn line(present: &Present<'_>, state: StateId) -> State {
    let node = &present.document.states[state];
    let kind = match node.kind {
        Kind::Atomic => "atomic",
        Kind::Compound => "compound",
        Kind::Parallel => "parallel",
        Kind::Final => "final",
    };
    let regions = present.document.children(state).filter(|_| node.kind == Kind::Parallel);
    State {
        id: present.name(state),
        kind: kind.into(),
        parent: present.name(node.parent),
        regions: present.names(regions),
    }
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let present = release.present;
    for (old @ State { id, parent, .. }, line) in release.all::<State>() {
        match present.state(id) {
            None => faults.strand(
                line,
                present.span(present.state(parent).unwrap_or(ROOT)),
                format!("a stored conversation may be in `{id}`, which is gone"),
                format!("if it was renamed, give the new state `rs:was=\"{id}\"`"),
            ),
            Some(state) => {
                let Some(change) = change(present, old, state) else { continue };
                faults.strand(
                    line,
                    present.span(state),
                    format!("a stored conversation may be in `{id}`, which {change}"),
                    "leave it as it was, and give the new form a new id",
                );
            }
        }
    }
}

fn change(present: &Present<'_>, old: &State, state: StateId) -> Option<String> {
    let now = line(present, state);
    if now.kind != old.kind {
        return Some(format!("was {} and is now {}", old.kind, now.kind));
    }
    let parent = present.document.states[state].parent;
    if present.state(&old.parent).is_some_and(|former| former != parent) {
        return Some("has moved into another state".into());
    }
    let region = *present.states(&now.regions).difference(&present.states(&old.regions)).next()?;
    Some(format!("has the new region `{}`", present.graph.id(region)))
}
