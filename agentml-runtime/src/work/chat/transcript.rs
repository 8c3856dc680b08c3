//! A chat's turns in order, kept so that a store can write each of them once.

use std::sync::Arc;

use crate::checkpoint::chat::Line;
use crate::protocol::Turn;
use crate::work::World;

pub(in crate::work) struct Transcript {
    /// The chat's number.
    chat: u64,
    lines: Vec<Line>,
    /// About how many bytes they take.
    size: usize,
}

impl Transcript {
    pub(super) fn new(chat: u64) -> Self {
        Self { chat, lines: Vec::new(), size: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.lines.len()
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(in crate::work) fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub(in crate::work) fn turns(
        &self,
    ) -> impl DoubleEndedIterator<Item = &Turn> + ExactSizeIterator + Clone {
        self.lines.iter().map(|line| &*line.turn)
    }

    /// The first `count` turns, for a request.
    pub(super) fn shared(&self, count: usize) -> Vec<Arc<Turn>> {
        self.lines.iter().take(count).map(|line| Arc::clone(&line.turn)).collect()
    }

    pub(super) fn insert(&mut self, at: usize, turn: Turn, world: &mut World) {
        self.replay(Line { order: world.count(), chat: self.chat, at, turn: turn.into() });
    }

    /// Takes a checkpoint's lines, in their order.
    pub(in crate::work) fn replay(&mut self, line: Line) {
        self.size += line.turn.size();
        self.lines.insert(line.at.min(self.lines.len()), line);
    }

    /// Changes what has been written, so a store writes it all again.
    pub(super) fn rewrite(&mut self, world: &mut World, change: impl FnOnce(&mut Vec<Turn>)) {
        let lines = std::mem::replace(self, Self::new(self.chat)).lines;
        let mut turns = lines.into_iter().map(|line| Arc::unwrap_or_clone(line.turn)).collect();
        change(&mut turns);
        for turn in turns {
            self.insert(self.len(), turn, world);
        }
    }

    /// Leaves the reasoning out, which is bound to a system text, tools or turns that are no longer sent.
    pub(in crate::work) fn forget_reasoning(&mut self) {
        for line in &mut self.lines {
            self.size -= line.turn.size();
            if let Turn::Reply { native, .. } = Arc::make_mut(&mut line.turn) {
                *native = None;
            }
            self.size += line.turn.size();
        }
    }
}
