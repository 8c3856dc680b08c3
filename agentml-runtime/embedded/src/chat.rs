//! A chat as the tokens that the model was trained to read.

use agentml_runtime::model::{Message, ModelError};
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, context};
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, failed};
use crate::folder::{CHAT_TEMPLATE, Folder, TOKENIZER_CONFIG};
use crate::vocabulary::Vocabulary;

/// Stands for each message's text while the template runs, so that the two are never mixed.
const SLOT: &str = "\u{e000}";
const TEMPLATE: &str = "chat";

pub(crate) struct Chat {
    templates: Environment<'static>,
    start: Option<String>,
    pub(crate) end: String,
}

#[derive(Deserialize)]
struct Settings {
    chat_template: Option<String>,
    bos_token: Option<Token>,
    eos_token: Token,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Token {
    Text(String),
    Described { content: String },
}

impl Token {
    fn into_text(self) -> String {
        let (Self::Text(text) | Self::Described { content: text }) = self;
        text
    }
}

/// The tokens of a chat, split after the first message's text.
pub(crate) struct Prompt {
    pub(crate) prefix: Vec<u32>,
    pub(crate) rest: Vec<u32>,
}

impl Chat {
    pub(crate) fn load(folder: &Folder) -> Result<Self, Error> {
        let Settings { chat_template, bos_token, eos_token } = folder.json(TOKENIZER_CONFIG)?;
        // Transformers now saves the template in a file of its own, which it reads first.
        let (file, template) = match chat_template.filter(|_| !folder.has(CHAT_TEMPLATE)) {
            Some(template) => (TOKENIZER_CONFIG, template),
            None => (CHAT_TEMPLATE, folder.text(CHAT_TEMPLATE)?),
        };
        let mut templates = Environment::new();
        // Hugging Face runs templates with these settings and this function.
        let syntax = minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build();
        templates.set_syntax(syntax.map_err(folder.blame(TOKENIZER_CONFIG))?);
        templates.add_function(
            "raise_exception",
            |message: String| -> Result<(), minijinja::Error> {
                Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
            },
        );
        templates.add_template_owned(TEMPLATE, template).map_err(folder.blame(file))?;
        Ok(Self { templates, start: bos_token.map(Token::into_text), end: eos_token.into_text() })
    }

    pub(crate) fn prompt(
        &self,
        messages: &[Message<'_>],
        vocabulary: &Vocabulary,
    ) -> Result<Prompt, ModelError> {
        let slots: Vec<_> =
            messages.iter().map(|it| json!({"role": it.role, "content": SLOT})).collect();
        let values = context! {
            messages => Serde(&slots),
            add_generation_prompt => true,
            bos_token => self.start.as_deref(),
            eos_token => self.end.as_str(),
        };
        let frame = self
            .templates
            .get_template(TEMPLATE)
            .and_then(|template| template.render(values))
            .map_err(failed)?;
        let frame: Vec<_> = frame.split(SLOT).collect();
        if frame.len() != messages.len() + 1 {
            return Err(failed("its chat template does not show each message once"));
        }

        let mut prompt = Prompt { prefix: Vec::new(), rest: Vec::new() };
        for (position, markup) in frame.into_iter().enumerate() {
            let tokens = if position == 0 { &mut prompt.prefix } else { &mut prompt.rest };
            tokens.extend(vocabulary.markup(markup).map_err(failed)?);
            if let Some(message) = messages.get(position) {
                tokens.extend(vocabulary.plain(&message.content).map_err(failed)?);
            }
        }
        Ok(prompt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_may_have_a_file_of_its_own() {
        let path = tempfile::tempdir().unwrap();
        let folder = Folder::new(path.path().to_owned());
        std::fs::write(folder.path(TOKENIZER_CONFIG), r#"{"eos_token": "."}"#).unwrap();
        assert!(Chat::load(&folder).is_err_and(|error| error.to_string().contains(CHAT_TEMPLATE)));
        std::fs::write(folder.path(CHAT_TEMPLATE), "{{ 1 + 1 }}").unwrap();
        let chat = Chat::load(&folder).unwrap();
        assert_eq!(chat.templates.get_template(TEMPLATE).unwrap().render(()).unwrap(), "2");
    }
}
