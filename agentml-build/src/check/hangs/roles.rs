//! No role is a misspelling of another, which would make a new role that nobody speaks in.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::analysis::MODEL_ROLE;
use crate::analysis::traffic::Traffic;
use crate::diagnostic::{Code, Report};
use crate::resolve::Chart;
use crate::source::Text;

/// Each role is compared with this many of the best attested.
const MAX_COMPARISONS: usize = 50;

/// Words for roles that are one letter from another such word, and so are no slips of each other.
const WORDS: &str = "backer baker banker booker broker diver driver founder funder leader lender \
    loader maker marker miner minor packer payer picker planner planter player porter poster signer \
    singer taster tester tracker trailer trainer trucker waiter writer";

/// What people call the model.
const MODEL_NAMES: [&str; 4] = ["ai", "gpt", "llm", "lm"];

#[derive(Default)]
struct Role<'a> {
    uses: Vec<&'a Text>,
    /// Whether its spelling is borne out elsewhere: by a policy, or as a part of an event's name.
    is_confirmed: bool,
}

pub(super) fn check(charts: &[Chart], report: &mut Report) {
    let mut roles = IndexMap::from([(MODEL_ROLE, Role { uses: Vec::new(), is_confirmed: true })]);
    for Chart { document, .. } in charts {
        for transition in &document.transitions {
            let Some(name) = &transition.role else { continue };
            let role = roles.entry(name.as_str()).or_default();
            role.uses.push(name);
            let mut parts = transition.events.iter().flat_map(|event| event.as_str().split('.'));
            role.is_confirmed |= parts.any(|part| part == name.as_str());
        }
        for name in
            document.policies.iter().flat_map(|own| &own.approval).flat_map(|own| &own.roles)
        {
            roles.entry(name.as_str()).or_default().is_confirmed = true;
        }
    }
    roles.sort_by_cached_key(|_, role| Reverse((role.is_confirmed, role.uses.len())));
    for (position, (name, role)) in
        roles.iter().enumerate().filter(|(_, (_, role))| !role.is_confirmed)
    {
        let mut likelier = roles.keys().take(position.min(MAX_COMPARISONS));
        let Some(meant) = likelier.find(|other| is_slip(name, other)) else { continue };
        for text in &role.uses {
            let message =
                format!("`{name}` is a role of its own, so `{meant}` cannot send this event");
            report.warning(Code::LookalikeRole, text.span(), message).did_you_mean(name, meant);
        }
    }
}

/// A role that is named after the model is not the model's, so a decision does not offer its event.
pub(super) fn check_beside_decisions(chart: &Traffic<'_>, report: &mut Report) {
    let document = chart.graph.document;
    for decision in chart.calls.iter().filter(|call| call.is_decision()) {
        let transitions = document.states[decision.state].transitions.iter();
        for role in transitions.filter_map(|&id| document.transitions[id].role.as_ref()) {
            if MODEL_NAMES.iter().any(|name| role.as_str().eq_ignore_ascii_case(name)) {
                let message = format!(
                    "`{role}` is a role of its own, so the model is not offered this event"
                );
                report
                    .warning(Code::LookalikeRole, role.span(), message)
                    .related(decision.span, "this asks the model")
                    .did_you_mean(role.as_str(), MODEL_ROLE);
            }
        }
    }
}

/// Whether two names are one slip of the hand apart, and not a pair such as `tier1` and `tier2`,
/// `team_a` and `team_b`, `payer` and `payee`, or two words.
fn is_slip(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(str::to_lowercase);
    let stem = |name: &str| {
        let unlettered = name.rsplit_once(['_', '-']).filter(|(_, last)| last.chars().count() == 1);
        let name = unlettered.map_or(name, |(stem, _)| stem).replace(char::is_numeric, "");
        name.strip_suffix("ee").map_or(name.clone(), |stem| format!("{stem}er"))
    };
    one == other
        || (one.len().max(other.len()) > 3
            && strsim::osa_distance(&one, &other) == 1
            && stem(&one) != stem(&other)
            && !are_two_words(&one, &other))
}

/// Whether the part in which two names differ is a word in both. A hand seldom slips on a word's first
/// letter, so `seller` and `teller` count as words without being listed.
fn are_two_words(one: &str, other: &str) -> bool {
    let is_word = |part: &str| WORDS.split_whitespace().any(|word| word == part);
    let mut parts = one.split(['_', '-']).zip(other.split(['_', '-']));
    parts.find(|(one, other)| one != other).is_some_and(|(one, other)| {
        one.chars().skip(1).eq(other.chars().skip(1)) || (is_word(one) && is_word(other))
    })
}
