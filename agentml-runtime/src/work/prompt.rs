//! Filling in a prompt. Values go in as text and are never read as templates.

use std::collections::VecDeque;

use super::{Scope, Worker};
use crate::chart::program::Piece;
use crate::value::js::{Eval, Fault, Value};

/// A prompt's text, with the places where fetched text is still to go.
#[derive(Default)]
pub(super) struct Prompt {
    pub(super) text: String,
    pub(super) gaps: VecDeque<(usize, &'static str)>,
}

impl Prompt {
    pub(super) fn next_url(&self) -> Option<&'static str> {
        self.gaps.front().map(|(_, url)| *url)
    }

    pub(super) fn fill_next_gap(&mut self, fetched: &str) {
        if let Some((position, _)) = self.gaps.pop_front() {
            self.text.insert_str(position, fetched);
            self.gaps.iter_mut().for_each(|(later, _)| *later += fetched.len());
        }
    }

    /// Appends `pieces`. `item` is the current item of the innermost `range`.
    pub(super) fn render(
        &mut self,
        pieces: &[Piece],
        item: &Value,
        scope: &mut dyn Scope,
    ) -> Eval<()> {
        for piece in pieces {
            match *piece {
                Piece::Text(text) => self.text.push_str(text),
                Piece::Fetch(url) => self.gaps.push_back((self.text.len(), url)),
                Piece::Value(_) | Piece::Item(_) => {
                    self.text.push_str(&value_of(piece, item, scope)?.display())
                }
                Piece::If { test, then, otherwise } => {
                    let branch =
                        if is_empty(&value_of(test, item, scope)?) { otherwise } else { then };
                    self.render(branch, item, scope)?;
                }
                Piece::Range { over, each, otherwise } => {
                    let collection = value_of(over, item, scope)?;
                    if is_empty(&collection) {
                        self.render(otherwise, item, scope)?;
                    } else if !matches!(collection, Value::Array(_) | Value::Object(_)) {
                        return Err(Fault::new(format!(
                            "`range` needs an array, not {}",
                            collection.type_of()
                        )));
                    }
                    for (_, item) in collection.entries() {
                        self.render(each, &item, scope)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Worker<'_> {
    /// The text of a template that fetches nothing.
    pub(super) fn render(&mut self, pieces: &[Piece]) -> Eval<String> {
        let mut prompt = Prompt::default();
        prompt.render(pieces, &Value::Undefined, self.scope).map(|()| prompt.text)
    }
}

fn value_of(piece: &Piece, item: &Value, scope: &mut dyn Scope) -> Eval<Value> {
    match *piece {
        Piece::Value(expr) => scope.value(expr),
        Piece::Item(path) => path.iter().try_fold(item.clone(), |value, key| value.member(key)),
        _ => unreachable!("the compiler tests and ranges over values only"),
    }
}

/// Go templates, unlike ECMAScript, count an empty collection as false.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.iter().next().is_none(),
        other => !other.truthy(),
    }
}
