//! Has Cargo notice a file that does not exist yet.
//!
//! Cargo builds again on every run if a path that it watches is missing, and watching the folder around the path would
//! take in every source file, or `target` itself. But in a watched folder it follows symbolic links and skips those
//! that lead nowhere. So a folder with a link to the missing file looks unchanged until that file appears.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

/// Makes `folder`, which a build script has told Cargo to watch, change when `file` appears.
///
/// # Errors
///
/// If the folder is missing or read-only, or the system has no symbolic links.
pub fn await_file(folder: &Path, file: &Path) -> io::Result<()> {
    let (file, mut hasher) = (std::path::absolute(file)?, DefaultHasher::new());
    file.hash(&mut hasher);
    let link = folder.join(format!("{:016x}", hasher.finish()));
    // Cargo also reads the link's own time, so a new link shows a file that arrives with an old date.
    _ = fs::remove_file(&link);
    let linked = symlink(&file, &link);
    // The link itself must not count as a change.
    fs::File::open(folder)?.set_modified(SystemTime::UNIX_EPOCH)?;
    linked
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

/// On Windows, making one takes a privilege.
#[cfg(not(unix))]
fn symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
