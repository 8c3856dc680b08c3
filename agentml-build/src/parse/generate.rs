//! `generate`, under any of its prefixes.

use super::Builder;
use super::attributes::Attributes;
use super::syntax::{ActionKind, Form, Generate, Piece, Provider, Written};
use super::xml::Element;
use crate::diagnostic::Code;

const DEFAULT_ATTEMPTS: u32 = 3;

impl Builder<'_, '_> {
    pub(super) fn generate(
        &mut self,
        element: &Element,
        provider: Option<Provider>,
    ) -> Option<ActionKind> {
        let id = self.document.generates.len();
        let generate = self.element(element, |this, attributes| {
            let (provider, model) = this.model(attributes, provider);
            let location = attributes
                .optional("location")
                .filter(|location| location.as_str().trim() != "_event");
            let positive = |count: &u32| *count > 0;
            this.upstream_options(attributes);
            Generate {
                span: element.name.span(),
                site: this.site,
                provider,
                model,
                model_expr: attributes.optional("modelexpr").map(|expr| this.value(expr)),
                prompt: this.whole_prompt(element, attributes),
                location: location
                    .map(|location| this.write(location, Form::Location, Written::Generated(id))),
                attempts: attributes
                    .number(
                        "retry",
                        "the number of attempts in all, 1 or more",
                        positive,
                        this.report(),
                    )
                    .unwrap_or(DEFAULT_ATTEMPTS),
                max_output_tokens: attributes.number(
                    "max-output-tokens",
                    "a whole number, 1 or more",
                    positive,
                    this.report(),
                ),
                temperature: attributes.number(
                    "temperature",
                    "a number from 0 to 2",
                    |it| (0.0..=2.0).contains(it),
                    this.report(),
                ),
                reasoning: attributes
                    .optional("reasoning")
                    .map(|effort| effort.as_str().trim().to_owned()),
            }
        });
        self.document.generates.push(generate);
        Some(ActionKind::Generate(id))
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
