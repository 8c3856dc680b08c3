//! What passes between a machine and its driver: effects, requests and their results. It is all plain data.

pub(crate) mod api_turn;
mod attachment;
mod disposition;
mod effect;
mod element;
mod host;
mod markup;
mod model_error;
mod reasoning;
mod reply;
mod request;
mod snapshot;
mod tools;
mod transcript;
mod update;
mod usage;

#[cfg(feature = "http")]
pub(crate) use self::api_turn::{ApiTurn, AssistantTurn, Recipient};
pub use self::attachment::{Attachment, AttachmentContent};
pub use self::disposition::Disposition;
pub use self::effect::{Effect, EffectId, EffectKind, Log, Outcome};
pub(crate) use self::element::namespace_of;
pub use self::element::{Answer, Element};
pub(crate) use self::host::Fate;
pub use self::host::{Call, HostCall, HostError};
pub use self::model_error::{ModelError, ModelErrorKind};
#[cfg(any(feature = "session", feature = "extract"))]
pub(crate) use self::reasoning::filter::ReasoningFilter;
pub use self::reply::Reply;
pub(crate) use self::reply::{json_in, text_in, usage_of, value_in};
pub(crate) use self::request::quoted_name;
pub use self::request::{Expects, Message, Offer, Repair, Request, Role, ValueSchema, question};
pub use self::snapshot::Snapshot;
pub(crate) use self::snapshot::quoted_value;
pub use self::tools::Tools;
pub use self::transcript::{Native, ToolCall, ToolResult, Turn};
pub use self::update::{Approval, Update};
pub(crate) use self::usage::Account;
pub use self::usage::{Budget, Usage};
