//! An agent that recalls similar attempts before it tries a task, and records how this one went.
//!
//! They are kept in `attempts.sqlite`, or in the file that `SOLVER_DATABASE` names.
//!
//! ```sh
//! cargo run --release -p solver -- "What is 12 times 12?"
//! cargo run --release -p solver -- "Multiply twelve by itself"
//! ```

agentml_runtime::agentml!("solver.aml");

use agentml_embedded::{DEFAULT_EMBEDDING_MODEL, Embeddings};
use agentml_examples::{argument_or, variable, with_model};
use agentml_runtime::extension::{Attempt, Memory};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let task = argument_or("What is 12 times 12?");
    let database = variable("SOLVER_DATABASE").unwrap_or_else(|| "attempts.sqlite".into());
    let memory = Memory::new()
        .shared(database)
        .embedder(Embeddings::from_hub(DEFAULT_EMBEDDING_MODEL).await?);

    let builder = solver::Session::builder().extension("memory", memory.clone());
    let mut session =
        with_model(builder.data(solver::Init { task: Some(task.clone()) })).await?.start().await?;
    while session.next().await?.is_some() {}
    if let Some(solver::Output::Failed { reason }) = session.machine().output() {
        anyhow::bail!("the task was not solved: {reason}");
    }

    // Rust reads the same records as the document does, and with a type.
    let attempts = memory.records("attempts", |attempt: &Attempt| &attempt.task_summary)?;
    for found in attempts.search(&task, 3).await? {
        println!("At a distance of {:.2}: {:?}", found.distance, found.record);
    }
    Ok(())
}
