//! Running one conversation on tokio. It needs none of the chart's types, and so is compiled once.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::Instant;
use tracing::Span;

use super::mailbox::Mailbox;
use crate::chart::envelope::Envelope;
use crate::error::Error;
use crate::protocol::{Effect, EffectId, EffectKind, Outcome};
use crate::services::{Audience, Services, Updates, missing_answer};
use crate::work::{Conversation, Incident, News, Record};

type NextStep<'a> = Pin<Box<dyn Future<Output = Result<Option<Record>, Error>> + Send + Sync + 'a>>;

pub(super) struct Driver {
    services: Arc<Services>,
    pub(super) mailbox: Arc<Mailbox>,
    tasks: JoinSet<(EffectId, Outcome)>,
    running: HashMap<EffectId, AbortHandle>,
    audience: Arc<Audience>,
    steps: VecDeque<Record>,
    errors: VecDeque<Error>,
    /// It comes before the steps that follow from it, after which a test may ask for no more.
    missing_answer: Option<Error>,
    clock: Clock,
    span: Span,
}

/// One moment on both the system's clock and tokio's. Going by tokio's from there lets tests pause time.
pub(super) struct Clock {
    pub(super) time: SystemTime,
    instant: Instant,
}

impl Clock {
    pub(super) fn now() -> Self {
        Self { time: SystemTime::now(), instant: Instant::now() }
    }

    fn instant_of(&self, time: SystemTime) -> Option<Instant> {
        self.instant.checked_add(time.duration_since(self.time).unwrap_or_default())
    }

    fn time_of(&self, instant: Instant) -> SystemTime {
        self.time + instant.saturating_duration_since(self.instant)
    }
}

/// What [`Driver::step`] does when only a timer or a sender can move the chart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenIdle {
    Return,
    Wait,
}

impl Driver {
    pub(super) fn new(services: Arc<Services>, clock: Clock, id: &str) -> Self {
        Self {
            span: services.span(id),
            services,
            mailbox: Arc::new(Mailbox::new()),
            tasks: JoinSet::new(),
            running: HashMap::new(),
            audience: Arc::default(),
            steps: VecDeque::new(),
            errors: VecDeque::new(),
            missing_answer: None,
            clock,
        }
    }

    /// Runs `conversation` to its next step. The future is boxed, since an `async fn` would be compiled
    /// again in each crate that awaits it.
    pub(super) fn step<'a>(
        &'a mut self,
        conversation: &'a mut Conversation,
        when_idle: WhenIdle,
    ) -> NextStep<'a> {
        Box::pin(async move {
            loop {
                // A model that answers at once must not starve other tasks, or a `timeout` around this.
                task::coop::consume_budget().await;
                self.share_news(conversation);
                self.start_effects(conversation);
                if let Some(error) = self.missing_answer.take() {
                    return Err(error);
                }
                if let Some(step) = self.steps.pop_front() {
                    return Ok(Some(step));
                }
                if let Some(error) = self.errors.pop_front() {
                    return Err(error);
                }
                if conversation.root.work().is_done()
                    || !self.take_input(conversation, when_idle).await
                {
                    return Ok(None);
                }
            }
        })
    }

    pub(super) fn updates(&self) -> Updates {
        self.audience.subscribe()
    }

    pub(super) fn end_updates(&self) {
        self.audience.end();
    }

    fn share_news(&mut self, conversation: &mut Conversation) {
        let (tables, is_read) = (conversation.tables(), self.audience.is_there());
        for news in conversation.take_news() {
            match news {
                News::Step(step) => {
                    if is_read {
                        self.audience.send(&step.to_update(tables));
                    }
                    self.steps.push_back(step);
                }
                News::Incident(Incident::Update(_, update)) => self.audience.send(&update),
                News::Incident(_) => {}
            }
        }
        if conversation.root.work().is_done() {
            self.end_updates();
        }
    }

    /// Gives the conversation an event, the time or a result, or waits until there may be one. False means
    /// that there is nothing to wait for.
    async fn take_input(&mut self, conversation: &mut Conversation, when_idle: WhenIdle) -> bool {
        // Read before the mailbox is, so that a sender's last event is not missed.
        let has_senders = self.mailbox.has_senders();
        if let Some((sent, admitted)) = self.mailbox.take() {
            self.deliver(conversation, sent, admitted);
            return true;
        }
        let deadline = conversation.next_deadline().and_then(|due| self.clock.instant_of(due));
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            self.advance_to(conversation, Instant::now());
            return true;
        }
        let may_wake = when_idle == WhenIdle::Wait && (deadline.is_some() || has_senders);
        if self.running.is_empty() && !may_wake && !conversation.is_pausing() {
            return false;
        }
        tokio::select! {
            biased;
            Some(joined) = self.tasks.join_next() => self.finish(conversation, joined),
            () = self.mailbox.changed() => {}
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
        }
        true
    }

    /// Gives the conversation every event that has been sent.
    pub(super) fn deliver_all(&mut self, conversation: &mut Conversation) {
        while let Some((sent, admitted)) = self.mailbox.take() {
            self.deliver(conversation, sent, admitted);
        }
    }

    /// Gives the conversation an event at the time that it was sent, so that it beats a later timer.
    fn deliver(
        &mut self,
        conversation: &mut Conversation,
        sent: Instant,
        admitted: Result<Envelope, Error>,
    ) {
        self.advance_to(conversation, sent);
        // An inbox refuses the names that the chart is known to send. A computed one is known once it is on a timer.
        if admitted
            .as_ref()
            .is_ok_and(|event| conversation.root.work().is_posted_timer_event(event))
        {
            return;
        }
        let has_told_sender = admitted.is_err();
        match conversation.submit(admitted) {
            Ok(_) => {}
            Err(Error::InvalidPayload { .. }) if has_told_sender => {}
            Err(error) => self.errors.push_back(error),
        }
    }

    fn advance_to(&mut self, conversation: &mut Conversation, instant: Instant) {
        self.errors.extend(conversation.catch_up(self.clock.time_of(instant)).err());
    }

    pub(super) fn start_effects(&mut self, conversation: &mut Conversation) {
        while let Some(Effect { id, kind }) = conversation.world.poll_effect() {
            match kind {
                EffectKind::Cancel(effect) => {
                    if let Some(task) = self.running.remove(&effect) {
                        task.abort();
                    }
                }
                EffectKind::Log(log) => self.services.log(&log),
                EffectKind::Unhandled(error) => self.errors.push_back(error),
                call => {
                    let outcome =
                        self.services.perform(call, &self.span, Some(self.audience.readers()));
                    self.running.insert(id, self.tasks.spawn(async move { (id, outcome.await) }));
                }
            }
        }
        if conversation.root.work().is_done() {
            self.close(conversation);
        }
    }

    /// Refuses further events, and tells the extensions, once.
    pub(super) fn close(&self, conversation: &Conversation) {
        if self.mailbox.close() {
            self.services.end(conversation.world.conversation());
        }
    }

    fn finish(
        &mut self,
        conversation: &mut Conversation,
        joined: Result<(EffectId, Outcome), JoinError>,
    ) {
        // A task fails only by being cancelled.
        let Ok((effect, outcome)) = joined else { return };
        self.running.remove(&effect);
        self.missing_answer = missing_answer(&outcome);
        self.advance_to(conversation, Instant::now());
        self.errors.extend(conversation.complete(effect, outcome).err());
    }
}
