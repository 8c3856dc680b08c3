//! The active states, and those that history remembers.

use super::Refusal;
use crate::chart::Chart;
use crate::chart::set::{Mask, Set};
use crate::chart::table::{HistoryId, Kind, ROOT, StateId};
use crate::checkpoint::format::{self, Name, Stage};
use crate::engine::Engine;
use crate::engine::microstep::Suspended;

const APART: &str = "its active states can no longer be active together";

pub(super) fn name<C: Chart>(state: StateId) -> Name {
    C::TABLES.state(state).id.into()
}

pub(super) fn names<C: Chart>(states: C::Set) -> Vec<Name> {
    states.iter().map(name::<C>).collect()
}

pub(super) fn find<C: Chart>(name: &str) -> Result<StateId, Refusal> {
    let found =
        (0..).zip(C::TABLES.states).skip(1).find(|(_, it)| it.id == name || it.was.contains(&name));
    found.map(|(state, _)| state).ok_or_else(|| {
        format!(
            "its state `{name}` is gone; if that was renamed, give the new one `rs:was=\"{name}\"`"
        )
    })
}

pub(super) fn find_all<C: Chart>(names: &[Name]) -> Result<C::Set, Refusal> {
    let mut states = Mask::<C>::EMPTY;
    for name in names {
        states.insert(find::<C>(name)?);
    }
    (states.iter().count() <= C::Set::CAPACITY)
        .then(|| states.convert())
        .ok_or_else(|| APART.into())
}

pub(super) fn save_history<C: Chart>(history: HistoryId, states: C::Set) -> format::History {
    let history = &C::TABLES.histories[usize::from(history)];
    format::History {
        of: name::<C>(history.parent),
        deep: history.is_deep,
        states: names::<C>(states),
    }
}

/// A history state is known by its parent and its kind, which decide all that it remembers.
pub(super) fn find_histories<C: Chart>(saved: &format::History) -> impl Iterator<Item = HistoryId> {
    let parent = find::<C>(&saved.of).ok();
    let all = (0..).zip(C::TABLES.histories);
    all.filter(move |(_, it)| Some(it.parent) == parent && it.is_deep == saved.deep)
        .map(|(id, _)| id)
}

/// Whether `states` can be active together below `top`. Those in `whole` must have all that they need inside.
fn check_structure<C: Chart>(
    top: StateId,
    states: Mask<C>,
    whole: impl Fn(StateId) -> bool,
) -> Result<(), Refusal> {
    let is_broken = |&state: &StateId| {
        let node = C::TABLES.state(state);
        let children = || C::TABLES.children(state);
        let has_parent = state == top || node.parent == top || states.contains(node.parent);
        !has_parent
            || match (node.kind, children().filter(|&child| states.contains(child)).count()) {
                (Kind::Compound, active) => active > 1 || (active == 0 && whole(state)),
                (Kind::Parallel, active) => active < children().count() && whole(state),
                (Kind::Atomic | Kind::Final, _) => false,
            }
    };
    match states.iter().chain([top]).find(is_broken) {
        Some(ROOT) => Err(APART.into()),
        Some(state) => Err(format!(
            "its state `{}` has moved, or has other states inside it",
            name::<C>(state)
        )),
        None => Ok(()),
    }
}

impl<C: Chart> Engine<C> {
    pub(super) fn save_history(&self) -> Vec<format::History> {
        let remembered =
            (0..).zip(self.history.as_ref()).filter(|(_, states)| states.first().is_some());
        remembered.map(|(history, states)| save_history::<C>(history, *states)).collect()
    }

    pub(super) fn restore_history(&mut self, saved: &[format::History]) -> Result<(), Refusal> {
        for saved in saved {
            for history in find_histories::<C>(saved).map(usize::from) {
                let (states, parent) =
                    (find_all::<C>(&saved.states)?, C::TABLES.histories[history].parent);
                // Default entry fills in whatever is missing.
                check_structure::<C>(parent, states.convert(), |_| false)?;
                self.history.as_mut()[history] = states;
            }
        }
        Ok(())
    }

    pub(super) fn check_configuration(&self, is_done: bool) -> Result<(), Refusal> {
        let mut states: Mask<C> = self.context.active.convert();
        if !self.to_invoke.iter().all(|state| states.contains(state)) {
            return Err(APART.into());
        }
        // An extension has ended it.
        if is_done && states.first().is_none() {
            return Ok(());
        }
        if let Some(Suspended { step, .. }) = self.suspended.as_deref() {
            // States that are still to be entered get their default children then.
            check_structure::<C>(ROOT, states, |_| false)?;
            states.subtract(&step.exit.convert());
            let begun = usize::from(!matches!(step.stage, Stage::Outside));
            if step.enter.iter().skip(begun).any(|state| states.contains(state)) {
                return Err(APART.into());
            }
            states.add(&step.enter.convert());
            return check_structure::<C>(ROOT, states, |state| !step.enter.contains(state));
        }
        check_structure::<C>(ROOT, states, |_| true)?;
        match states.first().filter(|&top| (C::TABLES.state(top).kind == Kind::Final) != is_done) {
            Some(top) => {
                Err(format!("its state `{}` has become final, or is so no longer", name::<C>(top)))
            }
            None => Ok(()),
        }
    }
}
