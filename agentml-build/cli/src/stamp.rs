//! Telling, without reading it, that a file has changed.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

/// When a file was written and how long it is, if it is there.
pub(crate) type Stamp = Option<(SystemTime, u64)>;

pub(crate) fn stamp(file: &Path) -> Stamp {
    let metadata = fs::metadata(file).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
