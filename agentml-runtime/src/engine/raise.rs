//! Internal events, above all errors, and what becomes of errors that nothing takes.

use super::{Engine, Queued, Status, World};
use crate::chart::Chart;
use crate::chart::envelope::{Envelope, Message, Source, is_error};
use crate::chart::table::{EventId, Name, UNNAMED};
use crate::error::{Error, error_payload};
use crate::protocol::EffectKind;
use crate::value::js::{Fault, Value};

pub(super) const EXECUTION: &str = "error.execution";
pub(super) const VALIDATION: &str = "error.execution.validation";
pub(super) const BUDGET: &str = "error.budget";
pub(super) const COMMUNICATION: &str = "error.communication";

pub(super) fn error_data(message: &str) -> Value {
    Value::object([("message", message.into())])
}

impl<C: Chart> Engine<C> {
    pub(super) fn raise(&mut self, name: Name) {
        let envelope =
            Envelope::internal(Self::as_sent_by_chart(name.id), name.text, None, Source::Raise);
        self.internal.push_back(envelope.unwrap_or_else(|error| Self::refusal(&error)));
    }

    /// A chart has no role, so an event of its own that has one enables nothing but `*`.
    pub(super) fn as_sent_by_chart(id: EventId) -> EventId {
        if C::TABLES.event(id).role.is_some() { UNNAMED } else { id }
    }

    pub(super) fn raise_platform(&mut self, id: EventId, name: &str, data: Option<Value>) {
        let envelope = Envelope::internal(id, name, data, Source::Platform);
        self.internal.push_back(envelope.unwrap_or_else(|error| Self::refusal(&error)));
    }

    #[cold]
    pub(super) fn raise_fault(&mut self, fault: &Fault, line: u32) {
        self.internal.push_back(Self::located_error(EXECUTION, fault.message(), line));
    }

    pub(super) fn located_error(name: &str, message: &str, line: u32) -> Envelope<C> {
        Self::error(name, &format!("{}:{line}: {message}", C::TABLES.file))
    }

    pub(super) fn error(name: &str, message: &str) -> Envelope<C> {
        Envelope::internal(
            C::TABLES.resolve(name),
            name,
            Some(error_data(message)),
            Source::Platform,
        )
        .expect("error events have no schema")
    }

    /// The event that stands in for one whose payload breaks its schema.
    pub(super) fn refusal(error: &Error) -> Envelope<C> {
        Self::error(VALIDATION, &error.to_string())
    }

    pub(super) fn enqueue(&mut self, envelope: Result<Envelope<C>, Error>) {
        if !self.is_done() {
            self.external
                .push_back(Queued::Event(envelope.unwrap_or_else(|error| Self::refusal(&error))));
        }
    }

    pub(super) fn enqueue_message(&mut self, message: Message) {
        self.enqueue(Envelope::message(message));
    }

    /// Whether an active state has a transition on exactly this name.
    pub(super) fn awaits(&self, name: &str) -> bool {
        self.active_transitions()
            .flat_map(|transition| transition.events())
            .any(|text| text == name)
    }

    /// Tells a state that asked to know that the host's event was refused.
    #[cold]
    pub(crate) fn notice_refusal(&mut self, error: &Error, world: &mut World) -> Result<(), Error> {
        if matches!(error, Error::InvalidPayload { .. })
            && self.status != Status::Done
            && self.awaits(VALIDATION)
        {
            self.enqueue(Err(error.clone()));
            self.drain(world)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn report_if_error(&mut self, world: &mut World) {
        // Neither the host nor a model can send an error.
        if let Some(envelope) =
            self.context.event.take_if(|it| !matches!(it.source, Source::Host | Source::Model))
        {
            self.report_if_left_over(&envelope, world);
            self.context.event = Some(envelope);
        }
    }

    pub(super) fn report_if_left_over(&mut self, envelope: &Envelope<C>, world: &mut World) {
        if !is_error(envelope.name()) {
            return;
        }
        let data = envelope.data().unwrap_or_default().to_json().unwrap_or_default();
        let error = Error::Unhandled {
            event: envelope.name().to_owned(),
            message: error_payload(data).message,
        };
        match &mut self.parent {
            Some(parent) => parent.failures.push(error),
            None => drop(world.emit(EffectKind::Unhandled(error))),
        }
    }
}
