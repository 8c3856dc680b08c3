//! A checkpoint beside its parsed turns. The next one starts with the same turns, which are most of it.

use std::sync::Arc;

use super::chat::Line;
use super::format::Conversation;
use super::{log_start, read, read_after};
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

    fn read_beside(&self, bytes: &[u8]) -> Result<Conversation, Error> {
        match self.lines.as_ref().filter(|lines| !lines.is_empty()) {
            Some(lines) => read_after(bytes, &self.bytes[log_start(&self.bytes)..], lines),
            None => read(bytes),
        }
    }
}
