//! `<rs:chat>`, and the elements that speak in one: instructions, notes and says.

use super::Builder;
use super::description::dedent;
use super::syntax::{
    Action, ActionKind, Chat, Generate, Instructions, Piece, ROOT, Site, StateId, Utterance,
};
use super::xml::Element;
use crate::diagnostic::Code;
use crate::source::{Span, Text};

const DEFAULT_ID: &str = "chat";
const DEFAULT_MAX_CALLS: u32 = 30;
const DEFAULT_WINDOW: u32 = 100_000;

/// Where an element of a chat belongs, for one that is out of place or lacks its prefix.
pub(super) fn place_of(name: &str) -> Option<&'static str> {
    Some(match name {
        "chat" | "tool" => "directly in a state",
        "let" | "check" | "approve" => "directly in an <rs:tool>",
        "note" | "say" => "among executable content, such as in <onentry>",
        "instructions" => "directly in the root or in a state",
        "tools" | "require" | "limit" => "directly in the root",
        _ => return None,
    })
}

impl Builder<'_, '_> {
    /// Reads an element of this compiler's namespace that stands in the root or in a state, if it is one of those.
    pub(super) fn rust_element(
        &mut self,
        element: &Element,
        state: StateId,
        is_final: bool,
    ) -> bool {
        match (element.name.local(), state) {
            ("require", ROOT) => self.require(element),
            ("limit", ROOT) => self.limit(element),
            ("tools", ROOT) => self.catalog(element),
            ("instructions", _) => self.instructions(element, state),
            ("chat", 1..) if !is_final => self.chat(element, state),
            ("tool", 1..) if !is_final => self.tool(element, state),
            (name @ ("chat" | "tool" | "tools"), _) => {
                let place =
                    if name == "tools" { "the root element" } else { "a <state> or a <parallel>" };
                self.report().error(
                    Code::Structure,
                    element.name.span(),
                    format!("<{}> must stand in {place}", element.name.written),
                );
            }
            _ => return false,
        }
        true
    }

    fn chat(&mut self, element: &Element, state: StateId) {
        let (span, position) = (element.name.span(), self.document.chats.len());
        let (chat, generate) = self.element(element, |this, attributes| {
            let id = attributes.optional("id").and_then(|id| this.event_part(id));
            let person = attributes.optional("with").and_then(|role| this.role(role));
            let mut count = |name| {
                attributes.number(
                    name,
                    "a whole number, 1 or more",
                    |count: &u32| *count > 0,
                    this.report(),
                )
            };
            let (max_calls, window) = (count("max-calls"), count("window"));
            let generate =
                Generate { chat: Some(position), ..this.model_settings(element, attributes, None) };
            this.refuse_fetch(&generate.prompt, span);
            if generate.prompt.is_empty() && person.is_none() {
                attributes
                    .missing("`with`, the role of the person in it, or a prompt", this.report());
            }
            let chat = Chat {
                id: id.map_or(DEFAULT_ID.to_owned(), |id| id.to_string()),
                span,
                state,
                generate: this.document.generates.len(),
                person,
                max_calls: max_calls.unwrap_or(DEFAULT_MAX_CALLS),
                window: window.unwrap_or(DEFAULT_WINDOW),
            };
            (chat, generate)
        });
        self.document.generates.push(generate);
        self.document.chats.push(chat);
    }

    /// Has each chat of `state` start once the state's own `<onentry>` has run.
    pub(super) fn enter_chats(&mut self, state: StateId) {
        for (position, chat) in
            self.document.chats.iter().enumerate().filter(|(_, chat)| chat.state == state)
        {
            let action = Action { span: chat.span, kind: ActionKind::EnterChat(position) };
            self.document.states[state].on_entry.push(vec![action]);
        }
    }

    /// A name that events' names will start with.
    fn event_part(&mut self, text: &Text) -> Option<Text> {
        let name = self.id(text)?;
        let is_plain =
            name.as_str().chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
        if !is_plain || matches!(name.as_str(), "done" | "error") {
            self.report()
                .error(
                    Code::InvalidAttribute,
                    name.span(),
                    format!("`{name}` cannot start the name of an event"),
                )
                .help("use letters, digits, `_` and `-`, and neither `done` nor `error`");
            return None;
        }
        Some(name)
    }

    /// The role of a person.
    pub(super) fn role(&mut self, text: &Text) -> Option<Text> {
        let role = self.event_part(text)?;
        if role.as_str().eq_ignore_ascii_case("model") {
            self.report()
                .error(
                    Code::Role,
                    role.span(),
                    "this must be the role of a person, and no model can play one",
                )
                .help("name a role of the host's, such as `customer` or `staff`");
        }
        Some(role)
    }

    fn instructions(&mut self, element: &Element, state: StateId) {
        self.no_children(element);
        self.element_with_text(element, |this, attributes| {
            let chat =
                (state != ROOT).then(|| attributes.optional("chat")).flatten().map(Text::trimmed);
            let text = match attributes.optional("src") {
                Some(src) => {
                    this.file_content(element, src).map(|text| text.as_str().replace("\r\n", "\n"))
                }
                None => Some(dedent(element.text.as_str())),
            };
            let span = element.name.span();
            this.document.instructions.extend(text.map(|text| Instructions {
                span,
                state,
                chat,
                text,
            }));
        });
    }

    /// `<rs:note>` or `<rs:say>`.
    pub(super) fn utterance(&mut self, element: &Element) -> Option<ActionKind> {
        let (span, is_say) = (element.name.span(), element.name.local() == "say");
        self.no_children(element);
        let utterance = self.element_with_text(element, |this, attributes| {
            let wakes =
                !is_say && attributes.choice("wake", &["false", "true"], this.report()) == "true";
            let text = match (attributes.optional("expr"), element.text.trimmed()) {
                (Some(expr), _) => vec![Piece::Value(this.expr_or_content(element, Some(expr))?)],
                (None, text) if text.as_str().is_empty() => {
                    attributes.missing("text or `expr`", this.report());
                    Vec::new()
                }
                (None, text) => this.plain_template(&text),
            };
            let chat = attributes.optional("chat").map(Text::trimmed);
            Some(Utterance { span, site: this.site, chat, text, is_say, wakes })
        })?;
        if self.site == Site::Entry(ROOT) {
            self.report().error(
                Code::Structure,
                span,
                format!("<{}> must stand in a state", element.name.written),
            );
        }
        self.document.utterances.push(utterance);
        Some(ActionKind::Utter(self.document.utterances.len() - 1))
    }

    /// A template that is filled in at once, and so cannot wait for a fetch.
    pub(super) fn plain_template(&mut self, text: &Text) -> Vec<Piece> {
        let pieces = self.template(text);
        self.refuse_fetch(&pieces, text.span());
        pieces
    }

    fn refuse_fetch(&mut self, pieces: &[Piece], span: Span) {
        if pieces.iter().flat_map(Piece::shown).any(|piece| matches!(piece, Piece::Fetch(_))) {
            self.report()
                .error(Code::Template, span, "only the prompt of a `generate` can have `{{fetch}}`")
                .help("give the model a tool that fetches it");
        }
    }
}
