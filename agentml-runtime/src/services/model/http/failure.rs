//! What a failed attempt means, and whether to try again.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value as Json;

use super::answer::Stop;
use super::extra::Extra;
use super::json::{items, text};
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
    /// Try again without the first of these extras that the request had.
    LeaveOut(Vec<Extra>),
    /// Try again with a new token.
    Renew,
    /// It is the model's reply that failed, and not the call.
    Accept(Box<Stop>),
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
        let json = match serde_json::from_slice(body) {
            Ok(Json::Array(mut errors)) if !errors.is_empty() => errors.swap_remove(0),
            Ok(json) => json,
            Err(_) => String::from_utf8_lossy(body).into(),
        };
        // Some servers have only the name of the status in `error`, and the cause beside it.
        let is_beside = json["message"].is_string() && !json["error"].is_object();
        let error = json.get("error").filter(|_| !is_beside).unwrap_or(&json);
        self.failure(status, Some(headers), error)
    }

    /// The failure that an `error` in a successful response stands for, if it names a status.
    pub(super) fn rejected_in_body(&self, error: &Json) -> Option<Failure> {
        let status = |field| match &error[field] {
            Json::Number(code) => u16::try_from(code.as_u64()?).ok(),
            name => text(name).parse().ok().or(status_named(text(name))),
        };
        let mut codes = ["code", "status", "type"].into_iter().filter_map(status);
        let code = codes.find(|code| (400..600).contains(code))?;
        Some(self.failure(StatusCode::from_u16(code).ok()?, None, error))
    }

    fn failure(&self, status: StatusCode, headers: Option<&HeaderMap>, error: &Json) -> Failure {
        let (code, words, delay) = (status.as_u16(), words_of(error), delay(headers, error));
        let names = [text(&error["code"]), text(&error["type"])];
        let is_spent = match (code, self.api) {
            (402, _) => true,
            (400, _) => ["credit balance", "usage limits"].iter().any(|it| words.contains(it)),
            // Anthropic's own server says when to come back, unless a cap on spending is the cause.
            (429, Api::Anthropic) => delay.is_none() && headers.is_some() && self.cloud.is_none(),
            (429, Api::Gemini) => error["details"].to_string().contains("PerDay"),
            (429, _) => names.iter().any(|name| {
                matches!(*name, "insufficient_quota" | "credit_balance_exhausted")
                    || name.ends_with("_spend_limit_exceeded")
                    || name.ends_with("_usage_limit_exceeded")
            }),
            _ => false,
        };
        let advice = headers.and_then(|headers| headers.get("x-should-retry"));
        let is_passing = match (advice, self.api) {
            (Some(advice), _) => advice == "true" && !matches!(code, 401 | 403),
            _ if is_spent => false,
            (_, Api::OpenAiChat | Api::OpenAiResponses | Api::Anthropic) => {
                matches!(code, 408 | 409 | 429 | 500..)
            }
            (_, Api::Gemini) => matches!(code, 408 | 429 | 500 | 502..=504 | 529),
            (_, Api::Ollama) => matches!(code, 429 | 500 | 502 | 503),
        };
        let remedy = match (code, names[0]) {
            _ if is_passing => Remedy::Wait(delay.unwrap_or_default()),
            _ if is_spent => Remedy::GiveUp,
            (400, "content_filter" | "content_policy_violation") => {
                Remedy::Accept(Stop::Refused(words.clone()).into())
            }
            (400, "tool_use_failed" | "json_validate_failed") => {
                Remedy::Accept(Stop::Malformed(words.clone()).into())
            }
            (400 | 422, _) => Remedy::LeaveOut(Extra::blamed(text(&error["param"]), &words)),
            (401, _) => Remedy::Renew,
            (403, _) if words.contains("expired") => Remedy::Renew,
            _ => Remedy::GiveUp,
        };
        let words = match names[0] {
            code @ "context_length_exceeded" => format!("{words} ({code})"),
            _ => words,
        };
        let kind = if is_spent && !is_passing {
            ModelErrorKind::Quota
        } else {
            ModelErrorKind::Status(code)
        };
        let message = format!("{} answered {status}: {}", self.server(), self.quote(&words));
        Failure { error: ModelError::new(kind, message), remedy }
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
        let decoded: Vec<_> = self.base.query_pairs().map(|(_, value)| value).collect();
        let secrets = headers
            .chain(in_url)
            .chain(decoded.iter().map(|value| &**value))
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
            .chars()
            .take(MAX_QUOTED_CHARS)
            .collect()
    }
}

/// What an `error` says. A gateway's own message may hide the cause, which it then quotes beside it.
pub(super) fn words_of(error: &Json) -> String {
    let plain =
        |json: &Json| json.as_str().map_or_else(|| without_input(json).to_string(), str::to_owned);
    let message = plain(error.get("message").filter(|it| !it.is_null()).unwrap_or(error));
    match &error["metadata"]["raw"] {
        Json::Null => message,
        cause => format!("{message}: {}", plain(cause)),
    }
}

/// Servers that validate with pydantic quote the whole request, which names every setting and holds the prompt.
fn without_input(json: &Json) -> Json {
    match json {
        Json::Array(items) => items.iter().map(without_input).collect(),
        Json::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != "input")
            .map(|(key, it)| (key, without_input(it)))
            .collect(),
        other => other.clone(),
    }
}

/// The status that goes with an error of this name, for the errors that pass or that are ours to mend.
fn status_named(name: &str) -> Option<u16> {
    Some(match name {
        "content_filter" | "tool_use_failed" | "json_validate_failed" => 400,
        "invalid_request_error" => 400,
        "rate_limit_error" | "rate_limit_exceeded" | "insufficient_quota" => 429,
        "too_many_requests" | "RESOURCE_EXHAUSTED" | "throttlingException" => 429,
        "api_error" | "server_error" | "INTERNAL" | "internalServerException" => 500,
        "UNAVAILABLE" | "serviceUnavailableException" => 503,
        "overloaded_error" => 529,
        _ => return None,
    })
}

/// How long the server has asked the caller to wait.
fn delay(headers: Option<&HeaderMap>, error: &Json) -> Option<Duration> {
    let header = |name| headers?.get(name)?.to_str().ok().map(str::trim);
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

/// `error`, as one of the kind `Overflow` if it says that the prompt is too long. Few servers have a code for that.
pub(super) fn as_overflow(error: ModelError) -> ModelError {
    const SIGNS: [&str; 9] = [
        "context_length_exceeded",
        "context length",
        "context window",
        "context size",
        "prompt is too long",
        "input is too long",
        "input token count",
        "number of tokens allowed",
        "reduce the length",
    ];
    let (message, lowered) = (error.to_string(), error.to_string().to_lowercase());
    match error.kind() {
        ModelErrorKind::Status(400 | 413 | 422)
        | ModelErrorKind::Stream
        | ModelErrorKind::Transport
            if SIGNS.iter().any(|sign| lowered.contains(sign)) =>
        {
            ModelError::new(ModelErrorKind::Overflow, message)
        }
        _ => error,
    }
}
