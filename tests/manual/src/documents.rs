//! Every block of XML goes through the compiler, and every diagnostic that a page prints is real.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path};

use crate::page::{self, Block, Page};

/// The place in a frame where a fragment goes.
const SLOT: &str = "<!-- fragment -->";

#[test]
fn the_manuals_xml_compiles_or_fails_as_printed() {
    let faults: Vec<_> = page::compiled().unwrap().iter().flat_map(faults).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn every_frame_is_used() {
    let blocks: Vec<_> = page::compiled().unwrap().iter().flat_map(Page::blocks).collect();
    for entry in fs::read_dir(frames()).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str();
        assert!(blocks.iter().any(|block| block.frame.as_deref() == name), "{}", path.display());
    }
}

fn frames() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/frames"))
}

fn faults(page: &Page) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    page.write_files(folder.path()).unwrap();
    let blocks = page.blocks();
    let judge = |block: &Block| match block.language.as_str() {
        "xml" => check_xml(block, &blocks, folder.path()),
        _ if is_diagnostic(block) => check_diagnostic(block, folder.path()),
        "" => Err("this block names no language".to_owned()),
        _ if block.code.starts_with('<') => Err("mark this block as `xml`".to_owned()),
        _ => Ok(()),
    };
    let place = |block: &Block| format!("{}:{}", page.path.display(), block.line);
    blocks
        .iter()
        .filter_map(|block| judge(block).err().map(|fault| format!("{}: {fault}", place(block))))
        .collect()
}

fn is_diagnostic(block: &Block) -> bool {
    block.code.starts_with("error[") || block.code.starts_with("warning[")
}

/// A block must give no diagnostic at all, or the very ones that the page prints.
fn check_xml(block: &Block, blocks: &[Block], folder: &Path) -> Result<(), String> {
    let is_twice =
        |file| blocks.iter().filter(|other| other.file.as_ref() == Some(file)).count() > 1;
    if block.file.as_ref().is_some_and(is_twice) {
        return Err("another block on this page has the same file name".to_owned());
    }
    let document = match &block.frame {
        Some(name) => framed(&block.code, name)?,
        None => block.code.clone(),
    };
    let found = diagnose(folder, block.file.as_deref().unwrap_or("src/unnamed.aml"), &document);
    if found.is_empty() || blocks.iter().any(|printed| printed.code.trim_end() == found) {
        return Ok(());
    }
    Err(format!("a block must be a whole document, or have `frame=NAME`, and compile:\n{found}"))
}

fn framed(fragment: &str, name: &str) -> Result<String, String> {
    let frame = fs::read_to_string(frames().join(name).with_extension("aml"))
        .map_err(|error| format!("cannot read the frame `{name}`: {error}"))?;
    let (before, after) = frame.split_once(SLOT).ok_or(format!("`{name}` has no {SLOT}"))?;
    Ok([before, fragment, after].concat())
}

/// The lines that a diagnostic quotes replace the document's own, so a page can show what an edit does.
fn check_diagnostic(printed: &Block, folder: &Path) -> Result<(), String> {
    let place = printed.code.lines().find_map(|line| line.trim_start().strip_prefix("--> "));
    let (file, _) = place.and_then(|place| place.split_once(':')).ok_or("this names no file")?;
    let original = fs::read_to_string(folder.join(file))
        .map_err(|_| format!("this page shows no `{file}`"))?;

    let mut lines: Vec<_> = original.lines().collect();
    for (number, quoted) in printed.code.lines().filter_map(quoted_line) {
        *lines.get_mut(number - 1).ok_or(format!("`{file}` has no line {number}"))? = quoted;
    }
    let found = diagnose(folder, file, &lines.join("\n"));
    fs::write(folder.join(file), original).unwrap();
    if found == printed.code.trim_end() {
        return Ok(());
    }
    Err(format!("the compiler says this instead:\n{found}"))
}

fn quoted_line(line: &str) -> Option<(usize, &str)> {
    let (number, text) = line.split_once(" | ")?;
    Some((number.trim().parse().ok()?, text))
}

/// What the compiler says of `document`, with paths as a reader would see them in their own crate.
fn diagnose(folder: &Path, file: &str, document: &str) -> String {
    let path = folder.join(file);
    fs::write(&path, document).unwrap();
    let found = agentml_build::Builder::new().check(&path);
    let shown: Vec<_> = found.iter().map(ToString::to_string).collect();
    shown.join("\n\n").replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), "")
}

#[test]
fn a_block_that_cannot_be_checked_is_a_fault() {
    let sound = "`src/a.aml`:\n\n```xml\n<scxml><final/></scxml>\n```\n";
    for (text, expected) in [
        ("```xml\n<state id='a'/>\n```", "must be a whole document"),
        ("```xml\n<scxml><state id='a'/><final id='b'/></scxml>\n```", "warning["),
        ("```xml frame=missing\n<final/>\n```", "cannot read the frame"),
        ("```html\n<final/>\n```", "mark this block"),
        ("    <final/>", "names no language"),
        ("```text\nerror[made-up]: no\n```", "names no file"),
        ("```text\nerror[made-up]: no\n --> src/b.aml:1:1\n```", "shows no `src/b.aml`"),
        ("```text\nerror[made-up]: no\n --> src/a.aml:1:1\n```", "says this instead"),
        (sound, "the same file name"),
    ] {
        let found = faults(&Page::new(Path::new("page.md"), &format!("{sound}\n{text}\n")));
        assert!(found.iter().any(|fault| fault.contains(expected)), "{text}: {found:?}");
    }
}
