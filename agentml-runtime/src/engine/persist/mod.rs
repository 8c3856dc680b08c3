//! Saving a running chart by name, and restoring it into a chart that may have been edited since.
//!
//! Restoring either gives a conversation that the present chart can carry on, or says why it cannot.

mod calls;
mod data;
mod events;
mod policies;
mod states;
mod suspended;
mod world;

pub(super) use self::data::Carried;
pub use self::data::Environment;
use self::states::{find_all, names};
pub(crate) use self::world::{restore, save};
use super::{Engine, Status, World};
use crate::chart::Chart;
use crate::chart::set::Set;
use crate::checkpoint::format;
use crate::error::Error;
use crate::value::js::Value;

/// Why a stored conversation does not fit the present chart.
type Refusal = String;

/// The conversation that a chart is being restored into.
pub(crate) struct Restoring {
    world: World,
    /// The charts that have not been restored yet.
    charts: Vec<Option<format::Chart>>,
}

fn unsaveable(what: impl Into<String>) -> impl FnOnce(String) -> Error {
    move |reason| Error::Unsaveable { what: what.into(), reason }
}

impl<C: Chart> Engine<C> {
    /// Appends this chart to `charts`, and then its children.
    pub(super) fn save(&self, charts: &mut Vec<format::Chart>) -> Result<(), Error> {
        let (data, script) = self.save_data()?;
        let (outbox, failures) = self.save_link()?;
        let own = charts.len();
        charts.push(format::Chart {
            name: C::TABLES.name.into(),
            session: self.context.session.to_string(),
            active: names::<C>(self.context.active),
            done: self.is_done(),
            output: self.save_output()?,
            data,
            script,
            bound: self
                .bound
                .iter()
                .map(|&id| C::TABLES.variables[usize::from(id)].name.into())
                .collect(),
            was: data::former_names::<C>(),
            presets: self.save_presets()?,
            history: self.save_history(),
            policies: self.save_policies(),
            internal: self
                .internal
                .iter()
                .map(|it| self.save_event(it))
                .collect::<Result<_, _>>()?,
            external: self.save_external()?,
            timers: self.save_timers()?,
            model_calls: self.calls.iter().map(calls::save_model_call).collect(),
            invoked: self.invoked,
            invocations: Vec::new(),
            to_invoke: names::<C>(self.to_invoke),
            suspended: self.save_suspended()?,
            outbox,
            failures,
            unreported: self.journal.as_ref().map(|journal| journal.usage).unwrap_or_default(),
        });
        charts[own].invocations = self.save_invocations(charts)?;
        Ok(())
    }

    /// Makes this chart, which has not been started, the saved one.
    pub(super) fn restore(
        &mut self,
        mut saved: format::Chart,
        rest: &mut Restoring,
    ) -> Result<(), Refusal> {
        self.context.active = find_all::<C>(&saved.active)?;
        self.to_invoke = find_all::<C>(&saved.to_invoke)?;
        self.invoked = saved.invoked;
        self.restore_history(&saved.history)?;
        self.journal.iter_mut().for_each(|journal| journal.usage = saved.unreported);
        data::undo_later_renames::<C>(&mut saved);
        self.restore_data(&saved, &mut rest.world)?;
        let content = saved.suspended.map(|it| self.restore_suspended(it)).transpose()?.flatten();
        self.check_configuration(saved.done)?;
        if saved.done {
            self.status = Status::Done;
            self.restore_output(&saved.output)?;
        } else {
            self.check_policies(&saved.policies)?;
        }

        for event in saved.internal {
            let envelope = self.restore_event(event)?;
            self.internal.push_back(envelope);
        }
        self.restore_external(saved.external)?;
        self.restore_timers(saved.timers)?;
        self.restore_link(saved.outbox, saved.failures)?;
        for call in saved.model_calls {
            self.restore_model_call(call, content, &mut rest.world)?;
        }
        saved.invocations.into_iter().try_for_each(|it| self.restore_invocation(it, rest))
    }

    /// The final answer's data, without the name of its state.
    fn save_output(&self) -> Result<serde_json::Value, Error> {
        let output = serde_json::to_value(&self.output).map_err(|error| error.to_string());
        let data = output
            .map(|output| output.as_object().and_then(|it| it.values().next()).map(Value::from));
        data.and_then(|data| crate::checkpoint::values::write_one(&data.unwrap_or(Value::Null)))
            .map_err(unsaveable("the output"))
    }

    fn restore_output(&mut self, saved: &serde_json::Value) -> Result<(), Refusal> {
        let Some(state) = self.context.active.first().filter(|_| self.parent.is_none()) else {
            return Ok(());
        };
        let node = C::TABLES.state(state);
        self.output = Self::output_of(node, Some(crate::checkpoint::values::read_one(saved)?));
        // Its <donedata> has changed, and can be worked out again from the variables.
        if self.output.is_none() {
            let data = node.done_data.and_then(|data| self.evaluate_payload(data).ok());
            self.output = Self::output_of(node, data);
        }
        Ok(())
    }
}
