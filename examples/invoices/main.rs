//! Reads a folder of documents into a type of this program's own, eight at a time.
//!
//! One of the documents is a picture, which takes a provider's model. Another is no text, and fails alone.
//!
//! ```sh
//! cargo run --release --example invoices -- examples/invoices/documents
//! ```

agentml_runtime::agentml!("invoices.aml");

use std::fs;

use agentml_examples::{argument_or, with_model};
use agentml_runtime::{Call, HostError};
use base64::prelude::{BASE64_STANDARD, Engine};
use invoices::{Event, Init, InvoiceDoneInvokeLoadPicture, LoadArgs, LoadResult, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A bill that we have been sent
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Invoice {
    /// The name of the company that wants to be paid
    seller: String,
    /// The invoice's number, as it is written
    number: String,
    /// All that is to be paid, in cents
    total_cents: u32,
}

struct Disk;

impl invoices::Host for Disk {
    async fn load(&self, args: LoadArgs, _: Call) -> Result<LoadResult, HostError> {
        if !args.file.ends_with(".png") {
            return Ok(LoadResult { text: fs::read_to_string(&args.file)?, picture: None });
        }
        let data = BASE64_STANDARD.encode(fs::read(&args.file)?);
        let picture = InvoiceDoneInvokeLoadPicture { media_type: "image/png".into(), data };
        Ok(LoadResult { text: String::new(), picture: Some(picture) })
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(argument_or("examples/invoices/documents"))? {
        files.push(entry?.path().display().to_string());
    }
    files.sort();

    let builder = Session::builder().host(Disk).data(Init { files: Some(files.clone()) });
    let mut session = with_model(builder).await?.start().await?;
    while let Some(step) = session.next().await? {
        let Event::DoneInvokeAll(results) = step.into_event();
        for (file, result) in files.iter().zip(results) {
            match result.value {
                Some(Invoice { seller, number, total_cents }) => {
                    println!("{file}: {number} from {seller}, {total_cents} cents")
                }
                None => println!("{file} failed: {}", result.error.unwrap_or_default()),
            }
        }
    }
    Ok(())
}

#[test]
fn the_schema_file_matches_the_type() {
    let schemas =
        agentml_runtime::testing::SchemaFile::new().with_path::<Invoice>("crate::Invoice");
    schemas.refresh("examples/invoices/types.json").unwrap();
}
