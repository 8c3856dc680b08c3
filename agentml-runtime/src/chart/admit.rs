//! Validating an event, which is the only way to make an [`Envelope`].

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::Chart;
use super::envelope::{Details, Envelope, MODEL_ROLE, Parcel, Source, alternative, is_error};
use super::table::{EventId, EventPurpose, Tables, UNNAMED};
use crate::error::Error;
use crate::value::js::Value;
use crate::value::payload;
use crate::value::schema::Schema;

impl<E> Envelope<E> {
    /// Admits a typed event from the host.
    #[inline]
    pub(crate) fn typed<C: Chart<Event = E>>(event: E) -> Result<Self, Error> {
        let id = C::event_id(&event);
        if C::is_proved(&event) && !(C::CODE.uses.chats && is_reserved(C::TABLES, id)) {
            return Ok(Self { id, source: Source::Host, event: Some(event), details: None });
        }
        Self::unproved::<C>(event)
    }

    fn unproved<C: Chart<Event = E>>(event: E) -> Result<Self, Error> {
        let (name, data) = C::encode(&event);
        Self::typed_json::<C>(name, encoded(name, data)?)
    }

    /// As [`Envelope::json`], without erasing the event's type, which would allocate.
    pub(crate) fn typed_json<C: Chart<Event = E>>(
        name: &str,
        data: Option<Json>,
    ) -> Result<Self, Error> {
        let Valid { id, alternative, data, details } = Valid::from_host(C::TABLES, name, data)?;
        match C::decode(id, alternative, name, data) {
            Ok(event) => Ok(Self { id, source: Source::Host, event, details }),
            Err(error) => Err(invalid(name, untypable(C::TABLES, id, &error))),
        }
    }
}

impl Envelope {
    /// Admits an event from the host by name.
    #[cfg(feature = "session")]
    pub(crate) fn json(tables: &Tables, name: &str, data: Option<Json>) -> Result<Self, Error> {
        let valid = Valid::from_host(tables, name, data)?;
        valid.decode(tables, name, Source::Host).map_err(|reason| invalid(name, reason))
    }

    /// Admits an event that a document or the platform made.
    pub(crate) fn internal(
        tables: &Tables,
        id: EventId,
        name: &str,
        data: Option<Value>,
        source: Source,
    ) -> Result<Self, Error> {
        let json = data.as_ref().map(Value::to_json).transpose();
        let json = json.map_err(|fault| invalid(name, fault.message().to_owned()))?;
        let mut envelope =
            Self::validated(tables, id, name, json, source, tables.event(id).schemas)
                .map_err(|reason| invalid(name, reason))?;
        if data.is_some() {
            envelope.details_mut().data = data;
        }
        Ok(envelope)
    }

    /// Admits an event from another chart. In the wrong role it enables nothing but `*`.
    pub(crate) fn from_parcel(tables: &Tables, parcel: Parcel) -> Result<Self, Error> {
        let Parcel { name, source, details } = parcel;
        let id = tables.resolve(&name);
        let allowed = tables.event(id).role.is_none_or(|role| match source {
            Source::Host => details.role.as_ref().is_none_or(|sent_as| sent_as == role),
            Source::Model => role == MODEL_ROLE,
            _ => false,
        });
        let is_forged = is_reserved(tables, id)
            && (matches!(source, Source::Host | Source::Send) || details.origin.is_some());
        let id = if allowed && !is_forged { id } else { UNNAMED };
        let mut envelope = Self::internal(tables, id, &name, details.data.clone(), source)?;
        let own = envelope.details_mut();
        *own = Details { name: own.name.take(), data: own.data.take(), ..details };
        Ok(envelope)
    }

    /// Admits an event whose `data` must fit one of `schemas`, or says why it does not.
    pub(crate) fn validated(
        tables: &Tables,
        id: EventId,
        name: &str,
        data: Option<Json>,
        source: Source,
        schemas: &[&'static Schema],
    ) -> Result<Self, String> {
        Valid::new(tables, id, name, data, source, schemas)?.decode(tables, name, source)
    }
}

/// A payload that fits its schema, and has yet to be given its Rust type.
struct Valid {
    id: EventId,
    /// Which of the event's schemas it fits.
    alternative: usize,
    data: Json,
    details: Option<Box<Details>>,
}

impl Valid {
    fn from_host(tables: &Tables, name: &str, data: Option<Json>) -> Result<Self, Error> {
        let id = tables.resolve(name);
        if name.starts_with("done.") || is_error(name) || is_reserved(tables, id) {
            payload::dismantle(data.unwrap_or_default());
            return Err(Error::ReservedEvent { event: name.to_owned() });
        }
        Self::new(tables, id, name, data, Source::Host, tables.event(id).schemas)
            .map_err(|reason| invalid(name, reason))
    }

    fn new(
        tables: &Tables,
        id: EventId,
        name: &str,
        mut data: Option<Json>,
        source: Source,
        schemas: &[&'static Schema],
    ) -> Result<Self, String> {
        let info = tables.event(id);
        let fitting = |json: &Json| schemas.iter().find(|schema| schema.accepts(json));
        // With no payload at all, an object that requires nothing is what was meant.
        if data.as_ref().is_none_or(Json::is_null) && fitting(&Json::Null).is_none() {
            data = Some(Json::Object(Default::default()))
                .filter(|empty| fitting(empty).is_some())
                .or(data);
        }
        match &mut data {
            Some(data) if info.private => payload::normalize_privately(data)?,
            Some(data) => payload::normalize(data)?,
            None => {}
        }
        let keeps_data = info.dynamic || info.schemas.is_empty();
        let kept = data.as_ref().filter(|_| keeps_data).map(Value::from);
        let data = data.unwrap_or_default();

        let schema = fitting(&data);
        if schema.is_none() && !schemas.is_empty() {
            let explain = |schema: &&Schema| match source {
                _ if info.private => schema.explain_privately(&data),
                Source::Host | Source::Model => schema.explain(&data),
                _ => schema.explain_masked(&data),
            };
            let reasons = schemas.iter().map(explain);
            return Err(reasons
                .reduce(|all, reason| all + "; or else " + &reason)
                .unwrap_or_default());
        }
        let alternative = schema.and_then(|schema| alternative(info.schemas, schema)).unwrap_or(0);
        let name = (name != info.name).then(|| name.to_owned());
        let details = (name.is_some() || kept.is_some())
            .then(|| Box::new(Details { name, data: kept, ..Details::default() }));
        Ok(Self { id, alternative, data, details })
    }

    fn decode(self, tables: &Tables, name: &str, source: Source) -> Result<Envelope, String> {
        let Self { id, alternative, data, details } = self;
        let event = tables.code.decode(id, alternative, name, data);
        Ok(Envelope {
            id,
            source,
            event: event.map_err(|error| untypable(tables, id, &error))?,
            details,
        })
    }
}

fn is_reserved(tables: &Tables, id: EventId) -> bool {
    tables.event(id).purpose == EventPurpose::Reserved
}

/// Why a payload that fits its schema has no Rust value. serde's message may quote it.
#[cold]
fn untypable(tables: &Tables, id: EventId, error: &serde_json::Error) -> String {
    match tables.event(id).private {
        true => "it is out of range for its Rust type".to_owned(),
        false => error.to_string(),
    }
}

/// The payload that `Chart::encode` gave for the event `name`.
pub(crate) fn encoded(
    name: &str,
    data: Option<serde_json::Result<Json>>,
) -> Result<Option<Json>, Error> {
    data.transpose().map_err(|error| invalid(name, error.to_string()))
}

fn invalid(event: &str, reason: String) -> Error {
    Error::InvalidPayload { event: event.to_owned(), reason }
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
    let envelope = Envelope::typed_json::<C>(&name, data).map_err(D::Error::custom)?;
    let refusal =
        || D::Error::custom(format_args!("`{name}` is not an event that `{role}` may send"));
    envelope.event.and_then(narrow).ok_or_else(refusal)
}
