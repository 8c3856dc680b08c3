//! Starting conversations and sending to them, from any process.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use agentml_runtime::__private::turn::{Input, chart_name};
use agentml_runtime::durable::Entry;
use agentml_runtime::{Chart, Disposition, Error, Machine};
use serde_json::Value as Json;
use temporalio_client::errors::{WorkflowQueryError, WorkflowStartError, WorkflowUpdateError};
use temporalio_client::{Client, WorkflowHandle, WorkflowIdReusePolicy, WorkflowStartOptions};
use tokio::time::sleep;

use crate::protocol::{
    Beginning, CLOSING, Carried, MAX_INPUT_BYTES, Message, View, check_size, json_bytes,
};
use crate::workflow::Conversation;
use crate::{failed, task_queue};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// One chart's conversations on Temporal. It needs a worker somewhere, but no host or model itself.
///
/// A conversation's workflow id is the chart's name, a slash and its id.
pub struct Conversations<C: Chart> {
    client: Client,
    chart: PhantomData<fn() -> C>,
}

fn workflow_id<C: Chart>(id: &str) -> String {
    format!("{}/{id}", chart_name::<C>())
}

fn query_failed(id: &str) -> impl FnOnce(WorkflowQueryError) -> Error {
    move |error| match error {
        WorkflowQueryError::NotFound(_) => Error::UnknownConversation { id: id.to_owned() },
        other => failed(other),
    }
}

impl<C: Chart> Conversations<C> {
    /// The conversations in `client`'s namespace.
    pub fn new(client: Client) -> Self {
        Self { client, chart: PhantomData }
    }

    fn handle(&self, id: &str) -> WorkflowHandle<Client, Conversation> {
        self.client.get_workflow_handle(workflow_id::<C>(id))
    }

    /// Starts a conversation, and returns once it is durable.
    ///
    /// # Errors
    ///
    /// If the id has been used, the starting values are invalid or too large, or the server fails.
    pub async fn create(&self, id: &str, data: C::Init) -> Result<(), Error> {
        let input = Input::start::<C>(id, &data)?;
        check_size("the starting data", json_bytes(&input), MAX_INPUT_BYTES)?;
        input.validate::<C>()?;
        let options = WorkflowStartOptions::new(task_queue::<C>(), workflow_id::<C>(id))
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate);
        match self
            .client
            .start_workflow(
                Conversation::run,
                Beginning { input, carried: Carried::default() },
                options.build(),
            )
            .await
        {
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                Err(Error::ConversationExists { id: id.to_owned() })
            }
            result => result.map(drop).map_err(failed),
        }
    }

    /// Sends an event as the trusted host, and returns once the chart has taken it durably.
    ///
    /// # Errors
    ///
    /// If the event is invalid or too large, there is no such conversation, the chart can no longer
    /// carry it on, or the server fails.
    pub async fn send(&self, id: &str, event: impl Into<C::Event>) -> Result<Disposition, Error> {
        self.update(id, None, Input::event::<C>(&event.into())?).await
    }

    /// As [`Self::send`], unless this message id is among the conversation's last 1,000. Then it gives
    /// the first answer again.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`]. It is safe to try again after any of them.
    pub async fn send_once(
        &self,
        id: &str,
        message_id: &str,
        event: impl Into<C::Event>,
    ) -> Result<Disposition, Error> {
        self.update(id, Some(message_id), Input::event::<C>(&event.into())?).await
    }

    /// As [`Self::send`], by name.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub async fn send_json(&self, id: &str, name: &str, data: Json) -> Result<Disposition, Error> {
        self.update(id, None, Input::Event { name: name.to_owned(), data: Some(data) }).await
    }

    async fn update(
        &self,
        id: &str,
        message_id: Option<&str>,
        input: Input,
    ) -> Result<Disposition, Error> {
        // Temporal forgets its own update ids between runs, so even the SDK's retries need one of ours.
        let message = Message {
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
                Ok(answer) => return answer.map_err(failed),
                Err(WorkflowUpdateError::Failed(failure)) if failure.message.ends_with(CLOSING) => {
                    sleep(POLL_INTERVAL).await
                }
                Err(WorkflowUpdateError::Failed(failure)) => return Err(failed(failure.message)),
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

    async fn machine_when(
        &self,
        id: &str,
        is_ready: fn(&View) -> bool,
    ) -> Result<Machine<C>, Error> {
        loop {
            match self.view(id).await? {
                view if is_ready(&view) => return Machine::restore(view.checkpoint.as_bytes()),
                _ => sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// A copy of the conversation as it stands. Nothing that is done to it is kept.
    ///
    /// # Errors
    ///
    /// As for [`Machine::restore`], and if there is no such conversation or the server fails.
    pub async fn machine(&self, id: &str) -> Result<Machine<C>, Error> {
        self.machine_when(id, |view| !view.checkpoint.is_empty() || view.is_settled).await
    }

    /// As [`Self::machine`], once no call is in flight: it is done, or waits for input or a timer.
    ///
    /// # Errors
    ///
    /// As for [`Self::machine`].
    pub async fn settled(&self, id: &str) -> Result<Machine<C>, Error> {
        self.machine_when(id, |view| view.is_settled).await
    }

    /// The events that the conversation has taken after the first `after`, from among its last 200.
    ///
    /// # Errors
    ///
    /// If there is no such conversation, or the server fails.
    pub async fn history(&self, id: &str, after: u64) -> Result<Vec<Entry>, Error> {
        self.handle(id)
            .query(Conversation::history, after, Default::default())
            .await
            .map_err(query_failed(id))
    }

    /// Temporal's own history of the conversation's latest run, as JSON for [`replay`](crate::replay).
    ///
    /// # Errors
    ///
    /// If there is no such conversation, or the server fails.
    pub async fn export_history(&self, id: &str) -> Result<Vec<u8>, Error> {
        self.handle(id).fetch_history(Default::default()).to_json().await.map_err(failed)
    }
}

impl<C: Chart> Clone for Conversations<C> {
    fn clone(&self) -> Self {
        Self::new(self.client.clone())
    }
}

impl<C: Chart> fmt::Debug for Conversations<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversations").field("chart", &chart_name::<C>()).finish_non_exhaustive()
    }
}
