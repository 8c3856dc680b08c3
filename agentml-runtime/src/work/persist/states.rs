//! The active states, and those that history remembers.

use super::Misfit;
use super::names::APART;
use crate::chart::set::States;
use crate::chart::table::{HistoryId, Kind, ROOT, StateId, Tables};
use crate::checkpoint::format::{self, Stage};
use crate::work::{Suspended, View, Worker};

pub(super) fn save_history(
    tables: &Tables,
    history: HistoryId,
    states: &States,
) -> format::History {
    let history = tables.history(history);
    format::History {
        of: tables.state_name(history.parent),
        deep: history.is_deep,
        states: tables.state_names(states),
    }
}

/// A history state is known by its parent and its kind, which decide all that it remembers.
pub(super) fn find_histories(
    tables: &Tables,
    saved: &format::History,
) -> impl Iterator<Item = HistoryId> {
    let parent = tables.find_state(&saved.of).ok();
    let all = (0..).zip(tables.histories);
    all.filter(move |(_, history)| Some(history.parent) == parent && history.is_deep == saved.deep)
        .map(|(id, _)| id)
}

/// Checks that `states` can be active together below `top`. A state for which `is_whole` holds must also
/// have every active child that it needs.
fn check_structure(
    tables: &Tables,
    top: StateId,
    states: &States,
    is_whole: impl Fn(StateId) -> bool,
) -> Result<(), Misfit> {
    let is_broken = |&state: &StateId| {
        let node = tables.state(state);
        let children = || tables.children(state);
        let has_parent = state == top || node.parent == top || states.contains(&node.parent);
        !has_parent
            || match (node.kind, children().filter(|child| states.contains(child)).count()) {
                (Kind::Compound, active) => active > 1 || (active == 0 && is_whole(state)),
                (Kind::Parallel, active) => active < children().count() && is_whole(state),
                (Kind::Atomic | Kind::Final, _) => false,
            }
    };
    match states.iter().copied().chain([top]).find(is_broken) {
        Some(ROOT) => Err(APART.into()),
        Some(state) => Err(format!(
            "its state `{}` has moved, or has other states inside it",
            tables.state(state).id
        )),
        None => Ok(()),
    }
}

impl View<'_> {
    pub(super) fn save_history(self) -> Vec<format::History> {
        let tables = self.work.tables;
        let save = |(id, _)| {
            let states = self.scope.remembered(id);
            (!states.is_empty()).then(|| save_history(tables, id, &states))
        };
        (0..).zip(tables.histories).filter_map(save).collect()
    }

    pub(super) fn check_configuration(self, active: &States, is_done: bool) -> Result<(), Misfit> {
        let tables = self.work.tables;
        if !self.work.to_invoke.is_subset(active) {
            return Err(APART.into());
        }
        // A conversation that an extension has ended is in no state.
        if is_done && active.is_empty() {
            return Ok(());
        }
        if let Some(Suspended { exit, enter, stage, .. }) = self.work.suspended.as_deref() {
            // States that are still to be entered get their default children then.
            check_structure(tables, ROOT, active, |_| false)?;
            let staying = active - exit;
            let begun = usize::from(*stage != Stage::Outside);
            if enter.iter().skip(begun).any(|state| staying.contains(state)) {
                return Err(APART.into());
            }
            return check_structure(tables, ROOT, &(&staying | enter), |state| {
                !enter.contains(&state)
            });
        }
        check_structure(tables, ROOT, active, |_| true)?;
        match active.first().map(|&top| tables.state(top)) {
            Some(top) if (top.kind == Kind::Final) != is_done => {
                Err(format!("its state `{}` has become final, or is so no longer", top.id))
            }
            _ => Ok(()),
        }
    }
}

impl Worker<'_> {
    pub(super) fn restore_history(&mut self, saved: &[format::History]) -> Result<(), Misfit> {
        let tables = self.work.tables;
        for saved in saved {
            for history in find_histories(tables, saved) {
                let states = tables.find_states(&saved.states)?;
                // Default entry fills in whatever is missing.
                check_structure(tables, tables.history(history).parent, &states, |_| false)?;
                self.scope.set_remembered(history, &states);
            }
        }
        Ok(())
    }
}
