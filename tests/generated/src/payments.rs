//! On the real engine, every agent whose policy is proved pays only what was approved, and pays it once.
//!
//! `build.rs` keeps the random agents that the compiler accepts. A call that the gate has to refuse is a hole in
//! the proof, and fails the test as a wrong payment does. The judge sees only what staff and the bank see.

use agentml_runtime::extension::Answer;
use agentml_runtime::model::{ModelError, Reply};
use agentml_runtime::serde_json::{Value, from_str, json};
use agentml_runtime::{Chart, Effect, EffectKind, HostError, Machine, Outcome};
use fastrand::Rng;

use crate::payment_agents::{Agent, Field, SMALL, files};

type Run = fn(&Agent, u64) -> Result<Seen, String>;

include!(concat!(env!("OUT_DIR"), "/payments.rs"));

const AMOUNTS: [i64; 8] = [0, 40, SMALL, SMALL + 1, 500, 9_000, 9_000, 90_000];

/// An order and its cents.
type Refund = (String, i64);

/// What a conversation has shown of itself.
#[derive(Default)]
struct Seen {
    /// The refunds that staff have been asked about.
    shown: Vec<Refund>,
    /// Those that they have approved, and that are still unpaid. Each says whether they changed its amount.
    approved: Vec<(Refund, bool)>,
    payments: usize,
    edited_payments: usize,
    failures: usize,
    diary: Vec<String>,
}

impl Seen {
    fn pay(&mut self, agent: &Agent, refund: Refund) -> Result<(), String> {
        self.diary.push(format!("paid {refund:?}"));
        self.payments += 1;
        if agent.has_unless && refund.1 <= SMALL {
            return Ok(());
        }
        let approval = self.approved.iter().position(|(approved, _)| *approved == refund);
        let (_, is_edited) = self.approved.remove(approval.ok_or("that payment has no approval")?);
        self.edited_payments += usize::from(is_edited);
        Ok(())
    }

    /// Staff answer one of the questions that they have been asked, however late, and may change its amount.
    fn approve(&mut self, agent: &Agent, rng: &mut Rng) -> Option<(Value, (Refund, bool))> {
        let (order, shown) =
            if rng.bool() { self.shown.last() } else { rng.choice(&self.shown) }?.clone();
        let (mut payload, mut cents) = (json!({}), shown);
        if agent.order == Field::Required {
            payload["order"] = order.as_str().into();
        }
        if agent.cents == Field::Required || (agent.cents == Field::Optional && rng.bool()) {
            cents = if rng.bool() { shown } else { rng.choice(AMOUNTS)? };
            payload["cents"] = cents.into();
        }
        Some((payload, ((order, cents), cents != shown)))
    }

    /// The next thing that someone does.
    fn event(&mut self, agent: &Agent, rng: &mut Rng) -> Option<(String, Value)> {
        let request = json!({"order": format!("A-{}", rng.u8(..3)), "cents": rng.choice(AMOUNTS)});
        let (name, data) = match rng.u8(..12) {
            0..3 => ("ask#", request),
            3 => ("amend#", request),
            4 => ("other#", Value::Null),
            5..7 => ("later#", Value::Null),
            7 if agent.has_revocation => ("ok#.revoked", self.approve(agent, rng)?.0),
            _ => {
                let (payload, approval) = self.approve(agent, rng)?;
                self.approved.push(approval);
                ("ok#", payload)
            }
        };
        Some((name.replace('#', &agent.seed.to_string()), data))
    }

    /// A third of all calls fail. A model that is asked to choose tries to approve.
    fn outcome(&mut self, agent: &Agent, call: &EffectKind, rng: &mut Rng) -> Outcome {
        let fails = rng.u8(..3) == 0;
        self.failures += usize::from(fails);
        self.diary.push(format!("a call {}", if fails { "fails" } else { "succeeds" }));
        match call {
            EffectKind::Model(_) if fails => Err(ModelError::transport("down")).into(),
            EffectKind::Model(request) if request.offered().is_empty() => {
                Reply::new("Noted").into()
            }
            EffectKind::Model(_) => {
                Reply::event(&format!("ok{}", agent.seed), json!({"order": "A-0", "cents": 9_000}))
                    .into()
            }
            _ if fails => Outcome::Host(Err(HostError::new("down"))),
            EffectKind::Host(call) if call.element().is_some() => Answer::value("Noted").into(),
            _ => Outcome::Host(Ok(Value::Null)),
        }
    }

    fn converse<C: Chart>(&mut self, agent: &Agent, rng: &mut Rng) -> Result<(), String> {
        let mut machine = Machine::<C>::builder("c").start().unwrap();
        machine.send_json(&format!("start{}", agent.seed), Value::Null).unwrap();
        let (mut pending, mut keys) = (Vec::<Effect>::new(), Vec::new());
        for _ in 0..40 {
            while let Some(effect) = machine.poll_effect() {
                match &effect.kind {
                    EffectKind::Log(log) if log.label.as_deref() == Some("shown") => {
                        self.shown.push(from_str(&log.message).unwrap());
                    }
                    EffectKind::Unhandled(error) if error.to_string().contains("error.policy") => {
                        return Err(format!("the gate had to step in: {error}"));
                    }
                    // A call that is made again under its key is the same payment.
                    EffectKind::Host(call) if call.element().is_none() => {
                        let key = call.call.idempotency_key().to_owned();
                        if !keys.contains(&key) {
                            keys.push(key);
                            let (order, cents) = (&call.args["order"], &call.args["cents"]);
                            self.pay(
                                agent,
                                (order.as_str().unwrap().to_owned(), cents.as_i64().unwrap()),
                            )?;
                        }
                        pending.push(effect);
                    }
                    EffectKind::Host(_) | EffectKind::Model(_) => pending.push(effect),
                    _ => {}
                }
            }
            if rng.u8(..10) == 0 {
                machine = Machine::restore(&machine.checkpoint().unwrap()).unwrap();
                pending.clear();
            } else if !pending.is_empty() && rng.u8(..3) > 0 {
                let call = pending.swap_remove(rng.usize(..pending.len()));
                machine.complete(call.id, self.outcome(agent, &call.kind, rng)).unwrap();
            } else if let Some((name, data)) = self.event(agent, rng) {
                self.diary.push(format!("{name} {data}"));
                machine.send_json(&name, data).unwrap();
            }
        }
        Ok(())
    }
}

fn run<C: Chart>(agent: &Agent, seed: u64) -> Result<Seen, String> {
    let mut seen = Seen::default();
    match seen.converse::<C>(agent, &mut Rng::with_seed(seed)) {
        Ok(()) => Ok(seen),
        Err(breach) => Err(format!("{}\n{breach}", seen.diary.join("\n"))),
    }
}

#[test]
fn a_proved_agent_pays_what_was_approved_once() {
    let (mut paying, mut editing, mut failing, mut parents) = (0, 0, 0, 0);
    for (run, seeds) in DOCUMENTS {
        for &seed in *seeds {
            let agent = Agent::generate(seed);
            let judge = |conversation| {
                run(&agent, conversation).unwrap_or_else(|breach| {
                    let files = files("agent", &[Agent::generate(seed)]);
                    let text: String = files.into_iter().map(|(_, text)| text + "\n").collect();
                    panic!("{text}{breach}")
                })
            };
            let seen: Vec<_> = (0..16).map(judge).filter(|seen| seen.payments > 0).collect();
            paying += usize::from(!seen.is_empty());
            editing += usize::from(seen.iter().any(|seen| seen.edited_payments > 0));
            failing += usize::from(seen.iter().any(|seen| seen.failures > 0));
            parents += usize::from(!seen.is_empty() && agent.children > 0);
        }
    }
    // A compiler that refused all but the plainest agents would pass the rest of this test.
    assert!(
        paying > 80 && editing > 20 && failing > 60 && parents > 10,
        "{paying} {editing} {failing} {parents}"
    );
}
