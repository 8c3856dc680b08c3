//! Places as editors count them, to and from the compiler's bytes.
//!
//! The compiler turns every line ending into `\n`, which moves bytes but neither lines nor columns.

use std::path::PathBuf;

use crate::source::{FileId, Sources, Span};

/// A place between two characters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// Counted from 0.
    pub line: u32,
    /// In UTF-16 code units, counted from 0.
    pub column: u32,
}

/// A stretch of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The file, by its [`identity`](crate::source::identity).
    pub file: PathBuf,
    /// Before its first character.
    pub start: Position,
    /// After its last character.
    pub end: Position,
}

/// A replacement of some text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    /// What is replaced.
    pub at: Location,
    /// What takes its place. Its lines end in `\n`.
    pub text: String,
}

impl Location {
    pub(super) fn of(span: Span, sources: &Sources) -> Self {
        let position = |offset| Position::of(span.file, offset, sources);
        let file = sources[span.file].canonical.clone();
        Self { file, start: position(span.start), end: position(span.end.max(span.start)) }
    }

    pub(super) fn start_of(file: PathBuf) -> Self {
        Self { file, start: Position::default(), end: Position::default() }
    }
}

impl Position {
    fn of(id: FileId, offset: usize, sources: &Sources) -> Self {
        let file = &sources[id];
        let offset = file.text.floor_char_boundary(offset);
        let line = file.line(offset) - 1;
        let before = file.units_before(offset) - file.units_before(file.line_around(offset).start);
        let column = before + hidden_columns(id, line, sources);
        Self { line: line as u32, column: column as u32 }
    }

    /// A position beyond the end of its line, or of the file, means that end.
    pub(super) fn offset(self, id: FileId, sources: &Sources) -> usize {
        let (file, line) = (&sources[id], self.line as usize);
        let start = file.offset(line + 1, 0);
        let text = file.text[start..].split('\n').next().unwrap_or_default();
        let mut units = hidden_columns(id, line, sources);
        let beyond = text.char_indices().find(|(_, letter)| {
            units += letter.len_utf16();
            units > self.column as usize
        });
        start + beyond.map_or(text.len(), |(at, _)| at)
    }
}

impl Edit {
    pub(super) fn new(span: Span, text: impl Into<String>, sources: &Sources) -> Self {
        Self { at: Location::of(span, sources), text: text.into() }
    }
}

/// The compiler drops a byte-order mark. Most editors do too, but one that sends it counts it.
fn hidden_columns(file: FileId, line: usize, sources: &Sources) -> usize {
    let unsaved = || sources.unsaved(&sources[file].canonical);
    usize::from(line == 0 && unsaved().is_some_and(|text| text.starts_with('\u{feff}')))
}

/// The place of no width at `offset`.
pub(super) fn point(file: FileId, offset: usize) -> Span {
    Span::new(file, offset..offset)
}

/// The text at `span`. Code that the compiler writes itself has places where other text stands.
pub(super) fn text_at(span: Span, sources: &Sources) -> &str {
    sources[span.file].text.get(span.range()).unwrap_or_default()
}
