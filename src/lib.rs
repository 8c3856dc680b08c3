//! What the examples share: choosing a model, and saying which.

use std::env;

use agentml_embedded::{DEFAULT_MODEL, Embedded};
use agentml_runtime::{Chart, SessionBuilder};

/// Leaves `builder` to the provider that the environment names, or else gives it the embedded model.
///
/// # Errors
///
/// If the embedded model cannot be downloaded or loaded.
pub async fn with_model<C: Chart, H>(
    builder: SessionBuilder<C, H>,
) -> Result<SessionBuilder<C, H>, agentml_embedded::Error> {
    if let Some(model) = variable("AGENTML_MODEL") {
        eprintln!("Model: {model}, named by AGENTML_MODEL");
        return Ok(builder);
    }
    if variable("OPENAI_API_KEY").is_some() {
        eprintln!("Model: the document's OpenAI model, since OPENAI_API_KEY is set");
        return Ok(builder);
    }
    Ok(builder.model(embedded().await?))
}

/// The embedded model: the default, or the one whose Hugging Face name or path is in `AGENTML_EMBEDDED_MODEL`.
///
/// # Errors
///
/// If it cannot be downloaded or loaded.
pub async fn embedded() -> Result<Embedded, agentml_embedded::Error> {
    let name = variable("AGENTML_EMBEDDED_MODEL").unwrap_or_else(|| DEFAULT_MODEL.to_owned());
    eprintln!("Model: {name}, embedded in this process");
    Embedded::load(&name).await
}

/// An environment variable that is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The command line's arguments as one text, or `default` if there are none.
pub fn argument_or(default: &str) -> String {
    let words: Vec<_> =
        env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if words.is_empty() { default.to_owned() } else { words.join(" ") }
}
