//! The files that were read, and places in them.

mod text;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use encoding_rs::Encoding;

pub(crate) use self::text::Text;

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

    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.end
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
    /// The end of each character that is not ASCII, with how many more bytes than UTF-16 units there are up to there.
    wide_ends: OnceCell<Vec<(usize, usize)>>,
}

impl File {
    /// The line and column of a byte, both counted from 1.
    pub(crate) fn position(&self, offset: usize) -> (usize, usize) {
        let before =
            &self.text[self.line_around(offset).start..self.text.floor_char_boundary(offset)];
        (self.line(offset), before.chars().count() + 1)
    }

    /// How many UTF-16 code units come before a byte. A file may be one long line, so they are not counted each time.
    pub(crate) fn units_before(&self, offset: usize) -> usize {
        let ends = self.wide_ends.get_or_init(|| {
            let wide = self.text.char_indices().filter(|(_, letter)| !letter.is_ascii());
            let ends = wide.scan(0, |surplus, (start, letter)| {
                *surplus += letter.len_utf8() - letter.len_utf16();
                Some((start + letter.len_utf8(), *surplus))
            });
            ends.collect()
        });
        let passed = &ends[..ends.partition_point(|(end, _)| *end <= offset)];
        offset - passed.last().map_or(0, |(_, surplus)| *surplus)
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

/// The text of each file that is open in an editor, by its [`identity`].
pub(crate) type Unsaved = HashMap<PathBuf, Arc<str>>;

#[derive(Default)]
pub(crate) struct Sources {
    files: Vec<File>,
    unsaved: Option<Unsaved>,
    /// Every file that was asked for, even one that could not be read.
    pub(crate) wanted: Vec<PathBuf>,
}

impl Sources {
    /// Sources that take an editor's text before the disk's.
    pub(crate) fn with_unsaved(unsaved: Unsaved) -> Self {
        Self { unsaved: Some(unsaved), ..Self::default() }
    }

    /// Reads a file, once however it is named. A byte-order mark overrules `encoding`.
    pub(crate) fn read(
        &mut self,
        path: &Path,
        encoding: fn(&[u8]) -> &'static Encoding,
    ) -> Result<FileId, ReadError> {
        let failed = |error| ReadError::Io(path.to_owned(), error);
        let canonical = identity(path);
        if let Some(known) = self.files.iter().position(|file| file.canonical == canonical) {
            return Ok(FileId(known));
        }
        self.wanted.push(canonical.clone());
        let (bytes, encoding) = match self.unsaved(&canonical) {
            Some(text) => (text.as_bytes().to_vec(), encoding_rs::UTF_8),
            None => {
                let bytes = self.saved(path).map_err(failed)?;
                let declared = encoding(&bytes);
                (bytes, declared)
            }
        };
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(failed(io::Error::other(format!(
                "it is larger than {MAX_FILE_BYTES} bytes"
            ))));
        }

        let (text, encoding, malformed) = encoding.decode(&bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let id = FileId(self.files.len());
        let fault = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed);
        let line_starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.files.push(File {
            path: path.components().collect(),
            canonical,
            text,
            line_starts,
            wide_ends: OnceCell::new(),
        });
        match fault {
            Some(at) => Err(ReadError::Malformed(Span::new(id, at..at + 1), encoding)),
            None => Ok(id),
        }
    }

    fn saved(&self, path: &Path) -> io::Result<Vec<u8>> {
        // A pipe or a terminal would keep an editor waiting for ever.
        if self.unsaved.is_some() && !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn unsaved(&self, canonical: &Path) -> Option<&str> {
        Some(self.unsaved.as_ref()?.get(canonical)?)
    }

    /// Whether there is such a file, on disk or in an editor.
    pub(crate) fn exists(&self, path: &Path) -> bool {
        path.is_file() || self.unsaved(&identity(path)).is_some()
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

/// The one path of a file, however it is named. The file need not exist yet.
pub fn identity(path: &Path) -> PathBuf {
    let by_folder = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(by_folder).unwrap_or_else(|| path.components().collect())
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
