//! A call that waits for a person can still be allowed by that person.

use super::format::{Approvals, Entry};
use super::present::Present;
use super::release::{Faults, Release};
use crate::parse::syntax::Tool;

fn line(present: &Present<'_>, tool: &Tool) -> Approvals {
    let by = tool.approvals.iter().map(|own| own.by.iter().map(ToString::to_string).collect());
    Approvals { state: present.name(tool.state), tool: tool.name.to_string(), by: by.collect() }
}

pub(super) fn describe(present: &Present<'_>) -> Vec<Entry> {
    let tools = present.document.tools.iter().filter(|tool| !tool.approvals.is_empty());
    tools.map(|tool| Entry::Approvals(line(present, tool))).collect()
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let present = release.present;
    for (old, at) in release.all::<Approvals>() {
        let mut tools = present.document.tools.iter();
        // A tool that is gone is reported as a call.
        let Some(tool) = tools.find(|own| {
            own.name.as_str() == old.tool && Some(own.state) == present.state(&old.state)
        }) else {
            continue;
        };
        let now = line(present, tool).by;
        if let Some((_, roles)) =
            old.by.iter().enumerate().find(|(position, roles)| now.get(*position) != Some(roles))
        {
            let message = format!(
                "a stored call of `{}` may be waiting for `{}`, and its approval would be void",
                old.tool,
                roles.join("` or `")
            );
            faults.strand(
                at,
                tool.name.span(),
                message,
                "keep that <rs:approve> in its place with its `by`, and put a new one after it",
            );
        }
    }
}
