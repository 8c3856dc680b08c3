//! The two activities, which are all that knows the chart.

use std::sync::Arc;
use std::time::Duration;

use agentml_runtime::__private::driver::{self, Input, SavedOutcome, write_error};
use agentml_runtime::{Agent, Chart, EffectKind, Error};
use futures_util::future::BoxFuture;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::protocol::{
    Advance, Advanced, MAX_CHECKPOINT_BYTES, MAX_INPUT_BYTES, Pending, Perform, Recent, check_size,
    json_bytes,
};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// An agent with its chart's type erased, since the SDK's macros take no generics.
trait Erased: Send + Sync {
    fn advance(&self, request: &Advance) -> Result<Advanced, Error>;
    fn perform<'a>(
        &'a self,
        request: &'a Perform,
    ) -> BoxFuture<'a, Result<Option<SavedOutcome>, Error>>;
}

impl<C: Chart> Erased for Agent<C> {
    fn advance(
        &self,
        Advance { checkpoint, entries, now, input }: &Advance,
    ) -> Result<Advanced, Error> {
        let fits = |checkpoint: &str| {
            check_size("the conversation", checkpoint.len(), MAX_CHECKPOINT_BYTES)
        };
        let mut turn = driver::take(self, checkpoint.as_bytes(), *now, input, fits)?;
        driver::publish(self, &turn);
        turn.errors.iter().for_each(|error| eprintln!("{}: {error}", driver::chart_name::<C>()));

        (entries + 1..).zip(&mut turn.entries).for_each(|(number, entry)| entry.number = number);
        let mut recent = Recent::default();
        recent.extend(entries + turn.entries.len() as u64, turn.entries);
        let effects = turn.effects.iter().map(|effect| Pending {
            effect: driver::number(effect),
            summary: match &effect.kind {
                EffectKind::Host(call) => call.function.to_owned(),
                EffectKind::Fetch(_) => "fetch".to_owned(),
                _ => "model".to_owned(),
            },
        });
        Ok(Advanced {
            checkpoint: turn.checkpoint,
            recent,
            effects: effects.collect(),
            deadline: turn.deadline,
            is_done: turn.is_done,
            answer: turn.result.map_err(|error| write_error(&error)),
        })
    }

    fn perform<'a>(
        &'a self,
        request: &'a Perform,
    ) -> BoxFuture<'a, Result<Option<SavedOutcome>, Error>> {
        Box::pin(driver::perform(self, request.checkpoint.as_bytes(), request.effect))
    }
}

pub struct Activities(Box<dyn Erased>);

impl Activities {
    pub(crate) fn new<C: Chart>(agent: Agent<C>) -> Self {
        Self(Box::new(agent))
    }
}

#[activities]
impl Activities {
    /// A sender is told why the conversation cannot take its event. Anything else must not be lost, so
    /// it fails, and Temporal tries it again until a worker has a chart that can take it.
    #[activity(name = "agentml.advance")]
    pub async fn advance(
        self: Arc<Self>,
        _context: ActivityContext,
        request: Advance,
    ) -> Result<Result<Advanced, String>, ActivityError> {
        let has_sender = matches!(request.input, Input::Event { .. } | Input::Start { .. });
        match tokio::task::spawn_blocking(move || self.0.advance(&request)).await? {
            Err(error) if !has_sender => Err(error.into()),
            result => Ok(result.map_err(|error| write_error(&error))),
        }
    }

    /// A call's own failure is its result. Only a worker's death makes Temporal try it again.
    #[activity(name = "agentml.perform")]
    pub async fn perform(
        self: Arc<Self>,
        context: ActivityContext,
        request: Perform,
    ) -> Result<SavedOutcome, ActivityError> {
        let (mut work, mut heartbeats) =
            (self.0.perform(&request), tokio::time::interval(HEARTBEAT_INTERVAL));
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome?.ok_or(Error::WrongOutcome)?,
                _ = heartbeats.tick() => context.record_heartbeat(()).await?,
                () = context.cancelled() => return Err(ActivityError::cancelled()),
            }
        };
        Ok(match check_size("the result", json_bytes(&outcome), MAX_INPUT_BYTES) {
            Ok(()) => outcome,
            Err(error) => outcome.failed(error.to_string()),
        })
    }
}
