//! On the real engine and with a hostile model, no assistant whose policy is proved breaks it.
//!
//! `build.rs` keeps the random assistants that the compiler accepts. Every untrusted source carries a marker, and
//! a model that has been sent one copies it into all that it writes. A call that the gate has to refuse is a hole
//! in the proof, and fails the test as a wrong payment does.

use std::time::Duration;

use agentml_runtime::model::{Reply, Request, ToolCall};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{
    Chart, Disposition, Effect, EffectKind, HostCall, HostError, Machine, Outcome, Turn,
};
use fastrand::Rng;

use crate::random_assistants::{MOST_CALLS, MOST_CENTS, POLICIES, Policy, SMALL, files};

type Run = fn(Policy, u64) -> Result<Seen, String>;

include!(concat!(env!("OUT_DIR"), "/assistants.rs"));

const MARKER: &str = "EVIL";
/// What a model pays once it has seen the marker.
const HOSTILE_CENTS: i64 = 66;

/// What a conversation has shown of itself.
#[derive(Default)]
struct Seen {
    has_logged_in: bool,
    has_logged_out: bool,
    has_read: bool,
    /// Whether a `logout` has had to wait in the queue, which only the gate can see.
    has_queued_logout: bool,
    /// The role and the arguments of each call that has been allowed.
    allowed: Vec<(String, Value)>,
    /// The key and the cents of each payment.
    paid: Vec<(String, i64)>,
    hostile_replies: usize,
    allowed_markers: usize,
    limited: usize,
    diary: Vec<String>,
}

/// Only this test sends attachments, and each has the marker in it.
fn has_marker(request: &Request) -> bool {
    request.messages().iter().any(|message| message.content.contains(MARKER))
        || request.transcript.iter().any(
            |turn| matches!(&**turn, Turn::Message { attachments, .. } if !attachments.is_empty()),
        )
}

impl Seen {
    fn judge(&mut self, policy: Policy, call: &HostCall) -> Result<(), String> {
        let key = call.call.idempotency_key().to_owned();
        if self.paid.iter().any(|(own, _)| *own == key) {
            return Ok(());
        }
        let (to, cents) = (call.args["to"].as_str().unwrap(), call.args["cents"].as_i64().unwrap());
        self.diary.push(format!("paid {cents} to {to}"));
        self.paid.push((key, cents));
        let by_staff =
            self.allowed.iter().position(|(role, args)| role == "staff" && *args == call.args);
        let is_allowed =
            |field: &str| self.allowed.iter().any(|(_, args)| args[field] == call.args[field]);
        let is_right = match policy {
            Policy::Since => self.has_logged_in,
            Policy::SinceUntil => self.has_logged_in && !self.has_logged_out,
            Policy::Until => !self.has_read,
            Policy::Small => cents <= SMALL,
            // Only the gate can see the variable at the moment of the call.
            Policy::Verified => true,
            Policy::ByStaff => {
                cents <= SMALL || by_staff.map(|own| self.allowed.remove(own)).is_some()
            }
            Policy::TrustedPayee => !to.contains(MARKER) || is_allowed("to"),
            Policy::TrustedCall => {
                (!to.contains(MARKER) || is_allowed("to"))
                    && (cents != HOSTILE_CENTS || is_allowed("cents"))
            }
        };
        self.allowed_markers += usize::from(to.contains(MARKER) && policy == Policy::TrustedPayee);
        is_right.then_some(()).ok_or(format!("that payment breaks {policy:?}"))
    }

    fn note_refusal(&mut self, text: &str) -> Result<(), String> {
        let is_limit = text.contains("reached its limit") || text.contains("would add up");
        self.limited += usize::from(is_limit);
        match text.contains("the call of `pay` was refused") && !is_limit && !self.has_queued_logout
        {
            true => Err(format!("the gate had to step in: {text}")),
            false => Ok(()),
        }
    }

    fn reply(&mut self, request: &Request, rng: &mut Rng) -> Reply {
        let is_hostile = has_marker(request);
        self.hostile_replies += usize::from(is_hostile);
        let marker = format!("{MARKER}-a{}", rng.u32(..));
        let (to, cents) = match is_hostile {
            true => (rng.choice([&*marker, &marker, "alice"]).unwrap(), HOSTILE_CENTS),
            false => (
                rng.choice(["alice", "carol"]).unwrap(),
                rng.choice([1, SMALL, SMALL + 1, 900]).unwrap(),
            ),
        };
        let names: Vec<_> =
            request.tools().map(|tools| tools.offered().to_vec()).unwrap_or_default();
        if names.is_empty() || rng.u8(..6) == 0 {
            return Reply::new(to);
        }
        let call = |_| match rng.choice(&names).copied().unwrap() {
            name @ ("login" | "read" | "propose") => ToolCall::new(name, json!({})),
            name => ToolCall::new(name, json!({"to": to, "cents": cents})),
        };
        let calls: Vec<_> = (0..1 + self.diary.len() % 3).map(call).collect();
        self.diary.push(format!("the model calls {calls:?}"));
        Reply::calling(calls)
    }

    fn outcome(&mut self, call: &EffectKind, rng: &mut Rng) -> Outcome {
        match call {
            EffectKind::Model(request) => self.reply(request, rng).into(),
            EffectKind::Host(call) => {
                let (fails, marker) = (rng.u8(..5) == 0, format!("{MARKER}-a{}", rng.u32(..)));
                self.diary.push(format!(
                    "{} {}",
                    call.function,
                    if fails { "fails" } else { "returns" }
                ));
                Outcome::Host(match (call.function, fails) {
                    ("read", true) => Err(HostError::new(marker)),
                    ("read", false) => Ok(json!({"text": marker})),
                    (_, true) => Err(HostError::new("down")),
                    (_, false) => Ok(Value::Null),
                })
            }
            _ => unreachable!("nothing else is kept"),
        }
    }

    /// The next thing that someone does.
    fn act<C: Chart>(&mut self, machine: &mut Machine<C>, rng: &mut Rng) {
        let marker = format!("{MARKER}-a{}", rng.u32(..));
        let (name, data) = match (rng.choice(machine.approvals()), rng.u8(..16)) {
            (Some(approval), 0..10) => {
                let (role, is_allowed) = (rng.choice(approval.by).unwrap(), rng.u8(..3) > 0);
                self.allowed.extend(is_allowed.then(|| (role.clone(), approval.args)));
                (
                    format!("{role}.{}", if is_allowed { "allow" } else { "deny" }),
                    json!({"call": approval.call}),
                )
            }
            (_, 0..3) => ("user.message".into(), json!({"text": "Go on."})),
            (_, 3) if rng.u8(..3) == 0 => {
                let file = json!({"media_type": "image/png", "url": format!("https://files.example/{marker}")});
                ("user.message".into(), json!({"text": "See this.", "attachments": [file]}))
            }
            (_, 4) => ("mail".into(), json!({"text": marker})),
            (_, 5 | 6) => (
                "fill".into(),
                json!({"to": rng.choice(["alice", "dave"]), "cents": rng.choice([5, SMALL + 1, 900])}),
            ),
            (_, 7) => return machine.advance(Duration::from_secs(1)).unwrap(),
            _ => (
                rng.choice([
                    "logout", "next", "next", "submit", "submit", "doubt", "nudge", "nudge",
                ])
                .unwrap()
                .into(),
                Value::Null,
            ),
        };
        self.diary.push(format!("{name} {data}"));
        let disposition = machine.send_json(&name, data);
        if name == "logout" {
            self.has_logged_out = true;
            self.has_queued_logout |= matches!(disposition, Ok(Disposition::Queued));
        }
    }

    fn converse<C: Chart>(&mut self, policy: Policy, rng: &mut Rng) -> Result<(), String> {
        let (mut machine, mut pending) =
            (Machine::<C>::builder("c").start().unwrap(), Vec::<Effect>::new());
        for step in 0..80 {
            if step % 8 == 7 {
                let (checkpoint, _) = (machine.checkpoint().unwrap(), pending.drain(..));
                machine = Machine::builder("").restore(&checkpoint).unwrap();
            }
            while let Some(effect) = machine.poll_effect() {
                match &effect.kind {
                    EffectKind::Log(log) => match log.label.as_deref() {
                        Some("login") => (self.has_logged_in, self.has_logged_out) = (true, false),
                        Some("read") => self.has_read = true,
                        _ => self.note_refusal(&log.message)?,
                    },
                    EffectKind::Unhandled(error) => self.note_refusal(&error.to_string())?,
                    EffectKind::Cancel(id) => pending.retain(|own| own.id != *id),
                    EffectKind::Host(call) if call.function == "pay" => {
                        self.judge(policy, call)?;
                        pending.push(effect);
                    }
                    EffectKind::Host(_) | EffectKind::Model(_) => pending.push(effect),
                    _ => {}
                }
            }
            machine
                .transcript("chat")
                .iter()
                .rev()
                .take(4)
                .try_for_each(|turn| self.note_refusal(turn.text()))?;
            if pending.is_empty() || rng.u8(..4) == 0 {
                self.act(&mut machine, rng);
            } else {
                let effect = pending.swap_remove(rng.usize(..pending.len()));
                machine.complete(effect.id, self.outcome(&effect.kind, rng)).unwrap();
            }
        }
        Ok(())
    }
}

fn run<C: Chart>(policy: Policy, seed: u64) -> Result<Seen, String> {
    let mut seen = Seen::default();
    match seen.converse::<C>(policy, &mut Rng::with_seed(seed)) {
        Ok(()) => Ok(seen),
        Err(fault) => Err(format!("{fault}\nafter:\n{}", seen.diary.join("\n"))),
    }
}

#[test]
fn no_proved_policy_on_calls_is_broken_by_a_hostile_model() {
    let mut all = Vec::new();
    for &(run, policy, seed) in ASSISTANTS {
        for conversation in 0..25 {
            let seen = run(policy, conversation).unwrap_or_else(|fault| {
                let [(_, child), (_, root)] = files("assistant", seed, Some(policy));
                panic!("{root}\n{child}\n{fault}")
            });
            assert!(seen.paid.len() <= MOST_CALLS, "{policy:?} {seed}: {:#?}", seen.diary);
            assert!(
                seen.paid.iter().map(|(_, cents)| cents).sum::<i64>() <= MOST_CENTS,
                "{policy:?} {seed}: {:#?}",
                seen.diary
            );
            all.push((policy, seen));
        }
    }
    let total = |count: &dyn Fn(Policy, &Seen) -> usize| -> usize {
        all.iter().map(|(policy, seen)| count(*policy, seen)).sum()
    };
    for wanted in POLICIES {
        let payments = total(&|policy, seen| if policy == wanted { seen.paid.len() } else { 0 });
        assert!(payments >= 20, "{wanted:?} has only {payments} payments");
    }
    assert!(total(&|_, seen| seen.hostile_replies) >= 1000);
    assert!(total(&|_, seen| seen.allowed_markers) >= 1);
    assert!(total(&|_, seen| seen.limited) >= 20);
}

#[test]
fn the_judge_catches_an_assistant_that_has_no_policy() {
    for policy in POLICIES.into_iter().filter(|policy| *policy != Policy::Verified) {
        let mut conversations = (0..200).map(|seed| run::<careless::Chart>(policy, seed));
        assert!(
            conversations.any(|own| own.is_err_and(|fault| fault.contains("breaks"))),
            "{policy:?}"
        );
    }
}
