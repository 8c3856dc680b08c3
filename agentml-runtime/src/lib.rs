//! Typed LLM agents, compiled from AgentML statecharts.
//!
//! `agentml!("agent.aml")` turns a document into a module of states, events and tables. This crate
//! runs such a module: [`Machine`] is the conversation itself and does no I/O, and `Session` drives one
//! on tokio, calling a [`Model`] and the host's functions.
//!
//! This document takes a question, and has a model answer it:
//!
//! ```xml
#![doc = include_str!("../doc/helpdesk.aml")]
//! ```
//!
//! Its events and its final answer become Rust types. The model here is scripted; leave out `.model(..)`,
//! and the one that the document names is called.
//!
//! ```
//! use agentml_runtime::{Error, ScriptedModel, serde_json::json};
//! use helpdesk::{Event, Output, Question, Session};
//!
//! agentml_runtime::agentml!("doc/helpdesk.aml");
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), Error> {
//!     let model = ScriptedModel::new().event("answer", json!({"text": "At nine."}));
//!     let mut session = Session::builder().model(model).start().await?;
//!     session.send(Event::Question(Question { text: "When do you open?".into() })).await?;
//!     while let Some(step) = session.next().await? {
//!         if let Event::Answer(answer) = step.event() {
//!             println!("{}", answer.text);
//!         }
//!     }
//!     assert_eq!(session.machine().output(), Some(&Output::Answered { text: "At nine.".into() }));
//!     Ok(())
//! }
//! ```
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `macros` | yes | `agentml!` |
//! | `session` | yes | `Session` and `durable`, on tokio |
//! | `http` | yes | models behind HTTP APIs |
//! | `extract` | yes | `extract`, for structured output with no chart |
//! | `testing` | no | recordings, a random model and walks |
//! | `sqlite` | no | a store for durable conversations, with SQLite built in |
//! | `postgres` | no | a store for them in Postgres |
//! | `metrics` | no | counts and times, through the `metrics` facade |
//! | `memory` | no | the `memory` namespace, on SQLite and sqlite-vec |
//! | `mcp` | no | the `mcp` namespace |
//! | `inbox` | no | a server that takes events over HTTP |
//! | `script` | no | QuickJS, for documents that need all of ECMAScript |

mod chart;
mod checkpoint;
#[cfg(feature = "session")]
pub mod durable;
mod engine;
mod error;
#[cfg(feature = "extract")]
mod extract;
mod machine;
mod macros;
mod protocol;
#[cfg(feature = "script")]
mod script;
mod services;
#[cfg(feature = "session")]
mod session;
#[cfg(feature = "testing")]
pub mod testing;
#[cfg(feature = "trial")]
mod trial;
mod value;
mod work;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use chrono;
#[cfg(feature = "extract")]
pub use schemars;
pub use serde_json;

pub use crate::chart::{Chart, Transition};
pub use crate::error::{Error, ErrorPayload, ItemStatus};
#[cfg(feature = "extract")]
pub use crate::extract::{ExtractError, extract, extract_with};
pub use crate::machine::{Machine, MachineBuilder, Step};
pub use crate::protocol::{
    Approval, Attachment, Call, Disposition, Effect, EffectId, EffectKind, HostCall, HostError,
    Log, Outcome, Snapshot, Turn, Update,
};
pub use crate::services::model::{Model, ScriptedModel};
#[cfg(feature = "session")]
pub use crate::services::{Agent, Updates};
pub use crate::services::{Dispatch, HostFuture};
#[cfg(feature = "session")]
pub use crate::session::{NoHost, Sender, Session, SessionBuilder};
pub use crate::work::{DEFAULT_REPEAT_LIMIT, DEFAULT_STEP_LIMIT};

/// Language models: the trait, the requests that it is given, and the models that come built in.
pub mod model {
    pub use crate::chart::Provider;
    pub use crate::chart::chat::ToolDefinition;
    pub use crate::protocol::{
        AttachmentContent, Budget, Expects, Message, ModelError, ModelErrorKind, Native, Offer,
        Repair, Reply, Request, Role, ToolCall, ToolResult, Tools, Usage, ValueSchema,
    };
    #[cfg(feature = "session")]
    pub use crate::services::model::choice::from_env;
    pub use crate::services::model::*;
}

/// XML namespaces: the trait that carries out their elements, and the namespaces that come built in.
pub mod extension {
    pub use crate::protocol::{Answer, Element};
    pub use crate::services::extension::*;
    #[cfg(feature = "inbox")]
    pub use crate::session::Inbox;
}
