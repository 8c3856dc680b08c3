//! A reply as it is written, a token at a time, within a grammar. Its end can be taken back.

use agentml_runtime::model::ModelError;
use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenId, TokenizerEnv};

use crate::error::failed;
use crate::network::{Network, Sequence};
use crate::vocabulary::Vocabulary;

/// A prompt, of which `sequence` holds the part that has been read.
pub(super) struct Context<'a> {
    pub(super) network: &'a Network,
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) is_cancelled: &'a dyn Fn() -> bool,
    pub(super) sequence: &'a mut Sequence,
    pub(super) prompt: &'a [TokenId],
}

pub(super) struct Draft<'a> {
    context: Context<'a>,
    grammar: Matcher,
    written: Vec<Written>,
    text: Vec<u8>,
}

struct Written {
    token: TokenId,
    /// Where it starts in the text.
    start: usize,
    /// The logarithm of the chance that the model gave it, which is 0 where it had no choice.
    likelihood: f32,
}

/// A token that the grammar allows, with the logarithm of its chance among all such.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub(super) token: TokenId,
    pub(super) likelihood: f32,
}

impl<'a> Draft<'a> {
    pub(super) fn new(context: Context<'a>, grammar: Matcher) -> Self {
        context.sequence.truncate(context.prompt.len());
        Self { context, grammar, written: Vec::new(), text: Vec::new() }
    }

    /// It may end inside a character.
    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    pub(super) fn tokens(&self) -> usize {
        self.written.len()
    }

    pub(super) fn vocabulary(&self) -> &'a Vocabulary {
        self.context.vocabulary
    }

    /// Writes what the grammar leaves no choice in, and says whether that ends the reply.
    ///
    /// Those tokens go through the network together, when the next choice has to be made.
    pub(super) fn write_forced(&mut self) -> Result<bool, ModelError> {
        for token in self.grammar.consume_ff_tokens() {
            self.append(Choice { token, likelihood: 0.0 });
        }
        match self.grammar.get_error() {
            Some(error) => Err(failed(error)),
            None => Ok(self.grammar.is_stopped()),
        }
    }

    /// The tokens that may come next. There is at least one.
    pub(super) fn choices(&mut self) -> Result<Vec<Choice>, ModelError> {
        let Context { network, vocabulary, is_cancelled, ref mut sequence, prompt } = self.context;
        // Scores are not kept, so the last token is read again if it has been read before.
        sequence.truncate((prompt.len() + self.written.len()).saturating_sub(1));
        let tokens = prompt.iter().copied().chain(self.written.iter().map(|written| written.token));
        let unread: Vec<_> = tokens.skip(sequence.tokens().len()).collect();
        let scores = network.extend(sequence, &unread, is_cancelled)?;

        let mut allowed = self.grammar.compute_mask_or_eos().map_err(failed)?;
        let may_end = allowed.is_allowed(vocabulary.tok_trie().eos_token());
        vocabulary.ends().for_each(|end| allowed.set(end as usize, may_end));
        let scored = |token| Some(Choice { token, likelihood: *scores.get(token as usize)? });
        let mut choices: Vec<_> = allowed.iter().filter_map(scored).collect();
        choices.iter_mut().for_each(|choice| credit_opening(choice, vocabulary, &allowed, &scores));
        let total = total_likelihood(&choices);
        if !total.is_finite() {
            return Err(failed("it gave no token a finite score, so its weights may be damaged"));
        }
        choices.iter_mut().for_each(|choice| choice.likelihood -= total);
        Ok(choices)
    }

    pub(super) fn write(&mut self, choice: Choice) -> Result<(), ModelError> {
        self.grammar.consume_token(choice.token).map_err(failed)?;
        self.append(choice);
        Ok(())
    }

    fn append(&mut self, Choice { token, likelihood }: Choice) {
        self.written.push(Written { token, start: self.text.len(), likelihood });
        self.text.extend(self.context.vocabulary.tok_trie().token(token));
    }

    /// The logarithm of the chance that the model gave the text from `start` up to `end`.
    pub(super) fn likelihood(&self, start: usize, end: usize) -> f32 {
        let tokens = self.written[self.token_at(start)..].iter();
        tokens.take_while(|written| written.start < end).map(|written| written.likelihood).sum()
    }

    /// Puts `text` in place of all from `start` on, unless the grammar forbids it. Says whether it did.
    pub(super) fn replace(&mut self, start: usize, text: &str) -> Result<bool, ModelError> {
        let kept = self.token_at(start);
        let boundary = self.written[kept].start;
        let bytes = [&self.text[boundary..start], text.as_bytes()].concat();
        let tokens = self.context.vocabulary.tokenize_bytes(&bytes);

        let mut grammar = self.grammar.deep_clone();
        grammar.rollback(self.written.len() - kept).map_err(failed)?;
        if grammar.try_consume_tokens(&tokens).map_err(failed)? < tokens.len() {
            return Ok(false);
        }
        self.grammar = grammar;
        self.written.truncate(kept);
        self.text.truncate(boundary);
        self.context.sequence.truncate(self.context.prompt.len() + kept);
        tokens.into_iter().for_each(|token| self.append(Choice { token, likelihood: 0.0 }));
        Ok(true)
    }

    /// Which token holds the byte at `position`.
    fn token_at(&self, position: usize) -> usize {
        self.written.partition_point(|written| written.start <= position).saturating_sub(1)
    }
}

/// A model that wants `["` where the items are numbers still wants a list with items. Unless that counts for `[`,
/// the one token `[]` wins.
fn credit_opening(
    choice: &mut Choice,
    vocabulary: &Vocabulary,
    allowed: &SimpleVob,
    scores: &[f32],
) {
    let trie = vocabulary.tok_trie();
    let opening = trie.token(choice.token);
    if opening.trim_ascii_start() != b"[" {
        return;
    }
    let opens_items = |own: &Choice| {
        let rest = trie.token(own.token).strip_prefix(opening);
        !allowed.is_allowed(own.token) && rest.is_some_and(|rest| !rest.starts_with(b"]"))
    };
    let all = (0..trie.vocab_size() as TokenId).zip(scores);
    let all = all.map(|(token, &likelihood)| Choice { token, likelihood });
    choice.likelihood =
        total_likelihood(&all.filter(opens_items).chain([*choice]).collect::<Vec<_>>());
}

/// The logarithm of the chance that any of them is chosen.
pub(super) fn total_likelihood(choices: &[Choice]) -> f32 {
    let highest = choices.iter().map(|choice| choice.likelihood).fold(f32::MIN, f32::max);
    highest + choices.iter().map(|choice| (choice.likelihood - highest).exp()).sum::<f32>().ln()
}
