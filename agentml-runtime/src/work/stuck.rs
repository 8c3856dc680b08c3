//! Telling that nothing will move a stored conversation, and the two ways to move it all the same.

use std::time::SystemTime;

use super::calls::Purpose;
use super::send::Delivery;
use super::setbacks::{FailedCall, Setback};
use super::{Actor, Conversation, Incident, View, Work, Worker};
use crate::chart::chat::Chat;
use crate::chart::envelope::{MODEL_ROLE, is_error};
use crate::chart::table::{Descriptor, EventPurpose, ROOT, StateId};
use crate::error::Error;
use crate::protocol::EffectId;

impl Setback {
    fn is_untaken(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.is_untaken)
    }
}

impl Conversation {
    /// Whether a chart waits for the result of a call.
    pub(crate) fn awaits_call(&self) -> bool {
        self.world.calls().is_awaited() || self.is_pausing()
    }

    /// Whether a call is between two of its attempts.
    pub(crate) fn is_pausing(&self) -> bool {
        self.root.work().is_pausing(self.world.calls())
    }

    /// Whether it has an error that no transition took, and that a corrected chart would be offered.
    pub(crate) fn has_untaken_error(&self) -> bool {
        self.setbacks().iter().any(Setback::is_untaken)
    }

    fn setbacks(&self) -> &[Setback] {
        self.world.ledger.as_ref().map_or(&[], |ledger| &ledger.setbacks)
    }

    /// The charts from the root down to that of `setback`, unless that has ended.
    fn path_to(&self, setback: &Setback) -> Option<Vec<&(dyn Actor + 'static)>> {
        let mut path = vec![&self.root];
        for serial in &setback.chart {
            path.push(path[path.len() - 1].work().invocation(*serial)?.child.as_deref()?);
        }
        path.iter().all(|chart| !chart.work().is_done()).then_some(path)
    }

    /// Why nothing will move the conversation, or one of its regions, if that is so.
    pub(crate) fn why_stuck(&self) -> Option<String> {
        if self.root.work().is_done() || self.awaits_call() {
            return None;
        }
        let is_idle = self.is_idle();
        let is_for_good = |setback: &&Setback| {
            let has_timer = |path: Vec<&(dyn Actor + 'static)>| {
                let invoking = path.iter().zip(&setback.chart).map(|(parent, serial)| {
                    parent.work().invocation(*serial).map_or(ROOT, |own| own.state)
                });
                let mut states = path.iter().zip(invoking.chain([setback.state]));
                states.any(|(chart, state)| chart.view(&self.world).has_timer_out_of(state))
            };
            setback.is_untaken() && (is_idle || !self.path_to(setback).is_some_and(has_timer))
        };
        if let Some(error) =
            self.setbacks().iter().find(is_for_good).and_then(|it| it.error.clone())
        {
            return Some(
                Error::Unhandled { event: error.event, message: error.message }.to_string(),
            );
        }
        is_idle.then(|| {
            let states = self.root.view(&self.world).active_ids().join("`, `");
            let error = self.setbacks().iter().rev().find_map(|setback| setback.error.as_ref());
            let after = error.map(|error| format!(", after `{}`: {}", error.event, error.message));
            format!("nothing can move it on from `{states}`{}", after.unwrap_or_default())
        })
    }

    /// Whether it waits for no call, no timer and no event from outside.
    fn is_idle(&self) -> bool {
        !self.awaits_call()
            && self.root.work().next_deadline().is_none()
            && !self.root.view(&self.world).hears_the_host()
    }

    /// Ends a turn: drops the setbacks that no longer matter, and notes which chart has left the others untaken.
    pub(crate) fn review_setbacks(&mut self) {
        if self.setbacks().is_empty() {
            return;
        }
        let is_idle = self.is_idle();
        let mut setbacks = std::mem::take(&mut self.world.ledger().setbacks);
        setbacks.retain_mut(|setback| {
            let Some(path) = self.path_to(setback) else { return false };
            // A state whose own substates move on has not been stopped by the failure.
            let inside = path[path.len() - 1].view(&self.world).substates(setback.state);
            if *setback.substates.get_or_insert(inside) != inside {
                return false;
            }
            let takers = error_takers(&path);
            if let Some(error) =
                setback.error.as_mut().filter(|error| !error.takers.contains(&takers))
            {
                error.takers.push(takers);
            }
            setback.state != ROOT || is_idle
        });
        self.world.ledger().setbacks = setbacks;
    }

    /// Offers each untaken error again, if the transitions that could take it have been edited since. Says
    /// whether there was one.
    pub(crate) fn offer_errors_again(&mut self) -> Result<bool, Error> {
        let mut offers = Vec::new();
        for (position, setback) in self.setbacks().iter().enumerate() {
            if let (Some(error), Some(path)) = (&setback.error, self.path_to(setback))
                && error.is_untaken
                && !error.takers.contains(&error_takers(&path))
            {
                let work = path[path.len() - 1].work();
                let mut envelope = work.error(&error.event, &error.message);
                let running = setback.invocation.and_then(|serial| work.invocation(serial));
                envelope.details_mut().invocation = running.map(|own| (own.serial, own.id.clone()));
                offers.push((position, envelope));
            }
        }
        if offers.is_empty() {
            return Ok(false);
        }
        for (position, envelope) in offers {
            let setback = &mut self.world.ledger().setbacks[position];
            setback.error.iter_mut().for_each(|error| error.is_untaken = false);
            if let Some(chart) = self.root.descendant(&setback.chart) {
                chart.work_mut().enqueue(envelope);
            }
        }
        self.root.drain(&mut self.world).map(|()| true)
    }

    /// Lets the call `id` be made again, whose result could not be kept. Its chart has stood still since, so the
    /// timers get back what was left of them, or the call's own time-out would deny its work.
    pub(crate) fn retry_oversized(
        &mut self,
        id: EffectId,
        present: SystemTime,
    ) -> Result<(), Error> {
        let Self { world, root } = self;
        let stood_still = present.duration_since(SystemTime::UNIX_EPOCH + root.system().now);
        root.work_mut().postpone_timers(stood_still.unwrap_or_default());
        let call = world.calls_mut().host_call_mut(id).cloned();
        let (Some(call), Some(waiter)) = (call, world.calls().waiter(id)) else {
            return Ok(());
        };
        let Some(chart) = root.descendant(&waiter.chart) else { return Ok(()) };
        let state = match waiter.purpose {
            Purpose::Element(call, _) => Some(call.state),
            _ => chart
                .work()
                .invocations
                .iter()
                .find(|own| waiter.purpose.is_invocation(own.serial))
                .map(|own| own.state),
        };
        let mut worker = chart.worker(world);
        let admitted = worker.admit_again(&call, state.unwrap_or(ROOT));
        admitted.map_err(|failure| Error::NotRetried { reason: failure.message })?;
        worker.note(Incident::Retried { name: call.function.into() });
        Ok(())
    }

    /// Makes each failed call of a stuck conversation again. After an error, the conversation must be thrown away.
    pub(crate) fn retry(&mut self) -> Result<(), Error> {
        let refusal = |reason: &str| Error::NotRetried { reason: reason.into() };
        self.why_stuck().ok_or_else(|| refusal("the conversation is not stuck"))?;
        let is_idle = self.is_idle();
        let Self { world, root } = self;
        let is_wanted = |kept: &mut Setback| kept.call.is_some() && (is_idle || kept.is_untaken());
        let failed: Vec<_> = world.ledger().setbacks.extract_if(.., is_wanted).collect();
        let has_woken = is_idle && root.work_mut().wake_stalled_chats();
        if failed.is_empty() && !has_woken {
            return Err(refusal(
                "no `<invoke>`, decision or chat has failed in a state that is still active, and a block cannot be run again",
            ));
        }
        world.take_input();
        for setback in failed {
            if let Some(chart) = root.descendant(&setback.chart) {
                chart.worker(world).call_again(setback).map_err(|reason| refusal(&reason))?;
            }
        }
        if has_woken {
            world.ledger().setbacks.retain(|kept| kept.call.is_some());
            root.worker(world).note(Incident::Retried { name: MODEL_ROLE.into() });
            root.drain(world)?;
        }
        Ok(())
    }
}

impl Work {
    /// Has each chat whose model has failed ask it again, here and in the children. It says whether there was one.
    fn wake_stalled_chats(&mut self) -> bool {
        let mut has_woken = false;
        for run in self.chats.runs.iter_mut().filter(|run| run.progress.is_stalled) {
            (run.progress.is_stalled, run.progress.model_calls, has_woken) = (false, 0, true);
        }
        self.children_mut()
            .fold(has_woken, |any, child| child.work_mut().wake_stalled_chats() | any)
    }
}

/// A checksum of the transitions that can take an error in these charts.
fn error_takers(charts: &[&(dyn Actor + 'static)]) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    for Work { tables, .. } in charts.iter().map(|chart| chart.work()) {
        for transition in tables.transitions() {
            let errors = transition.events().filter(|name| *name == "*" || is_error(name));
            for name in errors {
                let (source, cond) = (tables.state(transition.source).id, transition.cond);
                checksum.update(format!("{source} {name} {cond:?}\n").as_bytes());
            }
        }
    }
    checksum.finalize()
}

impl View<'_> {
    /// A checksum of the active states inside `state`.
    fn substates(self, state: StateId) -> u32 {
        let tables = self.work.tables;
        let inside = self
            .scope
            .active()
            .into_iter()
            .filter(|&own| own != state && tables.contains(state, own));
        crc32fast::hash(
            inside.map(|own| tables.state(own).id).collect::<Vec<_>>().join(" ").as_bytes(),
        )
    }

    /// Whether a timer is set on whose event a transition leaves `state`.
    fn has_timer_out_of(self, state: StateId) -> bool {
        let tables = self.work.tables;
        let mut leaving = (0..).zip(tables.transitions()).filter(|(id, transition)| {
            let targets = || tables.code.targets(*id);
            self.scope.is_active(transition.source)
                && match tables.contains(transition.source, state) {
                    true => !targets().is_empty(),
                    false => {
                        tables.contains(state, transition.source)
                            && targets().iter().any(|&target| !tables.contains(state, target))
                    }
                }
        });
        leaving.any(|(_, transition)| {
            self.work.timers.iter().any(
                |timer| matches!(&timer.delivery, Delivery::Own(event) if transition.matches(event.id)),
            )
        })
    }

    /// Whether an active state, here or in a child that events are forwarded to, waits for one from outside.
    fn hears_the_host(self) -> bool {
        let tables = self.work.tables;
        // With no roles, the host may be meant to send what the chart sends too, unless a failure explains the wait.
        let own_are_outside = tables.events.iter().all(|event| event.role.is_none())
            && self.world.ledger.as_ref().is_none_or(|ledger| ledger.setbacks.is_empty());
        let is_offered = |event| {
            let decisions = tables.states.iter().flat_map(|state| state.decisions());
            let mut candidates = decisions.flat_map(|decision| decision.candidates);
            candidates
                .any(|candidate| candidate.event == event && self.scope.is_active(candidate.source))
        };
        let is_outside =
            |Descriptor { text, first, .. }: &Descriptor| match tables.event(*first).role {
                Some(role) => role != MODEL_ROLE,
                None => {
                    tables.event(*first).purpose != EventPurpose::Reserved
                        && !matches!(text.split('.').next(), Some("done" | "error"))
                        && (own_are_outside || !tables.is_own_event(tables.event(*first).name))
                        && !is_offered(*first)
                }
            };
        let forwarded_to = self.work.invocations.iter().filter(|own| own.invoke.autoforward);
        let mut children = forwarded_to.filter_map(|own| own.child.as_ref());
        let has_person = |chat: &Chat| chat.person.is_some() && self.scope.is_active(chat.state);
        self.active_transitions().flat_map(|transition| transition.descriptors).any(is_outside)
            || tables.chats.iter().any(has_person)
            || !self.work.approvals().is_empty()
            || children
                .any(|child| !child.work().is_done() && child.view(self.world).hears_the_host())
    }
}

impl Worker<'_> {
    fn call_again(&mut self, setback: Setback) -> Result<(), String> {
        let name = match (setback.call, setback.invocation) {
            (Some(FailedCall::Host(call)), Some(serial)) => {
                let function = call.function;
                let again = self.call_host_again(*call, setback.state, Purpose::Invocation(serial));
                again.map_err(|failure| failure.message)?;
                self.start_timeout(serial);
                function
            }
            (Some(FailedCall::Decision(generation)), _) => {
                self.admit_model_call().map_err(|failure| failure.message)?;
                self.issue(generation);
                MODEL_ROLE
            }
            _ => return Ok(()),
        };
        self.note(Incident::Retried { name: name.into() });
        Ok(())
    }
}
