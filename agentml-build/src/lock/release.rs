//! A chart beside the lines that a lock file has for it, and the faults that come of comparing them.

use super::format::{Line, Locked, is_brief};
use super::present::Present;
use crate::diagnostic::{Code, Report};
use crate::source::Span;

pub(super) struct Release<'a> {
    pub(super) present: &'a Present<'a>,
    /// There are none for a chart that is new.
    pub(super) lines: &'a [Locked],
}

impl<'a> Release<'a> {
    /// The lines of one kind, each with its place in the lock file.
    pub(super) fn all<L: Line + 'a>(&self) -> impl Iterator<Item = (&'a L, Span)> + use<'a, L> {
        self.lines.iter().filter_map(|line| Some((L::of(&line.entry)?, line.span)))
    }

    pub(super) fn is_brief(&self) -> bool {
        is_brief(self.lines)
    }
}

pub(super) struct Faults<'a> {
    report: &'a mut Report,
    has_errors: bool,
}

impl<'a> Faults<'a> {
    pub(super) fn new(report: &'a mut Report) -> Self {
        Self { report, has_errors: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.has_errors
    }

    /// Reports the edit `at` this place in the document, which harms what `line` of the lock file lists.
    pub(super) fn strand(&mut self, line: Span, at: Span, message: String, help: impl AsRef<str>) {
        self.has_errors = true;
        let help = format!(
            "{}; once no such conversation is stored, `agentml lock --force` accepts the edit",
            help.as_ref()
        );
        self.report
            .error(Code::Stranded, at, message)
            .related(line, "what was released")
            .help(help);
    }

    /// Withdraws a warning about something that stored conversations still need.
    pub(super) fn excuse(&mut self, at: Span, code: Code) {
        self.report.allow(at, code);
    }

    /// Warns of an edit that does no harm, but does not apply to the conversations that are stored.
    pub(super) fn bypass(&mut self, line: Span, at: Span, message: String) {
        self.report
            .warning(Code::Bypassed, at, message)
            .related(line, "what was released")
            .help("if they may go on as before, run `agentml lock` to accept that");
    }
}
