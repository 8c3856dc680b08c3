//! Carrying out orders.

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tracing::Span;

use super::subject::{Loader, Subject};
use super::wire::{Exchange, Moment, News, Order, Pending, Report, Setup, Ticket};
use super::{Loading, calls, exchange, moment, report};
use crate::chart::envelope::Envelope;
use crate::error::Error;
use crate::protocol::{Disposition, Effect, EffectId, EffectKind, Outcome};
use crate::services::model::tapped;
use crate::services::{Readers, Services, lock, to_stderr};

/// How long there is to stop MCP servers, once the input has ended.
const GRACE: Duration = Duration::from_secs(1);

/// A call's outcome, with the body of its request if it was a model's.
type Performed = (Outcome, Option<Bytes>);

struct Server {
    loader: Loader,
    setup: Setup,
    services: Arc<Services>,
    subject: Option<Box<dyn Subject>>,
    calls: BTreeMap<Ticket, OpenCall>,
    tickets: Ticket,
    tasks: JoinSet<(Ticket, Performed)>,
}

struct OpenCall {
    effect: Effect,
    pending: Pending,
    task: Option<AbortHandle>,
    performed: Option<Performed>,
    /// What a chat's model has said so far.
    said: Arc<Mutex<String>>,
}

pub(super) fn run(loader: Loader, model: Option<Loading>) -> ExitCode {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lines().try_for_each(|line| sender.send(line.ok()?).ok());
        drop(sender);
        // The command line has gone, and the chart may be in the middle of an order that takes hours.
        std::thread::sleep(GRACE);
        std::process::exit(1);
    });
    let served =
        tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            let served = runtime.block_on(serve(loader, model, lines));
            // Nobody wants what a model that is still loading or writing would give.
            runtime.shutdown_background();
            served
        });
    served.inspect_err(|error| to_stderr(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn serve(
    loader: Loader,
    model: Option<Loading>,
    mut lines: mpsc::UnboundedReceiver<String>,
) -> io::Result<()> {
    let Some(setup) = read(&mut lines).await? else { return Ok(()) };
    let model = match model {
        Some(loading) => tokio::select! {
            model = loading => model.map(Some),
            // No order comes before the report, so this is the end of the input.
            _ = lines.recv() => return Ok(()),
        },
        None => Ok(None),
    };
    let services = model.and_then(|model| {
        calls::services(loader.tables, &setup, model).map_err(|error| error.to_string())
    });
    report(&Report::Ready(services.as_ref().map(drop).map_err(Clone::clone)));
    let Ok(services) = services else { return Ok(()) };
    let (calls, tasks) = (BTreeMap::new(), JoinSet::new());
    let mut server = Server { loader, setup, services, subject: None, calls, tickets: 0, tasks };
    loop {
        tokio::select! {
            order = read(&mut lines) => match order? {
                Some(Order::Perform(ticket)) => server.perform(ticket),
                Some(order) => report(&Report::Moment(server.obey(order))),
                None => break,
            },
            Some(joined) = server.tasks.join_next() => {
                // A task fails only by being cancelled.
                if let Ok((ticket, performed)) = joined && let Some(call) = server.calls.get_mut(&ticket) {
                    call.performed = Some(performed);
                    report(&Report::Performed(ticket));
                }
            }
        }
    }
    server.replace(None);
    Ok(())
}

async fn read<T: DeserializeOwned>(
    lines: &mut mpsc::UnboundedReceiver<String>,
) -> io::Result<Option<T>> {
    Ok(lines.recv().await.map(|line| serde_json::from_str(&line)).transpose()?)
}

impl Server {
    fn obey(&mut self, order: Order) -> Result<Box<Moment>, String> {
        let (mut news, mut exchanges) = (Vec::new(), Vec::new());
        let moved = match order {
            Order::Start { data, now } => {
                let subject = (self.loader.start)(data, now).map_err(|error| error.to_string())?;
                self.replace(Some(subject));
                Ok(())
            }
            Order::Restore(checkpoint) => {
                let subject =
                    (self.loader.restore)(&checkpoint).map_err(|error| error.to_string())?;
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
        };
        match moved {
            // The chart has moved, though not as far as it would.
            Err(error @ Error::Unsettled { .. }) => news.push(News::Error(error.to_string())),
            moved => moved.map_err(|error| error.to_string())?,
        }
        self.take_effects(&mut news, &mut exchanges)?;
        let is_inspected = self.setup.is_inspected;
        let mut moment = moment::of(self.subject()?, is_inspected);
        moment.news.extend(news);
        let calls = self.calls.values().map(|call| call.pending.clone()).collect();
        Ok(Box::new(Moment { exchanges, calls, ..moment }))
    }

    fn subject(&mut self) -> Result<&mut (dyn Subject + 'static), &'static str> {
        self.subject.as_deref_mut().ok_or("no conversation has started")
    }

    fn call(&mut self, ticket: Ticket) -> Result<&mut OpenCall, &'static str> {
        self.calls.get_mut(&ticket).ok_or("that call no longer waits for a result")
    }

    /// Lets go of all that the present conversation holds.
    fn replace(&mut self, subject: Option<Box<dyn Subject>>) {
        self.calls.clear();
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
        let EffectKind::Model(request) = &call.effect.kind else { return None };
        let (result, body) = match performed {
            Some((Outcome::Model(result), body)) => (Some(result), body.as_deref()),
            _ => (None, None),
        };
        let said = std::mem::take(&mut *lock(&call.said));
        Some(Exchange {
            said: if matches!(result, Some(Ok(_))) { said } else { String::new() },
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

    fn perform(&mut self, ticket: Ticket) {
        let Some(call) = self.calls.get_mut(&ticket).filter(|call| call.task.is_none()) else {
            return;
        };
        let said = Arc::clone(&call.said);
        let readers: Readers = Box::new(move |_| {
            Some(Box::new(move |text| {
                lock(&said).push_str(text);
                report(&Report::Text(ticket, text.to_owned()));
            }))
        });
        let kind = calls::with_own_key(call.effect.kind.clone());
        let outcome = tapped(self.services.perform(kind, &Span::none(), Some(readers)));
        call.task = Some(self.tasks.spawn(async move { (ticket, outcome.await) }));
    }
}
