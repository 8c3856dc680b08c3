//! The answers to an editor's questions about a document.

use std::path::Path;

use agentml_build::__private::editor::{Location, Position, Problem, Refusal};
use lsp_server::ErrorCode;
use lsp_types::{self as lsp, LspRequestMethod as Asked};
use serde_json::Value as Json;

use super::checks::Checks;
use super::convert;
use super::documents::Documents;

pub(super) struct Failure(pub(super) ErrorCode, pub(super) String);

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(ErrorCode::RequestFailed, format!("cannot rename: {refusal}"))
    }
}

/// Nothing is an answer too, as it is for a file that is no chart.
type Answer<T> = Result<Option<T>, Failure>;

pub(super) struct Requests<'a> {
    pub(super) documents: &'a Documents,
    pub(super) checks: &'a mut Checks,
    pub(super) takes_snippets: bool,
}

impl<'a> Requests<'a> {
    pub(super) fn answer(mut self, method: Asked<'_>, params: Json) -> Result<Json, Failure> {
        match method {
            Asked::TextDocumentCompletion => {
                call::<lsp::CompletionRequest>(params, |params| Ok(self.complete(&params)))
            }
            Asked::TextDocumentHover => {
                call::<lsp::HoverRequest>(params, |params| Ok(self.hover(&params)))
            }
            Asked::TextDocumentDefinition => {
                call::<lsp::DefinitionRequest>(params, |params| Ok(self.definitions(&params)))
            }
            Asked::TextDocumentReferences => {
                call::<lsp::ReferencesRequest>(params, |params| Ok(self.references(&params)))
            }
            Asked::TextDocumentDocumentSymbol => {
                call::<lsp::DocumentSymbolRequest>(params, |params| Ok(self.symbols(&params)))
            }
            Asked::TextDocumentCodeAction => {
                call::<lsp::CodeActionRequest>(params, |params| Ok(Some(self.fixes(&params))))
            }
            Asked::TextDocumentPrepareRename => {
                call::<lsp::PrepareRenameRequest>(params, |params| self.prepare_rename(&params))
            }
            Asked::TextDocumentRename => {
                call::<lsp::RenameRequest>(params, |params| self.rename(&params))
            }
            other => Err(Failure(ErrorCode::MethodNotFound, format!("`{other}` is not supported"))),
        }
    }

    fn chart(&self, uri: &lsp::Uri) -> Option<&'a Path> {
        let document = self.documents.get(&self.documents.file_of(uri))?;
        document.is_chart.then_some(&document.path)
    }

    fn cursor(&self, params: &lsp::TextDocumentPositionParams) -> Option<(&'a Path, Position)> {
        Some((self.chart(&params.text_document.uri)?, convert::position(params.position)))
    }

    fn locations(&self, all: &[Location]) -> Vec<lsp::Location> {
        all.iter().filter_map(|at| convert::location(at, self.documents)).collect()
    }

    fn complete(&self, params: &lsp::CompletionParams) -> Option<lsp::CompletionResponse> {
        let (chart, at) = self.cursor(&params.text_document_position_params)?;
        let found = self.documents.workspace.complete(chart, at)?;
        let ranked = found.items.into_iter().enumerate();
        let items = ranked.map(|(rank, item)| {
            convert::completion_item(item, rank, &found.typed, self.takes_snippets)
        });
        Some(items.collect::<Vec<_>>().into())
    }

    fn hover(&self, params: &lsp::HoverParams) -> Option<lsp::Hover> {
        let (chart, at) = self.cursor(&params.text_document_position_params)?;
        let (at, text) = self.documents.workspace.hover(chart, at)?;
        Some(lsp::Hover {
            contents: convert::markdown(text).into(),
            range: Some(convert::range(&at)),
        })
    }

    /// In a schema file, a `$ref` is followed as an open chart that reads the file follows it.
    fn definitions(&mut self, params: &lsp::DefinitionParams) -> Option<lsp::DefinitionResponse> {
        let lsp::TextDocumentPositionParams { text_document, position } =
            &params.text_document_position_params;
        let file = self.documents.file_of(&text_document.uri);
        let chart = self.chart(&text_document.uri).or_else(|| {
            self.checks.catch_up(self.documents);
            Some(&self.documents.get(self.checks.readers(&file).next()?)?.path)
        })?;
        let found =
            self.documents.workspace.definitions(chart, &file, convert::position(*position));
        Some(lsp::Definition::from(self.locations(&found)).into())
    }

    fn references(&self, params: &lsp::ReferenceParams) -> Option<Vec<lsp::Location>> {
        let (chart, at) = self.cursor(&params.text_document_position_params)?;
        let (others, with_declarations) =
            (self.documents.charts_around(chart), params.context.include_declaration);
        Some(self.locations(&self.documents.workspace.references(
            chart,
            at,
            with_declarations,
            &others,
        )))
    }

    fn symbols(&self, params: &lsp::DocumentSymbolParams) -> Option<lsp::DocumentSymbolResponse> {
        let headings = self.documents.workspace.headings(self.chart(&params.text_document.uri)?);
        Some(headings.into_iter().map(convert::symbol).collect::<Vec<_>>().into())
    }

    /// The editor's own list of diagnostics may be of an older text, so the range alone decides.
    fn fixes(&mut self, params: &lsp::CodeActionParams) -> Vec<lsp::CodeActionResponse> {
        let kind = lsp::CodeActionKind::QuickFix;
        if params.context.only.as_ref().is_some_and(|kinds| !kinds.contains(&kind)) {
            return Vec::new();
        }
        self.checks.catch_up(self.documents);
        let file = self.documents.file_of(&params.text_document.uri);
        let [start, end] = [params.range.start, params.range.end].map(convert::position);
        let is_here =
            |Problem { at, .. }: &&Problem| at.file == file && at.start <= end && start <= at.end;
        let mut actions = Vec::new();
        for problem in self.checks.problems().into_iter().filter(is_here) {
            actions.extend(problem.fixes.iter().map(|fix| lsp::CodeAction {
                title: fix.title.clone(),
                kind: Some(kind.clone()),
                diagnostics: Some(vec![convert::diagnostic(problem, self.documents)]),
                edit: convert::workspace_edit(&fix.edits, self.documents),
                ..Default::default()
            }));
        }
        actions.into_iter().map(Into::into).collect()
    }

    fn prepare_rename(
        &self,
        params: &lsp::PrepareRenameParams,
    ) -> Answer<lsp::PrepareRenameResult> {
        let Some((chart, at)) = self.cursor(&params.text_document_position_params) else {
            return Ok(None);
        };
        let (at, placeholder) = self.documents.workspace.prepare_rename(chart, at)?;
        Ok(Some(lsp::PrepareRenamePlaceholder { range: convert::range(&at), placeholder }.into()))
    }

    fn rename(&self, params: &lsp::RenameParams) -> Answer<lsp::WorkspaceEdit> {
        let Some((chart, at)) = self.cursor(&params.text_document_position_params) else {
            return Ok(None);
        };
        let others = self.documents.charts_around(chart);
        let edits = self.documents.workspace.rename(chart, at, &params.new_name, &others)?;
        Ok(convert::workspace_edit(&edits, self.documents))
    }
}

fn call<R: lsp::Request>(
    params: Json,
    answer: impl FnOnce(R::Params) -> Result<R::Result, Failure>,
) -> Result<Json, Failure> {
    let invalid = |error| {
        Failure(
            ErrorCode::InvalidParams,
            format!("the params of `{}` are not valid: {error}", R::METHOD),
        )
    };
    Ok(serde_json::json!(answer(serde_json::from_value(params).map_err(invalid)?)?))
}
