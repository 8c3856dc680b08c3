//! The SCXML algorithm, over tables and with no I/O. This file is its event loop.
//!
//! This is the part of the runtime that is compiled for each chart, so it holds only what an event needs to
//! be quick: choosing transitions and taking them. All the rest it hands to [`Worker`].
//!
//! The path of a host's event through direct transitions is inlined, which keeps the event and the state sets in
//! registers. Every other path shares one copy of the general algorithm.

mod blocks;
mod chats;
mod direct;
mod erase;
mod microstep;
mod select;

use self::select::Selection;
use crate::chart::Chart;
use crate::chart::context::Context;
use crate::chart::envelope::{Envelope, Source, downcast};
use crate::chart::set::{Array, Set, States};
use crate::chart::table::EventId;
use crate::error::Error;
use crate::protocol::Disposition;
use crate::work::{Actor, Arrival, Choice, Work, Worker, World};

/// One running chart: the conversation's own, or a child.
pub(crate) struct Engine<C: Chart> {
    pub(crate) typed: Typed<C>,
    pub(crate) work: Work,
}

/// What a running chart holds in its own types.
pub(crate) struct Typed<C: Chart> {
    pub(crate) data: C::Data,
    pub(crate) context: Context<C>,
    /// What each history state remembers; empty until its parent is first left.
    history: C::Histories,
    pub(crate) output: Option<Box<C::Output>>,
}

impl<C: Chart> Engine<C> {
    pub(crate) fn new() -> Self {
        let history = Array::filled(C::Set::EMPTY);
        let typed = Typed { data: C::blank_data(), context: Context::new(), history, output: None };
        Self { typed, work: Work::new(C::TABLES) }
    }

    #[inline]
    fn worker<'a>(&'a mut self, world: &'a mut World) -> Worker<'a> {
        Worker { work: &mut self.work, scope: &mut self.typed, world }
    }

    /// Takes an event from the host and runs until nothing is left to do.
    #[inline(always)]
    pub(crate) fn submit(
        &mut self,
        envelope: Envelope<C::Event>,
        world: &mut World,
    ) -> Result<Disposition, Error> {
        if C::CODE.uses.chats || C::CODE.uses.orders {
            return Actor::take(self, envelope.erase(), world);
        }
        if !self.work.is_running() {
            return self.hold(envelope);
        }
        let id = envelope.id;
        self.bind_external(envelope, world);
        let mut selection = Selection::new();
        self.select(Some(id), &mut selection);
        if !selection.is_direct() || self.work.journal.is_some() {
            return self.take_selection(&selection, world);
        }
        // Nothing blocks in a chart that has direct transitions.
        _ = self.take_directly(&selection, world);
        self.settle(world)?;
        Ok(Disposition::Taken)
    }

    /// The rest of [`Self::submit`], for any selection. It is marked as cold so that the direct path takes no jump.
    #[cold]
    #[inline(never)]
    fn take_selection(
        &mut self,
        selection: &Selection<C>,
        world: &mut World,
    ) -> Result<Disposition, Error> {
        let taken = !selection.is_empty();
        if taken {
            self.open_step(selection);
            self.take_transitions(selection, world);
        }
        self.settle(world)?;
        Ok(if taken { Disposition::Taken } else { Disposition::Ignored })
    }

    #[cold]
    fn hold(&mut self, envelope: Envelope<C::Event>) -> Result<Disposition, Error> {
        self.work.hold(envelope.erase())
    }

    /// Ends the current macrostep, then works through the external queue.
    #[inline(always)]
    fn settle(&mut self, world: &mut World) -> Result<(), Error> {
        if C::CODE.uses.eventless || C::CODE.uses.activities || self.work.has_queued() {
            self.finish_macrostep(world)?;
            self.drain(world)
        } else {
            self.end_macrostep();
            Ok(())
        }
    }

    fn finish_macrostep(&mut self, world: &mut World) -> Result<(), Error> {
        let mut blamed = States::new();
        let mut ignored_an_error = false;
        while self.work.is_running() {
            let queued = self.work.internal_len();
            let eventless =
                if C::CODE.uses.eventless { self.enabled(None) } else { Selection::new() };
            if std::mem::take(&mut ignored_an_error) {
                // A guard that always fails would otherwise answer its own error for ever.
                self.work.truncate_internal(queued);
            }
            if !eventless.is_empty() {
                self.worker(world).spend_step(&mut blamed)?;
                self.take_transitions(&eventless, world);
            } else if let Some(envelope) = self.work.pop_internal() {
                self.worker(world).spend_step(&mut blamed)?;
                let from_platform = envelope.source == Source::Platform;
                ignored_an_error = !self.take_internal(envelope, world) && from_platform;
            } else if self.worker(world).start_activities()? {
                break;
            }
        }
        self.end_macrostep();
        Ok(())
    }

    #[inline(always)]
    fn end_macrostep(&mut self) {
        if !self.work.is_blocked() {
            if let Some(journal) = &mut self.work.journal {
                journal.close_step();
            }
            self.typed.context.unbind();
        }
    }

    /// Runs children, and takes queued events one macrostep at a time.
    fn drain(&mut self, world: &mut World) -> Result<(), Error> {
        let mut blamed = States::new();
        while let Some(arrival) = self.worker(world).next_arrival(&mut blamed)? {
            match arrival {
                Arrival::Event(envelope) => _ = self.take_external(envelope, world),
                Arrival::Choice(envelope, choice) => self.take_choice(envelope, choice, world),
                Arrival::Internal(envelope) => _ = self.take_internal(envelope, world),
                Arrival::ChatChoice(envelope, choice) if C::CODE.uses.chats => {
                    self.take_chat_choice(envelope, &choice, world)
                }
                Arrival::ToolResult(envelope, ending) if C::CODE.uses.chats => {
                    self.take_tool_result(envelope, &ending, world)
                }
                Arrival::ChatChoice(..) | Arrival::ToolResult(..) | Arrival::Nothing => {}
            }
            self.finish_macrostep(world)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn bind_external(&mut self, envelope: Envelope<C::Event>, world: &mut World) {
        self.typed.context.bind(envelope);
        if C::CODE.uses.activities {
            self.worker(world).finalize_and_forward();
        }
    }

    /// Says whether the event enabled a transition.
    fn take_external(&mut self, envelope: Envelope, world: &mut World) -> bool {
        let id = envelope.id;
        self.bind_external(envelope.downcast(), world);
        self.take_bound_event(id, world)
    }

    /// Says whether the event enabled a transition.
    fn take_internal(&mut self, envelope: Envelope, world: &mut World) -> bool {
        let id = envelope.id;
        self.typed.context.bind(envelope.downcast());
        self.take_bound_event(id, world)
    }

    fn take_bound_event(&mut self, id: EventId, world: &mut World) -> bool {
        let is_withheld =
            self.typed.context.current_event().is_some_and(|event| world.withholds(event));
        let selection = if is_withheld { Selection::new() } else { self.enabled(Some(id)) };
        self.note_event(&selection, world);
        let is_heard = C::CODE.uses.chats && self.worker(world).hear(selection.ids());
        if is_heard || !selection.is_empty() {
            self.open_step(&selection);
            self.take_transitions(&selection, world);
        } else if let Some(event) = self.typed.context.current_event()
            && !matches!(event.source, Source::Host | Source::Model)
        {
            self.work.report_if_error(event, world);
        }
        is_heard || !selection.is_empty()
    }

    /// Takes a model's event if one of its decision's own transitions is enabled. Otherwise nothing changes.
    fn take_choice(&mut self, envelope: Envelope, choice: Choice, world: &mut World) {
        let id = envelope.id;
        self.typed.context.bind(envelope.downcast());
        let selection = self.enabled(Some(id));
        if choice.is_among(C::TABLES, selection.ids()) {
            self.note_event(&selection, world);
            self.worker(world).finalize_and_forward();
            self.open_step(&selection);
            self.take_transitions(&selection, world);
        } else if let Some(failure) = self.worker(world).refuse_choice(choice) {
            self.take_internal(failure, world);
        }
    }

    #[inline(always)]
    fn note_event(&mut self, enabled: &Selection<C>, world: &mut World) {
        if C::CODE.uses.orders {
            self.worker(world).note_event(enabled.ids());
        }
    }

    /// The shared copy of [`Self::select`].
    #[inline(never)]
    fn enabled(&mut self, event: Option<EventId>) -> Selection<C> {
        let mut selection = Selection::new();
        self.select(event, &mut selection);
        selection
    }

    /// One microstep, of any transitions.
    #[inline(never)]
    fn take_transitions(&mut self, selection: &Selection<C>, world: &mut World) {
        let step = self.plan(selection, world);
        self.carry_on(selection, step, world);
    }

    #[inline(always)]
    fn open_step(&mut self, selection: &Selection<C>) {
        if self.work.journal.is_some() {
            self.record_event(*selection);
        }
    }

    /// Closes the last step, and opens one for the current event if the chart has a variant for it.
    #[inline(never)]
    fn record_event(&mut self, selection: Selection<C>) {
        let (Some(journal), context) = (&mut self.work.journal, &mut self.typed.context) else {
            return;
        };
        journal.close_step();
        // Where a payload fits several schemas, the step shows it as the one that its transition asked for.
        if let Some(schema) = selection.first_schema()
            && let Some(event) = context.current_event()
            && let Some(retyped) = event.retyped(schema)
            && let Some(envelope) = &mut context.event
        {
            envelope.event = Some(downcast(retyped));
        }
        if let (Some(typed), Some(event)) = (context.typed_event(), context.current_event()) {
            journal.open_step(Box::new(typed.clone()), event, context.system.now);
        }
    }
}
