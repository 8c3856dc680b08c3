//! `<send>` over HTTP.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, Url, redirect};
use serde_json::{Map, Value as Json, json};

use super::{Answer, Element, Extension, ExtensionFuture};
use crate::error::Error;
use crate::protocol::HostError;
use crate::services::tls::client_builder;

const MAX_REDIRECTS: usize = 5;

/// Carries out `<send type="http">` and BasicHTTP, as the namespace `http`.
///
/// A `target` that the document writes out is always allowed. A computed one, and every redirect, must
/// match [`Self::allow`].
#[derive(Clone)]
pub struct Http {
    allowed: Vec<Url>,
    timeout: Duration,
    client: OnceLock<Client>,
}

impl Http {
    /// Allows no computed target.
    pub fn new() -> Self {
        Self { allowed: Vec::new(), timeout: Duration::from_secs(30), client: OnceLock::new() }
    }

    /// Allows every URL with this one's scheme, host and port whose path is its path or lies below it.
    ///
    /// # Errors
    ///
    /// If it is not an HTTP or HTTPS URL.
    pub fn allow(mut self, url: &str) -> Result<Self, Error> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        self.allowed.push(url.ok_or_else(|| {
            Error::Config("an allowed URL must start with `https://` or `http://`".into())
        })?);
        Ok(Self { client: OnceLock::new(), ..self })
    }

    /// Sets how long a `<send>` may take. The default is 30 seconds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    fn client(&self) -> Result<&Client, HostError> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let allowed = self.allowed.clone();
        let redirects = redirects_to(move |url| is_allowed(&allowed, url), MAX_REDIRECTS);
        let client = client_builder()?.redirect(redirects).referer(false).build()?;
        Ok(self.client.get_or_init(|| client))
    }

    async fn send(&self, element: &Element) -> Result<Answer, HostError> {
        let url = Url::parse(&element.require::<String>("target")?)
            .map_err(|_| "its target is not a URL")?;
        // The rest of a URL can be a secret.
        let server = url.origin().ascii_serialization();
        if element.get("is_fixed")? != Some(true) && !is_allowed(&self.allowed, &url) {
            return Err(format!("the host does not allow this target on {server}").into());
        }
        let post = request(self.client()?, url, element)?
            .header("idempotency-key", encode(element.idempotency_key()));
        let response = post.timeout(self.timeout).send().await.map_err(|error| {
            HostError::unserved(match error.is_timeout() {
                true => format!("{server} did not answer within {:?}", self.timeout),
                false => format!("{server} could not be reached: {}", error.without_url()),
            })
        })?;
        let refusal = || format!("{server} answered {}", response.status());
        match response.status().as_u16() {
            200..300 => Ok(Answer::new()),
            408 | 429 | 500.. => Err(HostError::unserved(refusal())),
            _ => Err(refusal().into()),
        }
    }
}

/// Follows up to `most` redirects to allowed URLs, if they are 307 or 308. Any other kind would turn a
/// POST into a GET, and lose its body.
pub(super) fn redirects_to(
    is_allowed: impl Fn(&Url) -> bool + Send + Sync + 'static,
    most: usize,
) -> redirect::Policy {
    redirect::Policy::custom(move |attempt| {
        let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
        if keeps_body && attempt.previous().len() <= most && is_allowed(attempt.url()) {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

fn is_allowed(allowed: &[Url], url: &Url) -> bool {
    // A server may decode these, and then climb out of the allowed path.
    let path = url.path().to_ascii_lowercase();
    let is_plain = !path.contains("%2f") && !path.contains("%5c") && !path.contains("..");
    let is_below = |base: &Url| {
        url.path()
            .strip_prefix(base.path().trim_end_matches('/'))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    is_plain && allowed.iter().any(|base| base.origin() == url.origin() && is_below(base))
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

fn request(client: &Client, mut url: Url, element: &Element) -> Result<RequestBuilder, HostError> {
    let (event, content) = (element.get::<String>("event")?, element.attribute("content"));
    let params = element.get::<Vec<(String, Json)>>("params")?;
    if element.get("basic")? != Some(true) {
        let data = content.cloned().or(params.map(|params| Map::from_iter(params).into()));
        return Ok(client.post(url).json(&json!({"name": event, "data": data})));
    }
    let text =
        |value: &Json| encode(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let name = event.map(|event| ("_scxmleventname".to_owned(), Json::from(event)));
    let body = match content {
        Some(content) => {
            if let Some((key, Json::String(event))) = &name {
                url.query_pairs_mut().append_pair(key, event);
            }
            text(content)
        }
        None => {
            let pairs = name.into_iter().chain(params.unwrap_or_default());
            pairs
                .map(|(key, value)| format!("{}={}", encode(&key), text(&value)))
                .collect::<Vec<_>>()
                .join("&")
        }
    };
    Ok(client.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body))
}

impl Extension for Http {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(async move { self.send(&element).await })
    }
}

impl Default for Http {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Http {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Http").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
