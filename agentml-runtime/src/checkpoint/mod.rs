//! A conversation as bytes: a header line with a version and a checksum, then JSON, and then a
//! line for each turn of its chats.
//!
//! `docs/checkpoints.md` describes the format. What a release has written, every later one must read.

pub(crate) mod chat;
pub(crate) mod format;
#[cfg(feature = "session")]
mod known;
pub(crate) mod outcome;
pub(crate) mod values;

use self::chat::Line;
use self::format::Conversation;
#[cfg(feature = "session")]
pub use self::known::Known;
use crate::error::Error;

const MAGIC: &str = "agentml-checkpoint";
/// The newest version, which has chats. A checkpoint with none keeps version 1, which every release reads.
const VERSION: u32 = 2;

pub(crate) fn write(conversation: &Conversation) -> String {
    write_after(conversation, "", 0)
}

/// `text_written` is that of the first `count` turns.
fn write_after(conversation: &Conversation, text_written: &str, count: usize) -> String {
    let front = serde_json::to_string(conversation).expect("every key is a string");
    let mut rest = String::new();
    for line in &conversation.log[count..] {
        rest.push('\n');
        rest.push_str(&serde_json::to_string(line).expect("every key is a string"));
    }
    let mut checksum = crc32fast::Hasher::new();
    [&front, text_written, &rest].iter().for_each(|part| checksum.update(part.as_bytes()));
    let has_chats = conversation.charts.iter().any(|chart| !chart.chats.is_empty());
    let version = if has_chats { VERSION } else { 1 };
    let header = format!("{MAGIC} {version} {:08x}\n", checksum.finalize());
    [&header, &front, text_written, &rest].concat()
}

/// Where the turns start in a checkpoint. From one checkpoint to the next they only grow, until a summary.
#[cfg(feature = "session")]
pub(crate) fn log_start(checkpoint: &[u8]) -> usize {
    let mut breaks = checkpoint.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
    breaks.nth(1).map_or(checkpoint.len(), |(position, _)| position)
}

pub(crate) fn read(bytes: &[u8]) -> Result<Conversation, Error> {
    read_after(bytes, &[], &[])
}

/// If the checkpoint's turns start with `text_read`, those are taken to be `lines`, and are not parsed.
fn read_after(bytes: &[u8], text_read: &[u8], lines: &[Line]) -> Result<Conversation, Error> {
    let text = str::from_utf8(bytes).map_err(|_| damaged("it is not UTF-8 text"))?;
    let (header, body) = text.trim_start_matches('\u{feff}').split_once('\n').unwrap_or_default();
    let mut words = header.split_ascii_whitespace();
    match (words.next(), words.next().and_then(|version| version.parse().ok())) {
        (Some(MAGIC), Some(1..=VERSION)) => {}
        (Some(MAGIC), Some(version)) if version > VERSION => {
            return Err(Error::NewerCheckpoint { version, supported: VERSION });
        }
        _ => return Err(damaged(format!("it does not start with `{MAGIC}` and a version"))),
    }
    let (body, checksum) =
        (body.trim_end(), words.next().and_then(|hex| u32::from_str_radix(hex, 16).ok()));
    if checksum != Some(crc32fast::hash(body.as_bytes())) {
        return Err(damaged("its checksum does not match"));
    }
    let mut values = serde_json::Deserializer::from_str(body).into_iter::<Conversation>();
    let conversation =
        values.next().ok_or_else(|| damaged("it is empty"))?.and_then(|conversation| {
            let rest = &body[values.byte_offset()..];
            let (mut log, rest) = match rest.as_bytes().starts_with(text_read) {
                true => (lines.to_vec(), &rest[text_read.len()..]),
                false => (Vec::new(), rest),
            };
            for line in serde_json::Deserializer::from_str(rest).into_iter() {
                log.push(line?);
            }
            Ok(Conversation { log, ..conversation })
        });
    // serde's own message could quote private data.
    conversation.map_err(|error| damaged(format!("it is malformed at column {}", error.column())))
}

pub(crate) fn damaged(reason: impl Into<String>) -> Error {
    Error::DamagedCheckpoint { reason: reason.into() }
}
