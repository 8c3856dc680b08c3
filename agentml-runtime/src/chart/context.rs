//! What an expression can see besides the datamodel.

use std::time::Duration;

use super::Chart;
use super::envelope::{Envelope, Source};
use super::set::Set;
use super::table::StateId;
use crate::value::js::{Eval, Fault, Value};

pub(crate) const SCXML_PROCESSOR: &str = "http://www.w3.org/TR/scxml/#SCXMLEventProcessor";
const HTTP_PROCESSOR: &str = "http://www.w3.org/TR/scxml/#BasicHTTPEventProcessor";
pub(crate) const SESSION_TARGET: &str = "#_scxml_";

/// The system variables, the configuration and the clock.
pub struct Context<C: Chart> {
    pub(crate) session: Box<str>,
    /// Time since the Unix epoch.
    pub(crate) now: Duration,
    pub(crate) active: C::Set,
    /// No expression runs between macrosteps, so this is held only during one.
    pub(crate) event: Option<Envelope<C>>,
    objects: Option<Box<SystemObjects>>,
}

/// Built once and kept, since `==` on objects compares their identity.
struct SystemObjects {
    event: Value,
    processors: Value,
}

impl<C: Chart> Context<C> {
    pub(crate) fn new(session: Box<str>, now: Duration) -> Self {
        let objects = C::TABLES.uses.system_objects.then(|| {
            let processor =
                Value::object([("location", format!("{SESSION_TARGET}{session}").into())]);
            let processors =
                Value::object([(SCXML_PROCESSOR, processor.clone()), ("scxml", processor)]);
            Box::new(SystemObjects { event: Value::Undefined, processors })
        });
        Self { session, now, active: C::Set::EMPTY, event: None, objects }
    }

    /// Where events can be posted to this chart.
    pub(crate) fn http_location(&self) -> Option<String> {
        let location = self.processors().member("basichttp").and_then(|it| it.member("location"));
        location.ok().map(|it| it.to_text().into_owned())
    }

    pub(crate) fn set_http_location(&mut self, location: &str) {
        if let Some(objects) = &mut self.objects {
            let processor = Value::object([("location", location.into())]);
            let added =
                [HTTP_PROCESSOR, "basichttp"].map(|name| (name.to_owned(), processor.clone()));
            objects.processors =
                Value::object(objects.processors.entries().into_iter().chain(added));
        }
    }

    #[inline]
    pub(crate) fn bind(&mut self, envelope: Envelope<C>) {
        if C::TABLES.uses.system_objects {
            let event = self.describe(&envelope);
            self.objects.iter_mut().for_each(|objects| objects.event = event.clone());
        }
        self.event = Some(envelope);
    }

    #[inline]
    pub(crate) fn unbind(&mut self) {
        // Dropping the details is a call, which an event that has none is spared.
        if let Some(Envelope { details: Some(details), .. }) = self.event.take() {
            drop(details);
        }
    }

    fn describe(&self, envelope: &Envelope<C>) -> Value {
        let details = envelope.details.as_deref().cloned().unwrap_or_default();
        let kind = match envelope.source {
            Source::Raise => "internal",
            Source::Platform => "platform",
            Source::Host | Source::Model | Source::Send => "external",
        };
        let origin = (envelope.source == Source::Send).then(|| {
            format!("{SESSION_TARGET}{}", details.origin.as_deref().unwrap_or(&self.session))
        });
        Value::object(
            [
                ("name", envelope.name().into()),
                ("type", kind.into()),
                ("sendid", details.send_id.into()),
                ("origintype", origin.is_some().then_some(SCXML_PROCESSOR).into()),
                ("origin", origin.into()),
                ("invokeid", details.invocation.map(|(_, id)| id).into()),
                ("data", envelope.data().into()),
            ]
            .into_iter()
            .chain(details.raw.map(|raw| ("raw", raw.into()))),
        )
    }

    fn envelope(&self, member: &str) -> Eval<&Envelope<C>> {
        self.event.as_ref().ok_or_else(|| {
            Fault::new(format!("cannot read `_event.{member}` before the first event"))
        })
    }

    /// The current event, typed.
    #[inline]
    pub fn typed_event(&self) -> Option<&C::Event> {
        self.event.as_ref()?.event.as_ref()
    }

    /// `_event`
    pub fn event(&self) -> Value {
        self.objects.as_ref().map(|objects| objects.event.clone()).into()
    }

    /// `_event.name`
    pub fn event_name(&self) -> Eval<&str> {
        Ok(self.envelope("name")?.name())
    }

    /// `_event.data`
    pub fn event_data(&self) -> Eval<Value> {
        Ok(self.envelope("data")?.data().into())
    }

    /// `_ioprocessors`
    pub fn processors(&self) -> Value {
        self.objects.as_ref().map(|objects| objects.processors.clone()).into()
    }

    /// `_sessionid`
    pub fn session_id(&self) -> &str {
        &self.session
    }

    /// `In(state)`
    #[inline]
    pub fn is_active(&self, state: StateId) -> bool {
        self.active.contains(state)
    }

    /// `In(id)`, where the id is computed.
    pub fn is_id_active(&self, id: &str) -> bool {
        self.active.iter().any(|state| C::TABLES.state(state).id == id)
    }

    /// `Date.now()`
    pub fn now_millis(&self) -> f64 {
        self.now.as_millis() as f64
    }
}
