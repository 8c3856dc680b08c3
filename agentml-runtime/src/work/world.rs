//! What a conversation's charts share: its effects, its calls, its spending and its limit on steps.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Map, Value as Json};

use super::audit::Audit;
use super::calls::Calls;
use super::incidents::Incident;
use super::lazy::Lazy;
use super::setbacks::Setback;
use crate::checkpoint::format::Precedents;
use crate::protocol::{Account, Budget, Effect, EffectId, EffectKind, HostCall};

/// How many steps a chart may take on one input, unless
/// [`MachineBuilder::step_limit`](crate::MachineBuilder::step_limit) says otherwise.
pub const DEFAULT_STEP_LIMIT: u32 = 100_000;

pub(crate) struct World {
    pub(super) effects: Lazy<VecDeque<Effect>>,
    /// There is none until it is needed, which keeps a chart that calls nothing small.
    pub(crate) ledger: Option<Box<Ledger>>,
    /// Numbers effects and timers.
    pub(super) counter: u64,
    pub(super) step_limit: u32,
    pub(super) steps_left: u32,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) account: Account,
    calls: Calls,
    /// For each forwarded event, by its receipt, the guarded functions that it has approved in some child.
    pub(super) claims: Vec<Vec<String>>,
    pub(super) precedents: Precedents,
    /// Tells a stored conversation from an earlier one of the same id. The driver of a stored conversation
    /// finishes every host call, even one whose state has been left.
    pub(super) incarnation: Option<String>,
    /// The conversation's id, where its extensions need it.
    pub(super) conversation: String,
    /// What each namespace has asked to have remembered.
    pub(super) extensions: Map<String, Json>,
    /// How often each decision has been asked, and each call has failed, since the last input from outside.
    pub(super) repeats: BTreeMap<String, u32>,
    pub(super) repeat_limit: Option<u32>,
    pub(super) setbacks: Vec<Setback>,
    /// Those that the root has yet to put in its journal.
    pub(super) incidents: Vec<Incident>,
    /// Whether a driver passes updates on to front ends.
    pub(crate) is_watched: bool,
    pub(crate) audit: Option<Audit>,
    /// The calls that have the turn to change something, each as its chart's address and its serial number.
    pub(super) writers: Vec<Vec<u64>>,
    /// The host calls that had that turn when their chart was abandoned, and are still running.
    pub(super) orphaned_writes: Vec<EffectId>,
    /// A turn has ended or a child has started, so the children must be run again.
    pub(super) has_news_for_children: bool,
    /// The bytes past which a transcript is summarised, where the store has a limit.
    pub(super) transcript_limit: Option<usize>,
    /// An extension has ended the conversation.
    pub(super) is_over: bool,
    /// How many more queued events may be taken, for tests that stop between macrosteps.
    #[cfg(feature = "testing")]
    pub(crate) macrosteps_left: Option<u32>,
}

/// Tells a stored conversation's id, or one of its keys, from that of an earlier conversation.
pub(crate) fn stored_name(name: &str, incarnation: &str) -> String {
    format!("{name}:{incarnation}")
}

impl Ledger {
    #[cold]
    #[inline(never)]
    pub(super) fn forget_repeats(&mut self) {
        self.repeats.clear();
    }
}

/// The limits that have been set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub(crate) steps: Option<u32>,
    pub(crate) repeats: Option<u32>,
    pub(crate) budget: Option<Budget>,
    pub(crate) transcript_bytes: Option<usize>,
    #[cfg(feature = "testing")]
    pub(crate) macrosteps: Option<u32>,
}

impl World {
    pub(crate) fn new() -> Self {
        let step_limit = DEFAULT_STEP_LIMIT;
        Self { effects: Lazy::EMPTY, ledger: None, counter: 0, step_limit, steps_left: step_limit }
    }

    pub(super) fn set_limits(&mut self, limits: Limits) {
        self.step_limit = limits.steps.unwrap_or(self.step_limit);
        self.refill();
        #[cfg(feature = "testing")]
        if limits.macrosteps.is_some() {
            self.ledger().macrosteps_left = limits.macrosteps;
        }
        if limits.repeats.is_some() {
            self.ledger().repeat_limit = limits.repeats;
        }
        if limits.transcript_bytes.is_some() {
            self.ledger().transcript_limit = limits.transcript_bytes;
        }
        if let Some(budget) = limits.budget {
            self.ledger().account.budget = budget;
        }
    }

    pub(crate) fn ledger(&mut self) -> &mut Ledger {
        self.ledger.get_or_insert_default()
    }

    /// Whether a store or Temporal keeps the conversation.
    pub(super) fn is_stored(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.incarnation.is_some())
    }

    pub(super) fn calls(&self) -> &Calls {
        self.ledger.as_ref().map_or(Calls::NONE, |ledger| &ledger.calls)
    }

    pub(super) fn calls_mut(&mut self) -> &mut Calls {
        &mut self.ledger().calls
    }

    /// The guarded functions that other copies of a forwarded event have approved.
    pub(super) fn claims(&self, receipt: Option<usize>) -> Vec<String> {
        let claims = receipt.and_then(|receipt| self.ledger.as_ref()?.claims.get(receipt));
        claims.cloned().unwrap_or_default()
    }

    pub(super) fn claim(&mut self, receipt: Option<usize>, functions: &[&str]) {
        if let Some(claims) = receipt.and_then(|receipt| self.ledger().claims.get_mut(receipt)) {
            claims.extend(functions.iter().copied().map(str::to_owned));
        }
    }

    #[cfg(feature = "testing")]
    pub(super) fn must_pause(&mut self) -> bool {
        let left = self.ledger.as_mut().and_then(|ledger| ledger.macrosteps_left.as_mut());
        left.is_some_and(|left| std::mem::replace(left, left.saturating_sub(1)) == 0)
    }

    /// The name by which extensions know the conversation.
    #[cfg(feature = "session")]
    pub(crate) fn conversation(&self) -> &str {
        self.ledger.as_ref().map_or("", |ledger| &ledger.conversation)
    }

    /// What tells a stored conversation from another that has had its id.
    #[cfg(feature = "session")]
    pub(crate) fn incarnation(&self) -> Option<&str> {
        self.ledger.as_ref()?.incarnation.as_deref()
    }

    pub(super) fn idempotency_key(&self, path: String) -> String {
        match self.ledger.as_ref().and_then(|ledger| ledger.incarnation.as_ref()) {
            Some(incarnation) => stored_name(&path, incarnation),
            None => path,
        }
    }

    pub(crate) fn poll_effect(&mut self) -> Option<Effect> {
        let effect = self.effects.pop_front()?;
        if let (EffectKind::Cancel(id), Some(ledger)) = (&effect.kind, &mut self.ledger)
            && ledger.incarnation.is_none()
        {
            ledger.calls.forget_host_call(*id);
        }
        Some(effect)
    }

    /// Notes that an effect has its result, so that it is not asked for again. It gives the host call, if it is one.
    pub(super) fn strike_off(&mut self, id: EffectId) -> Option<Box<HostCall>> {
        self.effects.retain(|effect| effect.id != id);
        let ledger = self.ledger.as_mut()?;
        ledger.orphaned_writes.retain(|own| *own != id);
        ledger.calls.forget_host_call(id)
    }

    /// Starts the step limit again, as any input does.
    #[inline(always)]
    pub(super) fn refill(&mut self) {
        self.steps_left = self.step_limit;
    }

    /// Starts the repeat limit again too, as an event from the host or a timer does.
    #[inline(always)]
    pub(crate) fn take_input(&mut self) {
        self.refill();
        if let Some(ledger) = &mut self.ledger {
            ledger.forget_repeats();
        }
    }

    pub(super) fn take_news_for_children(&mut self) -> bool {
        self.ledger.as_mut().is_some_and(|ledger| std::mem::take(&mut ledger.has_news_for_children))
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

    /// Stops waiting for a call. It is withdrawn if the driver has not seen it yet, and otherwise the driver
    /// is told. A host call that does more than listen is never withdrawn.
    pub(super) fn cancel(&mut self, id: EffectId) {
        let calls = self.calls_mut();
        calls.release(id);
        if calls.host_call_mut(id).is_some_and(|call| call.listens()) {
            calls.forget_host_call(id);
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
