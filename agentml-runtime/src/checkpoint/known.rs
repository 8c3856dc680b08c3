//! A checkpoint beside its parsed turns. The next one starts with the same turns, which are most of it.

use std::sync::Arc;

use super::chat::Line;
use super::format::Conversation;
use super::{log_start, read, read_after, write, write_after};
use crate::error::Error;

/// A checkpoint, with its turns if they have been parsed.
#[derive(Clone, Default)]
pub struct Known {
    bytes: Arc<[u8]>,
    lines: Option<Arc<[Line]>>,
}

impl From<&[u8]> for Known {
    fn from(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), lines: None }
    }
}

impl Known {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn read(&mut self) -> Result<Conversation, Error> {
        let saved = self.read_beside(&self.bytes)?;
        self.lines.get_or_insert_with(|| saved.log[..].into());
        Ok(saved)
    }

    /// Reads a later checkpoint, and becomes that one.
    pub(crate) fn read_next(&mut self, bytes: &[u8]) -> Result<Conversation, Error> {
        let saved = self.read_beside(bytes)?;
        *self = Self { bytes: bytes.into(), lines: Some(saved.log[..].into()) };
        Ok(saved)
    }

    /// Writes a later checkpoint, with the text of the turns that it shares with this one.
    pub(crate) fn write_next(&self, conversation: &Conversation) -> String {
        let lines = self.lines.as_deref().unwrap_or_default();
        let is_same = |(old, new): (&Line, &Line)| {
            (old.order, old.chat, old.at) == (new.order, new.chat, new.at)
                && Arc::ptr_eq(&old.turn, &new.turn)
        };
        let is_start = (1..=conversation.log.len()).contains(&lines.len())
            && lines.iter().zip(&conversation.log).all(is_same);
        match str::from_utf8(self.turns()) {
            Ok(text) if is_start => write_after(conversation, text.trim_end(), lines.len()),
            _ => write(conversation),
        }
    }

    fn turns(&self) -> &[u8] {
        &self.bytes[log_start(&self.bytes)..]
    }

    fn read_beside(&self, bytes: &[u8]) -> Result<Conversation, Error> {
        match self.lines.as_ref().filter(|lines| !lines.is_empty()) {
            Some(lines) => read_after(bytes, self.turns(), lines),
            None => read(bytes),
        }
    }
}
