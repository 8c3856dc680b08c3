//! Reading a request's JSON, within limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::problem::Problem;

const PATIENCE: Duration = Duration::from_secs(30);
/// A value of two bytes can take hundreds once it is parsed, so a limit on bytes does not bound memory.
const MAX_VALUES: usize = 100_000;

pub(crate) async fn read<T: DeserializeOwned>(
    headers: &HeaderMap,
    body: Body,
    limit: usize,
) -> Result<T, Problem> {
    // Another site's page can make a browser post any other type, with its cookies, and without asking first.
    let media_type =
        headers.get(header::CONTENT_TYPE).and_then(|own| own.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|own| own.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the body must be `application/json`",
        ));
    }
    let too_slow = |_| {
        Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body took more than {PATIENCE:?}"))
    };
    let bytes = timeout(PATIENCE, collect(body, limit)).await.map_err(too_slow)??;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    // Serde would take an array's items for a struct's fields.
    if json.trim_ascii_start().starts_with(b"[") {
        return Err(Problem::invalid("the body does not fit this route: it must be an object"));
    } else if count_values(json) > MAX_VALUES {
        let detail = format!("the body has more than {MAX_VALUES} JSON values");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    serde_json::from_slice(json).map_err(|error| match error.is_data() {
        true => Problem::invalid(format!("the body does not fit this route: {error}")),
        false => Problem::malformed(format!("the body is not JSON: {error}")),
    })
}

/// Each value but the outermost comes after a comma or an opening bracket. An empty array or object counts twice.
fn count_values(json: &[u8]) -> usize {
    let (mut bytes, mut is_in_string, mut count) = (json.iter(), false, 1);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

async fn collect(body: Body, limit: usize) -> Result<Vec<u8>, Problem> {
    let too_large = || {
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body has more than {limit} bytes"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) =
        chunks.try_next().await.map_err(|_| Problem::malformed("the body broke off"))?
    {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.extend(chunk);
    }
    Ok(bytes)
}
