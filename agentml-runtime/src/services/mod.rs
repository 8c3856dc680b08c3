//! What carries out a machine's effects: models, the host and extensions. I/O begins here.

#[cfg(feature = "session")]
pub(crate) mod agent;
#[cfg(feature = "session")]
mod env;
pub(crate) mod extension;
mod host;
pub(crate) mod model;
#[cfg(feature = "session")]
pub(crate) mod namespaces;
#[cfg(feature = "session")]
mod occupancy;
#[cfg(feature = "http")]
pub(crate) mod tls;

#[cfg(feature = "session")]
pub use self::agent::Agent;
pub use self::host::{Dispatch, HostFuture, call_typed, unknown_function};
