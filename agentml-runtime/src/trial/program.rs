//! An agent with its models, which can hold many conversations at once.

use std::collections::HashMap;
use std::future::ready;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::calls;
use super::consult::{Consultant, Extractor, extractor};
use super::server::Server;
use super::subject::Loader;
use super::wire::{Catalog, DOCUMENT_MODEL, ModelSource, Order, Report, Setup};
use crate::chart::{Chart, Provider};
use crate::services::host::{self, AnyHost};
use crate::services::model::{Model, choice};
use crate::services::{Dispatch, lock};
use crate::testing::Replay;

/// A model on its way. It is not started unless a conversation needs it.
pub type Loading = BoxFuture<'static, Result<Arc<dyn Model>, String>>;

/// A chart or an extraction, with its types erased.
pub struct Program {
    catalog: Catalog,
    loader: Option<Loader>,
    extractor: Option<Extractor>,
    new_host: Option<Box<dyn Fn() -> Arc<dyn AnyHost> + Send + Sync>>,
    /// Conversations share each, and so its connections and its limit on calls in flight.
    models: Mutex<HashMap<String, Shared<Loading>>>,
}

/// The driver's end of a conversation, which ends when this is dropped.
pub struct Channel {
    /// What the conversation is to do.
    pub orders: UnboundedSender<Order>,
    /// What comes of that.
    pub reports: UnboundedReceiver<Report>,
}

impl Program {
    fn of(catalog: Catalog) -> Self {
        Self { catalog, loader: None, extractor: None, new_host: None, models: Mutex::default() }
    }

    /// A chart without its host.
    pub fn of_chart<C: Chart>() -> Self {
        Self { loader: Some(Loader::of::<C>()), ..Self::of(Catalog::of_chart::<C>()) }
    }

    /// A chart that has a new host for each conversation.
    pub fn with_host<C: Chart + Dispatch<H>, H: Send + Sync + 'static>(
        new_host: impl Fn() -> H + Send + Sync + 'static,
    ) -> Self {
        let mut program = Self::of_chart::<C>();
        program.catalog.has_host = true;
        program.new_host = Some(Box::new(move || host::erase::<C, H>(new_host())));
        program
    }

    /// [`extract`](crate::extract()) for the type `T`.
    pub fn of_extraction<T: JsonSchema + DeserializeOwned + 'static>() -> Self {
        let catalog = Catalog::of_extraction(schemars::schema_for!(T).to_value());
        Self { extractor: Some(extractor::<T>), ..Self::of(catalog) }
    }

    /// Gives a model a name.
    pub fn supply(&mut self, name: &str, model: Loading) {
        lock(&self.models).insert(name.to_owned(), model.shared());
    }

    /// Starts a task that holds one conversation.
    pub fn open(self: &Arc<Self>, setup: Setup) -> Channel {
        let ((orders, inbox), (outbox, reports)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let program = Arc::clone(self);
        tokio::spawn(async move {
            if let Err(reason) = program.hold(setup, inbox, &outbox).await {
                _ = outbox.send(Report::Ready(Err(reason)));
            }
        });
        Channel { orders, reports }
    }

    /// An error means that it never got ready.
    async fn hold(
        &self,
        setup: Setup,
        mut orders: UnboundedReceiver<Order>,
        reports: &UnboundedSender<Report>,
    ) -> Result<(), String> {
        let model = tokio::select! {
            model = self.model(&setup.model) => model?,
            // No order comes before the report, so this is their end.
            _ = orders.recv() => return Ok(()),
        };
        let consultant = Consultant { model: Arc::clone(&model), extractor: self.extractor };
        let ready = || _ = reports.send(Report::Ready(Ok(Box::new(self.catalog.clone()))));
        let Some(loader) = self.loader.filter(|_| !setup.is_only_consulted) else {
            ready();
            consultant.serve(&mut orders, reports).await;
            return Ok(());
        };
        let host = self.new_host.as_ref().map(|new_host| new_host());
        let services = calls::services(loader.tables, &setup, model, host);
        let services = services.map_err(|error| error.to_string())?;
        ready();
        Server::new(loader, setup, services, reports.clone()).serve(&mut orders).await;
        Ok(())
    }

    async fn model(&self, source: &ModelSource) -> Result<Arc<dyn Model>, String> {
        let providers: &[Option<Provider>] =
            self.loader.map_or(&[None], |loader| loader.tables.providers);
        let name = match source {
            ModelSource::Named(name) => name,
            ModelSource::Environment => {
                return choice::for_chart(providers).map_err(|error| error.to_string());
            }
            ModelSource::Recorded(lines) => {
                let replay = Replay::of_lines("the saved run", lines);
                let replay =
                    replay.map_err(|error| format!("the saved run is damaged: {error}"))?;
                return Ok(Arc::new(replay));
            }
        };
        let connect = || {
            let model = match &**name {
                DOCUMENT_MODEL => choice::as_documented(providers),
                _ => choice::named(name, "the model's name"),
            };
            ready(model.map_err(|error| error.to_string())).boxed().shared()
        };
        let model = lock(&self.models).entry(name.clone()).or_insert_with(connect).clone();
        model.await
    }
}
