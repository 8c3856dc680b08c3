//! A namespace of one's own. `tally.namespace.yaml` declares it, so a misspelt attribute does not compile.
//!
//! ```sh
//! printf 'tea\ncoffee\ntea\ntea\n' | cargo run --example custom_namespace
//! ```

agentml_runtime::agentml!("counter.aml");

use agentml_runtime::extension::{Answer, Element, Extension, ExtensionFuture};

struct Tally;

impl Extension for Tally {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(async move {
            let label: String = element.require("label")?;
            // The conversation keeps the counts, so they are in its checkpoints.
            let count =
                element.remembered(&label).and_then(|count| count.as_u64()).unwrap_or(0) + 1;
            let answer = Answer::value(count).remember(&label, count);
            Ok(match element.get::<u64>("limit")? {
                Some(limit) if count >= limit => {
                    answer.event(element.require::<String>("full-event")?, label)
                }
                _ => answer,
            })
        })
    }
}

/// Without this, the program does not compile.
impl counter::Host for Tally {
    fn tally_extension(&self) -> &dyn Extension {
        self
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut session = counter::Session::builder().host(Tally).start().await?;
    while session.next().await?.is_some() {}
    if let Some(output) = session.machine().output() {
        println!("{output:?}");
    }
    Ok(())
}
