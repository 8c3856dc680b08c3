//! The two activities, which are all that knows the chart.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agentml_runtime::__private::driver::{
    self, DEFAULT_CATCH_UP_RATE, Input, Pace, SavedOutcome, to_stderr, write_error,
};
use agentml_runtime::{Agent, Chart, EffectKind, Error};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use temporalio_client::WorkflowHandle;
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::time::{interval, sleep, sleep_until};

use crate::protocol::{
    Advance, Advanced, MAX_CHECKPOINT_BYTES, MAX_INPUT_BYTES, MAX_TRANSCRIPT_BYTES, Pending,
    Perform, REFUSED, Recent, Report, SILENCE, check_size, json_bytes,
};
use crate::workflow::Conversation;

/// A worker can miss many of these before its calls are made again.
pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

type Workflow = WorkflowHandle<temporalio_client::Client, Conversation>;
type Work = BoxFuture<'static, Result<SavedOutcome, Error>>;

/// An agent with its chart's type erased, since the SDK's macros take no generics.
trait Erased: Send + Sync {
    fn advance(&self, request: &Advance) -> Result<Advanced, Error>;
    fn perform<'a>(
        &'a self,
        checkpoint: &'a str,
        effect: u64,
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
        let mut turn = driver::take(self, &checkpoint.as_bytes().into(), *now, input, fits)?;
        driver::publish(self, &turn);
        turn.errors
            .iter()
            .for_each(|error| to_stderr(format_args!("{}: {error}", driver::chart_name::<C>())));

        (entries + 1..).zip(&mut turn.entries).for_each(|(number, entry)| entry.number = number);
        let mut recent = Recent::default();
        recent.extend(entries + turn.entries.len() as u64, turn.entries);
        let effects = turn.effects.iter().map(|effect| Pending {
            effect: driver::number(effect),
            key: driver::lasting_key(&effect.kind).map(str::to_owned),
            summary: match &effect.kind {
                EffectKind::Host(call) => call.function.to_owned(),
                EffectKind::Fetch(_) => "fetch".to_owned(),
                _ => "model".to_owned(),
            },
        });
        let log = driver::log_of(turn.checkpoint.as_bytes(), checkpoint.as_bytes());
        turn.checkpoint.drain(log.start..log.start + log.unchanged);
        Ok(Advanced {
            checkpoint: turn.checkpoint,
            transcript: (log.unchanged > 0).then_some(log),
            is_pausing: turn.is_pausing,
            recent,
            effects: effects.collect(),
            deadline: turn.deadline,
            is_done: turn.is_done,
            awaits_none: !turn.awaits_call,
            has_untaken_error: turn.has_untaken_error,
            answer: turn.result.map_err(|error| write_error(&error)),
        })
    }

    fn perform<'a>(
        &'a self,
        checkpoint: &'a str,
        effect: u64,
    ) -> BoxFuture<'a, Result<Option<SavedOutcome>, Error>> {
        Box::pin(driver::perform(self, checkpoint.as_bytes(), effect))
    }
}

pub struct Activities {
    agent: Box<dyn Erased>,
    started: SystemTime,
    pace: Pace,
}

impl Activities {
    pub(crate) fn new<C: Chart>(agent: Agent<C>) -> Self {
        Self {
            agent: Box::new(driver::with_transcript_limit(agent, MAX_TRANSCRIPT_BYTES)),
            started: SystemTime::now(),
            pace: Pace::new(DEFAULT_CATCH_UP_RATE),
        }
    }

    async fn call(
        self: Arc<Self>,
        workflow: Workflow,
        request: Perform,
    ) -> Result<SavedOutcome, Error> {
        let Perform { mut checkpoint, effect, is_overdue, .. } = request;
        if is_overdue {
            sleep_until(self.pace.reserve()).await;
        }
        if checkpoint.is_empty() {
            checkpoint = checkpoint_of(&workflow).await?;
        }
        let outcome = self.agent.perform(&checkpoint, effect).await?.ok_or(Error::WrongOutcome)?;
        Ok(match json_bytes(&outcome) {
            bytes @ MAX_INPUT_BYTES.. => outcome.discarded(format!(
                "the result has {bytes} bytes, and on Temporal it must have less than {MAX_INPUT_BYTES}"
            )),
            _ => outcome,
        })
    }
}

#[activities]
impl Activities {
    /// A sender is told why the conversation cannot take its event. Anything else must not be lost, so
    /// it fails, and the workflow keeps it until a worker has a chart that can take it.
    #[activity(name = "agentml.advance")]
    pub async fn advance(
        self: Arc<Self>,
        context: ActivityContext,
        mut request: Advance,
    ) -> Result<Result<Advanced, String>, ActivityError> {
        if request.checkpoint.is_empty() && !matches!(request.input, Input::Start { .. }) {
            request.checkpoint = checkpoint_of(&this_run(&context)?).await?;
        }
        let has_sender = matches!(
            request.input,
            Input::Event { .. } | Input::Start { .. } | Input::Retry { .. }
        );
        let is_new = matches!(request.input, Input::Outcome { .. });
        match tokio::task::spawn_blocking(move || self.agent.advance(&request)).await? {
            Err(error) if !has_sender => {
                if is_new {
                    to_stderr(format_args!(
                        "{}: {error}",
                        context.info().workflow_id.as_deref().unwrap_or_default()
                    ));
                }
                Err(ApplicationFailure::builder(write_error(&error))
                    .type_name(REFUSED.to_owned())
                    .build()
                    .into())
            }
            result => Ok(result.map_err(|error| write_error(&error))),
        }
    }

    /// A call's own failure is its result. Only a worker's death makes Temporal try it again.
    #[activity(name = "agentml.perform")]
    pub async fn perform(
        self: Arc<Self>,
        context: ActivityContext,
        mut request: Perform,
    ) -> Result<SavedOutcome, ActivityError> {
        let (info, key) = (context.info(), request.key.take());
        request.is_overdue |=
            info.attempt > 1 || info.scheduled_time.is_some_and(|time| time < self.started);
        let (mut work, mut heartbeats) =
            (self.call(this_run(&context)?, request).boxed(), interval(HEARTBEAT_INTERVAL / 2));
        loop {
            tokio::select! {
                biased;
                outcome = &mut work => return Ok(outcome?),
                () = context.cancelled() => break,
                _ = heartbeats.tick() => context.record_heartbeat(()).await?,
            }
        }
        if let (Some(key), Some(id)) = (key, &info.workflow_id) {
            tokio::spawn(carry_on(context.client().get_workflow_handle(id), key, work));
        }
        Err(ActivityError::cancelled())
    }
}

fn this_run(context: &ActivityContext) -> Result<Workflow, Error> {
    context.workflow_handle().ok_or_else(|| crate::failed("no workflow asked for this activity"))
}

async fn checkpoint_of(workflow: &Workflow) -> Result<String, Error> {
    let view = workflow.query(Conversation::view, (), Default::default()).await;
    Ok(view.map_err(crate::failed)?.checkpoint)
}

/// Sees a call through whose activity has been cancelled, and keeps the workflow's latest run informed.
async fn carry_on(workflow: Workflow, key: String, mut work: Work) {
    // Says whether there is no need to tell it again.
    let tell = async |outcome| {
        let report = Report { key: key.clone(), outcome };
        let told = workflow.signal(Conversation::report, report, Default::default()).await;
        matches!(told, Ok(()) | Err(WorkflowInteractionError::NotFound(_)))
    };
    let outcome = loop {
        match tokio::time::timeout(SILENCE / 4, &mut work).await {
            Ok(Ok(outcome)) => break outcome,
            // It was never made. Once the workflow has heard nothing for long enough, it starts it again.
            Ok(Err(_)) => return,
            Err(_) => _ = tell(None).await,
        }
    };
    while !tell(Some(outcome.clone())).await {
        sleep(HEARTBEAT_INTERVAL).await;
    }
}
