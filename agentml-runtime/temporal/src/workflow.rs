//! The workflow: it takes one input at a time, and keeps the calls and the timer that the chart asks for.
//!
//! Histories replay through this code, so a change to the order of its commands needs a patch marker.

use std::collections::{BTreeMap, VecDeque};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use agentml_runtime::__private::driver::{Input, SavedOutcome, write_error};
use agentml_runtime::durable::Entry;
use agentml_runtime::{Disposition, Error};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, poll_fn};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ApplicationFailure, ContinueAsNewOptions,
    TimerOptions, WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::activities::Activities;
use crate::protocol::{
    Advance, Advanced, Answer, Beginning, CLOSING, Carried, Pending, Perform, Update, View,
};

const ADVANCE_TIMEOUT: Duration = Duration::from_secs(15);
const CALL_TIMEOUT: Duration = Duration::from_secs(7 * 86_400);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

type HandlerError = Box<dyn std::error::Error + Send + Sync>;

#[workflow]
pub struct Conversation {
    /// It runs only on updates that are not in the history yet, so it may differ between workers.
    validate_input: fn(&Input) -> Result<(), Error>,
    carried: Carried,
    /// Each update with its ticket and its time. Handlers only queue, since one can run before `run` does.
    inbox: VecDeque<(u64, SystemTime, Update)>,
    tickets: u64,
    answers: BTreeMap<u64, Answer>,
    is_waiting: bool,
    is_closing: bool,
}

impl Conversation {
    pub(crate) fn new(validate_input: fn(&Input) -> Result<(), Error>) -> Self {
        Self {
            validate_input,
            carried: Carried::default(),
            inbox: VecDeque::new(),
            tickets: 0,
            answers: BTreeMap::new(),
            is_waiting: false,
            is_closing: false,
        }
    }
}

#[workflow_methods(factory_only)]
impl Conversation {
    /// Gives the last checkpoint.
    #[run(name = "agentml.conversation")]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        beginning: Beginning,
    ) -> WorkflowResult<String> {
        context.state_mut(|this| this.carried = beginning.carried);
        let mut run =
            Run { context, effects: Vec::new(), calls: Vec::new(), timer: None, is_done: false };
        run.advance(beginning.input, run.now())
            .await?
            .map_err(ApplicationFailure::non_retryable)?;
        while !run.may_close() {
            run.start_calls();
            run.take_input().await?;
        }

        context.state_mut(|this| this.is_closing = true);
        while let Some(queued) = context.state_mut(|this| this.inbox.pop_front()) {
            run.deliver(queued).await?;
        }
        context.wait_condition(|_| context.all_handlers_finished()).await?;
        let carried = context.state(|this| this.carried.clone());
        if run.is_done && run.effects.is_empty() {
            return Ok(carried.checkpoint);
        }
        match context.continue_as_new(
            Beginning { input: Input::Tick, carried },
            ContinueAsNewOptions::default(),
        )? {}
    }

    #[update_validator(send)]
    fn validate_send(
        &self,
        _context: &WorkflowContextView,
        message: &Update,
    ) -> Result<(), HandlerError> {
        if self.is_closing {
            Err(CLOSING.into())
        } else {
            Ok(message.validate(self.validate_input).map_err(|error| write_error(&error))?)
        }
    }

    #[update]
    pub async fn send(
        context: &mut WorkflowContext<Self>,
        message: Update,
    ) -> Result<Answer, HandlerError> {
        let time = context.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH);
        let ticket = context.state_mut(|this| {
            this.tickets += 1;
            this.inbox.push_back((this.tickets, time, message));
            this.tickets
        });
        context.wait_condition(|this| this.answers.contains_key(&ticket)).await?;
        context.state_mut(|this| this.answers.remove(&ticket)).ok_or("the answer is gone".into())
    }

    #[query]
    pub fn view(&self, _context: &WorkflowContextView) -> View {
        let is_settled = self.is_waiting && self.inbox.is_empty();
        View { checkpoint: self.carried.checkpoint.clone(), is_settled }
    }

    #[query]
    pub fn history(&self, _context: &WorkflowContextView, after: u64) -> Vec<Entry> {
        self.carried.recent.entries.iter().filter(|entry| entry.number > after).cloned().collect()
    }

    #[query]
    pub fn receipt(
        &self,
        _context: &WorkflowContextView,
        message_id: String,
    ) -> Option<Disposition> {
        self.carried.receipt(&message_id)
    }
}

/// An activity or a timer that has been started.
struct Started<K, T> {
    key: K,
    token: WorkflowCancellationToken,
    result: LocalBoxFuture<'static, T>,
}

struct Run<'a> {
    context: &'a WorkflowContext<Conversation>,
    /// Those that the chart is waiting for.
    effects: Vec<Pending>,
    /// Polled in order, which `FuturesUnordered` would not do the same on replay.
    calls: Vec<Started<u64, Result<SavedOutcome, ActivityExecutionError>>>,
    timer: Option<Started<SystemTime, ()>>,
    is_done: bool,
}

impl Run<'_> {
    fn now(&self) -> SystemTime {
        self.context.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// A call that is running cannot be handed to the next run, but one that has not been started can.
    fn may_close(&self) -> bool {
        self.calls.is_empty()
            && ((self.is_done && self.effects.is_empty())
                || self.context.continue_as_new_suggested())
    }

    async fn take_input(&mut self) -> WorkflowResult<()> {
        let context = self.context;
        let mut has_mail = pin!(context.wait_condition(|this| !this.inbox.is_empty()));
        // Calls come first, since polling is what starts them, and a stream of updates must not hold them up.
        let next = poll_fn(|waker| match self.poll_started(waker) {
            Poll::Ready(input) => Poll::Ready(Ok(Some(input))),
            Poll::Pending => has_mail.poll_unpin(waker).map_ok(|()| None),
        });
        match next.await? {
            Some(finished) => {
                let (input, earliest) = finished?;
                // An event that came before a timer fell due still beats it.
                let is_earlier = |this: &Conversation| {
                    this.inbox.front().is_some_and(|(_, time, _)| *time < earliest)
                };
                while let Some(queued) = context
                    .state_mut(|this| is_earlier(this).then(|| this.inbox.pop_front()).flatten())
                {
                    self.deliver(queued).await?;
                }
                self.advance(input, self.now().max(earliest)).await.map(drop)
            }
            None => match context.state_mut(|this| this.inbox.pop_front()) {
                Some(queued) => self.deliver(queued).await,
                None => Ok(()),
            },
        }
    }

    /// The input that a finished call or timer makes, and the earliest that the time can be.
    fn poll_started(
        &mut self,
        waker: &mut Context<'_>,
    ) -> Poll<Result<(Input, SystemTime), ActivityExecutionError>> {
        for position in 0..self.calls.len() {
            if let Poll::Ready(result) = self.calls[position].result.poll_unpin(waker) {
                let effect = self.calls.remove(position).key;
                return Poll::Ready(
                    result.map(|outcome| {
                        (Input::Outcome { effect, outcome }, SystemTime::UNIX_EPOCH)
                    }),
                );
            }
        }
        match self.timer.take_if(|timer| timer.result.poll_unpin(waker).is_ready()) {
            Some(timer) => Poll::Ready(Ok((Input::Tick, timer.key))),
            None => Poll::Pending,
        }
    }

    async fn deliver(
        &mut self,
        (ticket, time, message): (u64, SystemTime, Update),
    ) -> WorkflowResult<()> {
        let first = self.context.state(|this| this.carried.receipt(&message.id));
        let answer = match first {
            Some(first) => Ok(first),
            None => self.advance(message.input, time).await?,
        };
        self.context.state_mut(|this| {
            if let (None, Ok(disposition)) = (first, &answer) {
                this.carried.add_receipt(message.id, *disposition);
            }
            this.answers.insert(ticket, answer);
        });
        Ok(())
    }

    async fn advance(&mut self, input: Input, now: SystemTime) -> WorkflowResult<Answer> {
        let request = self.context.state_mut(|this| {
            this.is_waiting = false;
            Advance {
                checkpoint: this.carried.checkpoint.clone(),
                entries: this.carried.recent.count,
                now,
                input,
            }
        });
        let options = ActivityOptions::with_start_to_close_timeout(ADVANCE_TIMEOUT).build();
        let answer =
            match self.context.execute_activity(Activities::advance, request, options).await? {
                Ok(advanced) => self.adopt(advanced),
                Err(refusal) => Err(refusal),
            };
        self.context.state_mut(|this| this.is_waiting = self.effects.is_empty());
        Ok(answer)
    }

    fn adopt(
        &mut self,
        Advanced { checkpoint, recent, effects, deadline, is_done, answer }: Advanced,
    ) -> Answer {
        self.context.state_mut(|this| {
            this.carried.checkpoint = checkpoint;
            this.carried.recent.extend(recent.count, recent.entries);
        });
        // A host call stays among the effects until it has its result, so none is ever cancelled.
        let unwanted = self
            .calls
            .extract_if(.., |call| effects.iter().all(|wanted| wanted.effect != call.key));
        unwanted.for_each(|call| call.token.cancel());
        if let Some(stale) = self.timer.take_if(|timer| Some(timer.key) != deadline) {
            stale.token.cancel();
        }
        if let Some(key) = deadline.filter(|_| self.timer.is_none()) {
            let (context, token) =
                (self.context.clone(), self.context.cancellation_token().child_token());
            let delay =
                key.duration_since(self.now()).unwrap_or_default().max(Duration::from_millis(1));
            let options = TimerOptions::builder(delay).cancellation_token(token.clone()).build();
            self.timer = Some(Started {
                key,
                token,
                result: async move {
                    context.timer(options).await;
                }
                .boxed_local(),
            });
        }
        (self.effects, self.is_done) = (effects, is_done);
        answer
    }

    fn start_calls(&mut self) {
        for Pending { effect, summary } in &self.effects {
            if self.calls.iter().any(|call| call.key == *effect) {
                continue;
            }
            let (context, token) =
                (self.context.clone(), self.context.cancellation_token().child_token());
            let request = Perform {
                checkpoint: context.state(|this| this.carried.checkpoint.clone()),
                effect: *effect,
            };
            let options = ActivityOptions::with_start_to_close_timeout(CALL_TIMEOUT)
                .heartbeat_timeout(HEARTBEAT_TIMEOUT)
                .cancellation_token(token.clone())
                .summary(summary.clone())
                .build();
            let result = async move {
                context.execute_activity(Activities::perform, request, options).await
            };
            self.calls.push(Started { key: *effect, token, result: result.boxed_local() });
        }
    }
}
