//! A model that misbehaves at random, while people interrupt and answers race.

use std::collections::{HashMap, HashSet};

use agentml_runtime::model::{ModelError, ModelErrorKind, Reply, Request};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Error, HostError, Outcome, Turn};
use fastrand::Rng;

use super::{Teller, look, pay};

/// What a model does with one request: its text, and its calls with their ids.
pub(crate) type Deed = (&'static str, Vec<(&'static str, &'static str, Value)>);

fn misdeed(rng: &mut Rng) -> Deed {
    let count = *rng.choice(&[0, 0, 1, 1, 1, 2, 3, 9]).unwrap();
    let mut call = || {
        let (tool, args) = match rng.u8(..14) {
            0..=4 => pay(*rng.choice(&[10, 20, 300, 900]).unwrap()),
            5 | 6 => look("a"),
            7 => ("lock", json!({})),
            8 => ("audit", json!({"topic": "fees"})),
            9 => ("stamp", json!({})),
            10 => ("verdict", json!({"ok": true})),
            11 => {
                (*rng.choice(&["hand_over", "staff.allow", "no such tool", ""]).unwrap(), json!({}))
            }
            _ => (
                "pay",
                rng.choice([json!({"cents": "all"}), json!({"account": "mine"}), json!([])])
                    .unwrap(),
            ),
        };
        (*rng.choice(&["same", "same", "other", "", "no good"]).unwrap(), tool, args)
    };
    let calls = (0..count).map(|_| call()).collect();
    (*rng.choice(&["", " ", "Certainly."]).unwrap(), calls)
}

/// What has been seen of one conversation, beside what the machine says of it.
#[derive(Default)]
struct Audit {
    /// The cents that each key has asked to pay.
    keys: HashMap<String, Value>,
    /// What the payments that the host has confirmed add up to.
    paid: i64,
    allowed: Vec<Value>,
    answers: Vec<Value>,
}

impl Audit {
    fn check(&mut self, scene: &Teller) {
        let writes: Vec<_> =
            scene.running().into_iter().filter(|(_, call)| call.function != "look").collect();
        assert!(writes.len() <= 1, "these overlap: {writes:?}");
        for (_, call) in writes.iter().filter(|(_, call)| call.function == "pay") {
            let cents = &call.args["cents"];
            let is_new = !self.keys.contains_key(call.call.idempotency_key());
            assert_eq!(
                self.keys.entry(call.call.idempotency_key().into()).or_insert(cents.clone()),
                cents
            );
            if is_new && self.paid + cents.as_i64().unwrap() > 100 {
                let allowance = self.allowed.iter().position(|own| own == cents);
                self.allowed.swap_remove(allowance.expect("no one allowed it"));
            }
        }
        assert_eq!(scene.data()["paid"], self.paid);
        for (_, request) in scene.requests() {
            assert_one_result_each(request.transcript.iter().map(|turn| &**turn));
        }
    }
}

fn assert_one_result_each<'a>(turns: impl IntoIterator<Item = &'a Turn>) {
    let (mut turns, mut ids) = (turns.into_iter(), HashSet::new());
    while let Some(turn) = turns.next() {
        assert!(!matches!(turn, Turn::Result(_)), "{turn:?} answers no call");
        for call in turn.calls() {
            assert!(
                matches!(turns.next(), Some(Turn::Result(own)) if own.call_id == call.id),
                "{call:?}"
            );
            assert!(ids.insert(&call.id), "{call:?}");
        }
    }
}

/// Plays one conversation. `model` gives the reply to a request in which the model does the deed.
pub(crate) async fn play(
    seed: u64,
    mut model: impl AsyncFnMut(&Request, Deed) -> Result<Reply, ModelError>,
) -> usize {
    let (mut rng, mut scene, mut audit) = (Rng::with_seed(seed), Teller::new(), Audit::default());
    for number in 0..120 {
        let (request, running) = (rng.choice(scene.requests()), rng.choice(scene.running()));
        let approvals = scene.machine.approvals();
        audit.answers.extend(approvals.iter().map(|own| json!({"call": own.call})));
        match (rng.u8(..20), request, running) {
            (0, Some((id, _)), _) => {
                let kind =
                    *rng.choice(&[ModelErrorKind::Overflow, ModelErrorKind::Status(500)]).unwrap();
                scene.complete(id, Err(ModelError::new(kind, "no")));
            }
            (..=9, Some((id, request)), _) => {
                scene.complete(id, model(&request, misdeed(&mut rng)).await)
            }
            (..=13, _, Some((id, call))) => {
                let result = match rng.u8(..8) {
                    0 => Err(HostError::new("no")),
                    1 => Err(HostError::transient("busy")),
                    _ => Ok(json!(500)),
                };
                if call.function == "pay" && result.is_ok() {
                    audit.paid += call.args["cents"].as_i64().unwrap();
                }
                scene.complete(id, Outcome::Host(result));
            }
            (14, ..) => scene.advance(*rng.choice(&[1, 11, 4000]).unwrap()),
            (15, ..) => {
                let events = [
                    "staff.switch",
                    "staff.lock",
                    "staff.unlock",
                    "staff.unlock",
                    "staff.back",
                    "staff.back",
                ];
                scene.send(rng.choice(events).unwrap(), json!(null));
            }
            (16, ..) => scene
                .send(rng.choice(["staff.say", "staff.remark"]).unwrap(), json!({"text": "Hm."})),
            (6.., ..) if !audit.answers.is_empty() && rng.bool() => {
                // Two answers at once, from anyone, to an approval that may be long gone.
                let answer =
                    audit.answers[audit.answers.len().saturating_sub(rng.usize(1..4))].clone();
                let approval = approvals.iter().find(|own| own.call == answer["call"]);
                let mut taken = 0;
                for _ in 0..2 {
                    let event = rng
                        .choice(["staff.allow", "staff.allow", "staff.deny", "user.allow"])
                        .unwrap();
                    match scene.try_send(event, answer.clone()) {
                        Ok(()) => {
                            taken += 1;
                            audit.allowed.extend(
                                (event == "staff.allow")
                                    .then(|| approval.unwrap().args["cents"].clone()),
                            );
                        }
                        Err(error) => assert!(matches!(error, Error::NoApproval { .. }), "{error}"),
                    }
                }
                assert!(taken <= 1);
            }
            _ => {
                let text =
                    if rng.u8(..3) == 0 { "yes".into() } else { format!("Message {number}") };
                scene.write(&text);
                assert!(scene.turns().iter().any(|turn| turn.text() == text));
            }
        }
        audit.check(&scene);
    }
    scene.send("staff.close", json!(null));
    assert_one_result_each(scene.turns());
    audit.keys.len()
}
