//! `<send>`, `<cancel>` and the timers between them.

use std::sync::Arc;
use std::time::Duration;

use super::queue::Queued;
use super::raise::{COMMUNICATION, Failure, VALIDATION};
use super::{Work, Worker};
use crate::chart::context::{SCXML_PROCESSOR, SESSION_TARGET};
use crate::chart::envelope::{Details, Envelope, MODEL_ROLE, Parcel, Source};
use crate::chart::program::{Delay, EventName, SendOp};
use crate::chart::table::{EventId, EventPurpose};
use crate::value::js::{Eval, Fault, Value};

/// When a timer is due, and then the order in which timers were set.
pub(super) type Deadline = (Duration, u64);

pub(super) struct Timer {
    pub(super) deadline: Deadline,
    pub(super) send_id: Option<String>,
    pub(super) delivery: Delivery,
}

pub(super) enum Delivery {
    Own(Envelope),
    Parent(Parcel),
    /// To the invocation with this serial number.
    Child(u64, Parcel),
    /// No event, but the end of a wait of the invocation or the approval with this serial number.
    Alarm(u64),
}

enum Target {
    Own(Source),
    Parent,
    Child(u64),
}

impl Worker<'_> {
    /// Carries out a `<send>`, and says whether its block goes on.
    pub(super) fn send(&mut self, send: &SendOp, line: u32) -> bool {
        let generated = || format!("send.{}", self.world.count());
        let id = send.id.map(str::to_owned).or(send.id_location.is_some().then(generated));
        let Err(failure) = self.try_send(send, id.as_deref()) else {
            return true;
        };
        let mut error = self.work.located_error(&failure, line);
        error.details_mut().send_id = id;
        self.work.internal.push_back(error);
        failure.event == COMMUNICATION
    }

    fn try_send(&mut self, send: &SendOp, id: Option<&str>) -> Result<(), Failure> {
        self.work.check_room_for_event()?;
        if let Some(store) = send.id_location {
            self.scope.store(store, id.into())?;
        }
        if let Some(processor) = send.processor {
            let processor = self.scope.value(processor)?;
            if ![SCXML_PROCESSOR, "scxml", "agentml"].contains(&&*processor.to_text()) {
                return Err(Fault::new("<send> has a type that is not supported").into());
            }
        }
        let delay = match send.delay {
            Delay::Fixed(delay) => delay,
            Delay::Computed(expr) => parse_delay(&self.scope.value(expr)?.to_text())?,
        };
        let delivery = self.address(send, id)?;
        if delay.is_zero() {
            match delivery {
                Delivery::Own(envelope) if envelope.source == Source::Raise => {
                    self.work.internal.push_back(envelope)
                }
                delivery => self.work.deliver(delivery),
            }
        } else {
            self.set_timer(delay, id.map(str::to_owned), delivery);
        }
        Ok(())
    }

    fn set_timer(&mut self, delay: Duration, send_id: Option<String>, delivery: Delivery) {
        let deadline = (self.scope.system().now.saturating_add(delay), self.world.count());
        self.work.add_timer(Timer { deadline, send_id, delivery });
    }

    pub(super) fn set_alarm(&mut self, serial: u64, delay: Duration) {
        self.set_timer(delay, None, Delivery::Alarm(serial));
    }

    fn address(&mut self, send: &SendOp, send_id: Option<&str>) -> Result<Delivery, Failure> {
        let tables = self.work.tables;
        let computed;
        let (id, name) = match send.event {
            EventName::Fixed(name) => (name.id, name.text),
            EventName::Computed(expr) => {
                computed = event_name(self.scope.value(expr)?)?;
                (tables.resolve(&computed), &*computed)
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
        let parcel = |data, send_id| {
            let origin = Some(self.scope.system().session.to_string());
            let details = Details { data, send_id, origin, ..Details::default() };
            Parcel { name: name.to_owned(), source: Source::Send, details }
        };
        Ok(match target {
            Target::Parent => Delivery::Parent(parcel(data, send_id)),
            Target::Child(serial) => Delivery::Child(serial, parcel(data, send_id)),
            Target::Own(source) => {
                self.check_may_send(id, name, matches!(send.event, EventName::Computed(_)))?;
                let id = self.work.as_sent_by_chart(id);
                let mut envelope = Envelope::internal(tables, id, name, data, source)
                    .map_err(|error| Failure { event: VALIDATION, message: error.to_string() })?;
                if send_id.is_some() {
                    envelope.details_mut().send_id = send_id;
                }
                Delivery::Own(envelope)
            }
        })
    }

    fn check_may_send(&self, id: EventId, name: &str, computed: bool) -> Eval<()> {
        match self.work.tables.event(id).role {
            _ if self.work.tables.event(id).purpose == EventPurpose::Reserved => {
                Err(Fault::new(format!("only the machine may send `{name}`")))
            }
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
        let (session, parent) = (target.strip_prefix(SESSION_TARGET), self.work.parent.as_ref());
        let found = match target {
            "#_internal" => Some(Target::Own(Source::Raise)),
            "#_parent" => parent.map(|_| Target::Parent),
            _ if session == Some(&self.scope.system().session) => Some(Target::Own(Source::Send)),
            _ if parent.is_some_and(|parent| session == Some(&parent.session)) => {
                Some(Target::Parent)
            }
            _ => match target.strip_prefix("#_") {
                Some(invoke_id) => self.work.find_child(invoke_id, session).map(Target::Child),
                None => return Err(Fault::new("<send> has a target that is not valid").into()),
            },
        };
        found.ok_or_else(|| Failure {
            event: COMMUNICATION,
            message: "the target of <send> is not running".to_owned(),
        })
    }
}

impl Work {
    fn deliver(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::Own(envelope) => self.enqueue(envelope),
            Delivery::Alarm(serial) => self.external.push_back(Queued::Alarm(serial)),
            Delivery::Parent(parcel) => {
                if let Some(parent) = &mut self.parent {
                    parent.outbox.push(parcel);
                }
            }
            Delivery::Child(serial, parcel) => {
                if !self.tell_child(serial, parcel) {
                    self.enqueue(
                        self.error(COMMUNICATION, "the target of a delayed <send> has ended"),
                    );
                }
            }
        }
    }

    /// Whether an event came over HTTP, and would pass for that of a timer which is set.
    #[cfg(feature = "session")]
    pub(crate) fn is_posted_timer_event(&self, event: &Envelope) -> bool {
        let is_alike = |timer: &Timer| {
            let Delivery::Own(own) = &timer.delivery else { return false };
            let [own_name, name] = [own, event].map(|event| event.view(self.tables).name());
            own_name == name || (own.id != crate::chart::table::UNNAMED && own.id == event.id)
        };
        event.details.as_ref().is_some_and(|details| details.raw.is_some())
            && self.timers.iter().any(is_alike)
    }

    pub(super) fn add_timer(&mut self, timer: Timer) {
        let position = self.timers.partition_point(|own| own.deadline < timer.deadline);
        self.timers.insert(position, timer);
    }

    pub(super) fn has_alarm(&self, serial: u64) -> bool {
        self.timers
            .iter()
            .any(|timer| matches!(timer.delivery, Delivery::Alarm(own) if own == serial))
            || self
                .external
                .iter()
                .any(|queued| matches!(queued, Queued::Alarm(own) if *own == serial))
    }

    pub(super) fn cancel_alarm(&mut self, serial: u64) {
        if self.has_alarm(serial) {
            self.timers
                .retain(|timer| !matches!(timer.delivery, Delivery::Alarm(own) if own == serial));
            self.external.retain(|queued| !matches!(queued, Queued::Alarm(own) if *own == serial));
        }
    }

    pub(super) fn cancel_timers(&mut self, send_id: &str) {
        self.timers.retain(|timer| timer.send_id.as_deref() != Some(send_id));
    }

    #[cfg(feature = "session")]
    pub(super) fn postpone_timers(&mut self, by: Duration) {
        for Timer { deadline: (due, _), .. } in self.timers.iter_mut() {
            *due = due.saturating_add(by);
        }
        for child in self.children_mut() {
            child.work_mut().postpone_timers(by);
        }
    }

    /// The deadline of the first timer, here or in a child.
    pub(super) fn next_deadline(&self) -> Option<Deadline> {
        let own = self.timers.first().map(|timer| timer.deadline);
        self.children().filter_map(|child| child.work().next_deadline()).chain(own).min()
    }

    /// Delivers the timer with this deadline, which is the first one here or in a child.
    pub(super) fn fire(&mut self, deadline: Deadline) {
        if self.timers.first().is_some_and(|timer| timer.deadline == deadline) {
            let timer = self.timers.remove(0);
            self.deliver(timer.delivery);
        }
        for child in self.children_mut() {
            child.work_mut().fire(deadline);
        }
    }
}

fn event_name(value: Value) -> Eval<Arc<str>> {
    match value {
        Value::String(name) if !name.is_empty() && !name.contains(char::is_whitespace) => Ok(name),
        _ => Err(Fault::new("`eventexpr` did not give an event name")),
    }
}

fn parse_delay(text: &str) -> Eval<Duration> {
    read_delay(text).ok_or_else(|| {
        Fault::new("`delayexpr` did not give a time such as `500ms`, `1.5s` or `3d`")
    })
}

/// Reads a time such as `500ms`, `1.5s` or `3d`.
#[cfg_attr(not(feature = "trial"), expect(unreachable_pub))]
pub fn read_delay(text: &str) -> Option<Duration> {
    const UNITS: [(&str, f64); 5] =
        [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];
    let seconds = UNITS.iter().find_map(|(unit, seconds)| {
        Some(text.trim().strip_suffix(unit)?.parse::<f64>().ok()? * seconds)
    });
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
}
