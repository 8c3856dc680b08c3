//! A model call in a span with OpenTelemetry's names.

use std::sync::{Mutex, PoisonError};

use tracing::field::Empty;
use tracing::{Instrument, Span, info_span};

use super::{Model, OnText, capture};
use crate::protocol::{ModelError, ModelErrorKind, ReasoningFilter, Reply, Request, usage_of};

pub(crate) async fn call(
    model: &dyn Model,
    request: &Request,
    on_text: Option<OnText<'_>>,
) -> Result<Reply, ModelError> {
    let span = info_span!(
        "chat",
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = Empty,
        gen_ai.request.model = Empty,
        gen_ai.request.max_tokens = request.max_output_tokens.map(i64::from),
        gen_ai.request.temperature = request.temperature,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.system_instructions = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    );
    let answer = async {
        let result = match on_text {
            _ if !request.attachments.is_empty() && !model.takes_attachments() => {
                Err(ModelError::new(ModelErrorKind::Unsupported, "the model takes no attachments"))
            }
            Some(on_text) => stream_answer(model, request, on_text).await,
            None => model.generate(request).await,
        };
        let usage = usage_of(&result);
        capture::record(&Span::current(), request, result.as_ref().ok());
        Span::current()
            .record("gen_ai.usage.input_tokens", signed(usage.input))
            .record("gen_ai.usage.cache_read.input_tokens", signed(usage.cached))
            .record("gen_ai.usage.cache_creation.input_tokens", signed(usage.cache_written))
            .record("gen_ai.usage.output_tokens", signed(usage.output))
            .record("otel.status_code", result.is_err().then_some("ERROR"))
            .record(
                "error.type",
                result.as_ref().err().map(|error| tracing::field::debug(error.kind())),
            );
        result
    };
    answer.instrument(span).await
}

/// OpenTelemetry has no unsigned numbers, and would get one as a string.
fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// Passes on the text that follows any reasoning.
async fn stream_answer(
    model: &dyn Model,
    request: &Request,
    on_text: OnText<'_>,
) -> Result<Reply, ModelError> {
    // A model that knows only text writes its calls as JSON, which no person is to be shown.
    let held = Mutex::new(request.tools().map(|_| String::new()));
    let show = |mut text: String| {
        let mut held = held.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(start) = &mut *held {
            start.push_str(&text);
            if start.trim_start().chars().next().is_none_or(|first| "{`".contains(first)) {
                return;
            }
            text = held.take().unwrap_or_default();
        }
        if !text.is_empty() {
            on_text(&text);
        }
    };
    let filter = Mutex::new(ReasoningFilter::default());
    let pass =
        |piece: &str| show(filter.lock().unwrap_or_else(PoisonError::into_inner).pass(piece));
    let reply = model.stream(request, &pass).await?;
    show(filter.into_inner().unwrap_or_else(PoisonError::into_inner).finish());
    if let Some(held) = held.into_inner().unwrap_or_else(PoisonError::into_inner)
        && reply.as_turn().is_ok_and(|(text, _)| !text.is_empty())
    {
        on_text(&held);
    }
    Ok(reply)
}
