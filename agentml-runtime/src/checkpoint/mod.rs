//! A conversation as bytes: a header line with a version and a checksum, and then JSON.
//!
//! `docs/checkpoints.md` describes the format. What a release has written, every later one must read.

pub(crate) mod format;
pub(crate) mod outcome;
pub(crate) mod values;

use self::format::Conversation;
use crate::error::Error;

const MAGIC: &str = "agentml-checkpoint";
const VERSION: u32 = 1;

pub(crate) fn write(conversation: &Conversation) -> String {
    let body = serde_json::to_string(conversation).expect("every key is a string");
    format!("{MAGIC} {VERSION} {:08x}\n{body}", crc32fast::hash(body.as_bytes()))
}

pub(crate) fn read(bytes: &[u8]) -> Result<Conversation, Error> {
    let text = str::from_utf8(bytes).map_err(|_| damaged("it is not UTF-8 text"))?;
    let (header, body) = text.trim_start_matches('\u{feff}').split_once('\n').unwrap_or_default();
    let mut words = header.split_ascii_whitespace();
    match (words.next(), words.next().and_then(|version| version.parse().ok())) {
        (Some(MAGIC), Some(VERSION)) => {}
        (Some(MAGIC), Some(version @ VERSION..)) => {
            return Err(Error::NewerCheckpoint { version, supported: VERSION });
        }
        _ => return Err(damaged(format!("it does not start with `{MAGIC}` and a version"))),
    }
    let (body, checksum) =
        (body.trim_end(), words.next().and_then(|hex| u32::from_str_radix(hex, 16).ok()));
    if checksum != Some(crc32fast::hash(body.as_bytes())) {
        return Err(damaged("its checksum does not match"));
    }
    // serde's own message could quote private data.
    serde_json::from_str(body)
        .map_err(|error| damaged(format!("it is malformed at column {}", error.column())))
}

pub(crate) fn damaged(reason: impl Into<String>) -> Error {
    Error::DamagedCheckpoint { reason: reason.into() }
}
