//! One run of the workflow: its loop over inputs, and what it does with one that the chart cannot take.

use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use agentml_runtime::__private::driver::{Held, Input};
use agentml_runtime::Disposition;
use futures_util::FutureExt;
use futures_util::future::poll_fn;
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ApplicationFailure, WorkflowContext, WorkflowResult,
};

use super::Conversation;
use super::calls::{Calls, Started, now, timer};
use crate::activities::Activities;
use crate::protocol::{Advance, Advanced, Answer, REFUSED, Update, json_bytes};

const ADVANCE_TIMEOUT: Duration = Duration::from_secs(15);
/// The first and the longest pause before a worker is asked again whether its chart has been corrected.
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(3600));
/// A timer that fires this late was missed in downtime.
const OVERDUE: Duration = Duration::from_secs(5);
// Temporal ends a run at 50 MB, 51,200 events or 2,000 updates.
const MAX_HISTORY_BYTES: usize = 30 << 20;
const MAX_HISTORY_EVENTS: u32 = 30_000;
const MAX_UPDATES: u64 = 1500;

pub(super) struct Run<'a> {
    context: &'a WorkflowContext<Conversation>,
    calls: Calls<'a>,
    timer: Option<Started<SystemTime, ()>>,
    pause: Duration,
    history_bytes: usize,
    awaits_call: bool,
    is_overdue: bool,
    is_done: bool,
}

enum Next {
    Result(Held),
    /// With the time at which it was due.
    Timer(SystemTime),
    /// An update or a report, or else nothing that the chart need hear of.
    Other,
}

impl<'a> Run<'a> {
    pub(super) fn new(context: &'a WorkflowContext<Conversation>) -> Self {
        Self {
            context,
            calls: Calls::new(context),
            timer: None,
            pause: PAUSES.0,
            history_bytes: 0,
            awaits_call: true,
            is_overdue: false,
            is_done: false,
        }
    }

    /// Serves until the run must close, and says whether the conversation is over.
    pub(super) async fn serve(mut self, first: Input) -> WorkflowResult<bool> {
        let context = self.context;
        if let Input::Start { .. } = first {
            self.advance(first, now(context)).await?.map_err(ApplicationFailure::non_retryable)?;
        } else {
            _ = self.tick(now(context)).await?;
        }
        while !self.may_close() {
            if self.is_full() && !self.calls.is_handing_over && context.patched("hand-over") {
                self.calls.hand_over();
                continue;
            }
            // A call whose report is waiting has not been silent.
            let has_heard_all = context.state(|this| this.reports.is_empty());
            if has_heard_all && !self.calls.is_handing_over && !self.is_refused() {
                self.history_bytes += self.calls.start(std::mem::take(&mut self.is_overdue));
            }
            self.take_input().await?;
        }

        context.state_mut(|this| this.is_closing = true);
        while let Some(queued) = context.state_mut(|this| this.inbox.pop_front()) {
            self.deliver(queued).await?;
        }
        context.wait_condition(|_| context.all_handlers_finished()).await?;
        while let Some(report) = context.state_mut(|this| this.reports.pop_front()) {
            if let Some(result) = self.calls.hear(report) {
                context.state_mut(|this| this.carried.hold(result));
            }
        }
        Ok(self.is_over())
    }

    fn is_over(&self) -> bool {
        self.is_done && self.calls.effects.is_empty()
    }

    fn is_refused(&self) -> bool {
        self.context.state(|this| this.refusal.is_some())
    }

    fn is_full(&self) -> bool {
        self.history_bytes > MAX_HISTORY_BYTES
            || self.context.history_length() > MAX_HISTORY_EVENTS
            || self.context.state(|this| this.tickets) > MAX_UPDATES
    }

    fn may_close(&self) -> bool {
        !self.calls.has_activities()
            && (self.is_over()
                || self.calls.is_handing_over
                || self.context.continue_as_new_suggested())
    }

    async fn take_input(&mut self) -> WorkflowResult<()> {
        let (context, takes_updates) = (self.context, !self.calls.is_handing_over);
        let has_mail = |this: &Conversation| {
            !this.reports.is_empty() || (takes_updates && !this.inbox.is_empty())
        };
        let mut has_mail = pin!(context.wait_condition(has_mail));
        // Calls come first, since polling is what starts them, and a stream of updates must not hold them up.
        let next = poll_fn(|waker| -> Poll<WorkflowResult<Next>> {
            if let Poll::Ready(result) = self.calls.poll(waker) {
                return Poll::Ready(Ok(result?.map_or(Next::Other, Next::Result)));
            }
            match self.timer.take_if(|timer| timer.result.poll_unpin(waker).is_ready()) {
                Some(timer) => Poll::Ready(Ok(Next::Timer(timer.key))),
                None => has_mail.poll_unpin(waker).map(|woken| Ok(woken.map(|()| Next::Other)?)),
            }
        });
        match next.await? {
            Next::Result(result) => self.complete(result).await,
            Next::Timer(due) => {
                // An event that came before a timer fell due still beats it.
                let is_earlier = |this: &Conversation| {
                    this.inbox.front().is_some_and(|(_, time, _)| *time < due)
                };
                while let Some(queued) = context
                    .state_mut(|this| is_earlier(this).then(|| this.inbox.pop_front()).flatten())
                {
                    self.deliver(queued).await?;
                }
                self.is_overdue = due + OVERDUE < now(context) || self.is_refused();
                self.tick(now(context).max(due)).await.map(drop)
            }
            Next::Other => {
                if let Some(report) = context.state_mut(|this| this.reports.pop_front()) {
                    let Some(result) = self.calls.hear(report) else { return Ok(()) };
                    return self.complete(result).await;
                }
                match context
                    .state_mut(|this| takes_updates.then(|| this.inbox.pop_front()).flatten())
                {
                    Some(queued) => self.deliver(queued).await,
                    None => Ok(()),
                }
            }
        }
    }

    /// A result that the chart cannot take is held, since its call may have moved money.
    async fn complete(&mut self, result: Held) -> WorkflowResult<()> {
        self.history_bytes += json_bytes(&result);
        let input = Input::Outcome { effect: result.effect, outcome: result.outcome.clone() };
        let is_next = self.context.state(|this| this.carried.held.is_empty());
        if !is_next || self.advance(input, now(self.context)).await?.is_err() {
            self.context.state_mut(|this| this.carried.hold(result));
        }
        Ok(())
    }

    /// Gives the chart the held results, and the time.
    async fn tick(&mut self, time: SystemTime) -> WorkflowResult<Result<(), String>> {
        loop {
            let first = self.context.state(|this| this.carried.held.front().cloned());
            if let Err(refusal) = self.advance(first.map_or(Input::Tick, Input::Held), time).await?
            {
                return Ok(Err(refusal));
            }
            if self.context.state(|this| this.carried.held.is_empty()) {
                return Ok(Ok(()));
            }
        }
    }

    async fn deliver(
        &mut self,
        (ticket, time, message): (u64, SystemTime, Update),
    ) -> WorkflowResult<()> {
        let first = self.context.state(|this| this.carried.receipt(&message.id));
        let answer = match first {
            Some(first) => Ok(first),
            None => self.answer(message.input, time).await?,
        };
        self.context.state_mut(|this| {
            if let (None, Ok(disposition)) = (first, &answer) {
                this.carried.add_receipt(message.id, *disposition, time);
            }
            this.answers.insert(ticket, answer);
        });
        Ok(())
    }

    async fn answer(&mut self, input: Input, time: SystemTime) -> WorkflowResult<Answer> {
        let is_retry = matches!(input, Input::Retry { .. });
        let first = self.context.state(|this| this.carried.held.front().cloned());
        if let Some(oversized) =
            first.filter(|held| is_retry && held.outcome.why_oversized().is_some())
        {
            let answer =
                self.advance(Input::Retry { oversized: Some(oversized.effect) }, time).await?;
            if answer.is_ok() {
                self.context.state_mut(|this| {
                    this.carried.held.pop_front();
                    this.carried.handed_over.retain(|call| call.effect != oversized.effect);
                });
                if self.context.state(|this| !this.carried.held.is_empty()) {
                    _ = self.tick(time).await?;
                }
            }
            return Ok(answer);
        }
        if self.is_refused() {
            match self.tick(time).await? {
                Err(refusal) => return Ok(Err(refusal)),
                Ok(()) if is_retry => return Ok(Ok(Disposition::Taken)),
                Ok(()) => {}
            }
        }
        self.advance(input, time).await
    }

    async fn advance(&mut self, input: Input, time: SystemTime) -> WorkflowResult<Answer> {
        let is_held = matches!(input, Input::Held(_));
        let request = self.context.state_mut(|this| {
            this.is_waiting = false;
            let (checkpoint, entries) =
                (this.carried.inline_checkpoint(), this.carried.recent.count);
            Advance { checkpoint, entries, now: time, input }
        });
        self.history_bytes += json_bytes(&request) + json_bytes(&request.input);
        let options = ActivityOptions::with_start_to_close_timeout(ADVANCE_TIMEOUT)
            .retry_policy(RetryPolicy::builder().non_retryable_error_types([REFUSED]).build())
            .build();
        let answer =
            match self.context.execute_activity(Activities::advance, request, options).await {
                Ok(Ok(advanced)) => {
                    if is_held {
                        self.context.state_mut(|this| this.carried.held.pop_front());
                    }
                    self.adopt(advanced)
                }
                Ok(Err(refusal)) => Err(refusal),
                Err(ActivityExecutionError::Failed(failed)) => {
                    let failure = failed.failure();
                    Err(self
                        .note_refusal(failure.cause.as_deref().unwrap_or(failure).message.clone()))
                }
                Err(other) => return Err(other.into()),
            };
        self.context.state_mut(|this| this.is_waiting = !self.awaits_call);
        Ok(answer)
    }

    fn note_refusal(&mut self, refusal: String) -> String {
        self.context.state_mut(|this| this.refusal = Some(refusal.clone()));
        let again = self.after_pause();
        self.set_timer(Some(again));
        refusal
    }

    fn after_pause(&mut self) -> SystemTime {
        let pause = self.pause;
        self.pause = (pause * 2).min(PAUSES.1);
        now(self.context) + pause
    }

    fn adopt(&mut self, advanced: Advanced) -> Answer {
        self.history_bytes += json_bytes(&advanced);
        let Advanced {
            checkpoint,
            transcript,
            is_pausing,
            recent,
            effects,
            deadline,
            is_done,
            answer,
            awaits_none,
            has_untaken_error,
        } = advanced;
        self.context.state_mut(|this| {
            this.refusal = None;
            this.carried.adopt_checkpoint(checkpoint, transcript);
            this.carried.recent.extend(recent.count, recent.entries);
        });
        (self.awaits_call, self.is_done) =
            (is_pausing || (!effects.is_empty() && !awaits_none), is_done);
        self.calls.adopt(effects);
        if has_untaken_error && deadline.is_none() {
            let again = self.after_pause();
            self.set_timer(Some(again));
        } else {
            self.pause = PAUSES.0;
            self.set_timer(deadline);
        }
        answer
    }

    fn set_timer(&mut self, due: Option<SystemTime>) {
        if let Some(stale) = self.timer.take_if(|timer| Some(timer.key) != due) {
            stale.token.cancel();
        }
        if self.timer.is_none() {
            self.timer = due.map(|due| timer(self.context, due));
        }
    }
}
