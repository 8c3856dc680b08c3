//! AgentML conversations as Temporal workflows, with the same agent, host and model as anywhere else.
//!
//! ```no_run
//! # async fn serve<C: agentml_runtime::Chart>(agent: agentml_runtime::Agent<C>) -> Result<(), agentml_runtime::Error> {
//! let client = agentml_temporal::connect("http://127.0.0.1:7233", "default").await?;
//! let conversations = agentml_temporal::Conversations::<C>::new(client.clone());
//! // Hand `conversations` to the code that takes requests, here or in another process.
//! agentml_temporal::run_worker(client, agent).await
//! # }
//! ```
//!
//! The workflow holds a checkpoint and runs none of the chart: each input is an activity from one
//! checkpoint to the next. So a history replays the same whatever has become of the chart since.

#![expect(unreachable_pub, reason = "the SDK's macros put these types in public traits")]

// The SDK's macros name `futures`, for items that it only re-exports.
extern crate futures_util as futures;

mod activities;
mod backend;
mod client;
mod protocol;
mod runs;
mod watch;
mod workflow;

use std::time::Duration;

use agentml_runtime::__private::driver::{Input, chart_name};
use agentml_runtime::{Agent, Chart, Error};
pub use temporalio_client;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, Url, WorkflowHistory,
};
pub use temporalio_sdk;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::activities::{Activities, HEARTBEAT_INTERVAL};
pub use crate::client::Conversations;
use crate::workflow::Conversation;

/// How long a client waits before it asks the server again.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Running the chart takes a slot as a call does, so slow calls must never fill them. A call that waits costs only
/// its task's memory.
const ACTIVITY_SLOTS: usize = 1_000_000;
/// The SDK's own default.
const OTHER_SLOTS: usize = 100;

/// Connects to a server with no TLS and no key. For anything else, make the [`Client`] yourself.
///
/// # Errors
///
/// If the URL is malformed, or the server cannot be reached.
pub async fn connect(url: &str, namespace: &str) -> Result<Client, Error> {
    let url = Url::parse(url)
        .map_err(|error| Error::Config(format!("Temporal's URL is malformed: {error}")))?;
    let connection =
        Connection::connect(ConnectionOptions::new(url).build()).await.map_err(failed)?;
    Client::new(connection, ClientOptions::new(namespace).build()).map_err(failed)
}

/// Serves `agent`'s conversations until the worker fails. The future is not `Send`.
///
/// # Errors
///
/// If the worker cannot start, or fails.
pub async fn run_worker<C: Chart>(client: Client, agent: Agent<C>) -> Result<(), Error> {
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(failed)?;
    Worker::new(&runtime, client, worker_options(agent)?)
        .map_err(failed)?
        .run()
        .await
        .map_err(failed)
}

/// The options of a worker for `agent`, for those who tune and run the [`Worker`] themselves.
///
/// Its task queue is `agentml.` and the chart's name.
///
/// # Errors
///
/// If the SDK refuses the workflow.
pub fn worker_options<C: Chart>(agent: Agent<C>) -> Result<WorkerOptions, Error> {
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(ACTIVITY_SLOTS))
        .workflow_task_slot_supplier(slots(OTHER_SLOTS))
        .local_activity_task_slot_supplier(slots(OTHER_SLOTS))
        .nexus_task_slot_supplier(slots(OTHER_SLOTS));
    let options = WorkerOptions::new(task_queue::<C>())
        .tuner(tuner.build())
        .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
        .register_activities(Activities::new(agent));
    let options =
        options.register_workflow_with_factory(|| Conversation::new(Input::validate::<C>));
    Ok(options.map_err(failed)?.build())
}

/// Replays what [`Conversations::export_history`] gave, with no server.
///
/// # Errors
///
/// If this release's workflow would not have made that history.
pub async fn replay(history: &[u8]) -> Result<(), Error> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow_with_factory(|| Conversation::new(|_| Ok(())));
    let replayer = WorkflowReplayer::new(options.map_err(failed)?.build()).map_err(failed)?;
    replayer
        .replay_workflow(WorkflowHistory::from_json(history).map_err(failed)?)
        .await
        .map_err(failed)
}

fn task_queue<C: Chart>() -> String {
    format!("agentml.{}", chart_name::<C>())
}

fn workflow_id<C: Chart>(id: &str) -> String {
    format!("{}/{id}", chart_name::<C>())
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Store(format!("Temporal: {error}"))
}
