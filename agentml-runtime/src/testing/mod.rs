//! Testing an agent without a provider: recordings, a random model, and walks that report what they missed.

mod guards;
mod random;
pub(crate) mod recording;
mod schema_file;
#[doc(hidden)]
pub mod stepwise;
mod values;
mod walk;

pub use self::random::RandomModel;
pub use self::recording::{Recorder, Replay};
pub use self::schema_file::SchemaFile;
pub use self::walk::{Coverage, Walk};
