//! The lock file: what stored conversations may depend on, so that an edit cannot strand them.
//!
//! Each topic has a file, whose `describe` gives the lines for a chart, and whose `check` holds the present chart
//! to the lines of a release. The runtime's `work/persist` asks the same of each checkpoint.

mod activities;
mod approvals;
mod blocks;
mod call_policies;
mod calls;
mod data;
mod events;
mod exposure;
mod format;
mod guards;
mod injection;
mod params;
mod policies;
mod present;
mod prospects;
mod release;
mod scripts;
mod signals;
mod states;
mod timers;
mod waits;
mod watch;
mod widening;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

pub(crate) use self::format::Locked;
use self::format::{Entry, HEADER, is_brief};
use self::present::Present;
use self::release::{Faults, Release};
pub use self::watch::await_file;
use crate::diagnostic::{Code, Report};
use crate::lower::Plan;
use crate::parse::syntax::ROOT;
use crate::source::{Sources, utf8};

/// The lock file of the document at `path`.
pub fn lock_path(path: &Path) -> PathBuf {
    path.with_added_extension("lock")
}

/// The text of a plan's lock file, which also keeps what the releases in the old one need.
pub(crate) fn text(plan: &Plan<'_>, locked: &[Locked]) -> String {
    let charts = Present::all(plan);
    let releases = releases(&charts, locked);
    let mut lines = vec![HEADER.to_owned()];
    for (release, exposure) in releases.iter().zip(exposure::describe(&releases)) {
        let topics = [
            vec![Entry::Chart(release.present.chart.name.clone())],
            states::describe(release),
            waits::describe(release),
            data::describe(release),
            exposure,
            scripts::describe(release),
            events::describe(release),
            timers::describe(release),
            calls::describe(release),
            blocks::describe(release),
            policies::describe(release.present),
            call_policies::describe(release.present),
            approvals::describe(release.present),
            injection::describe(release.present),
        ];
        // Two calls can have the same line, and both count.
        let (mut others, mut calls) = (IndexSet::new(), Vec::new());
        for entry in topics.into_iter().flatten() {
            let line = serde_json::to_string(&entry).expect("every key is a string");
            match entry {
                Entry::Call(_) => calls.push(line),
                _ => _ = others.insert(line),
            }
        }
        lines.extend(others.into_iter().chain(calls));
    }
    lines.join("\n") + "\n"
}

/// Checks the plan against the lock file beside its document, if there is one, and returns that file's lines.
pub(crate) fn check(plan: &Plan<'_>, sources: &mut Sources, report: &mut Report) -> Vec<Locked> {
    let root = &plan.charts[0].chart.document;
    let path = lock_path(&sources[root.file].path);
    if !path.exists() {
        return Vec::new();
    }
    let locked = match sources.read(&path, utf8) {
        Ok(file) => format::parse(&sources[file].text, file, report),
        Err(error) => {
            report.unreadable(root.states[ROOT].span, &error);
            Vec::new()
        }
    };
    compare(plan, &locked, &mut Faults::new(report));
    locked
}

/// A file from version 0.1 is the same before and after some harmful edits, so to pass it is not to be safe.
pub(crate) fn warn_if_outdated(plan: &Plan<'_>, locked: &[Locked], report: &mut Report) {
    if is_brief(locked) {
        let message = "the lock file is from version 0.1, so it cannot tell whether an edit shows a private value, changes a timer's id or renames a child's event";
        report
            .warning(Code::OutdatedLock, plan.charts[0].chart.document.states[ROOT].span, message)
            .related(locked[0].span, "what was released")
            .help(
                "run `agentml lock` on the document as it was released, and then make your edits",
            );
    }
}

fn compare(plan: &Plan<'_>, locked: &[Locked], faults: &mut Faults<'_>) {
    let root = plan.charts[0].chart;
    if let Some(Locked { entry: Entry::Chart(name), span }) = locked.first()
        && *name != root.name
    {
        return faults.strand(
            *span,
            root.document.states[ROOT].span,
            format!("stored conversations are of the chart `{name}`, not `{}`", root.name),
            format!("give the root `name=\"{name}\"`"),
        );
    }
    let charts = Present::all(plan);
    let releases = releases(&charts, locked);
    for release in &releases {
        states::check(release, faults);
        data::check(release, faults);
        exposure::check(release, faults);
        scripts::check(release, faults);
        events::check(release, faults);
        timers::check(release, faults);
        calls::check(release, faults);
        blocks::check(release, faults);
        policies::check(release, faults);
        call_policies::check(release, faults);
        approvals::check(release, faults);
        injection::check(release, faults);
    }
    call_policies::check_limits(&releases, faults);
    // A timer or a call that has been replaced is also one that is new, which need not be said twice.
    if faults.is_empty() {
        releases.iter().for_each(|release| waits::check(release, faults));
    }
}

/// Each chart with its lines, which follow its heading. Inline children can share a name, and are told apart by
/// order. A child that is gone is reported at the call of it.
fn releases<'a>(charts: &'a [Present<'a>], locked: &'a [Locked]) -> Vec<Release<'a>> {
    let mut sections = HashMap::<&str, Vec<_>>::new();
    for lines in locked.chunk_by(|_, next| !matches!(next.entry, Entry::Chart(_))).rev() {
        if let Entry::Chart(name) = &lines[0].entry {
            sections.entry(name).or_default().push(lines);
        }
    }
    let release = |present: &'a Present<'a>| {
        let lines = sections.get_mut(&*present.chart.name).and_then(Vec::pop);
        Release { present, lines: lines.unwrap_or_default() }
    };
    charts.iter().map(release).collect()
}
