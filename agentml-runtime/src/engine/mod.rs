//! The SCXML algorithm, over tables and with no I/O. This file is its event loop.
//!
//! The path of a typed event is `inline(always)`, which keeps the event and the state sets in registers.

mod child;
mod content;
mod element;
mod generate;
mod invoke;
mod journal;
mod lazy;
mod microstep;
pub(crate) mod persist;
mod prompt;
mod raise;
mod select;
mod send;
mod snapshot;
mod world;

use std::collections::VecDeque;

pub(crate) use self::child::Actor;
pub use self::child::{Spawn, spawn};
pub use self::journal::Step;
pub use self::persist::Environment;
pub(crate) use self::world::World;
use self::{
    child::Parent, content::Cursor, generate::ModelCall, invoke::Invocation, journal::Journal,
    lazy::Lazy, microstep::Suspended, persist::Carried, send::Timer,
};
use crate::chart::Chart;
pub use crate::chart::context::Context;
use crate::chart::envelope::{Envelope, Source};
use crate::chart::set::{Array, Mask, Set};
use crate::error::Error;
use crate::machine::Disposition;
use crate::protocol::{EffectId, Outcome};
use crate::value::js::{Eval, Fault, Value};

/// How many events may wait for a conversation that cannot take them yet.
pub(crate) const MAX_QUEUED_EVENTS: usize = 10_000;
/// How many events, delayed or not, a chart may have sent without their having been taken.
const MAX_OWN_EVENTS: usize = 100_000;
/// The states of this many last steps are the ones that an unsettled chart is blamed on.
const BLAMED_STEPS: u32 = 256;

/// One running chart: the conversation's own, or a child.
pub(crate) struct Engine<C: Chart> {
    pub(crate) data: C::Data,
    pub(crate) context: Context<C>,
    status: Status,
    /// What each history state remembers; empty until its parent is first left.
    history: C::Histories,
    internal: Lazy<VecDeque<Envelope<C>>>,
    external: Lazy<VecDeque<Queued<C>>>,
    timers: Lazy<Vec<Timer<C>>>,
    calls: Lazy<Vec<ModelCall<C>>>,
    invocations: Lazy<Vec<Invocation<C>>>,
    /// States entered in this macrostep, whose invocations start when it ends.
    to_invoke: C::Set,
    /// Where a blocking element stopped the current microstep.
    suspended: Option<Box<Suspended<C>>>,
    cursor: Option<Box<Cursor>>,
    /// Variables that must not be given their initial value (again).
    bound: Lazy<Vec<u16>>,
    carried: Option<Box<Carried>>,
    /// Numbers invocations. Idempotency keys come from it, so nothing else may draw on it.
    invoked: u64,
    parent: Option<Box<Parent>>,
    pub(crate) output: Option<Box<C::Output>>,
    journal: Option<Box<Journal<C>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Running,
    Blocked,
    Done,
}

enum Queued<C: Chart> {
    Event(Envelope<C>),
    /// Becomes an event when its turn comes, if its state is still active by then.
    Outcome(EffectId, Box<Outcome>),
}

impl<C: Chart> Engine<C> {
    pub(crate) fn new(context: Context<C>) -> Self {
        Self {
            data: C::blank_data(),
            context,
            status: Status::Running,
            history: Array::filled(C::Set::EMPTY),
            internal: Lazy::EMPTY,
            external: Lazy::EMPTY,
            timers: Lazy::EMPTY,
            calls: Lazy::EMPTY,
            invocations: Lazy::EMPTY,
            to_invoke: C::Set::EMPTY,
            suspended: None,
            cursor: None,
            bound: Lazy::EMPTY,
            carried: None,
            invoked: 0,
            parent: None,
            output: None,
            journal: None,
        }
    }

    /// Puts `values` in place of the initial values of the variables that they name.
    pub(crate) fn preset(&mut self, values: &Value) -> Result<(), Error> {
        for (name, value) in values.entries() {
            let variables = C::TABLES.variables;
            let Some(index) = variables.iter().position(|variable| variable.name == name) else {
                continue;
            };
            (variables[index].set)(&mut self.data, value)
                .map_err(|fault| Error::InvalidData { reason: fault.message().to_owned() })?;
            self.bound.push(index as u16);
        }
        if C::TABLES.script.is_some() && !self.bound.is_empty() {
            self.carried.get_or_insert_default().presets = Some(values.clone());
        }
        Ok(())
    }

    pub(crate) fn start(&mut self, world: &mut World) -> Result<(), Error> {
        self.name_conversation(world);
        self.enter_root(world);
        self.settle(world)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.status == Status::Done
    }

    /// Takes an event from the host and runs until nothing is left to do.
    #[inline(always)]
    pub(crate) fn submit(
        &mut self,
        envelope: Envelope<C>,
        world: &mut World,
    ) -> Result<Disposition, Error> {
        if self.status != Status::Running {
            return self.hold(envelope);
        }
        let taken = self.take_external(envelope, world);
        self.settle(world)?;
        Ok(if taken { Disposition::Taken } else { Disposition::Ignored })
    }

    #[cold]
    fn hold(&mut self, envelope: Envelope<C>) -> Result<Disposition, Error> {
        if self.is_done() {
            return Ok(Disposition::Ignored);
        }
        if self.external.len() >= MAX_QUEUED_EVENTS {
            return Err(Error::QueueFull { limit: MAX_QUEUED_EVENTS });
        }
        self.external.push_back(Queued::Event(envelope));
        Ok(Disposition::Queued)
    }

    /// Ends the current macrostep, then works through the external queue.
    #[inline(always)]
    fn settle(&mut self, world: &mut World) -> Result<(), Error> {
        let uses = &C::TABLES.uses;
        if uses.eventless
            || uses.activities
            || !self.internal.is_empty()
            || !self.external.is_empty()
        {
            self.finish_macrostep(world)?;
            self.drain(world)
        } else {
            self.end_macrostep();
            Ok(())
        }
    }

    fn finish_macrostep(&mut self, world: &mut World) -> Result<(), Error> {
        let mut visited = Mask::<C>::EMPTY;
        let mut ignored_an_error = false;
        while self.status == Status::Running {
            let queued = self.internal.len();
            let selection = C::TABLES.uses.eventless.then(|| self.select(None));
            if std::mem::take(&mut ignored_an_error) {
                // A guard that always fails would otherwise answer its own error for ever.
                self.internal.truncate(queued);
            }
            if let Some(selection) = selection.filter(|selection| !selection.is_empty()) {
                self.spend(&mut visited, world)?;
                self.microstep(&selection, world);
            } else if let Some(envelope) = self.internal.pop_front() {
                self.spend(&mut visited, world)?;
                let from_platform = envelope.source == Source::Platform;
                self.context.bind(envelope);
                ignored_an_error = !self.take_bound_event(world) && from_platform;
            } else {
                self.start_invocations(world)?;
                if self.internal.is_empty() && self.start_decisions(world) {
                    break;
                }
            }
        }
        self.end_macrostep();
        Ok(())
    }

    #[inline(always)]
    fn end_macrostep(&mut self) {
        if self.status != Status::Blocked {
            self.close_step();
            self.context.unbind();
        }
    }

    /// Runs children, and takes queued events one macrostep at a time.
    pub(crate) fn drain(&mut self, world: &mut World) -> Result<(), Error> {
        let mut visited = Mask::<C>::EMPTY;
        loop {
            self.run_children(world)?;
            if self.status != Status::Running {
                return Ok(());
            }
            #[cfg(feature = "testing")]
            if !self.external.is_empty() && world.must_pause() {
                return Ok(());
            }
            match self.external.pop_front() {
                None => return Ok(()),
                Some(Queued::Event(envelope)) if self.is_from_replaced_child(&envelope) => continue,
                Some(Queued::Event(envelope)) => {
                    if envelope.source == Source::Host {
                        world.refill();
                    }
                    self.spend(&mut visited, world)?;
                    self.take_external(envelope, world);
                }
                Some(Queued::Outcome(id, outcome)) => match *outcome {
                    Outcome::Model(result) => self.decide(id, result, world),
                    Outcome::Host(result) => self.finish_host_call(id, result, world),
                    Outcome::Fetch(_) => unreachable!("a fetch is answered at once"),
                },
            }
            self.finish_macrostep(world)?;
        }
    }

    #[inline(always)]
    fn take_external(&mut self, envelope: Envelope<C>, world: &mut World) -> bool {
        self.context.bind(envelope);
        if C::TABLES.uses.activities {
            self.finalize_and_forward(world);
        }
        self.take_bound_event(world)
    }

    /// Takes the transitions that `_event` enables, and says whether there were any.
    #[inline(always)]
    fn take_bound_event(&mut self, world: &mut World) -> bool {
        let selection = self.select(self.context.event.as_ref().map(|envelope| envelope.id));
        if selection.is_empty() {
            self.report_if_error(world);
            return false;
        }
        self.open_step(&selection);
        self.microstep(&selection, world);
        true
    }

    fn spend(&mut self, visited: &mut Mask<C>, world: &mut World) -> Result<(), Error> {
        if world.steps_left < BLAMED_STEPS {
            visited.add(&self.context.active.and(&C::TABLES.leaves).convert());
        }
        if let Some(left) = world.steps_left.checked_sub(1) {
            world.steps_left = left;
            return Ok(());
        }
        self.internal.clear();
        self.external
            .retain(|queued| !matches!(queued, Queued::Event(it) if it.source != Source::Host));
        self.end_macrostep();
        let states = visited.iter().map(|state| C::TABLES.state(state).id).collect();
        Err(Error::Unsettled { limit: world.step_limit, states })
    }

    fn check_room_for_event(&self) -> Eval<()> {
        let to_parent = self.parent.as_ref().map_or(0, |parent| parent.outbox.len());
        if self.internal.len() + self.external.len() + self.timers.len() + to_parent
            < MAX_OWN_EVENTS
        {
            return Ok(());
        }
        Err(Fault::new(format!("{MAX_OWN_EVENTS} events and timers are waiting already")))
    }

    /// The names in the internal queue and in the external one.
    pub(crate) fn queued_names(&self) -> [Vec<String>; 2] {
        let external = self.external.iter().filter_map(|queued| match queued {
            Queued::Event(envelope) => Some(envelope),
            Queued::Outcome(..) => None,
        });
        let name = |envelope: &Envelope<C>| envelope.name().to_owned();
        [self.internal.iter().map(name).collect(), external.map(name).collect()]
    }
}
