//! Text to tokens, and the vocabulary in the form that constrained decoding needs.

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenId, TokenizerEnv};
use serde::Deserialize;
use serde_json::Value as Json;
use tokenizers::Tokenizer;

use crate::error::Error;
use crate::format::Sourced;

pub(crate) struct Vocabulary {
    /// Reads `<|im_end|>` as the control token.
    markup: Tokenizer,
    /// Reads it as ten characters.
    plain: Tokenizer,
    trie: TokTrie,
    /// What ends a turn, where that is not what ends a text.
    pub(crate) end_of_turn: Option<TokenId>,
}

impl Vocabulary {
    /// `size` is the number of scores that the network gives, and `end` the token that ends a text.
    pub(crate) fn new(
        tokenizer: &Sourced<Json>,
        size: usize,
        end: &Sourced<String>,
    ) -> Result<Self, Error> {
        let mut markup = Tokenizer::deserialize(&tokenizer.value).map_err(tokenizer.blame())?;
        // A file may still have the settings that its model was trained with.
        markup.with_padding(None).with_truncation(None).map_err(tokenizer.blame())?;
        let mut plain = markup.clone();
        plain.set_encode_special_tokens(true);

        let mut bytes = llguidance::token_bytes_from_tokenizer_json(&tokenizer.value)
            .map_err(tokenizer.blame())?;
        if bytes.len() > size {
            // Gemma's text models come with the token for an image, which only control text could hold.
            let is_control =
                |bytes: &Vec<u8>| bytes.first() == Some(&TokTrie::SPECIAL_TOKEN_MARKER);
            if !bytes[size..].iter().all(is_control) {
                let reason = format!("it has {} tokens, but the model has {size}", bytes.len());
                return Err(Error::file(&tokenizer.file, reason));
            }
        }
        bytes.resize(size, Vec::new());
        let end = (markup.token_to_id(&end.value).filter(|token| (*token as usize) < size))
            .ok_or("the token that ends a text is not in the vocabulary")
            .map_err(end.blame())?;
        let trie = TokTrie::from(&TokRxInfo::new(size as u32, end), &bytes);
        Ok(Self { markup, plain, trie, end_of_turn: None })
    }

    /// The tokens by which the model says that its reply is over.
    pub(crate) fn ends(&self) -> impl Iterator<Item = TokenId> + use<> {
        std::iter::once(self.trie.eos_token()).chain(self.end_of_turn)
    }

    pub(crate) fn is_control(&self, token: TokenId) -> bool {
        (token as usize) < self.trie.vocab_size() && self.trie.is_special_token(token)
    }

    /// The tokens of a chat template's own text.
    pub(crate) fn markup(&self, text: &str) -> tokenizers::Result<Vec<TokenId>> {
        Ok(self.markup.encode_fast(text, false)?.get_ids().to_vec())
    }

    /// The tokens of anyone else's text, among which there is never a control token.
    pub(crate) fn plain(&self, text: &str) -> tokenizers::Result<Vec<TokenId>> {
        Ok(self.plain.encode_fast(text, false)?.get_ids().to_vec())
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<TokenId> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            // Some tokenizers put a space in front, which the grammar would not accept.
            let exact =
                self.plain(text).ok().filter(|tokens| self.trie.decode(tokens) == text.as_bytes());
            exact.unwrap_or_else(|| self.trie.greedy_tokenize(text.as_bytes()))
        })
    }
}
