//! Values, and what they must meet: ECMAScript's semantics, JSON Schemas and the limits on a payload.

pub(crate) mod date_time;
pub(crate) mod js;
pub(crate) mod mask;
pub(crate) mod payload;
pub(crate) mod schema;
