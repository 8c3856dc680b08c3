//! The facts from which the gate enforces a policy.

use serde_json::{Map, Value as Json};

use super::{Misfit, unsaveable};
use crate::chart::policy::Policy;
use crate::checkpoint::format::{self, Name};
use crate::checkpoint::values::{read_one, write_one};
use crate::error::Error;
use crate::work::permit::{Approved, Covered, Permit};
use crate::work::{View, Worker};

impl View<'_> {
    /// The facts of the policy at this position.
    pub(super) fn save_permit(self, position: usize) -> Result<format::Permit, Error> {
        let (tables, blank) = (self.work.tables, Permit::default());
        let permit = self.work.variables.permits.get(position).unwrap_or(&blank);
        let save = |values: &Covered| {
            let entries = tables.policies[position].covers.iter().zip(values);
            let entry = |(&variable, value)| {
                let name = tables.variable(variable).name;
                Ok((name.to_owned(), write_one(value).map_err(unsaveable(format!("`{name}`")))?))
            };
            entries.map(entry).collect::<Result<_, Error>>()
        };
        Ok(format::Permit {
            waited: permit.waited.as_ref().map(save).transpose()?,
            approved: match &permit.approved {
                Some(Approved::Values(values)) => Some(save(values)?),
                Some(Approved::Presumed) | None => None,
            },
            is_presumed: matches!(permit.approved, Some(Approved::Presumed)),
            unwritten: (permit.unwritten.iter())
                .map(|(variable, block)| (tables.variable(*variable).name.into(), block.clone()))
                .collect(),
            entered: permit.entered.as_ref().map(save).transpose()?,
            called: permit.called.iter().copied().map(Name::from).collect(),
        })
    }
}

impl Worker<'_> {
    /// Facts that the checkpoint could not have count as met: those of a policy that is new to it, or of
    /// any policy if it is older than these facts.
    pub(super) fn restore_permits(&mut self, saved: &[format::Policy]) -> Result<(), Misfit> {
        let tables = self.work.tables;
        for (position, policy) in tables.policies.iter().enumerate() {
            *self.work.permit(position) = self.presume_permit(policy);
        }
        // An approval whose transition waits for a call is still at hand, so it need not be presumed.
        if let Some(transitions) = self.work.suspended.as_ref().map(|step| step.transitions.clone())
        {
            self.note_approvals(&transitions);
        }
        for (position, policy) in tables.policies.iter().enumerate() {
            let is_alike = |old: &&format::Policy| {
                old.approval == policy.approval && tables.find_state(&old.enter) == Ok(policy.enter)
            };
            let mut alike = saved.iter().filter(is_alike);
            let same = alike.clone().find(|old| {
                old.unless == policy.unless
                    && tables.remaining_variables(&old.covers) == policy.covers
            });
            if let Some(permit) = same.or_else(|| alike.next()).and_then(|old| old.permit.as_ref())
            {
                *self.work.permit(position) = self.restore_permit(policy, permit)?;
            }
        }
        Ok(())
    }

    fn restore_permit(&self, policy: &Policy, saved: &format::Permit) -> Result<Permit, Misfit> {
        let restore = |values: &Option<_>| {
            values.as_ref().map(|values| self.restore_covered(policy, values)).transpose()
        };
        let approved = restore(&saved.approved)?.map(Approved::Values);
        let called =
            policy.functions.iter().filter(|name| saved.called.contains(&Name::from(**name)));
        Ok(Permit {
            waited: restore(&saved.waited)?,
            approved: approved.or(saved.is_presumed.then_some(Approved::Presumed)),
            unwritten: (saved.unwritten.iter())
                .filter_map(|(name, block)| {
                    Some((self.work.tables.find_variable(name)?, block.clone()))
                })
                .filter(|(variable, _)| policy.covers.contains(variable))
                .collect(),
            entered: restore(&saved.entered)?,
            called: called.copied().collect(),
        })
    }

    /// A variable that was not covered then is taken to have had its present value.
    fn restore_covered(
        &self,
        policy: &Policy,
        saved: &Map<String, Json>,
    ) -> Result<Covered, Misfit> {
        let mut values = self.covered(policy);
        for (name, json) in saved {
            let variable = self.work.tables.find_variable(name);
            if let Some(position) = policy.covers.iter().position(|own| Some(*own) == variable) {
                values[position] = read_one(json)?;
            }
        }
        Ok(values)
    }

    /// The most that the proof says of a conversation in these states.
    fn presume_permit(&self, policy: &Policy) -> Permit {
        let may_be_approved = self.work.suspended.is_some()
            || self.scope.active().into_iter().any(|state| policy.has_permit_in(state));
        Permit {
            approved: may_be_approved.then_some(Approved::Presumed),
            entered: self.scope.is_active(policy.enter).then(|| self.covered(policy)),
            ..Permit::default()
        }
    }
}
