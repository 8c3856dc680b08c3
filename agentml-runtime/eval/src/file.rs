//! Reading a text file as an editor or a shell has saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// A byte order mark is dropped, and may say that the file is UTF-16.
pub(crate) fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    let (limit, name) = (max_mib << 20, path.display());
    let unreadable = || format!("cannot read {name}");
    let (file, mut bytes) = (File::open(path).with_context(unreadable)?, Vec::new());
    // A pipe has no length until it has been read.
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    let is_small = length <= limit
        && file.take(limit + 1).read_to_end(&mut bytes).with_context(unreadable)? as u64 <= limit;
    ensure!(is_small, "{name} is larger than {max_mib} MiB");

    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        bail!("{name}:{}: this is not UTF-8", line.unwrap_or_default() + 1);
    }
    Ok(text.into_owned())
}
