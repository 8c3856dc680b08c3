//! Events that wait: in a queue, on a timer, or on their way to the parent.

use super::{Misfit, unsaveable};
use crate::chart::envelope::{Details, Envelope, EventView, Parcel};
use crate::chart::table::EventId;
use crate::checkpoint::format::{self, Notice, Recipient, Taker};
use crate::checkpoint::outcome::SavedOutcome;
use crate::checkpoint::values::{read_one, write_one};
use crate::error::Error;
use crate::protocol::{EffectId, EffectKind};
use crate::work::queue::Queued;
use crate::work::send::{Delivery, Timer};
use crate::work::{View, Worker};

fn save_parcel(parcel: Parcel) -> Result<format::Event, Error> {
    let Parcel {
        name,
        source,
        details: Details { data, send_id, origin, invocation, role, receipt, raw, .. },
    } = parcel;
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
        receipt,
        raw,
        taker: Taker::None,
    })
}

fn restore_parcel(saved: format::Event) -> Result<Parcel, Misfit> {
    let format::Event {
        name, source, data, send_id, origin, invocation, role, receipt, raw, ..
    } = saved;
    let data = data.first().map(read_one).transpose()?;
    Ok(Parcel {
        name,
        source,
        details: Details { name: None, data, send_id, origin, invocation, role, receipt, raw },
    })
}

/// The current event has been taken already, so it does not matter what takes it after an edit.
pub(super) fn save_current_event(event: EventView<'_>) -> Result<format::Event, Error> {
    save_parcel(event.to_parcel())
}

impl View<'_> {
    pub(super) fn taker(self, event: EventId) -> Taker {
        let takers = self.work.tables.transitions().filter(|transition| transition.names(event));
        match takers.map(|transition| self.scope.is_active(transition.source)).max() {
            Some(true) => Taker::Active,
            Some(false) => Taker::Inactive,
            None => Taker::None,
        }
    }

    /// Refuses an edit after which a waiting event is less likely to be taken than it was `before`.
    pub(super) fn check_taker(
        self,
        name: &str,
        event: EventId,
        before: Taker,
    ) -> Result<(), Misfit> {
        match self.taker(event) < before {
            true => Err(format!("`{name}` is on its way, and nothing takes it any more")),
            false => Ok(()),
        }
    }

    fn save_event(self, envelope: &Envelope) -> Result<format::Event, Error> {
        let saved = save_parcel(envelope.view(self.work.tables).to_parcel())?;
        Ok(format::Event { taker: self.taker(envelope.id), ..saved })
    }

    pub(super) fn restore_event(self, saved: format::Event) -> Result<Envelope, Misfit> {
        let (tables, taker) = (self.work.tables, saved.taker);
        let envelope = Envelope::from_parcel(tables, restore_parcel(saved)?);
        let envelope = envelope.map_err(|error| error.to_string())?;
        self.check_taker(envelope.view(tables).name(), envelope.id, taker)?;
        Ok(envelope)
    }

    pub(super) fn save_internal(self) -> Result<Vec<format::Event>, Error> {
        self.work.internal.iter().map(|envelope| self.save_event(envelope)).collect()
    }

    pub(super) fn save_external(self) -> Result<Vec<format::Queued>, Error> {
        let save = |queued: &Queued| match queued {
            Queued::Event(envelope) => self.save_event(envelope).map(format::Queued::Event),
            Queued::Alarm(serial) => Ok(format::Queued::Alarm(*serial)),
            Queued::Outcome(effect, outcome) => {
                let saved = SavedOutcome::from(&**outcome);
                match saved.why_oversized() {
                    Some(reason) => Err(unsaveable("a call's result")(reason.to_owned())),
                    None => Ok(format::Queued::Outcome(effect.0, saved)),
                }
            }
        };
        self.work.external.iter().map(save).collect()
    }

    pub(super) fn save_timers(self) -> Result<Vec<format::Timer>, Error> {
        let save = |Timer { deadline: (due, order), send_id, delivery }: &Timer| {
            let (to, event) = match delivery {
                Delivery::Alarm(_) => return Ok(None),
                Delivery::Own(envelope) => (Recipient::Own, self.save_event(envelope)?),
                Delivery::Parent(parcel) => (Recipient::Parent, save_parcel(parcel.clone())?),
                Delivery::Child(serial, parcel) => {
                    (Recipient::Child(*serial), save_parcel(parcel.clone())?)
                }
            };
            Ok(Some(format::Timer {
                due: *due,
                order: *order,
                event,
                send_id: send_id.clone(),
                to,
            }))
        };
        self.work.timers.iter().map(save).filter_map(Result::transpose).collect()
    }

    pub(super) fn save_alarms(self) -> Vec<format::Alarm> {
        let save = |timer: &Timer| match *timer {
            Timer { deadline: (due, order), delivery: Delivery::Alarm(serial), .. } => {
                Some(format::Alarm { due, order, serial })
            }
            _ => None,
        };
        self.work.timers.iter().filter_map(save).collect()
    }

    pub(super) fn save_link(self) -> Result<(Vec<format::Event>, Vec<Notice>), Error> {
        let Some(parent) = &self.work.parent else { return Ok(Default::default()) };
        let outbox = parent.outbox.iter().cloned().map(save_parcel).collect::<Result<_, _>>()?;
        Ok((outbox, parent.failures.iter().map(Notice::of).collect()))
    }
}

impl Worker<'_> {
    pub(super) fn restore_queues(
        &mut self,
        internal: Vec<format::Event>,
        external: Vec<format::Queued>,
    ) -> Result<(), Misfit> {
        for event in internal {
            let envelope = self.view().restore_event(event)?;
            self.work.internal.push_back(envelope);
        }
        for queued in external {
            let queued = match queued {
                format::Queued::Event(event) => Queued::Event(self.view().restore_event(event)?),
                format::Queued::Alarm(serial) => Queued::Alarm(serial),
                format::Queued::Outcome(effect, outcome) => {
                    Queued::Outcome(EffectId(effect), Box::new(outcome.into()))
                }
            };
            self.work.external.push_back(queued);
        }
        Ok(())
    }

    pub(super) fn restore_timers(&mut self, saved: Vec<format::Timer>) -> Result<(), Misfit> {
        for format::Timer { due, order, event, send_id, to } in saved {
            let delivery = match to {
                Recipient::Own => Delivery::Own(self.view().restore_event(event)?),
                Recipient::Parent => Delivery::Parent(restore_parcel(event)?),
                Recipient::Child(serial) => Delivery::Child(serial, restore_parcel(event)?),
            };
            self.work.timers.push(Timer { deadline: (due, order), send_id, delivery });
        }
        Ok(())
    }

    pub(super) fn restore_alarms(&mut self, saved: Vec<format::Alarm>) {
        for format::Alarm { due, order, serial } in saved {
            self.work.add_timer(Timer {
                deadline: (due, order),
                send_id: None,
                delivery: Delivery::Alarm(serial),
            });
        }
    }

    pub(super) fn restore_link(
        &mut self,
        outbox: Vec<format::Event>,
        failures: Vec<Notice>,
    ) -> Result<(), Misfit> {
        let Some(parent) = &mut self.work.parent else { return Ok(()) };
        parent.outbox = outbox.into_iter().map(restore_parcel).collect::<Result<_, _>>()?;
        for failure in failures {
            if let EffectKind::Unhandled(error) = failure.into() {
                parent.failures.push(error);
            }
        }
        Ok(())
    }
}
