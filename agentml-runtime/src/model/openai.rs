//! OpenAI's Chat Completions API, which many other servers speak too.

use std::fmt;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Response, Url};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Model, ModelError, ModelErrorKind, ModelFuture, Reply, Request, StrictSchema};
use crate::error::Error;

const DEFAULT_BASE_URL: &str = "https://api.openai.com/v1";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_QUOTED_CHARS: usize = 400;

/// A model behind OpenAI's Chat Completions API or a compatible server.
#[derive(Clone)]
pub struct OpenAi {
    client: Client,
    endpoint: Url,
    key: String,
    model: Option<String>,
    timeout: Duration,
}

impl OpenAi {
    /// A client for OpenAI's own API, with this key.
    ///
    /// # Errors
    ///
    /// If the key cannot go in a header, or TLS cannot be set up.
    pub fn new(api_key: &str) -> Result<Self, Error> {
        let key = api_key.trim().to_owned();
        if HeaderValue::from_str(&key).is_err() {
            return Err(Error::Config(
                "the OpenAI key has characters that cannot go in a header".into(),
            ));
        }
        let client =
            Client::builder().user_agent(concat!("agentml/", env!("CARGO_PKG_VERSION"))).build();
        let client = client
            .map_err(|error| Error::Config(format!("cannot set up HTTP: {}", chain(&error))))?;
        Ok(Self {
            client,
            endpoint: endpoint(DEFAULT_BASE_URL)?,
            key,
            model: None,
            timeout: DEFAULT_TIMEOUT,
        })
    }

    /// A client set up by `OPENAI_API_KEY` and, if it is set, `OPENAI_BASE_URL`.
    ///
    /// # Errors
    ///
    /// If the key is missing, or either value is malformed.
    pub fn from_env() -> Result<Self, Error> {
        let key = crate::env::variable("OPENAI_API_KEY")?.ok_or_else(|| {
            Error::Config(
                "OPENAI_API_KEY is not set (a local server that needs no key takes any value)"
                    .into(),
            )
        })?;
        let client = Self::new(&key)?;
        match crate::env::variable("OPENAI_BASE_URL")? {
            Some(url) => client
                .base_url(&url)
                .map_err(|error| Error::Config(format!("OPENAI_BASE_URL: {error}"))),
            None => Ok(client),
        }
    }

    /// Uses another server, such as `http://127.0.0.1:8080/v1`.
    ///
    /// # Errors
    ///
    /// If `url` is not an HTTP or HTTPS URL.
    pub fn base_url(self, url: &str) -> Result<Self, Error> {
        Ok(Self { endpoint: endpoint(url)?, ..self })
    }

    /// Uses this model, whichever one the document names.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Sets how long one call may take. The default is 90 seconds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    async fn call(&self, request: &Request) -> Result<Reply, ModelError> {
        let strict = StrictSchema::new(request).map(StrictSchema::in_object);
        let mut authorization =
            HeaderValue::from_str(&format!("Bearer {}", self.key)).expect("the key was checked");
        authorization.set_sensitive(true);
        let post = self.client.post(self.endpoint.clone()).header(AUTHORIZATION, authorization);
        let post = post.timeout(self.timeout).json(&self.body(request, strict.as_ref())?);
        let response = post.send().await.map_err(|error| self.failure(error))?;

        let status = response.status();
        let body = self.read(response).await?;
        if !status.is_success() {
            let json: Json = serde_json::from_slice(&body).unwrap_or_default();
            let detail = json["error"]["message"]
                .as_str()
                .map_or_else(|| String::from_utf8_lossy(&body), Into::into);
            let message = format!("{} answered {status}: {}", self.server(), self.quote(&detail));
            return Err(ModelError::new(ModelErrorKind::Status(status.as_u16()), message));
        }
        let text = self.text_of(&body)?;
        Ok(Reply::new(match strict {
            Some(strict) => strict.restore(text),
            None => text,
        }))
    }

    fn body(&self, request: &Request, strict: Option<&StrictSchema>) -> Result<Json, ModelError> {
        let model = self.model.as_ref().or(request.model.as_ref()).ok_or_else(|| {
            ModelError::new(
                ModelErrorKind::Unsupported,
                "no model is named: set `model` on `generate`, or AGENTML_MODEL",
            )
        })?;
        let format = strict.map(|strict| {
            json!({"type": "json_schema", "json_schema": {"name": "reply", "strict": strict.is_exact(), "schema": strict.json()}})
        });
        let fields = [
            ("model", json!(model)),
            ("messages", json!(request.messages())),
            ("response_format", json!(format)),
            ("max_completion_tokens", json!(request.max_output_tokens)),
            ("temperature", json!(request.temperature)),
            ("reasoning_effort", json!(request.reasoning)),
        ];
        Ok(fields.into_iter().filter(|(_, value)| !value.is_null()).collect())
    }

    async fn read(&self, mut response: Response) -> Result<Vec<u8>, ModelError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failure(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                return Err(ModelError::transport(format!(
                    "the response is larger than {MAX_BODY_BYTES} bytes"
                )));
            }
        }
        Ok(body)
    }

    fn text_of(&self, body: &[u8]) -> Result<String, ModelError> {
        let Completion { choices } = serde_json::from_slice(body).map_err(|_| {
            let body = self.quote(&String::from_utf8_lossy(body));
            ModelError::transport(format!(
                "{} did not answer with a chat completion: {body}",
                self.server()
            ))
        })?;
        let Choice { message, finish_reason } = choices.into_iter().next().unwrap_or_default();
        let (kind, message) = match (message.refusal, finish_reason.as_deref(), message.content) {
            (Some(refusal), ..) if !refusal.is_empty() => {
                (ModelErrorKind::Refused, format!("the model refused: {}", self.quote(&refusal)))
            }
            (_, Some("content_filter"), _) => {
                (ModelErrorKind::Refused, "a content filter stopped the reply".into())
            }
            (_, Some("length"), _) => {
                (ModelErrorKind::Truncated, "the reply ran into the limit on output tokens".into())
            }
            (_, _, Some(text)) if !text.trim().is_empty() => return Ok(text),
            _ => (ModelErrorKind::Empty, "the reply has no text".into()),
        };
        Err(ModelError::new(kind, message))
    }

    fn failure(&self, error: reqwest::Error) -> ModelError {
        if error.is_timeout() {
            return ModelError::new(
                ModelErrorKind::Timeout,
                format!("{} did not answer within {:?}", self.server(), self.timeout),
            );
        }
        ModelError::transport(format!(
            "the call to {} failed: {}",
            self.server(),
            chain(&error.without_url())
        ))
    }

    /// The scheme, host and port alone, since a URL can hold credentials.
    fn server(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }

    /// A server's own words, cut short and without the key that they may echo.
    fn quote(&self, text: &str) -> String {
        // A placeholder such as `none` is no secret, and hiding it would garble the text.
        let text =
            if self.key.len() >= 8 { text.replace(&self.key, "[key]") } else { text.to_owned() };
        text.chars().take(MAX_QUOTED_CHARS).collect()
    }
}

impl Model for OpenAi {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(self.call(request))
    }
}

impl fmt::Debug for OpenAi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAi")
            .field("server", &self.server())
            .field("model", &self.model)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

fn endpoint(base: &str) -> Result<Url, Error> {
    let url = Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url =
        url.ok_or_else(|| Error::Config("the base URL must look like `https://host/v1`".into()))?;
    url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
    Ok(url)
}

/// An error with its causes, which is where reqwest keeps the useful part.
fn chain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize, Default)]
struct Choice {
    message: ChoiceMessage,
    finish_reason: Option<String>,
}

#[derive(Deserialize, Default)]
struct ChoiceMessage {
    content: Option<String>,
    refusal: Option<String>,
}
