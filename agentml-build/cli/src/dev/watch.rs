//! Noticing that a file has been saved.
//!
//! The few files are polled. That sees an editor that saves by renaming, and works on every file system.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::stamp::{Stamp, stamp};

pub(super) const PERIOD: Duration = Duration::from_millis(25);
/// File systems stamp a file by a clock that may be this far behind.
const SLACK: Duration = Duration::from_millis(20);

pub(super) struct Watch {
    /// Each with what it was when it was read. There is none if that is not known.
    files: Vec<(PathBuf, Option<Stamp>)>,
}

impl Watch {
    /// Watches files that were read at some time after `since`. One that is missing is watched for.
    pub(super) fn new(files: impl IntoIterator<Item = PathBuf>, since: SystemTime) -> Self {
        let reading = since - SLACK..=SystemTime::now();
        let files = files.into_iter().map(|file| {
            let known = Some(stamp(&file))
                .filter(|stamp| !stamp.is_some_and(|(saved, _)| reading.contains(&saved)));
            (file, known)
        });
        Self { files: files.collect() }
    }

    pub(super) fn has_changed(&self) -> bool {
        self.files.iter().any(|(file, known)| *known != Some(stamp(file)))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_save_is_seen_even_if_it_came_while_the_files_were_being_read() {
        let folder = tempfile::tempdir().unwrap();
        let (file, earlier) =
            (folder.path().join("a.aml"), SystemTime::now() - Duration::from_secs(60));
        let watch = || Watch::new([file.clone()], earlier + Duration::from_secs(30));

        let missing = watch();
        assert!(!missing.has_changed());
        fs::write(&file, "a").unwrap();
        assert!(missing.has_changed() && watch().has_changed());

        fs::File::options().write(true).open(&file).unwrap().set_modified(earlier).unwrap();
        let old = watch();
        assert!(!old.has_changed());
        fs::write(&file, "b").unwrap();
        assert!(old.has_changed());
    }
}
