//! One chart as a whole, and the order in which its parts are restored.

use serde_json::Value as Json;

use super::{Misfit, SavedCharts, data, unsaveable};
use crate::checkpoint::format;
use crate::checkpoint::values::{read_one, write_one};
use crate::error::Error;
use crate::value::js::Value;
use crate::work::{Status, View, Worker};

impl View<'_> {
    /// Appends this chart to `charts`, and then its children.
    pub(super) fn save(self, charts: &mut Vec<format::Chart>) -> Result<(), Error> {
        let (work, tables, active) = (self.work, self.work.tables, self.scope.active());
        let (data, script) = self.save_data()?;
        let (outbox, failures) = self.save_link()?;
        let own = charts.len();
        charts.push(format::Chart {
            name: tables.name.into(),
            session: self.scope.system().session.to_string(),
            active: tables.state_names(&active),
            done: work.is_done(),
            output: self.save_output()?,
            data,
            script,
            bound: tables.variable_names(&work.variables.bound),
            was: data::former_names(tables),
            undeclared: self.undeclared_variables(),
            presets: self.save_presets()?,
            history: self.save_history(),
            policies: self.save_policies(&active)?,
            internal: self.save_internal()?,
            external: self.save_external()?,
            timers: self.save_timers()?,
            model_calls: self.save_generations(),
            invoked: work.invoked,
            invocations: Vec::new(),
            alarms: self.save_alarms(),
            chats: self.save_chats(),
            unsettled: work.chats.unsettled.clone(),
            setbacks: self.save_setbacks()?,
            to_invoke: tables.state_names(&*work.to_invoke),
            suspended: self.save_suspended()?,
            outbox,
            failures,
            unreported: work.journal.as_ref().map(|journal| journal.usage).unwrap_or_default(),
        });
        charts[own].invocations = self.save_invocations(charts)?;
        Ok(())
    }

    /// The final answer's data, without the name of its state.
    fn save_output(self) -> Result<Json, Error> {
        let data = self.scope.output().map_err(|error| error.to_string()).and_then(|output| {
            let data = output.as_object().and_then(|variant| variant.values().next());
            write_one(&data.map_or(Value::Null, Value::from))
        });
        data.map_err(unsaveable("the output"))
    }
}

impl Worker<'_> {
    /// Makes this chart, which has not been started, the saved one. Its children are among the `others`.
    pub(super) fn restore(
        &mut self,
        mut saved: format::Chart,
        others: &mut SavedCharts,
    ) -> Result<(), Misfit> {
        let tables = self.work.tables;
        let active = tables.find_states(&saved.active)?;
        self.scope.set_active(&active);
        for state in tables.find_states(&saved.to_invoke)? {
            self.work.plan_invocations(state);
        }
        self.work.invoked = saved.invoked;
        self.restore_history(&saved.history)?;
        if let Some(journal) = &mut self.work.journal {
            journal.usage = saved.unreported;
        }
        data::undo_later_renames(tables, &mut saved);
        data::check_renames(tables, &saved)?;
        self.restore_data(&saved, &active)?;
        let content = match saved.suspended.take() {
            Some(suspended) => self.restore_suspended(suspended)?,
            None => None,
        };
        self.restore_script_loops(&saved)?;
        self.rebind_loops(&saved)?;
        self.view().check_configuration(&active, saved.done)?;
        self.restore_permits(&saved.policies)?;
        if saved.done {
            self.work.status = Status::Done;
            self.restore_output(&saved.output)?;
        } else {
            self.view().check_policies(&saved.policies, &active)?;
        }

        self.restore_queues(saved.internal, saved.external)?;
        self.restore_timers(saved.timers)?;
        self.restore_alarms(saved.alarms);
        self.restore_link(saved.outbox, saved.failures)?;
        for call in saved.model_calls {
            self.restore_generation(call, content)?;
        }
        for invocation in saved.invocations {
            self.restore_invocation(invocation, others)?;
        }
        self.restore_chats(saved.chats, saved.unsettled, &others.log)?;
        for setback in saved.setbacks {
            self.restore_setback(setback);
        }
        Ok(())
    }

    fn restore_output(&mut self, saved: &Json) -> Result<(), Misfit> {
        let (Some(&state), None) = (self.scope.active().first(), &self.work.parent) else {
            return Ok(());
        };
        // An output that a policy refused stays refused.
        if self.check_permits(state).is_err() {
            return Ok(());
        }
        let node = self.work.tables.state(state);
        if !self.set_output(node, Some(read_one(saved)?)) {
            // Its <donedata> has changed, and can be worked out again from the variables.
            let data = node.done_data.and_then(|data| self.evaluate_payload(data).ok());
            self.set_output(node, data);
        }
        Ok(())
    }
}
