//! The two traits through which code that is compiled once reaches a chart of any type.

use serde_json::Value as Json;

use super::{View, Work, Worker, World};
use crate::chart::code::Environment;
use crate::chart::context::System;
use crate::chart::envelope::{Envelope, EventView};
use crate::chart::program::{Action, Child, Expr, Store, Test};
use crate::chart::set::States;
use crate::chart::table::{HistoryId, StateId, TransitionNode, VariableId};
use crate::error::Error;
use crate::protocol::Disposition;
use crate::value::js::{Eval, Value};

/// What a running chart holds in its own types: its data, its states, its current event and its output.
pub(crate) trait Scope {
    fn value(&mut self, expr: Expr) -> Eval<Value>;
    fn test(&mut self, test: Test) -> Eval<bool>;
    fn run(&mut self, action: Action) -> Eval<()>;
    fn store(&mut self, store: Store, value: Value) -> Eval<()>;

    fn variable(&self, id: VariableId) -> Value;
    fn set_variable(&mut self, id: VariableId, value: Value) -> Eval<()>;
    /// A variable's value before any code has run.
    fn blank_variable(&self, id: VariableId) -> Value;
    /// The script that holds the variables, in the script tier.
    fn script(&self) -> Option<&dyn Environment>;

    fn system(&self) -> &System;
    fn system_mut(&mut self) -> &mut System;
    fn event(&self) -> Option<EventView<'_>>;
    fn set_event(&mut self, envelope: Option<Envelope>);

    fn is_active(&self, state: StateId) -> bool;
    fn active(&self) -> States;
    fn set_active(&mut self, states: &States);
    /// What a history state remembers, which is nothing until its parent is first left.
    fn remembered(&self, history: HistoryId) -> States;
    fn set_remembered(&mut self, history: HistoryId, states: &States);

    fn output(&self) -> serde_json::Result<Json>;
    /// Says whether `output` fits the chart's `Output`.
    fn set_output(&mut self, output: Json) -> bool;

    /// A child chart that has not been started.
    fn child(&self, child: Child) -> Box<dyn Actor>;
}

/// An engine with its chart's type erased. Children are held so, and the root is driven the same way.
pub(crate) trait Actor: Send + Sync {
    fn parts(&self) -> (&Work, &dyn Scope);
    fn parts_mut(&mut self) -> (&mut Work, &mut dyn Scope);

    /// Enters the initial states, and runs until nothing is left to do.
    fn start(&mut self, world: &mut World) -> Result<(), Error>;
    /// Takes an event from the host, and runs until nothing is left to do.
    fn take(&mut self, envelope: Envelope, world: &mut World) -> Result<Disposition, Error>;
    /// Goes on with the block that waited, to the end of its macrostep.
    fn resume(&mut self, world: &mut World) -> Result<(), Error>;
    /// Runs children, and takes queued events one macrostep at a time.
    fn drain(&mut self, world: &mut World) -> Result<(), Error>;
}

impl dyn Actor {
    pub(crate) fn work(&self) -> &Work {
        self.parts().0
    }

    pub(crate) fn work_mut(&mut self) -> &mut Work {
        self.parts_mut().0
    }

    pub(super) fn system(&self) -> &System {
        self.parts().1.system()
    }

    pub(super) fn system_mut(&mut self) -> &mut System {
        self.parts_mut().1.system_mut()
    }

    pub(super) fn worker<'a>(&'a mut self, world: &'a mut World) -> Worker<'a> {
        let (work, scope) = self.parts_mut();
        Worker { work, scope, world }
    }

    pub(super) fn view<'a>(&'a self, world: &'a World) -> View<'a> {
        let (work, scope) = self.parts();
        View { work, scope, world }
    }
}

impl View<'_> {
    /// The transitions of active states.
    pub(super) fn active_transitions(self) -> impl Iterator<Item = &'static TransitionNode> {
        self.work.tables.transitions().filter(|transition| self.scope.is_active(transition.source))
    }

    /// Whether an active state has a transition on exactly this name.
    pub(super) fn awaits(self, name: &str) -> bool {
        self.active_transitions().flat_map(TransitionNode::events).any(|text| text == name)
    }
}
