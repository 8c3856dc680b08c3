//! Which documents need checking, and what the editor has been told of each file.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use agentml_build::__private::editor::{Checked, Problem};
use lsp_types::{PublishDiagnosticsParams, Uri};

use super::convert;
use super::documents::Documents;
use crate::stamp::{Stamp, stamp};

pub(super) struct Checks {
    lenient: bool,
    /// The last check of each open chart.
    done: BTreeMap<PathBuf, Check>,
    stale: BTreeSet<PathBuf>,
    /// The files that the editor has opened, changed or closed since it was last told anything.
    edited: BTreeSet<PathBuf>,
    has_news: bool,
    published: BTreeMap<Uri, Vec<lsp_types::Diagnostic>>,
}

struct Check {
    problems: Vec<Problem>,
    files: BTreeMap<PathBuf, Stamp>,
}

impl Checks {
    pub(super) fn new(lenient: bool) -> Self {
        let (done, stale, edited, published) = Default::default();
        Self { lenient, done, stale, edited, has_news: false, published }
    }

    /// Notes that the editor has opened, changed or closed `file`.
    pub(super) fn invalidate(&mut self, file: &Path, documents: &Documents) {
        let readers: Vec<_> = self.readers(file).map(Path::to_owned).collect();
        self.stale.extend(readers);
        if documents.get(file).is_some_and(|document| document.is_chart) {
            self.stale.insert(file.to_owned());
        } else {
            self.stale.remove(file);
            self.done.remove(file);
        }
        self.edited.insert(file.to_owned());
        self.has_news = true;
    }

    pub(super) fn look_at_disk(&mut self) {
        let has_changed =
            |check: &Check| check.files.iter().any(|(file, known)| stamp(file) != *known);
        let changed = self.done.iter().filter(|(_, check)| has_changed(check));
        self.stale.extend(changed.map(|(chart, _)| chart.clone()));
    }

    /// The open charts that read `file`.
    pub(super) fn readers(&self, file: &Path) -> impl Iterator<Item = &Path> {
        let reading = self.done.iter().filter(move |(_, check)| check.files.contains_key(file));
        reading.map(|(chart, _)| chart.as_path())
    }

    /// Checks one stale chart. After the last, it says what the editor must be told. Nothing, if all is up to date.
    pub(super) fn step(&mut self, documents: &Documents) -> Option<Vec<PublishDiagnosticsParams>> {
        self.check_next(documents);
        if !self.stale.is_empty() {
            return Some(Vec::new());
        }
        std::mem::take(&mut self.has_news).then(|| self.publish(documents))
    }

    pub(super) fn catch_up(&mut self, documents: &Documents) {
        while !self.stale.is_empty() {
            self.check_next(documents);
        }
    }

    fn check_next(&mut self, documents: &Documents) {
        let Some(chart) = self.stale.pop_first() else { return };
        let Some(document) = documents.get(&chart) else { return };
        // Stamped first, so that a write during the check is not missed.
        let known = self.done.remove(&chart).into_iter().flat_map(|check| check.files.into_keys());
        let before: BTreeMap<_, _> = known.map(|file| (file.clone(), stamp(&file))).collect();
        let check = AssertUnwindSafe(|| documents.workspace.check(&document.path, self.lenient));
        let checked = panic::catch_unwind(check).unwrap_or_else(|_| Checked::crashed(&chart));
        let stamped = |file: PathBuf| {
            let stamp = before.get(&file).copied().unwrap_or_else(|| stamp(&file));
            (file, stamp)
        };
        let files = checked.files.into_iter().map(stamped).collect();
        self.done.insert(chart, Check { problems: checked.problems, files });
        self.has_news = true;
    }

    /// A child whose parent is open is judged as a part of that parent, as it is in a build.
    pub(super) fn problems(&self) -> Vec<&Problem> {
        let mut problems = Vec::new();
        for (chart, check) in &self.done {
            // Of charts that invoke each other, the first stands for all.
            let is_parent =
                |other: &Path| other < chart.as_path() || !check.files.contains_key(other);
            if !self.readers(chart).any(is_parent) {
                let new: Vec<_> =
                    check.problems.iter().filter(|problem| !problems.contains(problem)).collect();
                problems.extend(new);
            }
        }
        problems
    }

    fn publish(&mut self, documents: &Documents) -> Vec<PublishDiagnosticsParams> {
        let mut now: BTreeMap<Uri, Vec<_>> = BTreeMap::new();
        for problem in self.problems() {
            if let Some(uri) = documents.uri_of(&problem.at.file) {
                now.entry(uri).or_default().push(convert::diagnostic(problem, documents));
            }
        }
        // An editor moves marks as their text is edited, so an edited chart is told even what it was told before.
        let edited = std::mem::take(&mut self.edited).into_iter().filter_map(|file| {
            documents
                .uri_of(&file)
                .filter(|uri| self.done.contains_key(&file) || now.contains_key(uri))
        });
        let changed = self
            .published
            .keys()
            .chain(now.keys())
            .filter(|uri| self.published.get(uri) != now.get(uri));
        let due: BTreeSet<_> = changed.cloned().chain(edited).collect();
        self.published = now;
        let params = |uri: Uri| PublishDiagnosticsParams {
            version: documents.get(&documents.file_of(&uri)).map(|document| document.version),
            diagnostics: self.published.get(&uri).cloned().unwrap_or_default(),
            uri,
        };
        due.into_iter().map(params).collect()
    }
}
