//! The manual's pages, parsed. The build script reads them with this too.

use std::path::{Path, PathBuf};
use std::{fs, io};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// Its steps build on each other in a new crate, so a CI script of its own runs them.
const TUTORIAL: &str = "tutorial.md";

pub(crate) struct Page {
    pub(crate) path: PathBuf,
    text: String,
}

pub(crate) struct Block {
    pub(crate) line: usize,
    pub(crate) language: String,
    /// `NAME`, if the fence has `frame=NAME`.
    pub(crate) frame: Option<String>,
    /// `src/NAME`, if the paragraph before the block ends in that as code, and a colon.
    pub(crate) file: Option<String>,
    pub(crate) code: String,
}

pub(crate) fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// The README and all of `docs`.
pub(crate) fn all() -> io::Result<Vec<Page>> {
    let mut paths = vec![repository().join("README.md")];
    for entry in fs::read_dir(repository().join("docs"))? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths.iter().map(|path| Page::read(path)).collect()
}

/// The pages whose code this crate compiles.
pub(crate) fn compiled() -> io::Result<Vec<Page>> {
    Ok(all()?.into_iter().filter(|page| !page.path.ends_with(TUTORIAL)).collect())
}

impl Page {
    pub(crate) fn new(path: &Path, text: &str) -> Self {
        Self { path: path.to_owned(), text: text.to_owned() }
    }

    pub(crate) fn read(path: &Path) -> io::Result<Self> {
        Ok(Self::new(path, &fs::read_to_string(path)?))
    }

    pub(crate) fn parse(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    pub(crate) fn blocks(&self) -> Vec<Block> {
        let (events, ranges): (Vec<_>, Vec<_>) = self.parse().into_offset_iter().unzip();
        let mut blocks = Vec::new();
        for (index, event) in events.iter().enumerate() {
            let fence = match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) => fence.as_ref(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => "",
                _ => continue,
            };
            let mut words = fence.split([' ', ',']);
            let lines = events[index + 1..].iter().map_while(|event| match event {
                Event::Text(text) => Some(text.as_ref()),
                _ => None,
            });
            blocks.push(Block {
                line: self.text[..ranges[index].start].matches('\n').count() + 1,
                language: words.next().unwrap_or_default().to_owned(),
                frame: words.find_map(|word| word.strip_prefix("frame=")).map(str::to_owned),
                file: caption(&events[..index]),
                code: lines.collect(),
            });
        }
        blocks
    }

    /// Writes each block that has a file's name into `folder`.
    pub(crate) fn write_files(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder.join("src"))?;
        for block in self.blocks() {
            if let Some(file) = block.file {
                fs::write(folder.join(file), block.code)?;
            }
        }
        Ok(())
    }
}

fn caption(before: &[Event<'_>]) -> Option<String> {
    match before {
        [.., Event::Code(file), Event::Text(colon), Event::End(TagEnd::Paragraph)]
            if file.starts_with("src/") && colon.as_ref() == ":" =>
        {
            Some(file.to_string())
        }
        _ => None,
    }
}
