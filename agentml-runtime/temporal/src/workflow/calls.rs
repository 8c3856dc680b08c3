//! A run's calls. An activity cannot outlive its run, so when a run is full its host calls are handed over:
//! their activities are cancelled, their workers carry on, and the next run hears of them by signal.

use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use agentml_runtime::__private::driver::{Held, SavedOutcome};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, TimerOptions,
    WorkflowCancellationToken, WorkflowContext,
};

use super::Conversation;
use crate::activities::Activities;
use crate::protocol::{HandedOver, Pending, Perform, Report, SILENCE, json_bytes};

const CALL_TIMEOUT: Duration = Duration::from_secs(7 * 86_400);
/// The most that the calls which start together may carry in checkpoints. They all go in one message of 4 MB.
const MAX_INLINE_BYTES: usize = 512 << 10;

type Workflow = WorkflowContext<Conversation>;
type Performed = Result<SavedOutcome, ActivityExecutionError>;

/// An activity or a timer that has been started.
pub(super) struct Started<K, T> {
    pub(super) key: K,
    pub(super) token: WorkflowCancellationToken,
    pub(super) result: LocalBoxFuture<'static, T>,
}

pub(super) fn now(context: &Workflow) -> SystemTime {
    context.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// A timer, known by the time at which it is due.
pub(super) fn timer(context: &Workflow, due: SystemTime) -> Started<SystemTime, ()> {
    let delay = due.duration_since(now(context)).unwrap_or_default().max(Duration::from_millis(1));
    let (context, token) = (context.clone(), context.cancellation_token().child_token());
    let options = TimerOptions::builder(delay).cancellation_token(token.clone()).build();
    let result = async move {
        context.timer(options).await;
    };
    Started { key: due, token, result: result.boxed_local() }
}

pub(super) struct Calls<'a> {
    context: &'a Workflow,
    /// Those that have no result yet.
    pub(super) effects: Vec<Pending>,
    /// Polled in order, which `FuturesUnordered` would not do the same on replay.
    running: Vec<Started<u64, Performed>>,
    /// Due when a call that was handed over has been silent for too long.
    silence: Option<Started<SystemTime, ()>>,
    pub(super) is_handing_over: bool,
}

impl<'a> Calls<'a> {
    pub(super) fn new(context: &'a Workflow) -> Self {
        Self {
            context,
            effects: Vec::new(),
            running: Vec::new(),
            silence: None,
            is_handing_over: false,
        }
    }

    pub(super) fn has_activities(&self) -> bool {
        !self.running.is_empty()
    }

    /// A host call stays among the effects until it has its result, so none is ever cancelled before that.
    pub(super) fn adopt(&mut self, effects: Vec<Pending>) {
        let is_wanted = |effect: u64| effects.iter().any(|wanted| wanted.effect == effect);
        self.running
            .extract_if(.., |call| !is_wanted(call.key))
            .for_each(|call| call.token.cancel());
        self.context
            .state_mut(|this| this.carried.handed_over.retain(|call| is_wanted(call.effect)));
        self.effects = effects;
    }

    /// Starts the calls that nobody is making, and says how many bytes that adds to the history.
    pub(super) fn start(&mut self, is_overdue: bool) -> usize {
        let (context, now) = (self.context, now(self.context));
        let first_silence = context.state_mut(|this| {
            this.carried.handed_over.retain(|call| call.heard_at + SILENCE > now);
            this.carried.handed_over.iter().map(|call| call.heard_at + SILENCE).min()
        });
        if self.silence.is_none() {
            self.silence = first_silence.map(|due| timer(context, due));
        }
        let is_new = |Pending { effect, .. }: &&Pending| {
            self.running.iter().all(|call| call.key != *effect)
                && context.state(|this| {
                    this.carried.handed_over.iter().all(|call| call.effect != *effect)
                })
        };
        let new: Vec<_> = self.effects.iter().filter(is_new).cloned().collect();
        let checkpoint = context.state(|this| {
            let fits =
                (1..=MAX_INLINE_BYTES).contains(&(this.carried.checkpoint.len() * new.len()));
            if fits { this.carried.inline_checkpoint() } else { String::new() }
        });
        let bytes = json_bytes(&checkpoint) * new.len();
        for Pending { effect, summary, key } in new {
            let (context, token) = (context.clone(), context.cancellation_token().child_token());
            // A result that crosses a hand-over on its way must not be lost.
            let cancellation = match key {
                Some(_) => ActivityCancellationType::WaitCancellationCompleted,
                None => ActivityCancellationType::TryCancel,
            };
            let options = ActivityOptions::with_start_to_close_timeout(CALL_TIMEOUT)
                .heartbeat_timeout(SILENCE)
                .cancellation_type(cancellation)
                .cancellation_token(token.clone())
                .summary(summary)
                .build();
            let request = Perform { checkpoint: checkpoint.clone(), effect, key, is_overdue };
            let result = async move {
                context.execute_activity(Activities::perform, request, options).await
            };
            self.running.push(Started { key: effect, token, result: result.boxed_local() });
        }
        bytes
    }

    pub(super) fn hand_over(&mut self) {
        self.is_handing_over = true;
        self.running.iter().for_each(|call| call.token.cancel());
    }

    /// Is ready with nothing when a call has ended here without a result.
    pub(super) fn poll(
        &mut self,
        waker: &mut Context<'_>,
    ) -> Poll<Result<Option<Held>, ActivityExecutionError>> {
        for position in 0..self.running.len() {
            let Poll::Ready(result) = self.running[position].result.poll_unpin(waker) else {
                continue;
            };
            let effect = self.running.remove(position).key;
            return Poll::Ready(match result {
                Ok(outcome) => Ok(Some(Held { effect, outcome })),
                Err(_) if self.is_handing_over => {
                    let pending = self.effects.iter().find(|pending| pending.effect == effect);
                    let heard_at = now(self.context);
                    let call = pending.and_then(|pending| {
                        Some(HandedOver { effect, key: pending.key.clone()?, heard_at })
                    });
                    self.context.state_mut(|this| this.carried.handed_over.extend(call));
                    Ok(None)
                }
                Err(error) => Err(error),
            });
        }
        match self.silence.take_if(|timer| timer.result.poll_unpin(waker).is_ready()) {
            Some(_) => Poll::Ready(Ok(None)),
            None => Poll::Pending,
        }
    }

    /// Takes a worker's report, and gives the result in it if that is still wanted.
    pub(super) fn hear(&mut self, Report { key, outcome }: Report) -> Option<Held> {
        let now = now(self.context);
        let handed_over = self.context.state_mut(|this| {
            let call = this.carried.handed_over.iter_mut().find(|call| call.key == key)?;
            call.heard_at = now;
            Some(call.effect)
        });
        let pending = self.effects.iter().find(|pending| pending.key.as_ref() == Some(&key));
        Some(Held {
            effect: handed_over.or(pending.map(|pending| pending.effect))?,
            outcome: outcome?,
        })
    }
}
