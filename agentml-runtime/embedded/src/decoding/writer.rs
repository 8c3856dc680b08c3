//! Taking a reply to its end, within its limit, and showing it as it comes.

use agentml_runtime::model::{ModelError, ModelErrorKind};

use super::draft::{Choice, Draft};
use super::sampler::Sampler;

pub(super) struct Writer<'a> {
    pub(super) draft: Draft<'a>,
    sampler: &'a mut Sampler,
    /// The most tokens in the reply.
    limit: usize,
    on_text: &'a dyn Fn(&str),
    /// The bytes that `on_text` has been given.
    shown: usize,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        draft: Draft<'a>,
        sampler: &'a mut Sampler,
        limit: usize,
        on_text: &'a dyn Fn(&str),
    ) -> Self {
        Self { draft, sampler, limit, on_text, shown: 0 }
    }

    /// Writes the whole reply, and takes none of it back.
    pub(super) fn text(&mut self) -> Result<(), ModelError> {
        while !self.draft.write_forced()? {
            let choices = self.choices()?;
            if !self.write_one_of(&choices)? {
                break;
            }
            self.show(self.draft.text().len());
        }
        self.show(self.draft.text().len());
        Ok(())
    }

    pub(super) fn choices(&mut self) -> Result<Vec<Choice>, ModelError> {
        if self.draft.tokens() >= self.limit {
            let message = format!("the reply ran into the limit of {} output tokens", self.limit);
            return Err(ModelError::new(ModelErrorKind::Truncated, message));
        }
        self.draft.choices()
    }

    /// Says whether the reply goes on.
    pub(super) fn write_one_of(&mut self, choices: &[Choice]) -> Result<bool, ModelError> {
        let choice = self.sampler.choose(choices);
        if self.draft.vocabulary().ends().any(|end| end == choice.token) {
            return Ok(false);
        }
        self.draft.write(choice).map(|()| true)
    }

    /// The text up to `end` must not be taken back after this.
    pub(super) fn show(&mut self, end: usize) {
        // A token can end inside a character.
        if let Ok(text) = str::from_utf8(&self.draft.text()[self.shown..end])
            && !text.is_empty()
        {
            (self.on_text)(text);
            self.shown = end;
        }
    }
}
