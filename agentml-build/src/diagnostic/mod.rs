//! Errors and warnings: collected with their places, and drawn at the end.

mod code;
mod excerpt;
mod report;

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use self::code::Code;
pub use self::code::{codes, explain};
pub(crate) use self::report::{Finding, Report, Suggestion, closest};
use crate::source::Span;

/// Whether a [`Diagnostic`] stops the build.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Level {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

/// A fault in a document or a schema. `Display` shows it with the marked source.
#[derive(Debug, Clone)]
pub struct Diagnostic {
    level: Level,
    code: Code,
    message: String,
    help: Option<String>,
    file: PathBuf,
    position: (usize, usize),
    path: Vec<PathStep>,
    rendered: String,
}

/// One step of a run that breaks a policy.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PathStep {
    /// The document that it is in.
    pub file: PathBuf,
    /// Its line, counted from 1.
    pub line: usize,
    /// What happens there.
    pub text: String,
    pub(crate) span: Span,
}

impl Diagnostic {
    /// A fault of a file as a whole.
    pub(crate) fn of_file(file: &Path, code: Code, message: String) -> Self {
        Self {
            level: Level::Error,
            code,
            rendered: format!("error[{}]: {message}", code.name()),
            message,
            help: None,
            file: file.to_owned(),
            position: (1, 1),
            path: Vec::new(),
        }
    }

    /// Whether it is an error or a warning.
    pub fn level(&self) -> Level {
        self.level
    }

    /// The name of its kind, such as `unknown-target`. It does not change between releases.
    pub fn code(&self) -> &'static str {
        self.code.name()
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How to mend it, where that is known.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The file that it is in.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Its line, counted from 1.
    pub fn line(&self) -> usize {
        self.position.0
    }

    /// Its column in characters, counted from 1.
    pub fn column(&self) -> usize {
        self.position.1
    }

    /// For a broken policy, a shortest run that breaks it.
    pub fn path(&self) -> &[PathStep] {
        &self.path
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}
