//! Carrying out the orders for one conversation.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::{AbortHandle, JoinSet};
use tracing::Span;

use super::subject::{Loader, Subject};
use super::wire::{
    Evidence, Exchange, ModelCall, Moment, News, Order, Pending, Report, Setup, Ticket,
};
use super::{calls, exchange, moment};
use crate::chart::envelope::Envelope;
use crate::error::Error;
use crate::protocol::{Disposition, Effect, EffectId, EffectKind, Outcome};
use crate::services::model::tapped;
use crate::services::{Readers, Services, lock};

const NOT_STARTED: &str = "no conversation has started";

/// A call's outcome, with the body of its request if it was a model's.
type Performed = (Outcome, Option<Bytes>);

pub(super) struct Server {
    loader: Loader,
    setup: Setup,
    services: Arc<Services>,
    reports: UnboundedSender<Report>,
    subject: Option<Box<dyn Subject>>,
    calls: BTreeMap<Ticket, OpenCall>,
    tickets: Ticket,
    tasks: JoinSet<(Ticket, Performed)>,
    /// What has been noted since the last moment.
    evidence: Evidence,
    /// The keys of the calls that have been noted. Another attempt at one is the same call.
    keys: HashSet<String>,
}

struct OpenCall {
    effect: Effect,
    pending: Pending,
    task: Option<AbortHandle>,
    performed: Option<Performed>,
    /// What a chat's model has said so far.
    said: Arc<Mutex<String>>,
}

impl Server {
    pub(super) fn new(
        loader: Loader,
        setup: Setup,
        services: Arc<Services>,
        reports: UnboundedSender<Report>,
    ) -> Self {
        Self {
            loader,
            setup,
            services,
            reports,
            subject: None,
            calls: BTreeMap::new(),
            tickets: 0,
            tasks: JoinSet::new(),
            evidence: Evidence::default(),
            keys: HashSet::new(),
        }
    }

    /// Goes on until the orders end. A report that nobody takes means that they are about to.
    pub(super) async fn serve(mut self, orders: &mut UnboundedReceiver<Order>) {
        loop {
            let report = tokio::select! {
                order = orders.recv() => match order {
                    Some(Order::Perform(ticket)) => {
                        self.perform(ticket);
                        continue;
                    }
                    Some(order) => Report::Moment(self.obey(order)),
                    None => break,
                },
                Some(joined) = self.tasks.join_next() => {
                    // A task fails only by being cancelled.
                    let Ok((ticket, performed)) = joined else { continue };
                    let Some(call) = self.calls.get_mut(&ticket) else { continue };
                    call.performed = Some(performed);
                    Report::Performed(ticket)
                }
            };
            _ = self.reports.send(report);
        }
        self.replace(None);
    }

    fn obey(&mut self, order: Order) -> Result<Box<Moment>, String> {
        let (mut news, mut exchanges) = (Vec::new(), Vec::new());
        let moved = match order {
            Order::Start { data, now } => {
                let subject = (self.loader.start)(&self.setup, data, now)
                    .map_err(|error| error.to_string())?;
                self.replace(Some(subject));
                Ok(())
            }
            Order::Restore(checkpoint) => {
                let subject = (self.loader.restore)(&self.setup, &checkpoint)
                    .map_err(|error| error.to_string())?;
                self.replace(Some(subject));
                Ok(())
            }
            Order::Send { name, data } => {
                // Refused here, an invalid event is the typist's mistake, and the chart never hears of it.
                let envelope = Envelope::json(self.loader.tables, &name, Some(data));
                let envelope = envelope.map_err(|error| error.to_string())?;
                let taken = self.subject()?.conversation().submit(Ok(envelope));
                taken.map(|taken| {
                    news.extend((taken == Disposition::Ignored).then_some(News::Ignored(name)))
                })
            }
            Order::Advance(by) => self.subject()?.conversation().advance(by),
            Order::Answer(ticket, result) => {
                let outcome = calls::outcome(&self.call(ticket)?.effect.kind, result);
                self.complete(
                    ticket,
                    (outcome.ok_or("only a model answers that")?, None),
                    &mut exchanges,
                )?
            }
            Order::Perform(ticket) | Order::Finish(ticket) => {
                let performed =
                    self.call(ticket)?.performed.take().ok_or("that call has not ended")?;
                self.complete(ticket, performed, &mut exchanges)?
            }
            Order::Consult(_) => return Err("that order is not for the chart".into()),
        };
        match moved {
            // The chart has moved, though not as far as it would.
            Err(error @ Error::Unsettled { .. }) => news.push(News::Error(error.to_string())),
            moved => moved.map_err(|error| error.to_string())?,
        }
        self.take_effects(&mut news, &mut exchanges)?;
        let subject = self.subject.as_deref_mut().ok_or(NOT_STARTED)?;
        let mut moment = moment::of(subject, &self.setup, std::mem::take(&mut self.evidence));
        moment.news.extend(news);
        let calls = self.calls.values().map(|call| call.pending.clone()).collect();
        Ok(Box::new(Moment { exchanges, calls, ..moment }))
    }

    fn subject(&mut self) -> Result<&mut (dyn Subject + 'static), &'static str> {
        self.subject.as_deref_mut().ok_or(NOT_STARTED)
    }

    fn call(&mut self, ticket: Ticket) -> Result<&mut OpenCall, &'static str> {
        self.calls.get_mut(&ticket).ok_or("that call no longer waits for a result")
    }

    /// Lets go of all that the present conversation holds.
    fn replace(&mut self, subject: Option<Box<dyn Subject>>) {
        self.calls.clear();
        self.keys.clear();
        self.tasks.abort_all();
        if let Some(mut old) = std::mem::replace(&mut self.subject, subject) {
            self.services.end(old.conversation().world.conversation());
        }
    }

    fn complete(
        &mut self,
        ticket: Ticket,
        performed: Performed,
        exchanges: &mut Vec<Exchange>,
    ) -> Result<Result<(), Error>, &'static str> {
        let id = self.call(ticket)?.effect.id;
        exchanges.extend(self.close(id, Some(&performed)));
        Ok(self.subject()?.conversation().complete(id, performed.0))
    }

    /// Strikes a call off. One that is given up has not been `performed`.
    fn close(&mut self, id: EffectId, performed: Option<&Performed>) -> Option<Exchange> {
        let (_, call) = self.calls.extract_if(.., |_, call| call.effect.id == id).next()?;
        call.task.inspect(|task| task.abort());
        if let Some((Outcome::Host(Err(error)), _)) = performed
            && self.setup.is_audited
        {
            self.evidence.note_failure(&call.pending, error);
        }
        let EffectKind::Model(request) = &call.effect.kind else { return None };
        let (result, body) = match performed {
            Some((Outcome::Model(result), body)) => (Some(result), body.as_deref()),
            _ => (None, None),
        };
        if self.setup.is_audited {
            self.evidence.model_calls.push(ModelCall::of(request, result));
        }
        let said = std::mem::take(&mut *lock(&call.said));
        Some(Exchange {
            said: if matches!(result, Some(Ok(_))) { said } else { String::new() },
            said_to: request.tools().and_then(|tools| tools.chat.with()).map(Into::into),
            details: self.setup.is_inspected.then(|| exchange::details(request, result, body)),
        })
    }

    fn take_effects(
        &mut self,
        news: &mut Vec<News>,
        exchanges: &mut Vec<Exchange>,
    ) -> Result<(), &'static str> {
        while let Some(effect) = self.subject()?.conversation().world.poll_effect() {
            match &effect.kind {
                EffectKind::Log(log) => news.push(News::Log(log.to_string())),
                EffectKind::Unhandled(error) => news.push(News::Error(error.to_string())),
                EffectKind::Cancel(id) => exchanges.extend(self.close(*id, None)),
                kind => {
                    if let EffectKind::Model(request) = kind {
                        news.extend(exchange::refusal(request).map(News::Refused));
                    }
                    self.tickets += 1;
                    let ticket = self.tickets;
                    if let Some(pending) =
                        calls::describe(self.subject()?.conversation(), ticket, effect.id, kind)
                    {
                        self.note_call(&effect, &pending)?;
                        let said = Arc::default();
                        self.calls.insert(
                            ticket,
                            OpenCall { effect, pending, task: None, performed: None, said },
                        );
                    }
                }
            }
        }
        Ok(())
    }

    fn note_call(&mut self, effect: &Effect, pending: &Pending) -> Result<(), &'static str> {
        if let EffectKind::Host(host) = &effect.kind
            && self.setup.is_audited
            && self.keys.insert(host.call.idempotency_key().to_owned())
        {
            let subject = self.subject.as_deref_mut().ok_or(NOT_STARTED)?;
            self.evidence.note_call(subject.conversation(), effect.id, pending);
        }
        Ok(())
    }

    fn perform(&mut self, ticket: Ticket) {
        let Some(call) = self.calls.get_mut(&ticket).filter(|call| call.task.is_none()) else {
            return;
        };
        let (said, reports) = (Arc::clone(&call.said), self.reports.clone());
        let readers: Readers = Box::new(move |_| {
            Some(Box::new(move |text| {
                lock(&said).push_str(text);
                _ = reports.send(Report::Text(ticket, text.to_owned()));
            }))
        });
        let kind = calls::with_own_key(call.effect.kind.clone());
        let outcome = tapped(self.services.perform(kind, &Span::none(), Some(readers)));
        call.task = Some(self.tasks.spawn(async move { (ticket, outcome.await) }));
    }
}
