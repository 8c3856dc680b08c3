//! The compiler's answers in the protocol's types.

use std::collections::HashMap;

use agentml_build::__private::editor::{
    Completion, CompletionKind, Edit, Heading, HeadingKind, Location, Position, Problem,
};
use agentml_build::Level;
use lsp_types::{self as lsp, CompletionItemKind as ItemKind, SymbolKind};

use super::documents::Documents;

pub(super) fn position(lsp::Position { line, character }: lsp::Position) -> Position {
    Position { line, column: character }
}

pub(super) fn range(at: &Location) -> lsp::Range {
    let [start, end] = [at.start, at.end]
        .map(|Position { line, column }| lsp::Position { line, character: column });
    lsp::Range { start, end }
}

pub(super) fn location(at: &Location, documents: &Documents) -> Option<lsp::Location> {
    Some(lsp::Location { uri: documents.uri_of(&at.file)?, range: range(at) })
}

pub(super) fn markdown(value: String) -> lsp::MarkupContent {
    lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value }
}

pub(super) fn diagnostic(problem: &Problem, documents: &Documents) -> lsp::Diagnostic {
    let related = problem.related.iter().filter_map(|(at, message)| {
        Some(lsp::DiagnosticRelatedInformation {
            location: location(at, documents)?,
            message: message.clone(),
        })
    });
    let help = problem.help.as_ref().map(|help| format!("\nhelp: {help}"));
    lsp::Diagnostic {
        range: range(&problem.at),
        severity: Some(match problem.level {
            Level::Error => lsp::DiagnosticSeverity::Error,
            Level::Warning => lsp::DiagnosticSeverity::Warning,
        }),
        code: Some(lsp::Code::String(problem.code.to_owned())),
        code_description: None,
        source: Some("agentml".to_owned()),
        message: lsp::Message::String(format!("{}{}", problem.message, help.unwrap_or_default())),
        tags: None,
        related_information: (!problem.related.is_empty()).then(|| related.collect()),
        data: None,
    }
}

pub(super) fn workspace_edit(edits: &[Edit], documents: &Documents) -> Option<lsp::WorkspaceEdit> {
    let mut changes: HashMap<_, Vec<_>> = HashMap::new();
    for Edit { at, text } in edits {
        let has_crlf = documents.get(&at.file).is_some_and(|document| document.has_crlf);
        let new_text = if has_crlf { text.replace('\n', "\r\n") } else { text.clone() };
        changes
            .entry(documents.uri_of(&at.file)?)
            .or_default()
            .push(lsp::TextEdit { range: range(at), new_text });
    }
    Some(lsp::WorkspaceEdit { changes: Some(changes), ..Default::default() })
}

/// `rank` is its position in the list, which editors would otherwise sort by name.
pub(super) fn completion_item(
    item: Completion,
    rank: usize,
    typed: &Location,
    takes_snippets: bool,
) -> lsp::CompletionItem {
    let Completion { label, kind, detail, about, also } = item;
    let is_snippet = takes_snippets && kind == CompletionKind::Attribute { needs_value: true };
    let new_text = if is_snippet { format!("{label}=\"$1\"") } else { label.clone() };
    lsp::CompletionItem {
        label,
        kind: Some(match kind {
            CompletionKind::Element => ItemKind::Keyword,
            CompletionKind::Attribute { .. } => ItemKind::Property,
            CompletionKind::State => ItemKind::Class,
            CompletionKind::Event => ItemKind::Event,
            CompletionKind::Function => ItemKind::Function,
            CompletionKind::Variable => ItemKind::Variable,
            CompletionKind::Field => ItemKind::Field,
            CompletionKind::Choice => ItemKind::EnumMember,
        }),
        detail: (!detail.is_empty()).then_some(detail),
        documentation: (!about.is_empty()).then(|| markdown(about).into()),
        sort_text: Some(format!("{rank:05}")),
        insert_text_format: is_snippet.then_some(lsp::InsertTextFormat::Snippet),
        text_edit: Some(lsp::TextEdit { range: range(typed), new_text }.into()),
        additional_text_edits: also
            .map(|Edit { at, text }| vec![lsp::TextEdit { range: range(&at), new_text: text }]),
        ..Default::default()
    }
}

pub(super) fn symbol(heading: Heading) -> lsp::DocumentSymbol {
    let kind = match heading.kind {
        HeadingKind::State => SymbolKind::Class,
        HeadingKind::Transition => SymbolKind::Event,
        HeadingKind::Variable => SymbolKind::Variable,
        HeadingKind::Call => SymbolKind::Function,
        HeadingKind::Chat => SymbolKind::Interface,
        HeadingKind::Policy => SymbolKind::Key,
    };
    let children = heading.children.into_iter().map(symbol).collect();
    let (whole, name) = (range(&heading.whole), range(&heading.at));
    lsp::DocumentSymbol::new(
        heading.name,
        Some(heading.detail),
        kind,
        None,
        None,
        whole,
        name,
        Some(children),
    )
}
