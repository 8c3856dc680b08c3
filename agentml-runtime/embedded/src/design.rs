//! The sizes and settings of a network, whichever file they were read from.

/// No model comes near this in any of its sizes, so no product of two of them overflows.
const MAX_SIZE: usize = 1 << 24;
/// Far more layers, heads, or numbers in a head than any model has.
const MAX_COUNT: usize = 1 << 10;

/// The architectures. All are Llama's stack of attention and feed-forward layers, with small changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Llama,
    /// Adds biases to queries, keys and values.
    Qwen2,
    /// Normalises queries and keys.
    Qwen3,
    /// Also normalises what each layer adds, and has most layers look only a short way back.
    Gemma3,
}

#[derive(Debug, Clone)]
pub(crate) struct Design {
    pub(crate) family: Family,
    pub(crate) sizes: Sizes,
    /// Keeps normalisation from dividing by zero.
    pub(crate) epsilon: f32,
    pub(crate) attention_scale: f32,
    /// How each layer attends.
    pub(crate) layers: Vec<Reach>,
    /// Whether a position rotates adjacent numbers of a head together, and not its two halves.
    pub(crate) rotates_neighbours: bool,
    /// Whether the embeddings also score the next token, in place of a matrix for that alone.
    pub(crate) scores_by_embeddings: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) vocabulary: usize,
    /// The most tokens in a sequence.
    pub(crate) context: usize,
    pub(crate) layers: usize,
    /// The numbers that stand for a token between layers.
    pub(crate) width: usize,
    /// The same inside a feed-forward layer.
    pub(crate) inner_width: usize,
    pub(crate) heads: usize,
    /// Several query heads may share one head of keys and values.
    pub(crate) key_heads: usize,
    pub(crate) head_width: usize,
}

/// How far back a layer looks, and how it tells positions apart.
#[derive(Debug, Clone)]
pub(crate) struct Reach {
    /// The most tokens that one can see, itself included.
    pub(crate) window: usize,
    /// The angle by which each pair of numbers in a head turns, from one position to the next.
    pub(crate) frequencies: Vec<f32>,
}

impl Sizes {
    /// Refuses sizes that could not be run, before any memory is set aside for them.
    pub(crate) fn checked(self) -> Result<Self, String> {
        let limits = [
            ("vocabulary size", self.vocabulary, MAX_SIZE),
            ("context length", self.context, MAX_SIZE),
            ("hidden size", self.width, MAX_SIZE),
            ("feed-forward size", self.inner_width, MAX_SIZE),
            ("number of layers", self.layers, MAX_COUNT),
            ("number of attention heads", self.heads, MAX_COUNT),
            ("number of key and value heads", self.key_heads, MAX_COUNT),
            ("head size", self.head_width, MAX_COUNT),
        ];
        for (name, size, limit) in limits {
            if !(1..=limit).contains(&size) {
                return Err(format!("its {name} is {size}, and must be from 1 to {limit}"));
            }
        }
        if !self.heads.is_multiple_of(self.key_heads) {
            let Self { heads, key_heads, .. } = self;
            return Err(format!("its {heads} attention heads cannot share {key_heads} evenly"));
        }
        if !self.head_width.is_multiple_of(2) {
            return Err(format!("its head size is {}, and must be even", self.head_width));
        }
        Ok(self)
    }

    /// The usual [`Reach::frequencies`], which fall from 1 to nearly `1 / base`.
    pub(crate) fn frequencies(&self, base: f32) -> impl Iterator<Item = f32> + use<> {
        let pairs = self.head_width / 2;
        (0..pairs).map(move |pair| base.powf(pair as f32 / pairs as f32).recip())
    }
}
