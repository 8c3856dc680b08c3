//! The clouds that serve a provider's API at addresses of their own.

use reqwest::Url;

use super::{Api, HttpModel, gemini};
use crate::error::Error;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Cloud {
    Azure,
    Bedrock,
    /// With the project and the location, unless a key stands for them.
    Vertex(Option<[String; 2]>),
}

/// What a call asks of a model.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Generate,
    Stream,
    Embed,
}

impl HttpModel {
    /// A client for Azure OpenAI at `endpoint`, such as `https://NAME.openai.azure.com`. A model's name
    /// is that of its deployment.
    ///
    /// It uses Azure's v1 API, unless `endpoint` has an `api-version` in its query.
    ///
    /// # Errors
    ///
    /// If `api` is not one of OpenAI's, or `endpoint` is not a URL.
    pub fn azure(api: Api, endpoint: &str) -> Result<Self, Error> {
        if !matches!(api, Api::OpenAiChat | Api::OpenAiResponses) {
            return Err(Error::Config(format!("Azure OpenAI does not speak {api:?}")));
        }
        Self { cloud: Some(Cloud::Azure), ..Self::new(api)? }.base_url(endpoint)
    }

    /// A client for Claude on Amazon Bedrock in `region`. Its [`key`](Self::key) is a Bedrock API key.
    ///
    /// # Errors
    ///
    /// If `region` cannot be the name of one.
    pub fn bedrock(region: &str) -> Result<Self, Error> {
        let base = format!("https://bedrock-runtime.{}.amazonaws.com", host_label(region)?);
        Self { cloud: Some(Cloud::Bedrock), ..Self::new(Api::Anthropic)? }.base_url(&base)
    }

    /// A client for Claude or Gemini on Vertex AI. `location` is a region, `us`, `eu` or `global`. It
    /// needs a [`token`](Self::token).
    ///
    /// # Errors
    ///
    /// If `api` is neither Anthropic's nor Gemini's, or `location` cannot be the name of one.
    pub fn vertex(api: Api, project: &str, location: &str) -> Result<Self, Error> {
        let place = [project.trim().to_owned(), host_label(location)?.to_owned()];
        Self::on_vertex(api, Some(place))
    }

    pub(super) fn on_vertex(api: Api, place: Option<[String; 2]>) -> Result<Self, Error> {
        let host = match place.as_ref().map(|[_, location]| &**location) {
            None | Some("global") => "aiplatform.googleapis.com".to_owned(),
            Some(regions @ ("us" | "eu")) => format!("aiplatform.{regions}.rep.googleapis.com"),
            Some(region) => format!("{region}-aiplatform.googleapis.com"),
        };
        let base = match api {
            Api::Anthropic => format!("https://{host}/v1"),
            Api::Gemini => format!("https://{host}"),
            _ => return Err(Error::Config(format!("Vertex AI does not speak {api:?}"))),
        };
        Self { cloud: Some(Cloud::Vertex(place)), ..Self::new(api)? }.base_url(&base)
    }

    /// The call's `gen_ai.provider.name`.
    pub(super) fn provider(&self) -> &'static str {
        match self.cloud {
            None => self.api.wire().provider(),
            Some(Cloud::Azure) => "azure.ai.openai",
            Some(Cloud::Bedrock) => "aws.bedrock",
            Some(Cloud::Vertex(_)) => "gcp.vertex_ai",
        }
    }

    /// The header for the key, unless that is a bearer token.
    pub(super) fn key_header(&self) -> Option<&'static str> {
        match (&self.cloud, self.api) {
            (Some(Cloud::Azure), _) => Some("api-key"),
            (None, Api::Anthropic) => Some("x-api-key"),
            (_, Api::Gemini) => Some("x-goog-api-key"),
            _ => None,
        }
    }

    pub(super) fn url(&self, model: &str, method: Method) -> Url {
        let own = self.api.wire().path(model, method);
        let mut url = self.base.clone();
        let mut path = url.path_segments_mut().expect("an HTTP URL has a path");
        path.pop_if_empty();
        match &self.cloud {
            None => path.extend(own),
            Some(Cloud::Azure) => {
                // The portal shows the whole address of a call, and people paste that.
                let given: Vec<_> = self.base.path().trim_end_matches('/').split('/').collect();
                let is_of_api = |next: &&str| {
                    matches!(*next, "v1" | "deployments" | "responses" | "chat" | "embeddings")
                };
                let pasted = (0..given.len())
                    .rfind(|&at| given[at] == "openai" && given.get(at + 1).is_none_or(is_of_api));
                for _ in pasted.unwrap_or(given.len())..given.len() {
                    path.pop();
                }
                path.push("openai");
                match self.api_version().as_deref() {
                    None | Some("preview" | "v1") => path.push("v1"),
                    Some(_) if own == ["responses"] => &mut path,
                    Some(_) => path.extend(["deployments", model]),
                }
                .extend(own)
            }
            Some(Cloud::Bedrock) if method == Method::Stream => {
                path.extend(["model", model, "invoke-with-response-stream"])
            }
            Some(Cloud::Bedrock) => path.extend(["model", model, "invoke"]),
            Some(Cloud::Vertex(place)) => {
                let (version, publisher, verb) = match (self.api, method) {
                    (Api::Gemini, Method::Embed) if self.predicts_embeddings(model) => {
                        (Some("v1beta1"), "google", "predict")
                    }
                    (Api::Gemini, _) => (Some("v1beta1"), "google", gemini::verb(method)),
                    (_, Method::Stream) => (None, "anthropic", "streamRawPredict"),
                    _ => (None, "anthropic", "rawPredict"),
                };
                // A name may be the end of a resource's path, as a tuned model's is.
                let name = match model.split_once('/').unwrap_or(("models", model)) {
                    ("projects" | "publishers" | "endpoints", _) => format!("{model}:{verb}"),
                    ("models", name) => format!("publishers/{publisher}/models/{name}:{verb}"),
                    (publisher, name) => format!("publishers/{publisher}/models/{name}:{verb}"),
                };
                let place = place.iter().filter(|_| !name.starts_with("projects/"));
                let place = place.flat_map(|[id, at]| ["projects", id, "locations", at]);
                path.extend(version).extend(place).extend(name.split('/'))
            }
        };
        drop(path);
        if self.api == Api::Gemini && method == Method::Stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    pub(super) fn api_version(&self) -> Option<String> {
        let version = self.base.query_pairs().find(|(name, _)| name == "api-version");
        version.map(|(_, version)| version.into_owned())
    }

    /// Vertex serves its older embedding models through another method, with another body.
    pub(super) fn predicts_embeddings(&self, model: &str) -> bool {
        matches!(self.cloud, Some(Cloud::Vertex(_)))
            && !model.contains("gemini")
            && !model.contains("maas")
    }
}

/// A region becomes part of a host's name, so it must not be able to name another host.
fn host_label(region: &str) -> Result<&str, Error> {
    let region = region.trim();
    let is_legal = |char| matches!(char, 'a'..='z' | '0'..='9' | '-');
    if region.is_empty() || !region.chars().all(is_legal) {
        return Err(Error::Config("a region has only small letters, digits and `-`".into()));
    }
    Ok(region)
}
