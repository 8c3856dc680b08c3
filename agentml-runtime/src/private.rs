//! What generated code uses. Nothing here is covered by semver.

use std::fmt;

#[cfg(feature = "macros")]
pub use agentml_macros::compile;
pub use serde;

use crate::chart::Chart;
pub use crate::chart::admit::deserialize_event;
pub use crate::chart::call_policy::*;
pub use crate::chart::chat::*;
pub use crate::chart::code::*;
pub use crate::chart::context::Context;
pub use crate::chart::policy::*;
pub use crate::chart::program::*;
pub use crate::chart::set::{Bits, List, Set};
pub use crate::chart::table::*;
pub use crate::chart::{Provider, Spawn};
pub use crate::error::error_payload;
pub use crate::protocol::question;
#[cfg(feature = "script")]
pub use crate::script::{Script, keep_unless};
#[cfg(feature = "http")]
pub use crate::services::tls::client_builder;
pub use crate::services::{call_typed, unknown_function};
pub use crate::value::date_time::deserialize_date_time;
pub use crate::value::js::{
    Eval, Fault, Value, callbacks, fail, globals, methods, number_to_string, operators,
    string_to_number,
};
pub use crate::value::schema::{Schema, admit_integer, is_safe_integer};
pub use crate::{
    __agentml_if_session as if_session, __agentml_require_http as require_http,
    __agentml_require_mcp as require_mcp, __agentml_require_memory as require_memory,
    __agentml_require_script as require_script,
};

/// What `agentml-temporal` uses.
#[cfg(feature = "session")]
pub mod driver {
    pub use crate::durable::backend::{Answered, Backend};
    pub use crate::durable::error_text::{read_error, write_error};
    pub use crate::durable::follow::{Cue, Watch};
    pub use crate::durable::pace::{DEFAULT_CATCH_UP_RATE, Pace};
    pub use crate::durable::standing::Standing;
    pub use crate::durable::turn::*;
    pub use crate::services::to_stderr;
}

/// What `agentml-serve` uses.
#[cfg(feature = "session")]
pub mod serving {
    pub use crate::durable::follow::{Follower, Sight};
    pub use crate::durable::remote::*;
    pub use crate::durable::standing::Standing;
    pub use crate::durable::turn::chart_name;
    pub use crate::services::to_stderr;
}

/// What `agentml-eval` and the command line use, and the programs that it makes.
#[cfg(feature = "trial")]
pub mod trial {
    pub use crate::testing::recording::header as recording_header;
    pub use crate::trial::wire::*;
    pub use crate::trial::{Channel, Loading, Program, is_set_up, serve};
    pub use crate::work::read_delay;
}

/// Stands in for a private value in `Debug` output.
pub struct Private;

impl fmt::Debug for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<private>")
    }
}

/// Serialises a datamodel as an object of its variables.
pub fn serialize_data<C: Chart, S: serde::Serializer>(
    data: &C::Data,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let variables = C::TABLES.variables.iter().zip(C::CODE.variables);
    serializer.collect_map(variables.map(|(variable, code)| (variable.name, (code.get)(data))))
}

/// The test for one variant of a generated union, and how to make that variant.
pub type Variant<T> = (Schema, fn(serde_json::Value) -> serde_json::Result<T>);

/// Reads the union `name` as a variant whose test the value passes: the first of those that name most of its keys.
pub fn deserialize_union<'de, D: serde::Deserializer<'de>, T>(
    deserializer: D,
    name: &str,
    variants: &[Variant<T>],
) -> Result<T, D::Error> {
    use serde::de::{Deserialize, Error};

    let json = serde_json::Value::deserialize(deserializer)?;
    let passed = variants.iter().filter(|(test, _)| test.accepts(&json));
    let named = |(test, _): &Variant<T>| test.named_keys(&json);
    match passed.reduce(|best, next| if named(next) > named(best) { next } else { best }) {
        Some((_, make)) => make(json).map_err(Error::custom),
        None => Err(Error::custom(format_args!("the value fits no variant of `{name}`"))),
    }
}

/// Formats a datamodel without its private values.
pub fn debug_data<C: Chart>(data: &C::Data, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut fields = f.debug_struct("Data");
    for (variable, code) in C::TABLES.variables.iter().zip(C::CODE.variables) {
        if variable.private {
            fields.field(variable.name, &Private);
        } else {
            fields.field(variable.name, &(code.get)(data));
        }
    }
    fields.finish()
}

/// Overwrites a string variable, keeping its allocation.
#[inline]
pub fn set_string(variable: &mut String, value: &str) {
    variable.clear();
    variable.push_str(value);
}

/// The id of the `position`th variant of a chart's `State`.
pub fn state_id<C: Chart>(position: usize) -> &'static str {
    C::TABLES.states[position + 1].id
}

/// The parent of the `position`th variant of a chart's `State`.
pub fn state_parent<C: Chart>(position: usize) -> Option<C::State> {
    C::CODE.states[usize::from(C::TABLES.states[position + 1].parent)].state
}

/// The initial value of a typed variable.
pub fn typed_constant<T: serde::de::DeserializeOwned>(json: &str) -> T {
    let json = Value::constant(json).to_json().ok();
    json.and_then(|json| serde_json::from_value(json).ok())
        .expect("the compiler checked the value against its schema")
}

/// The failure of reading `_event.data` where there is no event.
#[cold]
pub fn no_event<T>() -> Eval<T> {
    fail("cannot read `_event.data` before the first event")
}
