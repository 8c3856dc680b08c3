//! What all of a process's models on one server share.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use reqwest::Url;
use tokio::sync::Semaphore;

use super::Api;
use super::plan::Plans;
use super::wire::Extra;

/// Well under the usual limit of 1,024 open files.
const DEFAULT_IN_FLIGHT: usize = 256;

pub(super) struct Server {
    /// The scheme, host and port alone, since a URL can hold credentials.
    pub(super) origin: String,
    pub(super) places: Semaphore,
    /// Here and not on a model, since each session may build its own from the environment.
    pub(super) plans: Plans,
    /// What each model has refused, so that only the first call pays to find out.
    refusals: Mutex<HashMap<(Api, String), Vec<Extra>>>,
}

impl Server {
    pub(super) fn at(base: &Url) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<String, Arc<Server>>>> = LazyLock::new(Mutex::default);
        let new = |origin: &String| Self {
            origin: origin.clone(),
            places: Semaphore::new(DEFAULT_IN_FLIGHT),
            plans: Plans::default(),
            refusals: Mutex::default(),
        };
        let mut all = lock(&ALL);
        Arc::clone(
            all.entry(base.origin().ascii_serialization())
                .or_insert_with_key(|origin| new(origin).into()),
        )
    }

    pub(super) fn refused(&self, api: Api, model: &str) -> Vec<Extra> {
        lock(&self.refusals).get(&(api, model.to_owned())).cloned().unwrap_or_default()
    }

    pub(super) fn note_refused(&self, api: Api, model: &str, extras: Vec<Extra>) {
        lock(&self.refusals).insert((api, model.to_owned()), extras);
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
