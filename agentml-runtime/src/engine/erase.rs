//! An engine as the code that is compiled once sees it.

use serde_json::Value as Json;

use super::{Engine, Typed};
use crate::chart::code::Environment;
use crate::chart::context::System;
use crate::chart::envelope::{Envelope, EventView};
use crate::chart::program::{Action, Child, Expr, Store, Test};
use crate::chart::set::{Set, States};
use crate::chart::table::{HistoryId, StateId, VariableId};
use crate::chart::{Chart, Spawn};
use crate::error::Error;
use crate::protocol::Disposition;
use crate::value::js::{Eval, Value};
use crate::work::{Actor, Scope, Work, World};

impl Spawn for Box<dyn Actor> {
    fn spawn<C: Chart>() -> Self {
        Box::new(Engine::<C>::new())
    }
}

impl<C: Chart> Actor for Engine<C> {
    fn parts(&self) -> (&Work, &dyn Scope) {
        (&self.work, &self.typed)
    }

    fn parts_mut(&mut self) -> (&mut Work, &mut dyn Scope) {
        (&mut self.work, &mut self.typed)
    }

    fn start(&mut self, world: &mut World) -> Result<(), Error> {
        self.worker(world).run_top_level();
        self.enter_root(world);
        self.settle(world)
    }

    fn take(&mut self, envelope: Envelope, world: &mut World) -> Result<Disposition, Error> {
        if C::CODE.uses.chats && !self.work.is_done() {
            self.worker(world).screen(&envelope)?;
        }
        if !self.work.is_running() {
            let name = C::CODE.uses.orders.then(|| envelope.view(C::TABLES).name().to_owned());
            let disposition = self.work.hold(envelope)?;
            name.into_iter().for_each(|name| self.worker(world).note_arrival(&name));
            return Ok(disposition);
        }
        let taken = self.take_external(envelope, world);
        self.settle(world)?;
        Ok(if taken { Disposition::Taken } else { Disposition::Ignored })
    }

    fn resume(&mut self, world: &mut World) -> Result<(), Error> {
        if C::CODE.uses.blocking {
            self.resume_microstep(world);
        }
        self.finish_macrostep(world)
    }

    fn drain(&mut self, world: &mut World) -> Result<(), Error> {
        self.drain(world)
    }
}

impl<C: Chart> Scope for Typed<C> {
    fn value(&mut self, Expr(position): Expr) -> Eval<Value> {
        C::CODE.exprs[position as usize](&mut self.data, &self.context)
    }

    fn test(&mut self, Test(position): Test) -> Eval<bool> {
        C::CODE.tests[position as usize](&mut self.data, &self.context)
    }

    #[inline]
    fn run(&mut self, Action(position): Action) -> Eval<()> {
        C::CODE.actions[position as usize](&mut self.data, &self.context)
    }

    fn store(&mut self, Store(position): Store, value: Value) -> Eval<()> {
        C::CODE.stores[position as usize](&mut self.data, &self.context, value)
    }

    fn variable(&self, id: VariableId) -> Value {
        (C::CODE.variables[usize::from(id)].get)(&self.data)
    }

    fn set_variable(&mut self, id: VariableId, value: Value) -> Eval<()> {
        (C::CODE.variables[usize::from(id)].set)(&mut self.data, value)
    }

    fn blank_variable(&self, id: VariableId) -> Value {
        (C::CODE.variables[usize::from(id)].get)(&C::blank_data())
    }

    fn script(&self) -> Option<&dyn Environment> {
        Some(C::CODE.script?(&self.data))
    }

    fn system(&self) -> &System {
        &self.context.system
    }

    fn system_mut(&mut self) -> &mut System {
        &mut self.context.system
    }

    fn event(&self) -> Option<EventView<'_>> {
        self.context.current_event()
    }

    fn set_event(&mut self, envelope: Option<Envelope>) {
        match envelope {
            Some(envelope) => self.context.bind(envelope.downcast()),
            None => self.context.unbind(),
        }
    }

    fn is_active(&self, state: StateId) -> bool {
        self.context.active.contains(state)
    }

    fn active(&self) -> States {
        self.context.active.to_states()
    }

    fn set_active(&mut self, states: &States) {
        self.context.active = Set::from_states(states);
    }

    fn remembered(&self, history: HistoryId) -> States {
        self.history.as_ref()[usize::from(history)].to_states()
    }

    fn set_remembered(&mut self, history: HistoryId, states: &States) {
        self.history.as_mut()[usize::from(history)] = Set::from_states(states);
    }

    fn output(&self) -> serde_json::Result<Json> {
        serde_json::to_value(&self.output)
    }

    fn set_output(&mut self, output: Json) -> bool {
        self.output = serde_json::from_value(output).ok();
        self.output.is_some()
    }

    fn child(&self, child: Child) -> Box<dyn Actor> {
        C::child(child.number)
    }
}
