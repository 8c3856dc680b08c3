//! An event that has passed validation, with what is known of where it came from.

use std::any::Any;
use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::table::{AnyEvent, EventId, Tables};
use crate::value::js::Value;
use crate::value::schema::Schema;

/// The role that `rs:from` gives a model.
pub(crate) const MODEL_ROLE: &str = "model";

/// The serial number in a forwarded event, whose invocation is another chart's. Real ones start at 1.
pub(crate) const FORWARDED: u64 = 0;

/// Who put an event in a queue.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Host,
    Model,
    /// `<raise>`, or a `<send>` to the internal queue.
    Raise,
    /// `<send>` in this chart or another.
    Send,
    Platform,
}

/// `E` is the chart's own `Event` while the engine takes it, and is erased while it waits.
pub(crate) struct Envelope<E = AnyEvent> {
    pub(crate) id: EventId,
    pub(crate) source: Source,
    /// `None` for an event that the chart has no variant for.
    pub(crate) event: Option<E>,
    /// Most typed events need none, and so allocate nothing.
    pub(crate) details: Option<Box<Details>>,
}

#[derive(Clone, Default)]
pub(crate) struct Details {
    /// The whole name, where it is longer than the one that the chart knows.
    pub(crate) name: Option<String>,
    /// The payload as it arrived, with the keys that its type has no field for.
    pub(crate) data: Option<Value>,
    pub(crate) send_id: Option<String>,
    /// The session that sent it.
    pub(crate) origin: Option<String>,
    /// The invocation that it came from: its serial number and its id.
    pub(crate) invocation: Option<(u64, String)>,
    /// The role in which the host sent it to a parent chart.
    pub(crate) role: Option<Cow<'static, str>>,
    /// Which of the host's events it is a copy of, among those that children have yet to take.
    pub(crate) receipt: Option<usize>,
    /// The HTTP request that it came in.
    pub(crate) raw: Option<String>,
}

/// An event on its way between two charts, which share no types.
#[derive(Clone)]
pub(crate) struct Parcel {
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) details: Details,
}

/// An envelope of either form, borrowed together with its chart's tables.
#[derive(Clone, Copy)]
pub(crate) struct EventView<'a> {
    pub(crate) tables: &'static Tables,
    pub(crate) id: EventId,
    pub(crate) source: Source,
    pub(crate) event: Option<&'a dyn Any>,
    pub(crate) details: Option<&'a Details>,
}

impl Envelope {
    pub(crate) fn view(&self, tables: &'static Tables) -> EventView<'_> {
        let event = self.event.as_deref().map(|event| event as &dyn Any);
        EventView {
            tables,
            id: self.id,
            source: self.source,
            event,
            details: self.details.as_deref(),
        }
    }

    pub(crate) fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    /// Gives the event back its type, which must be that of the chart that admitted it.
    pub(crate) fn downcast<E: Any>(self) -> Envelope<E> {
        let Self { id, source, event, details } = self;
        Envelope { id, source, event: event.map(downcast), details }
    }
}

impl<E: Any + Send + Sync> Envelope<E> {
    pub(crate) fn erase(self) -> Envelope {
        let Self { id, source, event, details } = self;
        Envelope { id, source, event: event.map(|event| Box::new(event) as AnyEvent), details }
    }
}

/// Gives an event back the type that its chart erased.
pub(crate) fn downcast<E: Any>(event: AnyEvent) -> E {
    *event.downcast().expect("an event stays with the chart that decoded it")
}

impl<'a> EventView<'a> {
    #[inline]
    pub(crate) fn name(self) -> &'a str {
        let whole = self.details.and_then(|details| details.name.as_deref());
        whole.unwrap_or(self.tables.event(self.id).name)
    }

    pub(crate) fn sender(self) -> &'static str {
        match self.source {
            Source::Host => self.tables.event(self.id).role.unwrap_or("host"),
            Source::Model => MODEL_ROLE,
            Source::Raise | Source::Send => "chart",
            Source::Platform => "platform",
        }
    }

    /// The serial number and the id of the chart's own invocation that the event came from.
    pub(crate) fn invocation(self) -> Option<(u64, &'a str)> {
        let (serial, id) = self.details?.invocation.as_ref()?;
        (*serial != FORWARDED).then_some((*serial, id))
    }

    /// The payload as a dynamic value, if there is one.
    pub(crate) fn data(self) -> Option<Value> {
        if let Some(data) = self.details.and_then(|details| details.data.clone()) {
            return Some(data);
        }
        // An untyped payload is always kept above; its absence here is not `null`.
        if self.tables.event(self.id).schemas.is_empty() {
            return None;
        }
        Some(Value::from(&self.tables.code.payload(self.event?)?))
    }

    pub(crate) fn fits(self, schema: &Schema) -> bool {
        self.data().unwrap_or_default().to_json().is_ok_and(|json| schema.accepts(&json))
    }

    /// The event with its payload as the variant for `schema`, where it could be one of several.
    pub(crate) fn retyped(self, schema: &Schema) -> Option<AnyEvent> {
        let alternative = alternative(self.tables.event(self.id).schemas, schema)?;
        let data = self.data()?.to_json().ok()?;
        self.tables.code.decode(self.id, alternative, self.name(), data).ok()?
    }

    /// A copy for another chart, or for a checkpoint.
    pub(crate) fn to_parcel(self) -> Parcel {
        let details = self.details.cloned().unwrap_or_default();
        let role = details.role.clone().or(self.tables.event(self.id).role.map(Cow::from));
        let details = Details { data: self.data(), role, ..details };
        Parcel { name: self.name().to_owned(), source: self.source, details }
    }
}

/// The position of `wanted` among an event's schemas.
pub(super) fn alternative(schemas: &[&'static Schema], wanted: &Schema) -> Option<usize> {
    schemas.iter().position(|schema| std::ptr::eq(*schema, wanted))
}

pub(crate) fn is_error(name: &str) -> bool {
    name == "error" || name.starts_with("error.")
}
