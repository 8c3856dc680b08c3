//! Reading the body of a response, whole or as a stream, within limits on its size.

use std::io;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Response;
use serde_json::Value as Json;

use super::answer::{Answer, Stop};
use super::cloud::Cloud;
use super::failure::Failure;
use super::frames::Framing;
use super::{Api, HttpModel};
use crate::protocol::ModelError;
use crate::services::model::OnText;

const MAX_BODY_BYTES: usize = 8 << 20;
/// A stream wraps every token in an event of its own.
const MAX_STREAM_BYTES: usize = 64 << 20;

impl HttpModel {
    pub(super) async fn bytes(&self, response: Response) -> Result<Vec<u8>, Failure> {
        Ok(self.chunks(response, MAX_BODY_BYTES).try_collect::<Vec<_>>().await?.concat())
    }

    fn chunks(
        &self,
        response: Response,
        limit: usize,
    ) -> impl Stream<Item = Result<Bytes, Failure>> {
        stream::try_unfold((response, 0), move |(mut response, read)| async move {
            match response.chunk().await.map_err(|error| self.unreachable(error))? {
                Some(chunk) if read + chunk.len() > limit => Err(too_large(limit).into()),
                chunk => Ok(chunk.map(|chunk| (chunk.clone(), (response, read + chunk.len())))),
            }
        })
    }

    pub(super) fn read_whole(&self, body: &[u8]) -> Result<Answer, Failure> {
        // Gemini sends a list of events where it does not send a stream.
        let parts = match serde_json::from_slice(body).unwrap_or_default() {
            Json::Array(parts) => parts,
            whole => vec![whole],
        };
        let mut answer = Answer::default();
        if parts.is_empty() || !parts.iter().all(|part| self.read(part, &mut answer)) {
            let body = self.quote(&String::from_utf8_lossy(body));
            let message = format!("{} did not answer as its API does: {body}", self.server());
            return Err(ModelError::transport(message).into());
        }
        self.close(&mut answer);
        Ok(answer)
    }

    pub(super) async fn read_stream(
        &self,
        response: Response,
        on_text: OnText<'_>,
    ) -> Result<Answer, Failure> {
        let framing = match (self.api, &self.cloud) {
            (Api::Ollama, _) => Framing::Lines,
            (_, Some(Cloud::Bedrock)) => Framing::Amazon,
            _ => Framing::ServerSent,
        };
        let mut chunks = pin!(self.chunks(response, MAX_STREAM_BYTES).fuse());
        let mut first = Bytes::new();
        while let Some(chunk) = chunks.try_next().await? {
            first = chunk;
            if !first.trim_ascii_start().is_empty() {
                break;
            }
        }
        // Servers answer a request for a stream with plain JSON, above all to report an error.
        let is_plain = matches!(first.trim_ascii_start().first(), Some(b'{' | b'['));
        let chunks = stream::iter([Ok(first)]).chain(chunks);
        if is_plain && framing != Framing::Lines {
            let body = chunks.try_collect::<Vec<_>>().await?.concat();
            if body.len() > MAX_BODY_BYTES {
                return Err(too_large(MAX_BODY_BYTES).into());
            }
            let answer = self.read_whole(&body)?;
            if matches!(answer.stop, Stop::Done) {
                on_text(&answer.text);
            }
            return Ok(answer);
        }
        let events = framing.events(chunks.map_err(|failure| io::Error::other(failure.error)));
        let mut answer = Answer { is_streamed: true, ..Answer::default() };
        if let Err(error) = self.read_events(events, &mut answer, on_text).await {
            answer.end(Stop::Failed(error.to_string().into()));
        }
        Ok(answer)
    }

    async fn read_events(
        &self,
        mut events: impl Stream<Item = io::Result<String>> + Unpin,
        answer: &mut Answer,
        on_text: OnText<'_>,
    ) -> io::Result<()> {
        let mut is_understood = true;
        while let Some(event) = events.try_next().await? {
            let shown = answer.text.len();
            match event.trim() {
                "" => continue,
                "[DONE]" => {
                    // An event of an unknown form may have said that the reply failed.
                    if is_understood {
                        self.close(answer);
                    }
                    break;
                }
                event => is_understood &= self.read(&serde_json::from_str(event)?, answer),
            }
            if answer.text.len() > MAX_BODY_BYTES {
                return Err(io::Error::other(too_large(MAX_BODY_BYTES)));
            }
            if let Some(new) = answer.text.get(shown..).filter(|new| !new.is_empty()) {
                on_text(new);
            }
            if matches!(answer.stop, Stop::Failed(_)) {
                break;
            }
        }
        Ok(())
    }

    /// Adds a response or an event to `answer`, and says whether it is one of this API.
    fn read(&self, json: &Json, answer: &mut Answer) -> bool {
        // The error goes first, since it says more than a reason for stopping does.
        answer.note_error(json) | self.api.wire().read(json, answer)
    }

    /// The server has ended its response properly. Only on Chat may that stand for a reason to stop.
    fn close(&self, answer: &mut Answer) {
        if self.api == Api::OpenAiChat && answer.has_choice {
            answer.end(Stop::Done);
        }
    }
}

fn too_large(limit: usize) -> ModelError {
    ModelError::transport(format!("the response is larger than {limit} bytes"))
}
