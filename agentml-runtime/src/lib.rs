//! Typed LLM agents, compiled from AgentML statecharts.
//!
//! `agentml!("agent.aml")` turns a document into a module of states, events and tables. This crate
//! runs such a module: [`Machine`] is the conversation itself and does no I/O, and `Session` drives one
//! on tokio, calling a [`Model`] and the host's functions.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `macros` | yes | `agentml!` |
//! | `session` | yes | `Session` and `durable`, on tokio |
//! | `http` | yes | models behind HTTP APIs |
//! | `extract` | yes | `extract`, for structured output with no chart |
//! | `testing` | no | recordings, a random model and walks |
//! | `sqlite` | no | a store for durable conversations, with SQLite built in |
//! | `memory` | no | the `memory` namespace, on SQLite and sqlite-vec |
//! | `mcp` | no | the `mcp` namespace |
//! | `inbox` | no | a server that takes events over HTTP |
//! | `script` | no | QuickJS, for documents that need all of ECMAScript |

mod chart;
mod checkpoint;
#[cfg(feature = "session")]
pub mod durable;
mod effect;
mod engine;
#[cfg(feature = "session")]
mod env;
mod envelope;
mod error;
pub mod extension;
#[cfg(feature = "extract")]
mod extract;
mod host;
mod js;
mod machine;
mod macros;
pub mod model;
mod payload;
mod program;
mod schema;
#[cfg(feature = "script")]
mod script;
#[cfg(feature = "session")]
mod session;
mod set;
mod snapshot;
mod table;
#[cfg(feature = "testing")]
pub mod testing;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use chrono;
#[cfg(feature = "extract")]
pub use schemars;
pub use serde_json;

pub use crate::chart::{Chart, Transition};
pub use crate::effect::{Effect, EffectId, EffectKind, Log, Outcome};
pub use crate::engine::Step;
pub use crate::error::{Error, ErrorPayload};
#[cfg(feature = "extract")]
pub use crate::extract::{ExtractError, extract};
pub use crate::host::{Call, Dispatch, HostCall, HostError, HostFuture};
pub use crate::machine::{DEFAULT_STEP_LIMIT, Disposition, Machine, MachineBuilder};
pub use crate::model::{Model, ScriptedModel};
#[cfg(feature = "session")]
pub use crate::session::{Agent, NoHost, Sender, Session, SessionBuilder};
pub use crate::snapshot::Snapshot;
