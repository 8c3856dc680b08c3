//! The folder in which each conversation's own databases are files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{fs, io};

use crate::services::lock;

/// Leaves room for SQLite's suffixes within the usual 255.
const MAX_NAME_BYTES: usize = 200;

#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    /// The escaped names of the databases that are known to occur here, of any conversation. They are few.
    names: Mutex<BTreeSet<String>>,
    scanned: OnceLock<()>,
}

impl Folder {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, names: Mutex::default(), scanned: OnceLock::new() }
    }

    pub(super) fn file(&self, conversation: &str, database: &str) -> PathBuf {
        let name = escape(database);
        let file = self.named(conversation, &name);
        lock(&self.names).insert(name);
        file
    }

    /// What is too long for one name goes into folders.
    fn named(&self, conversation: &str, name: &str) -> PathBuf {
        let stem = format!("{}.{name}", escape(conversation));
        let depth = (stem.len() - 1) / MAX_NAME_BYTES;
        let folders =
            (0..depth).map(|n| format!("{}_", &stem[n * MAX_NAME_BYTES..][..MAX_NAME_BYTES]));
        self.path
            .join(folders.collect::<PathBuf>())
            .join(format!("{}.sqlite", &stem[depth * MAX_NAME_BYTES..]))
    }

    /// Removes a conversation's databases, of every name that [`Self::file`] has been given or the folder has held.
    pub(super) fn erase(&self, conversation: &str) -> io::Result<()> {
        self.scanned.get_or_init(|| {
            let files = fs::read_dir(&self.path).into_iter().flatten().flatten();
            let name = |file: fs::DirEntry| {
                Some(
                    file.file_name()
                        .to_str()?
                        .strip_suffix(".sqlite")?
                        .split_once('.')?
                        .1
                        .to_owned(),
                )
            };
            let found: BTreeSet<_> = files.filter_map(name).collect();
            lock(&self.names).extend(found);
        });
        let names = lock(&self.names).clone();
        names.iter().try_for_each(|name| remove_database(&self.named(conversation, name)))
    }
}

/// Removes a database and its journal, if they exist.
fn remove_database(path: &Path) -> io::Result<()> {
    ["-journal", "-wal", "-shm", ""].into_iter().try_for_each(|suffix| {
        let mut file = path.as_os_str().to_owned();
        file.push(suffix);
        fs::remove_file(file).or_else(|error| {
            if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
        })
    })
}

/// A file name of its own for any text, also where file names ignore case.
fn escape(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    text.bytes().map(escape).collect()
}
