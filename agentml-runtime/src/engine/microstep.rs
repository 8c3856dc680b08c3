//! Leaving states, running transitions and entering states, in a form that can stop midway.

use super::content::{Blocked, Flow};
use super::select::Selection;
use super::{Engine, Status, World};
use crate::chart::set::Set;
use crate::chart::table::{HistoryId, Kind, Name, ROOT, Route, StateId, StateNode};
use crate::chart::{Chart, Transition};
use crate::checkpoint::format::Stage;
use crate::value::js::Value;

/// A microstep that a blocking element has stopped.
pub(super) struct Suspended<C: Chart> {
    pub(super) selection: Selection<C>,
    pub(super) step: Microstep<C>,
}

/// The work that is left of one microstep. Its transitions are kept apart, so that this fits in registers.
pub(super) struct Microstep<C: Chart> {
    pub(super) exit: C::Set,
    /// How many of the selected transitions have run their content.
    pub(super) taken: usize,
    pub(super) enter: C::Set,
    /// The history states that had nothing to remember.
    pub(super) defaulted: C::HistorySet,
    /// How far the first state of `enter` has got.
    pub(super) stage: Stage,
}

impl<C: Chart> Microstep<C> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            exit: Set::EMPTY,
            taken: 0,
            enter: Set::EMPTY,
            defaulted: Set::EMPTY,
            stage: Stage::Outside,
        }
    }
}

impl<C: Chart> Engine<C> {
    /// Binds the datamodel, runs top-level scripts and enters the initial states.
    pub(super) fn enter_root(&mut self, world: &mut World) {
        self.run_top_level(world);
        let mut step = Microstep::new();
        self.follow(&C::TABLES.state(ROOT).initial, &mut step);
        self.proceed(&Selection::new(), step, world);
    }

    pub(super) fn run_top_level(&mut self, world: &mut World) {
        self.run_without_blocking(C::TABLES.state(ROOT).on_entry, world);
        if let Some(script) = C::TABLES.script {
            script(&self.data).note_declarations(self.context.now_millis());
        }
    }

    #[inline(always)]
    pub(super) fn microstep(&mut self, selection: &Selection<C>, world: &mut World) {
        let mut step = Microstep::<C>::new();
        for Transition { exits, .. } in selection.iter() {
            step.exit.add(&self.context.active.within(exits.start, exits.end));
        }
        if C::TABLES.uses.history {
            self.remember(step.exit);
        }
        for transition in selection.iter() {
            self.follow(&transition.route, &mut step);
        }
        self.note_exits(step.exit, selection);
        self.proceed(selection, step, world);
    }

    /// Goes on with the microstep that a blocking element stopped.
    pub(super) fn resume(&mut self, world: &mut World) {
        if let Some(suspended) = self.suspended.take() {
            self.status = Status::Running;
            self.proceed(&suspended.selection, suspended.step, world);
        }
    }

    #[inline(always)]
    fn proceed(&mut self, selection: &Selection<C>, mut step: Microstep<C>, world: &mut World) {
        if let Err(Blocked) = self.work_through(selection, &mut step, world)
            && C::TABLES.uses.blocking
        {
            self.status = Status::Blocked;
            self.suspended = Some(Box::new(Suspended { selection: selection.clone(), step }));
        }
    }

    /// Each piece of work is struck off only once its block has ended, so a second call resumes it.
    #[inline(always)]
    fn work_through(
        &mut self,
        selection: &Selection<C>,
        step: &mut Microstep<C>,
        world: &mut World,
    ) -> Flow {
        if !C::TABLES.uses.on_exit && !C::TABLES.uses.activities {
            self.context.active.subtract(&std::mem::replace(&mut step.exit, Set::EMPTY));
        }
        while let Some(state) = step.exit.last() {
            if C::TABLES.uses.on_exit {
                self.run(C::TABLES.state(state).on_exit, world)?;
            }
            self.leave(state, world);
            step.exit.remove(state);
        }
        while let Some(&id) = selection.ids().get(step.taken) {
            self.run(C::TABLES.transition(id).actions, world)?;
            step.taken += 1;
        }
        while let Some(state) = step.enter.first() {
            self.enter(state, step, world)?;
            step.stage = Stage::Outside;
            step.enter.pop_first();
        }
        Ok(())
    }

    #[inline(always)]
    fn remember(&mut self, exit: C::Set) {
        for (history, remembered) in C::TABLES.histories.iter().zip(self.history.as_mut()) {
            if exit.contains(history.parent) {
                *remembered = self.context.active.and(&history.covers);
            }
        }
    }

    #[inline(always)]
    fn follow(&self, route: &Route<C>, step: &mut Microstep<C>) {
        step.enter.add(&route.enter);
        if C::TABLES.uses.history && !route.histories.is_empty() {
            let (enter, defaulted) = self.recall(route.histories);
            step.enter.add(&enter);
            step.defaulted.add(&defaulted);
        }
    }

    /// The states that these history states lead to, and those of them that had nothing to remember.
    fn recall(&self, histories: &[HistoryId]) -> (C::Set, C::HistorySet) {
        let mut step = Microstep::<C>::new();
        for &id in histories {
            let remembered = &self.history.as_ref()[usize::from(id)];
            if remembered.first().is_some() {
                step.enter.add(remembered);
            } else {
                step.defaulted.insert(id);
                self.follow(&C::TABLES.histories[usize::from(id)].default, &mut step);
            }
        }
        (step.enter, step.defaulted)
    }

    #[inline(always)]
    fn leave(&mut self, state: StateId, world: &mut World) {
        if C::TABLES.uses.activities {
            self.cancel_activities(state, world);
        }
        self.context.active.remove(state);
    }

    fn cancel_activities(&mut self, state: StateId, world: &mut World) {
        self.to_invoke.remove(state);
        self.cancel_invocations(state, world);
        self.cancel_decision(state, world);
    }

    #[inline(always)]
    fn enter(&mut self, state: StateId, step: &mut Microstep<C>, world: &mut World) -> Flow {
        let node = C::TABLES.state(state);
        if let Stage::Outside = step.stage {
            self.context.active.insert(state);
            if C::TABLES.uses.activities && !node.invokes.is_empty() {
                self.to_invoke.insert(state);
            }
            self.note_entry(state);
            let mut rest = step.enter;
            rest.pop_first();
            let by_default = node.end > state + 1
                && (rest.first().is_none_or(|next| next >= node.end)
                    || node.kind == Kind::Parallel);
            if by_default {
                self.follow(&node.initial, step);
            }
            step.stage = Stage::OnEntry { by_default };
        }
        if let Stage::OnEntry { by_default } = step.stage {
            self.run(node.on_entry, world)?;
            step.stage = if by_default { Stage::Initial } else { Stage::History };
        }
        if C::TABLES.uses.default_actions
            && let Stage::Initial = step.stage
        {
            self.run(node.initial_actions, world)?;
            step.stage = Stage::History;
        }
        if C::TABLES.uses.default_actions
            && C::TABLES.uses.history
            && let Some(id) = self.defaulted_history(state, step)
        {
            self.run(C::TABLES.histories[usize::from(id)].default_actions, world)?;
            step.defaulted.remove(id);
        }
        if node.kind == Kind::Final {
            step.stage = Stage::Finishing;
            self.enter_final(state, node, world)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn defaulted_history(&self, parent: StateId, step: &Microstep<C>) -> Option<u16> {
        step.defaulted.iter().find(|&id| C::TABLES.histories[usize::from(id)].parent == parent)
    }

    fn enter_final(&mut self, state: StateId, node: &StateNode<C>, world: &mut World) -> Flow {
        if node.parent == ROOT {
            self.run(node.on_exit, world)?;
            self.cancel_activities(state, world);
            let data = self.done_data(node);
            self.finish(node, data, world);
            return Ok(());
        }
        let data = self.done_data(node);
        let parent = C::TABLES.state(node.parent);
        self.raise_done(parent.done, data);
        let mut above = parent.parent;
        while C::TABLES.state(above).kind == Kind::Parallel && self.is_complete(above) {
            self.raise_done(C::TABLES.state(above).done, None);
            above = C::TABLES.state(above).parent;
        }
        Ok(())
    }

    fn done_data(&mut self, node: &StateNode<C>) -> Option<Value> {
        match self.evaluate_payload(node.done_data?) {
            Ok(data) => Some(data),
            Err(fault) => {
                self.raise_fault(&fault, node.line);
                None
            }
        }
    }

    fn raise_done(&mut self, name: Option<Name>, data: Option<Value>) {
        if let Some(name) = name {
            self.raise_platform(name.id, name.text, data);
        }
    }

    fn is_complete(&self, state: StateId) -> bool {
        let mut children = C::TABLES.children(state);
        match C::TABLES.state(state).kind {
            Kind::Parallel => children.all(|child| self.is_complete(child)),
            _ => children.any(|child| {
                C::TABLES.state(child).kind == Kind::Final && self.context.active.contains(child)
            }),
        }
    }

    /// Ends this chart in a top-level final state.
    fn finish(&mut self, node: &StateNode<C>, data: Option<Value>, world: &mut World) {
        if self.parent.is_some() {
            self.tell_parent_done(data);
        } else {
            self.set_output(node, data);
        }
        while let Some(envelope) = self.internal.pop_front() {
            self.report_if_left_over(&envelope, world);
        }
        self.halt();
    }

    pub(super) fn output_of(node: &StateNode<C>, data: Option<Value>) -> Option<Box<C::Output>> {
        let output = Value::object([(node.id, data.unwrap_or(Value::Null))]).to_json().ok()?;
        serde_json::from_value(output).ok()
    }

    fn set_output(&mut self, node: &StateNode<C>, data: Option<Value>) {
        self.output = Self::output_of(node, data);
        if self.output.is_none() {
            let fault = crate::value::js::Fault::new(format!(
                "the data of `{}` does not fit `Output`",
                node.id
            ));
            self.raise_fault(&fault, node.line);
        }
    }

    /// Leaves every state, as a child does when its parent cancels it.
    pub(super) fn abandon(&mut self, world: &mut World) {
        self.cursor
            .take()
            .and_then(|cursor| cursor.call)
            .into_iter()
            .for_each(|call| world.cancel(call));
        while let Some(state) = self.context.active.last().filter(|_| !self.is_done()) {
            self.run_without_blocking(C::TABLES.state(state).on_exit, world);
            self.leave(state, world);
        }
        self.cancel_model_calls(world);
        self.halt();
    }

    fn halt(&mut self) {
        self.status = Status::Done;
        self.suspended = None;
        self.internal.clear();
        self.external.clear();
        self.timers.clear();
    }
}
