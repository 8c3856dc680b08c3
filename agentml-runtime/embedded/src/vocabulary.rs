//! Text to tokens, and the vocabulary in the form that constrained decoding needs.

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenId, TokenizerEnv};
use serde::Deserialize;
use serde_json::Value as Json;
use tokenizers::Tokenizer;

use crate::error::Error;
use crate::folder::{Folder, TOKENIZER, TOKENIZER_CONFIG};

pub(crate) struct Vocabulary {
    /// Reads `<|im_end|>` as the control token.
    markup: Tokenizer,
    /// Reads it as ten characters.
    plain: Tokenizer,
    trie: TokTrie,
}

impl Vocabulary {
    /// `size` is the number of scores that the network gives, and `end` the token that ends a turn.
    pub(crate) fn load(folder: &Folder, size: usize, end: &str) -> Result<Self, Error> {
        let json: Json = folder.json(TOKENIZER)?;
        let markup = Tokenizer::deserialize(&json).map_err(folder.blame(TOKENIZER))?;
        let mut plain = markup.clone();
        plain.set_encode_special_tokens(true);

        let mut bytes =
            llguidance::token_bytes_from_tokenizer_json(&json).map_err(folder.blame(TOKENIZER))?;
        if bytes.len() > size {
            return Err(folder.blame(TOKENIZER)(format!(
                "it has {} tokens, but the model has {size}",
                bytes.len()
            )));
        }
        bytes.resize(size, Vec::new());
        let end = markup
            .token_to_id(end)
            .ok_or("its `eos_token` is not in the vocabulary")
            .map_err(folder.blame(TOKENIZER_CONFIG))?;
        Ok(Self { markup, plain, trie: TokTrie::from(&TokRxInfo::new(size as u32, end), &bytes) })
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
