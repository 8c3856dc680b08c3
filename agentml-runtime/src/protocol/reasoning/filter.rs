//! Keeping the reasoning at the start of a stream from those who read along.

use super::code::prose;
use super::tags::{TAGS, Tag, may_precede_mention};
use super::{answer_in, opening, trim_start};

/// Past this much that may yet be a tag, looking again would cost more with every piece.
const MAX_UNDECIDED_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct ReasoningFilter {
    /// All that has come, until the answer starts.
    held: String,
    /// How much of that has been searched.
    read: usize,
    phase: Phase,
}

#[derive(Default, Clone, Copy)]
enum Phase {
    #[default]
    Between,
    /// With the place where the reasoning starts.
    Inside(Tag, usize),
    /// Only the whole reply can tell where the answer starts.
    Doubt,
    Answer,
}

impl ReasoningFilter {
    /// Takes the next piece, and gives what is now known to be part of the answer.
    pub(crate) fn pass(&mut self, piece: &str) -> String {
        if matches!(self.phase, Phase::Answer) {
            return piece.to_owned();
        }
        self.held.push_str(piece);
        while let Some(next) = self.advance() {
            self.phase = next;
        }
        match self.phase {
            Phase::Answer => std::mem::take(&mut self.held).split_off(self.read),
            _ => String::new(),
        }
    }

    /// The next phase, if enough has come.
    fn advance(&mut self) -> Option<Phase> {
        let rest = &self.held[self.read..];
        match self.phase {
            Phase::Between => {
                if let Some((tag, inside)) = opening(rest) {
                    self.read = self.held.len() - inside.len();
                    return Some(Phase::Inside(tag, self.read));
                }
                let start = trim_start(rest).to_ascii_lowercase();
                let may_open = |tag: &Tag| {
                    tag.open.starts_with(&start)
                        || (start.starts_with(tag.name()) && !start.contains('>'))
                };
                if TAGS.iter().any(may_open) {
                    return (rest.len() > MAX_UNDECIDED_BYTES).then_some(Phase::Doubt);
                }
                if self.read > 0 {
                    self.read = self.held.len() - start.len();
                }
                Some(Phase::Answer)
            }
            Phase::Inside(tag, start) => {
                let is_close = |it: &[u8]| it.eq_ignore_ascii_case(tag.close.as_bytes());
                let Some(at) = rest.as_bytes().windows(tag.close.len()).position(is_close) else {
                    self.read +=
                        rest.floor_char_boundary(rest.len().saturating_sub(tag.close.len()));
                    return None;
                };
                let reasoning = &self.held[start..self.read + at];
                self.read += at + tag.close.len();
                let prose = prose(reasoning);
                let is_doubtful =
                    prose.contains('`') || may_precede_mention(reasoning) || tag.is_in(&prose);
                Some(if is_doubtful { Phase::Doubt } else { Phase::Between })
            }
            Phase::Doubt | Phase::Answer => None,
        }
    }

    /// What was held back until the end of the stream, and is the answer.
    pub(crate) fn finish(self) -> String {
        answer_in(&self.held).unwrap_or_default().to_owned()
    }
}
