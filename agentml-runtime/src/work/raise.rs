//! Internal events, above all errors, and what becomes of errors that nothing takes.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::calls::Purpose;
use super::incidents::{Incident, WITHHELD};
use super::{Actor, Work, Worker, World};
use crate::chart::envelope::{Envelope, EventView, Source, is_error};
use crate::chart::program::Service;
use crate::chart::table::{EventId, EventPurpose, Name, UNNAMED};
use crate::checkpoint::format::Raised;
use crate::error::{Error, error_payload};
use crate::protocol::{EffectId, EffectKind, HostError};
use crate::value::js::{Fault, Value};
use crate::value::mask::{Mask, texts_in};

pub(super) const EXECUTION: &str = "error.execution";
pub(super) const VALIDATION: &str = "error.execution.validation";
pub(super) const BUDGET: &str = "error.budget";
pub(super) const COMMUNICATION: &str = "error.communication";
pub(super) const POLICY: &str = "error.policy";
#[cfg(feature = "trial")]
pub(crate) const ERRORS: [&str; 5] = [EXECUTION, VALIDATION, BUDGET, COMMUNICATION, POLICY];

/// An error event that has yet to be raised.
pub(super) struct Failure {
    pub(super) event: &'static str,
    pub(super) message: String,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { event: EXECUTION, message: fault.message().to_owned() }
    }
}

/// An error event's name and message. One that a chart has sent itself may carry private data.
pub(super) fn raised(event: EventView<'_>) -> Raised {
    let message = match event.source != Source::Platform && event.tables.event(event.id).private {
        true => WITHHELD.to_owned(),
        false => {
            error_payload(event.data().unwrap_or_default().to_json().unwrap_or_default()).message
        }
    };
    Raised { event: event.name().to_owned(), message, is_untaken: false, takers: Vec::new() }
}

impl Work {
    pub(super) fn has_private_data(&self) -> bool {
        self.tables.variables.iter().any(|variable| variable.private)
            || self.tables.events.iter().any(|event| event.private)
    }

    pub(super) fn raise(&mut self, name: Name) {
        self.raise_from(Source::Raise, self.as_sent_by_chart(name.id), name.text, None);
    }

    pub(super) fn raise_from(
        &mut self,
        source: Source,
        id: EventId,
        name: &str,
        data: Option<Value>,
    ) {
        let admitted = Envelope::internal(self.tables, id, name, data, source);
        let envelope = admitted.unwrap_or_else(|error| self.refusal(&error));
        self.internal.push_back(envelope);
    }

    /// A chart has no role, so an event of its own that has one enables nothing but `*`.
    pub(super) fn as_sent_by_chart(&self, id: EventId) -> EventId {
        let event = self.tables.event(id);
        if event.role.is_some() || event.purpose == EventPurpose::Reserved { UNNAMED } else { id }
    }

    #[cold]
    pub(crate) fn raise_fault(&mut self, fault: Fault, line: u32) {
        self.raise_failure(&fault.into(), line);
    }

    pub(super) fn raise_failure(&mut self, failure: &Failure, line: u32) {
        let error = self.located_error(failure, line);
        self.internal.push_back(error);
    }

    pub(super) fn located_error(
        &self,
        Failure { event, message }: &Failure,
        line: u32,
    ) -> Envelope {
        self.error(event, &format!("{}:{line}: {message}", self.tables.file))
    }

    pub(super) fn error(&self, name: &str, message: &str) -> Envelope {
        let (id, data) = (self.tables.resolve(name), Value::object([("message", message.into())]));
        Envelope::internal(self.tables, id, name, Some(data), Source::Platform)
            .expect("error events have no schema")
    }

    /// The event that stands in for one whose payload breaks its schema.
    pub(super) fn refusal(&self, error: &Error) -> Envelope {
        self.error(VALIDATION, &error.to_string())
    }

    /// Reports an event that no transition took, if it is an error.
    pub(crate) fn report_if_error(&mut self, event: EventView<'_>, world: &mut World) {
        // An error that the parent has forwarded is the parent's to take. Reported, it would come round for ever.
        let is_forwarded = event.source == Source::Platform
            && event.details.is_some_and(|details| details.origin.is_some());
        if is_error(event.name()) && !is_forwarded {
            let error = Raised { is_untaken: true, ..raised(event) };
            self.keep_error(event, error.clone(), world);
            self.report(Error::Unhandled { event: error.event, message: error.message }, world);
        }
    }

    /// Passes an error that this chart has not taken to its parent, or else to the driver.
    pub(super) fn report(&mut self, error: Error, world: &mut World) {
        match &mut self.parent {
            Some(parent) => parent.failures.push(error),
            None => {
                if let Error::Unhandled { event, message } = error.clone() {
                    self.note(Incident::Untaken { event, message }, world);
                }
                world.emit(EffectKind::Unhandled(error));
            }
        }
    }
}

/// The values of the variables in all of a conversation's charts.
#[derive(Default)]
pub(super) struct Holdings {
    private: Vec<Json>,
    public: Vec<Json>,
}

impl Holdings {
    /// There are none to tell apart if no running chart has private data.
    pub(super) fn of(root: &mut (dyn Actor + 'static), world: &mut World) -> Option<Self> {
        fn has_private_data(work: &Work) -> bool {
            work.has_private_data() || work.children().any(|child| has_private_data(child.work()))
        }
        has_private_data(root.work()).then(|| {
            let mut holdings = Self::default();
            holdings.add(root, world);
            holdings
        })
    }

    fn add(&mut self, chart: &mut (dyn Actor + 'static), world: &mut World) {
        let worker = chart.worker(world);
        for (id, variable) in (0..).zip(worker.work.tables.variables) {
            let values = if variable.private { &mut self.private } else { &mut self.public };
            values.extend(worker.scope.variable(id).to_json().ok());
        }
        for child in chart.work_mut().children_mut() {
            self.add(&mut **child, world);
        }
    }
}

impl Worker<'_> {
    /// Takes private values out of the error of the call `id`, which is the chart's to log or to show a model.
    /// An argument counts as private unless a variable that is not private holds the same text.
    pub(super) fn mask_host_error(&self, id: EffectId, holdings: &Holdings, error: &mut HostError) {
        let Holdings { private, public } = holdings;
        let public: HashSet<_> = public.iter().flat_map(texts_in).collect();
        let message = error.to_string();
        let arguments =
            if self.work.has_private_data() { self.computed_arguments(id) } else { Vec::new() };
        let mut mask = Mask::new(&message);
        for secret in arguments.iter().flat_map(texts_in).filter(|text| !public.contains(text)) {
            mask.hide_pieces(&secret);
        }
        // The host may know these from an earlier call, by any chart.
        for secret in private.iter().flat_map(texts_in).filter(|text| !public.contains(text)) {
            mask.hide_whole(&secret);
        }
        *error = HostError::with_fate(mask.finish(), error.1);
    }

    /// The arguments of the host call `id`, without those that stand in the document as they are.
    fn computed_arguments(&self, id: EffectId) -> Vec<Json> {
        let calls = self.world.calls();
        let Some((_, call)) = calls.host_calls().find(|(own, _)| *own == id) else {
            return Vec::new();
        };
        let invocation = calls.waiter(id).and_then(|waiter| match waiter.purpose {
            Purpose::Invocation(serial) => self.work.invocation(serial),
            _ => None,
        });
        // The model may be told its own arguments.
        if let Some((.., callee)) = invocation.and_then(|own| self.work.tables.tool_of(own.invoke))
        {
            let args =
                if call.is_element { &call.args["attributes"]["params"] } else { &call.args };
            return callee.private_params.iter().map(|name| args[name].clone()).collect();
        }
        let element = calls.waiter(id).and_then(|waiter| match waiter.purpose {
            Purpose::Element(element, _) => Some(element),
            Purpose::Invocation(_) => match invocation?.invoke.service {
                Service::Extension(element) => Some(element),
                _ => None,
            },
            Purpose::Generation(_) | Purpose::Chat(_) => None,
        });
        match element {
            Some(element) => {
                let pointers = element.holes.iter().map(|(pointer, _)| *pointer);
                let pointers = pointers.chain(["/remembered"]);
                pointers.filter_map(|pointer| call.args.pointer(pointer)).cloned().collect()
            }
            None => {
                call.args.as_object().into_iter().flat_map(|args| args.values().cloned()).collect()
            }
        }
    }

    /// Queues the news that the host's event was refused, if a state has asked for it, and says whether one has.
    pub(super) fn notice_refusal(&mut self, error: &Error) -> bool {
        let is_awaited = matches!(error, Error::InvalidPayload { .. })
            && !self.work.is_done()
            && self.view().awaits(VALIDATION);
        if is_awaited {
            self.work.enqueue(self.work.refusal(error));
        }
        is_awaited
    }
}
