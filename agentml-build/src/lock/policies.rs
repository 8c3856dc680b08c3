//! No policy's proof relies on something that stored conversations never had to meet.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::format::{Entry, Policy, State};
use super::present::Present;
use super::release::{Faults, Release};
use crate::analysis::logic::Condition;
use crate::check::{FRESH, Proved, UNREACHABLE, UNWAITED};
use crate::parse::syntax::StateId;
use crate::resolve::code::term::VariableId;
use crate::source::Span;

pub(super) fn describe(present: &Present<'_>) -> Vec<Entry> {
    let variables = |ids: &[VariableId]| {
        ids.iter().map(|&id| present.chart.variables[id].name.clone()).collect()
    };
    let states = |ids: &[StateId]| {
        present.names(ids.iter().copied().filter(|id| present.stored.contains(id)))
    };
    let line = |proved: &Proved| Policy {
        enter: present.name(proved.enter),
        approval: proved.approval.clone(),
        unless: proved.unless.clone(),
        reads: variables(&proved.reads),
        covers: variables(&proved.covers),
        holds: proved.established.iter().map(|(fact, ids)| (fact.clone(), states(ids))).collect(),
    };
    present.own.policies.iter().map(line).map(Entry::Policy).collect()
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    for policy in release.present.own.policies {
        let Some((id, leaf, line)) = unmet(release, policy) else { continue };
        let message = format!(
            "a stored conversation may have come to `{id}` without having to meet this policy"
        );
        let help = match release.present.document.contains(policy.enter, leaf) {
            true => format!("wait until no conversation is in `{id}`"),
            false => format!(
                "leave `{id}` with no way to the guarded state, and give its place to a state with a new id"
            ),
        };
        faults.strand(line, policy.span, message, help);
    }
}

/// The first locked state in which the proof of `policy` assumes a fact that no locked policy proved.
fn unmet<'a>(release: &Release<'a>, policy: &Proved) -> Option<(&'a str, StateId, Span)> {
    let present = release.present;
    let holds = |old: &'a Policy| -> HashMap<_, _> {
        old.holds.iter().map(|(fact, names)| (&**fact, present.states(names))).collect()
    };
    let released: Vec<_> = release.all::<Policy>().map(|(old, _)| (old, holds(old))).collect();
    let assumptions: Vec<_> = (policy.assumptions.iter())
        .map(|(fact, states)| (&**fact, HashSet::<&StateId>::from_iter(states)))
        .collect();
    let variables = |names: &[String]| {
        names.iter().filter_map(|name| present.variable(name)).collect::<Vec<_>>()
    };
    let agrees = |old: &Policy, fact: &str| {
        let has_same_terms = present.state(&old.enter) == Some(policy.enter)
            && Condition::stored(&old.unless).implies(&Condition::stored(&policy.unless))
            && variables(&old.reads) == policy.reads;
        old.approval == policy.approval
            && policy.covers.iter().all(|covered| variables(&old.covers).contains(covered))
            && (matches!(fact, UNWAITED | FRESH) || has_same_terms)
    };
    release.all::<State>().find_map(|(State { id, .. }, line)| {
        let leaf = present.state(id)?;
        let held = |holds: &HashMap<&str, BTreeSet<StateId>>, fact: &str| {
            holds.get(fact).is_some_and(|states| states.contains(&leaf))
        };
        let assumed = assumptions.iter().filter(|(_, states)| states.contains(&leaf));
        let facts: Vec<_> = assumed.map(|(fact, _)| *fact).collect();
        // A conversation that has not waited yet can still be held to an approval that is new.
        let is_early = facts.contains(&UNWAITED)
            && released
                .iter()
                .all(|(old, holds)| old.approval != policy.approval || held(holds, UNWAITED));
        let is_met = |fact: &&str| {
            released.iter().any(|(old, holds)| agrees(old, fact) && held(holds, fact))
                || (is_early && matches!(*fact, UNWAITED | FRESH))
        };
        (!facts.iter().all(is_met) && !is_met(&UNREACHABLE)).then_some((&**id, leaf, line))
    })
}
