//! The findings of one compilation.

use std::collections::{BTreeSet, HashMap, HashSet};

use annotate_snippets::{AnnotationKind, Renderer};

use super::excerpt::Excerpt;
use super::{Code, Diagnostic, Level, PathStep};
use crate::source::{ReadError, Sources, Span};

/// No one reads more findings of one code than this.
const MAX_OF_A_KIND: usize = 100;
/// Suggesting a name takes a comparison with each candidate.
const MAX_SUGGESTIONS_OF_A_KIND: usize = 25;
const MAX_CANDIDATES: usize = 2000;

/// A diagnostic that has not been drawn yet.
pub(crate) struct Finding {
    pub(crate) level: Level,
    pub(crate) code: Code,
    pub(crate) span: Span,
    pub(crate) message: String,
    pub(crate) related: Option<(Span, &'static str)>,
    pub(crate) help: Option<String>,
    pub(crate) path: Vec<(Span, String)>,
    /// The place that an `rs:allow` must cover to silence it, if one can.
    pub(crate) allowed_at: Option<Span>,
    pub(crate) suggestions: Vec<Suggestion>,
    may_suggest: bool,
}

/// A way to mend a fault, in a form that an editor can apply.
pub(crate) enum Suggestion {
    /// `given` is a word within the finding's span.
    Replace {
        given: String,
        meant: String,
    },
    DeclarePrefix {
        prefix: String,
        uri: String,
    },
    DeclareVariable(String),
}

impl Finding {
    pub(crate) fn new(level: Level, code: Code, span: Span, message: String) -> Self {
        let allowed_at = (level == Level::Warning).then_some(span);
        Self {
            level,
            code,
            span,
            message,
            related: None,
            help: None,
            path: Vec::new(),
            allowed_at,
            suggestions: Vec::new(),
            may_suggest: true,
        }
    }

    /// Findings that agree in this are shown once. Two policies that one line breaks are two faults.
    fn identity(&self) -> (Span, &str, Option<Span>) {
        let policy = self.related.filter(|_| self.code == Code::PolicyViolation);
        (self.span, &self.message, policy.map(|(span, _)| span))
    }

    pub(crate) fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Marks a second place that the fault involves.
    pub(crate) fn related(&mut self, span: Span, label: &'static str) -> &mut Self {
        self.related = Some((span, label));
        self
    }

    pub(crate) fn path(&mut self, path: Vec<(Span, String)>) -> &mut Self {
        self.path = path;
        self
    }

    /// Lets an `rs:allow` around `span` silence it, though it be an error or lie in a schema file.
    pub(crate) fn allowed_at(&mut self, span: Span) -> &mut Self {
        self.allowed_at = Some(span);
        self
    }

    /// Names the candidate that `given` looks like a misspelling of, if there is one.
    pub(crate) fn suggest<'a>(
        &mut self,
        given: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        match self.may_suggest.then(|| closest(given, candidates)).flatten() {
            Some(best) => self.did_you_mean(given, best),
            None => self,
        }
    }

    pub(crate) fn did_you_mean(&mut self, given: &str, meant: &str) -> &mut Self {
        self.help(format!("did you mean `{meant}`?"))
            .offer(Suggestion::Replace { given: given.to_owned(), meant: meant.to_owned() })
    }

    pub(crate) fn offer(&mut self, suggestion: Suggestion) -> &mut Self {
        self.suggestions.push(suggestion);
        self
    }

    pub(crate) fn draw(self, sources: &Sources) -> Diagnostic {
        use annotate_snippets::Level as Style;

        let Self { level, code, span, message, related, help, path, allowed_at, .. } = self;
        let primary = Excerpt::around(span, sources);
        let secondary = related.map(|(other, label)| (Excerpt::around(other, sources), label));
        let mut snippets = vec![primary.snippet(AnnotationKind::Primary, None)];
        if let Some((other, label)) = &secondary {
            snippets.push(other.snippet(AnnotationKind::Context, Some(label)));
        }

        let steps = path.iter().map(|(span, text)| {
            format!("\n{}:{}: {text}", sources[span.file].name(), sources.line(*span))
        });
        let route =
            (!path.is_empty()).then(|| format!("by this path:{}", steps.collect::<String>()));
        let escape = allowed_at
            .filter(|_| level == Level::Error)
            .map(|_| format!("if it is meant, add rs:allow=\"{}\"", code.name()));
        let style = if level == Level::Error { Style::ERROR } else { Style::WARNING };
        let group = (style.primary_title(&message).id(code.name()).elements(snippets))
            .elements(route.map(|route| Style::NOTE.message(route)))
            .elements(help.as_ref().map(|help| Style::HELP.message(help)))
            .elements(escape.map(|escape| Style::NOTE.message(escape)));
        let mut rendered = primary.correct_column(Renderer::plain().render(&[group]));
        if let Some((other, _)) = &secondary {
            rendered = other.correct_column(rendered);
        }

        let step = |(span, text): (Span, String)| PathStep {
            file: sources[span.file].path.clone(),
            line: sources.line(span) as usize,
            text,
            span,
        };
        let (file, path) = (&sources[span.file], path.into_iter().map(step).collect());
        Diagnostic {
            level,
            code,
            message,
            help,
            file: file.path.clone(),
            position: file.position(span.start),
            path,
            rendered,
        }
    }
}

/// The candidate that `given` looks like a misspelling of.
pub(crate) fn closest<'a>(
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let given = given.to_lowercase();
    let tolerance = (given.chars().count() / 3).max(1);
    let similar = candidates.into_iter().filter(|it| it.len().abs_diff(given.len()) <= tolerance);
    let scored = similar
        .take(MAX_CANDIDATES)
        .map(|it| (strsim::osa_distance(&given, &it.to_lowercase()), it));
    scored.filter(|(distance, _)| *distance <= tolerance).min().map(|(_, best)| best)
}

pub(crate) struct Report {
    lenient: bool,
    findings: Vec<Finding>,
    counts: HashMap<Code, usize>,
    /// For each code, the outermost elements whose `rs:allow` names it.
    allowed: HashMap<Code, BTreeSet<Span>>,
    /// The ids in elements that were refused. A use of one is no fault of its own.
    pub(crate) lost_ids: HashSet<String>,
    /// Where the findings start that rest on a chart with pieces missing.
    doubtful_from: Option<usize>,
}

impl Report {
    pub(crate) fn new(lenient: bool) -> Self {
        Self {
            lenient,
            findings: Vec::new(),
            counts: HashMap::new(),
            allowed: HashMap::new(),
            lost_ids: HashSet::new(),
            doubtful_from: None,
        }
    }

    pub(crate) fn add(
        &mut self,
        level: Level,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Finding {
        let count = self.counts.entry(code).or_default();
        *count += 1;
        let finding = Finding::new(level, code, span, message.into());
        self.findings
            .push_mut(Finding { may_suggest: *count <= MAX_SUGGESTIONS_OF_A_KIND, ..finding })
    }

    pub(crate) fn error(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.add(Level::Error, code, span, message)
    }

    pub(crate) fn warning(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.add(Level::Warning, code, span, message)
    }

    /// Code that SCXML lets fail at run time: an error, or a warning under `lenient`.
    pub(crate) fn doomed(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.add(if self.lenient { Level::Warning } else { Level::Error }, code, span, message)
    }

    /// Reports a file that `reference` names and that could not be read.
    pub(crate) fn unreadable(&mut self, reference: Span, error: &ReadError) {
        let span = if let ReadError::Malformed(span, _) = error { *span } else { reference };
        self.error(Code::Unreadable, span, error.to_string());
    }

    pub(crate) fn allow(&mut self, within: Span, code: Code) {
        if !self.allows(within, code) {
            let elements = self.allowed.entry(code).or_default();
            let inside = Span { end: 0, ..within }..Span { start: within.end, end: 0, ..within };
            elements.extract_if(inside, |_| true).for_each(drop);
            elements.insert(within);
        }
    }

    fn allows(&self, span: Span, code: Code) -> bool {
        let before = ..=Span { end: usize::MAX, ..span };
        let nearest =
            self.allowed.get(&code).and_then(|elements| elements.range(before).next_back());
        nearest.is_some_and(|element| element.contains(span))
    }

    fn is_allowed(&self, finding: &Finding) -> bool {
        finding.allowed_at.is_some_and(|span| self.allows(span, finding.code))
    }

    /// Takes over the findings of a check that was run apart.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
    }

    /// The codes of the errors so far.
    pub(crate) fn errors(&self) -> impl Iterator<Item = Code> {
        self.findings
            .iter()
            .filter(|it| it.level == Level::Error && !self.is_allowed(it))
            .map(|it| it.code)
    }

    /// Drops the warnings that are still to come, since an error has left gaps in the chart.
    pub(crate) fn doubt_the_rest(&mut self) {
        self.doubtful_from.get_or_insert(self.findings.len());
    }

    pub(crate) fn is_doubtful(&self) -> bool {
        self.doubtful_from.is_some()
    }

    pub(crate) fn finish(self, sources: &Sources) -> Vec<Diagnostic> {
        self.into_findings().into_iter().map(|finding| finding.draw(sources)).collect()
    }

    /// The findings in the order of the files, each once.
    pub(crate) fn into_findings(mut self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut self.findings);
        let doubtful = findings.split_off(self.doubtful_from.unwrap_or(findings.len()));
        findings.extend(doubtful.into_iter().filter(|finding| finding.level == Level::Error));
        findings.retain(|finding| !self.is_allowed(finding));
        findings.sort_by(|one, other| one.identity().cmp(&other.identity()));
        findings.dedup_by(|one, other| one.identity() == other.identity());
        let mut shown = HashMap::new();
        findings.retain_mut(|finding| {
            let count = shown.entry((finding.code, finding.level)).or_insert(0);
            *count += 1;
            if *count == MAX_OF_A_KIND {
                finding.message.push_str(" (any more of this kind are not shown)");
            }
            *count <= MAX_OF_A_KIND
        });
        findings
    }
}
