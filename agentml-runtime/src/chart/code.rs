//! The tables that name a chart's types: its compiled expressions, its `State`, and its sets of states.
#![expect(missing_docs, reason = "only generated code names these fields")]

use std::any::Any;

use serde_json::Value as Json;

use super::context::Context;
use super::set::{Array, Mask, Set};
use super::table::{AnyCode, AnyEvent, EventId, HistoryId, StateId, TransitionId, TransitionNode};
use super::{Chart, Transition};
use crate::value::js::{Eval, Fault, Value};

pub type ExprFn<C> = fn(&mut <C as Chart>::Data, &Context<C>) -> Eval<Value>;
pub type TestFn<C> = fn(&mut <C as Chart>::Data, &Context<C>) -> Eval<bool>;
pub type ActionFn<C> = fn(&mut <C as Chart>::Data, &Context<C>) -> Eval<()>;
pub type StoreFn<C> = fn(&mut <C as Chart>::Data, &Context<C>, Value) -> Eval<()>;

/// Its states, histories and variables are in the order of those in `Tables`.
pub struct Code<C: Chart> {
    pub states: &'static [StateCode<C>],
    pub transitions: &'static [Transition<C>],
    pub histories: &'static [HistoryCode<C>],
    pub variables: &'static [VariableCode<C>],
    pub exprs: &'static [ExprFn<C>],
    pub tests: &'static [TestFn<C>],
    pub actions: &'static [ActionFn<C>],
    pub stores: &'static [StoreFn<C>],
    /// The atomic and final states.
    pub leaves: Mask<C>,
    /// The script that holds the datamodel, in the script tier.
    pub script: Option<fn(&C::Data) -> &dyn Environment>,
    pub uses: Uses,
}

/// What a chart uses. These are constants, so the engine's code for the rest is compiled out.
pub struct Uses {
    pub eventless: bool,
    pub history: bool,
    /// A `cond`, or a transition's own schema that a payload may not fit.
    pub guards: bool,
    pub on_entry: bool,
    pub on_exit: bool,
    /// Content in an `<initial>` or in a history state's default transition.
    pub default_actions: bool,
    /// Decisions, invocations or policies, which have work to do when a macrostep ends.
    pub activities: bool,
    pub policies: bool,
    /// `since` or `until`, in any of the conversation's charts.
    pub orders: bool,
    /// Chats, or approvals in a child's.
    pub chats: bool,
    /// Elements that wait in the middle of a block.
    pub blocking: bool,
    /// `_event` or `_ioprocessors` as a whole object.
    pub system_objects: bool,
}

pub struct StateCode<C: Chart> {
    /// The root has none.
    pub state: Option<C::State>,
    /// A compound state's default entry, or all of a parallel state's regions.
    pub initial: Route<C>,
}

pub struct HistoryCode<C: Chart> {
    /// The states that it remembers: its parent's children, or all descendants.
    pub covers: Mask<C>,
    pub default: Route<C>,
}

pub struct VariableCode<C: Chart> {
    pub get: fn(&C::Data) -> Value,
    pub set: fn(&mut C::Data, Value) -> Eval<()>,
}

/// The way to some targets. Any default entry that it lacks is added as each state is entered.
pub struct Route<C: Chart> {
    /// The targets and the states on the way down to them.
    pub enter: C::Set,
    pub histories: &'static [HistoryId],
}

impl<C: Chart> Route<C> {
    pub const NONE: Self = Self { enter: C::Set::EMPTY, histories: &[] };
}

/// A block of which only the first `done` instructions have run. The next one may have failed.
#[derive(Default)]
pub struct Unfinished {
    pub(crate) done: usize,
    pub(crate) fault: Option<Fault>,
}

/// Runs a block that is just these assignments.
#[inline]
pub fn assign_all<C: Chart>(
    assignments: &[ActionFn<C>],
    data: &mut C::Data,
    context: &Context<C>,
) -> Result<(), Unfinished> {
    for (done, assign) in assignments.iter().enumerate() {
        assign(data, context).map_err(|fault| Unfinished { done, fault: Some(fault) })?;
    }
    Ok(())
}

/// A script's variables, as a checkpoint reaches them.
pub trait Environment {
    /// Notes the functions that the top level has declared, which a restored script will have again.
    fn note_declarations(&self, now_millis: f64);
    /// JSON that holds `data` and `script`, or else the variable that cannot be saved and the reason.
    ///
    /// The copies of arrays that loops are going through are needed only `with_loops`.
    fn save(&self, variables: &[&str], with_loops: bool) -> Result<String, (String, String)>;
    /// Takes JSON as [`Self::save`] gives it, with each variable under its present name. Nothing
    /// gets the values of those that have been `dropped`.
    fn load(&self, saved: &str, dropped: &[&str]) -> Result<(), String>;
}

impl<C: Chart> Code<C> {
    #[inline]
    pub(crate) fn transition(&self, id: TransitionId) -> &'static Transition<C> {
        &self.transitions[usize::from(id)]
    }

    /// A state as its variant of the chart's `State`.
    pub(crate) fn state(&self, id: StateId) -> C::State {
        self.states[usize::from(id)]
            .state
            .expect("the root is never active and holds no transition")
    }

    pub(crate) fn id_of(&self, state: C::State) -> StateId {
        let position = self.states.iter().position(|code| code.state == Some(state));
        position.expect("every variant has a row") as StateId
    }
}

impl<C: Chart> AnyCode for Code<C> {
    fn transition(&self, position: usize) -> Option<&'static TransitionNode> {
        Some(&self.transitions.get(position)?.node)
    }

    fn targets(&self, transition: TransitionId) -> Vec<StateId> {
        let mut targets = Vec::new();
        for &target in self.transition(transition).targets {
            targets.push(self.id_of(target));
        }
        targets
    }

    fn most_active(&self) -> usize {
        C::Set::CAPACITY
    }

    fn most_transitions(&self) -> usize {
        C::Slots::LENGTH
    }

    fn decode(
        &self,
        id: EventId,
        alternative: usize,
        name: &str,
        data: Json,
    ) -> serde_json::Result<Option<AnyEvent>> {
        Ok(match C::decode(id, alternative, name, data)? {
            Some(event) => Some(Box::new(event)),
            None => None,
        })
    }

    fn event_id(&self, event: &dyn Any) -> EventId {
        C::event_id(event.downcast_ref().expect("an event stays with the chart that decoded it"))
    }

    fn payload(&self, event: &dyn Any) -> Option<Json> {
        C::encode(event.downcast_ref()?).1?.ok()
    }
}
