//! Answering one request, within the grammar of its schema.

mod cache;
mod draft;
mod evidence;
mod json;
mod outline;
mod prompt;
mod sampler;
mod scan;
mod writer;

use std::path::Path;
use std::sync::Arc;

use agentml_runtime::Turn;
use agentml_runtime::model::{ModelError, ModelErrorKind, Reply, Request, StrictSchema, Usage};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenId, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value as Json, json};

use self::cache::Cache;
use self::draft::{Context, Draft, total_likelihood};
use self::evidence::Evidence;
use self::json::{Ending, Guesses};
use self::prompt::Messages;
use self::sampler::Sampler;
use self::writer::Writer;
use crate::chat::Chat;
use crate::error::Error;
use crate::format::Description;
use crate::network::{Network, Sequence};
use crate::vocabulary::Vocabulary;

const DEFAULT_MAX_OUTPUT_TOKENS: u32 = 512;
/// No tokenizer packs more into a token, so longer text is refused without being tokenised.
const MAX_BYTES_PER_TOKEN: usize = 128;
const ANY_TEXT: &str = "(?s:.+)";
/// In a chat, a reply that starts with a brace or a fence may be taken for a call, and one with a tag mimics a result.
/// One with a quote mimics the account of earlier turns.
const NO_CALL: &str = r#"[^{`<"\s](?s:.*)"#;
/// A chat calls a tool if the model gives a brace this chance of starting its reply. A small model
/// would often sooner say what it is going to do.
const CHANCE_TO_CALL: f32 = 0.3;
/// After a result, it leans the other way, towards repeating the call.
const CHANCE_TO_CALL_AGAIN: f32 = 0.5;

pub(crate) struct Decoder {
    model: Loaded,
    cache: Cache,
    /// Seeds sampling, so that a program's run can be repeated.
    calls: u64,
}

/// What no call changes.
struct Loaded {
    network: Network,
    chat: Chat,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
}

/// One request, while it is being answered.
struct Call<'a> {
    model: &'a Loaded,
    cache: &'a mut Cache,
    request: &'a Request,
    is_cancelled: &'a dyn Fn() -> bool,
    sampler: Sampler,
    prompt: Vec<TokenId>,
    sequence: Sequence,
    usage: Usage,
}

impl Decoder {
    pub(crate) fn load(path: &Path) -> Result<Self, Error> {
        let Description { design, tensors, tokenizer, template, start_token, end_token } =
            Description::read(path)?;
        let chat = Chat::new(&template, start_token, end_token.value.clone())?;
        let size = design.sizes.vocabulary;
        let read_text = || {
            let mut vocabulary = Vocabulary::new(&tokenizer, size, &end_token)?;
            vocabulary.end_of_turn = chat.end_of_turn(&vocabulary);
            let vocabulary = Arc::new(vocabulary);
            let mut grammars = ParserFactory::new_simple(&(Arc::clone(&vocabulary) as TokEnv))
                .map_err(tokenizer.blame())?;
            grammars.quiet();
            Ok::<_, Error>((vocabulary, grammars))
        };
        let (text, network) = rayon::join(read_text, || Network::read(design, &tensors));
        let (network, (vocabulary, grammars)) = (network?, text?);
        let model = Loaded { network, chat, vocabulary, grammars };
        Ok(Self { model, cache: Cache::default(), calls: 0 })
    }

    pub(crate) fn answer(
        &mut self,
        request: &Request,
        is_cancelled: &dyn Fn() -> bool,
        on_text: &dyn Fn(&str),
    ) -> Result<Reply, ModelError> {
        self.calls += 1;
        let mut call = Call {
            model: &self.model,
            cache: &mut self.cache,
            request,
            is_cancelled,
            sampler: Sampler::new(request.temperature, self.calls),
            prompt: Vec::new(),
            sequence: Sequence::default(),
            usage: Usage::default(),
        };
        let text = call.answer(on_text);
        let Call { sequence, usage, .. } = call;
        self.cache.keep(sequence);
        match text {
            Ok(text) => Ok(Reply::new(text).with_usage(usage)),
            Err(error) => Err(error.with_usage(usage)),
        }
    }
}

impl Call<'_> {
    fn answer(&mut self, on_text: &dyn Fn(&str)) -> Result<String, ModelError> {
        let request = self.request;
        let schema = StrictSchema::new(request);
        let mut messages = prompt::messages(request, schema.as_ref());
        self.start(&messages)?;
        if let Some(schema) = schema {
            return self.json(&schema, Guesses::Keep, on_text).map(|(text, _)| text);
        }
        let turns = || request.transcript.iter().map(|turn| &**turn);
        let is_after_result = matches!(turns().next_back(), Some(Turn::Result(_)));
        let has_person = turns().any(|turn| matches!(turn, Turn::Message { .. }));
        let chance = if is_after_result { CHANCE_TO_CALL_AGAIN } else { CHANCE_TO_CALL };
        let guesses = if has_person { Guesses::Stop } else { Guesses::Keep };
        // A call is not shown as it is written, since it may be dropped.
        let call = match StrictSchema::for_calls(request) {
            Some(calls) if self.likelihood_of_call()? > chance.ln() => {
                Some(self.json(&calls, guesses, &|_| {})?)
            }
            _ => None,
        };
        match call {
            Some((call, Ending::Whole)) if !(has_person && is_repeat(request, &call)) => {
                return Ok(call);
            }
            Some((start, Ending::Guessed { key })) => {
                messages.extend(prompt::dropped_call(&start, &key));
                self.start(&messages)?;
            }
            _ if is_after_result && has_person && prompt::ask_for_report(&mut messages) => {
                self.start(&messages)?;
            }
            _ => {}
        }
        let has_tools = request.tools().is_some_and(|tools| !tools.all().is_empty());
        let grammar = TopLevelGrammar::from_regex(if has_tools { NO_CALL } else { ANY_TEXT });
        self.write(grammar, on_text, |writer| writer.text()).map(|(text, ())| text)
    }

    /// Takes `messages` as the prompt, and goes on from as much of it as has been read before.
    fn start(&mut self, messages: &Messages) -> Result<(), ModelError> {
        let Loaded { network, chat, vocabulary, .. } = self.model;
        let context = network.design.sizes.context;
        let bytes: usize = messages.iter().map(|(_, text)| text.len()).sum();
        let prompt =
            (bytes / MAX_BYTES_PER_TOKEN <= context).then(|| chat.prompt(messages, vocabulary));
        self.prompt =
            prompt.transpose()?.filter(|prompt| prompt.len() <= context).ok_or_else(|| {
                let is_chat = self.request.tools().is_some();
                let kind =
                    if is_chat { ModelErrorKind::Overflow } else { ModelErrorKind::Unsupported };
                ModelError::new(
                    kind,
                    format!("the request does not fit the model's context of {context} tokens"),
                )
            })?;

        self.cache.keep(std::mem::take(&mut self.sequence));
        self.sequence = self.cache.start_of(&self.prompt);
        let cached = self.sequence.tokens().len();
        self.cache.make_room(&self.sequence, network.bytes_for(self.prompt.len() - cached));
        self.usage += Usage::new(self.prompt.len() as u64, cached as u64, 0);
        Ok(())
    }

    fn likelihood_of_call(&mut self) -> Result<f32, ModelError> {
        let trie = self.model.vocabulary.tok_trie();
        let grammar = TopLevelGrammar::from_regex(ANY_TEXT);
        let (_, mut starts) = self.write(grammar, &|_| {}, |writer| writer.choices())?;
        let opening = |token| trie.token(token).trim_ascii_start().first();
        starts.retain(|start| matches!(opening(start.token), Some(b'{' | b'`')));
        Ok(total_likelihood(&starts))
    }

    fn json(
        &mut self,
        schema: &StrictSchema,
        guesses: Guesses,
        on_text: &dyn Fn(&str),
    ) -> Result<(String, Ending), ModelError> {
        let evidence = Evidence::new(prompt::sources(self.request), schema.json());
        let mut guided = schema.json().clone();
        guided["x-guidance"] = json!({
            "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "lenient": true,
            // Otherwise a model that starts the escape for `ã` is made to finish that of a control character.
            "json_allow_general_unicode_escapes": true,
        });
        let grammar = TopLevelGrammar::from_json_schema(guided);
        let write = |writer: &mut Writer<'_>| json::write(writer, evidence, guesses);
        let (text, ending) = self.write(grammar, on_text, write)?;
        Ok((schema.restore(text), ending))
    }

    /// Starts a reply in `grammar`, and has `write` go on with it.
    fn write<T>(
        &mut self,
        grammar: TopLevelGrammar,
        on_text: &dyn Fn(&str),
        write: impl FnOnce(&mut Writer<'_>) -> Result<T, ModelError>,
    ) -> Result<(String, T), ModelError> {
        let Loaded { network, vocabulary, grammars, .. } = self.model;
        let parser = grammars.create_parser(grammar).map_err(|error| {
            ModelError::new(
                ModelErrorKind::Unsupported,
                format!("the schema cannot guide decoding: {error}"),
            )
        })?;
        let room = network.design.sizes.context - self.prompt.len();
        let limit =
            room.min(self.request.max_output_tokens.unwrap_or(DEFAULT_MAX_OUTPUT_TOKENS) as usize);
        let context = Context {
            network,
            vocabulary,
            is_cancelled: self.is_cancelled,
            sequence: &mut self.sequence,
            prompt: &self.prompt,
        };
        let draft = Draft::new(context, Matcher::new(Ok(parser)));
        let mut writer = Writer::new(draft, &mut self.sampler, limit, on_text);
        let outcome = write(&mut writer);
        self.usage += Usage::new(0, 0, writer.draft.tokens() as u64);
        Ok((String::from_utf8_lossy(writer.draft.text()).into_owned(), outcome?))
    }
}

/// Whether the model has made this very call since the person last spoke. After an error it would do so without end.
fn is_repeat(request: &Request, call: &str) -> bool {
    let call: Json = serde_json::from_str(call).unwrap_or_default();
    let latest =
        request.transcript.iter().rev().take_while(|turn| !matches!(***turn, Turn::Message { .. }));
    latest
        .flat_map(|turn| turn.calls())
        .any(|own| call["event"] == own.name && call["data"] == own.arguments)
}
