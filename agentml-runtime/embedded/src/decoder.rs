//! Answering one request, a token at a time, within the grammar of its schema.

use std::collections::VecDeque;
use std::sync::Arc;

use agentml_runtime::model::{ModelError, ModelErrorKind, Reply, Request, StrictSchema, Usage};
use candle_core::{Device, Tensor};
use candle_transformers::generation::LogitsProcessor;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::json;

use crate::chat::{Chat, Prompt};
use crate::error::{Error, failed};
use crate::folder::{Folder, TOKENIZER};
use crate::network::{Network, Sequence};
use crate::vocabulary::Vocabulary;

const DEFAULT_MAX_OUTPUT_TOKENS: u32 = 512;
/// How many charts' prefixes are kept. Each takes tens of megabytes.
const MAX_PREFIXES: usize = 4;
/// No tokenizer packs more into a token, so longer text is refused without being tokenised.
const MAX_BYTES_PER_TOKEN: usize = 128;

pub(crate) struct Decoder {
    network: Network,
    chat: Chat,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
    /// The most recently used comes first.
    prefixes: VecDeque<(Vec<u32>, Sequence)>,
    /// Seeds sampling, so that a program's run can be repeated.
    calls: u64,
}

impl Decoder {
    pub(crate) fn load(folder: &Folder) -> Result<Self, Error> {
        let (chat, network) = (Chat::load(folder)?, Network::load(folder)?);
        let vocabulary = Arc::new(Vocabulary::load(folder, network.config.vocab_size, &chat.end)?);
        let mut grammars = ParserFactory::new_simple(&(Arc::clone(&vocabulary) as TokEnv))
            .map_err(folder.blame(TOKENIZER))?;
        grammars.quiet();
        Ok(Self { network, chat, vocabulary, grammars, prefixes: VecDeque::new(), calls: 0 })
    }

    pub(crate) fn answer(
        &mut self,
        request: &Request,
        is_cancelled: &dyn Fn() -> bool,
        on_text: &dyn Fn(&str),
    ) -> Result<Reply, ModelError> {
        let (prompt, room) = self.prompt(request)?;
        let limit =
            room.min(request.max_output_tokens.unwrap_or(DEFAULT_MAX_OUTPUT_TOKENS) as usize);
        let schema = StrictSchema::new(request);
        let mut grammar = self.grammar(schema.as_ref())?;
        let is_cached = self.prefixes.iter().any(|(tokens, _)| *tokens == prompt.prefix);
        let (input, cached) = (
            prompt.prefix.len() + prompt.rest.len(),
            if is_cached { prompt.prefix.len() } else { 0 },
        );
        let usage = |output: usize| Usage::new(input as u64, cached as u64, output as u64);
        let mut sequence = self.after_prefix(prompt.prefix, is_cancelled)?;
        self.calls += 1;
        let mut sampler = LogitsProcessor::new(self.calls, request.temperature, None);

        let trie = self.vocabulary.tok_trie();
        let (mut unread, mut reply, mut shown) = (prompt.rest, Vec::new(), 0);
        loop {
            // Tokens that the grammar leaves no choice in go through the network together.
            let forced = grammar.consume_ff_tokens();
            reply.extend(&forced);
            unread.extend(forced);
            // A token can end inside a character.
            if let Ok(text) = str::from_utf8(&trie.decode(&reply[shown..]))
                && !text.is_empty()
            {
                on_text(text);
                shown = reply.len();
            }
            if grammar.is_stopped() {
                break;
            }
            if reply.len() >= limit {
                let message = format!("the reply ran into the limit of {limit} output tokens");
                return Err(ModelError::new(ModelErrorKind::Truncated, message)
                    .with_usage(usage(reply.len())));
            }
            self.network.extend(&mut sequence, &unread, is_cancelled)?;
            let token = choose(&sequence, &mut grammar, &mut sampler)?;
            if token == trie.eos_token() {
                break;
            }
            grammar.consume_token(token).map_err(failed)?;
            reply.push(token);
            unread = vec![token];
        }
        if let Some(error) = grammar.get_error() {
            return Err(failed(error));
        }
        let text = trie.decode_str(&reply);
        let text = match schema {
            Some(schema) => schema.restore(text),
            None => text,
        };
        Ok(Reply::new(text).with_usage(usage(reply.len())))
    }

    /// The tokens of a request, and how many more fit after them.
    fn prompt(&self, request: &Request) -> Result<(Prompt, usize), ModelError> {
        let (messages, context) = (request.messages(), self.network.config.max_position_embeddings);
        let too_long = || {
            let message =
                format!("the request does not fit the model's context of {context} tokens");
            let is_chat = request.tools().is_some();
            ModelError::new(
                if is_chat { ModelErrorKind::Overflow } else { ModelErrorKind::Unsupported },
                message,
            )
        };
        if messages.iter().map(|message| message.content.len()).sum::<usize>() / MAX_BYTES_PER_TOKEN
            > context
        {
            return Err(too_long());
        }
        let prompt = self.chat.prompt(&messages, &self.vocabulary)?;
        let room =
            context.checked_sub(prompt.prefix.len() + prompt.rest.len()).ok_or_else(too_long)?;
        Ok((prompt, room))
    }

    fn grammar(&self, schema: Option<&StrictSchema>) -> Result<Matcher, ModelError> {
        let grammar = match schema {
            None => TopLevelGrammar::from_regex("(?s:.+)"),
            Some(schema) => {
                let mut json = schema.json().clone();
                json["x-guidance"] = json!({
                    "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "lenient": true,
                });
                TopLevelGrammar::from_json_schema(json)
            }
        };
        let parser = self.grammars.create_parser(grammar).map_err(|error| {
            ModelError::new(
                ModelErrorKind::Unsupported,
                format!("the schema cannot guide decoding: {error}"),
            )
        })?;
        Ok(Matcher::new(Ok(parser)))
    }

    fn after_prefix(
        &mut self,
        prefix: Vec<u32>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Sequence, ModelError> {
        let known = self.prefixes.iter().position(|(tokens, _)| *tokens == prefix);
        let sequence = match known.and_then(|position| self.prefixes.remove(position)) {
            Some((_, sequence)) => sequence,
            None => {
                let mut sequence = self.network.start();
                self.network.extend(&mut sequence, &prefix, is_cancelled)?;
                sequence
            }
        };
        self.prefixes.push_front((prefix, sequence.clone()));
        self.prefixes.truncate(MAX_PREFIXES);
        Ok(sequence)
    }
}

/// The next token, from among those that the grammar allows.
fn choose(
    sequence: &Sequence,
    grammar: &mut Matcher,
    sampler: &mut LogitsProcessor,
) -> Result<u32, ModelError> {
    let allowed = grammar.compute_mask_or_eos().map_err(failed)?;
    let scores = (0..)
        .zip(sequence.scores()?)
        .map(|(token, score)| if allowed.is_allowed(token) { score } else { f32::NEG_INFINITY });
    Tensor::from_iter(scores, &Device::Cpu)
        .and_then(|scores| sampler.sample(&scores))
        .map_err(failed)
}
