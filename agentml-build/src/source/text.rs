//! Text that remembers where in a file it came from.

use std::fmt;
use std::ops::Range;

use super::{FileId, Span, offset_in};

/// Text from a file, after references and CDATA markers were taken out of it.
#[derive(Debug, Clone)]
pub(crate) struct Text {
    value: String,
    file: FileId,
    /// Offsets in `value`, each with the offset in the file from which the two run together.
    anchors: Vec<(usize, usize)>,
}

impl Text {
    pub(crate) fn verbatim(value: &str, file: FileId, offset: usize) -> Self {
        Self { value: value.to_owned(), file, anchors: vec![(0, offset)] }
    }

    /// Appends `value`, which stands for the bytes `source` of the file.
    pub(crate) fn push(&mut self, value: &str, source: Range<usize>) {
        self.anchors.push((self.value.len(), source.start));
        self.value.push_str(value);
        self.anchors.push((self.value.len(), source.end));
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.value
    }

    pub(crate) fn span(&self) -> Span {
        self.span_of(0..self.value.len())
    }

    pub(crate) fn span_of(&self, range: Range<usize>) -> Span {
        Span::new(self.file, self.source_offset(range.start)..self.source_offset(range.end))
    }

    fn source_offset(&self, offset: usize) -> usize {
        let offset = offset.min(self.value.len());
        let (from, source) =
            self.anchors[self.anchors.partition_point(|&(from, _)| from <= offset) - 1];
        source + (offset - from)
    }

    /// The part of this text that stands for some bytes of its file.
    pub(crate) fn at(&self, bytes: Range<usize>) -> &str {
        let offset = |byte: usize| {
            let before = self.anchors.partition_point(|&(_, source)| source <= byte);
            let (from, source) = self.anchors[before.saturating_sub(1)];
            self.value.floor_char_boundary(from + byte.saturating_sub(source))
        };
        self.value.get(offset(bytes.start)..offset(bytes.end)).unwrap_or_default()
    }

    /// The text for `part`, which must be a slice of this one.
    pub(crate) fn part(&self, part: &str) -> Self {
        let start = offset_in(&self.value, part);
        let up_to = |offset| self.anchors.partition_point(|&(from, _)| from <= offset);
        let inside = self.anchors[up_to(start)..up_to(start + part.len())].iter();
        let anchors = std::iter::once((0, self.source_offset(start)))
            .chain(inside.map(|(from, source)| (from - start, *source)));
        Self { value: part.to_owned(), file: self.file, anchors: anchors.collect() }
    }

    /// This text with quotes around each of these slices of it, which are in order.
    pub(crate) fn with_quoted<'a>(&'a self, parts: impl Iterator<Item = &'a str>) -> Self {
        let (mut quoted, mut from) = (Self::verbatim("", self.file, self.source_offset(0)), 0);
        let edges = parts
            .flat_map(|part| [0, part.len()].map(|length| offset_in(&self.value, part) + length));
        for (edge, quote) in edges.map(|edge| (edge, "'")).chain([(self.value.len(), "")]) {
            let (start, end) = (self.source_offset(from), self.source_offset(edge));
            quoted.push(&self.value[from..edge], start..end);
            quoted.push(quote, end..end);
            from = edge;
        }
        quoted
    }

    pub(crate) fn trimmed(&self) -> Self {
        self.part(self.value.trim())
    }

    pub(crate) fn join(texts: &[Self], between: &str) -> String {
        texts.iter().map(Self::as_str).collect::<Vec<_>>().join(between)
    }

    pub(crate) fn words(&self) -> Vec<Self> {
        self.value.split_whitespace().map(|word| self.part(word)).collect()
    }

    /// The text as an XML attribute strictly reads, with line breaks and tabs as spaces.
    pub(crate) fn on_one_line(&self) -> Self {
        Self { value: self.value.replace(['\n', '\t'], " "), ..self.clone() }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.value)
    }
}
