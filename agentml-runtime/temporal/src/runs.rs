//! Deleting a workflow with all of its runs, each of which holds checkpoints.

use futures_util::TryStreamExt;
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{Client, NamespacedClient, UntypedWorkflowHandle, WorkflowExecutionInfo};
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflowservice::v1::DeleteWorkflowExecutionRequest;
use tokio::time::sleep;

use crate::{POLL_INTERVAL, failed};
use agentml_runtime::Error;

/// Returns once the latest run is gone, and says whether there was one.
pub(crate) async fn delete_all(client: &Client, workflow_id: String) -> Result<bool, Error> {
    let workflow = Workflow { client, id: workflow_id };
    let mut deleted: Option<Run> = None;
    // The server deletes in the background, and the workflow may continue as new meanwhile.
    while let Some(latest) = workflow.latest_run().await? {
        match &deleted {
            // The id is free again, and someone has used it for another conversation.
            Some(deleted) if deleted.first != latest.first => break,
            Some(deleted) if deleted.id == latest.id => {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            _ => {}
        }
        let mut runs = vec![latest.id.clone()];
        while let Some(earlier) = workflow.run_before(&runs[runs.len() - 1]).await? {
            runs.push(earlier);
        }
        // Oldest first, so that after a failure the latest run still leads to those that are left.
        for run in runs.into_iter().rev() {
            workflow.delete_run(run).await?;
        }
        deleted = Some(latest);
    }
    Ok(deleted.is_some())
}

struct Workflow<'a> {
    client: &'a Client,
    id: String,
}

struct Run {
    id: String,
    /// The id of the run that began its conversation.
    first: String,
}

/// What the server no longer has is no error here.
pub(crate) fn found<T>(result: Result<T, WorkflowInteractionError>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
        Err(error) => Err(failed(error)),
    }
}

impl Workflow<'_> {
    fn handle(&self, run_id: Option<&str>) -> UntypedWorkflowHandle<Client> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.client.namespace())
            .workflow_id(self.id.clone())
            .maybe_run_id(run_id.map(str::to_owned));
        info.build().bind_untyped(self.client.clone())
    }

    async fn latest_run(&self) -> Result<Option<Run>, Error> {
        let described = found(self.handle(None).describe(Default::default()).await)?;
        Ok(described.map(|run| Run {
            id: run.run_id().to_owned(),
            first: run.into_raw().workflow_execution_info.unwrap_or_default().first_run_id,
        }))
    }

    /// The run that continued as `run_id`.
    async fn run_before(&self, run_id: &str) -> Result<Option<String>, Error> {
        let mut history = self.handle(Some(run_id)).fetch_history(Default::default());
        let first = found(history.try_next().await)?.flatten();
        Ok(match first.and_then(|event| event.attributes) {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => {
                Some(started.continued_execution_run_id).filter(|earlier| !earlier.is_empty())
            }
            _ => None,
        })
    }

    async fn delete_run(&self, run_id: String) -> Result<(), Error> {
        let request = DeleteWorkflowExecutionRequest {
            namespace: self.client.namespace(),
            workflow_execution: Some(WorkflowExecution { workflow_id: self.id.clone(), run_id }),
        };
        let mut service = self.client.connection().workflow_service();
        match service.delete_workflow_execution(request.into_request()).await {
            Err(status) if status.code() != Code::NotFound => Err(failed(status.message())),
            _ => Ok(()),
        }
    }
}
