//! Child charts: making them, running them, and what passes between them and their parent.

use std::mem::take;
use std::time::Duration;

use super::calls::Address;
use super::invoke::{Invocation, Owner};
use super::raise::{BUDGET, EXECUTION};
use super::{Actor, Work, Worker};
use crate::chart::call_policy::Outlook;
use crate::chart::envelope::{Envelope, Parcel, Source};
use crate::chart::program::Child;
use crate::checkpoint::format::Ending;
use crate::error::Error;
use crate::value::js::{Eval, Fault, Value};

/// Charts may invoke each other in a cycle, so their nesting needs a limit.
const MAX_CHILD_DEPTH: usize = 32;

/// A child's link to the chart that invoked it.
pub(super) struct Parent {
    pub(super) session: String,
    /// The session of the root chart.
    conversation: String,
    pub(super) invoke_id: String,
    /// Where the child is in the conversation, which its rows in the table of calls name.
    address: Box<Address>,
    /// What the child has sent, and the parent has yet to collect.
    pub(super) outbox: Vec<Parcel>,
    /// Error events that the child did not take.
    pub(super) failures: Vec<Error>,
    /// Whether one of those may be of a call that has done its work.
    pub(super) is_in_doubt: bool,
    /// What policies read of the charts above it, the root first.
    pub(super) outlooks: Vec<Outlook>,
}

impl dyn Actor {
    /// The chart at `address`, counted from this one.
    pub(super) fn descendant(&mut self, address: &Address) -> Option<&mut Self> {
        match address {
            [] => Some(self),
            [serial, rest @ ..] => self.work_mut().child(*serial)?.descendant(rest),
        }
    }

    pub(super) fn set_now(&mut self, now: Duration) {
        self.system_mut().now = now;
        for child in self.work_mut().children_mut() {
            child.set_now(now);
        }
    }
}

impl Work {
    pub(super) fn address(&self) -> &Address {
        self.parent.as_ref().map_or(&[], |parent| &parent.address)
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Box<dyn Actor>> {
        self.invocations.iter().filter_map(|invocation| invocation.child.as_ref())
    }

    pub(super) fn children_mut(&mut self) -> impl Iterator<Item = &mut Box<dyn Actor>> {
        self.invocations.iter_mut().filter_map(|invocation| invocation.child.as_mut())
    }

    fn child(&mut self, serial: u64) -> Option<&mut Box<dyn Actor>> {
        self.invocations.iter_mut().find(|invocation| invocation.serial == serial)?.child.as_mut()
    }

    /// The serial number of the running child that has this invoke id or session id.
    pub(super) fn find_child(&self, id: &str, session: Option<&str>) -> Option<u64> {
        let found = self.invocations.iter().find(|invocation| {
            invocation.child.as_ref().is_some_and(|child| {
                !child.work().is_done()
                    && (invocation.id == id || Some(&*child.system().session) == session)
            })
        });
        Some(found?.serial)
    }

    /// Says whether that child is still running.
    pub(super) fn tell_child(&mut self, serial: u64, parcel: Parcel) -> bool {
        let Some(child) = self.child(serial).filter(|child| !child.work().is_done()) else {
            return false;
        };
        child.work_mut().enqueue_parcel(parcel);
        true
    }

    /// Whether the parent has collected all that this chart has for it.
    pub(super) fn has_reported(&self) -> bool {
        self.parent.as_ref().is_none_or(|link| link.outbox.is_empty() && link.failures.is_empty())
    }

    /// What a child sent before it was cancelled still counts, unless it could pass for its successor's.
    pub(super) fn is_from_replaced_child(&self, envelope: &Envelope) -> bool {
        envelope.view(self.tables).invocation().is_some_and(|(serial, id)| {
            self.invocations.iter().any(|running| running.id == id && running.serial != serial)
        })
    }
}

impl Worker<'_> {
    pub(super) fn conversation_id(&self) -> String {
        let of_root = self.work.parent.as_ref().map(|parent| &*parent.conversation);
        of_root.unwrap_or(&self.scope.system().session).to_owned()
    }

    /// Makes the child for the invocation `id`, ready to be started or restored.
    pub(super) fn new_child(
        &self,
        chart: Child,
        session: String,
        serial: u64,
        id: &str,
    ) -> Eval<Box<dyn Actor>> {
        let (system, address) = (self.scope.system(), self.work.address());
        if address.len() >= MAX_CHILD_DEPTH {
            return Err(Fault::new(format!("charts are nested more than {MAX_CHILD_DEPTH} deep")));
        }
        let mut child = self.scope.child(chart);
        child.system_mut().begin(session.into(), system.now);
        child.work_mut().parent = Some(Box::new(Parent {
            session: system.session.to_string(),
            conversation: self.conversation_id(),
            invoke_id: id.to_owned(),
            address: [address, &[serial]].concat().into(),
            outbox: Vec::new(),
            failures: Vec::new(),
            is_in_doubt: false,
            outlooks: Vec::new(),
        }));
        Ok(child)
    }

    /// Lets each child take its queued events, and collects what it has sent.
    pub(super) fn run_children(&mut self) -> Result<(), Error> {
        self.brief_children();
        let mut endings = Vec::new();
        for position in 0..self.work.invocations.len() {
            let Invocation { child: Some(child), serial, id, owner, .. } =
                &mut self.work.invocations[position]
            else {
                continue;
            };
            child.drain(self.world)?;
            let work = child.work_mut();
            let (false, Some(link)) = (work.has_reported(), &mut work.parent) else { continue };
            let (outbox, failures) = (take(&mut link.outbox), take(&mut link.failures));
            let ending = if take(&mut link.is_in_doubt) { Ending::Unknown } else { Ending::Failed };
            let (serial, id, is_states) = (*serial, id.clone(), *owner == Owner::State);
            for failure in failures {
                match is_states {
                    true => self.child_failed(serial, &id, failure),
                    false => endings.push((serial, ending(failure.to_string()))),
                }
            }
            for mut parcel in outbox {
                if parcel.source == Source::Send && parcel.name.starts_with("done.invoke") {
                    let message = format!("a child cannot send `{}`", parcel.name);
                    self.work.enqueue(self.work.error(EXECUTION, &message));
                } else if !is_states && parcel.source == Source::Platform {
                    let output = parcel.details.data.unwrap_or(Value::Null).to_json();
                    endings.push((
                        serial,
                        output.map_or_else(
                            |fault| Ending::Unknown(fault.message().into()),
                            Ending::Done,
                        ),
                    ));
                } else {
                    if parcel.source == Source::Platform {
                        self.work.cancel_alarm(serial);
                    }
                    parcel.details.invocation = Some((serial, id.clone()));
                    self.work.enqueue_parcel(parcel);
                }
            }
        }
        for (serial, ending) in endings {
            self.end_invocation(serial, ending);
        }
        Ok(())
    }

    /// Offers an error that a child did not take to this chart, else passes it on up.
    fn child_failed(&mut self, serial: u64, id: &str, error: Error) {
        let mut envelope = self.view().invocation_failure(serial, id, &error.to_string());
        // Starting the child again is no answer to the limit on repeats.
        if let Error::Unhandled { event, message } = &error
            && event == BUDGET
            && let refusals @ 1.. = self.world.refused_repeats()
        {
            if refusals > 1 {
                return self.work.report(error, self.world);
            } else if self.view().awaits(BUDGET) {
                envelope = self.work.error(BUDGET, message);
            }
        }
        if self.view().active_transitions().any(|transition| transition.names(envelope.id)) {
            self.work.enqueue(envelope);
        } else {
            self.work.report(error, self.world);
        }
    }
}
