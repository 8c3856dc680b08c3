//! A small editor: a folder, buffers, and a server of its own.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use lsp_server::{Message, Notification, Request, ResponseError};
use lsp_types::Uri;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

/// Marks the cursor in a text.
const CURSOR: char = '‸';
/// Only a server that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Editor {
    folder: TempDir,
    server: Child,
    incoming: Receiver<Message>,
    notifications: VecDeque<Notification>,
    buffers: BTreeMap<String, String>,
    /// The params that say where the cursor is.
    cursor: Json,
    /// Numbers both requests and versions.
    pub(crate) counter: i32,
}

impl Editor {
    /// With these files on disk, and none open.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let mut editor = Self::uninitialized(&[]);
        files.iter().for_each(|(name, text)| editor.save(name, text));
        editor.initialize();
        editor
    }

    /// With `text` open and unsaved as `agent.aml`.
    pub(crate) fn on(text: &str) -> Self {
        let mut editor = Self::with(&[("tools.json", crate::TOOLS)]);
        editor.write("agent.aml", text);
        editor
    }

    pub(crate) fn uninitialized(options: &[&str]) -> Self {
        let folder = tempfile::Builder::new().prefix("größe #1 100% ").tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_agentml"));
        let mut server = command
            .arg("lsp")
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut output, (sender, incoming)) =
            (BufReader::new(server.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut output).unwrap())
                .try_for_each(|message| sender.send(message).ok())
        });
        let (notifications, buffers, cursor) = Default::default();
        Self { folder, server, incoming, notifications, buffers, cursor, counter: 0 }
    }

    pub(crate) fn initialize(&mut self) -> Json {
        let capabilities =
            json!({"textDocument": {"completion": {"completionItem": {"snippetSupport": true}}}});
        let result = self
            .request("initialize", json!({"rootUri": self.uri(""), "capabilities": capabilities}));
        self.notify("initialized", json!({}));
        result.unwrap()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn uri(&self, name: &str) -> Uri {
        name.parse().unwrap_or_else(|_| Uri::from_file_path(self.path(name)).unwrap())
    }

    fn name(&self, uri: &str) -> String {
        let path = uri.parse::<Uri>().unwrap().to_file_path().unwrap();
        path.strip_prefix(self.folder.path()).unwrap().to_str().unwrap().replace('\\', "/")
    }

    pub(crate) fn save(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn text(&self, name: &str) -> String {
        self.buffers
            .get(name)
            .cloned()
            .unwrap_or_else(|| fs::read_to_string(self.path(name)).unwrap())
    }

    /// Opens or changes a buffer, and puts the cursor at its mark if it has one.
    pub(crate) fn write(&mut self, name: &str, marked: &str) {
        self.counter += 1;
        let (uri, version, text) = (self.uri(name), self.counter, marked.replace(CURSOR, ""));
        if let Some((before, _)) = marked.split_once(CURSOR) {
            let (line, last) = before.split('\n').enumerate().last().unwrap();
            let position = json!({"line": line, "character": last.encode_utf16().count()});
            self.cursor = json!({"textDocument": {"uri": uri}, "position": position});
        }
        if self.buffers.insert(name.to_owned(), text.clone()).is_some() {
            let params = json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]});
            return self.notify("textDocument/didChange", params);
        }
        let language = if name.ends_with(".json") { "json" } else { "agentml" };
        let item = json!({"uri": uri, "version": version, "languageId": language, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
    }

    pub(crate) fn close(&mut self, name: &str) {
        self.buffers.remove(name);
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.uri(name)}}));
    }

    pub(crate) fn send_bytes(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    pub(crate) fn notify(&mut self, method: &str, params: Json) {
        self.send(Notification::new(method.to_owned(), params));
    }

    pub(crate) fn request(&mut self, method: &str, params: Json) -> Result<Json, ResponseError> {
        self.counter += 1;
        self.send(Request::new(self.counter.into(), method.to_owned(), params));
        self.response()
    }

    pub(crate) fn response(&mut self) -> Result<Json, ResponseError> {
        loop {
            match self.incoming.recv_timeout(PATIENCE).unwrap() {
                Message::Response(response) => return response.response_result,
                Message::Notification(notification) => self.notifications.push_back(notification),
                Message::Request(request) => panic!("{request:?}"),
            }
        }
    }

    /// Sends `textDocument/{method}` at the cursor, with `more` params.
    pub(crate) fn ask(&mut self, method: &str, mut more: Json) -> Result<Json, ResponseError> {
        let position = &self.cursor["position"];
        more["range"] = json!({"start": position, "end": position});
        more.as_object_mut().unwrap().extend(self.cursor.as_object().unwrap().clone());
        self.request(&format!("textDocument/{method}"), more)
    }

    /// The next diagnostics that are published for a file, with their version.
    pub(crate) fn published(&mut self, name: &str) -> Json {
        let uri = self.uri(name);
        loop {
            if let Some(at) =
                self.notifications.iter().position(|note| note.params["uri"] == uri.as_str())
            {
                return self.notifications.remove(at).unwrap().params;
            }
            match self.incoming.recv_timeout(PATIENCE).unwrap() {
                Message::Notification(notification) => self.notifications.push_back(notification),
                other => panic!("{other:?}"),
            }
        }
    }

    /// The next that are published for a file, each as its code and the text that it marks.
    pub(crate) fn diagnostics(&mut self, name: &str) -> Vec<String> {
        let published = self.published(name);
        let brief = |found: &Json| {
            format!("{} {}", found["code"].as_str().unwrap(), self.marked(name, &found["range"]))
        };
        items(&published["diagnostics"]).iter().map(brief).collect()
    }

    pub(crate) fn marked(&self, name: &str, range: &Json) -> String {
        let text = self.text(name);
        text[offset(&text, &range["start"])..offset(&text, &range["end"])].to_owned()
    }

    /// A location as `file:line text`, with lines counted from 1.
    pub(crate) fn place(&self, location: &Json) -> String {
        let (name, range) = (self.name(location["uri"].as_str().unwrap()), &location["range"]);
        format!(
            "{name}:{} {}",
            range["start"]["line"].as_u64().unwrap() + 1,
            self.marked(&name, range)
        )
    }

    pub(crate) fn apply(&mut self, edit: &Json) {
        for (uri, edits) in edit["changes"].as_object().unwrap() {
            let name = self.name(uri);
            let (old, mut edits) = (self.text(&name), items(edits).to_vec());
            edits.sort_by_key(|edit| offset(&old, &edit["range"]["start"]));
            let mut new = old.clone();
            for edit in edits.iter().rev() {
                let [start, end] = ["start", "end"].map(|side| offset(&old, &edit["range"][side]));
                new.replace_range(start..end, edit["newText"].as_str().unwrap());
            }
            self.write(&name, &new);
        }
    }

    /// Closes the server's input, and gives its exit code.
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

/// `null` has none.
pub(crate) fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn strings(list: &Json, key: &str) -> Vec<String> {
    items(list).iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

fn offset(text: &str, position: &Json) -> usize {
    let [line, units] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let before: Vec<_> = text[start..].encode_utf16().take(units).collect();
    start + String::from_utf16(&before).unwrap().len()
}
