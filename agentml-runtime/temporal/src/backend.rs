//! The calls to Temporal's server behind each method of `Conversations`.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use agentml_runtime::__private::driver::{Answered, Backend, Input, read_error, saved_states};
use agentml_runtime::durable::Entry;
use agentml_runtime::{Chart, Disposition, Error, Machine};
use futures_util::{StreamExt, TryStreamExt, stream};
use temporalio_client::errors::{WorkflowQueryError, WorkflowStartError, WorkflowUpdateError};
use temporalio_client::{
    Client, WorkflowExecutionStatus, WorkflowHandle, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use tokio::time::sleep;

use crate::protocol::{
    Beginning, CLOSING, Carried, MAX_INPUT_BYTES, Update, View, check_size, json_bytes,
};
use crate::workflow::Conversation;
use crate::{POLL_INTERVAL, failed, runs, task_queue, workflow_id};

/// The latest run of every conversation, of any chart.
const LATEST_RUNS: &str =
    "WorkflowType = 'agentml.conversation' AND ExecutionStatus != 'ContinuedAsNew'";
/// How many conversations are asked for their states at once.
const QUERIES_AT_ONCE: usize = 16;

pub(crate) struct Temporal<C> {
    client: Client,
    chart: PhantomData<fn() -> C>,
}

fn query_failed(id: &str) -> impl FnOnce(WorkflowQueryError) -> Error {
    move |error| match error {
        WorkflowQueryError::NotFound(_) => Error::UnknownConversation { id: id.to_owned() },
        other => failed(other),
    }
}

/// The error with which a worker has refused an event.
fn refused(text: &str) -> Error {
    read_error(text).unwrap_or_else(failed)
}

impl<C: Chart> Temporal<C> {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, chart: PhantomData }
    }

    fn handle(&self, id: &str) -> WorkflowHandle<Client, Conversation> {
        self.client.get_workflow_handle(workflow_id::<C>(id))
    }

    async fn start(&self, id: &str, input: Input) -> Result<(), Error> {
        check_size("the starting data", json_bytes(&input), MAX_INPUT_BYTES)?;
        input.validate::<C>()?;
        let options = WorkflowStartOptions::new(task_queue::<C>(), workflow_id::<C>(id))
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate);
        let beginning = Beginning { input, carried: Carried::default() };
        match self.client.start_workflow(Conversation::run, beginning, options.build()).await {
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                Err(Error::ConversationExists { id: id.to_owned() })
            }
            result => result.map(drop).map_err(failed),
        }
    }

    async fn update(
        &self,
        id: &str,
        message_id: Option<&str>,
        input: Input,
    ) -> Result<Disposition, Error> {
        // Temporal forgets its own update ids between runs, so even the SDK's retries need one of ours.
        let message = Update {
            id: message_id.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned),
            input,
        };
        // An oversized update would hold up the workflow's others, even if it were rejected.
        message.validate(Input::validate::<C>)?;
        let handle = self.handle(id);
        loop {
            match handle
                .execute_update(Conversation::send, message.clone(), Default::default())
                .await
            {
                Ok(answer) => return answer.map_err(|text| refused(&text)),
                Err(WorkflowUpdateError::Failed(failure)) if failure.message.ends_with(CLOSING) => {
                    sleep(POLL_INTERVAL).await
                }
                Err(WorkflowUpdateError::Failed(failure)) => return Err(refused(&failure.message)),
                Err(WorkflowUpdateError::NotFound(status)) => {
                    let first =
                        handle.query(Conversation::receipt, message.id, Default::default()).await;
                    return match first.map_err(query_failed(id))? {
                        Some(first) => Ok(first),
                        None if Machine::<C>::restore(
                            self.view(id).await?.checkpoint.as_bytes(),
                        )?
                        .is_done() =>
                        {
                            Ok(Disposition::Ignored)
                        }
                        None => Err(failed(status.message())),
                    };
                }
                Err(other) => return Err(failed(other)),
            }
        }
    }

    async fn view(&self, id: &str) -> Result<View, Error> {
        self.handle(id)
            .query(Conversation::view, (), Default::default())
            .await
            .map_err(query_failed(id))
    }

    async fn view_when(&self, id: &str, is_ready: fn(&View) -> bool) -> Result<View, Error> {
        loop {
            match self.view(id).await? {
                view if is_ready(&view) => return Ok(view),
                _ => sleep(POLL_INTERVAL).await,
            }
        }
    }

    async fn all_ids(&self) -> Result<BTreeSet<String>, Error> {
        let (prefix, queue) = (workflow_id::<C>(""), task_queue::<C>());
        let mut runs = self.client.list_workflows(LATEST_RUNS, Default::default());
        let mut ids = BTreeSet::new();
        while let Some(run) = runs.try_next().await.map_err(failed)? {
            let id = run.id().strip_prefix(&prefix).filter(|_| run.task_queue() == queue);
            ids.extend(id.map(str::to_owned));
        }
        Ok(ids)
    }

    /// Gives `id` back if a state with one of these names is active in it.
    async fn keep_if_in(&self, id: String, names: &[&str]) -> Result<Option<String>, Error> {
        let checkpoint = match self.view(&id).await {
            Ok(view) => view.checkpoint,
            // The server's index still has a conversation that has been deleted.
            Err(Error::UnknownConversation { .. }) => return Ok(None),
            // A workflow that was stopped before its first task cannot be queried, and must not hide the others.
            Err(_) if self.was_stopped(&id).await => return Ok(None),
            Err(error) => return Err(error),
        };
        // One that has not started is in no state.
        if checkpoint.is_empty() {
            return Ok(None);
        }
        let states = saved_states(checkpoint.as_bytes())?;
        Ok(states.iter().any(|state| names.contains(&state.as_str())).then_some(id))
    }

    /// Whether the workflow is known to have closed without coming to its end.
    async fn was_stopped(&self, id: &str) -> bool {
        use WorkflowExecutionStatus::{Canceled, Failed, Terminated, TimedOut};
        let described = self.handle(id).describe(Default::default()).await;
        described.is_ok_and(|run| matches!(run.status(), Canceled | Failed | Terminated | TimedOut))
    }
}

impl<C: Chart> Backend<C> for Temporal<C> {
    fn create<'a>(&'a self, id: &'a str, start: Input) -> Answered<'a, ()> {
        Box::pin(self.start(id, start))
    }

    fn send<'a>(
        &'a self,
        id: &'a str,
        message_id: Option<&'a str>,
        event: Input,
    ) -> Answered<'a, Disposition> {
        Box::pin(self.update(id, message_id, event))
    }

    fn machine<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>> {
        Box::pin(async {
            let has_started = |view: &View| !view.checkpoint.is_empty() || view.is_settled;
            Machine::restore(self.view_when(id, has_started).await?.checkpoint.as_bytes())
        })
    }

    fn settled<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>> {
        Box::pin(async {
            Machine::restore(
                self.view_when(id, |view| view.is_settled).await?.checkpoint.as_bytes(),
            )
        })
    }

    fn history<'a>(&'a self, id: &'a str, after: u64) -> Answered<'a, Vec<Entry>> {
        Box::pin(async move {
            let entries =
                self.handle(id).query(Conversation::history, after, Default::default()).await;
            entries.map_err(query_failed(id))
        })
    }

    fn list(&self, state: Option<Vec<&'static str>>) -> Answered<'_, Vec<String>> {
        Box::pin(async move {
            let ids = self.all_ids().await?;
            let Some(names) = state else { return Ok(ids.into_iter().collect()) };
            let kept =
                stream::iter(ids).map(|id| self.keep_if_in(id, &names)).buffered(QUERIES_AT_ONCE);
            Ok(kept.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
        })
    }

    fn delete<'a>(&'a self, id: &'a str) -> Answered<'a, bool> {
        Box::pin(runs::delete_all(&self.client, workflow_id::<C>(id)))
    }
}
