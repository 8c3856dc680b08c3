//! What an editor asks of the compiler. Nothing here knows the protocol, and nothing is kept between questions.

mod completion;
mod fields;
mod fixes;
mod headings;
mod hover;
mod index;
mod markup;
mod navigation;
mod place;
mod problems;
mod reading;
mod rename;
mod vocabulary;

use std::path::{Path, PathBuf};

pub use self::completion::{Completion, CompletionKind, Completions};
pub use self::fixes::Fix;
pub use self::headings::{Heading, HeadingKind};
pub use self::place::{Edit, Location, Position};
pub use self::problems::{Checked, Problem};
use self::reading::Reading;
pub use self::rename::Refusal;
use crate::compile::with_deep_stack;
use crate::source::{Unsaved, identity};

/// The files as an editor has them: the text of those that are open, and the disk's for the rest.
#[derive(Debug, Default)]
pub struct Workspace {
    unsaved: Unsaved,
}

impl Workspace {
    /// From now on, `text` stands for the file at `path`.
    pub fn set_text(&mut self, path: &Path, text: &str) {
        self.unsaved.insert(identity(path), text.into());
    }

    /// From now on, the file at `path` is read from the disk.
    pub fn close(&mut self, path: &Path) {
        self.unsaved.remove(&identity(path));
    }

    /// The errors and warnings that a build of `document` would give, with their fixes.
    pub fn check(&self, document: &Path, lenient: bool) -> Checked {
        with_deep_stack(|| problems::check(&self.unsaved, document, lenient))
    }

    /// What can be written at a place in `document`, which may be half typed.
    pub fn complete(&self, document: &Path, at: Position) -> Option<Completions> {
        with_deep_stack(|| completion::complete(&self.unsaved, document, at))
    }

    /// What stands at a place in `document`, and a description of it in Markdown.
    pub fn hover(&self, document: &Path, at: Position) -> Option<(Location, String)> {
        with_deep_stack(|| {
            let mut reading = Reading::of(&self.unsaved, document)?;
            let cursor = reading.cursor(document, at)?;
            hover::hover(&mut reading, cursor)
        })
    }

    /// Where the thing at a place in `file` is declared. `file` is `document`, or one that it reads.
    pub fn definitions(&self, document: &Path, file: &Path, at: Position) -> Vec<Location> {
        let find = || {
            let mut reading = Reading::of(&self.unsaved, document)?;
            let cursor = reading.cursor(file, at)?;
            Some(navigation::definitions(&mut reading, cursor))
        };
        with_deep_stack(find).unwrap_or_default()
    }

    /// Each use of the name at a place in `document`, also in those of `others` that share a file with it.
    pub fn references(
        &self,
        document: &Path,
        at: Position,
        with_declarations: bool,
        others: &[PathBuf],
    ) -> Vec<Location> {
        let find =
            || navigation::references(&self.unsaved, document, at, with_declarations, others);
        with_deep_stack(find).unwrap_or_default()
    }

    /// The states, variables, tools and the like of `document`, nested as they are written.
    pub fn headings(&self, document: &Path) -> Vec<Heading> {
        with_deep_stack(|| headings::of(&self.unsaved, document)).unwrap_or_default()
    }

    /// The name at a place in `document`.
    ///
    /// # Errors
    ///
    /// If nothing there can be renamed.
    pub fn prepare_rename(
        &self,
        document: &Path,
        at: Position,
    ) -> Result<(Location, String), Refusal> {
        with_deep_stack(|| rename::prepare(&self.unsaved, document, at))
    }

    /// The edits that rename what is at a place in `document`, also in those of `others` that share a file with it.
    ///
    /// # Errors
    ///
    /// If the name is not valid or is taken, or if the documents might mean something else afterwards.
    pub fn rename(
        &self,
        document: &Path,
        at: Position,
        name: &str,
        others: &[PathBuf],
    ) -> Result<Vec<Edit>, Refusal> {
        with_deep_stack(|| rename::rename(&self.unsaved, document, at, name, others))
    }
}
