//! Leaving states, running transitions and entering states, in a form that can stop midway.

use super::Engine;
use super::select::Selection;
use crate::chart::Chart;
use crate::chart::code::Route;
use crate::chart::set::Set;
use crate::chart::table::{HistoryId, Kind, ROOT, StateId};
use crate::checkpoint::format::Stage;
use crate::work::{Blocked, Flow, Suspended, World};

/// The work that is left of one microstep. Its transitions are kept apart, so that this fits in registers.
pub(super) struct Microstep<C: Chart> {
    exit: C::Set,
    /// How many of the selected transitions have run their content.
    taken: usize,
    enter: C::Set,
    /// The history states that had nothing to remember.
    defaulted: C::HistorySet,
    /// How far the first state of `enter` has got.
    stage: Stage,
}

impl<C: Chart> Microstep<C> {
    #[inline(always)]
    fn new() -> Self {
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
    /// Enters the initial states.
    pub(super) fn enter_root(&mut self, world: &mut World) {
        let mut step = Microstep::new();
        self.follow(&C::CODE.states[usize::from(ROOT)].initial, &mut step);
        self.carry_on(&Selection::new(), step, world);
    }

    /// Works out the states that `selection` leaves and enters.
    #[inline(always)]
    pub(super) fn plan(&mut self, selection: &Selection<C>, world: &mut World) -> Microstep<C> {
        let mut step =
            Microstep { exit: self.begin_microstep(selection, world), ..Microstep::new() };
        for &id in selection.ids() {
            self.follow(&C::CODE.transition(id).route, &mut step);
        }
        if self.work.journal.is_some() {
            self.record_microstep(step.exit, *selection);
        }
        step
    }

    /// Gives the states that `selection` leaves, once policies and history states have noted what they need.
    #[inline(always)]
    pub(super) fn begin_microstep(
        &mut self,
        selection: &Selection<C>,
        world: &mut World,
    ) -> C::Set {
        if C::CODE.uses.policies {
            self.worker(world).note_approvals(selection.ids());
        }
        let mut exit = C::Set::EMPTY;
        for &id in selection.ids() {
            let exits = &C::CODE.transition(id).exits;
            exit.add(&self.typed.context.active.within(exits.start, exits.end));
        }
        if C::CODE.uses.history {
            self.remember(exit);
        }
        exit
    }

    #[inline(never)]
    fn record_microstep(&mut self, exit: C::Set, selection: Selection<C>) {
        if let Some(journal) = &mut self.work.journal {
            journal.note_microstep(&mut exit.iter(), selection.ids());
        }
    }

    /// Goes on with the microstep that a blocking element stopped.
    pub(super) fn resume_microstep(&mut self, world: &mut World) {
        let Some(suspended) = self.work.wake() else { return };
        let step = Microstep {
            exit: Set::from_states(&suspended.exit),
            taken: 0,
            enter: Set::from_states(&suspended.enter),
            defaulted: Set::from_states(&suspended.defaulted),
            stage: suspended.stage,
        };
        self.carry_on(&Selection::of(&suspended.transitions), step, world);
    }

    /// Does the work that is left of `step`, and keeps what is still left if an element blocks.
    #[inline(never)]
    pub(super) fn carry_on(
        &mut self,
        selection: &Selection<C>,
        mut step: Microstep<C>,
        world: &mut World,
    ) {
        if let Err(Blocked) = self.work_through(selection, &mut step, world)
            && C::CODE.uses.blocking
        {
            self.work.suspend(Suspended {
                exit: step.exit.to_states(),
                transitions: selection.ids()[step.taken..].to_vec(),
                enter: step.enter.to_states(),
                defaulted: step.defaulted.to_states(),
                stage: step.stage,
            });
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
        self.leave_all(&mut step.exit, world)?;
        while let Some(&id) = selection.ids().get(step.taken) {
            self.run(C::CODE.transition(id).node.actions, world)?;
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
        for (id, history) in C::TABLES.histories.iter().enumerate() {
            if exit.contains(history.parent) {
                self.typed.history.as_mut()[id] =
                    self.typed.context.active.and(&C::CODE.histories[id].covers);
            }
        }
    }

    #[inline(always)]
    fn follow(&self, route: &Route<C>, step: &mut Microstep<C>) {
        step.enter.add(&route.enter);
        if C::CODE.uses.history && !route.histories.is_empty() {
            let (enter, defaulted) = self.recall(route.histories);
            step.enter.add(&enter);
            step.defaulted.add(&defaulted);
        }
    }

    /// The states that these history states lead to, and those of them that had nothing to remember.
    fn recall(&self, histories: &[HistoryId]) -> (C::Set, C::HistorySet) {
        let mut step = Microstep::<C>::new();
        for &id in histories {
            let remembered = &self.typed.history.as_ref()[usize::from(id)];
            if remembered.first().is_some() {
                step.enter.add(remembered);
            } else {
                step.defaulted.insert(id);
                self.follow(&C::CODE.histories[usize::from(id)].default, &mut step);
            }
        }
        (step.enter, step.defaulted)
    }

    /// Leaves the states in `exit`, last first, and strikes each off once it has been left.
    #[inline(always)]
    pub(super) fn leave_all(&mut self, exit: &mut C::Set, world: &mut World) -> Flow {
        if !C::CODE.uses.on_exit && !C::CODE.uses.activities {
            self.typed.context.active.subtract(&std::mem::replace(exit, Set::EMPTY));
        }
        while let Some(state) = exit.last() {
            if C::CODE.uses.on_exit {
                self.run_on_exit(state, world)?;
            }
            if C::CODE.uses.activities {
                self.worker(world).cancel_activities(state);
            }
            self.typed.context.active.remove(state);
            exit.remove(state);
        }
        Ok(())
    }

    /// The part of entering `state` that comes before its `<onentry>`.
    #[inline(always)]
    pub(super) fn activate(&mut self, state: StateId, world: &mut World) {
        self.typed.context.active.insert(state);
        if C::CODE.uses.policies {
            self.worker(world).spend_permits(state);
        }
        if C::CODE.uses.activities && !C::TABLES.state(state).invokes.is_empty() {
            self.work.plan_invocations(state);
        }
    }

    #[inline(always)]
    fn enter(&mut self, state: StateId, step: &mut Microstep<C>, world: &mut World) -> Flow {
        let node = C::TABLES.state(state);
        if let Stage::Outside = step.stage {
            self.activate(state, world);
            if let Some(journal) = &mut self.work.journal {
                journal.note_entry(state);
            }
            let mut rest = step.enter;
            rest.pop_first();
            let by_default = node.end > state + 1
                && (rest.first().is_none_or(|next| next >= node.end)
                    || node.kind == Kind::Parallel);
            if by_default {
                self.follow(&C::CODE.states[usize::from(state)].initial, step);
            }
            step.stage = Stage::OnEntry { by_default };
        }
        if let Stage::OnEntry { by_default } = step.stage {
            self.run_on_entry(state, world)?;
            step.stage = if by_default { Stage::Initial } else { Stage::History };
        }
        if C::CODE.uses.default_actions
            && let Stage::Initial = step.stage
        {
            self.run(node.initial_actions, world)?;
            step.stage = Stage::History;
        }
        if C::CODE.uses.default_actions
            && C::CODE.uses.history
            && let Some(id) = self.defaulted_history(state, step)
        {
            self.run(C::TABLES.history(id).default_actions, world)?;
            step.defaulted.remove(id);
        }
        if node.kind == Kind::Final {
            step.stage = Stage::Finishing;
            self.worker(world).enter_final(state)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn defaulted_history(&self, parent: StateId, step: &Microstep<C>) -> Option<HistoryId> {
        step.defaulted.iter().find(|&id| C::TABLES.history(id).parent == parent)
    }
}
