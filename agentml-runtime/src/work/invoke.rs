//! `<invoke>`: host calls and child charts, from their start to their state's exit.

use serde_json::{Value as Json, json};

use super::attempts::Attempts;
use super::batch::Batch;
use super::call_policies::Backing;
use super::calls::Purpose;
use super::gate::Proposal;
use super::queue::Queued;
use super::raise::{Failure, raised};
use super::repeats::Site;
use super::{Actor, Arrival, View, Work, Worker};
use crate::chart::envelope::{Envelope, FORWARDED, Source};
use crate::chart::program::{Invoke, Service};
use crate::chart::table::{EventId, StateId, Tables};
use crate::checkpoint::format::{Ending, Left};
use crate::error::{Error, ItemStatus};
use crate::protocol::{Answer, EffectId, HostCall, HostError, Outcome};
use crate::value::js::{Fault, Value};

const CHART_TYPES: [&str; 4] =
    ["agentml", "scxml", "http://www.w3.org/TR/scxml/", "http://www.w3.org/TR/scxml"];

/// An `<invoke>` of an active state. A host call that it waits for is in the table of calls.
pub(super) struct Invocation {
    pub(super) invoke: &'static Invoke,
    pub(super) state: StateId,
    pub(super) serial: u64,
    pub(super) id: String,
    pub(super) owner: Owner,
    pub(super) child: Option<Box<dyn Actor>>,
    pub(super) attempts: Option<Box<Attempts>>,
    /// An `rs:each` makes no call itself. Each item that is running has an invocation of its own.
    pub(super) batch: Option<Box<Batch>>,
}

/// Who gets an invocation's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    State,
    /// The `rs:each` that has this serial number.
    Batch(u64),
    /// A chat, for one of its tools or of their lets.
    Tool,
}

/// An invocation whose params have been evaluated.
pub(super) struct Launch {
    pub(super) invoke: &'static Invoke,
    pub(super) state: StateId,
    pub(super) serial: u64,
    pub(super) id: String,
    pub(super) owner: Owner,
    pub(super) params: Value,
    /// Its idempotency key, unless that is made from its serial number.
    pub(super) key: Option<String>,
    /// As in a [`Proposal`].
    pub(super) is_first: bool,
    pub(super) backing: Backing,
}

/// What the limit on repeats calls it.
fn site_name(invoke: &Invoke) -> &'static str {
    if let Service::Host(function) = invoke.service { function } else { "<invoke>" }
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

    pub(super) fn invocation_mut(&mut self, serial: u64) -> Option<&mut Invocation> {
        self.invocations.iter_mut().find(|invocation| invocation.serial == serial)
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
                match self.plan_invocation(invoke, state) {
                    Ok(invocation) => self.begin(invocation)?,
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

    fn plan_invocation(
        &mut self,
        invoke: &'static Invoke,
        state: StateId,
    ) -> Result<Invocation, Failure> {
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
        let owner = Owner::State;
        if let Some(each) = invoke.each {
            self.check_repeats(Site::Call(site_name(invoke), invoke.line))?;
            let batch = Some(self.plan_batch(invoke, each)?.into());
            return Ok(Invocation {
                invoke,
                state,
                serial,
                id,
                owner,
                child: None,
                attempts: None,
                batch,
            });
        }
        let params = self.evaluate_payload(&invoke.params)?;
        let (key, is_first, backing) = (None, true, Backing::default());
        self.prepare(Launch { invoke, state, serial, id, owner, params, key, is_first, backing })
    }

    /// Makes an invocation's call, or its child, if the gate lets it.
    pub(super) fn prepare(&mut self, launch: Launch) -> Result<Invocation, Failure> {
        let Launch { invoke, state, serial, id, owner, params, key, is_first, backing } = launch;
        let (tables, line) = (self.work.tables, invoke.line);
        let key = key.unwrap_or_else(|| self.idempotency_key(serial));
        let mut effect = None;
        let chart = match invoke.service {
            Service::Host(function) => {
                let result_schemas = match (owner, invoke.each) {
                    (Owner::Tool, _) => {
                        tables.tool_of(invoke).map_or(&[][..], |(.., own)| own.result.as_slice())
                    }
                    (_, Some(each)) => each.result.as_slice(),
                    _ => tables.event(done_event(tables, &id).1).schemas,
                };
                let (args, is_element) = (params.to_json()?, false);
                let proposal = Proposal {
                    function,
                    args,
                    state,
                    key,
                    is_first,
                    backing,
                    result_schemas,
                    is_element,
                    line,
                };
                effect = Some(self.call_host(proposal, Purpose::Invocation(serial))?);
                None
            }
            Service::Extension(call) if owner == Owner::Tool => {
                let proposal = Proposal { backing, ..self.propose_element(call, line, key)? };
                effect = Some(self.call_host(proposal, Purpose::Invocation(serial))?);
                None
            }
            Service::Extension(call) => {
                self.call_element(call, line, Purpose::Invocation(serial))?;
                None
            }
            Service::Chart(chart) => Some((chart, backing)),
            Service::Chosen(source, known) => {
                let source = self.scope.value(source)?;
                let chosen = known.iter().find(|(key, _)| *key == source.to_text());
                let unknown = || Fault::new("<invoke> names a document that was not compiled in");
                Some((chosen.ok_or_else(unknown)?.1, backing))
            }
        };
        let mut child = None;
        if let Some((chart, backing)) = chart {
            self.admit_child(chart.name, state)?;
            let child = child.insert(self.new_child(chart, self.path(serial), serial, &id)?);
            let preset = child.worker(self.world).preset(&params);
            preset.map_err(|error| Fault::new(error.to_string()))?;
            if let Some((tool, ..)) = tables.tool_of(invoke) {
                self.admit_tool(tool, params.to_json()?, &backing)?;
            }
        }
        let call = effect.filter(|_| invoke.attempts > 1 || invoke.timeout.is_some());
        let call = call.and_then(|effect| self.world.calls_mut().host_call_mut(effect)).cloned();
        let attempts = call.map(|call| Box::new(Attempts { call, made: 1, has_timed_out: false }));
        Ok(Invocation { invoke, state, serial, id, owner, child, attempts, batch: None })
    }

    /// Starts what has been prepared.
    pub(super) fn begin(&mut self, invocation: Invocation) -> Result<(), Error> {
        let (serial, is_batch) = (invocation.serial, invocation.batch.is_some());
        let is_late = invocation.owner != Owner::State;
        self.work.invocations.push(invocation);
        self.brief_children();
        if let Some(child) = self.work.invocations.last_mut().and_then(|own| own.child.as_mut()) {
            child.start(self.world)?;
            self.world.ledger().has_news_for_children |= is_late;
        }
        if !is_batch {
            self.start_timeout(serial);
        }
        Ok(())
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
        // A tool's call outlives its state, since its content must still apply.
        let is_its = |own: &&Invocation| own.state == state && own.owner != Owner::Tool;
        while let Some(serial) = self.work.invocations.iter().find(is_its).map(|own| own.serial) {
            self.drop_invocation(serial);
        }
        self.leave_chats(state);
        self.cancel_decisions(state);
        self.forget_setbacks(state);
    }

    /// Stops waiting for an invocation's call, or abandons its child.
    pub(super) fn stop_invocation(&mut self, serial: u64) {
        self.work.cancel_alarm(serial);
        self.brief_children();
        let Some(Invocation { invoke, id, child, .. }) = self.work.invocation_mut(serial) else {
            return;
        };
        match child.take() {
            Some(mut child) => child.worker(self.world).abandon(),
            None => {
                if matches!(invoke.service, Service::Host(_)) && self.world.is_stored() {
                    let id = id.clone();
                    self.leave_call(serial, id);
                }
                self.cancel_calls(|purpose| purpose.is_invocation(serial));
            }
        }
    }

    pub(super) fn drop_invocation(&mut self, serial: u64) {
        self.stop_invocation(serial);
        self.work.invocations.retain(|own| own.serial != serial);
    }

    /// Has the result of an invocation's call go into the history, now that no state will take it.
    fn leave_call(&mut self, serial: u64, id: String) {
        let tables = self.work.tables;
        let call =
            self.world.calls().find(self.work.address(), |purpose| purpose.is_invocation(serial));
        let Some(call) = call else { return };
        let is_states = self.work.invocation(serial).is_some_and(|own| own.owner == Owner::State);
        let is_private = if is_states {
            tables.event(done_event(tables, &id).1).private
        } else {
            self.work.has_private_data()
        };
        let shows_result = !is_private;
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
        let is_its = |own: &&Invocation| {
            own.owner == Owner::State
                && waiter.is_some_and(|it| it.purpose.is_invocation(own.serial))
        };
        if let Some(&Invocation { state, serial, .. }) = self.work.invocations.iter().find(is_its) {
            self.keep_failed_host_call(state, serial, call);
        }
    }

    /// Turns the result of an invoked host function, or of an element that stands in a state, into events.
    pub(super) fn finish_invocation(
        &mut self,
        serial: u64,
        result: Result<Json, HostError>,
    ) -> Arrival {
        let Some(&Invocation { invoke, owner, .. }) = self.work.invocation(serial) else {
            return Arrival::Nothing;
        };
        let result = match invoke.service {
            Service::Extension(call) if owner == Owner::State => {
                self.hear_element(call, serial, invoke.line, result);
                return Arrival::Nothing;
            }
            Service::Extension(_) => {
                result.and_then(|answer| Ok(serde_json::from_value::<Answer>(answer)?.value))
            }
            _ => result,
        };
        let ending = result.map_or_else(
            |error| self.fail_attempt(serial, &error),
            |json| Some(Ending::Done(json)),
        );
        ending.map_or(Arrival::Nothing, |ending| self.end_invocation(serial, ending))
    }

    /// Gives an invocation's end to its owner. Only for a state does an event come of it at once.
    pub(super) fn end_invocation(&mut self, serial: u64, ending: Ending) -> Arrival {
        if let (Ending::Unknown(_), Some(parent)) = (&ending, &mut self.work.parent) {
            parent.is_in_doubt = true;
        }
        let Some(Invocation { invoke, id, owner, .. }) = self.work.invocation(serial) else {
            return Arrival::Nothing;
        };
        let (tables, invoke, id) = (self.work.tables, *invoke, id.clone());
        match *owner {
            Owner::State => self.work.cancel_alarm(serial),
            Owner::Batch(batch) => {
                self.drop_invocation(serial);
                self.end_item(batch, serial, ending);
                return Arrival::Nothing;
            }
            Owner::Tool => {
                self.drop_invocation(serial);
                self.end_tool_invocation(serial, invoke, ending);
                return Arrival::Nothing;
            }
        }
        let (name, event) = done_event(tables, &id);
        let done = match ending {
            Ending::Done(json) => {
                let (data, schemas) =
                    (Some(json).filter(|json| !json.is_null()), tables.event(event).schemas);
                Envelope::validated(tables, event, &name, data, Source::Platform, schemas)
                    .map_err(|reason| format!("the result breaks the schema of `{name}`: {reason}"))
            }
            Ending::Failed(message) | Ending::Unknown(message) => Err(message),
        };
        match done {
            Ok(mut envelope) => {
                self.count_result(Site::Call(site_name(invoke), invoke.line), false);
                envelope.details_mut().invocation = Some((serial, id));
                Arrival::Event(envelope)
            }
            Err(message) => self.fail_invocation(serial, &message, &[]),
        }
    }

    /// `error.invoke.ID`, with what became of each item of an `rs:each`.
    pub(super) fn fail_invocation(
        &mut self,
        serial: u64,
        message: &str,
        items: &[ItemStatus],
    ) -> Arrival {
        let Some(Invocation { invoke, id, .. }) = self.work.invocation(serial) else {
            return Arrival::Nothing;
        };
        let (tables, invoke) = (self.work.tables, *invoke);
        let mut error = self.view().invocation_failure(serial, id, message);
        if invoke.each.is_some() {
            let (name, data) =
                (error.view(tables).name().to_owned(), json!({"message": message, "items": items}));
            let invocation = error.details_mut().invocation.take();
            error = Envelope::internal(
                tables,
                error.id,
                &name,
                Some(Value::from(&data)),
                Source::Platform,
            )
            .unwrap_or(error);
            error.details_mut().invocation = invocation;
        }
        self.count_result(Site::Call(site_name(invoke), invoke.line), true);
        self.work.keep_error(error.view(tables), raised(error.view(tables)), self.world);
        Arrival::Event(error)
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
