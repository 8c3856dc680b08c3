//! Writing JSON whose values are held against the text that the model was given.
//!
//! Taking the likeliest token seldom gives `null`. The quote that opens a string stands for all the
//! strings that could follow, so it outweighs `null` even when each of those is far less likely. So the
//! value is written first, and then weighed against `null` as a whole.

use std::ops::Range;

use agentml_runtime::model::ModelError;
use llguidance::toktrie::TokenizerEnv;
use serde_json::Value as Json;

use super::draft::{Choice, Draft, total_likelihood};
use super::evidence::{Evidence, Support, is_code, is_sentence};
use super::scan::{Next, next_value};
use super::writer::Writer;

/// A value that the text has must be this many times as likely as `null`, since it may belong to another field.
const ODDS_IF_STATED: f32 = 2.0;
/// The same for one that it does not have. `4` for "four" clears this, and a likely city of departure does not.
const ODDS_IF_UNSTATED: f32 = 20.0;
/// Where `null` is not allowed, an unstated name or number is a guess unless it has this chance.
const CHANCE_IF_WORKED_OUT: f32 = 0.5;
/// A value that is longer, and neither a copy nor a sentence, comes from a model that cannot stop. So does one
/// that repeats this much of itself.
const MAX_GUESS_BYTES: usize = 80;

/// What comes of a guess at a value that cannot be left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guesses {
    Keep,
    /// There is a better way to go on, such as asking the person.
    Stop,
}

pub(super) enum Ending {
    Whole,
    Guessed { key: String },
}

/// A place where the model could have written `null`, or `[]`.
#[derive(Clone, Copy)]
struct Omission {
    start: usize,
    likelihood: f32,
}

struct Checked<'a, 'w> {
    writer: &'a mut Writer<'w>,
    evidence: Evidence,
    guesses: Guesses,
    /// The text up to here is settled.
    judged: usize,
    /// That of the value which is being written, if it may be left out.
    omission: Option<Omission>,
    /// That of the list which has just been opened, if it may be empty.
    emptiness: Option<Omission>,
    /// Whether the model has written the token that ends a reply.
    has_ended: bool,
}

pub(super) fn write(
    writer: &mut Writer<'_>,
    evidence: Evidence,
    guesses: Guesses,
) -> Result<Ending, ModelError> {
    Checked {
        writer,
        evidence,
        guesses,
        judged: 0,
        omission: None,
        emptiness: None,
        has_ended: false,
    }
    .write()
}

impl Checked<'_, '_> {
    fn write(mut self) -> Result<Ending, ModelError> {
        loop {
            let is_whole = self.has_ended || self.writer.draft.write_forced()?;
            match next_value(self.writer.draft.text(), self.judged, is_whole) {
                Next::Value(value) => {
                    if !self.judge(value.clone())? {
                        let key = key_before(&self.writer.draft.text()[..value.start]);
                        return Ok(Ending::Guessed { key });
                    }
                    self.writer.show(self.judged);
                }
                _ if is_whole => {
                    self.writer.show(self.writer.draft.text().len());
                    return Ok(Ending::Whole);
                }
                Next::Unfinished(start) if self.is_running_away(start) => {
                    self.omission = None;
                    self.replace(start, &Json::Null)?;
                }
                next => {
                    let mut choices = self.writer.choices()?;
                    if next == Next::Nothing {
                        self.consider_null(&mut choices);
                        self.note_emptiness(&choices);
                    }
                    self.has_ended = !self.writer.write_one_of(&choices)?;
                }
            }
        }
    }

    /// Where a value may be `null`, leaves only that among `choices` if it is the likelier, and else takes it away.
    fn consider_null(&mut self, choices: &mut Vec<Choice>) {
        let (trie, text) = (self.writer.draft.vocabulary().tok_trie(), self.writer.draft.text());
        self.omission.take_if(|own| own.is_past(&self.writer.draft, text.len()));
        let starts_null =
            |choice: &&Choice| trie.token(choice.token).trim_ascii_start().starts_with(b"n");
        let (nulls, others): (Vec<Choice>, Vec<Choice>) = choices.iter().partition(starts_null);
        if nulls.is_empty() || others.is_empty() {
            return;
        }
        let likelihood = total_likelihood(&nulls);
        if likelihood > total_likelihood(&others) {
            *choices = nulls;
        } else {
            self.omission.get_or_insert(Omission { start: text.len(), likelihood });
            *choices = others;
        }
    }

    fn note_emptiness(&mut self, choices: &[Choice]) {
        let (trie, text) = (self.writer.draft.vocabulary().tok_trie(), self.writer.draft.text());
        let is_empty =
            |choice: &&Choice| trie.token(choice.token).trim_ascii_start().starts_with(b"[]");
        let empties: Vec<_> = choices.iter().filter(is_empty).copied().collect();
        if !empties.is_empty() {
            self.emptiness =
                Some(Omission { start: text.len(), likelihood: total_likelihood(&empties) });
        }
    }

    /// Whether the value at `place` is the first of a list, and not far likelier than that the list has none.
    fn is_filler(&self, emptiness: Omission, place: &Range<usize>) -> bool {
        let draft = &self.writer.draft;
        let opening = draft.text().get(emptiness.start..place.start).unwrap_or_default();
        // A model that is to think of words has many to choose from, so none of them is very likely.
        let odds =
            if draft.text()[place.start] == b'"' { ODDS_IF_STATED } else { ODDS_IF_UNSTATED };
        opening.trim_ascii_start() == b"["
            && draft.likelihood(emptiness.start, place.end) < emptiness.likelihood + odds.ln()
    }

    /// Keeps, mends or leaves out the value at `place`. Says whether the reply can go on.
    fn judge(&mut self, place: Range<usize>) -> Result<bool, ModelError> {
        let draft = &self.writer.draft;
        let mut value = serde_json::from_slice(&draft.text()[place.clone()]).unwrap_or_default();
        let omission = self.omission.take().filter(|own| !own.is_past(draft, place.start));
        // What follows a value is the model's choice to end it there.
        let likelihood =
            draft.likelihood(omission.map_or(place.start, |own| own.start), place.end + 1);
        let is_outweighed =
            |odds: f32| omission.is_some_and(|null| likelihood < null.likelihood + odds.ln());
        let emptiness = self.emptiness.take();
        let better = match self.evidence.support(&value) {
            Support::Unstated if emptiness.is_some_and(|own| self.is_filler(own, &place)) => {
                self.judged = place.end;
                return self.replace(place.start - 1, &Json::Array(Vec::new())).map(|_| true);
            }
            Support::Stated | Support::Miscopied(_) if is_outweighed(ODDS_IF_STATED) => {
                Some(Json::Null)
            }
            Support::Unstated if is_outweighed(ODDS_IF_UNSTATED) => Some(Json::Null),
            Support::Unstated
                if self.guesses == Guesses::Stop
                    && omission.is_none()
                    && self.is_guess(&value, likelihood) =>
            {
                return Ok(false);
            }
            Support::Miscopied(stated) => Some(stated.into()),
            _ => None,
        };
        self.judged = place.end;
        if let Some(better) = better
            && self.replace(place.start, &better)?
        {
            value = better;
        }
        self.evidence.use_up(&value);
        Ok(true)
    }

    /// Says whether the schema allows it.
    fn replace(&mut self, start: usize, value: &Json) -> Result<bool, ModelError> {
        let is_replaced = self.writer.draft.replace(start, &value.to_string())?;
        if is_replaced {
            (self.judged, self.has_ended) = (self.writer.draft.text().len(), false);
        }
        Ok(is_replaced)
    }

    /// The words of a search are no guess, since some of them are the person's.
    fn is_guess(&self, value: &Json, likelihood: f32) -> bool {
        let is_doubtful = likelihood < CHANCE_IF_WORKED_OUT.ln();
        let Json::String(text) = value else { return is_doubtful };
        (is_code(text) || is_doubtful) && !self.evidence.has_part_of(text)
    }

    fn is_running_away(&self, start: usize) -> bool {
        let value = &self.writer.draft.text()[start..];
        let is_optional = self.omission.is_some_and(|own| !own.is_past(&self.writer.draft, start));
        is_optional && is_astray(&String::from_utf8_lossy(value), &self.evidence)
    }
}

impl Omission {
    /// Whether an object or an array was opened there, before `position`. Its parts are weighed one by one.
    fn is_past(self, draft: &Draft<'_>, position: usize) -> bool {
        draft
            .text()
            .get(self.start..position)
            .is_none_or(|between| !between.trim_ascii().is_empty())
    }
}

/// Whether the start of a value shows that the model has nothing to put there.
fn is_astray(value: &str, evidence: &Evidence) -> bool {
    let is_copy = |text: &str| evidence.has(text.trim_matches(['"', char::REPLACEMENT_CHARACTER]));
    // One token stands for the end of a string and of its object, but here it has opened a string.
    if value.starts_with("\"}") {
        return true;
    }
    let Some(earlier) = value.len().checked_sub(MAX_GUESS_BYTES) else { return false };
    let (before, end) = value.split_at(value.floor_char_boundary(earlier));
    (!is_sentence(value) || before.contains(end)) && !is_copy(value)
}

fn key_before(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let keyed = text.rsplit_once("\": ").and_then(|(before, _)| before.rsplit_once('"'));
    keyed.map(|(_, key)| key.to_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_given_up_once_it_goes_round_or_starts_as_an_end() {
        let evidence = Evidence::new(String::new(), &Json::Null);
        let advice = "If you need to send a parcel, then please give us the right address. ";
        let other = "We will write to you as soon as it has left our warehouse in the north.";
        assert!(is_astray("\"}", &evidence));
        assert!(is_astray(&format!("\"{}", advice.repeat(4)), &evidence));
        assert!(!is_astray(&format!("\"{advice}{other}"), &evidence));
    }
}
