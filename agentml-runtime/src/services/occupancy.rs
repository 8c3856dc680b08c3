//! The conversations that have elements running.
//!
//! An element runs to its end though its conversation has ended, and may open something meanwhile.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(crate) struct Occupancy(Mutex<HashMap<String, Running>>);

#[derive(Default)]
struct Running {
    elements: usize,
    has_ended: bool,
}

impl Occupancy {
    fn all(&self) -> MutexGuard<'_, HashMap<String, Running>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn start_element(&self, conversation: &str) {
        let mut all = self.all();
        let running = all.entry(conversation.to_owned()).or_default();
        *running = Running { elements: running.elements + 1, has_ended: false };
    }

    pub(crate) fn end_conversation(&self, conversation: &str) {
        self.all().get_mut(conversation).into_iter().for_each(|running| running.has_ended = true);
    }

    /// Whether this was the last element of a conversation that has ended.
    pub(crate) fn finish_element(&self, conversation: &str) -> bool {
        let mut all = self.all();
        let Some(running) = all.get_mut(conversation) else { return false };
        running.elements -= 1;
        running.elements == 0 && all.remove(conversation).is_some_and(|it| it.has_ended)
    }
}
