//! The documents in which a name is shared, by way of a child or a file of tools that they have in common.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Index, Symbol};
use crate::diagnostic::Report;
use crate::editor::reading::Reading;
use crate::parse::{self, xml};
use crate::source::{Sources, Unsaved, identity};

/// A document, read with all that it names.
pub(crate) struct Member {
    pub(crate) path: PathBuf,
    pub(crate) reading: Reading,
    pub(crate) index: Index,
}

impl Member {
    pub(crate) fn read(unsaved: &Unsaved, path: &Path) -> Option<Self> {
        let reading = Reading::of(unsaved, path)?;
        Some(Self { path: path.to_owned(), index: Index::of(&reading), reading })
    }
}

/// `first`, and each of `others` that reads a file in which a member has `symbol`.
pub(crate) fn family(
    first: Member,
    symbol: &Symbol,
    unsaved: &Unsaved,
    others: &[PathBuf],
) -> Vec<Member> {
    let mut seen = HashSet::from([identity(&first.path)]);
    let others = others.iter().filter(|other| seen.insert(identity(other)));
    let mut strangers: Vec<_> =
        others.map(|other| (other, files_named_by(other, unsaved))).collect();
    let (mut members, mut next) = (vec![first], 0);
    while let Some(Member { reading, index, .. }) = members.get(next) {
        let places = index.all(symbol).map(|occurrence| occurrence.span.file);
        let shared: HashSet<_> = places.map(|file| &reading.sources[file].canonical).collect();
        let related =
            strangers.extract_if(.., |(_, files)| files.iter().any(|file| shared.contains(file)));
        let related: Vec<_> = related.filter_map(|(path, _)| Member::read(unsaved, path)).collect();
        members.extend(related);
        next += 1;
    }
    members
}

/// Schemas hold no symbols, so the first pass finds every file that matters.
fn files_named_by(document: &Path, unsaved: &Unsaved) -> Vec<PathBuf> {
    let mut sources = Sources::with_unsaved(unsaved.clone());
    _ = parse::parse_with(xml::parse_half_typed, document, &mut sources, &mut Report::new(false));
    sources.wanted
}
