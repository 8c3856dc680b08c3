//! `<send>`, `<cancel>` and the timers between them.

use std::time::Duration;

use super::raise::{COMMUNICATION, EXECUTION, VALIDATION};
use super::{Engine, World};
use crate::chart::Chart;
use crate::chart::context::{SCXML_PROCESSOR, SESSION_TARGET};
use crate::chart::envelope::{Details, Envelope, MODEL_ROLE, Message, Source};
use crate::chart::program::{Delay, EventName, SendOp};
use crate::value::js::{Eval, Fault, Value};

/// When a timer is due, and then the order in which timers were set.
pub(crate) type Deadline = (Duration, u64);

pub(super) struct Timer<C: Chart> {
    pub(super) deadline: Deadline,
    pub(super) send_id: Option<String>,
    pub(super) delivery: Delivery<C>,
}

pub(super) enum Delivery<C: Chart> {
    Own(Envelope<C>),
    Parent(Message),
    /// To the invocation with this serial number.
    Child(u64, Message),
}

enum Target {
    Own(Source),
    Parent,
    Child(u64),
}

/// The error event that a `<send>` raises, and its message.
struct Failure(&'static str, String);

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self(EXECUTION, fault.message().to_owned())
    }
}

impl<C: Chart> Engine<C> {
    /// Carries out a `<send>`, and says whether its block goes on.
    pub(super) fn send(&mut self, send: &SendOp<C>, line: u32, world: &mut World) -> bool {
        let generated = || format!("send.{}", world.count());
        let id = send.id.map(str::to_owned).or(send.id_location.is_some().then(generated));
        let Err(Failure(name, message)) = self.try_send(send, id.as_deref(), world) else {
            return true;
        };
        let mut error = Self::located_error(name, &message, line);
        error.details_mut().send_id = id;
        self.internal.push_back(error);
        name == COMMUNICATION
    }

    fn try_send(
        &mut self,
        send: &SendOp<C>,
        id: Option<&str>,
        world: &mut World,
    ) -> Result<(), Failure> {
        self.check_room_for_event()?;
        if let Some(store) = send.id_location {
            store(&mut self.data, &self.context, id.into())?;
        }
        if let Some(processor) = send.processor {
            let processor = processor(&mut self.data, &self.context)?;
            if ![SCXML_PROCESSOR, "scxml", "agentml"].contains(&&*processor.to_text()) {
                return Err(Fault::new("<send> has a type that is not supported").into());
            }
        }
        let delay = match send.delay {
            Delay::Fixed(delay) => delay,
            Delay::Computed(expr) => parse_delay(&expr(&mut self.data, &self.context)?.to_text())?,
        };
        let delivery = self.address(send, id)?;
        if delay.is_zero() {
            match delivery {
                Delivery::Own(envelope) if envelope.source == Source::Raise => {
                    self.internal.push_back(envelope)
                }
                delivery => self.deliver(delivery),
            }
        } else {
            let deadline = (self.context.now.saturating_add(delay), world.count());
            let position = self.timers.partition_point(|timer| timer.deadline < deadline);
            self.timers
                .insert(position, Timer { deadline, send_id: id.map(str::to_owned), delivery });
        }
        Ok(())
    }

    fn address(&mut self, send: &SendOp<C>, send_id: Option<&str>) -> Result<Delivery<C>, Failure> {
        let computed;
        let (id, name) = match send.event {
            EventName::Fixed(name) => (name.id, name.text),
            EventName::Computed(expr) => {
                computed = event_name(expr(&mut self.data, &self.context)?)?;
                (C::TABLES.resolve(&computed), &*computed)
            }
        };
        let data =
            send.payload.as_ref().map(|payload| self.evaluate_payload(payload)).transpose()?;
        let target = match &send.target {
            Some(target) => {
                let target = self.evaluate_text(target)?;
                self.find_target(&target)?
            }
            None => Target::Own(Source::Send),
        };
        let send_id = send_id.map(str::to_owned);
        let message = |data, send_id| {
            let origin = Some(self.context.session.to_string());
            let details = Details { data, send_id, origin, ..Details::default() };
            Message { name: name.to_owned(), source: Source::Send, details }
        };
        Ok(match target {
            Target::Parent => Delivery::Parent(message(data, send_id)),
            Target::Child(serial) => Delivery::Child(serial, message(data, send_id)),
            Target::Own(source) => {
                self.check_may_send(id, name, matches!(send.event, EventName::Computed(_)))?;
                let mut envelope =
                    Envelope::internal(Self::as_sent_by_chart(id), name, data, source)
                        .map_err(|error| Failure(VALIDATION, error.to_string()))?;
                if send_id.is_some() {
                    envelope.details_mut().send_id = send_id;
                }
                Delivery::Own(envelope)
            }
        })
    }

    fn check_may_send(&self, id: u16, name: &str, computed: bool) -> Eval<()> {
        match C::TABLES.event(id).role {
            Some(role) if role != MODEL_ROLE => {
                Err(Fault::new(format!("only `{role}` may send `{name}`")))
            }
            _ if computed && name.starts_with("done.invoke") => {
                Err(Fault::new("a computed name cannot stand in for an invocation's result"))
            }
            _ => Ok(()),
        }
    }

    fn find_target(&self, target: &str) -> Result<Target, Failure> {
        let session = target.strip_prefix(SESSION_TARGET);
        let found = match target {
            "#_internal" => Some(Target::Own(Source::Raise)),
            "#_parent" => self.parent.as_ref().map(|_| Target::Parent),
            _ if session == Some(&self.context.session) => Some(Target::Own(Source::Send)),
            _ if self.parent.as_ref().is_some_and(|parent| session == Some(&parent.session)) => {
                Some(Target::Parent)
            }
            _ => match target.strip_prefix("#_") {
                Some(invoke_id) => self.find_child(invoke_id, session).map(Target::Child),
                None => return Err(Fault::new("<send> has a target that is not valid").into()),
            },
        };
        found
            .ok_or_else(|| Failure(COMMUNICATION, "the target of <send> is not running".to_owned()))
    }

    fn deliver(&mut self, delivery: Delivery<C>) {
        match delivery {
            Delivery::Own(envelope) => self.enqueue(Ok(envelope)),
            Delivery::Parent(message) => self.tell_parent(message),
            Delivery::Child(serial, message) => {
                if !self.tell_child(serial, message) {
                    self.enqueue(Ok(Self::error(
                        COMMUNICATION,
                        "the target of a delayed <send> has ended",
                    )));
                }
            }
        }
    }

    pub(super) fn cancel_timers(&mut self, send_id: &str) {
        self.timers.retain(|timer| timer.send_id.as_deref() != Some(send_id));
    }

    /// Delivers this chart's first timer, if it is the one with this deadline.
    pub(super) fn fire_own(&mut self, deadline: Deadline) {
        if self.timers.first().is_some_and(|timer| timer.deadline == deadline) {
            let timer = self.timers.remove(0);
            self.deliver(timer.delivery);
        }
    }
}

fn event_name(value: Value) -> Eval<std::sync::Arc<str>> {
    match value {
        Value::String(name) if !name.is_empty() && !name.contains(char::is_whitespace) => Ok(name),
        _ => Err(Fault::new("`eventexpr` did not give an event name")),
    }
}

fn parse_delay(text: &str) -> Eval<Duration> {
    const UNITS: [(&str, f64); 5] =
        [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];
    let seconds = UNITS.iter().find_map(|(unit, seconds)| {
        Some(text.trim().strip_suffix(unit)?.parse::<f64>().ok()? * seconds)
    });
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or_else(|| {
        Fault::new("`delayexpr` did not give a time such as `500ms`, `1.5s` or `3d`")
    })
}
