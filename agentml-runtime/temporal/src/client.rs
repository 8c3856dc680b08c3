//! Starting conversations and sending to them, from any process.

use std::fmt;
use std::ops::Deref;

use agentml_runtime::{Chart, Error, durable};
use temporalio_client::{Client, UntypedWorkflow};

use crate::backend::Temporal;
use crate::{failed, workflow_id};

/// One chart's conversations on Temporal. It needs a worker somewhere, but no host or model itself.
///
/// It dereferences to [`durable::Conversations`] and converts into one, so code that is written for a
/// store runs here too. A conversation's workflow id is the chart's name, a slash and its id.
///
/// Temporal keeps less than a store does: the last 1,000 message ids of `send_once`, and the last 200
/// entries of `history`. `list` reads the server's index, which can be a few seconds behind.
pub struct Conversations<C: Chart> {
    conversations: durable::Conversations<C>,
    client: Client,
}

impl<C: Chart> Conversations<C> {
    /// The conversations in `client`'s namespace.
    pub fn new(client: Client) -> Self {
        Self { conversations: durable::Conversations::on(Temporal::new(client.clone())), client }
    }

    /// Temporal's own history of the conversation's latest run, as JSON for [`replay`](crate::replay).
    ///
    /// # Errors
    ///
    /// If there is no such conversation, or the server fails.
    pub async fn export_history(&self, id: &str) -> Result<Vec<u8>, Error> {
        let handle = self.client.get_workflow_handle::<UntypedWorkflow>(workflow_id::<C>(id));
        handle.fetch_history(Default::default()).to_json().await.map_err(failed)
    }
}

impl<C: Chart> Deref for Conversations<C> {
    type Target = durable::Conversations<C>;

    fn deref(&self) -> &Self::Target {
        &self.conversations
    }
}

impl<C: Chart> From<Conversations<C>> for durable::Conversations<C> {
    fn from(on_temporal: Conversations<C>) -> Self {
        on_temporal.conversations
    }
}

impl<C: Chart> Clone for Conversations<C> {
    fn clone(&self) -> Self {
        Self { conversations: self.conversations.clone(), client: self.client.clone() }
    }
}

impl<C: Chart> fmt::Debug for Conversations<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.conversations.fmt(f)
    }
}
