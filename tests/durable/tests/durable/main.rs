//! Stored conversations. One binary keeps linking short.

mod ag_ui;
mod bank;
mod chats;
mod downtime;
mod guarantees;
mod holding;
mod lobby;
mod memory;
mod metrics;
mod plain_store;
mod postgres;
mod privacy;
mod processes;
mod routes;
mod scripts;
mod serving;
mod simulation;
mod stage;
mod store;
mod streams;
mod temporal;

use std::time::{Duration, SystemTime};

agentml_runtime::agentml!("../../../../examples/refund/refund.aml");
agentml_runtime::agentml!("guarded.aml");
agentml_runtime::agentml!("reminder.aml");
agentml_runtime::agentml!("renamed.aml");
agentml_runtime::agentml!("spinner.aml");
agentml_runtime::agentml!("stranding.aml");
agentml_runtime::agentml!("till.aml");
agentml_runtime::agentml!("till_corrected.aml");

/// Waits until something holds. The limit is long enough that only a hang runs into it.
async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let held = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(180), held).await.expect("it never came to hold");
}

/// An id that no test has used, even on a server that has been used before.
fn fresh(name: &str) -> String {
    format!("{name}-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros())
}
