//! Renaming, which either keeps what the documents mean or is refused.
//!
//! `hazards` and `as_text` refuse what the compiler cannot follow, `edits` writes the new name, and `proof` compiles the result
//! and compares it with what there was.

mod as_text;
mod edits;
mod hazards;
mod proof;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use super::index::{self, Member, Symbol};
use super::place::{Edit, Location, Position};
use crate::source::{Sources, Span, Unsaved};

/// Why a rename is not made, in words for the person who asked.
#[derive(Debug)]
pub struct Refusal(String);

impl Refusal {
    fn at(span: Span, reason: impl fmt::Display, sources: &Sources) -> Self {
        Self(format!("{reason} ({}:{})", sources[span.file].name(), sources.line(span)))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub(super) fn prepare(
    unsaved: &Unsaved,
    document: &Path,
    at: Position,
) -> Result<(Location, String), Refusal> {
    let (member, symbol, span) = subject(unsaved, document, at)?;
    Ok((Location::of(span, &member.reading.sources), symbol.name))
}

pub(super) fn rename(
    unsaved: &Unsaved,
    document: &Path,
    at: Position,
    name: &str,
    others: &[PathBuf],
) -> Result<Vec<Edit>, Refusal> {
    let (first, symbol, _) = subject(unsaved, document, at)?;
    if name == symbol.name {
        return Ok(Vec::new());
    }
    let family = index::family(first, &symbol, unsaved, others);
    for member in &family {
        hazards::of_errors(member)?;
        hazards::of_symbol(member, &symbol)?;
        hazards::of_new_name(member, &symbol, name)?;
    }
    let is_locked = family.iter().any(|member| crate::lock::lock_path(&member.path).exists());
    if is_locked {
        family.iter().try_for_each(|member| hazards::of_stored(member, &symbol))?;
    }
    let edits = family.iter().flat_map(|member| edits::of(member, &symbol, name, is_locked));
    let edits = Vec::from_iter(BTreeSet::from_iter(edits));
    let edited = edits::applied(&edits, unsaved)
        .ok_or_else(|| Refusal("the edits for this rename would overlap".to_owned()))?;
    for member in &family {
        proof::compare(member, unsaved, &edited)?;
    }
    Ok(edits)
}

fn subject(
    unsaved: &Unsaved,
    document: &Path,
    at: Position,
) -> Result<(Member, Symbol, Span), Refusal> {
    let nothing = || {
        Refusal("only a state, a variable, an event, a tool, a host function or an invocation can be renamed".to_owned())
    };
    let mut member = Member::read(unsaved, document).ok_or_else(nothing)?;
    hazards::of_errors(&member)?;
    let cursor = member.reading.cursor(document, at).ok_or_else(nothing)?;
    let occurrence = member.index.at(cursor).ok_or_else(nothing)?;
    let (symbol, span) = (occurrence.symbol.clone(), occurrence.span);
    hazards::of_symbol(&member, &symbol)?;
    Ok((member, symbol, span))
}
