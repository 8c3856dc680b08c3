//! The files that were read, and places in them.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use encoding_rs::Encoding;

/// The largest document or schema file that is read.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FileId(usize);

/// A range of bytes in a file's decoded text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) file: FileId,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn new(file: FileId, range: Range<usize>) -> Self {
        Self { file, start: range.start, end: range.end }
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

pub(crate) struct File {
    /// The path as it is shown in messages.
    pub(crate) path: PathBuf,
    pub(crate) canonical: PathBuf,
    /// The text, with every line ending in `\n`.
    pub(crate) text: String,
    line_starts: Vec<usize>,
}

impl File {
    /// The line and column of a byte, both counted from 1.
    pub(crate) fn position(&self, offset: usize) -> (usize, usize) {
        let before =
            &self.text[self.line_around(offset).start..self.text.floor_char_boundary(offset)];
        (self.line(offset), before.chars().count() + 1)
    }

    /// The line of a byte, counted from 1.
    pub(crate) fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The bytes of the line that `offset` is in, with its line break.
    pub(crate) fn line_around(&self, offset: usize) -> Range<usize> {
        let line = self.line(offset);
        self.offset(line, 0)..self.offset(line + 1, 0)
    }

    /// The byte at a line, counted from 1, and a number of bytes into it.
    pub(crate) fn offset(&self, line: usize, bytes: usize) -> usize {
        self.line_starts.get(line.saturating_sub(1)).map_or(self.text.len(), |start| start + bytes)
    }

    pub(crate) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub(crate) enum ReadError {
    Io(PathBuf, io::Error),
    /// The first bytes that are not text in this encoding.
    Malformed(Span, &'static Encoding),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(path, error) => write!(f, "cannot read {}: {error}", path.display()),
            Self::Malformed(_, encoding) => {
                write!(f, "this is not valid {}; save the file as UTF-8", encoding.name())
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Sources {
    files: Vec<File>,
}

impl Sources {
    /// Reads a file, once however it is named. A byte-order mark overrules `encoding`.
    pub(crate) fn read(
        &mut self,
        path: &Path,
        encoding: fn(&[u8]) -> &'static Encoding,
    ) -> Result<FileId, ReadError> {
        let failed = |error| ReadError::Io(path.to_owned(), error);
        let canonical = fs::canonicalize(path).map_err(failed)?;
        if let Some(known) = self.files.iter().position(|file| file.canonical == canonical) {
            return Ok(FileId(known));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(failed)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(failed(io::Error::other(format!(
                "it is larger than {MAX_FILE_BYTES} bytes"
            ))));
        }

        let (text, encoding, malformed) = encoding(&bytes).decode(&bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let id = FileId(self.files.len());
        let fault = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed);
        let line_starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.files.push(File { path: path.components().collect(), canonical, text, line_starts });
        match fault {
            Some(at) => Err(ReadError::Malformed(Span::new(id, at..at + 1), encoding)),
            None => Ok(id),
        }
    }

    /// The path that `relative`, which may be a `file:` URL, means in the file `from`.
    pub(crate) fn locate(&self, from: FileId, relative: &str) -> PathBuf {
        let relative = relative.trim();
        let relative =
            relative.strip_prefix("file://").or(relative.strip_prefix("file:")).unwrap_or(relative);
        self[from].path.parent().unwrap_or(Path::new("")).join(relative)
    }

    /// The whole of a file as text that remembers where it came from.
    pub(crate) fn text(&self, file: FileId) -> Text {
        Text::verbatim(&self[file].text, file, 0)
    }

    pub(crate) fn line(&self, span: Span) -> u32 {
        self[span.file].line(span.start) as u32
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.canonical)
    }
}

impl std::ops::Index<FileId> for Sources {
    type Output = File;

    fn index(&self, id: FileId) -> &File {
        &self.files[id.0]
    }
}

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

/// Where `part`, a slice of `whole`, starts in it.
pub(crate) fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// `text` with each run of white space as one space.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The encoding of every file that has no way to declare one.
pub(crate) fn utf8(_: &[u8]) -> &'static Encoding {
    encoding_rs::UTF_8
}

/// Whether a reference names something on the network, which a build never reads.
pub(crate) fn is_remote(reference: &str) -> bool {
    let reference = reference.trim();
    (reference.contains("://") && !reference.starts_with("file:"))
        || reference.starts_with("github.com/")
}

/// Code in the form that an attribute takes it, with its quotes.
pub(crate) fn as_attribute(code: &str) -> String {
    format!("\"{}\"", one_line(code).replace('<', "&lt;").replace('"', "&quot;"))
}
