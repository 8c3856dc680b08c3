//! The strict form of a schema, which servers and decoders can enforce, and the way back from it.

mod convert;
pub(crate) mod merge;
mod restore;
pub(crate) mod room;
mod subset;

use serde_json::{Map, Value as Json, json};

use self::convert::{Builder, any_of, closed_object};
use self::restore::{drop_placeholders, has_null};
pub(crate) use self::subset::Subset;
use crate::protocol::{Expects, Offer, Request, json_in};
use crate::value::schema::Schema;

/// The key under which [`StrictSchema::in_object`] puts the reply.
const WRAPPER: &str = "reply";

/// The schema of a whole reply, with objects closed, every field required and optional ones nullable.
///
/// What it leaves out stays in the prefix, and the machine validates against the original.
#[derive(Debug, Clone)]
pub struct StrictSchema {
    json: Json,
    original: Original,
    exact: bool,
    wrapped: bool,
}

#[derive(Debug, Clone)]
enum Original {
    Events(Vec<Offer>),
    /// A value that fits one of these.
    Value(Vec<&'static Schema>),
}

impl StrictSchema {
    /// The schema for a reply to `request`, unless it asks for plain text or is a chat's.
    pub fn new(request: &Request) -> Option<Self> {
        match &request.expects {
            Expects::Text | Expects::Turn(_) => None,
            Expects::Value(value) => Some(Self::of_value(value.schema, Subset::OpenAi)),
            Expects::Event(offers) => Some(Self::of_events(offers, Subset::OpenAi)),
        }
    }

    /// The schema for a call in a chat, as `{"event": TOOL, "data": ARGS}`, unless no tool is on offer.
    pub fn for_calls(request: &Request) -> Option<Self> {
        let tools = request.tools()?;
        let offered = tools.all().iter().filter(|tool| tools.offered().contains(&tool.name));
        let offers: Vec<_> = offered
            .map(|tool| Offer { name: tool.name, schemas: vec![tool.schema], is_read: true })
            .collect();
        (!offers.is_empty()).then(|| Self::of_events(&offers, Subset::OpenAi))
    }

    pub(crate) fn of_events(offers: &[Offer], subset: Subset) -> Self {
        let mut builder = Builder::new(subset);
        // Keys are generated in this order, so the event is chosen before its data is written.
        let json = any_of(offers.iter().map(|offer| {
            let mut fields = Map::from_iter([(
                "event".to_owned(),
                json!({"type": "string", "enum": [offer.name()]}),
            )]);
            if offer.schemas().next().is_some() {
                fields.insert("data".into(), builder.convert_data(offer));
            }
            closed_object(fields)
        }));
        Self::finish(json, builder, Original::Events(offers.to_vec()))
    }

    /// The schema of an event's data alone. Where it has none, that is the empty object.
    #[cfg(feature = "http")]
    pub(crate) fn of_data(offer: &Offer, subset: Subset) -> Self {
        let mut builder = Builder::new(subset);
        let json = builder.convert_data(offer);
        Self::finish(json, builder, Original::Value(offer.schemas.clone()))
    }

    pub(crate) fn of_value(schema: &'static Schema, subset: Subset) -> Self {
        let mut builder = Builder::new(subset);
        let json = builder.convert(schema.json(), schema.json());
        Self::finish(json, builder, Original::Value(vec![schema]))
    }

    fn finish(mut json: Json, builder: Builder, original: Original) -> Self {
        if !builder.definitions.is_empty() {
            json["$defs"] = builder.definitions.into();
        }
        Self { json, original, exact: builder.exact, wrapped: false }
    }

    /// Puts a root that is not a plain object inside one, for APIs that demand that.
    #[must_use]
    pub fn in_object(mut self) -> Self {
        if self.json["type"] != "object" {
            let definitions = self.json.as_object_mut().and_then(|root| root.shift_remove("$defs"));
            self.json = closed_object(Map::from_iter([(WRAPPER.to_owned(), self.json)]));
            if let Some(definitions) = definitions {
                self.json["$defs"] = definitions;
            }
            self.wrapped = true;
        }
        self
    }

    /// The JSON Schema.
    pub fn json(&self) -> &Json {
        &self.json
    }

    /// False if some part stays open, such as a map or a value of any type. Providers' strict modes
    /// refuse such a schema.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// Unwraps a reply and drops each `null` that stands for an absent field. Text that does not
    /// have the expected form is returned as it is, for the machine to judge.
    pub fn restore(&self, text: String) -> String {
        let restored =
            json_in(&text).and_then(|json| serde_json::to_string(&self.restore_json(json)));
        restored.unwrap_or(text)
    }

    pub(crate) fn restore_json(&self, mut json: Json) -> Json {
        if let Some(root) = json.as_object_mut().filter(|root| self.wrapped && root.len() == 1)
            && let Some(inner) = root.remove(WRAPPER)
        {
            json = inner;
        }
        if !has_null(&json) {
            return json;
        }
        let (schemas, value) = match &self.original {
            Original::Value(schemas) => (schemas.clone(), Some(&mut json)),
            Original::Events(offers) => {
                let chosen = offers.iter().filter(|offer| json["event"] == offer.name());
                (chosen.flat_map(|offer| &offer.schemas).copied().collect(), json.get_mut("data"))
            }
        };
        if let Some(value) = value {
            drop_placeholders(value, &schemas);
        }
        json
    }
}
