//! No policy on calls relies on something that stored conversations never had to meet, or never counted.

use std::collections::{BTreeSet, HashSet};

use super::calls::labels;
use super::format::{Call, Entry, Fact, State, Tally};
use super::present::Present;
use super::release::{Faults, Release};
use crate::analysis::call_routes::Routes;
use crate::analysis::logic::Condition;
use crate::check::{HOLDS, Relied};
use crate::lower::Plan;
use crate::parse::syntax::{CallPolicy, Clause, StateId};

pub(super) fn describe(present: &Present<'_>) -> Vec<Entry> {
    let fact = |relied: &Relied| Fact {
        name: relied.name.clone(),
        reads: relied.reads.iter().map(|&own| present.chart.variables[own].name.clone()).collect(),
        states: present
            .names(relied.holds_in.iter().copied().filter(|own| present.stored.contains(own))),
    };
    let facts = present.plan.proofs.of_calls[present.id].iter().map(fact).map(Entry::Fact);
    let tallies = tallies(present.plan).filter(|_| present.id == 0);
    facts.chain(tallies.map(|(_, tally)| Entry::Tally(tally))).collect()
}

/// What the limits of all the charts have a conversation count.
fn tallies<'a>(plan: &'a Plan<'_>) -> impl Iterator<Item = (&'a CallPolicy, Tally)> {
    let limits = plan.analysis.call_policies().filter(|(_, policy)| policy.is_limit());
    limits.flat_map(|(id, policy)| {
        let sum = if let Clause::Sum { of, .. } = policy.clause {
            Some(plan.charts[id].sum_name(of))
        } else {
            None
        };
        policy
            .calls
            .iter()
            .map(move |call| (policy, Tally { call: call.to_string(), sum: sum.clone() }))
    })
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let present = release.present;
    for relied in &present.plan.proofs.of_calls[present.id] {
        let is_as_strong = |old: &&Fact| {
            let conditions = old.name.strip_prefix(HOLDS).zip(relied.name.strip_prefix(HOLDS));
            let reads = old.reads.iter().filter_map(|name| present.variable(name));
            reads.eq(relied.reads.iter().copied())
                && (old.name == relied.name
                    || conditions.is_some_and(|(old, new)| {
                        Condition::stored(old).implies(&Condition::stored(new))
                    }))
        };
        let released = release.all::<Fact>().map(|(old, _)| old).filter(is_as_strong);
        let (held, assumed) =
            (released.flat_map(|old| present.states(&old.states)), assumed(present, relied));
        let unmet = &assumed - &held.collect();
        let mut states = release.all::<State>();
        if let Some((State { id, .. }, line)) =
            states.find(|(own, _)| present.state(&own.id).is_some_and(|it| unmet.contains(&it)))
        {
            let message = format!(
                "a stored conversation may have come to `{id}` without having to meet this policy"
            );
            let help = format!(
                "leave `{id}` with no way to these calls, and give its place to a state with a new id"
            );
            faults.strand(line, relied.span, message, help);
        }
    }
}

/// The atomic states from which a call can come to need the fact, with nothing on the way that makes it hold.
fn assumed(present: &Present<'_>, relied: &Relied) -> BTreeSet<StateId> {
    let graph = present.graph;
    let mut leaves: BTreeSet<_> =
        relied.needed_by.iter().flat_map(|&state| graph.leaves(state)).collect();
    let ways_in = leaves.iter().flat_map(|&leaf| graph.entering[leaf].iter().copied()).collect();
    leaves.extend(graph.leading_to(ways_in, |id| relied.made_by.binary_search(&id).is_err()));
    &leaves & &relied.holds_in.iter().copied().collect()
}

/// A limit is the whole conversation's, so its lines are the root's, whichever chart makes the calls.
pub(super) fn check_limits(releases: &[Release<'_>], faults: &mut Faults<'_>) {
    let Some(root) = releases.first() else { return };
    let (plan, counted) =
        (root.present.plan, root.all::<Tally>().map(|(old, _)| old).collect::<Vec<_>>());
    let mut uncounted = tallies(plan).filter(|(_, tally)| !counted.contains(&tally)).peekable();
    if uncounted.peek().is_none() {
        return;
    }
    let routes = Routes::of(plan.analysis);
    for (policy, Tally { call, .. }) in uncounted {
        let released = routes.named(&call).find_map(|route| {
            let release = &releases[route.chart];
            let labels: HashSet<_> = labels(release.present, route.call).into_iter().collect();
            release.all::<Call>().find(|(old, _)| labels.contains(&old.call))
        });
        if let Some((_, line)) = released {
            let message = format!(
                "a stored conversation may have called `{call}` without counting that for this limit"
            );
            faults.strand(
                line,
                policy.span,
                message,
                "keep what the limit counts as it was released; its `times` and `max` can change",
            );
        }
    }
}
