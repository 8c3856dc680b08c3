//! Models behind HTTP APIs. This file is their settings; each API's wire format has a file of its own.

mod answer;
mod anthropic;
mod call;
mod chat;
mod cloud;
mod effort;
mod embeddings;
mod environment;
mod exchange;
mod extra;
mod failure;
mod frames;
mod gemini;
mod json;
mod ollama;
mod plan;
mod response;
mod responses;
mod server;
#[cfg(feature = "trial")]
pub(super) mod tap;
#[cfg(test)]
mod tests;
mod wire;

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, Proxy, Url, redirect};
use serde_json::Value as Json;
use tokio::sync::Semaphore;

use self::call::ApiCall;
use self::cloud::Cloud;
use self::failure::causes;
use self::server::Server;
use self::wire::Wire;
use crate::error::Error;
use crate::protocol::{ModelError, Request};
use crate::services::model::{Model, ModelFuture, OnText};
use crate::services::tls::client_builder;

/// Room for a long reply from a model that reasons.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
const DEFAULT_RETRIES: usize = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// One pool of connections for all the models that have no client of their own.
static SHARED_CLIENT: LazyLock<Result<Client, Error>> = LazyLock::new(|| build(client_builder()?));

type TokenHook = Arc<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Responses API.
    OpenAiResponses,
    /// OpenAI's Chat Completions API, which many other servers speak too.
    OpenAiChat,
    /// Anthropic's Messages API.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// Ollama's own chat API.
    Ollama,
}

impl Api {
    fn wire(self) -> &'static dyn Wire {
        match self {
            Self::OpenAiResponses => &responses::Responses,
            Self::OpenAiChat => &chat::Chat,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::Ollama => &ollama::Ollama,
        }
    }
}

/// How a decision's events are put to the model. Each API's default keeps its cache from state to state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Offering {
    /// A tool for each of the chart's model events, limited to the offered ones where the API can do that.
    Tools,
    /// One output schema for all of the chart's model events. An event that is not offered is repaired.
    ChartSchema,
    /// An output schema for just the offered events. It suits servers that keep the schema out of the prompt.
    StateSchema,
}

/// A model behind an HTTP API.
#[derive(Clone)]
pub struct HttpModel {
    api: Api,
    cloud: Option<Cloud>,
    client: Client,
    base: Url,
    server: Arc<Server>,
    /// Every value counts as a secret.
    headers: HeaderMap,
    token: Option<TokenHook>,
    model: Option<String>,
    context_window: Option<u32>,
    offering: Offering,
    timeout: Duration,
    /// How long after its start a call may still be tried again.
    patience: Duration,
    retries: usize,
    /// A limit of its own on calls in flight, in place of its server's.
    places: Option<Arc<Semaphore>>,
}

impl HttpModel {
    /// A client for an API at its usual address, with no key yet.
    ///
    /// # Errors
    ///
    /// If TLS cannot be set up.
    pub fn new(api: Api) -> Result<Self, Error> {
        let base = parse_base(api.wire().default_base())?;
        Ok(Self {
            api,
            cloud: None,
            client: SHARED_CLIENT.clone()?,
            server: Server::at(&base),
            base,
            headers: HeaderMap::new(),
            token: None,
            model: None,
            context_window: None,
            offering: api.wire().default_offering(),
            timeout: DEFAULT_TIMEOUT,
            patience: DEFAULT_PATIENCE,
            retries: DEFAULT_RETRIES,
            places: None,
        })
    }

    /// Sets the API key.
    ///
    /// # Errors
    ///
    /// If it cannot go in a header.
    pub fn key(self, key: &str) -> Result<Self, Error> {
        match self.key_header() {
            Some(name) => self.header(name, key),
            None => self.bearer(key),
        }
    }

    fn bearer(self, token: &str) -> Result<Self, Error> {
        self.header("authorization", &format!("Bearer {}", token.trim()))
    }

    /// Gets a bearer token from `hook` before every attempt, for tokens that expire. The hook should keep
    /// a token while it lasts, as the clouds' own libraries do. After a 401, a call for a reply asks it once more.
    #[must_use]
    pub fn token<F, E>(self, hook: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: fmt::Display,
    {
        let hook = move || hook().map(|token| token.map_err(|error| error.to_string())).boxed();
        Self { token: Some(Arc::new(hook)), ..self }
    }

    /// Uses another server. For OpenAI's APIs and Claude on Vertex the URL ends in `/v1`, and for the others it does not.
    ///
    /// # Errors
    ///
    /// If `url` is not an HTTP or HTTPS URL.
    pub fn base_url(self, url: &str) -> Result<Self, Error> {
        let base = parse_base(url)?;
        Ok(Self { server: Server::at(&base), base, ..self })
    }

    /// Adds a header to every call. Its value is kept out of errors, as the key is.
    ///
    /// # Errors
    ///
    /// If the name or the value cannot go in a header.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let malformed = || {
            Error::Config(format!("the header `{name}` has characters that HTTP does not allow"))
        };
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| malformed())?;
        value.set_sensitive(true);
        self.headers.insert(HeaderName::try_from(name).map_err(|_| malformed())?, value);
        Ok(self)
    }

    /// Sends every call through this proxy, in place of the one that `HTTPS_PROXY` or the like names.
    ///
    /// # Errors
    ///
    /// If `url` is not a proxy's URL.
    pub fn proxy(self, url: &str) -> Result<Self, Error> {
        let proxy = Proxy::all(url).map_err(|_| {
            Error::Config("the proxy's URL must look like `http://host:3128`".into())
        })?;
        Ok(self.client(build(client_builder()?.proxy(proxy))?))
    }

    /// Uses a client of yours. It should not follow redirects, which could take a key to another host.
    ///
    /// To build one, enable a TLS backend of reqwest in your own manifest, as its default features do.
    #[must_use]
    pub fn client(self, client: Client) -> Self {
        Self { client, ..self }
    }

    /// Uses this model, whichever one the document names.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Sets how a decision's events are put to the model.
    #[must_use]
    pub fn offering(self, offering: Offering) -> Self {
        Self { offering, ..self }
    }

    /// Sets how many tokens of context Ollama gives the model. Other APIs have no such setting.
    ///
    /// By default Ollama chooses, and a prompt that does not fit is sent again with 32,768.
    #[must_use]
    pub fn context_window(self, tokens: u32) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Sets the deadline for one call, its retries included. By default that is ten minutes, and no retry
    /// starts after the first two.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, patience: timeout, ..self }
    }

    /// Sets how often a call that fails for a passing reason is tried again. The default is 3.
    #[must_use]
    pub fn retries(self, retries: usize) -> Self {
        Self { retries, ..self }
    }

    /// Sets how many calls this model and its clones have in flight at once, which is at least one. The
    /// rest wait their turn before their deadline starts. By default a process makes 256 to each server.
    #[must_use]
    pub fn max_in_flight(self, calls: usize) -> Self {
        let places = Semaphore::new(calls.clamp(1, Semaphore::MAX_PERMITS));
        Self { places: Some(Arc::new(places)), ..self }
    }

    /// The JSON that is sent for `request`.
    ///
    /// # Errors
    ///
    /// If neither the request nor this client names a model.
    pub fn body(&self, request: &Request) -> Result<Json, ModelError> {
        Ok(serde_json::from_slice(&ApiCall::new(self, request, false)?.body())
            .expect("a body is JSON"))
    }

    fn server(&self) -> &str {
        &self.server.origin
    }
}

impl Model for HttpModel {
    fn takes_attachments(&self) -> bool {
        true
    }

    /// It keeps its own [`timeout`](Self::timeout), which starts once the call has its turn.
    fn time_limit(&self) -> Duration {
        Duration::MAX
    }

    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(self.exchange_in_turn(request, None))
    }

    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        Box::pin(self.exchange_in_turn(request, Some(on_text)))
    }
}

impl fmt::Debug for HttpModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpModel")
            .field("api", &self.api)
            .field("server", &self.server())
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

fn build(client: ClientBuilder) -> Result<Client, Error> {
    let client = client
        .user_agent(concat!("agentml/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none());
    client.build().map_err(|error| Error::Config(format!("cannot set up HTTP: {}", causes(&error))))
}

fn parse_base(url: &str) -> Result<Url, Error> {
    let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::Config("a base URL must start with `https://` or `http://`".into()))
}
