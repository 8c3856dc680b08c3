//! A chat as the tokens that the model was trained to read.

use agentml_runtime::model::{ModelError, Role};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, context};
use serde_json::json;

use crate::error::{Error, failed};
use crate::format::Sourced;
use crate::vocabulary::Vocabulary;

/// Stands for each message's text while the template runs, so that the two are never mixed.
const SLOT: &str = "\u{e000}";
const TEMPLATE: &str = "chat";

pub(crate) struct Chat {
    templates: Environment<'static>,
    start_token: Option<String>,
    end_token: String,
    /// Whether the template insists that the two sides take turns.
    must_alternate: bool,
}

impl Chat {
    pub(crate) fn new(
        template: &Sourced<String>,
        start_token: Option<String>,
        end_token: String,
    ) -> Result<Self, Error> {
        let mut templates = Environment::new();
        // Hugging Face runs templates with these settings, this function and Python's methods.
        let syntax = minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build();
        templates.set_syntax(syntax.map_err(template.blame())?);
        templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        templates.add_function(
            "raise_exception",
            |message: String| -> Result<(), minijinja::Error> {
                Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
            },
        );
        templates.add_template_owned(TEMPLATE, template.value.clone()).map_err(template.blame())?;
        let chat = Self { templates, start_token, end_token, must_alternate: false };
        let must_alternate =
            chat.frame([Role::System, Role::User, Role::User].into_iter()).is_err();
        Ok(Self { must_alternate, ..chat })
    }

    /// The tokens up to where the model's reply starts.
    pub(crate) fn prompt(
        &self,
        messages: &[(Role, String)],
        vocabulary: &Vocabulary,
    ) -> Result<Vec<u32>, ModelError> {
        let is_joined = |(a, _): &_, (b, _): &_| self.must_alternate && a == b;
        let turns: Vec<_> = messages.chunk_by(is_joined).collect();
        let frame = self.frame(turns.iter().map(|turn| turn[0].0))?;
        let mut tokens = Vec::new();
        for (position, markup) in frame.iter().enumerate() {
            tokens.extend(vocabulary.markup(markup).map_err(failed)?);
            if let Some(turn) = turns.get(position) {
                let texts: Vec<_> = turn.iter().map(|(_, text)| text.as_str()).collect();
                tokens.extend(vocabulary.plain(&texts.join("\n\n")).map_err(failed)?);
            }
        }
        Ok(tokens)
    }

    /// The control token that the template puts after a reply. Gemma's is not the one that ends a text.
    pub(crate) fn end_of_turn(&self, vocabulary: &Vocabulary) -> Option<u32> {
        let frame = self.frame([Role::User, Role::Assistant, Role::User].into_iter()).ok()?;
        let first = *vocabulary.markup(&frame[2]).ok()?.first()?;
        vocabulary.is_control(first).then_some(first)
    }

    /// The template's own text before each message, and after the last.
    fn frame(&self, roles: impl Iterator<Item = Role>) -> Result<Vec<String>, ModelError> {
        let slots: Vec<_> = roles.map(|role| json!({"role": role, "content": SLOT})).collect();
        let values = context! {
            messages => Serde(&slots),
            add_generation_prompt => true,
            // The grammar leaves no room for Qwen 3's reasoning, so its template must close that first.
            enable_thinking => false,
            bos_token => self.start_token.as_deref().unwrap_or_default(),
            eos_token => self.end_token.as_str(),
        };
        let template = self.templates.get_template(TEMPLATE).map_err(failed)?;
        let frame: Vec<_> =
            template.render(values).map_err(failed)?.split(SLOT).map(str::to_owned).collect();
        if frame.len() != slots.len() + 1 {
            return Err(failed("its chat template does not show each message once"));
        }
        Ok(frame)
    }
}
