//! The files that are open in the editor, and the way between its URIs and the compiler's paths.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use agentml_build::__private::editor::{Workspace, identity};
use lsp_types::{self as lsp, TextDocumentContentChangeEvent as Change, Uri};
use walkdir::{DirEntry, WalkDir};

/// An editor may be started in a home folder. A search gives up there, rather than hang.
const MAX_ENTRIES_SEARCHED: usize = 100_000;

#[derive(Default)]
pub(super) struct Documents {
    pub(super) workspace: Workspace,
    /// By their identities.
    open: BTreeMap<PathBuf, Document>,
    /// The identity of each of the editor's folders, and its path as the editor spells it.
    folders: BTreeMap<PathBuf, PathBuf>,
}

pub(super) struct Document {
    uri: Uri,
    /// As the editor spells it. The files that it names are relative to this, even if it is a link.
    pub(super) path: PathBuf,
    pub(super) version: i32,
    pub(super) is_chart: bool,
    pub(super) has_crlf: bool,
}

impl Documents {
    pub(super) fn add_folder(&mut self, uri: &Uri) {
        self.folders.extend(uri.to_file_path().ok().map(|path| (identity(&path), path)));
    }

    /// This, `change` and `close` give the file's identity.
    pub(super) fn open(&mut self, item: lsp::TextDocumentItem) -> PathBuf {
        let lsp::TextDocumentItem { uri, language_id, version, text } = item;
        let path = path_of(&uri);
        let is_chart = language_id.as_str() == "agentml" || has_chart_extension(&path);
        let (file, has_crlf) = (identity(&path), text.contains("\r\n"));
        self.workspace.set_text(&file, &text);
        self.open.insert(file.clone(), Document { uri, path, version, is_chart, has_crlf });
        file
    }

    pub(super) fn change(
        &mut self,
        mut params: lsp::DidChangeTextDocumentParams,
    ) -> Result<PathBuf, &'static str> {
        let file = self.file_of(&params.text_document.text_document_identifier.uri);
        let document = self.open.get_mut(&file).ok_or("the document is not open")?;
        match params.content_changes.pop() {
            Some(Change::TextDocumentContentChangeWholeDocument(whole)) => {
                document.has_crlf = whole.text.contains("\r\n");
                self.workspace.set_text(&file, &whole.text);
            }
            Some(Change::TextDocumentContentChangePartial(_)) => {
                return Err("a change must hold the whole text");
            }
            None => {}
        }
        document.version = params.text_document.version;
        Ok(file)
    }

    pub(super) fn close(&mut self, uri: &Uri) -> PathBuf {
        let file = self.file_of(uri);
        self.workspace.close(&file);
        self.open.remove(&file);
        file
    }

    pub(super) fn get(&self, file: &Path) -> Option<&Document> {
        self.open.get(file)
    }

    /// An open file keeps its identity, though a link on the way to it be changed or removed.
    pub(super) fn file_of(&self, uri: &Uri) -> PathBuf {
        let open = self.open.iter().find(|(_, document)| document.uri == *uri);
        open.map_or_else(|| identity(&path_of(uri)), |(file, _)| file.clone())
    }

    /// An editor takes two spellings for two files, so this keeps to the editor's own where it can.
    pub(super) fn uri_of(&self, file: &Path) -> Option<Uri> {
        if let Some(document) = self.get(file) {
            return Some(document.uri.clone());
        }
        let mut folders = self.folders.iter();
        let spelt =
            folders.find_map(|(folder, spelt)| Some(spelt.join(file.strip_prefix(folder).ok()?)));
        Uri::from_file_path(spelt.as_deref().unwrap_or(file)).ok()
    }

    /// The charts that may share a file with `document`: those that are open, in the editor's folders, or beside it.
    pub(super) fn charts_around(&self, document: &Path) -> Vec<PathBuf> {
        let beside = document.parent().map(|folder| WalkDir::new(folder).max_depth(1));
        let walks = beside.into_iter().chain(self.folders.values().map(WalkDir::new));
        let entries = walks
            .flat_map(|walk| walk.sort_by_file_name().into_iter().filter_entry(may_hold_sources));
        let saved = entries.take(MAX_ENTRIES_SEARCHED).flatten().map(DirEntry::into_path);
        let open = self.open.values().filter(|document| document.is_chart);
        open.map(|document| document.path.clone())
            .chain(saved.filter(|path| has_chart_extension(path)))
            .collect()
    }
}

/// A buffer that has no file gets a name of its own in the working folder.
fn path_of(uri: &Uri) -> PathBuf {
    let path = (uri.scheme() == "file").then(|| uri.to_file_path().ok()).flatten();
    path.unwrap_or_else(|| {
        let mut hasher = DefaultHasher::new();
        uri.hash(&mut hasher);
        Path::new(".").join(format!("untitled_{:x}", hasher.finish()))
    })
}

fn has_chart_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "aml" || extension == "scxml")
}

fn may_hold_sources(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == "node_modules")
}
