//! Structured output with no chart: a model fills a Rust struct, which its schema then validates.
//!
//! ```sh
//! cargo run --release --example extract_contact -- "My name is Ada Byron, my email is ada@example.com and my phone is 555-0100"
//! ```

use std::sync::Arc;

use agentml_examples::{argument_or, embedded, variable};
use agentml_runtime::{extract, model};
use schemars::JsonSchema;
use serde::Deserialize;

/// How to reach a person
#[derive(Deserialize, JsonSchema)]
struct Contact {
    /// The person's full name
    name: String,
    /// Their email address
    #[schemars(email)]
    email: String,
    /// Their phone number, if the text gives one
    phone: Option<String>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let text =
        argument_or("My name is Ada Byron, my email is ada@example.com and my phone is 555-0100");
    let model = match variable("AGENTML_MODEL") {
        Some(_) => model::from_env()?,
        None => Arc::new(embedded().await?),
    };
    let Contact { name, email, phone } = extract(&model, &text).await?;
    println!("Name:  {name}\nEmail: {email}\nPhone: {}", phone.as_deref().unwrap_or("none"));
    Ok(())
}
