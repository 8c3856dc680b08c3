//! No role is a misspelling of another, which would make a new role that nobody speaks in.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::analysis::MODEL_ROLE;
use crate::diagnostic::{Code, Report};
use crate::resolve::Chart;
use crate::source::Text;

/// Each role is compared with this many of the best attested.
const MAX_COMPARISONS: usize = 50;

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
        for (_, name) in document.policies.iter().filter_map(|policy| policy.approval.as_ref()) {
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
            report
                .warning(Code::LookalikeRole, text.span(), message)
                .help(format!("did you mean `{meant}`?"));
        }
    }
}

/// Whether two names are one slip of the hand apart, and not a pair such as `tier1` and `tier2`,
/// `team_a` and `team_b`, or `payer` and `payee`.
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
            && stem(&one) != stem(&other))
}
