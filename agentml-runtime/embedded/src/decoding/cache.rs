//! What earlier calls have computed, so that a prompt is read only from where it differs from one of theirs.

use std::collections::{HashSet, VecDeque};

use crate::network::Sequence;

/// What may be kept in all, unless the latest sequence alone takes more.
const MAX_BYTES: usize = 384 << 20;
/// Bounds the search.
const MAX_SEQUENCES: usize = 32;

#[derive(Default)]
pub(crate) struct Cache {
    /// The latest comes first.
    sequences: VecDeque<Sequence>,
}

impl Cache {
    /// The longest start of `prompt` that is known, short of its last token, whose scores are needed.
    pub(crate) fn start_of(&self, prompt: &[u32]) -> Sequence {
        let start = &prompt[..prompt.len().saturating_sub(1)];
        let shared = self.sequences.iter().map(|known| (common(known.tokens(), start), known));
        let Some((length, known)) = shared.max_by_key(|(length, _)| *length) else {
            return Sequence::default();
        };
        let mut sequence = known.clone();
        sequence.truncate(length);
        sequence
    }

    pub(crate) fn keep(&mut self, sequence: Sequence) {
        if sequence.tokens().is_empty() {
            return;
        }
        self.sequences.retain(|known| !sequence.tokens().starts_with(known.tokens()));
        self.sequences.push_front(sequence);
        let fitting = self.fitting(&Sequence::default(), 0);
        self.sequences.truncate(fitting.clamp(1, MAX_SEQUENCES));
    }

    /// Forgets the oldest until `sequence` can grow by `bytes`, so that two long ones are never held at once.
    pub(crate) fn make_room(&mut self, sequence: &Sequence, bytes: usize) {
        self.sequences.truncate(self.fitting(sequence, bytes));
    }

    /// How many of the latest fit beside `current` and `more` bytes.
    fn fitting(&self, current: &Sequence, more: usize) -> usize {
        let (mut counted, mut bytes) = (HashSet::new(), more);
        let mut fits = |sequence: &Sequence| {
            let unshared = sequence.memory().filter(|(page, _)| counted.insert(*page));
            bytes += unshared.map(|(_, size)| size).sum::<usize>();
            bytes <= MAX_BYTES
        };
        fits(current);
        self.sequences.iter().take_while(|known| fits(known)).count()
    }
}

fn common(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
