//! ECMAScript semantics for native-tier expressions.
//!
//! Strings are UTF-8 here but are measured, indexed and ordered in UTF-16 code units.

pub mod callbacks;
mod containers;
mod convert;
pub(crate) mod date;
pub mod globals;
mod json;
pub mod methods;
mod number;
pub mod operators;
mod value;

pub(crate) use containers::{Array, VALUE_BYTES};
pub(crate) use json::exact_integer;
pub(crate) use number::MAX_SAFE_INTEGER;
pub use number::{number_to_string, string_to_number};
pub use value::Value;

/// The largest string, array or object that an expression may build.
pub(crate) const MAX_BYTES: usize = 64 << 20;
/// The depth to which serde_json reads JSON back.
pub(crate) const MAX_DEPTH: usize = 128;

/// Why an expression or an element failed. It becomes an `error.execution` event.
///
/// A message never quotes a value, which might be private.
#[derive(Debug)]
pub struct Fault(Box<Message>);

/// Boxed so that a successful evaluation returns in registers.
#[derive(Debug)]
struct Message(String);

impl Fault {
    /// A fault with this message.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Message(message.into())))
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.0
    }
}

/// The result of evaluating an expression.
pub type Eval<T> = Result<T, Fault>;

/// Fails where it is evaluated. `lenient` puts it in place of code that can never work.
pub fn fail<T>(message: &str) -> Eval<T> {
    Err(Fault::new(message))
}

fn check_length(bytes: usize) -> Eval<()> {
    if bytes > MAX_BYTES {
        return Err(Fault::new(format!("a string grew past {MAX_BYTES} bytes")));
    }
    Ok(())
}
