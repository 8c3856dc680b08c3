//! What a failed attempt means, and whether to try again.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value as Json;

use super::wire::{Extra, items};
use super::{Api, HttpModel};
use crate::protocol::{ModelError, ModelErrorKind};

const MAX_QUOTED_CHARS: usize = 400;
/// A placeholder such as `none` is no secret, and hiding it would garble the text.
const MIN_SECRET_BYTES: usize = 8;

pub(super) struct Failure {
    pub(super) error: ModelError,
    pub(super) remedy: Remedy,
}

pub(super) enum Remedy {
    GiveUp,
    /// Try again, and no sooner than this.
    Wait(Duration),
    /// Try again without these extras, if the request had any of them.
    LeaveOut(Vec<Extra>),
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self { error, remedy: Remedy::GiveUp }
    }
}

impl HttpModel {
    pub(super) fn unreachable(&self, error: reqwest::Error) -> Failure {
        let message = format!(
            "the call to {} failed: {}",
            self.server(),
            self.quote(&causes(&error.without_url()))
        );
        Failure { error: ModelError::transport(message), remedy: Remedy::Wait(Duration::ZERO) }
    }

    pub(super) fn rejected(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Failure {
        let json: Json = serde_json::from_slice(body).unwrap_or_default();
        let error = &json["error"];
        let detail = error["message"]
            .as_str()
            .or(error.as_str())
            .map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let (code, delay) = (status.as_u16(), delay(headers, error));
        let is_spent = code == 429
            && match self.api {
                Api::Anthropic => delay.is_none(),
                Api::Gemini => error["details"].to_string().contains("PerDay"),
                _ => [&error["code"], &error["type"]].iter().filter_map(|name| name.as_str()).any(
                    |name| {
                        matches!(name, "insufficient_quota" | "credit_balance_exhausted")
                            || name.ends_with("_spend_limit_exceeded")
                            || name.ends_with("_usage_limit_exceeded")
                    },
                ),
            };
        let is_passing =
            match (headers.get("x-should-retry").map(|advice| advice == "true"), self.api) {
                (Some(advice), _) => advice && !matches!(code, 401 | 403),
                _ if is_spent => false,
                (_, Api::OpenAiChat | Api::OpenAiResponses | Api::Anthropic) => {
                    matches!(code, 408 | 409 | 429 | 500..)
                }
                (_, Api::Gemini) => matches!(code, 408 | 429 | 500 | 502..=504 | 529),
                (_, Api::Ollama) => matches!(code, 429 | 500 | 502 | 503),
            };
        let remedy = match code {
            _ if is_passing => Remedy::Wait(delay.unwrap_or_default()),
            // Gemini names no cause when it has too many tools to force one.
            400 if self.api == Api::Gemini && detail.contains("invalid argument") => {
                Remedy::LeaveOut(vec![Extra::ForcedTool])
            }
            400 => {
                let words = format!("{detail} {}", error["param"])
                    .to_lowercase()
                    .replace("forced tool", "tool_choice");
                Remedy::LeaveOut(
                    Extra::NAMED
                        .into_iter()
                        .filter(|(_, name)| words.contains(name))
                        .map(|(extra, _)| extra)
                        .collect(),
                )
            }
            _ => Remedy::GiveUp,
        };
        let kind = if is_spent && !is_passing {
            ModelErrorKind::Quota
        } else {
            ModelErrorKind::Status(code)
        };
        Failure {
            error: ModelError::new(
                kind,
                format!("{} answered {status}: {}", self.server(), self.quote(&detail)),
            ),
            remedy,
        }
    }

    /// A server's own words, cut short and without the secrets that they may echo.
    pub(super) fn quote(&self, text: &str) -> String {
        let headers = self
            .headers
            .values()
            .filter_map(|value| str::from_utf8(value.as_bytes()).ok())
            .map(|value| value.trim_start_matches("Bearer "));
        let in_url = self
            .base
            .query()
            .unwrap_or_default()
            .split(['&', '='])
            .chain(self.base.password())
            .chain([self.base.username()]);
        let secrets = headers.chain(in_url).filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
            .chars()
            .take(MAX_QUOTED_CHARS)
            .collect()
    }
}

/// How long the server has asked the caller to wait.
fn delay(headers: &HeaderMap, error: &Json) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let seconds =
        |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    let date = |text| {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    (header("retry-after-ms").and_then(|text| seconds(text, 0.001)))
        .or_else(|| {
            header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text)))
        })
        .or_else(|| {
            items(&error["details"])
                .find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0))
        })
}

/// An error with its causes, which is where reqwest keeps the useful part.
pub(super) fn causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
