//! What an event's name says of who sends it.

/// What a model's failure raises: no answer, or none that can be used.
pub(crate) const MODEL_FAILURES: [&str; 2] = ["error.communication", "error.execution.validation"];

pub(crate) fn is_error(name: &str) -> bool {
    name == "error" || name.starts_with("error.")
}

/// Whether only the machine sends this event.
pub(crate) fn is_platform(name: &str) -> bool {
    is_error(name) || name.starts_with("done.")
}

/// Whether `name` is `prefix`, or that and more parts.
pub(crate) fn has_prefix(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
