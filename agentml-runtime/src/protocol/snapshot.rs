//! The view of a conversation that a model is given.

use std::fmt;

use serde_json::Value as Json;

/// A value whose JSON is longer is shown as its start and its end.
const MAX_VALUE_BYTES: usize = 8 << 10;

/// A conversation's present state, without its private data. `Display` gives what a model reads.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The ids of the active states, each after its ancestors.
    pub active: Vec<&'static str>,
    /// The variables that are not private.
    pub data: Vec<(&'static str, Json)>,
    /// The names in the internal queue.
    pub internal: Vec<String>,
    /// The names in the external queue.
    pub external: Vec<String>,
    /// The events that a model may answer with now.
    pub offered: Vec<&'static str>,
}

/// Values and queued names are written as JSON, so that no text in them can start a line.
impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Active states: {}", self.active.join(", "))?;
        if !self.data.is_empty() {
            f.write_str("\nData:")?;
            self.data.iter().try_for_each(|(name, value)| {
                write!(f, "\n  {name} = {}", quoted_value(value, MAX_VALUE_BYTES))
            })?;
        }
        for (label, names) in
            [("Internal queue", &self.internal), ("External queue", &self.external)]
        {
            if !names.is_empty() {
                write!(
                    f,
                    "\n{label}: {}",
                    quoted_value(&names.as_slice().into(), MAX_VALUE_BYTES)
                )?;
            }
        }
        if !self.offered.is_empty() {
            write!(f, "\nOffered events: {}", self.offered.join(", "))?;
        }
        Ok(())
    }
}

/// JSON on one line. Past `limit` bytes, it is the start and the end with a mark between them.
pub(crate) fn quoted_value(value: &Json, limit: usize) -> String {
    // JSON leaves these line breaks as they are.
    let escape = |text: String, it: char| match text.contains(it) {
        true => text.replace(it, &format!("\\u{:04x}", u32::from(it))),
        false => text,
    };
    let text = ['\u{85}', '\u{2028}', '\u{2029}'].into_iter().fold(value.to_string(), escape);
    if text.len() <= limit {
        return text;
    }
    // The end is kept too, since that is where a history has its latest entries.
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!(
        "{} [... {} of {} bytes cut ...] {}",
        &text[..head],
        tail - head,
        text.len(),
        &text[tail..]
    )
}
