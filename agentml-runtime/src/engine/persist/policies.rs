//! A policy's proof assumes that a conversation came to its states by the chart's own paths.
//!
//! One that came by an older chart's may go on only if that chart proved the same things of them.

use super::Refusal;
use super::data::find_variable;
use super::states::{find, name};
use crate::chart::Chart;
use crate::chart::set::{Mask, Set};
use crate::chart::table::{Policy, StateId};
use crate::checkpoint::format::{self, Name};
use crate::engine::Engine;

/// No approval has been waited for yet.
const UNWAITED: &str = "unwaited";
/// Nothing has been written since one was.
const FRESH: &str = "fresh";

/// Whether the condition `old` implies `new`: it is the same, or compares one variable with a tighter bound.
fn implies(old: &str, new: &str) -> bool {
    fn comparison(condition: &str) -> Option<(&str, f64)> {
        let (start, bound) = condition.strip_suffix(')')?.rsplit_once(" $0 ")?;
        Some((start, bound.parse().ok()?))
    }

    match (comparison(old), comparison(new)) {
        (Some((own @ ("(<" | "(<="), old)), Some((other, new))) => own == other && old <= new,
        (Some((own @ ("(>" | "(>="), old)), Some((other, new))) => own == other && old >= new,
        _ => old == new,
    }
}

impl<C: Chart> Policy<C> {
    fn holds(&self, state: StateId) -> impl Iterator<Item = &'static str> {
        self.assumptions
            .iter()
            .filter(move |(_, states)| states.contains(state))
            .map(|(fact, _)| *fact)
    }

    /// Whether `fact` means as much under the `old` policy as under this one.
    fn agrees_with(&self, old: &format::Policy, fact: &str) -> bool {
        let variables = |names: &[Name]| {
            names.iter().filter_map(|it| find_variable::<C>(it)).collect::<Vec<_>>()
        };
        let covered = variables(&old.covers);
        let has_same_terms = || {
            find::<C>(&old.enter) == Ok(self.enter)
                && implies(&old.unless, self.unless)
                && variables(&old.reads) == self.reads
        };
        old.approval == self.approval
            && self.covers.iter().all(|variable| covered.contains(variable))
            && (matches!(fact, UNWAITED | FRESH) || has_same_terms())
    }
}

impl<C: Chart> Engine<C> {
    /// The atomic states that are active, or that a suspended microstep may come to.
    fn held_leaves(&self) -> Mask<C> {
        let mut states: Mask<C> = self.context.active.convert();
        let enter = self.suspended.as_ref().map_or(Set::EMPTY, |it| it.step.enter);
        for state in enter.iter() {
            let end = C::TABLES.state(state).end;
            if enter.within(state + 1, end).first().is_none() {
                states.add(&C::TABLES.leaves.within(state, end));
            }
        }
        states.and(&C::TABLES.leaves)
    }

    pub(super) fn save_policies(&self) -> Vec<format::Policy> {
        let variables = |ids: &[u16]| {
            ids.iter().map(|&id| C::TABLES.variables[usize::from(id)].name.into()).collect()
        };
        let save = |policy: &Policy<C>| format::Policy {
            enter: name::<C>(policy.enter),
            approval: policy.approval.into(),
            unless: policy.unless.into(),
            reads: variables(policy.reads),
            covers: variables(policy.covers),
            holds: self
                .held_leaves()
                .iter()
                .map(|leaf| (name::<C>(leaf), policy.holds(leaf).map(Name::from).collect()))
                .collect(),
        };
        C::TABLES.policies.iter().map(save).collect()
    }

    pub(super) fn check_policies(&self, saved: &[format::Policy]) -> Result<(), Refusal> {
        for (policy, leaf) in C::TABLES
            .policies
            .iter()
            .flat_map(|it| self.held_leaves().iter().map(move |leaf| (it, leaf)))
        {
            let held = |old: &format::Policy, fact: &str| {
                old.holds.iter().any(|(state, facts)| {
                    find::<C>(state) == Ok(leaf) && facts.iter().any(|it| it == fact)
                })
            };
            let is_proved =
                |fact| saved.iter().any(|old| policy.agrees_with(old, fact) && held(old, fact));
            // Before any wait, a conversation can be held to an approval that is new to it.
            let is_early = policy.holds(leaf).any(|fact| fact == UNWAITED)
                && saved.iter().all(|old| old.approval != policy.approval || held(old, UNWAITED));
            if !policy
                .holds(leaf)
                .all(|fact| is_proved(fact) || (is_early && matches!(fact, UNWAITED | FRESH)))
            {
                let [leaf, guarded] = [leaf, policy.enter].map(name::<C>);
                return Err(format!(
                    "it came to `{leaf}` without having to meet the present policy on `{guarded}`"
                ));
            }
        }
        Ok(())
    }
}
