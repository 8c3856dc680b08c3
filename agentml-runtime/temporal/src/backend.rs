//! The calls to Temporal's server behind each method of `Conversations`.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use agentml_runtime::__private::driver::{
    Answered, Backend, Input, Watch, read_error, saved_states, why_stuck,
};
use agentml_runtime::durable::{ApprovalQuery, Entry, Stuck, Waiting};
use agentml_runtime::{Chart, Disposition, Error, Machine};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use temporalio_client::errors::{WorkflowQueryError, WorkflowStartError, WorkflowUpdateError};
use temporalio_client::{
    Client, WorkflowExecutionStatus, WorkflowHandle, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::protocol::{
    Beginning, CLOSING, Carried, MAX_INPUT_BYTES, Update, View, check_size, json_bytes,
};
use crate::watch::Polling;
use crate::workflow::Conversation;
use crate::{POLL_INTERVAL, failed, runs, task_queue, workflow_id};

/// The latest run of every conversation, of any chart.
const LATEST_RUNS: &str =
    "WorkflowType = 'agentml.conversation' AND ExecutionStatus != 'ContinuedAsNew'";
/// How many conversations are asked for their states at once.
const QUERIES_AT_ONCE: usize = 16;

pub(crate) struct Temporal<C> {
    client: Client,
    is_shut_down: watch::Sender<bool>,
    /// Each input that is on its way holds a receiver.
    inputs: watch::Sender<()>,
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
        let (is_shut_down, inputs) = (watch::Sender::new(false), watch::Sender::new(()));
        Self { client, is_shut_down, inputs, chart: PhantomData }
    }

    fn admit(&self) -> Result<watch::Receiver<()>, Error> {
        let input = self.inputs.subscribe();
        if *self.is_shut_down.borrow() { Err(Error::ShutDown) } else { Ok(input) }
    }

    fn handle(&self, id: &str) -> WorkflowHandle<Client, Conversation> {
        self.client.get_workflow_handle(workflow_id::<C>(id))
    }

    async fn start(&self, id: &str, input: Input) -> Result<(), Error> {
        let _input = self.admit()?;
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
        let _input = self.admit()?;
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
                        None if matches!(message.input, Input::Retry { .. }) => {
                            Err(Error::NotRetried { reason: "its workflow has closed".into() })
                        }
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

    pub(crate) async fn started_view(&self, id: &str) -> Result<View, Error> {
        self.view_when(id, |view| !view.checkpoint.is_empty() || view.is_settled).await
    }

    /// Each conversation's id and the status of its workflow, as the server's index has them.
    async fn all(&self) -> Result<BTreeMap<String, WorkflowExecutionStatus>, Error> {
        let (prefix, queue) = (workflow_id::<C>(""), task_queue::<C>());
        let mut runs = self.client.list_workflows(LATEST_RUNS, Default::default());
        let mut all = BTreeMap::new();
        while let Some(run) = runs.try_next().await.map_err(failed)? {
            let id = run.id().strip_prefix(&prefix).filter(|_| run.task_queue() == queue);
            all.extend(id.map(|id| (id.to_owned(), run.status())));
        }
        Ok(all)
    }

    /// What `visit` finds in each conversation, in the order of their ids.
    async fn visit_all<T, F>(
        &self,
        visit: impl Fn(String, WorkflowExecutionStatus) -> F,
    ) -> Result<Vec<T>, Error>
    where
        F: Future<Output = Result<Option<T>, Error>>,
    {
        let visits = stream::iter(self.all().await?).map(|(id, status)| visit(id, status));
        let found: Vec<_> = visits.buffered(QUERIES_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn keep_if_stuck(
        &self,
        id: String,
        status: WorkflowExecutionStatus,
    ) -> Result<Option<Stuck>, Error> {
        let reason = match status {
            WorkflowExecutionStatus::Completed => None,
            WorkflowExecutionStatus::Running => match self.view(&id).await {
                Ok(View { refusal: Some(text), .. }) => Some(refused(&text).to_string()),
                Ok(View { checkpoint, .. }) if !checkpoint.is_empty() => {
                    why_stuck::<C>(checkpoint.as_bytes())
                }
                Ok(_) | Err(Error::UnknownConversation { .. }) => None,
                Err(error) => return Err(error),
            },
            stopped => self
                .was_stopped(&id)
                .await
                .then(|| format!("its workflow has closed as {stopped:?}")),
        };
        Ok(reason.map(|reason| Stuck::new(id, reason)))
    }

    async fn find_approvals(
        &self,
        id: String,
        status: WorkflowExecutionStatus,
        query: &ApprovalQuery,
    ) -> Result<Option<Vec<Waiting>>, Error> {
        if status != WorkflowExecutionStatus::Running {
            return Ok(None);
        }
        match self.view(&id).await {
            Ok(view) => Ok(Some(query.find_in(&id, view.checkpoint.as_bytes()))),
            Err(Error::UnknownConversation { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Gives something if it has deleted the conversation.
    async fn prune_one(&self, id: String, before: SystemTime) -> Result<Option<()>, Error> {
        let handle = self.handle(&id);
        // The index may be behind, and the id in use again.
        let Some(run) = runs::found(handle.describe(Default::default()).await)? else {
            return Ok(None);
        };
        match run.status() {
            WorkflowExecutionStatus::Completed
                if run.close_time().is_some_and(|closed| closed < before) =>
            {
                Ok(runs::delete_all(&self.client, workflow_id::<C>(&id)).await?.then_some(()))
            }
            WorkflowExecutionStatus::Running => {
                runs::found(handle.signal(Conversation::prune, before, Default::default()).await)
                    .map(|_| None)
            }
            _ => Ok(None),
        }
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
        Box::pin(async { Machine::restore(self.started_view(id).await?.checkpoint.as_bytes()) })
    }

    fn settled<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>> {
        Box::pin(async {
            match self.view_when(id, |view| view.is_settled || view.refusal.is_some()).await? {
                View { is_settled: false, refusal: Some(text), .. } => Err(refused(&text)),
                view => Machine::restore(view.checkpoint.as_bytes()),
            }
        })
    }

    fn history<'a>(&'a self, id: &'a str, after: u64) -> Answered<'a, Vec<Entry>> {
        Box::pin(async move {
            let entries =
                self.handle(id).query(Conversation::history, after, Default::default()).await;
            entries.map_err(query_failed(id))
        })
    }

    fn watch(&self, id: &str) -> Box<dyn Watch> {
        Box::new(Polling::new(Self::new(self.client.clone()), id, self.is_shut_down.subscribe()))
    }

    fn approvals(&self, query: ApprovalQuery) -> Answered<'_, Vec<Waiting>> {
        Box::pin(async move {
            let found =
                self.visit_all(|id, status| self.find_approvals(id, status, &query)).await?;
            Ok(query.first_of(found.concat()))
        })
    }

    fn list(&self, state: Option<Vec<&'static str>>) -> Answered<'_, Vec<String>> {
        Box::pin(async move {
            let Some(names) = state else { return Ok(self.all().await?.into_keys().collect()) };
            self.visit_all(|id, _| self.keep_if_in(id, &names)).await
        })
    }

    fn delete<'a>(&'a self, id: &'a str) -> Answered<'a, bool> {
        Box::pin(runs::delete_all(&self.client, workflow_id::<C>(id)))
    }

    fn stuck(&self) -> Answered<'_, Vec<Stuck>> {
        Box::pin(self.visit_all(|id, status| self.keep_if_stuck(id, status)))
    }

    fn retry<'a>(&'a self, id: &'a str) -> Answered<'a, ()> {
        Box::pin(async { self.update(id, None, Input::Retry { oversized: None }).await.map(drop) })
    }

    fn prune(&self, before: SystemTime) -> Answered<'_, u64> {
        Box::pin(async move {
            Ok(self.visit_all(|id, _| self.prune_one(id, before)).await?.len() as u64)
        })
    }

    /// The calls are the workers', which have a shutdown of their own.
    fn shutdown(&self, grace: Duration) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            self.is_shut_down.send_replace(true);
            _ = timeout(grace, self.inputs.closed()).await;
        })
    }
}
