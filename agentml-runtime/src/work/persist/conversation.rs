//! The conversation as a whole: what its charts share.

use super::{Misfit, SavedCharts, invocations, unsaveable};
use crate::checkpoint::format::{self, Left, Notice};
use crate::checkpoint::{damaged, values};
use crate::error::Error;
use crate::protocol::{Call, Effect, EffectId, EffectKind, HostCall, Log};
use crate::value::js::Value;
use crate::work::invoke::done_event;
use crate::work::{View, Worker};

pub(in crate::work) fn save(root: View<'_>) -> Result<format::Conversation, Error> {
    let mut charts = Vec::new();
    root.save(&mut charts)?;
    let (world, system) = (root.world, root.scope.system());
    let ledger = world.ledger.as_deref();
    let host_calls = world
        .calls()
        .host_calls()
        .map(|(id, call)| save_host_call(id, call, world.calls().left(id)));
    let notices = world.effects.iter().filter_map(|effect| match &effect.kind {
        EffectKind::Log(Log { label, message }) => {
            Some((effect.id.0, Notice::Log { label: label.clone(), message: message.clone() }))
        }
        EffectKind::Unhandled(error) => Some((effect.id.0, Notice::of(error))),
        _ => None,
    });
    let mut log = Vec::new();
    root.work.save_lines(&mut log);
    // A child that has ended is not saved.
    let numbers: Vec<_> =
        charts.iter().flat_map(|chart| &chart.chats).map(|chat| chat.number).collect();
    log.retain(|line| numbers.contains(&line.chat));
    log.sort_by_key(|line| line.order);
    let account = ledger.map(|ledger| ledger.account.clone());
    Ok(format::Conversation {
        now: system.now,
        counter: world.counter,
        step_limit: world.step_limit,
        charts,
        incarnation: ledger.and_then(|ledger| ledger.incarnation.clone()),
        account: account.filter(|account| *account != Default::default()),
        host_calls: host_calls.collect::<Result<_, _>>()?,
        extensions: ledger.map(|ledger| ledger.extensions.clone()).unwrap_or_default(),
        claims: ledger.map(|ledger| ledger.claims.clone()).unwrap_or_default(),
        repeats: ledger.map(|ledger| ledger.repeats.clone()).unwrap_or_default(),
        repeat_limit: ledger.and_then(|ledger| ledger.repeat_limit),
        http_location: system.http_location(),
        notices: notices.collect(),
        orphaned_writes: ledger
            .iter()
            .flat_map(|ledger| &ledger.orphaned_writes)
            .map(|id| id.0)
            .collect(),
        precedents: ledger
            .map_or(&Default::default(), |ledger| &ledger.precedents)
            .to_save(root.work.tables),
        log,
    })
}

/// Every effect that was in flight is there to be polled again, under its old id. Its host calls passed
/// the gate when they were first made.
pub(in crate::work) fn restore(
    mut root: Worker<'_>,
    saved: format::Conversation,
) -> Result<(), Error> {
    let tables = root.work.tables;
    let mut charts =
        SavedCharts { charts: saved.charts.into_iter().map(Some).collect(), log: saved.log };
    let own = charts
        .charts
        .first_mut()
        .and_then(Option::take)
        .ok_or_else(|| damaged("it holds no chart"))?;
    if own.name != tables.name {
        return Err(Error::OtherChart { found: own.name.into(), expected: tables.name });
    }
    (root.world.counter, root.world.step_limit) = (saved.counter, saved.step_limit);
    if saved.incarnation.is_some() || saved.account.is_some() {
        root.world.ledger().incarnation = saved.incarnation;
        root.world.ledger().account = saved.account.unwrap_or_default();
    }
    root.scope.system_mut().begin(own.session.as_str().into(), saved.now);
    if let Some(location) = &saved.http_location {
        root.scope.system_mut().set_http_location(location);
    }
    root.name_conversation();
    if !saved.orphaned_writes.is_empty() {
        root.world.ledger().orphaned_writes =
            saved.orphaned_writes.into_iter().map(EffectId).collect();
    }
    let precedents = saved.precedents.restored(tables);
    if precedents != Default::default() {
        root.world.ledger().precedents = precedents;
    }
    if !saved.claims.is_empty() {
        root.world.ledger().claims = saved.claims;
    }
    if !saved.extensions.is_empty() {
        root.world.ledger().extensions = saved.extensions;
    }
    if !saved.repeats.is_empty() || saved.repeat_limit.is_some() {
        let ledger = root.world.ledger();
        (ledger.repeats, ledger.repeat_limit) = (saved.repeats, saved.repeat_limit);
    }

    let incompatible = |reason| Error::IncompatibleCheckpoint { chart: tables.name, reason };
    for mut call in saved.host_calls {
        let id = EffectId(call.effect);
        if let Some(mut left) = call.left.take() {
            // An edit may have made the result private since.
            left.shows_result &= !tables.event(done_event(tables, &left.id).1).private;
            root.world.calls_mut().set_left(id, left);
        }
        let call = root.restore_host_call(call).map_err(incompatible)?;
        root.world.calls_mut().set_host_call(id, call);
    }
    root.restore(own, &mut charts).map_err(incompatible)?;
    root.brief_children();

    let calls = root.world.calls().host_calls();
    let calls = calls.map(|(id, call)| Effect { id, kind: EffectKind::Host(call.clone()) });
    let notices = saved.notices.into_iter();
    let notices = notices.map(|(id, notice)| Effect { id: EffectId(id), kind: notice.into() });
    let effects: Vec<_> = calls.chain(notices).collect();
    root.world.effects.extend(effects);
    root.world.effects.make_contiguous().sort_by_key(|effect| effect.id);
    Ok(())
}

pub(super) fn save_host_call(
    id: EffectId,
    call: &HostCall,
    left: Option<&Left>,
) -> Result<format::HostCall, Error> {
    let args = values::write_one(&Value::from(&call.args));
    Ok(format::HostCall {
        effect: id.0,
        function: call.function.into(),
        args: args
            .map_err(|reason| unsaveable(format!("a param of `{}`", call.function))(reason))?,
        key: call.call.idempotency_key().to_owned(),
        left: left.cloned(),
    })
}

impl Worker<'_> {
    pub(super) fn restore_host_call(&self, saved: format::HostCall) -> Result<HostCall, Misfit> {
        let tables = self.work.tables;
        let mut functions = tables.functions.iter().chain(tables.elements);
        let function =
            functions.find(|function| **function == saved.function).ok_or_else(|| {
                format!(
                    "its call of `{}` is pending, and the host has no such function",
                    saved.function
                )
            })?;
        let args = values::read_one(&saved.args)?.to_json().unwrap_or_default();
        let mut call = HostCall {
            function,
            args,
            call: Call::new(saved.key).in_conversation(self.conversation_id()),
            result_schemas: &[],
            is_element: tables.elements.contains(function),
        };
        // This also reaches a call whose state has been left, which no invocation will claim.
        invocations::rename_args(tables, &mut call);
        Ok(call)
    }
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
