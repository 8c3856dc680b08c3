//! What the examples share: choosing a model, and saying which.

use std::env;
use std::path::Path;

use agentml_embedded::{DEFAULT_MODEL, Embedded};
use agentml_runtime::{Chart, SessionBuilder};

/// Leaves `builder` to the provider that the environment names, or else gives it the embedded model.
///
/// `AGENTML_EMBEDDED_MODEL` can name another embedded model, by its Hugging Face name or its folder.
///
/// # Errors
///
/// If the embedded model cannot be downloaded or loaded.
pub async fn with_model<C: Chart, H>(
    builder: SessionBuilder<C, H>,
) -> Result<SessionBuilder<C, H>, agentml_embedded::Error> {
    let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    if let Some(model) = variable("AGENTML_MODEL") {
        eprintln!("Model: {model}, named by AGENTML_MODEL");
        return Ok(builder);
    }
    if variable("OPENAI_API_KEY").is_some() {
        eprintln!("Model: the document's OpenAI model, since OPENAI_API_KEY is set");
        return Ok(builder);
    }
    let name = variable("AGENTML_EMBEDDED_MODEL").unwrap_or_else(|| DEFAULT_MODEL.to_owned());
    eprintln!("Model: {name}, embedded in this process");
    let model = match Path::new(&name).is_dir() {
        true => Embedded::from_folder(&name).await?,
        false => Embedded::from_hub(&name).await?,
    };
    Ok(builder.model(model))
}

/// The command line's arguments as one text, or `default` if there are none.
pub fn argument_or(default: &str) -> String {
    let words: Vec<_> =
        env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if words.is_empty() { default.to_owned() } else { words.join(" ") }
}
