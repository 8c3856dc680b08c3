//! What a chart is waiting on: models, host functions and children.

use super::states::{find, name};
use super::{Refusal, Restoring};
use crate::chart::Chart;
use crate::chart::program::{Content, ElementCall, Invoke, Payload, Piece, Service};
use crate::chart::set::Set;
use crate::chart::table::{EventId, StateId};
use crate::checkpoint::format;
use crate::checkpoint::values::is_shallow;
use crate::engine::generate::{ModelCall, Purpose};
use crate::engine::invoke::{Invocation, Work};
use crate::engine::prompt::Prompt;
use crate::engine::{Engine, Queued, Spawn, World};
use crate::error::Error;
use crate::protocol::{Effect, EffectId, EffectKind, HostCall, Repair};

pub(super) fn save_model_call<C: Chart>(call: &ModelCall<C>) -> format::ModelCall {
    let decision = call.decision().map(|own| {
        let position = C::TABLES.state(own.state).decisions().position(|it| std::ptr::eq(it, own));
        (name::<C>(own.state), position.unwrap_or_default())
    });
    let request = call.request.as_ref();
    let repairs = request.iter().flat_map(|request| &request.repairs).cloned();
    format::ModelCall {
        decision,
        effect: call.effect.map(|effect| effect.0),
        model: request.map_or(&call.model, |request| &request.model).clone(),
        prompt: request.map_or(&call.prompt.text, |request| &request.prompt).clone(),
        gaps: call.prompt.gaps.iter().map(|&(position, url)| (position, url.into())).collect(),
        snapshot: request.map(|request| request.snapshot.clone()),
        repairs: repairs
            .map(|Repair { reply, reason, native }| format::Repair {
                reply,
                reason,
                native: native.filter(is_shallow),
            })
            .collect(),
    }
}

fn fetched<C: Chart>(pieces: &[Piece<C>], url: &str) -> Option<&'static str> {
    pieces.iter().find_map(|piece| match *piece {
        Piece::Fetch(own) => (own == url).then_some(own),
        Piece::If { then: first, otherwise, .. } | Piece::Range { each: first, otherwise, .. } => {
            fetched(first, url).or_else(|| fetched(otherwise, url))
        }
        _ => None,
    })
}

fn params<C: Chart>(invoke: &Invoke<C>) -> impl Iterator<Item = &'static str> {
    let params = if let Payload::Params(params) = invoke.params { params } else { &[] };
    params.iter().map(|(name, _)| *name)
}

/// A param in a `namelist` is renamed with its variable.
pub(super) fn rename_args<C: Chart>(call: &mut HostCall) {
    let Some(args) = call.args.as_object_mut() else { return };
    let invokes = C::TABLES.states.iter().flat_map(|state| state.invokes);
    for param in invokes
        .filter(|it| matches!(it.service, Service::Host(own) if own == call.function))
        .flat_map(params)
    {
        let renamed =
            C::TABLES.variables.iter().find(|it| it.name == param && !args.contains_key(param));
        if let Some(value) =
            renamed.and_then(|it| it.was.iter().find_map(|old| args.get(*old)).cloned())
        {
            args.insert(param.to_owned(), value);
        }
    }
}

fn spawn_of<C: Chart>(invoke: &Invoke<C>, chart: &str) -> Option<Spawn> {
    match invoke.service {
        Service::Host(_) | Service::Extension(_) => None,
        Service::Chart(spawn) => Some(spawn).filter(|spawn| (spawn.name)() == chart),
        Service::Chosen(_, known) => {
            known.iter().map(|(_, spawn)| *spawn).find(|spawn| (spawn.name)() == chart)
        }
    }
}

fn result_of<C: Chart>(id: &str) -> (String, EventId) {
    let name = format!("done.invoke.{id}");
    let event = C::TABLES.resolve(&name);
    (name, event)
}

impl<C: Chart> Engine<C> {
    /// `content` is the `generate` that the suspended block waits in.
    pub(super) fn restore_model_call(
        &mut self,
        saved: format::ModelCall,
        content: Option<(&'static Content<C>, u32)>,
        world: &mut World,
    ) -> Result<(), Refusal> {
        let purpose = match &saved.decision {
            Some((state, position)) => {
                let node = C::TABLES.state(find::<C>(state)?);
                let decision = node.decisions().nth(*position).or_else(|| node.decisions().next());
                Purpose::Decision(decision.ok_or_else(|| {
                    format!("it awaits a decision, which `{state}` no longer makes")
                })?)
            }
            None => content
                .map(|(content, line)| Purpose::Content(content, line))
                .ok_or("no block waits for its content")?,
        };
        let prompt = Prompt { text: saved.prompt, ..Prompt::default() };
        let mut call = ModelCall {
            purpose,
            model: saved.model,
            prompt,
            request: None,
            effect: saved.effect.map(EffectId),
        };
        for (position, url) in saved.gaps {
            let own = fetched(call.generate().prompt, &url)
                .filter(|_| call.prompt.text.is_char_boundary(position));
            call.prompt.gaps.push_back((
                position,
                own.ok_or_else(|| format!("it awaits {url}, which its prompt no longer fetches"))?,
            ));
        }
        if let Some(snapshot) = saved.snapshot {
            let mut request = self.request(&mut call, snapshot);
            request.repairs.extend(
                saved.repairs.into_iter().map(|format::Repair { reply, reason, native }| Repair {
                    reply,
                    reason,
                    native,
                }),
            );
            call.request = Some(request);
        }
        let is_answered =
            |id| self.external.iter().any(|it| matches!(it, Queued::Outcome(own, _) if *own == id));
        if let Some(id) = call.effect.filter(|&id| !is_answered(id)) {
            let request =
                || call.request.clone().map(|request| EffectKind::Model(Box::new(request)));
            let kind = call.prompt.next_url().map(EffectKind::Fetch).or_else(request);
            world.effects.extend(kind.map(|kind| Effect { id, kind }));
        }
        self.calls.push(call);
        Ok(())
    }

    pub(super) fn save_invocations(
        &self,
        charts: &mut Vec<format::Chart>,
    ) -> Result<Vec<format::Invocation>, Error> {
        let save = |Invocation { invoke, state, serial, id, work }: &Invocation<C>| {
            let (position, taker) = (charts.len(), self.taker(result_of::<C>(id).1));
            let work = match work {
                Work::Host(effect) => format::Work::Host(effect.0),
                Work::Chart(child) if child.is_done() && child.has_reported() => {
                    format::Work::Answered
                }
                Work::Chart(child) => child.save(charts).map(|()| format::Work::Chart(position))?,
                Work::Answered => format::Work::Answered,
            };
            let params = params(invoke)
                .filter(|_| matches!(work, format::Work::Host(_)))
                .map(Into::into)
                .collect();
            let (state, is_anonymous) = (name::<C>(*state), invoke.id.is_none());
            Ok(format::Invocation {
                state,
                serial: *serial,
                id: id.clone(),
                params,
                is_anonymous,
                work,
                taker,
            })
        };
        self.invocations.iter().map(save).collect()
    }

    pub(super) fn restore_invocation(
        &mut self,
        saved: format::Invocation,
        rest: &mut Restoring,
    ) -> Result<(), Refusal> {
        let state = find::<C>(&saved.state)?;
        let gone = || {
            format!(
                "its invocation `{}` is running, and `{}` no longer has it",
                saved.id, saved.state
            )
        };
        let (invoke, work) = match saved.work {
            format::Work::Answered => match self.find_invoke(state, &saved, |_| true) {
                Some(invoke) => (invoke, Work::Answered),
                None => return Ok(()),
            },
            format::Work::Host(effect) => {
                let calls = &mut rest.world.ledger().host_calls;
                // There is none if its result is in the queue.
                let call = calls.iter_mut().find(|(id, _)| id.0 == effect).map(|(_, call)| call);
                let is_its = |it: &Invoke<C>| matches!(it.service, Service::Host(own) | Service::Extension(&ElementCall { function: own, .. }) if call.as_ref().is_none_or(|it| it.function == own));
                let invoke = self.find_invoke(state, &saved, is_its).ok_or_else(gone)?;
                if let Some(call) = call {
                    rename_args::<C>(call);
                    // A param whose value was `undefined` is not among the args.
                    if let Some(param) = params(invoke).find(|param| {
                        call.args.get(param).is_none() && !saved.params.iter().any(|it| it == param)
                    }) {
                        return Err(format!(
                            "its pending call of `{}` has no param `{param}`",
                            call.function
                        ));
                    }
                }
                (invoke, Work::Host(EffectId(effect)))
            }
            format::Work::Chart(position) => {
                let chart = rest
                    .charts
                    .get_mut(position)
                    .and_then(Option::take)
                    .ok_or("a child is missing from it")?;
                let invoke = self
                    .find_invoke(state, &saved, |it| spawn_of(it, &chart.name).is_some())
                    .ok_or_else(gone)?;
                let spawn = spawn_of(invoke, &chart.name).ok_or_else(gone)?;
                let mut child = self
                    .new_child(spawn, chart.session.clone(), &saved.id)
                    .map_err(|it| it.message().to_owned())?;
                child
                    .restore(chart, rest)
                    .map_err(|reason| format!("in its child `{}`, {reason}", (spawn.name)()))?;
                (invoke, Work::Chart(child))
            }
        };
        if !matches!(work, Work::Answered) {
            let (name, event) = result_of::<C>(&saved.id);
            self.check_taker(&name, event, saved.taker)?;
        }
        self.invocations.push(Invocation {
            invoke,
            state,
            serial: saved.serial,
            id: saved.id,
            work,
        });
        Ok(())
    }

    /// Invocations with no id are matched in order, among those that `fit`.
    fn find_invoke(
        &self,
        state: StateId,
        saved: &format::Invocation,
        fits: impl Fn(&Invoke<C>) -> bool,
    ) -> Option<&'static Invoke<C>> {
        let id = (!saved.is_anonymous).then_some(&*saved.id);
        let is_taken = |invoke| self.invocations.iter().any(|it| std::ptr::eq(it.invoke, invoke));
        let mut invokes =
            C::TABLES.state(state).invokes.iter().filter(|_| self.context.active.contains(state));
        invokes.find(|&invoke| invoke.id == id && !is_taken(invoke) && fits(invoke))
    }
}
