//! Asking a model for one value, apart from any chart.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};
use serde_json::Value as Json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::wire::{Consultation, ModelCall, Order, Report};
use crate::extract::{ExtractError, ask_until_valid, extract};
use crate::protocol::{Expects, Request, ValueSchema};
use crate::services::lock;
use crate::services::model::{Model, ModelFuture};
use crate::value::schema::Schema;

pub(super) type Extractor =
    for<'a> fn(&'a dyn Model, &'a str) -> BoxFuture<'a, Result<Json, ExtractError>>;

pub(super) struct Consultant {
    pub(super) model: Arc<dyn Model>,
    pub(super) extractor: Option<Extractor>,
}

impl Consultant {
    /// Goes on until the orders end.
    pub(super) async fn serve(
        &self,
        orders: &mut UnboundedReceiver<Order>,
        reports: &UnboundedSender<Report>,
    ) {
        while let Some(Order::Consult(question)) = orders.recv().await {
            let model = Watched { model: Arc::clone(&self.model), calls: Mutex::default() };
            let value = tokio::select! {
                value = self.answer(&model, question) => value,
                // No order comes before the report, so this is their end.
                _ = orders.recv() => return,
            };
            _ = reports.send(Report::Consulted(value, std::mem::take(&mut lock(&model.calls))));
        }
    }

    async fn answer(&self, model: &dyn Model, question: Consultation) -> Result<Json, String> {
        let value = match question {
            Consultation::Extract(text) => {
                self.extractor.ok_or("a chart extracts nothing")?(model, &text).await
            }
            Consultation::Ask { system, prompt, schema } => {
                let (prefix, schema) = kept(system, &schema);
                let expects = Expects::Value(ValueSchema { schema, notation: None });
                ask_until_valid(model, Request { prompt, ..Request::new(prefix, expects) }, schema)
                    .await
            }
        };
        value.map_err(|error| error.to_string())
    }
}

/// A request takes its prefix and its schema to last, as a chart's do.
fn kept(system: String, schema: &Json) -> (&'static str, &'static Schema) {
    type Kept = BTreeMap<(String, String), (&'static str, &'static Schema)>;
    static KEPT: Mutex<Kept> = Mutex::new(BTreeMap::new());

    *lock(&KEPT).entry((system, schema.to_string())).or_insert_with_key(|(system, schema)| {
        (system.clone().leak(), Box::leak(Box::new(Schema::new(schema.clone().leak()))))
    })
}

/// A model whose calls are noted.
struct Watched {
    model: Arc<dyn Model>,
    calls: Mutex<Vec<ModelCall>>,
}

impl Model for Watched {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(async move {
            let result = self.model.generate(request).await;
            lock(&self.calls).push(ModelCall::of(request, Some(&result)));
            result
        })
    }
}

pub(super) fn extractor<'a, T: JsonSchema + DeserializeOwned + 'static>(
    model: &'a dyn Model,
    text: &'a str,
) -> BoxFuture<'a, Result<Json, ExtractError>> {
    Box::pin(async move { Ok(extract::<JsonOf<T>>(model, text).await?.0) })
}

/// JSON that a `T` can be read from. A model is asked for it just as for a `T`, which need not be `Serialize`.
struct JsonOf<T>(Json, PhantomData<fn() -> T>);

impl<T: JsonSchema> JsonSchema for JsonOf<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> schemars::Schema {
        T::json_schema(generator)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for JsonOf<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        T::deserialize(&json).map_err(de::Error::custom)?;
        Ok(Self(json, PhantomData))
    }
}
