//! What can be written at the cursor.
//!
//! A stand-in name is written there first. The cursor is then always in a name, and the parser says of what kind.

mod code;
mod names;
mod tags;

use std::path::Path;

use super::markup::{self, Nest};
use super::place::{Location, Position, point};
use super::reading::{self, Reading};
use super::vocabulary::{self, Value};
use crate::source::{Sources, Span, Unsaved};

const STAND_IN: &str = "__cursor__";

/// What can be written at one place.
#[derive(Debug)]
pub struct Completions {
    /// The part of the word that has been typed, which each item replaces.
    pub typed: Location,
    /// The most useful come first.
    pub items: Vec<Completion>,
}

/// One thing that can be written.
#[derive(Debug)]
pub struct Completion {
    /// The text itself.
    pub label: String,
    /// What it is.
    pub kind: CompletionKind,
    /// Its type or the like. It may be empty.
    pub detail: String,
    /// In Markdown. It may be empty.
    pub about: String,
    /// What else must change, such as a prefix that has to be declared.
    pub also: Option<super::Edit>,
}

/// What a [`Completion`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CompletionKind {
    /// The name of an element.
    Element,
    /// The name of an attribute.
    Attribute {
        /// Whether `=""` has yet to be written.
        needs_value: bool,
    },
    /// The id of a state.
    State,
    /// The name of an event.
    Event,
    /// A tool, a host function or a built-in one.
    Function,
    /// A variable or a let.
    Variable,
    /// A member of a value.
    Field,
    /// One of a few fixed words.
    Choice,
}

impl Completion {
    fn new(kind: CompletionKind, label: impl Into<String>) -> Self {
        Self { label: label.into(), kind, detail: String::new(), about: String::new(), also: None }
    }

    fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    fn about(self, about: Option<&str>) -> Self {
        Self { about: about.unwrap_or_default().to_owned(), ..self }
    }

    fn all<T: Into<String>>(
        kind: CompletionKind,
        labels: impl IntoIterator<Item = T>,
    ) -> Vec<Self> {
        labels.into_iter().map(|label| Self::new(kind, label)).collect()
    }
}

/// How many bytes before the cursor belong to the word, and what that word can be.
type Offer = (usize, Vec<Completion>);

pub(super) fn complete(unsaved: &Unsaved, document: &Path, at: Position) -> Option<Completions> {
    let mut original = Sources::with_unsaved(unsaved.clone());
    let file = reading::open(document, &mut original)?;
    let cursor = point(file, at.offset(file, &original));
    let (before, after) = original[file].text.split_at(cursor.start);

    let mut unsaved = unsaved.clone();
    let text = format!("{before}{STAND_IN}{}{after}", template_closer(before, after));
    unsaved.insert(original[file].canonical.clone(), text.into());
    let mut sources = Sources::with_unsaved(unsaved);
    reading::open(document, &mut sources)?;

    let (length, mut items) = offer(sources, &original, document, cursor, before)?;
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| !item.label.contains(STAND_IN) && seen.insert(item.label.clone()));
    let typed = Span { start: cursor.start - length, ..cursor };
    Some(Completions { typed: Location::of(typed, &original), items })
}

/// What closes the `${` or the `{{` that is being typed, if nothing on its line does.
fn template_closer(before: &str, after: &str) -> &'static str {
    let open = before.rsplit(['\n', '}', '"']).next().unwrap_or_default();
    let is_closed = after.split(['\n', '"', '{']).next().is_some_and(|rest| rest.contains('}'));
    match (is_closed, open.contains("${"), open.contains("{{")) {
        (false, true, _) => "}",
        (false, _, true) => "}}",
        _ => "",
    }
}

fn offer(
    mut sources: Sources,
    original: &Sources,
    document: &Path,
    cursor: Span,
    before: &str,
) -> Option<Offer> {
    let name = trailing(before, |letter| crate::parse::is_id_char(letter) || letter == ':');
    let opener = &before[..before.len() - name.len()];
    let Some(root) = markup::root(cursor.file, &sources) else {
        return opener.ends_with('<').then(|| (name.len(), tags::roots()));
    };
    let nest = Nest::at(&root, cursor.start);
    if nest.element.name.span().contains(cursor) {
        return Some((name.len(), tags::elements(&nest.parent()?, &mut sources, original)));
    }
    if let Some(attribute) = nest.attribute_named_at(cursor) {
        return Some((name.len(), tags::attributes(&nest, attribute, &mut sources, original)));
    }
    let Some(attribute) = nest.attribute_with_value_at(cursor) else {
        if opener.ends_with("</") {
            let end_tag =
                Completion::new(CompletionKind::Element, nest.element.name.written.as_str());
            return Some((name.len(), vec![end_tag]));
        }
        return code::offer(sources, document, cursor);
    };
    let word = trailing(&before[attribute.value.span().start..], |letter| !letter.is_whitespace());
    let known = vocabulary::entry(&nest).and_then(|entry| entry.attribute(&attribute.name));
    let items = match known.map(|known| known.value) {
        None if let Some(values) = tags::extension_values(&nest, attribute, &mut sources) => values,
        None | Some(Value::Code) => return code::offer(sources, document, cursor),
        Some(Value::Free) => return None,
        Some(Value::OneOf(choices)) => {
            Completion::all(CompletionKind::Choice, choices.iter().copied())
        }
        Some(Value::Codes) => Completion::all(CompletionKind::Choice, crate::diagnostic::codes()),
        Some(value) => names::offer(value, &nest, &Reading::adjusted(sources, document, |_| {})?)?,
    };
    Some((word.len(), items))
}

/// The longest end of `text` whose characters all pass `test`.
fn trailing(text: &str, test: impl Fn(char) -> bool) -> &str {
    &text[text.trim_end_matches(test).len()..]
}
