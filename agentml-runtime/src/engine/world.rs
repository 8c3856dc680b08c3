//! What a conversation's charts share: its effects, its spending and its limit on steps.

use std::collections::VecDeque;

use serde_json::{Map, Value as Json};

use super::lazy::Lazy;
use crate::protocol::{Account, Effect, EffectId, EffectKind, HostCall};

pub(crate) struct World {
    pub(crate) effects: Lazy<VecDeque<Effect>>,
    /// There is none until it is needed, which keeps a chart that calls nothing small.
    pub(crate) ledger: Option<Box<Ledger>>,
    pub(super) counter: u64,
    pub(crate) step_limit: u32,
    pub(super) steps_left: u32,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) account: Account,
    /// The calls that have no result yet, which a restored conversation makes again.
    pub(super) host_calls: Vec<(EffectId, HostCall)>,
    /// Tells a stored conversation from an earlier one of the same id. Its driver finishes every host
    /// call, so one stays here even after its state has been left.
    pub(crate) incarnation: Option<String>,
    /// The conversation's id, where its extensions need it.
    pub(super) conversation: String,
    /// What each namespace has asked to have remembered.
    pub(super) extensions: Map<String, Json>,
    /// An extension has ended the conversation.
    pub(crate) is_over: bool,
    /// How many more queued events may be taken, for tests that stop between macrosteps.
    #[cfg(feature = "testing")]
    pub(crate) macrosteps_left: Option<u32>,
}

impl World {
    pub(crate) fn new(step_limit: u32) -> Self {
        Self { effects: Lazy::EMPTY, ledger: None, counter: 0, step_limit, steps_left: step_limit }
    }

    pub(crate) fn ledger(&mut self) -> &mut Ledger {
        self.ledger.get_or_insert_default()
    }

    #[cfg(feature = "testing")]
    pub(super) fn must_pause(&mut self) -> bool {
        let left = self.ledger.as_mut().and_then(|ledger| ledger.macrosteps_left.as_mut());
        left.is_some_and(|left| std::mem::replace(left, left.saturating_sub(1)) == 0)
    }

    #[cfg(feature = "session")]
    pub(crate) fn conversation(&self) -> &str {
        self.ledger.as_ref().map_or("", |ledger| &ledger.conversation)
    }

    pub(super) fn idempotency_key(&mut self, path: String) -> String {
        match &self.ledger().incarnation {
            Some(incarnation) => format!("{path}:{incarnation}"),
            None => path,
        }
    }

    pub(super) fn call_host(&mut self, call: HostCall) -> EffectId {
        let id = self.emit(EffectKind::Host(call.clone()));
        self.ledger().host_calls.push((id, call));
        id
    }

    pub(crate) fn poll_effect(&mut self) -> Option<Effect> {
        let effect = self.effects.pop_front()?;
        if let (EffectKind::Cancel(id), Some(ledger)) = (&effect.kind, &mut self.ledger)
            && ledger.incarnation.is_none()
        {
            ledger.host_calls.retain(|(call, _)| call != id);
        }
        Some(effect)
    }

    /// Forgets an effect that has its result.
    pub(crate) fn strike_off(&mut self, id: EffectId) {
        self.effects.retain(|effect| effect.id != id);
        self.ledger.iter_mut().for_each(|ledger| ledger.host_calls.retain(|(call, _)| *call != id));
    }

    /// Starts the step limit again, as any input from outside does.
    #[inline(always)]
    pub(crate) fn refill(&mut self) {
        self.steps_left = self.step_limit;
    }

    pub(super) fn count(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub(super) fn emit(&mut self, kind: EffectKind) -> EffectId {
        let id = EffectId(self.count());
        self.effects.push_back(Effect { id, kind });
        id
    }

    /// Withdraws an effect that the driver has not seen yet, else tells the driver. A host call that
    /// does more than listen is never withdrawn.
    pub(super) fn cancel(&mut self, id: EffectId) {
        if let Some(ledger) = &mut self.ledger {
            ledger.host_calls.retain(|(own, call)| *own != id || !call.listens());
        }
        let must_run =
            |kind: &EffectKind| matches!(kind, EffectKind::Host(call) if !call.listens());
        let unseen =
            self.effects.iter().position(|effect| effect.id == id && !must_run(&effect.kind));
        match unseen {
            Some(position) => drop(self.effects.remove(position)),
            None => drop(self.emit(EffectKind::Cancel(id))),
        }
    }
}
