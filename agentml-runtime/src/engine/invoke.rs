//! `<invoke>`: host calls and child charts, from their start to their state's exit.

use serde_json::Value as Json;

use super::child::{Actor, Parent, Spawn};
use super::{Engine, World};
use crate::chart::Chart;
use crate::chart::envelope::{Envelope, Message, Source};
use crate::chart::program::{Invoke, Service};
use crate::chart::set::Set;
use crate::chart::table::StateId;
use crate::error::Error;
use crate::protocol::{Call, EffectId, EffectKind, HostCall, HostError};
use crate::value::js::{Eval, Fault, Value};

/// Charts may invoke each other in a cycle, so their nesting needs a limit.
const MAX_CHILD_DEPTH: u32 = 32;
const CHART_TYPES: [&str; 4] =
    ["agentml", "scxml", "http://www.w3.org/TR/scxml/", "http://www.w3.org/TR/scxml"];

pub(super) struct Invocation<C: Chart> {
    pub(super) invoke: &'static Invoke<C>,
    pub(super) state: StateId,
    pub(super) serial: u64,
    pub(super) id: String,
    pub(super) work: Work,
}

pub(super) enum Work {
    Host(EffectId),
    Chart(Box<dyn Actor>),
    Answered,
}

impl<C: Chart> Engine<C> {
    pub(super) fn start_invocations(&mut self, world: &mut World) -> Result<(), Error> {
        while let Some(state) = self.to_invoke.pop_first() {
            for invoke in C::TABLES.state(state).invokes {
                match self.prepare(invoke, state, world) {
                    Ok(invocation) => {
                        if let Work::Chart(child) = &mut self.invocations.push_mut(invocation).work
                        {
                            child.start(world)?;
                        }
                    }
                    Err(fault) => self.raise_fault(&fault, invoke.line),
                }
            }
        }
        Ok(())
    }

    fn prepare(
        &mut self,
        invoke: &'static Invoke<C>,
        state: StateId,
        world: &mut World,
    ) -> Eval<Invocation<C>> {
        self.invoked += 1;
        let serial = self.invoked;
        let id = invoke
            .id
            .map_or_else(|| format!("{}.{serial}", C::TABLES.state(state).id), str::to_owned);
        if let Some(store) = invoke.id_location {
            store(&mut self.data, &self.context, id.as_str().into())?;
        }
        if let Some(kind) = invoke.kind
            && !CHART_TYPES.contains(&&*kind(&mut self.data, &self.context)?.to_text())
        {
            return Err(Fault::new("`typeexpr` did not give a type of chart"));
        }
        let params = self.evaluate_payload(&invoke.params)?;
        let path = self.path(serial);
        let work = match invoke.service {
            Service::Host(function) => {
                let result_schemas =
                    C::TABLES.event(C::TABLES.resolve(&format!("done.invoke.{id}"))).schemas;
                let call = HostCall {
                    function,
                    args: params.to_json()?,
                    call: Call::new(world.idempotency_key(path)),
                    result_schemas,
                    is_element: false,
                };
                Work::Host(world.call_host(call))
            }
            Service::Extension(call) => Work::Host(self.call_element(call, world)?),
            Service::Chart(spawn) => self.make_child(spawn, path, &id, &params)?,
            Service::Chosen(source, known) => {
                let source = source(&mut self.data, &self.context)?;
                let chosen = known.iter().find(|(key, _)| *key == source.to_text());
                let (_, spawn) = chosen.ok_or_else(|| {
                    Fault::new("<invoke> names a document that was not compiled in")
                })?;
                self.make_child(*spawn, path, &id, &params)?
            }
        };
        Ok(Invocation { invoke, state, serial, id, work })
    }

    /// Only the root adds a colon, so no two conversations' ids can spell the same path.
    pub(super) fn path(&self, serial: u64) -> String {
        format!("{}{}{serial}", self.context.session, if self.parent.is_some() { '.' } else { ':' })
    }

    fn make_child(&self, spawn: Spawn, session: String, id: &str, params: &Value) -> Eval<Work> {
        let mut child = self.new_child(spawn, session, id)?;
        child.preset(params).map_err(|error| Fault::new(error.to_string()))?;
        Ok(Work::Chart(child))
    }

    pub(super) fn new_child(
        &self,
        spawn: Spawn,
        session: String,
        id: &str,
    ) -> Eval<Box<dyn Actor>> {
        let depth = self.parent.as_ref().map_or(0, |parent| parent.depth) + 1;
        if depth > MAX_CHILD_DEPTH {
            return Err(Fault::new(format!("charts are nested more than {MAX_CHILD_DEPTH} deep")));
        }
        let parent = Parent {
            session: self.context.session.to_string(),
            invoke_id: id.to_owned(),
            depth,
            ..Parent::default()
        };
        Ok((spawn.make)(session.into(), self.context.now, parent))
    }

    pub(super) fn cancel_invocations(&mut self, state: StateId, world: &mut World) {
        for invocation in self.invocations.extract_if(.., |invocation| invocation.state == state) {
            match invocation.work {
                Work::Host(effect) => world.cancel(effect),
                Work::Chart(mut child) => child.abandon(world),
                Work::Answered => {}
            }
        }
    }

    /// Lets each child take its queued events, and collects what it has sent.
    pub(super) fn run_children(&mut self, world: &mut World) -> Result<(), Error> {
        for position in 0..self.invocations.len() {
            let Invocation { work: Work::Chart(child), serial, id, .. } =
                &mut self.invocations[position]
            else {
                continue;
            };
            child.drain(world)?;
            let Some(link) =
                child.parent().filter(|link| !link.outbox.is_empty() || !link.failures.is_empty())
            else {
                continue;
            };
            let (outbox, failures) =
                (std::mem::take(&mut link.outbox), std::mem::take(&mut link.failures));
            let invocation = (*serial, id.clone());
            for failure in failures {
                self.child_failed(&invocation, failure, world);
            }
            for mut message in outbox {
                if message.source == Source::Send && message.name.starts_with("done.invoke") {
                    let message = format!("a child cannot send `{}`", message.name);
                    self.enqueue(Ok(Self::error(super::raise::EXECUTION, &message)));
                    continue;
                }
                message.details.invocation = Some(invocation.clone());
                self.enqueue_message(message);
            }
        }
        Ok(())
    }

    /// Offers an error that a child did not take to this chart, else passes it on up.
    fn child_failed(&mut self, invocation: &(u64, String), error: Error, world: &mut World) {
        let envelope = self.failure(invocation.clone(), &error.to_string());
        let mut descriptors =
            self.active_transitions().flat_map(|transition| transition.descriptors);
        if descriptors.any(|it| it.text != "*" && (it.first..it.end).contains(&envelope.id)) {
            self.enqueue(Ok(envelope));
        } else if let Some(parent) = &mut self.parent {
            parent.failures.push(error);
        } else {
            world.emit(EffectKind::Unhandled(error));
        }
    }

    /// `error.invoke.ID`, or another spelling of it that an active state waits for.
    fn failure(&self, invocation: (u64, String), message: &str) -> Envelope<C> {
        let names = ["invoke", "platform", "execution"]
            .map(|kind| format!("error.{kind}.{}", invocation.1));
        let name = names.iter().find(|name| self.awaits(name)).unwrap_or(&names[0]);
        let mut envelope = Self::error(name, message);
        envelope.details_mut().invocation = Some(invocation);
        envelope
    }

    pub(super) fn awaits_host_call(&self, id: EffectId) -> bool {
        self.invocations.iter().any(|invocation| invocation.awaits(id))
    }

    pub(super) fn finish_host_call(
        &mut self,
        effect: EffectId,
        result: Result<Json, HostError>,
        world: &mut World,
    ) {
        let Some(invocation) =
            self.invocations.iter_mut().find(|invocation| invocation.awaits(effect))
        else {
            return;
        };
        invocation.work = Work::Answered;
        if let Service::Extension(call) = invocation.invoke.service {
            let (serial, line) = (invocation.serial, invocation.invoke.line);
            return self.hear_element(call, serial, line, result, world);
        }
        let invocation = (invocation.serial, invocation.id.clone());
        let name = format!("done.invoke.{}", invocation.1);
        let id = C::TABLES.resolve(&name);
        let done = result.map_err(|error| error.to_string()).and_then(|json| {
            let data = Some(json).filter(|json| !json.is_null());
            Envelope::validated(id, &name, data, Source::Platform, C::TABLES.event(id).schemas)
                .map_err(|reason| format!("the result breaks the schema of `{name}`: {reason}"))
        });
        let mut envelope =
            done.unwrap_or_else(|message| self.failure(invocation.clone(), &message));
        envelope.details_mut().invocation = Some(invocation);
        self.take_external(envelope, world);
    }

    /// Runs `<finalize>` for the invocation that `_event` came from, and does `autoforward`.
    pub(super) fn finalize_and_forward(&mut self, world: &mut World) {
        for position in 0..self.invocations.len() {
            let Invocation { invoke, serial, .. } = self.invocations[position];
            let Some(envelope) = &self.context.event else { return };
            let forwarded = invoke.autoforward.then(|| envelope.to_message());
            if sender(envelope) == Some(serial) {
                self.run_without_blocking(invoke.finalize, world);
            }
            if let Some(mut message) = forwarded {
                // Serial numbers are this chart's own; 0 is nobody's.
                message.details.invocation.iter_mut().for_each(|(serial, _)| *serial = 0);
                message.details.origin.get_or_insert_with(|| self.context.session.to_string());
                // A child must not mistake the result of this chart's invocation for one of its own.
                if !message.name.starts_with("done.invoke") {
                    self.tell_child(serial, message);
                }
            }
        }
    }

    /// What a child sent before it was cancelled still counts, unless it could pass for its successor's.
    pub(super) fn is_from_replaced_child(&self, envelope: &Envelope<C>) -> bool {
        let sender = envelope.details.as_ref().and_then(|details| details.invocation.as_ref());
        sender.is_some_and(|(serial, id)| {
            *serial != 0 && self.invocations.iter().any(|it| it.id == *id && it.serial != *serial)
        })
    }

    /// The running child that has this invoke id or session id.
    pub(super) fn find_child(&self, id: &str, session: Option<&str>) -> Option<u64> {
        let found = self.invocations.iter().find(|invocation| match &invocation.work {
            Work::Chart(child) => {
                !child.is_done() && (invocation.id == id || Some(child.session()) == session)
            }
            _ => false,
        });
        Some(found?.serial)
    }

    pub(super) fn tell_child(&mut self, serial: u64, message: Message) -> bool {
        match self.invocations.iter_mut().find(|invocation| invocation.serial == serial) {
            Some(Invocation { work: Work::Chart(child), .. }) if !child.is_done() => {
                child.receive(message);
                true
            }
            _ => false,
        }
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &dyn Actor> {
        self.invocations.iter().filter_map(|invocation| match &invocation.work {
            Work::Chart(child) => Some(&**child),
            _ => None,
        })
    }

    pub(super) fn children_mut(&mut self) -> impl Iterator<Item = &mut Box<dyn Actor>> {
        self.invocations.iter_mut().filter_map(|invocation| match &mut invocation.work {
            Work::Chart(child) => Some(child),
            _ => None,
        })
    }
}

impl<C: Chart> Invocation<C> {
    fn awaits(&self, id: EffectId) -> bool {
        matches!(self.work, Work::Host(effect) if effect == id)
    }
}

/// The serial number of this chart's invocation that an event came from.
fn sender<C: Chart>(envelope: &Envelope<C>) -> Option<u64> {
    envelope
        .details
        .as_ref()?
        .invocation
        .as_ref()
        .map(|(serial, _)| *serial)
        .filter(|serial| *serial != 0)
}
