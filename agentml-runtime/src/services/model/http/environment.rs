//! Each provider's usual environment variables.

use super::{Api, HttpModel, Offering};
use crate::chart::Provider;
use crate::error::Error;
use crate::services::env::variable;

const OLLAMA_PORT: u16 = 11434;

impl HttpModel {
    /// A client for a provider, set up by its usual variables.
    ///
    /// OpenAI's own server gets the Responses API, and one in `OPENAI_BASE_URL` gets Chat Completions,
    /// unless `AGENTML_OPENAI_API` is `responses` or `chat`.
    ///
    /// # Errors
    ///
    /// If a key is missing or a value is malformed. The error names the variable.
    pub fn from_env(provider: Provider) -> Result<Self, Error> {
        Self::from_variables(provider, &variable)
    }

    fn from_variables(
        provider: Provider,
        variable: &dyn Fn(&str) -> Result<Option<String>, Error>,
    ) -> Result<Self, Error> {
        let first = |names: &[&'static str]| {
            names
                .iter()
                .find_map(|name| variable(name).map(|value| Some((*name, value?))).transpose())
                .transpose()
        };
        let blame = |name: &'static str| move |error| Error::Config(format!("{name}: {error}"));
        let (keys, bases): (&[_], &[_]) = match provider {
            Provider::OpenAi => (&["OPENAI_API_KEY"], &["OPENAI_BASE_URL"]),
            Provider::Anthropic => {
                (&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], &["ANTHROPIC_BASE_URL"])
            }
            Provider::Gemini => {
                (&["GOOGLE_API_KEY", "GEMINI_API_KEY"], &["GOOGLE_GEMINI_BASE_URL"])
            }
            Provider::Ollama => (&["OLLAMA_API_KEY"], &["OLLAMA_HOST", "OLLAMA_BASE_URL"]),
        };
        let base = first(bases)?;
        let api = match (provider, variable("AGENTML_OPENAI_API")?.as_deref()) {
            (Provider::Anthropic, _) => Api::Anthropic,
            (Provider::Gemini, _) => Api::Gemini,
            (Provider::Ollama, _) => Api::Ollama,
            (Provider::OpenAi, Some("chat")) => Api::OpenAiChat,
            (Provider::OpenAi, None) if base.is_some() => Api::OpenAiChat,
            (Provider::OpenAi, None | Some("responses")) => Api::OpenAiResponses,
            (Provider::OpenAi, Some(_)) => {
                return Err(Error::Config(
                    "AGENTML_OPENAI_API must be `responses` or `chat`".into(),
                ));
            }
        };

        let mut model = Self::new(api)?;
        model = match first(keys)? {
            Some((name @ "ANTHROPIC_AUTH_TOKEN", token)) => {
                model.header("authorization", &format!("Bearer {token}")).map_err(blame(name))?
            }
            Some((name, key)) => model.key(&key).map_err(blame(name))?,
            None if provider == Provider::Ollama => model,
            None => {
                return Err(Error::Config(format!(
                    "set {} (a local server that needs no key takes any value)",
                    keys.join(" or ")
                )));
            }
        };
        model = match base {
            // Ollama's own clients take a bare host.
            Some((name, host)) if provider == Provider::Ollama && !host.contains("://") => {
                let host = if host.starts_with(':') { format!("127.0.0.1{host}") } else { host };
                let has_port = host
                    .trim_end_matches('/')
                    .rsplit_once(':')
                    .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
                let url = if has_port {
                    format!("http://{host}")
                } else {
                    format!("http://{}:{OLLAMA_PORT}", host.trim_end_matches('/'))
                };
                model.base_url(&url).map_err(blame(name))?
            }
            Some((name, url)) => model.base_url(&url).map_err(blame(name))?,
            None => model,
        };
        Ok(match variable("AGENTML_OFFERING")?.as_deref() {
            None => model,
            Some("tools") => model.offering(Offering::Tools),
            Some("chart-schema") => model.offering(Offering::ChartSchema),
            Some("state-schema") => model.offering(Offering::StateSchema),
            Some(_) => {
                return Err(Error::Config(
                    "AGENTML_OFFERING must be `tools`, `chart-schema` or `state-schema`".into(),
                ));
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(provider: Provider, set: &[(&str, &str)]) -> Result<HttpModel, Error> {
        HttpModel::from_variables(provider, &|name| {
            Ok(set.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
        })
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
