//! Compiles AgentML statecharts to typed Rust, from a build script.
//!
//! ```no_run
//! // build.rs
//! fn main() -> Result<(), agentml_build::Error> {
//!     agentml_build::compile("agents/refund.aml")?;
//!     agentml_build::Builder::new().lenient(true).compile("agents/old.scxml")
//! }
//! ```
//!
//! `agentml_runtime::include_agent!("refund")` then brings the module in. It is the same module that
//! `agentml_runtime::agentml!` makes.

mod analysis;
mod builder;
mod check;
mod compile;
mod diagnostic;
mod editor;
mod emit;
mod lock;
mod lower;
mod outline;
mod parse;
mod resolve;
mod review;
mod source;
mod trial;

pub use crate::builder::{Builder, Error, Expansion, compile};
pub use crate::diagnostic::{Diagnostic, Level, PathStep, codes, explain};

/// What the macro and the command line use. Nothing here is covered by semver.
#[doc(hidden)]
pub mod __private {
    pub use crate::analysis::Trigger;
    pub use crate::compile::{Compilation, generate, lock, outline, review, trial};
    pub use crate::emit::Module;
    pub use crate::lock::{await_file, lock_path};
    pub use crate::outline::{
        Outline, OutlineChat, OutlineRequest, OutlineState, OutlineTransition,
    };
    pub use crate::review::{Reviewed, ReviewedRoute};
    pub use crate::trial::{Place, Trial, TrialArguments, TrialProgram};

    /// What the language server uses.
    pub mod editor {
        pub use crate::editor::{
            Checked, Completion, CompletionKind, Completions, Edit, Fix, Heading, HeadingKind,
            Location, Position, Problem, Refusal, Workspace,
        };
        pub use crate::source::identity;
    }
}
