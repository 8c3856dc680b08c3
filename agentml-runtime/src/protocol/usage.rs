//! What calls cost, and how much a conversation may spend.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Counts of tokens, which mean the same on every provider.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All that was sent, cached or not.
    pub input: u64,
    /// The part of `input` that was read from the provider's cache.
    pub cached: u64,
    /// The part of `input` that was written to it, where the provider says so.
    pub cache_written: u64,
    /// All that the model produced, reasoning included.
    pub output: u64,
}

impl Usage {
    /// The usage of a call with `input` tokens, `cached` of them from a cache, and `output` tokens.
    pub fn new(input: u64, cached: u64, output: u64) -> Self {
        Self { input, cached, cache_written: 0, output }
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_written = self.cache_written.saturating_add(other.cache_written);
        self.output = self.output.saturating_add(other.output);
    }
}

/// How much one conversation may spend, its children included. Past it, `generate` raises `error.budget`.
///
/// It is checked before each call, so the calls that are under way can take the tokens past it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Budget {
    tokens: Option<u64>,
    calls: Option<u64>,
}

impl Budget {
    /// No limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits input and output tokens together.
    pub fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Limits the calls. Each repair is one.
    pub fn calls(self, calls: u64) -> Self {
        Self { calls: Some(calls), ..self }
    }
}

/// A conversation's budget, and what it has spent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) budget: Budget,
    pub(crate) usage: Usage,
    pub(crate) calls: u64,
}

impl Account {
    /// Counts one more call, or says which limit has been reached.
    pub(crate) fn charge_call(&mut self) -> Result<(), String> {
        for (limit, spent, what) in [
            (self.budget.calls, self.calls, "model calls"),
            (self.budget.tokens, self.usage.total(), "tokens"),
        ] {
            if let Some(limit) = limit.filter(|limit| spent >= *limit) {
                return Err(format!("the conversation has spent its budget of {limit} {what}"));
            }
        }
        self.calls += 1;
        Ok(())
    }
}
