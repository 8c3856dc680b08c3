//! `generate`, under any of its prefixes.

use super::Builder;
use super::attributes::Attributes;
use super::syntax::{ActionKind, Form, Generate, Piece, Provider, Written};
use super::xml::Element;
use crate::diagnostic::Code;

const DEFAULT_ATTEMPTS: u32 = 3;
/// What a `retry` must be.
pub(super) const ATTEMPTS: &str = "the number of attempts in all, 1 or more";

impl Builder<'_, '_> {
    pub(super) fn generate(
        &mut self,
        element: &Element,
        provider: Option<Provider>,
    ) -> Option<ActionKind> {
        let id = self.document.generates.len();
        let generate = self.element(element, |this, attributes| {
            let location = attributes
                .optional("location")
                .filter(|location| location.as_str().trim() != "_event");
            this.upstream_options(attributes);
            let settings = this.model_settings(element, attributes, provider);
            let attempts =
                attributes.number("retry", ATTEMPTS, |count: &u32| *count > 0, this.report());
            Generate {
                location: location
                    .map(|location| this.write(location, Form::Location, Written::Generated(id))),
                attempts: attempts.unwrap_or(DEFAULT_ATTEMPTS),
                attach: attributes.optional("attach").map(|expr| this.value(expr)),
                ..settings
            }
        });
        self.document.generates.push(generate);
        Some(ActionKind::Generate(id))
    }

    /// What a `generate` and a chat both have.
    pub(super) fn model_settings(
        &mut self,
        element: &Element,
        attributes: &mut Attributes<'_>,
        provider: Option<Provider>,
    ) -> Generate {
        let (provider, model) = self.model(attributes, provider);
        Generate {
            span: element.name.span(),
            site: self.site,
            provider,
            model,
            model_expr: attributes.optional("modelexpr").map(|expr| self.value(expr)),
            prompt: self.whole_prompt(element, attributes),
            location: None,
            attempts: 1,
            max_output_tokens: attributes.number(
                "max-output-tokens",
                "a whole number, 1 or more",
                |count| *count > 0,
                self.report(),
            ),
            temperature: attributes.number(
                "temperature",
                "a number from 0 to 2",
                |it| (0.0..=2.0).contains(it),
                self.report(),
            ),
            reasoning: attributes
                .optional("reasoning")
                .map(|effort| effort.as_str().trim().to_owned()),
            shows: attributes
                .optional("shows")
                .map(|names| names.words().iter().map(|name| self.value(name)).collect()),
            attach: None,
            chat: None,
        }
    }

    /// Under `rs:`, the model's name starts with its provider.
    fn model(
        &mut self,
        attributes: &mut Attributes<'_>,
        provider: Option<Provider>,
    ) -> (Option<Provider>, Option<String>) {
        let Some(model) = attributes.optional("model").map(|model| model.trimmed()) else {
            return (provider, None);
        };
        if provider.is_some() {
            return (provider, Some(model.to_string()));
        }
        let named = model
            .as_str()
            .split_once('/')
            .and_then(|(provider, name)| Some((Provider::named(provider)?, name.to_owned())));
        if named.is_none() {
            self.report()
                .error(Code::InvalidAttribute, model.span(), format!("`{model}` does not say whose model it is"))
                .help("write `provider/name`, such as `openai/gpt-5-mini`, with `openai`, `anthropic`, `gemini` or `ollama`");
        }
        named.unzip()
    }

    /// Attributes that upstream's schemas allow and that nothing acts on.
    fn upstream_options(&mut self, attributes: &mut Attributes<'_>) {
        for name in ["stream", "onchunk", "complexity", "autoselect"] {
            if let Some(value) =
                attributes.optional(name).filter(|value| value.as_str().trim() != "false")
            {
                self.report().warning(
                    Code::NoEffect,
                    value.span(),
                    format!("`{name}` has no effect"),
                );
            }
        }
    }

    /// `prompt`, `promptexpr` and each `<prompt>`, a line apart.
    fn whole_prompt(&mut self, element: &Element, attributes: &mut Attributes<'_>) -> Vec<Piece> {
        let mut parts = Vec::new();
        parts.extend(attributes.optional("prompt").map(|prompt| self.template(prompt)));
        parts.extend(
            attributes.optional("promptexpr").map(|expr| vec![Piece::Value(self.value(expr))]),
        );
        for child in &element.children {
            if child.name.local() == "prompt"
                && (child.name.namespace == element.name.namespace || child.core_name() == "prompt")
            {
                self.no_children(child);
                parts.push(
                    self.element_with_text(child, |this, _| this.template(&child.text.trimmed())),
                );
            } else {
                self.unexpected(child, element, &["prompt"]);
            }
        }
        let mut pieces: Vec<_> = parts
            .into_iter()
            .flat_map(|part| part.into_iter().chain([Piece::Text("\n".into())]))
            .collect();
        pieces.pop();
        pieces
    }
}
