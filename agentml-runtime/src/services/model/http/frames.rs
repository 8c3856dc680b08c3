//! The events in the body of a streamed response, each as its JSON text.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{AsyncBufReadExt, AsyncReadExt, Stream, StreamExt, TryStreamExt};
use serde_json::{Value as Json, json};
use sse_stream::SseStream;

/// AWS's own limit.
const MAX_FRAME_BYTES: usize = 24 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    ServerSent,
    Lines,
    /// `application/vnd.amazon.eventstream`.
    Amazon,
}

impl Framing {
    pub(super) fn events<'a>(
        self,
        chunks: impl Stream<Item = io::Result<Bytes>> + Send + Unpin + 'a,
    ) -> BoxStream<'a, io::Result<String>> {
        match self {
            Self::ServerSent => {
                // llama.cpp has sent its errors in a field that the format does not know.
                let line = |line: String| match line.strip_prefix("error:") {
                    Some(error) => Bytes::from(format!("event: error\ndata:{error}\n")),
                    None => Bytes::from(line + "\n"),
                };
                // Some servers do not close their last event. One that was cut short is no JSON.
                let end = stream::iter([Ok(Bytes::from_static(b"\n"))]);
                SseStream::from_bytes_stream(
                    chunks.into_async_read().lines().map_ok(line).chain(end),
                )
                .map_ok(|event| match (event.event.as_deref(), event.data.unwrap_or_default()) {
                    (Some("error"), data) => as_error(data),
                    (_, data) => data,
                })
                .map_err(|error| io::Error::other(error.to_string()))
                .boxed()
            }
            Self::Lines => chunks.into_async_read().lines().boxed(),
            Self::Amazon => stream::try_unfold(chunks.into_async_read(), |mut body| async {
                if body.fill_buf().await?.is_empty() {
                    return Ok(None);
                }
                let mut frame = vec![0; 12];
                body.read_exact(&mut frame).await?;
                frame.resize(frame_length(&frame).ok_or_else(damaged)?, 0);
                body.read_exact(&mut frame[12..]).await?;
                Ok(Some((event_in(&frame).ok_or_else(damaged)?, body)))
            })
            .boxed(),
        }
    }
}

/// The data of an event that is named `error`, as JSON that says so itself.
fn as_error(data: String) -> String {
    let json = serde_json::from_str(&data).unwrap_or(Json::String(data));
    json!({"error": json.get("error").unwrap_or(&json)}).to_string()
}

fn damaged() -> io::Error {
    io::Error::other("a frame of the stream is damaged")
}

/// `bytes` without the checksum at their end, if that is right.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, sum) = bytes.split_last_chunk()?;
    (crc32fast::hash(content) == u32::from_be_bytes(*sum)).then_some(content)
}

fn length(bytes: &[u8]) -> Option<usize> {
    u32::from_be_bytes(*bytes.first_chunk()?).try_into().ok()
}

/// A frame starts with its own length, its headers' length and a checksum of the two.
fn frame_length(prelude: &[u8]) -> Option<usize> {
    length(checked(prelude)?).filter(|length| (16..=MAX_FRAME_BYTES).contains(length))
}

/// The model's event in a frame, or else the frame's exception as an `error`.
fn event_in(frame: &[u8]) -> Option<String> {
    let (headers, payload) = checked(frame)?[12..].split_at_checked(length(&frame[4..])?)?;
    let payload: Json = serde_json::from_slice(payload).unwrap_or_default();
    if let Some(event) = payload["bytes"].as_str() {
        return String::from_utf8(STANDARD.decode(event).ok()?).ok();
    }
    let kind = header(headers, ":exception-type").or(header(headers, ":error-code"))?;
    let message = payload["message"].as_str().or(header(headers, ":error-message"));
    Some(json!({"error": {"type": kind, "message": message.unwrap_or(kind)}}).to_string())
}

/// Bedrock's headers are all strings: a name, the type 7 and a value, each after its length.
fn header<'a>(mut headers: &'a [u8], wanted: &str) -> Option<&'a str> {
    loop {
        let (&size, rest) = headers.split_first()?;
        let (name, rest) = rest.split_at_checked(size.into())?;
        let (size, rest) = rest.strip_prefix(&[7])?.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u16::from_be_bytes(*size).into())?;
        if name == wanted.as_bytes() {
            return str::from_utf8(value).ok();
        }
        headers = rest;
    }
}
