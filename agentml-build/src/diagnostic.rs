//! Errors and warnings: collected with their places, and drawn at the end.

use std::fmt;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Renderer, Snippet};

use crate::source::{ReadError, Sources, Span};

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// The kind of a fault. Its name is what `rs:allow` takes.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Code {
            $($variant,)*
        }

        impl Code {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    Unreadable = "unreadable-file",
    Xml = "malformed-xml",
    Limit = "limit-exceeded",
    Unsupported = "unsupported",
    UnknownElement = "unknown-element",
    UnknownAttribute = "unknown-attribute",
    MissingAttribute = "missing-attribute",
    InvalidAttribute = "invalid-attribute",
    Structure = "invalid-structure",
    NoEffect = "no-effect",
    DuplicateId = "duplicate-id",
    UnknownTarget = "unknown-target",
    InvalidTarget = "invalid-target",
    InvalidSchema = "invalid-schema",
    SchemaReference = "bad-schema-reference",
    UntypedSchema = "untyped-schema",
    Syntax = "expression-syntax",
    Undeclared = "undeclared-variable",
    InvalidLocation = "invalid-location",
    UnknownField = "unknown-field",
    TypeMismatch = "type-mismatch",
    InvalidSend = "invalid-send",
    Template = "invalid-template",
    NeedsScript = "needs-script",
    Decision = "misplaced-decision",
    AmbiguousGenerate = "ambiguous-generate",
    InferredSchema = "inferred-schema",
    NothingOffered = "nothing-offered",
    Role = "role-violation",
    PrivateData = "private-data",
    HostFunction = "host-function",
    NotProved = "policy-not-proved",
    Internal = "internal-error",
}

/// Whether a [`Diagnostic`] stops the build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// A fault in a document or a schema. `Display` shows it with the marked source.
#[derive(Debug, Clone)]
pub struct Diagnostic {
    level: Level,
    code: Code,
    message: String,
    file: PathBuf,
    position: (usize, usize),
    rendered: String,
}

impl Diagnostic {
    /// A fault of a file as a whole.
    pub(crate) fn of_file(file: &Path, code: Code, message: String) -> Self {
        let rendered = format!("error[{}]: {message}", code.name());
        Self {
            level: Level::Error,
            code,
            message,
            file: file.to_owned(),
            position: (1, 1),
            rendered,
        }
    }

    /// Whether it is an error or a warning.
    pub fn level(&self) -> Level {
        self.level
    }

    /// The name of its kind, such as `unknown-target`.
    pub fn code(&self) -> &'static str {
        self.code.name()
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.message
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
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

/// A diagnostic that has not been drawn yet.
pub(crate) struct Finding {
    level: Level,
    code: Code,
    span: Span,
    message: String,
    related: Option<(Span, &'static str)>,
    help: Option<String>,
}

impl Finding {
    pub(crate) fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Marks a second place that the fault involves.
    pub(crate) fn related(&mut self, span: Span, label: &'static str) -> &mut Self {
        self.related = Some((span, label));
        self
    }

    /// Names the candidate that `given` looks like a misspelling of, if there is one.
    pub(crate) fn suggest<'a>(
        &mut self,
        given: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        let given = given.to_lowercase();
        let scored =
            candidates.into_iter().map(|it| (strsim::osa_distance(&given, &it.to_lowercase()), it));
        let close = scored.filter(|(distance, _)| *distance <= (given.chars().count() / 3).max(1));
        match close.min_by_key(|(distance, _)| *distance) {
            Some((_, best)) => self.help(format!("did you mean `{best}`?")),
            None => self,
        }
    }

    fn draw(self, sources: &Sources) -> Diagnostic {
        let snippet = |span: Span, kind: AnnotationKind, label: Option<&'static str>| {
            let file = &sources[span.file];
            let range =
                file.text.floor_char_boundary(span.start)..file.text.ceil_char_boundary(span.end);
            Snippet::source(&file.text)
                .path(file.path.display().to_string())
                .annotation(kind.span(range).label(label))
        };
        let level = match self.level {
            Level::Error => annotate_snippets::Level::ERROR,
            Level::Warning => annotate_snippets::Level::WARNING,
        };
        let group = level
            .primary_title(&self.message)
            .id(self.code.name())
            .element(snippet(self.span, AnnotationKind::Primary, None))
            .elements(
                self.related
                    .map(|(span, label)| snippet(span, AnnotationKind::Context, Some(label))),
            )
            .elements(self.help.as_ref().map(|help| annotate_snippets::Level::HELP.message(help)));
        let rendered = Renderer::plain().render(&[group]);
        let file = &sources[self.span.file];
        let Self { level, code, message, span, .. } = self;
        Diagnostic {
            level,
            code,
            message,
            file: file.path.clone(),
            position: file.position(span.start),
            rendered,
        }
    }
}

/// The findings of one compilation.
pub(crate) struct Report {
    lenient: bool,
    findings: Vec<Finding>,
    /// Each `rs:allow`, with the element that it covers.
    allowed: Vec<(Span, Code)>,
}

impl Report {
    pub(crate) fn new(lenient: bool) -> Self {
        Self { lenient, findings: Vec::new(), allowed: Vec::new() }
    }

    pub(crate) fn error(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.add(Level::Error, code, span, message.into())
    }

    pub(crate) fn warning(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.add(Level::Warning, code, span, message.into())
    }

    /// Code that SCXML lets fail at run time: an error, or a warning under `lenient`.
    pub(crate) fn doomed(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.add(
            if self.lenient { Level::Warning } else { Level::Error },
            code,
            span,
            message.into(),
        )
    }

    /// Reports a file that `reference` names and that could not be read.
    pub(crate) fn unreadable(&mut self, reference: Span, error: &ReadError) {
        let span = if let ReadError::Malformed(span, _) = error { *span } else { reference };
        self.error(Code::Unreadable, span, error.to_string());
    }

    fn add(&mut self, level: Level, code: Code, span: Span, message: String) -> &mut Finding {
        self.findings.push_mut(Finding { level, code, span, message, related: None, help: None })
    }

    pub(crate) fn allow(&mut self, within: Span, code: Code) {
        self.allowed.push((within, code));
    }

    /// `None` once there is an error.
    pub(crate) fn go_on(&self) -> Option<()> {
        self.findings.iter().all(|finding| finding.level == Level::Warning).then_some(())
    }

    /// The text of an error that only rustc can raise, since it depends on the runtime's features.
    pub(crate) fn deferred(
        sources: &Sources,
        code: Code,
        span: Span,
        message: String,
        help: &str,
    ) -> String {
        let finding = Finding {
            level: Level::Error,
            code,
            span,
            message,
            related: None,
            help: Some(help.to_owned()),
        };
        finding.draw(sources).rendered.trim_start_matches("error").to_owned()
    }

    /// The diagnostics in the order of the files, each once.
    pub(crate) fn finish(mut self, sources: &Sources) -> Vec<Diagnostic> {
        let is_allowed = |it: &Finding| {
            self.allowed.iter().any(|(within, code)| *code == it.code && within.contains(it.span))
        };
        self.findings.retain(|finding| finding.level == Level::Error || !is_allowed(finding));
        self.findings.sort_by_key(|finding| finding.span);
        self.findings.dedup_by(|one, other| one.span == other.span && one.message == other.message);
        self.findings.into_iter().map(|finding| finding.draw(sources)).collect()
    }
}
