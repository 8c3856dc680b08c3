//! Each provider's and each cloud's usual environment variables.

use std::time::Duration;

use super::{Api, HttpModel, Offering};
use crate::chart::Provider;
use crate::error::Error;
use crate::services::env::variable;

const OLLAMA_PORT: u16 = 11434;
/// `gcloud` reads a token from here too.
const GOOGLE_TOKEN: &str = "CLOUDSDK_AUTH_ACCESS_TOKEN";
const GOOGLE_KEYS: &[&str] = &["GOOGLE_API_KEY", "GEMINI_API_KEY"];

impl HttpModel {
    /// A client for a provider, set up by its usual variables.
    ///
    /// OpenAI's own server gets the Responses API, and one in `OPENAI_BASE_URL` gets Chat Completions,
    /// unless `AGENTML_OPENAI_API` is `responses` or `chat`. A provider that has no key of its own is
    /// reached through Azure, Bedrock or Vertex if their variables are set.
    ///
    /// # Errors
    ///
    /// If a key is missing or a value is malformed. The error names the variable.
    pub fn from_env(provider: Provider) -> Result<Self, Error> {
        Variables(&variable).provider(provider)
    }

    /// Whether one of the provider's variables is set, rightly or wrongly, or else it needs none.
    #[cfg(feature = "trial")]
    pub(crate) fn is_set_up(provider: Provider) -> bool {
        let is_any_set = std::cell::Cell::new(false);
        let watched = |name: &str| {
            let value = variable(name);
            // The project's own variables tune a provider, and choose none.
            let is_set = !name.starts_with("AGENTML_") && !matches!(value, Ok(None));
            is_any_set.set(is_any_set.get() || is_set);
            value
        };
        Variables(&watched).provider(provider).is_ok() || is_any_set.get()
    }

    /// A client for `model` at `service`, which is a provider or a cloud, unless it is neither.
    pub(crate) fn at_service(service: &str, model: &str) -> Result<Option<Self>, Error> {
        Variables(&variable).service(service, model)
    }
}

#[derive(Clone, Copy)]
struct Variables<'a>(&'a dyn Fn(&str) -> Result<Option<String>, Error>);

/// A variable that is set.
struct Setting {
    name: &'static str,
    value: String,
}

impl Setting {
    /// Names the variable in any error that comes of its value.
    fn apply<T>(&self, make: impl FnOnce(&str) -> Result<T, Error>) -> Result<T, Error> {
        make(&self.value).map_err(|error| Error::Config(format!("{}: {error}", self.name)))
    }

    fn must_be(&self, what: &str) -> Error {
        Error::Config(format!("{} must be {what}", self.name))
    }
}

impl Variables<'_> {
    fn first(self, names: &[&'static str]) -> Result<Option<Setting>, Error> {
        let read = |&name| self.0(name).map(|value| Some(Setting { name, value: value? }));
        names.iter().find_map(|name| read(name).transpose()).transpose()
    }

    fn has(self, names: &[&'static str]) -> Result<bool, Error> {
        Ok(self.first(names)?.is_some())
    }

    fn required(self, names: &[&'static str]) -> Result<Setting, Error> {
        self.first(names)?.ok_or_else(|| Error::Config(format!("set {}", names.join(" or "))))
    }

    fn service(self, service: &str, model: &str) -> Result<Option<HttpModel>, Error> {
        let client = match service {
            "openai" => self.provider(Provider::OpenAi)?,
            "anthropic" => self.provider(Provider::Anthropic)?,
            "gemini" => self.provider(Provider::Gemini)?,
            "ollama" => self.provider(Provider::Ollama)?,
            "azure" => self.tuned(self.azure()?)?,
            "bedrock" => self.tuned(self.bedrock()?)?,
            "vertex" if model.starts_with("claude") => self.tuned(self.vertex_claude()?)?,
            "vertex" => self.tuned(self.vertex_gemini()?)?,
            _ => return Ok(None),
        };
        Ok(Some(client.model(model)))
    }

    fn provider(self, provider: Provider) -> Result<HttpModel, Error> {
        self.tuned(match provider {
            Provider::OpenAi => self.openai()?,
            Provider::Anthropic => self.anthropic()?,
            Provider::Gemini => self.gemini()?,
            Provider::Ollama => self.ollama()?,
        })
    }

    fn openai(self) -> Result<HttpModel, Error> {
        let (keys, bases) = (&["OPENAI_API_KEY"], &["OPENAI_BASE_URL"]);
        if !self.has(keys)? && self.has(&["AZURE_OPENAI_ENDPOINT"])? {
            return self.azure();
        }
        let usual = if self.has(bases)? { Api::OpenAiChat } else { Api::OpenAiResponses };
        self.direct(self.openai_api(usual)?, keys, bases)
    }

    fn openai_api(self, usual: Api) -> Result<Api, Error> {
        let Some(choice) = self.first(&["AGENTML_OPENAI_API"])? else { return Ok(usual) };
        match &*choice.value {
            "chat" => Ok(Api::OpenAiChat),
            "responses" => Ok(Api::OpenAiResponses),
            _ => Err(choice.must_be("`responses` or `chat`")),
        }
    }

    fn anthropic(self) -> Result<HttpModel, Error> {
        let keys = &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
        match self.has(keys)? {
            false if self.has(&["AWS_BEARER_TOKEN_BEDROCK"])? => self.bedrock(),
            false if self.has(&["ANTHROPIC_VERTEX_PROJECT_ID"])? => self.vertex_claude(),
            _ => self.direct(Api::Anthropic, keys, &["ANTHROPIC_BASE_URL"]),
        }
    }

    fn gemini(self) -> Result<HttpModel, Error> {
        let switch = self.first(&["GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI"])?;
        // A gateway that has been named is not passed by.
        let has_gateway =
            self.has(&["GOOGLE_GEMINI_BASE_URL"])? && !self.has(&["GOOGLE_VERTEX_BASE_URL"])?;
        if !has_gateway
            && switch.is_some_and(|it| it.value == "1" || it.value.eq_ignore_ascii_case("true"))
        {
            return self.vertex_gemini();
        }
        self.direct(Api::Gemini, GOOGLE_KEYS, &["GOOGLE_GEMINI_BASE_URL"])
    }

    fn ollama(self) -> Result<HttpModel, Error> {
        let mut model = HttpModel::new(Api::Ollama)?;
        if let Some(key) = self.first(&["OLLAMA_API_KEY"])? {
            model = with_key(model, &key)?;
        }
        if let Some(host) = self.first(&["OLLAMA_HOST", "OLLAMA_BASE_URL"])? {
            model = host.apply(|host| model.base_url(&ollama_url(host)))?;
        }
        let Some(size) = self.first(&["OLLAMA_CONTEXT_LENGTH"])? else { return Ok(model) };
        let tokens = size.value.parse().map_err(|_| size.must_be("a number of tokens"))?;
        // To Ollama, zero means its own choice.
        Ok(if tokens == 0 { model } else { model.context_window(tokens) })
    }

    fn direct(
        self,
        api: Api,
        keys: &[&'static str],
        bases: &[&'static str],
    ) -> Result<HttpModel, Error> {
        let key = self.first(keys)?.ok_or_else(|| {
            let keys = keys.join(" or ");
            Error::Config(format!("set {keys} (a local server that needs no key takes any value)"))
        })?;
        self.based(with_key(HttpModel::new(api)?, &key)?, bases)
    }

    fn azure(self) -> Result<HttpModel, Error> {
        let api = self.openai_api(Api::OpenAiChat)?;
        let endpoint = self.required(&["AZURE_OPENAI_ENDPOINT"])?;
        let mut model = endpoint.apply(|endpoint| HttpModel::azure(api, endpoint))?;
        if let (None, Some(version)) = (model.api_version(), self.first(&["OPENAI_API_VERSION"])?) {
            model.base.query_pairs_mut().append_pair("api-version", &version.value);
        }
        with_key(model, &self.required(&["AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"])?)
    }

    fn bedrock(self) -> Result<HttpModel, Error> {
        let key = self.required(&["AWS_BEARER_TOKEN_BEDROCK"])?;
        let model =
            self.required(&["AWS_REGION", "AWS_DEFAULT_REGION"])?.apply(HttpModel::bedrock)?;
        self.based(with_key(model, &key)?, &["ANTHROPIC_BEDROCK_BASE_URL"])
    }

    fn vertex_claude(self) -> Result<HttpModel, Error> {
        let project = self.required(&["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"])?;
        let location = self.required(&["CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"])?;
        let model = location.apply(|at| HttpModel::vertex(Api::Anthropic, &project.value, at))?;
        let model = with_key(model, &self.required(&[GOOGLE_TOKEN])?)?;
        self.based(model, &["ANTHROPIC_VERTEX_BASE_URL"])
    }

    fn vertex_gemini(self) -> Result<HttpModel, Error> {
        let key = self.required(&[&[GOOGLE_TOKEN], GOOGLE_KEYS].concat())?;
        let location = self.first(&["GOOGLE_CLOUD_LOCATION"])?;
        // A key alone stands for a project, wherever Google runs it.
        let model = if key.name != GOOGLE_TOKEN && !self.has(&["GOOGLE_CLOUD_PROJECT"])? {
            HttpModel::on_vertex(Api::Gemini, None)?
        } else {
            let project = self.required(&["GOOGLE_CLOUD_PROJECT"])?;
            let at = |location: &str| HttpModel::vertex(Api::Gemini, &project.value, location);
            location.map_or_else(|| at("global"), |location| location.apply(at))?
        };
        self.based(with_key(model, &key)?, &["GOOGLE_VERTEX_BASE_URL"])
    }

    fn based(self, model: HttpModel, bases: &[&'static str]) -> Result<HttpModel, Error> {
        match self.first(bases)? {
            Some(base) => base.apply(|url| model.base_url(url)),
            None => Ok(model),
        }
    }

    /// Applies the variables that hold for every service.
    fn tuned(self, mut model: HttpModel) -> Result<HttpModel, Error> {
        if let Some(offering) = self.first(&["AGENTML_OFFERING"])? {
            model = model.offering(match &*offering.value {
                "tools" => Offering::Tools,
                "chart-schema" => Offering::ChartSchema,
                "state-schema" => Offering::StateSchema,
                _ => return Err(offering.must_be("`tools`, `chart-schema` or `state-schema`")),
            });
        }
        let Some(timeout) = self.first(&["AGENTML_TIMEOUT"])? else { return Ok(model) };
        let seconds = timeout.value.parse().ok().filter(|seconds| *seconds > 0.0);
        let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(model.timeout(limit.ok_or_else(|| timeout.must_be("a number of seconds above 0"))?))
    }
}

/// A variable whose name ends in `TOKEN` holds a bearer token.
fn with_key(model: HttpModel, key: &Setting) -> Result<HttpModel, Error> {
    let set = if key.name.ends_with("TOKEN") { HttpModel::bearer } else { HttpModel::key };
    key.apply(|key| set(model, key))
}

/// Ollama's own clients take a bare host, or a bare port.
fn ollama_url(host: &str) -> String {
    let host = host.trim_end_matches('/');
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    match host {
        url if url.contains("://") => url.to_owned(),
        port if port.starts_with(':') => format!("http://127.0.0.1{port}"),
        _ if has_port => format!("http://{host}"),
        _ => format!("http://{host}:{OLLAMA_PORT}"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::cloud::Method;
    use super::*;

    fn with(provider: Provider, set: &[(&str, &str)]) -> Result<HttpModel, Error> {
        let read = |name: &str| {
            Ok(set.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
        };
        Variables(&read).provider(provider)
    }

    #[test]
    fn a_missing_key_is_named() {
        for (provider, name) in [
            (Provider::OpenAi, "OPENAI_API_KEY"),
            (Provider::Anthropic, "ANTHROPIC_API_KEY"),
            (Provider::Gemini, "GEMINI_API_KEY"),
        ] {
            assert!(with(provider, &[]).unwrap_err().to_string().contains(name));
        }
    }

    #[test]
    fn a_cloud_is_reached_by_its_usual_variables() {
        let azure = ("AZURE_OPENAI_ENDPOINT", "https://shop.openai.azure.com/");
        let (azure_key, token) = (("AZURE_OPENAI_API_KEY", "k"), (GOOGLE_TOKEN, "k"));
        let vertex = ("GOOGLE_GENAI_USE_VERTEXAI", "True");
        let cases: [(_, &[_], _, _); 8] = [
            (
                Provider::OpenAi,
                &[azure, azure_key],
                "api-key",
                "shop.openai.azure.com/openai/v1/chat/completions",
            ),
            (
                Provider::OpenAi,
                &[
                    azure,
                    azure_key,
                    ("AZURE_OPENAI_AD_TOKEN", "k"),
                    ("OPENAI_API_VERSION", "2024-10-21"),
                ],
                "authorization",
                "shop.openai.azure.com/openai/deployments/m/chat/completions?api-version=2024-10-21",
            ),
            (
                Provider::OpenAi,
                &[azure, azure_key, ("OPENAI_API_KEY", "k")],
                "authorization",
                "api.openai.com/v1/responses",
            ),
            (
                Provider::Anthropic,
                &[("AWS_BEARER_TOKEN_BEDROCK", "k"), ("AWS_REGION", "eu-west-1")],
                "authorization",
                "bedrock-runtime.eu-west-1.amazonaws.com/model/m/invoke",
            ),
            (
                Provider::Anthropic,
                &[("ANTHROPIC_VERTEX_PROJECT_ID", "p"), ("CLOUD_ML_REGION", "eu"), token],
                "authorization",
                "aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/publishers/anthropic/models/m:rawPredict",
            ),
            (
                Provider::Gemini,
                &[
                    vertex,
                    ("GOOGLE_CLOUD_PROJECT", "p"),
                    ("GOOGLE_CLOUD_LOCATION", "us-east5"),
                    token,
                ],
                "authorization",
                "us-east5-aiplatform.googleapis.com/v1beta1/projects/p/locations/us-east5/publishers/google/models/m:generateContent",
            ),
            (
                Provider::Gemini,
                &[vertex, ("GOOGLE_CLOUD_PROJECT", "p"), token],
                "authorization",
                "aiplatform.googleapis.com/v1beta1/projects/p/locations/global/publishers/google/models/m:generateContent",
            ),
            (
                Provider::Gemini,
                &[vertex, ("GOOGLE_API_KEY", "k")],
                "x-goog-api-key",
                "aiplatform.googleapis.com/v1beta1/publishers/google/models/m:generateContent",
            ),
        ];
        for (provider, set, header, url) in cases {
            let model = with(provider, set).unwrap();
            assert_eq!(model.url("m", Method::Generate).as_str(), format!("https://{url}"));
            assert_eq!(Vec::from_iter(model.headers.keys()), [header]);
        }
    }

    #[test]
    fn a_value_that_cannot_be_used_is_named() {
        let key = ("AWS_BEARER_TOKEN_BEDROCK", "k");
        for (provider, set) in [
            (Provider::Anthropic, [key, ("AWS_REGION", "example.com/")]),
            (Provider::Ollama, [key, ("AGENTML_TIMEOUT", "-1")]),
            (Provider::Ollama, [key, ("OLLAMA_CONTEXT_LENGTH", "8k")]),
        ] {
            assert!(with(provider, &set).unwrap_err().to_string().starts_with(set[1].0));
        }
        let model = with(Provider::Ollama, &[("AGENTML_TIMEOUT", "1.5")]).unwrap();
        assert_eq!(model.timeout, Duration::from_millis(1500));
    }

    #[test]
    fn variables_choose_the_api_the_server_and_the_key() {
        let (key, base) = (("OPENAI_API_KEY", "k"), ("OPENAI_BASE_URL", "http://127.0.0.1:1/v1"));
        let apis = [&[key][..], &[key, base], &[key, base, ("AGENTML_OPENAI_API", "responses")]]
            .map(|set| with(Provider::OpenAi, set).unwrap().api);
        assert_eq!(apis, [Api::OpenAiResponses, Api::OpenAiChat, Api::OpenAiResponses]);
        assert_eq!(
            with(Provider::Gemini, &[("GEMINI_API_KEY", "a"), ("GOOGLE_API_KEY", "b")])
                .unwrap()
                .headers["x-goog-api-key"],
            "b"
        );
        assert_eq!(
            with(Provider::Anthropic, &[("ANTHROPIC_AUTH_TOKEN", "t")]).unwrap().headers["authorization"],
            "Bearer t"
        );
        for (host, server) in [
            ("box", "http://box:11434"),
            ("[::1]", "http://[::1]:11434"),
            ("box:8", "http://box:8"),
            (":8", "http://127.0.0.1:8"),
            ("https://box", "https://box"),
        ] {
            assert_eq!(with(Provider::Ollama, &[("OLLAMA_HOST", host)]).unwrap().server(), server);
        }
    }
}
