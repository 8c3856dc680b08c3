//! Filling in a prompt. Values go in as text and are never read as templates.

use std::collections::VecDeque;

use super::Engine;
use crate::chart::Chart;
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
}

impl<C: Chart> Engine<C> {
    /// Appends `pieces` to `prompt`. `item` is the current item of the innermost `range`.
    pub(super) fn render(
        &mut self,
        pieces: &[Piece<C>],
        item: &Value,
        prompt: &mut Prompt,
    ) -> Eval<()> {
        for piece in pieces {
            match *piece {
                Piece::Text(text) => prompt.text.push_str(text),
                Piece::Fetch(url) => prompt.gaps.push_back((prompt.text.len(), url)),
                Piece::Value(_) | Piece::Item(_) => {
                    prompt.text.push_str(&self.value_of(piece, item)?.display())
                }
                Piece::If { test, then, otherwise } => {
                    let branch =
                        if is_empty(&self.value_of(test, item)?) { otherwise } else { then };
                    self.render(branch, item, prompt)?;
                }
                Piece::Range { over, each, otherwise } => {
                    let collection = self.value_of(over, item)?;
                    if is_empty(&collection) {
                        self.render(otherwise, item, prompt)?;
                    } else if !matches!(collection, Value::Array(_) | Value::Object(_)) {
                        return Err(Fault::new(format!(
                            "`range` needs an array, not {}",
                            collection.type_of()
                        )));
                    }
                    for (_, item) in collection.entries() {
                        self.render(each, &item, prompt)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn value_of(&mut self, piece: &Piece<C>, item: &Value) -> Eval<Value> {
        match *piece {
            Piece::Value(expr) => expr(&mut self.data, &self.context),
            Piece::Item(path) => path.iter().try_fold(item.clone(), |value, key| value.member(key)),
            _ => unreachable!("the compiler tests and ranges over values only"),
        }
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
