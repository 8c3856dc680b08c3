//! Errors as `application/problem+json`, in words that any caller may read.

use std::time::Duration;

use agentml_runtime::Error;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// A refusal may quote its request, but not all of it.
const MAX_DETAIL_BYTES: usize = 2000;

pub(crate) struct Problem {
    status: StatusCode,
    detail: String,
    retry_after: Option<Duration>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let mut detail = detail.into();
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        Self { status, detail, retry_after: None }
    }

    pub(crate) fn malformed(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(crate) fn too_many(detail: impl Into<String>, retry_after: Duration) -> Self {
        Self { retry_after: Some(retry_after), ..Self::new(StatusCode::TOO_MANY_REQUESTS, detail) }
    }

    /// The problem for an error that is the caller's to mend, and whose words are only of the request.
    pub(crate) fn of_callers(error: &Error) -> Option<Self> {
        let status = match error {
            Error::UnknownConversation { .. } => StatusCode::NOT_FOUND,
            Error::InvalidPayload { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            Error::NoApproval { .. } | Error::Ended => StatusCode::CONFLICT,
            Error::QueueFull { .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::ShutDown => return Some(Self::unavailable()),
            _ => return None,
        };
        Some(Self::new(status, error.to_string()))
    }

    /// The problem for any other. The error's own words are for the operator, since they are of the chart or the store.
    pub(crate) fn of_ours(error: &Error) -> Self {
        match error {
            Error::Store(_) => Self::unavailable(),
            Error::Unsaveable { .. } => {
                Self::invalid("the conversation could not be stored with this input")
            }
            Error::InvalidData { .. } | Error::Config(_) => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the service is set up wrongly")
            }
            _ => Self::new(StatusCode::CONFLICT, "the conversation cannot go on as it stands"),
        }
    }

    fn unavailable() -> Self {
        let problem = Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the conversations are out of reach for now",
        );
        Self { retry_after: Some(Duration::from_secs(1)), ..problem }
    }

    pub(crate) fn detail(&self) -> &str {
        &self.detail
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail, retry_after } = self;
        let body = json!({"type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail});
        let retry_after =
            retry_after.map(|time| [(header::RETRY_AFTER, time.as_secs_f64().ceil().to_string())]);
        (
            status,
            [(header::CONTENT_TYPE, "application/problem+json")],
            retry_after,
            body.to_string(),
        )
            .into_response()
    }
}
