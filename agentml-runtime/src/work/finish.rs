//! Final states, and the two ways in which a chart ends: by reaching one, or by being abandoned.

use super::calls::Purpose;
use super::{Flow, Status, Work, Worker};
use crate::chart::envelope::{Details, Parcel, Source};
use crate::chart::table::{Kind, ROOT, StateId, StateNode};
use crate::value::js::{Fault, Value};

impl Work {
    fn raise_done(&mut self, state: StateId, data: Option<Value>) {
        if let Some(name) = self.tables.state(state).done {
            self.raise_from(Source::Platform, name.id, name.text, data);
        }
    }

    fn halt(&mut self) {
        self.status = Status::Done;
        self.suspended = None;
        self.internal.clear();
        self.external.clear();
        self.timers.clear();
    }
}

impl Worker<'_> {
    /// Does what follows from entering a final state: `done.state.*` events, or the end of the chart.
    pub(crate) fn enter_final(&mut self, state: StateId) -> Flow {
        let tables = self.work.tables;
        let node = tables.state(state);
        if node.parent == ROOT {
            self.run_block(node.on_exit, 0, None)?;
            self.cancel_activities(state);
            self.finish(state);
            return Ok(());
        }
        if let Err(refusal) = self.admit_output(state) {
            self.work.raise_failure(&refusal, node.line);
            return Ok(());
        }
        let data = self.done_data(node);
        self.work.raise_done(node.parent, data);
        let mut above = tables.state(node.parent).parent;
        while tables.state(above).kind == Kind::Parallel && self.is_complete(above) {
            self.work.raise_done(above, None);
            above = tables.state(above).parent;
        }
        Ok(())
    }

    fn done_data(&mut self, node: &StateNode) -> Option<Value> {
        let data = self.evaluate_payload(node.done_data?);
        data.map_err(|fault| self.work.raise_fault(fault, node.line)).ok()
    }

    fn is_complete(&self, state: StateId) -> bool {
        let tables = self.work.tables;
        let mut children = tables.children(state);
        match tables.state(state).kind {
            Kind::Parallel => children.all(|child| self.is_complete(child)),
            _ => children.any(|child| {
                tables.state(child).kind == Kind::Final && self.scope.is_active(child)
            }),
        }
    }

    /// Ends this chart in a top-level final state.
    fn finish(&mut self, state: StateId) {
        let node = self.work.tables.state(state);
        match self.admit_output(state) {
            Ok(()) => self.give_output(node),
            Err(refusal) => self.work.raise_failure(&refusal, node.line),
        }
        while let Some(envelope) = self.work.internal.pop_front() {
            self.work.report_if_error(envelope.view(self.work.tables), self.world);
        }
        self.close_chats();
        self.work.halt();
    }

    fn give_output(&mut self, node: &StateNode) {
        let data = self.done_data(node);
        if let Some(parent) = &mut self.work.parent {
            let name = format!("done.invoke.{}", parent.invoke_id);
            let details = Details { data, ..Details::default() };
            parent.outbox.push(Parcel { name, source: Source::Platform, details });
        } else if !self.set_output(node, data) {
            let fault = Fault::new(format!("the data of `{}` does not fit `Output`", node.id));
            self.work.raise_fault(fault, node.line);
        }
    }

    /// Says whether `data` fits the variant of `Output` for this final state.
    pub(super) fn set_output(&mut self, node: &StateNode, data: Option<Value>) -> bool {
        let output = Value::object([(node.id, data.unwrap_or(Value::Null))]).to_json();
        output.is_ok_and(|output| self.scope.set_output(output))
    }

    /// Leaves every state, as a child does when its parent cancels it.
    pub(super) fn abandon(&mut self) {
        self.work.cursor = None;
        // The event of a block that was waiting is none that `<onexit>` expects, and may be private.
        self.scope.set_event(None);
        self.cancel_calls(Purpose::is_element);
        let mut active = self.scope.active();
        while let Some(state) = active.pop_last().filter(|_| !self.work.is_done()) {
            self.run_without_blocking(self.work.tables.state(state).on_exit);
            self.cancel_activities(state);
            self.scope.set_active(&active);
        }
        self.close_chats();
        self.work.planned.clear();
        self.cancel_calls(|purpose| purpose.generation().is_some());
        self.work.halt();
    }
}
