//! The one table of a conversation's calls in flight, and handing each result to what waits for it.

use super::Worker;
use super::generate::Generation;
use super::queue::{Arrival, Queued};
use crate::chart::program::ElementCall;
use crate::checkpoint::format::Left;
use crate::protocol::{EffectId, HostCall, ModelError, Outcome};

/// The serial numbers of the invocations that lead from the root to a chart. The root's is empty.
pub(super) type Address = [u64];

/// Every model call, fetch, host function and extension element that has been asked for, in any of the
/// conversation's charts, oldest first.
#[derive(Default)]
pub(super) struct Calls(Vec<InFlight>);

/// A row is dropped once it has neither a waiter nor a host call.
struct InFlight {
    id: EffectId,
    /// There is none once the result has been taken, or the state that wanted it has been left.
    waiter: Option<Waiter>,
    /// A host call that has no result yet, which a restored conversation makes again. It can outlive its
    /// waiter, since money may be moving.
    host_call: Option<Box<HostCall>>,
    left: Option<Left>,
}

pub(super) struct Waiter {
    pub(super) chart: Box<Address>,
    pub(super) purpose: Purpose,
}

/// What a call's result is for.
pub(super) enum Purpose {
    /// A `generate`, which waits for a fetch or for the model.
    Generation(Box<Generation>),
    /// The `<invoke>`, or the element standing in a state, that has this serial number.
    Invocation(u64),
    /// An element on this line, whose block waits for it.
    Element(&'static ElementCall, u32),
    /// The chat at this position, which waits for its model.
    Chat(usize),
}

impl Purpose {
    pub(super) fn generation(&self) -> Option<&Generation> {
        match self {
            Self::Generation(generation) => Some(generation),
            Self::Invocation(_) | Self::Element(..) | Self::Chat(_) => None,
        }
    }

    pub(super) fn is_invocation(&self, serial: u64) -> bool {
        matches!(self, Self::Invocation(own) if *own == serial)
    }

    pub(super) fn is_element(&self) -> bool {
        matches!(self, Self::Element(..))
    }

    /// The URL whose text a prompt waits for.
    fn url(&self) -> Option<&'static str> {
        self.generation()?.prompt.next_url()
    }

    /// Whether `outcome` is of the kind that was asked for.
    pub(super) fn expects(&self, outcome: &Outcome) -> bool {
        let asks_model = matches!(self, Self::Generation(_) | Self::Chat(_));
        match outcome {
            Outcome::Fetch(_) => self.url().is_some(),
            Outcome::Model(_) => asks_model && self.url().is_none(),
            Outcome::Host(_) => !asks_model,
        }
    }

    /// Whether `outcome` becomes an external event, and so waits for its turn in the queue.
    fn queues(&self, outcome: &Outcome) -> bool {
        match self {
            Self::Generation(generation) => {
                generation.decision().is_some() && matches!(outcome, Outcome::Model(_))
            }
            Self::Invocation(_) | Self::Chat(_) => true,
            Self::Element(..) => false,
        }
    }
}

impl Calls {
    pub(super) const NONE: &Self = &Self(Vec::new());

    pub(super) fn set_waiter(&mut self, id: EffectId, waiter: Waiter) {
        self.row(id).waiter = Some(waiter);
    }

    pub(super) fn set_host_call(&mut self, id: EffectId, call: HostCall) {
        self.row(id).host_call = Some(Box::new(call));
    }

    pub(super) fn set_left(&mut self, id: EffectId, left: Left) {
        self.row(id).left = Some(left);
    }

    pub(super) fn left(&self, id: EffectId) -> Option<&Left> {
        self.0[self.position(id)?].left.as_ref()
    }

    #[cfg(feature = "session")]
    pub(super) fn is_awaited(&self) -> bool {
        self.0.iter().any(|row| row.waiter.is_some())
    }

    fn row(&mut self, id: EffectId) -> &mut InFlight {
        match self.position(id) {
            Some(position) => &mut self.0[position],
            None => self.0.push_mut(InFlight { id, waiter: None, host_call: None, left: None }),
        }
    }

    fn position(&self, id: EffectId) -> Option<usize> {
        self.0.iter().rposition(|row| row.id == id)
    }

    pub(super) fn waiter(&self, id: EffectId) -> Option<&Waiter> {
        self.0[self.position(id)?].waiter.as_ref()
    }

    /// The calls that one chart waits for.
    pub(super) fn of<'a>(
        &'a self,
        chart: &'a Address,
    ) -> impl Iterator<Item = (EffectId, &'a Purpose)> {
        self.0.iter().filter_map(move |row| {
            let waiter = row.waiter.as_ref().filter(|waiter| *waiter.chart == *chart)?;
            Some((row.id, &waiter.purpose))
        })
    }

    /// The oldest call that `chart` waits for with such a purpose.
    pub(super) fn find(
        &self,
        chart: &Address,
        is_wanted: impl Fn(&Purpose) -> bool,
    ) -> Option<EffectId> {
        self.of(chart).find(|(_, purpose)| is_wanted(purpose)).map(|(id, _)| id)
    }

    pub(super) fn host_calls(&self) -> impl Iterator<Item = (EffectId, &HostCall)> {
        self.0.iter().filter_map(|row| Some((row.id, row.host_call.as_deref()?)))
    }

    pub(super) fn host_call_mut(&mut self, id: EffectId) -> Option<&mut HostCall> {
        let position = self.position(id)?;
        self.0[position].host_call.as_deref_mut()
    }

    /// Stops waiting for a call, and gives what it was for.
    pub(super) fn release(&mut self, id: EffectId) -> Option<Purpose> {
        self.take_from(id, |row| Some(row.waiter.take()?.purpose))
    }

    /// Notes that a host call is not to be made again.
    pub(super) fn forget_host_call(&mut self, id: EffectId) -> Option<Box<HostCall>> {
        self.take_from(id, |row| row.host_call.take())
    }

    fn take_from<T>(&mut self, id: EffectId, take: fn(&mut InFlight) -> Option<T>) -> Option<T> {
        let position = self.position(id)?;
        let taken = take(&mut self.0[position]);
        if let InFlight { waiter: None, host_call: None, .. } = self.0[position] {
            self.0.remove(position);
        }
        taken
    }
}

impl Worker<'_> {
    /// Notes that this chart waits for the effect `id`.
    pub(super) fn wait_for(&mut self, id: EffectId, purpose: Purpose) {
        let waiter = Waiter { chart: self.work.address().into(), purpose };
        self.world.calls_mut().set_waiter(id, waiter);
    }

    /// Cancels each call that this chart waits for with such a purpose.
    pub(super) fn cancel_calls(&mut self, is_unwanted: impl Fn(&Purpose) -> bool) {
        while let Some(id) = self.world.calls().find(self.work.address(), &is_unwanted) {
            self.world.cancel(id);
        }
    }

    /// Takes the result of a call that this chart waits for, and says whether that has woken its block.
    pub(super) fn receive(&mut self, id: EffectId, mut outcome: Outcome) -> bool {
        let Some(Waiter { purpose, .. }) = self.world.calls().waiter(id) else { return false };
        if let (Outcome::Fetch(Err(error)), Some(url)) = (&outcome, purpose.url()) {
            let error = ModelError::transport(format!("could not fetch {url}: {error}"));
            outcome = Outcome::Model(Err(error));
        }
        if purpose.queues(&outcome) {
            self.work.external.push_back(Queued::Outcome(id, Box::new(outcome)));
            return false;
        }
        match (self.world.calls_mut().release(id), outcome) {
            (Some(Purpose::Generation(mut generation)), Outcome::Fetch(Ok(text))) => {
                generation.prompt.fill_next_gap(&text);
                self.issue(generation);
                false
            }
            (Some(Purpose::Generation(generation)), Outcome::Model(result)) => {
                self.take_content(generation, result)
            }
            (Some(Purpose::Element(call, line)), Outcome::Host(result)) => {
                self.finish_element(call, line, result)
            }
            _ => unreachable!("the outcome is of the kind that its purpose expects"),
        }
    }

    /// Makes an event of a result whose turn in the queue has come, if something still waits for it.
    pub(super) fn take_queued(&mut self, id: EffectId, outcome: Outcome) -> Arrival {
        match (self.world.calls_mut().release(id), outcome) {
            (Some(Purpose::Generation(generation)), Outcome::Model(result)) => {
                self.read_decision(generation, result)
            }
            (Some(Purpose::Invocation(serial)), Outcome::Host(result)) => {
                self.finish_invocation(serial, result)
            }
            (Some(Purpose::Chat(position)), Outcome::Model(result)) => {
                self.take_chat_reply(position, result)
            }
            _ => Arrival::Nothing,
        }
    }
}
