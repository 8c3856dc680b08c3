//! What carries out a machine's effects: models, the host and extensions. I/O begins here.

#[cfg(feature = "session")]
mod agent;
#[cfg(feature = "session")]
mod env;
pub(crate) mod extension;
#[cfg(any(feature = "sqlite", feature = "memory"))]
pub(crate) mod files;
pub(crate) mod host;
#[cfg(feature = "session")]
pub(crate) mod meter;
pub(crate) mod model;
#[cfg(feature = "session")]
mod mutex;
#[cfg(feature = "session")]
mod namespaces;
#[cfg(feature = "session")]
mod occupancy;
#[cfg(feature = "session")]
mod perform;
#[cfg(any(feature = "http", feature = "postgres"))]
pub(crate) mod tls;
#[cfg(feature = "session")]
mod updates;

#[cfg(feature = "session")]
pub use self::agent::Agent;
#[cfg(feature = "session")]
pub(crate) use self::agent::missing_answer;
pub use self::host::{Dispatch, HostFuture, call_typed, unknown_function};
#[cfg(feature = "session")]
pub(crate) use self::mutex::lock;
#[cfg(feature = "session")]
pub use self::perform::to_stderr;
#[cfg(feature = "session")]
pub(crate) use self::perform::{Readers, Services, Supplied};
#[cfg(feature = "session")]
pub use self::updates::Updates;
#[cfg(feature = "session")]
pub(crate) use self::updates::{Audience, Feed};
