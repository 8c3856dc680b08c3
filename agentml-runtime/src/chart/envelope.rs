//! An event that has passed validation, with what is known of where it came from.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::Chart;
use super::table::{EventId, UNNAMED};
use crate::error::Error;
use crate::value::js::Value;
use crate::value::payload;
use crate::value::schema::Schema;

/// The role that `rs:from` gives a model.
pub(crate) const MODEL_ROLE: &str = "model";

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

pub(crate) struct Envelope<C: Chart> {
    pub(crate) id: EventId,
    pub(crate) source: Source,
    /// `None` for an event that the chart has no variant for.
    pub(crate) event: Option<C::Event>,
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
    /// The HTTP request that it came in.
    pub(crate) raw: Option<String>,
}

/// An event on its way between two charts, which share no types.
#[derive(Clone)]
pub(crate) struct Message {
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) details: Details,
}

impl<C: Chart> Envelope<C> {
    /// Admits a typed event from the host.
    #[inline]
    pub(crate) fn typed(event: C::Event) -> Result<Self, Error> {
        if C::is_proved(&event) {
            return Ok(Self {
                id: C::event_id(&event),
                source: Source::Host,
                event: Some(event),
                details: None,
            });
        }
        Self::unproved(event)
    }

    fn unproved(event: C::Event) -> Result<Self, Error> {
        let (name, data) = C::encode(&event);
        let data = data.transpose().map_err(|error| invalid(name, error.to_string()))?;
        Self::json(name, data)
    }

    /// Admits an event from the host by name.
    pub(crate) fn json(name: &str, data: Option<Json>) -> Result<Self, Error> {
        if name.starts_with("done.") || is_error(name) {
            data.into_iter().for_each(payload::dismantle);
            return Err(Error::ReservedEvent { event: name.to_owned() });
        }
        let id = C::TABLES.resolve(name);
        let schemas = C::TABLES.event(id).schemas;
        Self::validated(id, name, data, Source::Host, schemas)
            .map_err(|reason| invalid(name, reason))
    }

    /// Admits an event that a document or the platform made.
    pub(crate) fn internal(
        id: EventId,
        name: &str,
        data: Option<Value>,
        source: Source,
    ) -> Result<Self, Error> {
        let json = data.as_ref().map(Value::to_json).transpose();
        let json = json.map_err(|fault| invalid(name, fault.message().to_owned()))?;
        let mut envelope = Self::validated(id, name, json, source, C::TABLES.event(id).schemas)
            .map_err(|reason| invalid(name, reason))?;
        if data.is_some() {
            envelope.details_mut().data = data;
        }
        Ok(envelope)
    }

    /// Admits an event from another chart. In the wrong role it enables nothing but `*`.
    pub(crate) fn message(message: Message) -> Result<Self, Error> {
        let Message { name, source, details } = message;
        let id = C::TABLES.resolve(&name);
        let allowed = C::TABLES.event(id).role.is_none_or(|role| match source {
            Source::Host => details.role.as_ref().is_none_or(|sent_as| sent_as == role),
            Source::Model => role == MODEL_ROLE,
            _ => false,
        });
        let id = if allowed { id } else { UNNAMED };
        let mut envelope = Self::internal(id, &name, details.data.clone(), source)?;
        let own = envelope.details_mut();
        *own = Details { name: own.name.take(), data: own.data.take(), ..details };
        Ok(envelope)
    }

    /// Checks `data` against `schemas`, of which it must fit one, and gives the event its type.
    pub(crate) fn validated(
        id: EventId,
        name: &str,
        mut data: Option<Json>,
        source: Source,
        schemas: &[&'static Schema],
    ) -> Result<Self, String> {
        let info = C::TABLES.event(id);
        let fitting = |json: &Json| schemas.iter().find(|schema| schema.accepts(json));
        // With no payload at all, an object that requires nothing is what was meant.
        if data.as_ref().is_none_or(Json::is_null) && fitting(&Json::Null).is_none() {
            data = Some(Json::Object(Default::default()))
                .filter(|empty| fitting(empty).is_some())
                .or(data);
        }
        if let Some(data) = &mut data {
            payload::normalize(data)?;
        }
        let keeps_data = info.dynamic || info.schemas.is_empty();
        let kept = data.as_ref().filter(|_| keeps_data).map(Value::from);
        let data = data.unwrap_or_default();

        let schema = fitting(&data);
        if schema.is_none() && !schemas.is_empty() {
            let explain = |schema: &&Schema| match source {
                Source::Host | Source::Model if !info.private => schema.explain(&data),
                _ => schema.explain_masked(&data),
            };
            let reasons = schemas.iter().map(explain);
            return Err(reasons.reduce(|all, it| all + "; or else " + &it).unwrap_or_default());
        }
        let alternative = schema.and_then(|schema| alternative(info.schemas, schema)).unwrap_or(0);
        let event = C::decode(id, alternative, name, data).map_err(|error| error.to_string())?;

        let name = (name != info.name).then(|| name.to_owned());
        let details = (name.is_some() || kept.is_some())
            .then(|| Box::new(Details { name, data: kept, ..Details::default() }));
        Ok(Self { id, source, event, details })
    }

    pub(crate) fn name(&self) -> &str {
        let whole = self.details.as_ref().and_then(|details| details.name.as_deref());
        whole.unwrap_or(C::TABLES.event(self.id).name)
    }

    pub(crate) fn sender(&self) -> &'static str {
        match self.source {
            Source::Host => C::TABLES.event(self.id).role.unwrap_or("host"),
            Source::Model => MODEL_ROLE,
            Source::Raise | Source::Send => "chart",
            Source::Platform => "platform",
        }
    }

    /// The payload as a dynamic value, if there is one.
    pub(crate) fn data(&self) -> Option<Value> {
        if let Some(data) = self.details.as_ref().and_then(|details| details.data.clone()) {
            return Some(data);
        }
        // An untyped payload is always kept above; its absence here is not `null`.
        if C::TABLES.event(self.id).schemas.is_empty() {
            return None;
        }
        Some(Value::from(&C::encode(self.event.as_ref()?).1?.ok()?))
    }

    pub(crate) fn fits(&self, schema: &Schema) -> bool {
        self.data().unwrap_or_default().to_json().is_ok_and(|json| schema.accepts(&json))
    }

    /// Makes the typed payload the variant for `schema`, where it could be one of several.
    pub(crate) fn retype(&mut self, schema: &Schema) {
        let retyped =
            alternative(C::TABLES.event(self.id).schemas, schema).and_then(|alternative| {
                C::decode(self.id, alternative, self.name(), self.data()?.to_json().ok()?).ok()?
            });
        if retyped.is_some() {
            self.event = retyped;
        }
    }

    pub(crate) fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    /// A copy for `autoforward`.
    pub(crate) fn to_message(&self) -> Message {
        let details = self.details.as_deref().cloned().unwrap_or_default();
        let role = details.role.clone().or(C::TABLES.event(self.id).role.map(Cow::from));
        let details = Details { data: self.data(), role, ..details };
        Message { name: self.name().to_owned(), source: self.source, details }
    }
}

fn alternative(schemas: &[&'static Schema], wanted: &Schema) -> Option<usize> {
    schemas.iter().position(|schema| std::ptr::eq(*schema, wanted))
}

fn invalid(event: &str, reason: String) -> Error {
    Error::InvalidPayload { event: event.to_owned(), reason }
}

pub(crate) fn is_error(name: &str) -> bool {
    name == "error" || name.starts_with("error.")
}

/// Reads and validates `{"name", "data"}` for a sender's enum, into which `narrow` converts.
pub fn deserialize_event<'de, C: Chart, D: Deserializer<'de>, T>(
    deserializer: D,
    role: &str,
    narrow: fn(C::Event) -> Option<T>,
) -> Result<T, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wire {
        name: String,
        data: Option<Json>,
    }

    let Wire { name, data } = Wire::deserialize(deserializer)?;
    let envelope = Envelope::<C>::json(&name, data).map_err(D::Error::custom)?;
    let refusal =
        || D::Error::custom(format_args!("`{name}` is not an event that `{role}` may send"));
    envelope.event.and_then(narrow).ok_or_else(refusal)
}
