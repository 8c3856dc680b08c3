//! Events that wait: in a queue, on a timer, or on their way to the parent.

use super::{Refusal, unsaveable};
use crate::chart::Chart;
use crate::chart::envelope::{Details, Envelope, Message};
use crate::chart::set::Set;
use crate::chart::table::EventId;
use crate::checkpoint::format::{self, Notice, Recipient, Taker};
use crate::checkpoint::values::{read_one, write_one};
use crate::engine::send::{Delivery, Timer};
use crate::engine::{Engine, Queued};
use crate::error::Error;
use crate::protocol::{EffectId, EffectKind};

fn save_message(message: Message) -> Result<format::Event, Error> {
    let Message {
        name,
        source,
        details: Details { data, send_id, origin, invocation, role, raw, .. },
    } = message;
    let data = data.iter().map(write_one).collect::<Result<_, _>>();
    let data = data.map_err(|reason| unsaveable(format!("the data of `{name}`"))(reason))?;
    Ok(format::Event {
        name,
        source,
        data,
        send_id,
        origin,
        invocation,
        role,
        raw,
        taker: Taker::None,
    })
}

fn restore_message(saved: format::Event) -> Result<Message, Refusal> {
    let format::Event { name, source, data, send_id, origin, invocation, role, raw, .. } = saved;
    let data = data.first().map(read_one).transpose()?;
    Ok(Message {
        name,
        source,
        details: Details { name: None, data, send_id, origin, invocation, role, raw },
    })
}

impl<C: Chart> Engine<C> {
    pub(super) fn taker(&self, event: EventId) -> Taker {
        let takers = C::TABLES.transitions.iter().filter(|transition| {
            transition
                .descriptors
                .iter()
                .any(|it| it.text != "*" && (it.first..it.end).contains(&event))
        });
        match takers.map(|transition| self.context.active.contains(transition.source)).max() {
            Some(true) => Taker::Active,
            Some(false) => Taker::Inactive,
            None => Taker::None,
        }
    }

    pub(super) fn check_taker(
        &self,
        name: &str,
        event: EventId,
        before: Taker,
    ) -> Result<(), Refusal> {
        match self.taker(event) < before {
            true => Err(format!("`{name}` is on its way, and nothing takes it any more")),
            false => Ok(()),
        }
    }

    pub(super) fn save_event(&self, envelope: &Envelope<C>) -> Result<format::Event, Error> {
        Ok(format::Event { taker: self.taker(envelope.id), ..save_message(envelope.to_message())? })
    }

    pub(super) fn restore_event(&self, saved: format::Event) -> Result<Envelope<C>, Refusal> {
        let taker = saved.taker;
        let envelope =
            Envelope::message(restore_message(saved)?).map_err(|error| error.to_string())?;
        self.check_taker(envelope.name(), envelope.id, taker).map(|()| envelope)
    }

    pub(super) fn save_external(&self) -> Result<Vec<format::Queued>, Error> {
        let save = |queued: &Queued<C>| match queued {
            Queued::Event(envelope) => self.save_event(envelope).map(format::Queued::Event),
            Queued::Outcome(effect, outcome) => {
                Ok(format::Queued::Outcome(effect.0, (&**outcome).into()))
            }
        };
        self.external.iter().map(save).collect()
    }

    pub(super) fn restore_external(&mut self, saved: Vec<format::Queued>) -> Result<(), Refusal> {
        for queued in saved {
            let queued = match queued {
                format::Queued::Event(event) => Queued::Event(self.restore_event(event)?),
                format::Queued::Outcome(effect, outcome) => {
                    Queued::Outcome(EffectId(effect), Box::new(outcome.into()))
                }
            };
            self.external.push_back(queued);
        }
        Ok(())
    }

    pub(super) fn save_timers(&self) -> Result<Vec<format::Timer>, Error> {
        let save = |Timer { deadline: (due, order), send_id, delivery }: &Timer<C>| {
            let (to, event) = match delivery {
                Delivery::Own(envelope) => (Recipient::Own, self.save_event(envelope)?),
                Delivery::Parent(message) => (Recipient::Parent, save_message(message.clone())?),
                Delivery::Child(serial, message) => {
                    (Recipient::Child(*serial), save_message(message.clone())?)
                }
            };
            Ok(format::Timer { due: *due, order: *order, event, send_id: send_id.clone(), to })
        };
        self.timers.iter().map(save).collect()
    }

    pub(super) fn restore_timers(&mut self, saved: Vec<format::Timer>) -> Result<(), Refusal> {
        for format::Timer { due, order, event, send_id, to } in saved {
            let delivery = match to {
                Recipient::Own => Delivery::Own(self.restore_event(event)?),
                Recipient::Parent => Delivery::Parent(restore_message(event)?),
                Recipient::Child(serial) => Delivery::Child(serial, restore_message(event)?),
            };
            self.timers.push(Timer { deadline: (due, order), send_id, delivery });
        }
        Ok(())
    }

    pub(super) fn save_link(&self) -> Result<(Vec<format::Event>, Vec<Notice>), Error> {
        let Some(parent) = &self.parent else { return Ok(Default::default()) };
        let outbox = parent.outbox.iter().cloned().map(save_message).collect::<Result<_, _>>()?;
        Ok((outbox, parent.failures.iter().map(Notice::of).collect()))
    }

    pub(super) fn restore_link(
        &mut self,
        outbox: Vec<format::Event>,
        failures: Vec<Notice>,
    ) -> Result<(), Refusal> {
        let Some(parent) = &mut self.parent else { return Ok(()) };
        parent.outbox = outbox.into_iter().map(restore_message).collect::<Result<_, _>>()?;
        for failure in failures {
            if let EffectKind::Unhandled(error) = failure.into() {
                parent.failures.push(error);
            }
        }
        Ok(())
    }
}
