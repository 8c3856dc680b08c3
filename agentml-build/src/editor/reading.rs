//! A document and the files that it names, as far as the compiler can make sense of them.

use std::path::Path;

use super::place::{Position, point};
use crate::diagnostic::{Code, Finding, Level, Report};
use crate::parse::syntax::Document;
use crate::parse::{self, xml};
use crate::resolve::{self, Program};
use crate::source::{FileId, Sources, Span, Unsaved};

pub(super) struct Reading {
    pub(super) sources: Sources,
    /// It has no charts if the document is none, or is beyond a limit.
    pub(super) program: Program,
    /// The errors in its structure, its code and its names.
    pub(super) errors: Vec<Finding>,
}

impl Reading {
    /// Nothing, if the document cannot be read at all.
    pub(super) fn of(unsaved: &Unsaved, document: &Path) -> Option<Self> {
        Self::adjusted(Sources::with_unsaved(unsaved.clone()), document, |_| {})
    }

    /// `adjust` can change what was parsed, before its names are resolved.
    pub(super) fn adjusted(
        mut sources: Sources,
        document: &Path,
        adjust: impl FnOnce(&mut [Document]),
    ) -> Option<Self> {
        let mut report = Report::new(false);
        let parsed = parse::parse_with(xml::parse_half_typed, document, &mut sources, &mut report);
        let mut documents = parsed.ok()?.unwrap_or_default();
        adjust(&mut documents);
        let mut program = resolve::resolve(documents, &mut sources, &mut report);
        if report.errors().any(|code| code == Code::Limit) {
            program.charts.clear();
        }
        let mut errors = report.into_findings();
        errors.retain(|finding| finding.level == Level::Error);
        Some(Self { sources, program, errors })
    }

    pub(super) fn cursor(&mut self, file: &Path, at: Position) -> Option<Span> {
        let file = open(file, &mut self.sources)?;
        Some(point(file, at.offset(file, &self.sources)))
    }
}

pub(super) fn open(file: &Path, sources: &mut Sources) -> Option<FileId> {
    sources.read(file, xml::declared_encoding).ok()
}
