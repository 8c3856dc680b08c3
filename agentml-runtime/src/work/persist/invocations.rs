//! The invocations of active states: host functions, elements and children.

use super::conversation::save_host_call;
use super::{Misfit, SavedCharts};
use crate::chart::chat::Tool;
use crate::chart::program::{Child, Invoke, Service};
use crate::chart::table::{StateId, Tables};
use crate::checkpoint::format;
use crate::error::Error;
use crate::protocol::{EffectId, HostCall};
use crate::work::attempts::Attempts;
use crate::work::batch::Batch;
use crate::work::calls::Purpose;
use crate::work::invoke::{Invocation, Owner, done_event};
use crate::work::{View, Worker};

fn params(invoke: &Invoke) -> impl Iterator<Item = &'static str> {
    invoke.params.params().iter().map(|(name, _)| *name)
}

/// The host function or the element that `invoke` calls.
fn function_of(invoke: &Invoke) -> Option<&'static str> {
    match invoke.service {
        Service::Host(function) => Some(function),
        Service::Extension(call) => Some(call.function),
        Service::Chart(_) | Service::Chosen(..) => None,
    }
}

/// The chart of this name, if `invoke` can start it.
fn child_of(invoke: &Invoke, name: &str) -> Option<Child> {
    match invoke.service {
        Service::Host(_) | Service::Extension(_) => None,
        Service::Chart(child) => Some(child).filter(|child| child.name == name),
        Service::Chosen(_, known) => {
            known.iter().map(|(_, child)| *child).find(|child| child.name == name)
        }
    }
}

/// A param in a `namelist` is renamed with its variable.
pub(super) fn rename_args(tables: &Tables, call: &mut HostCall) {
    let Some(args) = call.args.as_object_mut() else { return };
    let invokes = tables.states.iter().flat_map(|state| state.invokes);
    let invokes = invokes
        .filter(|invoke| matches!(invoke.service, Service::Host(own) if own == call.function));
    for param in invokes.flat_map(params) {
        if !args.contains_key(param)
            && let Some(variable) = tables.variables.iter().find(|variable| variable.name == param)
            && let Some(value) = variable.was.iter().find_map(|old| args.get(*old)).cloned()
        {
            args.insert(param.to_owned(), value);
        }
    }
}

impl View<'_> {
    /// Appends each running child to `charts`.
    pub(super) fn save_invocations(
        self,
        charts: &mut Vec<format::Chart>,
    ) -> Result<Vec<format::Invocation>, Error> {
        let tables = self.work.tables;
        let save = |Invocation { invoke, state, serial, id, owner, child, attempts, batch }: &Invocation| {
            let call = self
                .world
                .calls()
                .find(self.work.address(), |purpose| purpose.is_invocation(*serial));
            let work = match (call, child) {
                (Some(effect), _) => format::Work::Host(effect.0),
                (None, Some(child)) if !(child.work().is_done() && child.work().has_reported()) => {
                    let position = charts.len();
                    child.view(self.world).save(charts)?;
                    for timer in &mut charts[position].timers {
                        if timer.to == format::Recipient::Parent {
                            timer.event.taker = self.taker(tables.resolve(&timer.event.name));
                        }
                    }
                    format::Work::Chart(position)
                }
                (None, _) => format::Work::Answered,
            };
            let attempts = attempts.as_deref().map(|Attempts { call, made, has_timed_out }| {
                let call = save_host_call(EffectId(0), call, None)?;
                Ok::<_, Error>(format::Attempts { call, made: *made, has_timed_out: *has_timed_out })
            });
            let tool = (*owner == Owner::Tool).then(|| tables.tool_of(invoke)).flatten();
            Ok(format::Invocation {
                item_of: if let Owner::Batch(serial) = owner { Some(*serial) } else { None },
                tool: tool.map(|(tool, name, _)| (tool.name.into(), name.map(Into::into))),
                attempts: attempts.transpose()?,
                items: batch.as_ref().map(|batch| batch.items.clone()),
                state: tables.state_name(*state),
                serial: *serial,
                id: id.clone(),
                params: params(invoke).filter(|_| call.is_some()).map(Into::into).collect(),
                is_anonymous: invoke.id.is_none(),
                work,
                taker: self.taker(done_event(tables, id).1),
            })
        };
        self.work.invocations.iter().map(save).collect()
    }

    /// The `<invoke>` that a saved invocation is of. Those with no id are matched in order, among those that `fit`.
    fn find_invoke(
        self,
        state: StateId,
        saved: &format::Invocation,
        fits: impl Fn(&Invoke) -> bool,
    ) -> Result<&'static Invoke, Misfit> {
        let gone = || {
            format!(
                "its invocation `{}` is running, and `{}` no longer has it",
                saved.id, saved.state
            )
        };
        if let Some(batch) = saved.item_of {
            return self
                .work
                .invocation(batch)
                .map(|own| own.invoke)
                .filter(|own| fits(own))
                .ok_or_else(gone);
        }
        if let Some((name, let_name)) = &saved.tool {
            let tools = self.work.tables.chats.iter().flat_map(|chat| chat.tools);
            let callees = tools
                .filter(|tool| tool.name == name && tool.state == state)
                .flat_map(Tool::callees);
            let mut invokes =
                callees.filter(|(own, _)| *own == let_name.as_deref()).map(|(_, own)| &own.invoke);
            return invokes.find(|own| fits(own)).ok_or_else(gone);
        }
        let is_answered = saved.work == format::Work::Answered && saved.items.is_none();
        let fits = |invoke: &Invoke| {
            fits(invoke) && (is_answered || invoke.each.is_some() == saved.items.is_some())
        };
        let id = (!saved.is_anonymous).then_some(&*saved.id);
        let is_taken = |invoke| {
            self.work.invocations.iter().any(|restored| std::ptr::eq(restored.invoke, invoke))
        };
        let mut invokes =
            self.work.tables.state(state).invokes.iter().filter(|_| self.scope.is_active(state));
        invokes
            .find(|&invoke| invoke.id == id && !is_taken(invoke) && fits(invoke))
            .ok_or_else(gone)
    }
}

impl Worker<'_> {
    pub(super) fn restore_invocation(
        &mut self,
        saved: format::Invocation,
        others: &mut SavedCharts,
    ) -> Result<(), Misfit> {
        let state = self.work.tables.find_state(&saved.state)?;
        // It has no call or child of its own while its items run, or between two attempts.
        let is_running = saved.work != format::Work::Answered
            || saved.items.is_some()
            || self.work.has_alarm(saved.serial);
        let (invoke, child) = match saved.work {
            format::Work::Answered => match self.view().find_invoke(state, &saved, |_| true) {
                Ok(invoke) => (invoke, None),
                // Nothing more will come of it, so the chart may drop it.
                Err(_) if !is_running => return Ok(()),
                Err(misfit) => return Err(misfit),
            },
            format::Work::Host(effect) => {
                (self.claim_host_call(EffectId(effect), state, &saved)?, None)
            }
            format::Work::Chart(position) => {
                let chart = others.charts.get_mut(position).and_then(Option::take);
                let chart = chart.ok_or("a child is missing from it")?;
                for format::Timer { to, event, .. } in &chart.timers {
                    if *to == format::Recipient::Parent {
                        let id = self.work.tables.resolve(&event.name);
                        self.view().check_taker(&event.name, id, event.taker)?;
                    }
                }
                let starts_it = |invoke: &Invoke| child_of(invoke, &chart.name).is_some();
                let invoke = self.view().find_invoke(state, &saved, starts_it)?;
                let kind = child_of(invoke, &chart.name)
                    .expect("this `<invoke>` was chosen for starting that chart");
                let child = self.new_child(kind, chart.session.clone(), saved.serial, &saved.id);
                let mut child = child.map_err(|fault| fault.message().to_owned())?;
                let restored = child.worker(self.world).restore(chart, others);
                restored.map_err(|reason| format!("in its child `{}`, {reason}", kind.name))?;
                (invoke, Some(child))
            }
        };
        let owner = match (saved.item_of, &saved.tool) {
            (Some(batch), _) => Owner::Batch(batch),
            (None, Some(_)) => Owner::Tool,
            (None, None) => Owner::State,
        };
        if is_running && owner == Owner::State {
            let (name, event) = done_event(self.work.tables, &saved.id);
            self.view().check_taker(&name, event, saved.taker)?;
        }
        let format::Invocation { serial, id, attempts, items, .. } = saved;
        let attempts = attempts.map(|format::Attempts { call, made, has_timed_out }| {
            self.restore_host_call(call)
                .map(|call| Box::new(Attempts { call, made: made.max(1), has_timed_out }))
        });
        let (attempts, batch) = (attempts.transpose()?, items.map(|items| Batch::of(items).into()));
        self.work.invocations.push(Invocation {
            invoke,
            state,
            serial,
            id,
            owner,
            child,
            attempts,
            batch,
        });
        Ok(())
    }

    /// Has the saved invocation wait for the host call `id` again, and gives its `<invoke>`.
    fn claim_host_call(
        &mut self,
        id: EffectId,
        state: StateId,
        saved: &format::Invocation,
    ) -> Result<&'static Invoke, Misfit> {
        // There is no call if its result is in the queue.
        let called = self.world.calls_mut().host_call_mut(id).map(|call| call.function);
        let invoke = self.view().find_invoke(state, saved, |invoke| {
            function_of(invoke).is_some_and(|own| called.is_none_or(|called| called == own))
        })?;
        if let Some(call) = self.world.calls_mut().host_call_mut(id) {
            rename_args(self.work.tables, call);
            // A param whose value was `undefined` is not among the args.
            let tables = self.work.tables;
            let renamed = |old| tables.find_variable(old).map(|id| tables.variable(id).name);
            let is_new = |param: &&str| {
                call.args.get(param).is_none()
                    && !saved.params.iter().any(|old| old == param || renamed(old) == Some(param))
            };
            if let Some(param) = params(invoke).find(is_new) {
                return Err(format!(
                    "its pending call of `{}` has no param `{param}`",
                    call.function
                ));
            }
        }
        self.wait_for(id, Purpose::Invocation(saved.serial));
        Ok(invoke)
    }
}
