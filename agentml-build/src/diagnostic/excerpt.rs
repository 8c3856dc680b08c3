//! The part of a file that a diagnostic shows.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Snippet};

use crate::source::{File, Sources, Span};

/// How many bytes are kept on each side of the mark, which is more than a terminal shows.
const MARGIN: usize = 300;
const MAX_MARK: usize = 2000;

/// The renderer's work grows with the text that it is given, so it gets only what lies around the mark.
pub(super) struct Excerpt<'a> {
    file: &'a File,
    shown: Range<usize>,
    mark: Range<usize>,
}

impl<'a> Excerpt<'a> {
    pub(super) fn around(span: Span, sources: &'a Sources) -> Self {
        let file = &sources[span.file];
        let text = &file.text;
        let mark = text.floor_char_boundary(span.start)
            ..text.ceil_char_boundary(span.end.min(span.start + MAX_MARK));
        // A mark at the very end of the file is drawn after its last character.
        let first = file.line_around(mark.start.min(text.len().saturating_sub(1))).start;
        let start = text.floor_char_boundary(first.max(mark.start.saturating_sub(MARGIN)));
        let end = text.ceil_char_boundary(file.line_around(mark.end).end.min(mark.end + MARGIN));
        Self { file, shown: start..end, mark }
    }

    pub(super) fn snippet(
        &self,
        kind: AnnotationKind,
        label: Option<&'a str>,
    ) -> Snippet<'a, Annotation<'a>> {
        let Self { file, shown, mark } = self;
        Snippet::source(&file.text[shown.clone()])
            .line_start(file.line(shown.start))
            .path(file.path.display().to_string())
            .annotation(kind.span(mark.start - shown.start..mark.end - shown.start).label(label))
    }

    /// The renderer counts columns from the start of the excerpt. This puts the file's own in the heading.
    pub(super) fn correct_column(&self, rendered: String) -> String {
        let Self { file, shown, mark } = self;
        let (line, column) = file.position(mark.start);
        let heading = |column: usize| format!("{}:{line}:{column}\n", file.path.display());
        let drawn = file.text[shown.start..mark.start].chars().count() + 1;
        rendered.replacen(&heading(drawn), &heading(column), 1)
    }
}
