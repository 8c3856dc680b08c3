//! Sending a call until it is answered, within a deadline.

use std::borrow::Cow;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, sleep, timeout};

use super::answer::{Answer, Stop};
use super::call::ApiCall;
use super::cloud::Method;
use super::extra::Extra;
use super::failure::{Failure, Remedy, as_overflow};
use super::{Api, HttpModel, anthropic};
use crate::protocol::{ModelError, ModelErrorKind, Reply, Request, Usage, usage_of};
use crate::services::model::OnText;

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
            .record("gen_ai.provider.name", self.provider())
            .record("gen_ai.request.model", call.model);
        let mut spent = Usage::default();
        let result = self.in_time(self.attempt_until_answered(call, on_text, &mut spent)).await;
        spent += usage_of(&result);
        let result = result
            .map_err(|error| if request.tools().is_some() { as_overflow(error) } else { error });
        result.map(|reply| reply.with_usage(spent)).map_err(|error| error.with_usage(spent))
    }

    pub(super) async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<T, ModelError> {
        timeout(self.timeout, work).await.unwrap_or_else(|_| {
            let message = format!("{} did not answer within {:?}", self.server(), self.timeout);
            Err(ModelError::new(ModelErrorKind::Timeout, message))
        })
    }

    /// `wasted` gets the tokens of the attempts that were made again.
    async fn attempt_until_answered(
        &self,
        mut call: ApiCall<'_>,
        on_text: Option<OnText<'_>>,
        wasted: &mut Usage,
    ) -> Result<Reply, ModelError> {
        let started = Instant::now();
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_jitter()
            .with_max_times(self.retries)
            .build();
        let mut left_out: Vec<(Extra, ModelError)> = Vec::new();
        let mut may_renew = self.token.is_some();
        loop {
            let (sender, result) = match self.with_fresh_token().await {
                Ok(sender) => {
                    let result = sender.attempt(&call, on_text).await;
                    (sender, result)
                }
                Err(error) => (
                    Cow::Borrowed(self),
                    Err(Failure { error, remedy: Remedy::Wait(Duration::ZERO) }),
                ),
            };
            let Failure { error, remedy } = match result {
                Ok(answer) => {
                    // Success without those extras shows that they caused the refusal.
                    for (extra, refusal) in left_out {
                        if extra.stays_refused(&refusal.to_string()) {
                            call.remember(extra);
                        }
                        report(call.model, extra, &refusal);
                    }
                    return call.reply(answer, |words| sender.quote(words));
                }
                Err(failure) => failure,
            };
            let usage = error.usage();
            match remedy {
                Remedy::Wait(asked) => {
                    let delay = delays
                        .next()
                        .map(|delay| delay.max(asked))
                        .filter(|delay| started.elapsed().saturating_add(*delay) < self.patience);
                    let Some(delay) = delay else { return Err(error) };
                    tracing::warn!(%error, ?delay, "trying a model call again");
                    sleep(delay).await;
                }
                Remedy::LeaveOut(extras) => {
                    match extras.into_iter().find(|extra| call.leave_out(*extra)) {
                        Some(extra) => left_out.push((extra, error)),
                        None => return Err(error),
                    }
                }
                Remedy::Renew if may_renew => may_renew = false,
                Remedy::Accept(stop) => {
                    let answer = Answer { stop: *stop, usage, ..Answer::default() };
                    return call.reply(answer, |words| sender.quote(words));
                }
                Remedy::Renew | Remedy::GiveUp => return Err(error),
            }
            *wasted += usage;
        }
    }

    /// This model with its hook's token among the headers, which also keeps the token out of errors.
    pub(super) async fn with_fresh_token(&self) -> Result<Cow<'_, Self>, ModelError> {
        let Some(hook) = &self.token else { return Ok(Cow::Borrowed(self)) };
        let failed = |why: String| ModelError::transport(format!("no token was to be had: {why}"));
        let token = hook().await.map_err(failed)?;
        if token.trim().is_empty() {
            return Err(failed("the hook gave an empty one".into()));
        }
        let mut sender = self.clone();
        if let Some(key) = self.key_header() {
            sender.headers.remove(key);
        }
        sender.bearer(&token).map(Cow::Owned).map_err(|error| failed(error.to_string()))
    }

    async fn attempt(
        &self,
        call: &ApiCall<'_>,
        on_text: Option<OnText<'_>>,
    ) -> Result<Answer, Failure> {
        let method = if call.is_streamed { Method::Stream } else { Method::Generate };
        let body = Bytes::from(call.body());
        #[cfg(feature = "trial")]
        super::tap::note(&body);
        let response = self.post(call.model, method, body).await?;
        let answer = match on_text {
            Some(on_text) => self.read_stream(response, on_text).await?,
            None => self.read_whole(&self.bytes(response).await?)?,
        };
        // Text that has been passed on cannot be taken back.
        let is_shown = answer.is_streamed && !answer.text.is_empty();
        if let Stop::Failed(error) = &answer.stop
            && let Some(mut failure) = self.rejected_in_body(error).filter(|_| !is_shown)
        {
            failure.error = failure.error.with_usage(answer.usage);
            return Err(failure);
        }
        Ok(answer)
    }

    /// The response, if its status is one of success.
    pub(super) async fn post(
        &self,
        model: &str,
        method: Method,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let url = self.url(model, method);
        let mut post = self.client.post(url).header(CONTENT_TYPE, "application/json").body(body);
        if self.api == Api::Anthropic {
            post = post.header("anthropic-version", anthropic::VERSION);
        }
        let sent = post.headers(self.headers.clone()).send().await;
        let mut response = sent.map_err(|error| self.unreachable(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let headers = std::mem::take(response.headers_mut());
        Err(self.rejected(status, &headers, &self.bytes(response).await?))
    }
}

fn report(model: &str, extra: Extra, refusal: &ModelError) {
    match extra.setting() {
        Some(setting) => {
            tracing::warn!(model, setting, %refusal, "the model refuses a setting, so it is left out or put another way");
        }
        None => tracing::warn!(model, ?extra, %refusal, "the model is asked in another way"),
    }
}
