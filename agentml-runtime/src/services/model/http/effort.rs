//! The `reasoning` attribute, which each API wants in words of its own.

/// How much a model is to reason.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Off,
    /// As much as the model likes.
    On,
    /// Any name is passed on, since providers keep adding levels.
    Level(&'static str),
}

impl Effort {
    pub(super) fn new(attribute: &'static str) -> Self {
        match attribute {
            "none" | "off" | "false" => Self::Off,
            "on" | "true" => Self::On,
            level => Self::Level(level),
        }
    }

    /// The tokens to reason with, for a model that knows no levels.
    pub(super) fn budget(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Level("minimal") => 1024,
            Self::Level("low") => 2048,
            Self::Level("high") => 16_384,
            Self::Level("xhigh" | "max") => 24_576,
            Self::Level(other) => other.parse().unwrap_or(Self::On.budget()),
            Self::On => 10_000,
        }
    }
}
