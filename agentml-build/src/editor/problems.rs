//! A build's diagnostics, with the whole of each place.

use std::path::{Path, PathBuf};

use super::fixes::{Fix, Fixer};
use super::place::Location;
use crate::diagnostic::{Code, Finding, Level, Report};
use crate::source::{ReadError, Sources, Unsaved, identity};
use crate::{compile, lock, parse};

/// What came of checking a document.
#[derive(Debug)]
pub struct Checked {
    /// In the order of the files.
    pub problems: Vec<Problem>,
    /// The files whose change or first appearance could change the problems.
    pub files: Vec<PathBuf>,
}

/// An error or a warning.
#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    /// Whether it stops the build.
    pub level: Level,
    /// The name of its kind.
    pub code: &'static str,
    /// What is wrong, in one line.
    pub message: String,
    /// How to mend it, where that is known.
    pub help: Option<String>,
    /// Where it is.
    pub at: Location,
    /// A second place that it involves, and then each step of a run that breaks a policy.
    pub related: Vec<(Location, String)>,
    /// The likeliest comes first.
    pub fixes: Vec<Fix>,
}

pub(super) fn check(unsaved: &Unsaved, document: &Path, lenient: bool) -> Checked {
    let (mut sources, mut report) = (Sources::with_unsaved(unsaved.clone()), Report::new(lenient));
    let mut problems = Vec::new();
    match parse::parse(document, &mut sources, &mut report) {
        Ok(Some(documents)) => {
            compile::passes(
                documents,
                compile::Aim::Build,
                &mut sources,
                &mut report,
                |plan, locked, _, report| lock::warn_if_outdated(plan, &locked, report),
            );
        }
        Ok(None) => {}
        Err(ref error @ ReadError::Malformed(span, _)) => report.unreadable(span, error),
        Err(error) => {
            problems.push(Problem::of_file(document, Code::Unreadable, error.to_string()))
        }
    }
    let mut fixer = Fixer::new(&sources);
    for finding in report.into_findings() {
        let fixes = fixer.fixes(&finding);
        problems.push(Problem::of(finding, fixes, &sources));
    }
    let mut files = sources.wanted;
    files.push(identity(&lock::lock_path(document)));
    Checked { problems, files }
}

impl Checked {
    /// What to show after a panic, so that the document does not pass for sound.
    pub fn crashed(document: &Path) -> Self {
        let message =
            "a bug in agentml has stopped the check of this text; the server's log says more";
        let problem = Problem::of_file(document, Code::Unsupported, message.to_owned());
        Self { problems: vec![problem], files: Vec::new() }
    }
}

impl Problem {
    fn of(finding: Finding, fixes: Vec<Fix>, sources: &Sources) -> Self {
        let Finding { level, code, span, message, related, help, path, .. } = finding;
        let second = related.map(|(span, label)| (span, label.to_owned()));
        // Editors may sort these by place, so each step says where it comes in the run.
        let steps = (1..)
            .zip(path)
            .map(|(number, (span, text))| (span, format!("{number}. {}", text.trim())));
        let related = second.into_iter().chain(steps);
        Self {
            level,
            code: code.name(),
            message,
            help,
            at: Location::of(span, sources),
            related: related.map(|(span, text)| (Location::of(span, sources), text)).collect(),
            fixes,
        }
    }

    fn of_file(file: &Path, code: Code, message: String) -> Self {
        Self {
            level: Level::Error,
            code: code.name(),
            message,
            help: None,
            at: Location::start_of(identity(file)),
            related: Vec::new(),
            fixes: Vec::new(),
        }
    }
}
