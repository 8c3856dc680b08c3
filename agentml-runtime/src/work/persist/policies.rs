//! A policy's proof assumes that a conversation came to its states by the chart's own paths.
//!
//! One that came by an older chart's may go on only if that chart proved the same things of them.

use std::ops::RangeInclusive;

use super::Misfit;
use crate::chart::policy::{Policy, ProvedFact};
use crate::chart::set::States;
use crate::chart::table::{StateId, Tables};
use crate::checkpoint::format::{self, Name};
use crate::error::Error;
use crate::work::View;

/// The fact that the conversation has a permit to enter the guarded state.
const PERMIT: &str = "permit";
/// The fact that the conversation has not yet been in a state that waits for the approval.
const UNWAITED: &str = "unwaited";
/// The fact that no covered variable has been written since the conversation began to wait for the approval.
const FRESH: &str = "fresh";

impl Policy {
    fn is_implied_by(&self, old: &str) -> bool {
        let is_tighter = |(start, limits): &(&str, RangeInclusive<f64>)| {
            let limit =
                old.strip_prefix(start).and_then(|rest| rest.strip_suffix(')')?.parse().ok());
            limit.is_some_and(|limit| limits.contains(&limit))
        };
        old == self.unless || self.implied_by.as_ref().is_some_and(is_tighter)
    }

    /// The names of the facts whose `states` have an atomic state.
    fn facts_in(
        &self,
        leaf: StateId,
        states: fn(&ProvedFact) -> &[StateId],
    ) -> impl Iterator<Item = &'static str> {
        let own = self.facts.iter().filter(move |fact| states(fact).binary_search(&leaf).is_ok());
        own.map(|fact| fact.name)
    }

    pub(super) fn has_permit_in(&self, leaf: StateId) -> bool {
        self.facts_in(leaf, |fact| fact.holds_in).any(|fact| fact == PERMIT)
    }

    /// Whether `fact` means as much under the `old` policy as under this one.
    fn agrees_with(&self, tables: &Tables, old: &format::Policy, fact: &str) -> bool {
        let covered = tables.remaining_variables(&old.covers);
        let has_same_terms = || {
            tables.find_state(&old.enter) == Ok(self.enter)
                && self.is_implied_by(&old.unless)
                && tables.remaining_variables(&old.reads) == self.reads
        };
        old.approval == self.approval
            && self.covers.iter().all(|variable| covered.contains(variable))
            && (matches!(fact, UNWAITED | FRESH) || has_same_terms())
    }

    /// Whether the `saved` policies proved all that this one relies on in `leaf`.
    fn is_met_by(&self, tables: &Tables, saved: &[format::Policy], leaf: StateId) -> bool {
        let held = |old: &format::Policy, fact: &str| {
            old.holds.iter().any(|(state, facts)| {
                tables.find_state(state) == Ok(leaf) && facts.iter().any(|held| held == fact)
            })
        };
        let is_proved =
            |fact| saved.iter().any(|old| self.agrees_with(tables, old, fact) && held(old, fact));
        // Before any wait, a conversation can be held to an approval that is new to it.
        let needed = || self.facts_in(leaf, |fact| fact.needed_in);
        let is_early = needed().any(|fact| fact == UNWAITED)
            && saved.iter().all(|old| old.approval != self.approval || held(old, UNWAITED));
        needed().all(|fact| is_proved(fact) || (is_early && matches!(fact, UNWAITED | FRESH)))
    }
}

impl View<'_> {
    /// The atomic states that are active, or that a suspended microstep may come to.
    fn held_leaves(self, active: &States) -> States {
        let tables = self.work.tables;
        let is_leaf = |&state: &StateId| tables.state(state).is_leaf();
        let mut leaves = States::new();
        leaves.extend(active.iter().copied().filter(is_leaf));
        if let Some(suspended) = &self.work.suspended {
            for &state in &suspended.enter {
                let end = tables.state(state).end;
                if suspended.enter.range(state + 1..end).next().is_none() {
                    leaves.extend((state..end).filter(is_leaf));
                }
            }
        }
        leaves
    }

    pub(super) fn save_policies(self, active: &States) -> Result<Vec<format::Policy>, Error> {
        let tables = self.work.tables;
        let save = |(position, policy): (usize, &Policy)| {
            let holds = self.held_leaves(active).into_iter().map(|leaf| {
                let facts = policy.facts_in(leaf, |fact| fact.holds_in);
                (tables.state_name(leaf), facts.map(Name::from).collect())
            });
            Ok(format::Policy {
                enter: tables.state_name(policy.enter),
                approval: policy.approval.into(),
                unless: policy.unless.into(),
                reads: tables.variable_names(policy.reads),
                covers: tables.variable_names(policy.covers),
                holds: holds.collect(),
                permit: Some(self.save_permit(position)?),
            })
        };
        tables.policies.iter().enumerate().map(save).collect()
    }

    pub(super) fn check_policies(
        self,
        saved: &[format::Policy],
        active: &States,
    ) -> Result<(), Misfit> {
        let tables = self.work.tables;
        for policy in tables.policies {
            let leaves = self.held_leaves(active);
            if let Some(&leaf) = leaves.iter().find(|&&leaf| !policy.is_met_by(tables, saved, leaf))
            {
                let [leaf, guarded] = [leaf, policy.enter].map(|state| tables.state(state).id);
                return Err(format!(
                    "it came to `{leaf}` without having to meet the present policy on `{guarded}`"
                ));
            }
        }
        Ok(())
    }
}
