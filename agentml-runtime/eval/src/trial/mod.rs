//! Holding a conversation with an agent's program, as evaluations, `agentml run` and `agentml dev` all do.
//! Nothing here is covered by semver.

mod conversation;
mod line;
mod link;
mod prepared;
mod routing;
mod speech;
mod time;
mod typed;
mod verdict;

pub use self::conversation::{Conversation, Setback, Step, Wake};
pub use self::line::{Line, harmless};
pub use self::link::{Link, Opener};
pub use self::prepared::Prepared;
pub use self::routing::{Question, Routing};
pub use self::speech::{carrier, likeliest_role};
pub use self::time::{read_span, span};
pub(crate) use self::typed::check;
pub use self::typed::{blank, payload_of_text, read_json};
pub use self::verdict::Verdict;
