//! The host of the `till` charts, and the surroundings that tests give them.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use agentml_runtime::durable::{Conversations, ConversationsBuilder, Sqlite, Store};
use agentml_runtime::{
    Agent, Call, Chart, Dispatch, Error, HostError, Model, ScriptedModel, Session,
};
use tokio::sync::watch;

use crate::{till, till_corrected};

pub(crate) const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, PartialEq)]
pub(crate) enum Mood {
    Answers(String),
    Fails,
    /// Until its mood changes.
    Hangs,
    /// With the call's private argument in the text.
    Panics,
}

#[derive(Clone)]
pub(crate) struct Bank {
    mood: watch::Sender<Mood>,
    /// Each call's key and arguments.
    calls: Arc<Mutex<Vec<(String, String)>>>,
}

impl Bank {
    pub(crate) fn new(mood: Mood) -> Self {
        Self { mood: watch::Sender::new(mood), calls: Arc::default() }
    }

    pub(crate) fn working() -> Self {
        Self::new(Mood::Answers("receipt".into()))
    }

    pub(crate) fn turns(&self, mood: Mood) {
        self.mood.send_replace(mood);
    }

    pub(crate) fn recovers(&self) {
        self.turns(Mood::Answers("receipt".into()));
    }

    /// The calls of the conversations whose ids start so.
    pub(crate) fn calls(&self, id: &str) -> Vec<(String, String)> {
        self.calls.lock().unwrap().iter().filter(|(key, _)| key.starts_with(id)).cloned().collect()
    }

    pub(crate) async fn serve(&self, args: String, call: Call) -> Result<String, HostError> {
        self.calls.lock().unwrap().push((call.idempotency_key().into(), args.clone()));
        let mood = self.mood.subscribe().wait_for(|mood| *mood != Mood::Hangs).await?.clone();
        match mood {
            Mood::Answers(text) => Ok(text),
            Mood::Panics => panic!("{args}"),
            _ => Err("the bank is closed".into()),
        }
    }

    pub(crate) fn agent<C: Chart + Dispatch<Self>>(&self) -> Agent<C> {
        self.agent_with(ScriptedModel::new())
    }

    pub(crate) fn agent_with<C: Chart + Dispatch<Self>>(&self, model: impl Model) -> Agent<C> {
        let builder = Session::builder().host(self.clone()).model(model);
        builder.step_limit(1000).repeat_limit(5).into_agent().unwrap()
    }
}

macro_rules! host {
    ($($chart:ident),*) => {$(
        impl $chart::Host for Bank {
            async fn work(&self, args: $chart::WorkArgs, call: Call) -> Result<String, HostError> {
                self.serve(format!("{} at {}", args.pin, args.time), call).await
            }

            async fn ping(&self, _: $chart::PingArgs, call: Call) -> Result<(), HostError> {
                self.serve(String::new(), call).await.map(drop)
            }
        }
    )*};
}

host!(till, till_corrected);

type Reported = (Option<String>, Error);

/// What the processes of one test share: a clock that can be put forward, and a log of their errors.
#[derive(Clone, Default)]
pub(crate) struct Site {
    ahead: Arc<AtomicU64>,
    errors: Arc<Mutex<Vec<Reported>>>,
}

impl Site {
    pub(crate) fn let_pass(&self, time: Duration) {
        self.ahead.fetch_add(time.as_secs(), Ordering::SeqCst);
    }

    pub(crate) fn errors(&self) -> Vec<Reported> {
        self.errors.lock().unwrap().clone()
    }

    pub(crate) fn builder<C: Chart>(
        &self,
        agent: Agent<C>,
        store: impl Store,
    ) -> ConversationsBuilder<C> {
        let Self { ahead, errors } = self.clone();
        Conversations::builder(agent, store)
            .poll_interval(Duration::from_millis(10))
            .clock(move || SystemTime::now() + Duration::from_secs(ahead.load(Ordering::SeqCst)))
            .on_error(move |id, error| {
                errors.lock().unwrap().push((id.map(Into::into), error.clone()))
            })
    }

    pub(crate) fn serve<C: Chart>(&self, agent: Agent<C>, path: &Path) -> Conversations<C> {
        self.builder(agent, Sqlite::open(path).unwrap()).start()
    }
}

/// Starts a conversation and sends it these events, which have no payload.
pub(crate) async fn begin<C: Chart>(all: &Conversations<C>, id: &str, events: &[&str]) {
    all.create(id, Default::default()).await.unwrap();
    for event in events {
        all.send_json(id, event, Default::default()).await.unwrap();
    }
}

/// Does that for the ids `prefix-0` and so on, all at once.
pub(crate) async fn begin_many<C: Chart>(
    all: &Conversations<C>,
    prefix: &str,
    count: usize,
    events: &'static [&str],
) {
    let mut tasks = tokio::task::JoinSet::new();
    for number in 0..count {
        let (all, id) = (all.clone(), format!("{prefix}-{number}"));
        tasks.spawn(async move { begin(&all, &id, events).await });
    }
    tasks.join_all().await;
}
