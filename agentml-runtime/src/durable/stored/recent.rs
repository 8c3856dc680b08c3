//! The conversations that this process has lately committed, so that its next step need not load and parse them.
//!
//! A copy may be outdated. So it is only ever the start of a commit, which then fails.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use super::record::Head;
use crate::checkpoint::Known;
use crate::services::lock;

/// When the newer half has this many bytes of checkpoints, the older is dropped. Parsed, they take a few times as many.
const HALF_BYTES: usize = 16 << 20;
/// What a copy takes besides its checkpoint.
const OVERHEAD_BYTES: usize = 1024;

#[derive(Clone)]
pub(super) struct Committed {
    pub(super) head: Head,
    pub(super) checkpoint: Known,
    /// Whether the conversation waits for a call.
    pub(super) is_busy: bool,
    /// When its commit began.
    pub(super) since: Instant,
}

#[derive(Default)]
pub(super) struct Recent(Mutex<Halves>);

#[derive(Default)]
struct Halves {
    newer: HashMap<String, Committed>,
    newer_bytes: usize,
    older: HashMap<String, Committed>,
}

impl Committed {
    fn bytes(&self) -> usize {
        OVERHEAD_BYTES + self.checkpoint.bytes().len()
    }
}

impl Recent {
    pub(super) fn put(&self, id: &str, copy: Committed) {
        self.take(id);
        if copy.bytes() > HALF_BYTES / 16 {
            return;
        }
        let all = &mut *lock(&self.0);
        if all.newer_bytes > HALF_BYTES {
            (all.older, all.newer_bytes) = (std::mem::take(&mut all.newer), 0);
        }
        all.newer_bytes += copy.bytes();
        all.newer.insert(id.to_owned(), copy);
    }

    pub(super) fn get(&self, id: &str) -> Option<Committed> {
        let all = lock(&self.0);
        all.newer.get(id).or_else(|| all.older.get(id)).cloned()
    }

    pub(super) fn take(&self, id: &str) -> Option<Committed> {
        let all = &mut *lock(&self.0);
        all.newer
            .remove(id)
            .inspect(|copy| all.newer_bytes -= copy.bytes())
            .or_else(|| all.older.remove(id))
    }

    pub(super) fn clear(&self) {
        *lock(&self.0) = Halves::default();
    }
}
