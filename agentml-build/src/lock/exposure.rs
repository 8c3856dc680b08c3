//! A stored value stays private if it was, and one that came from outside becomes no SQL, command or the like.

use super::calls;
use super::format::{Data, Entry};
use super::release::{Faults, Release};
use crate::analysis::calls::{CallSite, Slot};
use crate::analysis::values::Place;
use crate::resolve::code::term::VariableId;
use crate::source::Span;

/// The lines of each chart. They are made together, since a stored value can be copied from one chart to another.
pub(super) fn describe(releases: &[Release<'_>]) -> Vec<Vec<Entry>> {
    let origins = releases.iter().flat_map(|release| {
        untrusted(release)
            .map(|(variable, line)| (Place::Variable(release.present.id, variable), line))
    });
    let analysis = releases[0].present.plan.analysis;
    let stored = analysis.values.spread(origins.collect());
    let lines = |release: &Release<'_>| {
        let (present, mut lines) = (release.present, Vec::new());
        for (id, variable) in present.chart.variables.iter().enumerate() {
            if present.own.privacy.variables[id] {
                lines.push(Entry::Private(variable.name.clone()));
            }
            if analysis.can_be_untrusted(present.id, id)
                || stored.reaches(Place::Variable(present.id, id))
            {
                lines.push(Entry::Untrusted(variable.name.clone()));
            }
        }
        // A checkpoint carries a dropped variable along, for any later chart that has its name.
        let earlier = release.lines.iter().map(|line| &line.entry);
        let earlier =
            earlier.filter(|entry| matches!(entry, Entry::Private(_) | Entry::Untrusted(_)));
        lines.extend(earlier.cloned());
        lines
    };
    releases.iter().map(lines).collect()
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let (present, variables) = (release.present, &release.present.chart.variables);
    for line in release.lines {
        if let Entry::Private(name) = &line.entry
            && let Some(variable) = present.variable(name)
            && !present.own.privacy.variables[variable]
        {
            let message =
                format!("a stored value of `{name}` may be private, and the variable no longer is");
            let help = match variables[variable].is_script_global {
                true => "give the global a new name",
                false => {
                    "give it `rs:private=\"true\"`, and add another variable for what may be shown"
                }
            };
            faults.strand(line.span, variables[variable].span, message, help);
        }
    }

    // A file that does not say where values came from still shows whether they could be run before.
    let is_unknown = release.is_brief() && calls::new(release).any(runs_an_argument);
    let unknown = release.all::<Data>().filter(|_| is_unknown);
    let unknown = unknown.filter_map(|(old, line)| Some((present.variable(&old.id)?, line)));
    let analysis = present.plan.analysis;
    for (variable, line) in untrusted(release).chain(unknown) {
        // Where new values are untrusted too, `untrusted-input` has had its say.
        if !analysis.can_be_untrusted(present.id, variable)
            && let Some(sink) = analysis.trust_sink_of(present.id, variable)
        {
            let name = &variables[variable].name;
            let message = format!(
                "a stored value of `{name}` may have come from outside, so its sender could choose what is run"
            );
            let help = match is_unknown {
                true => {
                    "use a new variable here, or first run `agentml lock` on the released document, which records where its values come from"
                }
                false => "use a new variable here, or choose among fixed values with a condition",
            };
            faults.strand(line, sink, message, help);
        }
    }
}

/// The variables whose stored values may have come from outside.
fn untrusted<'a>(release: &Release<'a>) -> impl Iterator<Item = (VariableId, Span)> + use<'a> {
    let present = release.present;
    release.lines.iter().filter_map(move |line| match &line.entry {
        Entry::Untrusted(name) => Some((present.variable(name)?, line.span)),
        _ => None,
    })
}

fn runs_an_argument(call: &CallSite<'_>) -> bool {
    let mut slots = call.arguments.iter().map(|argument| &argument.slot);
    slots.any(|slot| matches!(slot, Slot::Attribute(hole) if hole.untrusted.is_some()))
}
