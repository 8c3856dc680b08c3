//! `<invoke>`: host calls and child charts, from their start to their state's exit.

use serde_json::Value as Json;

use super::calls::Purpose;
use super::gate::Proposal;
use super::queue::Queued;
use super::raise::{Failure, raised};
use super::repeats::Site;
use super::setbacks::FailedCall;
use super::{Actor, Arrival, View, Work, Worker};
use crate::chart::envelope::{Envelope, FORWARDED, Source};
use crate::chart::program::{Invoke, Service};
use crate::chart::table::{EventId, StateId, Tables};
use crate::checkpoint::format::Left;
use crate::error::Error;
use crate::protocol::{EffectId, HostCall, HostError, Outcome};
use crate::value::js::Fault;

const CHART_TYPES: [&str; 4] =
    ["agentml", "scxml", "http://www.w3.org/TR/scxml/", "http://www.w3.org/TR/scxml"];

/// An `<invoke>` of an active state. A host call that it waits for is in the table of calls.
pub(super) struct Invocation {
    pub(super) invoke: &'static Invoke,
    pub(super) state: StateId,
    pub(super) serial: u64,
    pub(super) id: String,
    pub(super) child: Option<Box<dyn Actor>>,
}

/// The event that carries the result of the invocation `id`.
pub(super) fn done_event(tables: &Tables, id: &str) -> (String, EventId) {
    let name = format!("done.invoke.{id}");
    let event = tables.resolve(&name);
    (name, event)
}

impl Work {
    /// Notes that a state has been entered whose invocations are to start when the macrostep ends.
    pub(crate) fn plan_invocations(&mut self, state: StateId) {
        self.to_invoke.insert(state);
    }

    pub(super) fn invocation(&self, serial: u64) -> Option<&Invocation> {
        self.invocations.iter().find(|invocation| invocation.serial == serial)
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.invoked += 1;
        self.invoked
    }
}

impl View<'_> {
    /// `error.invoke.ID`, or another spelling of it that an active state waits for.
    pub(super) fn invocation_failure(self, serial: u64, id: &str, message: &str) -> Envelope {
        let names = ["invoke", "platform", "execution"].map(|kind| format!("error.{kind}.{id}"));
        let name = names.iter().find(|name| self.awaits(name)).unwrap_or(&names[0]);
        let mut envelope = self.work.error(name, message);
        envelope.details_mut().invocation = Some((serial, id.to_owned()));
        envelope
    }
}

impl Worker<'_> {
    /// Starts the invocations and the decisions of the states that this macrostep has entered. False means
    /// that an error has been raised, so that the macrostep goes on.
    pub(crate) fn start_activities(&mut self) -> Result<bool, Error> {
        while let Some(&state) = self.work.to_invoke.first() {
            self.work.to_invoke.remove(&state);
            for invoke in self.work.tables.state(state).invokes {
                match self.prepare(invoke, state) {
                    Ok(invocation) => {
                        if let Some(child) = &mut self.work.invocations.push_mut(invocation).child {
                            child.start(self.world)?;
                        }
                    }
                    Err(failure) => self.work.raise_failure(&failure, invoke.line),
                }
            }
        }
        let has_ended = self.work.internal.is_empty() && self.start_decisions();
        if has_ended {
            self.note_waits();
        }
        Ok(has_ended)
    }

    fn prepare(&mut self, invoke: &'static Invoke, state: StateId) -> Result<Invocation, Failure> {
        let (tables, serial) = (self.work.tables, self.work.next_serial());
        let id =
            invoke.id.map_or_else(|| format!("{}.{serial}", tables.state(state).id), str::to_owned);
        if let Some(store) = invoke.id_location {
            self.scope.store(store, id.as_str().into())?;
        }
        if let Some(kind) = invoke.kind
            && !CHART_TYPES.contains(&&*self.scope.value(kind)?.to_text())
        {
            return Err(Fault::new("`typeexpr` did not give a type of chart").into());
        }
        let params = self.evaluate_payload(&invoke.params)?;
        let chart = match invoke.service {
            Service::Host(function) => {
                let result_schemas = tables.event(done_event(tables, &id).1).schemas;
                let args = params.to_json()?;
                let (is_element, line) = (false, invoke.line);
                let proposal =
                    Proposal { function, args, state, serial, result_schemas, is_element, line };
                self.call_host(proposal, Purpose::Invocation(serial))?;
                None
            }
            Service::Extension(call) => {
                self.call_element(call, invoke.line, Purpose::Invocation(serial))?;
                None
            }
            Service::Chart(chart) => Some(chart),
            Service::Chosen(source, known) => {
                let source = self.scope.value(source)?;
                let chosen = known.iter().find(|(key, _)| *key == source.to_text());
                let unknown = || Fault::new("<invoke> names a document that was not compiled in");
                Some(chosen.ok_or_else(unknown)?.1)
            }
        };
        if let Some(chart) = chart {
            self.admit_child(chart.name, state)?;
        }
        let mut child =
            chart.map(|chart| self.new_child(chart, self.path(serial), serial, &id)).transpose()?;
        if let Some(child) = &mut child {
            let preset = child.worker(self.world).preset(&params);
            preset.map_err(|error| Fault::new(error.to_string()))?;
        }
        Ok(Invocation { invoke, state, serial, id, child })
    }

    /// Names a call or a child. Only the root adds a colon, so no two conversations' ids can spell the same path.
    pub(super) fn path(&self, serial: u64) -> String {
        let separator = if self.work.parent.is_some() { '.' } else { ':' };
        format!("{}{separator}{serial}", self.scope.system().session)
    }

    /// Cancels the invocations and the decisions of a state that is being left.
    pub(crate) fn cancel_activities(&mut self, state: StateId) {
        if self.work.to_invoke.contains(&state) {
            self.work.to_invoke.remove(&state);
        }
        let is_its = |invocation: &Invocation| invocation.state == state;
        while let Some(position) = self.work.invocations.iter().position(is_its) {
            let Invocation { invoke, serial, id, child, .. } =
                self.work.invocations.remove(position);
            match child {
                Some(mut child) => child.worker(self.world).abandon(),
                None => {
                    if matches!(invoke.service, Service::Host(_)) && self.world.is_stored() {
                        self.leave_call(serial, id);
                    }
                    self.cancel_calls(|purpose| purpose.is_invocation(serial));
                }
            }
        }
        self.cancel_decisions(state);
        self.forget_setbacks(state);
    }

    /// Has the result of an invocation's call go into the history, now that no state will take it.
    fn leave_call(&mut self, serial: u64, id: String) {
        let tables = self.work.tables;
        let call =
            self.world.calls().find(self.work.address(), |purpose| purpose.is_invocation(serial));
        let Some(call) = call else { return };
        let shows_result = !tables.event(done_event(tables, &id).1).private;
        let left = Left { id, shows_result, shows_error: !self.work.has_private_data() };
        let queued = self.work.external.iter().find_map(|queued| match queued {
            Queued::Outcome(own, outcome) if *own == call => Some(&**outcome),
            _ => None,
        });
        match queued {
            Some(Outcome::Host(result)) => {
                self.note(left.late(self.idempotency_key(serial), result))
            }
            _ => self.world.calls_mut().set_left(call, left),
        }
    }

    /// Keeps the host call `id`, which has failed, if an `<invoke>` made it.
    pub(super) fn keep_failed_invocation(&mut self, id: EffectId, call: Box<HostCall>) {
        let waiter = self.world.calls().waiter(id).filter(|_| !call.is_element);
        let is_its =
            |own: &&Invocation| waiter.is_some_and(|it| it.purpose.is_invocation(own.serial));
        if let Some(&Invocation { state, serial, .. }) = self.work.invocations.iter().find(is_its) {
            self.keep_failed_call(state, Some(serial), FailedCall::Host(call), None);
        }
    }

    /// Turns the result of an invoked host function, or of an element that stands in a state, into events.
    pub(super) fn finish_invocation(
        &mut self,
        serial: u64,
        result: Result<Json, HostError>,
    ) -> Arrival {
        let running = self.work.invocation(serial);
        let Some(Invocation { invoke, id, .. }) = running else { return Arrival::Nothing };
        let (invoke, id) = (*invoke, &id.clone());
        let function = match invoke.service {
            Service::Host(function) => function,
            Service::Extension(call) => {
                self.hear_element(call, serial, invoke.line, result);
                return Arrival::Nothing;
            }
            Service::Chart(_) | Service::Chosen(..) => return Arrival::Nothing,
        };
        let tables = self.work.tables;
        let (name, event) = done_event(tables, id);
        let done = result.map_err(|error| error.to_string()).and_then(|json| {
            let (data, schemas) =
                (Some(json).filter(|json| !json.is_null()), tables.event(event).schemas);
            Envelope::validated(tables, event, &name, data, Source::Platform, schemas)
                .map_err(|reason| format!("the result breaks the schema of `{name}`: {reason}"))
        });
        self.count_result(Site::Call(function, invoke.line), done.is_err());
        Arrival::Event(match done {
            Ok(mut envelope) => {
                envelope.details_mut().invocation = Some((serial, id.clone()));
                envelope
            }
            Err(message) => {
                let error = self.view().invocation_failure(serial, id, &message);
                self.work.keep_error(error.view(tables), raised(error.view(tables)), self.world);
                error
            }
        })
    }

    /// Runs `<finalize>` for the invocation that `_event` came from, and does `autoforward`.
    pub(crate) fn finalize_and_forward(&mut self) {
        let is_from_host = self.work.parent.is_none()
            && self.work.invocations.iter().any(|invocation| invocation.invoke.autoforward)
            && self.scope.event().is_some_and(|event| event.source == Source::Host);
        let receipt = is_from_host.then(|| self.new_receipt());
        for position in 0..self.work.invocations.len() {
            let Invocation { invoke, serial, .. } = self.work.invocations[position];
            let Some(event) = self.scope.event() else { return };
            let forwarded = invoke.autoforward.then(|| event.to_parcel());
            if event.invocation().is_some_and(|(sender, _)| sender == serial) {
                self.run_without_blocking(invoke.finalize);
            }
            // A child must not mistake the result of this chart's invocation for one of its own.
            if let Some(mut parcel) =
                forwarded.filter(|parcel| !parcel.name.starts_with("done.invoke"))
            {
                if let Some((sender, _)) = &mut parcel.details.invocation {
                    *sender = FORWARDED;
                }
                parcel.details.receipt = parcel.details.receipt.or(receipt);
                parcel
                    .details
                    .origin
                    .get_or_insert_with(|| self.scope.system().session.to_string());
                self.work.tell_child(serial, parcel);
            }
        }
    }
}
