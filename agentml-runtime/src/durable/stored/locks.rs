//! A lock for each conversation that is being written, so that writers in one process do not make each
//! other's commits fail, and none waits for another conversation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{Mutex as Turnstile, OwnedMutexGuard};

use crate::services::lock;

#[derive(Default)]
pub(super) struct Locks(Mutex<HashMap<String, Shared>>);

/// A lock, and how many hold it or wait for it.
type Shared = (Arc<Turnstile<()>>, usize);

pub(super) struct Lock<'a> {
    locks: &'a Locks,
    id: &'a str,
    held: Option<OwnedMutexGuard<()>>,
}

impl Locks {
    pub(super) async fn acquire<'a>(&'a self, id: &'a str) -> Lock<'a> {
        let turnstile = {
            let mut all = lock(&self.0);
            let (turnstile, users) = all.entry(id.to_owned()).or_default();
            *users += 1;
            Arc::clone(turnstile)
        };
        // It is made before the wait, so that one who gives up is counted out too.
        let mut lock = Lock { locks: self, id, held: None };
        lock.held = Some(turnstile.lock_owned().await);
        lock
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let mut all = lock(&self.locks.0);
        match all.get_mut(self.id) {
            Some((_, users @ 2..)) => *users -= 1,
            _ => drop(all.remove(self.id)),
        }
    }
}
