//! What an expression can see besides the datamodel.

use std::any::Any;
use std::time::Duration;

use super::Chart;
use super::envelope::{Envelope, EventView, Source};
use super::set::Set;
use super::table::StateId;
use crate::value::js::{Eval, Fault, Value};

pub(crate) const SCXML_PROCESSOR: &str = "http://www.w3.org/TR/scxml/#SCXMLEventProcessor";
const HTTP_PROCESSOR: &str = "http://www.w3.org/TR/scxml/#BasicHTTPEventProcessor";
pub(crate) const SESSION_TARGET: &str = "#_scxml_";

/// The system variables, the configuration and the clock.
pub struct Context<C: Chart> {
    pub(crate) system: System,
    pub(crate) active: C::Set,
    /// No expression runs between macrosteps, so this is held only during one.
    pub(crate) event: Option<Envelope<C::Event>>,
}

/// The part of a [`Context`] that is the same for every chart.
pub(crate) struct System {
    pub(crate) session: Box<str>,
    /// Time since the Unix epoch.
    pub(crate) now: Duration,
    /// Whether a call is being judged whose chat has seen nothing untrusted.
    pub(crate) is_untainted: bool,
    /// Only a chart that reads them whole has them.
    objects: Option<Box<SystemObjects>>,
}

/// Built once and kept, since `==` on objects compares their identity.
#[derive(Default)]
struct SystemObjects {
    event: Value,
    processors: Value,
}

impl System {
    fn new(has_objects: bool) -> Self {
        Self {
            session: Box::default(),
            now: Duration::ZERO,
            is_untainted: false,
            objects: has_objects.then(Box::default),
        }
    }

    /// Names the session and sets its clock, before anything runs.
    pub(crate) fn begin(&mut self, session: Box<str>, now: Duration) {
        if let Some(objects) = &mut self.objects {
            let processor =
                Value::object([("location", format!("{SESSION_TARGET}{session}").into())]);
            objects.processors =
                Value::object([(SCXML_PROCESSOR, processor.clone()), ("scxml", processor)]);
        }
        (self.session, self.now) = (session, now);
    }

    pub(crate) fn now_millis(&self) -> f64 {
        self.now.as_millis() as f64
    }

    /// Where events can be posted to this chart.
    pub(crate) fn http_location(&self) -> Option<String> {
        let processor = self.objects.as_ref()?.processors.member("basichttp").ok()?;
        Some(processor.member("location").ok()?.to_text().into_owned())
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

    fn event(&self) -> Value {
        self.objects.as_ref().map(|objects| objects.event.clone()).into()
    }

    fn processors(&self) -> Value {
        self.objects.as_ref().map(|objects| objects.processors.clone()).into()
    }

    /// Makes the object that is `_event`.
    fn describe(&mut self, event: EventView<'_>) {
        let Some(objects) = &mut self.objects else { return };
        let details = event.details.cloned().unwrap_or_default();
        let kind = match event.source {
            Source::Raise => "internal",
            Source::Platform => "platform",
            Source::Host | Source::Model | Source::Send => "external",
        };
        let origin = (event.source == Source::Send).then(|| {
            format!("{SESSION_TARGET}{}", details.origin.as_deref().unwrap_or(&self.session))
        });
        objects.event = Value::object(
            [
                ("name", event.name().into()),
                ("type", kind.into()),
                ("sendid", details.send_id.into()),
                ("origintype", origin.is_some().then_some(SCXML_PROCESSOR).into()),
                ("origin", origin.into()),
                ("invokeid", details.invocation.map(|(_, id)| id).into()),
                ("data", event.data().into()),
            ]
            .into_iter()
            .chain(details.raw.map(|raw| ("raw", raw.into()))),
        );
    }
}

#[inline]
fn view<C: Chart>(envelope: &Envelope<C::Event>) -> EventView<'_> {
    EventView {
        tables: C::TABLES,
        id: envelope.id,
        source: envelope.source,
        event: envelope.event.as_ref().map(|event| event as &dyn Any),
        details: envelope.details.as_deref(),
    }
}

/// The event whose `member` an expression reads.
#[inline]
fn read_from<'a>(event: Option<EventView<'a>>, member: &str) -> Eval<EventView<'a>> {
    event.ok_or_else(|| Fault::new(format!("cannot read `_event.{member}` before the first event")))
}

impl<C: Chart> Context<C> {
    pub(crate) fn new() -> Self {
        Self {
            system: System::new(C::CODE.uses.system_objects),
            active: C::Set::EMPTY,
            event: None,
        }
    }

    /// Makes `envelope` the current event.
    #[inline]
    pub(crate) fn bind(&mut self, envelope: Envelope<C::Event>) {
        if C::CODE.uses.system_objects {
            self.system.describe(view::<C>(&envelope));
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

    #[inline]
    pub(crate) fn current_event(&self) -> Option<EventView<'_>> {
        Some(view::<C>(self.event.as_ref()?))
    }

    /// The current event, typed.
    #[inline]
    pub fn typed_event(&self) -> Option<&C::Event> {
        self.event.as_ref()?.event.as_ref()
    }

    /// `_event`
    pub fn event(&self) -> Value {
        self.system.event()
    }

    /// `_event.name`
    pub fn event_name(&self) -> Eval<&str> {
        Ok(read_from(self.current_event(), "name")?.name())
    }

    /// `_event.data`
    pub fn event_data(&self) -> Eval<Value> {
        Ok(read_from(self.current_event(), "data")?.data().into())
    }

    /// `_ioprocessors`
    pub fn processors(&self) -> Value {
        self.system.processors()
    }

    /// `_sessionid`
    pub fn session_id(&self) -> &str {
        &self.system.session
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

    /// `Untainted()`
    pub fn is_untainted(&self) -> bool {
        self.system.is_untainted
    }

    /// `Date.now()`
    pub fn now_millis(&self) -> f64 {
        self.system.now_millis()
    }
}
