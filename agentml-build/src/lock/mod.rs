//! The lock file: what stored conversations may depend on, so that an edit cannot strand them.
//!
//! It is a header and then one JSON object a line. `docs/deploys.md` describes it.

mod compare;
mod describe;
mod widening;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::diagnostic::{Code, Report};
use crate::lower::Plan;
use crate::parse::syntax::ROOT;
use crate::source::{Sources, Span, offset_in, utf8};

const HEADER: &str = r#"{"agentml_lock":1}"#;

/// One thing that a stored conversation may hold.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// The lines that follow are this chart's.
    Chart(String),
    State {
        id: String,
        kind: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        parent: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        regions: Vec<String>,
    },
    Data {
        id: String,
        schema: Json,
    },
    /// An event that arrives by itself, and the states that take it.
    Awaited {
        event: String,
        taken_in: Vec<String>,
    },
    /// A decision, content, a host call or a child.
    Call {
        state: String,
        call: String,
    },
    Params {
        function: String,
        names: Vec<String>,
    },
    Policy(Policy),
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Policy {
    enter: String,
    approval: String,
    unless: String,
    reads: Vec<String>,
    covers: Vec<String>,
    /// Each fact, and the states in which the proof has it.
    holds: BTreeMap<String, Vec<String>>,
}

/// A line of a lock file.
pub(crate) struct Locked {
    chart: String,
    entry: Entry,
    span: Span,
}

/// The lock file of the document at `path`.
pub fn lock_path(path: &Path) -> PathBuf {
    path.with_added_extension("lock")
}

/// The text of a plan's lock file, with the lines of the old one that still matter.
pub(crate) fn text(plan: &Plan<'_>, locked: &[Locked]) -> String {
    let mut lines = vec![HEADER.to_owned()];
    for chart in &plan.charts {
        let name = &chart.chart.name;
        let mut entries = vec![Entry::Chart(name.clone())];
        entries.extend(describe::chart(chart, plan));
        let earlier = locked
            .iter()
            .filter(|line| line.chart == *name && !entries.contains(&line.entry))
            .map(|line| &line.entry)
            .filter(|entry| compare::is_still_needed(entry, chart, &entries));
        let to_line = |entry| serde_json::to_string(entry).expect("every key is a string");
        lines.extend(entries.iter().chain(earlier).map(to_line));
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
        Ok(file) => parse(&sources[file].text, |start, end| Span::new(file, start..end), report),
        Err(error) => {
            report.unreadable(root.states[ROOT].span, &error);
            Vec::new()
        }
    };
    compare::check(plan, &locked, report);
    locked
}

fn parse(text: &str, span: impl Fn(usize, usize) -> Span, report: &mut Report) -> Vec<Locked> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut lines =
        lines.map(|line| (line, span(offset_in(text, line), offset_in(text, line) + line.len())));
    let mut refuse = |span, why: String| {
        report
            .error(
                Code::Unreadable,
                span,
                format!("this is not a lock file that can be read: {why}"),
            )
            .help("take it from version control again, or run `agentml lock --force`");
        Vec::new()
    };
    match lines.next() {
        Some((line, _)) if line.split_whitespace().collect::<String>() == HEADER => {}
        other => {
            return refuse(
                other.map_or(span(0, 0), |(_, span)| span),
                format!("it must start with {HEADER}"),
            );
        }
    }
    let (mut locked, mut chart) = (Vec::new(), String::new());
    for (line, span) in lines {
        let entry = match serde_json::from_str(line) {
            Ok(entry) => entry,
            Err(error) => return refuse(span, error.to_string().replace(" at line 1", " at")),
        };
        if let Entry::Chart(name) = &entry {
            chart.clone_from(name);
        }
        locked.push(Locked { chart: chart.clone(), entry, span });
    }
    locked
}
