//! A model call in a span with OpenTelemetry's names. No span holds a prompt or a reply.

use tracing::field::Empty;
use tracing::{Instrument, Span, info_span};

use super::{Model, OnText};
use crate::protocol::{ModelError, Reply, Request, usage_of};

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
        gen_ai.request.max_tokens = request.max_output_tokens,
        gen_ai.request.temperature = request.temperature,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        "error.type" = Empty,
    );
    let answer = async {
        let result = match on_text {
            Some(on_text) => model.stream(request, on_text).await,
            None => model.generate(request).await,
        };
        let usage = usage_of(&result);
        Span::current()
            .record("gen_ai.usage.input_tokens", usage.input)
            .record("gen_ai.usage.cache_read.input_tokens", usage.cached)
            .record("gen_ai.usage.cache_creation.input_tokens", usage.cache_written)
            .record("gen_ai.usage.output_tokens", usage.output)
            .record(
                "error.type",
                result.as_ref().err().map(|error| tracing::field::debug(error.kind())),
            );
        result
    };
    answer.instrument(span).await
}
