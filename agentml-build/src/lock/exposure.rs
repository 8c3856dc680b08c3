//! A stored value stays private if it was, and one that came from outside becomes no SQL, command or the like.

use std::collections::BTreeSet;

use super::calls;
use super::format::{Data, Entry, Kept, Store};
use super::present::Present;
use super::release::{Faults, Release};
use crate::analysis::Analysis;
use crate::analysis::calls::{CallSite, Slot};
use crate::analysis::values::{Place, Record, Spread};
use crate::resolve::code::term::VariableId;
use crate::resolve::{EventId, UNNAMED};
use crate::source::Span;

/// The lines of each chart. They are made together, since a stored value can be copied from one chart to another.
pub(super) fn describe(releases: &[Release<'_>]) -> Vec<Vec<Entry>> {
    let origins = releases.iter().flat_map(|release| {
        untrusted(release)
            .map(|(variable, line)| (Place::Variable(release.present.id, variable), line))
    });
    let (root, analysis) = (&releases[0], releases[0].present.plan.analysis);
    let kept = root.all::<Kept>().flat_map(|(old, line)| {
        places(analysis, record(old.store), &old.untrusted, &analysis.untrusted, line)
    });
    let stored = analysis.spread_untrusted(origins.chain(kept).collect());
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
        if present.id == root.present.id {
            lines.extend(describe_stores(root, &stored));
        }
        lines
    };
    releases.iter().map(lines).collect()
}

/// What `env` and `memory` hold, which all the charts share. `stored` follows the values from outside in earlier releases.
fn describe_stores(root: &Release<'_>, stored: &Spread) -> Vec<Entry> {
    let analysis = root.present.plan.analysis;
    let kept = root.all::<Kept>().flat_map(|(old, line)| {
        places(analysis, record(old.store), &old.private, &analysis.private, line)
    });
    // An element can copy a value within a store.
    let copied = analysis.spread_private(kept.collect());
    let line = |store| {
        let fields = |one, other| {
            &analysis.written_fields(record(store), one)
                | &analysis.written_fields(record(store), other)
        };
        let untrusted = match store {
            Store::Env => fields(&analysis.untrusted, stored),
            // All that is read from it counts as coming from outside.
            Store::Memory => BTreeSet::new(),
        };
        let mut line = Kept { store, private: fields(&analysis.private, &copied), untrusted };
        for (old, _) in root.all::<Kept>().filter(|(old, _)| old.store == store) {
            line.private.extend(old.private.iter().cloned());
            line.untrusted.extend(old.untrusted.iter().cloned());
        }
        (!(line.private.is_empty() && line.untrusted.is_empty())).then_some(Entry::Kept(line))
    };
    [Store::Env, Store::Memory].into_iter().filter_map(line).collect()
}

fn record(store: Store) -> Record {
    match store {
        Store::Env => Record::Environment,
        Store::Memory => Record::Memory,
    }
}

/// The keys of each part of an event's payload that may be private.
pub(super) fn private_fields(present: &Present<'_>, event: EventId) -> BTreeSet<Vec<String>> {
    let analysis = present.plan.analysis;
    match present.own.privacy.events[event] && event != UNNAMED {
        true => analysis.written_fields(Record::Event(present.id, event), &analysis.private),
        false => BTreeSet::new(),
    }
}

/// Where those of the stored `fields` start that `known` does not cover.
fn places(
    analysis: &Analysis<'_>,
    record: Record,
    fields: &BTreeSet<Vec<String>>,
    known: &Spread,
    line: Span,
) -> Vec<(Place, Span)> {
    let places = fields.iter().flat_map(|keys| analysis.places_of_field(record, keys, known));
    places.map(|place| (place, line)).collect()
}

/// Code that takes one of the private `fields` of a stored record to where it does not count as private.
pub(super) fn exposing_read(
    present: &Present<'_>,
    record: Record,
    fields: &BTreeSet<Vec<String>>,
    line: Span,
) -> Option<Span> {
    let analysis = present.plan.analysis;
    let origins = places(analysis, record, fields, &analysis.private, line);
    if origins.is_empty() {
        return None;
    }
    let stored = analysis.spread_private(origins);
    present.plan.charts.iter().enumerate().find_map(|(id, chart)| {
        let public =
            |private: &[bool]| Vec::from_iter((0..private.len()).filter(|&own| !private[own]));
        let filled = |variable| stored.path(Place::Variable(id, variable)).pop();
        let read = |expression| Some(analysis.first_read(id, expression, &stored)?.1);
        (public(&chart.privacy.variables).into_iter().find_map(filled))
            .or_else(|| public(&chart.privacy.expressions).into_iter().find_map(read))
    })
}

fn check_stores(release: &Release<'_>, faults: &mut Faults<'_>) {
    let analysis = release.present.plan.analysis;
    for (old, line) in release.all::<Kept>() {
        let (store, record) =
            (if old.store == Store::Env { "env" } else { "memory" }, record(old.store));
        if let Some(read) = exposing_read(release.present, record, &old.private, line) {
            let message = format!(
                "what `{store}` already holds here may be private, and it no longer counts as private"
            );
            let help = "read it into a variable with `rs:private=\"true\"`, and keep what may be shown under a new name";
            faults.strand(line, read, message, help);
        }
        let origins = places(analysis, record, &old.untrusted, &analysis.untrusted, line);
        let stored = analysis.spread_untrusted(origins);
        // Where new values are untrusted too, `untrusted-input` has had its say.
        let sinks = analysis.trust_sinks.iter();
        let mut trusted = sinks.filter(|sink| {
            analysis.first_read(sink.chart, sink.value, &analysis.untrusted).is_none()
        });
        if let Some((_, read)) =
            trusted.find_map(|sink| analysis.first_read(sink.chart, sink.value, &stored))
        {
            let message = format!(
                "what `{store}` already holds may have come from outside, so its sender could choose what is run"
            );
            faults.strand(line, read, message, "keep the value for this under a new name");
        }
    }
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    check_stores(release, faults);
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
