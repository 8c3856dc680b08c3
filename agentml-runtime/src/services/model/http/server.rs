//! What all of a process's models on one server share.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use reqwest::Url;
use tokio::sync::Semaphore;

use super::extra::Extra;
use super::plan::Plans;
use super::{Api, HttpModel, Offering};
use crate::protocol::{Expects, Request};
use crate::services::lock;

/// Well under the usual limit of 1,024 open files.
const DEFAULT_IN_FLIGHT: usize = 256;
/// A chart can compute a model's name, so what is remembered needs a bound.
const MAX_REMEMBERED: usize = 1024;

pub(super) struct Server {
    /// The scheme, host and port alone, since a URL can hold credentials.
    pub(super) origin: String,
    pub(super) places: Semaphore,
    /// Here and not on a model, since each session may build its own from the environment.
    pub(super) plans: Plans,
    /// What has been refused, so that only the first call pays to find out.
    refusals: Mutex<HashMap<Scope, BTreeSet<Extra>>>,
}

/// The requests that a refusal holds for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    api: Api,
    path: String,
    model: String,
    /// `None` stands for every kind.
    kind: Option<Kind>,
}

/// All that can make a model take a setting in one request and refuse it in another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    offering: Offering,
    is_streamed: bool,
    reasoning: Option<&'static str>,
    temperature_bits: Option<u64>,
    max_output_tokens: Option<u32>,
    /// The address of the prefix, which stands for the chart and so for its tools.
    chart: usize,
    asks: Asks,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Asks {
    Text,
    /// With the address of the schema.
    Value(usize),
    /// With the events, if the schema that is sent depends on them.
    Event(Vec<&'static str>),
    /// With the chat's id.
    Turn(&'static str),
}

impl Scope {
    pub(super) fn new(
        client: &HttpModel,
        request: &Request,
        model: &str,
        is_streamed: bool,
    ) -> Self {
        let asks = match &request.expects {
            Expects::Text => Asks::Text,
            Expects::Value(schema) => Asks::Value(std::ptr::from_ref(schema.json()).addr()),
            Expects::Event(offers) if client.offering == Offering::StateSchema => {
                Asks::Event(offers.iter().map(|offer| offer.name()).collect())
            }
            Expects::Turn(tools) => Asks::Turn(tools.chat()),
            Expects::Event(_) => Asks::Event(Vec::new()),
        };
        let kind = Kind {
            offering: client.offering,
            is_streamed,
            reasoning: request.reasoning,
            temperature_bits: request.temperature.map(f64::to_bits),
            max_output_tokens: request.max_output_tokens,
            chart: request.prefix.as_ptr().addr(),
            asks,
        };
        let (path, model) = (client.base.path().to_owned(), model.to_owned());
        Self { api: client.api, path, model, kind: Some(kind) }
    }

    fn whole_model(&self) -> Self {
        Self { kind: None, ..self.clone() }
    }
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

    pub(super) fn refused(&self, scope: &Scope) -> BTreeSet<Extra> {
        let refusals = lock(&self.refusals);
        let known = [refusals.get(scope), refusals.get(&scope.whole_model())];
        known.into_iter().flatten().flatten().copied().collect()
    }

    pub(super) fn note_refused(&self, scope: &Scope, extra: Extra) {
        let scope = if extra.is_of_model() { scope.whole_model() } else { scope.clone() };
        let mut refusals = lock(&self.refusals);
        if refusals.len() == MAX_REMEMBERED {
            refusals.clear();
        }
        refusals.entry(scope).or_default().insert(extra);
    }
}
