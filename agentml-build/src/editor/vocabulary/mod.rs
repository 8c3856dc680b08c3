//! The elements and attributes that the parser takes, each with a line for the reader. A test keeps the two in step.

mod actions;
mod rust;
mod scxml;
#[cfg(test)]
mod tests;

use super::markup::{Nest, usual_name};
use crate::parse::is_chart;
use crate::parse::namespace::Namespace;
use crate::parse::xml::{Element, Name};

pub(super) struct Entry {
    pub(super) name: &'static str,
    /// The parents in which it has this form. With none, it has it everywhere else.
    within: &'static [&'static str],
    pub(super) about: &'static str,
    attributes: &'static [&'static [Attribute]],
    children: &'static [&'static [&'static str]],
}

pub(super) struct Attribute {
    pub(super) name: &'static str,
    pub(super) value: Value,
    pub(super) about: &'static str,
}

/// What an attribute holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    /// A new name, a number, a schema or other text that nothing can be offered for.
    Free,
    OneOf(&'static [&'static str]),
    /// An expression, a location, a template or a list of variables.
    Code,
    States,
    Events,
    Variables,
    Functions,
    /// A tool that a file describes.
    Described,
    /// The arguments of the tools that a policy names.
    Arguments,
    Roles,
    Chat,
    Timer,
    /// Where a `<send>` goes.
    Recipient,
    /// Those of diagnostics.
    Codes,
}

const FLAG: Value = Value::OneOf(&["true", "false"]);
const ALLOW: Attribute =
    attribute("rs:allow", Value::Codes, "Silences these warnings in this element and below it.");
const EXECUTABLE: &[&str] = &[
    "assign",
    "if",
    "foreach",
    "raise",
    "send",
    "cancel",
    "log",
    "script",
    "rs:generate",
    "rs:note",
    "rs:say",
];

const fn attribute(name: &'static str, value: Value, about: &'static str) -> Attribute {
    Attribute { name, value, about }
}

/// What is known of the innermost element of `nest`.
pub(super) fn entry(nest: &Nest<'_>) -> Option<&'static Entry> {
    named(
        &entry_name(nest.element),
        &nest.ancestors.last().map(|parent| entry_name(parent)).unwrap_or_default(),
    )
}

pub(super) fn named(name: &str, parent: &str) -> Option<&'static Entry> {
    entries().find(|entry| {
        entry.name == name && (entry.within.is_empty() || entry.within.contains(&parent))
    })
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    [scxml::ENTRIES, actions::ENTRIES, rust::ENTRIES].into_iter().flatten()
}

fn entry_name(element: &Element) -> String {
    match (&element.name.namespace, element.name.local()) {
        _ if is_chart(element) => "agentml".to_owned(),
        (Namespace::Model(_), "generate") => "rs:generate".to_owned(),
        (Namespace::Model(_) | Namespace::Rust, "prompt") => "prompt".to_owned(),
        _ => usual_name(&element.name),
    }
}

impl Entry {
    const BARE: Self = Self { name: "", within: &[], about: "", attributes: &[], children: &[] };

    pub(super) fn attributes(&self) -> impl Iterator<Item = &'static Attribute> {
        self.attributes.iter().copied().flatten().chain([&ALLOW])
    }

    pub(super) fn attribute(&self, name: &Name) -> Option<&'static Attribute> {
        let name = usual_name(name);
        self.attributes().find(|attribute| attribute.name == name)
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &'static Self> {
        self.children.iter().copied().flatten().filter_map(|child| named(child, self.name))
    }

    pub(super) fn holds_executable_content(&self) -> bool {
        self.children.contains(&EXECUTABLE)
    }
}
