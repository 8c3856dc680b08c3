//! Sending a call until it is answered, within a deadline.

use std::pin::pin;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_stream::SseStream;
use tokio::time::{Instant, sleep, timeout};

use super::failure::{Failure, Remedy};
use super::wire::{Answer, ApiCall, Stop};
use super::{Api, HttpModel, anthropic};
use crate::protocol::{ModelError, ModelErrorKind, Reply, Request, Usage};
use crate::services::model::OnText;

pub(super) const MAX_BODY_BYTES: usize = 8 << 20;
/// A stream wraps every token in an event of its own.
const MAX_STREAM_BYTES: usize = 64 << 20;
const FIRST_DELAY: Duration = Duration::from_millis(250);

impl HttpModel {
    pub(super) async fn exchange_in_turn(
        &self,
        request: &Request,
        on_text: Option<OnText<'_>>,
    ) -> Result<Reply, ModelError> {
        let _place = self.places.as_deref().unwrap_or(&self.server.places).acquire().await;
        // Boxed only now, so that a call which waits takes little memory.
        Box::pin(self.exchange(request, on_text)).await
    }

    async fn exchange(
        &self,
        request: &Request,
        on_text: Option<OnText<'_>>,
    ) -> Result<Reply, ModelError> {
        let call = ApiCall::new(self, request, on_text.is_some())?;
        tracing::Span::current()
            .record("gen_ai.provider.name", self.api.wire().provider())
            .record("gen_ai.request.model", call.model);
        let late = || {
            ModelError::new(
                ModelErrorKind::Timeout,
                format!("{} did not answer within {:?}", self.server(), self.timeout),
            )
        };
        timeout(self.timeout, self.attempt_until_answered(call, on_text))
            .await
            .unwrap_or_else(|_| Err(late()))
    }

    async fn attempt_until_answered(
        &self,
        mut call: ApiCall<'_>,
        on_text: Option<OnText<'_>>,
    ) -> Result<Reply, ModelError> {
        let started = Instant::now();
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_jitter()
            .with_max_times(self.retries)
            .build();
        let known = call.refused.len();
        loop {
            let body = Bytes::from(call.body());
            let Failure { error, remedy } = match self.attempt(&call, &body, on_text).await {
                Ok(answer) => {
                    // Success without those extras shows that they caused the refusal.
                    if call.refused.len() > known {
                        self.server.note_refused(self.api, call.model, call.refused.clone());
                    }
                    return call.reply(answer, |words| self.quote(words));
                }
                Err(failure) => failure,
            };
            match remedy {
                Remedy::Wait(asked) => {
                    let delay = delays
                        .next()
                        .map(|delay| delay.max(asked))
                        .filter(|delay| started.elapsed().saturating_add(*delay) < self.timeout);
                    let Some(delay) = delay else { return Err(error) };
                    tracing::warn!(%error, ?delay, "trying a model call again");
                    sleep(delay).await;
                }
                Remedy::LeaveOut(extras) => {
                    call.leave_out(&extras);
                    if call.body() == body {
                        return Err(error);
                    }
                    tracing::warn!(%error, ?extras, "leaving out what this model does not take");
                }
                Remedy::GiveUp => return Err(error),
            }
        }
    }

    async fn attempt(
        &self,
        call: &ApiCall<'_>,
        body: &Bytes,
        on_text: Option<OnText<'_>>,
    ) -> Result<Answer, Failure> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(self.api.wire().path(call));
        if self.api == Api::Gemini && call.is_streamed {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        let mut post =
            self.client.post(url).header(CONTENT_TYPE, "application/json").body(body.clone());
        if self.api == Api::Anthropic {
            post = post.header(anthropic::VERSION.0, anthropic::VERSION.1);
        }
        let mut response = post
            .headers(self.headers.clone())
            .send()
            .await
            .map_err(|error| self.unreachable(error))?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        if let Some(on_text) = on_text.filter(|_| status.is_success()) {
            return Ok(self.read_stream(response, on_text).await);
        }

        let body = self.chunks(response, MAX_BODY_BYTES).try_collect::<Vec<_>>().await?.concat();
        if !status.is_success() {
            return Err(self.rejected(status, &headers, &body));
        }
        serde_json::from_slice(&body).ok().and_then(|json| self.api.wire().read(&json)).ok_or_else(
            || {
                let body = self.quote(&String::from_utf8_lossy(&body));
                ModelError::transport(format!(
                    "{} did not answer as its API does: {body}",
                    self.server()
                ))
                .into()
            },
        )
    }

    pub(super) fn chunks(
        &self,
        response: Response,
        limit: usize,
    ) -> impl Stream<Item = Result<Bytes, Failure>> {
        stream::try_unfold((response, 0), move |(mut response, read)| async move {
            match response.chunk().await.map_err(|error| self.unreachable(error))? {
                Some(chunk) if read + chunk.len() > limit => {
                    Err(ModelError::transport(format!("the response is larger than {limit} bytes"))
                        .into())
                }
                chunk => Ok(chunk.map(|chunk| (chunk.clone(), (response, read + chunk.len())))),
            }
        })
    }

    /// Never asks for a retry, since text that has been passed on cannot be taken back.
    async fn read_stream(&self, response: Response, on_text: OnText<'_>) -> Answer {
        let chunks = self.chunks(response, MAX_STREAM_BYTES).map_err(|failure| failure.error);
        let mut events = pin!(match self.api {
            Api::Ollama => lines(chunks).map_err(|error| error.to_string()).left_stream(),
            _ => SseStream::from_bytes_stream(chunks)
                .map_ok(|event| event.data.unwrap_or_default())
                .map_err(|error| error.to_string())
                .right_stream(),
        });
        let mut whole = Answer::default();
        while let Some(event) = events.next().await {
            let event = match event.as_deref().map(str::trim) {
                Ok("") => continue,
                Ok("[DONE]") => break,
                Ok(data) => serde_json::from_str(data).map_err(|error| error.to_string()),
                Err(error) => Err(error.clone()),
            };
            let Answer { text, usage, stop, .. } = event.map_or_else(
                |why| Answer { stop: Stop::Failed(why), ..Answer::default() },
                |event| self.api.wire().read_event(&event),
            );
            if !text.is_empty() {
                on_text(&text);
                whole.text.push_str(&text);
            }
            whole.usage = latest(whole.usage, usage);
            match stop {
                Stop::Failed(_) => return Answer { stop, ..whole },
                _ if whole.text.len() > MAX_BODY_BYTES => {
                    return Answer {
                        stop: Stop::Failed(format!(
                            "the text is larger than {MAX_BODY_BYTES} bytes"
                        )),
                        ..whole
                    };
                }
                _ if whole.stop == Stop::Unfinished => whole.stop = stop,
                Stop::Refused(more) => {
                    if let Stop::Refused(why) = &mut whole.stop {
                        why.push_str(&more)
                    }
                }
                _ => {}
            }
        }
        whole
    }
}

/// Counts in a stream are running totals, and an event may leave some out.
fn latest(known: Usage, new: Usage) -> Usage {
    Usage {
        input: known.input.max(new.input),
        cached: known.cached.max(new.cached),
        cache_written: known.cache_written.max(new.cache_written),
        output: known.output.max(new.output),
    }
}

fn lines(
    chunks: impl Stream<Item = Result<Bytes, ModelError>>,
) -> impl Stream<Item = std::io::Result<String>> {
    futures_util::AsyncBufReadExt::lines(
        Box::pin(chunks.map_err(std::io::Error::other)).into_async_read(),
    )
}
