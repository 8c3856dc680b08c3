//! A chart as its parent sees it, with its types erased. The root is driven the same way.

use std::time::Duration;

use super::persist::Restoring;
use super::send::Deadline;
use super::{Context, Engine, Queued, World};
use crate::chart::Chart;
use crate::chart::envelope::{Details, Message, Source};
use crate::checkpoint::format;
use crate::error::Error;
use crate::protocol::{EffectId, Outcome};
use crate::value::js::Value;

/// Makes a child chart, ready to be started.
#[derive(Clone, Copy)]
pub struct Spawn {
    /// A function, since charts may invoke each other in a cycle.
    pub(super) name: fn() -> &'static str,
    pub(super) make: fn(Box<str>, Duration, Parent) -> Box<dyn Actor>,
}

/// How to make the chart `C` as a child.
pub const fn spawn<C: Chart>() -> Spawn {
    Spawn {
        name: || C::TABLES.name,
        make: |session, now, parent| {
            Box::new(Engine::<C> {
                parent: Some(Box::new(parent)),
                ..Engine::new(Context::new(session, now))
            })
        },
    }
}

/// A child's link to the chart that invoked it.
#[derive(Default)]
pub(crate) struct Parent {
    pub(super) session: String,
    pub(super) invoke_id: String,
    /// How many charts lie above the child.
    pub(super) depth: u32,
    pub(super) outbox: Vec<Message>,
    /// Error events that the child did not take.
    pub(super) failures: Vec<Error>,
}

pub(crate) trait Actor: Send + Sync {
    fn preset(&mut self, values: &Value) -> Result<(), Error>;
    fn start(&mut self, world: &mut World) -> Result<(), Error>;
    fn session(&self) -> &str;
    fn is_done(&self) -> bool;
    fn receive(&mut self, message: Message);
    fn drain(&mut self, world: &mut World) -> Result<(), Error>;
    fn parent(&mut self) -> Option<&mut Parent>;
    fn abandon(&mut self, world: &mut World);
    /// Hands `outcome` to the chart that awaits it, here or below, or else leaves it in place.
    fn complete(
        &mut self,
        id: EffectId,
        outcome: &mut Option<Outcome>,
        world: &mut World,
    ) -> Result<(), Error>;
    fn set_now(&mut self, now: Duration);
    fn next_deadline(&self) -> Option<Deadline>;
    fn fire(&mut self, deadline: Deadline);
    /// Whether the parent has collected all that the child has for it.
    fn has_reported(&self) -> bool;
    fn save(&self, charts: &mut Vec<format::Chart>) -> Result<(), Error>;
    fn restore(&mut self, saved: format::Chart, rest: &mut Restoring) -> Result<(), String>;
}

impl<C: Chart> Actor for Engine<C> {
    fn preset(&mut self, values: &Value) -> Result<(), Error> {
        self.preset(values)
    }

    fn start(&mut self, world: &mut World) -> Result<(), Error> {
        self.start(world)
    }

    fn session(&self) -> &str {
        &self.context.session
    }

    fn is_done(&self) -> bool {
        self.is_done()
    }

    fn receive(&mut self, message: Message) {
        self.enqueue_message(message);
    }

    fn drain(&mut self, world: &mut World) -> Result<(), Error> {
        self.drain(world)
    }

    fn parent(&mut self) -> Option<&mut Parent> {
        self.parent.as_deref_mut()
    }

    fn abandon(&mut self, world: &mut World) {
        self.abandon(world);
    }

    fn complete(
        &mut self,
        id: EffectId,
        outcome: &mut Option<Outcome>,
        world: &mut World,
    ) -> Result<(), Error> {
        if let Some(outcome) = outcome.take_if(|_| self.awaits_model_effect(id)) {
            return self.complete_model_effect(id, outcome, world);
        }
        if let Some(outcome) =
            outcome.take_if(|_| self.cursor.as_ref().is_some_and(|it| it.call == Some(id)))
        {
            let Outcome::Host(result) = outcome else { return Err(Error::WrongOutcome) };
            return self.finish_element(result, world);
        }
        if let Some(outcome) = outcome.take_if(|_| self.awaits_host_call(id)) {
            if !matches!(outcome, Outcome::Host(_)) {
                return Err(Error::WrongOutcome);
            }
            self.external.push_back(Queued::Outcome(id, Box::new(outcome)));
            return Ok(());
        }
        self.children_mut().try_for_each(|child| child.complete(id, outcome, world))
    }

    fn set_now(&mut self, now: Duration) {
        self.context.now = now;
        self.children_mut().for_each(|child| child.set_now(now));
    }

    fn next_deadline(&self) -> Option<Deadline> {
        let own = self.timers.first().map(|timer| timer.deadline);
        self.children().filter_map(|child| child.next_deadline()).chain(own).min()
    }

    fn fire(&mut self, deadline: Deadline) {
        self.fire_own(deadline);
        self.children_mut().for_each(|child| child.fire(deadline));
    }

    fn has_reported(&self) -> bool {
        self.parent.as_ref().is_none_or(|link| link.outbox.is_empty() && link.failures.is_empty())
    }

    fn save(&self, charts: &mut Vec<format::Chart>) -> Result<(), Error> {
        self.save(charts)
    }

    fn restore(&mut self, saved: format::Chart, rest: &mut Restoring) -> Result<(), String> {
        self.restore(saved, rest)
    }
}

impl<C: Chart> Engine<C> {
    pub(super) fn tell_parent(&mut self, message: Message) {
        if let Some(parent) = &mut self.parent {
            parent.outbox.push(message);
        }
    }

    pub(super) fn tell_parent_done(&mut self, data: Option<Value>) {
        if let Some(parent) = &mut self.parent {
            let name = format!("done.invoke.{}", parent.invoke_id);
            parent.outbox.push(Message {
                name,
                source: Source::Platform,
                details: Details { data, ..Details::default() },
            });
        }
    }
}
