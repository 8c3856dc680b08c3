//! A checkpoint knows states and variables by name. This finds them in the present chart, renames included.

use super::Misfit;
use crate::chart::set::States;
use crate::chart::table::{StateId, Tables, VariableId};
use crate::checkpoint::format::Name;

pub(super) const APART: &str = "its active states can no longer be active together";

impl Tables {
    pub(super) fn state_name(&self, state: StateId) -> Name {
        self.state(state).id.into()
    }

    pub(super) fn state_names<'a>(
        &self,
        states: impl IntoIterator<Item = &'a StateId>,
    ) -> Vec<Name> {
        states.into_iter().map(|&state| self.state_name(state)).collect()
    }

    pub(super) fn variable_names(&self, variables: &[VariableId]) -> Vec<Name> {
        variables.iter().map(|&id| self.variable(id).name.into()).collect()
    }

    pub(super) fn find_state(&self, name: &str) -> Result<StateId, Misfit> {
        let mut states = (0..).zip(self.states).skip(1);
        let found = states.find(|(_, node)| node.id == name || node.was.contains(&name));
        found.map(|(state, _)| state).ok_or_else(|| {
            format!(
                "its state `{name}` is gone; if that was renamed, give the new one `rs:was=\"{name}\"`"
            )
        })
    }

    /// States that were active together, of which there must not be more than can be now.
    pub(super) fn find_states(&self, names: &[Name]) -> Result<States, Misfit> {
        let mut states = States::new();
        for name in names {
            states.insert(self.find_state(name)?);
        }
        if states.len() > self.code.most_active() { Err(APART.into()) } else { Ok(states) }
    }

    /// Those of these states that the chart still has.
    pub(super) fn remaining_states(&self, names: &[Name]) -> Vec<StateId> {
        names.iter().filter_map(|name| self.find_state(name).ok()).collect()
    }

    pub(super) fn find_variable(&self, name: &str) -> Option<VariableId> {
        let mut variables = (0..).zip(self.variables);
        let found =
            variables.find(|(_, variable)| variable.name == name || variable.was.contains(&name));
        found.map(|(id, _)| id)
    }

    /// Those of these variables that the chart still has.
    pub(super) fn remaining_variables(&self, names: &[Name]) -> Vec<VariableId> {
        names.iter().filter_map(|name| self.find_variable(name)).collect()
    }
}
