//! The protocol's life cycle, and which code takes which message.

use std::panic::{self, AssertUnwindSafe};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::{self as lsp, LspNotificationMethod as Noted, LspRequestMethod as Asked};
use serde_json::{Value as Json, json};

use super::checks::Checks;
use super::documents::Documents;
use super::requests::{Failure, Requests};

pub(super) struct Server {
    stage: Stage,
    documents: Documents,
    checks: Checks,
    takes_snippets: bool,
}

#[derive(PartialEq)]
enum Stage {
    Starting,
    Running,
    ShutDown,
}

impl Server {
    pub(super) fn new(lenient: bool) -> Self {
        let (documents, checks) = (Documents::default(), Checks::new(lenient));
        Self { stage: Stage::Starting, documents, checks, takes_snippets: false }
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.stage == Stage::ShutDown
    }

    pub(super) fn answer(&mut self, Request { id, method, params }: Request) -> Response {
        // A question changes nothing, so a bug in one answer need not end the session.
        let result = panic::catch_unwind(AssertUnwindSafe(|| self.result(&method, params)));
        let crashed = || {
            Failure(ErrorCode::InternalError, format!("a bug in agentml has stopped `{method}`"))
        };
        match result.unwrap_or_else(|_| Err(crashed())) {
            Ok(result) => Response::new_ok(id, result),
            Err(Failure(code, message)) => Response::new_err(id, code as i32, message),
        }
    }

    fn result(&mut self, method: &str, params: Json) -> Result<Json, Failure> {
        let refuse = |code, message: &str| Err(Failure(code, message.to_owned()));
        match (&self.stage, Asked::from(method)) {
            (Stage::Starting, Asked::Initialize) => Ok(self.initialize(&params)),
            (Stage::Starting, _) => {
                refuse(ErrorCode::ServerNotInitialized, "`initialize` must come first")
            }
            (Stage::ShutDown, _) => {
                refuse(ErrorCode::InvalidRequest, "the server has been shut down")
            }
            (Stage::Running, Asked::Initialize) => {
                refuse(ErrorCode::InvalidRequest, "`initialize` comes only once")
            }
            (Stage::Running, Asked::Shutdown) => {
                self.stage = Stage::ShutDown;
                Ok(Json::Null)
            }
            (Stage::Running, method) => {
                let (documents, checks) = (&self.documents, &mut self.checks);
                Requests { documents, checks, takes_snippets: self.takes_snippets }
                    .answer(method, params)
            }
        }
    }

    /// It reads only what it needs, so that no editor is turned away for an oddity in the rest.
    fn initialize(&mut self, params: &Json) -> Json {
        self.stage = Stage::Running;
        let completion = &params["capabilities"]["textDocument"]["completion"];
        self.takes_snippets = completion["completionItem"]["snippetSupport"] == true;
        let folders = params["workspaceFolders"].as_array().into_iter().flatten();
        let uris = folders.map(|folder| &folder["uri"]).chain([&params["rootUri"]]);
        uris.filter_map(|uri| uri.as_str()?.parse().ok())
            .for_each(|uri| self.documents.add_folder(&uri));
        json!({
            "serverInfo": {"name": "agentml", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": "utf-16",
                // Documents are small, and with whole texts a lost message is made good by the next.
                "textDocumentSync": {"openClose": true, "change": lsp::TextDocumentSyncKind::Full},
                "completionProvider": {"triggerCharacters": ["<", "/", ".", ":", "\"", "'", "{"]},
                "hoverProvider": true,
                "definitionProvider": true,
                "referencesProvider": true,
                "documentSymbolProvider": true,
                "codeActionProvider": {"codeActionKinds": [lsp::CodeActionKind::QuickFix]},
                "renameProvider": {"prepareProvider": true},
            },
        })
    }

    pub(super) fn note(&mut self, Notification { method, params }: Notification) -> Vec<Message> {
        match self.apply(&method, params) {
            Ok(()) => Vec::new(),
            Err(error) => {
                let params = json!({"type": lsp::MessageType::Error, "message": format!("ignoring `{method}`: {error}")});
                vec![Notification::new(Noted::WindowLogMessage.to_string(), params).into()]
            }
        }
    }

    fn apply(&mut self, method: &str, params: Json) -> Result<(), Box<dyn std::error::Error>> {
        let changed = match Noted::from(method) {
            _ if self.stage != Stage::Running => return Ok(()),
            Noted::TextDocumentDidOpen => {
                let params: lsp::DidOpenTextDocumentParams = serde_json::from_value(params)?;
                self.documents.open(params.text_document)
            }
            Noted::TextDocumentDidChange => {
                self.documents.change(serde_json::from_value(params)?)?
            }
            Noted::TextDocumentDidClose => {
                let params: lsp::DidCloseTextDocumentParams = serde_json::from_value(params)?;
                self.documents.close(&params.text_document.uri)
            }
            _ => return Ok(()),
        };
        self.checks.invalidate(&changed, &self.documents);
        Ok(())
    }

    /// Takes one step towards diagnostics that are up to date, unless they are.
    pub(super) fn work(&mut self) -> Option<Vec<Message>> {
        let published =
            (self.stage == Stage::Running).then(|| self.checks.step(&self.documents))??;
        let method = Noted::TextDocumentPublishDiagnostics;
        Some(
            published
                .into_iter()
                .map(|params| Notification::new(method.to_string(), params).into())
                .collect(),
        )
    }

    pub(super) fn look_at_disk(&mut self) {
        self.checks.look_at_disk();
    }
}
