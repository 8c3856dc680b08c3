//! A document's table of contents.

use std::path::Path;

use super::markup::{self, usual_name};
use super::place::Location;
use super::reading;
use crate::parse::xml::Element;
use crate::source::{Sources, Unsaved, one_line};

/// An element that is worth listing.
#[derive(Debug)]
pub struct Heading {
    /// Its id or the like, or else its element's name. It is never empty.
    pub name: String,
    /// Its element's name, or where it leads.
    pub detail: String,
    /// What it is.
    pub kind: HeadingKind,
    /// The whole element.
    pub whole: Location,
    /// Its name, within `whole`.
    pub at: Location,
    /// Those inside it.
    pub children: Vec<Heading>,
}

/// What a [`Heading`] is.
#[derive(Debug, Clone, Copy)]
pub enum HeadingKind {
    /// A state of any kind.
    State,
    /// A transition.
    Transition,
    /// A `<data>` or a let.
    Variable,
    /// A tool or an `<invoke>`.
    Call,
    /// A chat.
    Chat,
    /// A requirement or a limit.
    Policy,
}

pub(super) fn of(unsaved: &Unsaved, document: &Path) -> Option<Vec<Heading>> {
    let mut sources = Sources::with_unsaved(unsaved.clone());
    let file = reading::open(document, &mut sources)?;
    Some(inside(&markup::root(file, &sources)?, &sources))
}

fn inside(parent: &Element, sources: &Sources) -> Vec<Heading> {
    let of_child = |child| match heading(child, sources) {
        Some(heading) => vec![heading],
        None => inside(child, sources),
    };
    parent.children.iter().flat_map(of_child).collect()
}

fn heading(element: &Element, sources: &Sources) -> Option<Heading> {
    let tag = usual_name(&element.name);
    let (kind, naming): (_, &[&str]) = match tag.as_str() {
        "state" | "parallel" | "final" | "history" => (HeadingKind::State, &["id"]),
        "transition" => (HeadingKind::Transition, &["event", "cond"]),
        "data" | "rs:let" => (HeadingKind::Variable, &["id", "name"]),
        "invoke" | "rs:tool" => (HeadingKind::Call, &["id", "name", "src"]),
        "rs:chat" => (HeadingKind::Chat, &["id"]),
        "rs:require" | "rs:limit" => (HeadingKind::Policy, &["call", "enter"]),
        _ => return None,
    };
    let value = |name: &str| {
        let value = &markup::attribute(element, name)?.value;
        Some((one_line(value.as_str()), value.span())).filter(|(text, _)| !text.is_empty())
    };
    let named = naming.iter().find_map(|name| value(name));
    let (name, span) = named.unwrap_or_else(|| (tag.clone(), element.name.span()));
    Some(Heading {
        name,
        detail: value("target").map_or(tag, |(target, _)| format!("→ {target}")),
        kind,
        whole: Location::of(element.span, sources),
        at: Location::of(span, sources),
        children: inside(element, sources),
    })
}
