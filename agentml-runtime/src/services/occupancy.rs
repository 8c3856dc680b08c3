//! The conversations that have elements running.
//!
//! An element runs to its end even if its conversation ends first, and may open a connection or a file
//! meanwhile. So the extensions are told of the end again once the last element has finished.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(super) struct Occupancy(Mutex<HashMap<String, Running>>);

#[derive(Default)]
struct Running {
    elements: usize,
    has_ended: bool,
}

impl Occupancy {
    fn all(&self) -> MutexGuard<'_, HashMap<String, Running>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn start_element(&self, conversation: &str) {
        let mut all = self.all();
        let running = all.entry(conversation.to_owned()).or_default();
        *running = Running { elements: running.elements + 1, has_ended: false };
    }

    pub(super) fn end_conversation(&self, conversation: &str) {
        if let Some(running) = self.all().get_mut(conversation) {
            running.has_ended = true;
        }
    }

    /// Whether this was the last element of a conversation that has ended.
    pub(super) fn finish_element(&self, conversation: &str) -> bool {
        let mut all = self.all();
        let Some(running) = all.get_mut(conversation) else { return false };
        running.elements -= 1;
        running.elements == 0 && all.remove(conversation).is_some_and(|last| last.has_ended)
    }
}
