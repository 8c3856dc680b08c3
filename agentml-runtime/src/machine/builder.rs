//! Setting a machine up.

use std::fmt;
use std::time::SystemTime;

use serde_json::Value as Json;

use super::Machine;
use crate::chart::Chart;
use crate::checkpoint;
use crate::error::Error;
use crate::protocol::Budget;
use crate::work::Settings;

/// Sets up a [`Machine`].
#[must_use]
pub struct MachineBuilder<C: Chart> {
    pub(crate) settings: Settings,
    data: C::Init,
}

impl<C: Chart> MachineBuilder<C> {
    pub(super) fn new(id: String) -> Self {
        Self { settings: Settings::new(id), data: C::Init::default() }
    }

    /// Sets the time at which the conversation starts. The default is the Unix epoch.
    pub fn now(mut self, now: SystemTime) -> Self {
        self.settings.now = now;
        self
    }

    /// Gives variables starting values in place of the document's.
    pub fn data(self, data: C::Init) -> Self {
        Self { data, ..self }
    }

    /// Sets how many steps the chart may take on one input before [`Error::Unsettled`].
    pub fn step_limit(mut self, step_limit: u32) -> Self {
        self.settings.limits.steps = Some(step_limit);
        self
    }

    /// Sets how often one decision may be asked, or one call fail, with no event from the host and no timer
    /// between. Past that it raises `error.budget`. The default is [`DEFAULT_REPEAT_LIMIT`](crate::DEFAULT_REPEAT_LIMIT).
    pub fn repeat_limit(mut self, repeat_limit: u32) -> Self {
        self.settings.limits.repeats = Some(repeat_limit);
        self
    }

    /// Limits what the conversation may spend on models.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.settings.limits.budget = Some(budget);
        self
    }

    /// Sets the URL that the chart reads as `_ioprocessors.basichttp.location`.
    pub fn http_location(mut self, url: impl Into<String>) -> Self {
        self.settings.http_location = Some(url.into());
        self
    }

    /// Makes the machine keep each [`Step`](crate::Step) for [`Machine::poll_step`].
    pub fn record_steps(mut self) -> Self {
        self.settings.record_steps = true;
        self
    }

    /// Enters the initial states and runs until the chart has to wait.
    ///
    /// # Errors
    ///
    /// If a starting value breaks its schema, or the chart does not settle.
    pub fn start(self) -> Result<Machine<C>, Error> {
        let data = starting_data::<C>(&self.data)?;
        self.start_with(data)
    }

    /// Starts with `data`, which is a serialised `Init`.
    pub(crate) fn start_with(self, data: Json) -> Result<Machine<C>, Error> {
        let mut machine = Machine::blank();
        machine.conversation_mut().start(self.settings, data)?;
        Ok(machine)
    }

    /// Carries a conversation on from its checkpoint, in place of starting one. It keeps its id, its clock
    /// and its data, and also its limits unless they are set here.
    ///
    /// # Errors
    ///
    /// As for [`Machine::restore`].
    pub fn restore(self, checkpoint: &[u8]) -> Result<Machine<C>, Error> {
        self.restore_from(checkpoint::read(checkpoint)?)
    }

    pub(crate) fn restore_from(
        self,
        saved: checkpoint::format::Conversation,
    ) -> Result<Machine<C>, Error> {
        let mut machine = Machine::blank();
        machine.conversation_mut().restore(self.settings, saved)?;
        Ok(machine)
    }
}

pub(crate) fn starting_data<C: Chart>(data: &C::Init) -> Result<Json, Error> {
    serde_json::to_value(data).map_err(|error| Error::InvalidData { reason: error.to_string() })
}

impl<C: Chart> fmt::Debug for MachineBuilder<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MachineBuilder")
            .field("chart", &C::TABLES.name)
            .field("id", &self.settings.id)
            .finish_non_exhaustive()
    }
}
