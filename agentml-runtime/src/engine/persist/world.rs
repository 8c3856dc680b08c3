//! The conversation as a whole: what its charts share.

use super::{Refusal, Restoring, calls, unsaveable};
use crate::chart::Chart;
use crate::checkpoint::format::{self, Conversation, Notice};
use crate::checkpoint::{damaged, values};
use crate::engine::{Context, Engine, World};
use crate::error::Error;
use crate::protocol::{Call, Effect, EffectId, EffectKind, HostCall, Log};
use crate::value::js::Value;

pub(crate) fn save<C: Chart>(engine: &Engine<C>, world: &World) -> Result<Conversation, Error> {
    let mut charts = Vec::new();
    engine.save(&mut charts)?;
    let ledger = world.ledger.as_deref();
    let host_calls = ledger.iter().flat_map(|ledger| &ledger.host_calls).map(|(effect, call)| {
        let args = values::write_one(&Value::from(&call.args));
        Ok(format::HostCall {
            effect: effect.0,
            function: call.function.into(),
            args: args
                .map_err(|reason| unsaveable(format!("a param of `{}`", call.function))(reason))?,
            key: call.call.idempotency_key().to_owned(),
        })
    });
    let notices = world.effects.iter().filter_map(|effect| match &effect.kind {
        EffectKind::Log(Log { label, message }) => {
            Some((effect.id.0, Notice::Log { label: label.clone(), message: message.clone() }))
        }
        EffectKind::Unhandled(error) => Some((effect.id.0, Notice::of(error))),
        _ => None,
    });
    Ok(Conversation {
        now: engine.context.now,
        counter: world.counter,
        step_limit: world.step_limit,
        charts,
        incarnation: ledger.and_then(|ledger| ledger.incarnation.clone()),
        account: ledger.map(|ledger| ledger.account.clone()).filter(|it| *it != Default::default()),
        host_calls: host_calls.collect::<Result<_, Error>>()?,
        extensions: ledger.map(|ledger| ledger.extensions.clone()).unwrap_or_default(),
        http_location: engine.context.http_location(),
        notices: notices.collect(),
    })
}

/// Every effect that was in flight is there to be polled again, under its old id.
pub(crate) fn restore<C: Chart>(
    saved: Conversation,
    record_steps: bool,
) -> Result<(Engine<C>, World), Error> {
    let mut charts: Vec<_> = saved.charts.into_iter().map(Some).collect();
    let root =
        charts.first_mut().and_then(Option::take).ok_or_else(|| damaged("it holds no chart"))?;
    if root.name != C::TABLES.name {
        return Err(Error::OtherChart { found: root.name.into(), expected: C::TABLES.name });
    }
    let mut world = World { counter: saved.counter, ..World::new(saved.step_limit) };
    if saved.incarnation.is_some() || saved.account.is_some() {
        world.ledger().incarnation = saved.incarnation;
        world.ledger().account = saved.account.unwrap_or_default();
    }
    let mut engine = Engine::new(Context::new(root.session.as_str().into(), saved.now));
    saved.http_location.iter().for_each(|location| engine.context.set_http_location(location));
    engine.name_conversation(&mut world);
    if !saved.extensions.is_empty() {
        world.ledger().extensions = saved.extensions;
    }
    if record_steps {
        engine.keep_journal();
    }

    let incompatible = |reason| Error::IncompatibleCheckpoint { chart: C::TABLES.name, reason };
    for call in saved.host_calls {
        let call = (EffectId(call.effect), restore_host_call::<C>(call).map_err(incompatible)?);
        world.ledger().host_calls.push(call);
    }
    let mut restoring = Restoring { world, charts };
    engine.restore(root, &mut restoring).map_err(incompatible)?;

    let Restoring { mut world, .. } = restoring;
    let calls = world.ledger.iter().flat_map(|ledger| &ledger.host_calls);
    world
        .effects
        .extend(calls.map(|(id, call)| Effect { id: *id, kind: EffectKind::Host(call.clone()) }));
    world.effects.extend(
        saved
            .notices
            .into_iter()
            .map(|(id, notice)| Effect { id: EffectId(id), kind: notice.into() }),
    );
    world.effects.make_contiguous().sort_by_key(|effect| effect.id);
    Ok((engine, world))
}

fn restore_host_call<C: Chart>(saved: format::HostCall) -> Result<HostCall, Refusal> {
    let function = C::TABLES
        .functions
        .iter()
        .chain(C::TABLES.elements)
        .find(|function| **function == saved.function);
    let function = function.ok_or_else(|| {
        format!("its call of `{}` is pending, and the host has no such function", saved.function)
    })?;
    let args = values::read_one(&saved.args)?.to_json().unwrap_or_default();
    let mut call = HostCall {
        function,
        args,
        call: Call::new(saved.key),
        result_schemas: &[],
        is_element: C::TABLES.elements.contains(function),
    };
    // This also reaches a call whose state has been left, which no invocation will claim.
    calls::rename_args::<C>(&mut call);
    Ok(call)
}

impl Notice {
    pub(super) fn of(error: &Error) -> Self {
        match error.clone() {
            Error::Unhandled { event, message } => Self::Unhandled { event, message },
            other => {
                Self::Unhandled { event: "error.execution".into(), message: other.to_string() }
            }
        }
    }
}

impl From<Notice> for EffectKind {
    fn from(notice: Notice) -> Self {
        match notice {
            Notice::Log { label, message } => Self::Log(Log { label, message }),
            Notice::Unhandled { event, message } => {
                Self::Unhandled(Error::Unhandled { event, message })
            }
        }
    }
}
