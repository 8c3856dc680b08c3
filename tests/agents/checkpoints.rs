//! Saving and restoring with the same chart.

use std::collections::BTreeMap;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use agentml_runtime::model::{Budget, ModelError, Reply, Usage};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::testing::RandomModel;
use agentml_runtime::{
    Chart, EffectId, EffectKind, Error, Machine, Model, Outcome, ScriptedModel, Transition,
};
use fastrand::Rng;

use crate::{data, flight_search, model_call, refund, taken};

agentml_runtime::agentml!("charts/desk.aml");
agentml_runtime::agentml!("charts/manager.aml");
agentml_runtime::agentml!("charts/roll.aml");
agentml_runtime::agentml!("charts/roll_renamed.aml");
agentml_runtime::agentml!("charts/tangle.aml");

fn payload(rng: &mut Rng) -> Value {
    let payloads = [
        Value::Null,
        json!({"text": "Hi"}),
        json!({"cents": 500}),
        json!({"cents": 50_000}),
        json!({"task": "sum"}),
    ];
    rng.choice(payloads).unwrap()
}

fn outcome(call: &EffectKind, rng: &mut Rng) -> Outcome {
    match (call, rng.u8(..8)) {
        (EffectKind::Model(_), 0) => Outcome::Model(Err(ModelError::transport("down"))),
        (EffectKind::Model(_), 1) => Reply::new("nonsense").with_usage(Usage::new(9, 0, 1)).into(),
        (EffectKind::Model(request), _) => {
            let model = RandomModel::new(rng.u64(..));
            let Poll::Ready(reply) =
                model.generate(request).as_mut().poll(&mut Context::from_waker(Waker::noop()))
            else {
                panic!()
            };
            reply.into()
        }
        (EffectKind::Host(_), 0) => Outcome::Host(Err("failed".into())),
        (EffectKind::Host(_), _) => Outcome::Host(Ok(payload(rng))),
        _ => Outcome::Fetch(Ok("fetched".into())),
    }
}

/// All that a driver sees of a random conversation.
fn converse<C: Chart>(transitions: &[Transition<C>], seed: u64, restoring: bool) -> Vec<String> {
    let builder = || Machine::<C>::builder("c").record_steps();
    let (mut rng, mut machine) =
        (Rng::with_seed(seed), builder().budget(Budget::new().calls(25)).start().unwrap());
    let (mut seen, mut pending) = (Vec::new(), BTreeMap::<EffectId, EffectKind>::new());
    let names: Vec<_> = transitions.iter().flat_map(Transition::events).collect();
    for _ in 0..40 {
        seen.extend(
            std::iter::from_fn(|| machine.poll_step())
                .map(|step| format!("{step:?} {} {:?}", step.sender(), step.time())),
        );
        for is_again in [false, true] {
            let before = if is_again { std::mem::take(&mut pending) } else { BTreeMap::new() };
            while let Some(effect) = machine.poll_effect() {
                seen.extend((!is_again).then(|| format!("{effect:?}")));
                match effect.kind {
                    EffectKind::Cancel(id) => drop(pending.remove(&id)),
                    EffectKind::Log(_) | EffectKind::Unhandled(_) => {}
                    call => drop(pending.insert(effect.id, call)),
                }
            }
            if is_again {
                let calls = |all: &BTreeMap<_, EffectKind>| {
                    let call = |(id, call): (&EffectId, &EffectKind)| match call {
                        EffectKind::Host(call) => format!("{id:?} {call:?} {}", call.args),
                        EffectKind::Model(it) => format!(
                            "{id:?} {:?} {:?} {:?}",
                            it.messages(),
                            it.model,
                            crate::offered(it)
                        ),
                        other => format!("{id:?} {other:?}"),
                    };
                    all.iter().map(call).collect::<Vec<_>>()
                };
                assert_eq!(
                    calls(&pending),
                    calls(&before),
                    "every call in flight comes back as it was"
                );
            } else if restoring {
                machine = builder().restore(&machine.checkpoint().unwrap()).unwrap();
            } else {
                break;
            }
        }
        let result = match rng.u8(..8) {
            0 => machine.advance(Duration::from_secs(rng.choice([2, 40, 300_000]).unwrap())),
            1..=4 if !pending.is_empty() => {
                let id = *rng.choice(pending.keys()).unwrap();
                machine.complete(id, outcome(&pending.remove(&id).unwrap(), &mut rng))
            }
            _ => machine.send_json(rng.choice(&names).unwrap(), payload(&mut rng)).map(drop),
        };
        let state =
            (machine.snapshot(), machine.output(), machine.next_deadline(), machine.usage());
        seen.push(format!("{result:?} {state:?} {}", data(&machine)));
    }
    seen
}

#[test]
fn restoring_after_every_step_changes_nothing() {
    fn compare<C: Chart>(transitions: &[Transition<C>]) {
        for seed in 0..60 {
            let [plain, restored] =
                [false, true].map(|restoring| converse(transitions, seed, restoring));
            plain
                .iter()
                .zip(&restored)
                .for_each(|(plain, restored)| assert_eq!(plain, restored, "seed {seed}"));
            assert_eq!(plain.len(), restored.len());
        }
    }
    compare(&refund::TRANSITIONS);
    compare(&desk::TRANSITIONS);
    compare(&manager::TRANSITIONS);
    compare(&tangle::TRANSITIONS);
}

fn after_turns(turns: usize) -> refund::Machine {
    let mut machine = refund::Machine::builder("c").start().unwrap();
    for _ in 0..turns {
        machine.send_json("customer.message", json!({"text": "Hello"})).unwrap();
        let (id, _) = model_call(&mut machine);
        machine.complete(id, Reply::event("reply", json!({"text": "Go on"}))).unwrap();
    }
    machine
}

#[test]
fn its_size_does_not_follow_the_turns() {
    let [few, many] = [20, 90].map(|turns| after_turns(turns).checkpoint().unwrap().len());
    assert!(few < 1024 && many == few, "{few} and {many}");
}

#[test]
fn a_damaged_newer_or_foreign_checkpoint_is_refused() {
    let checkpoint = after_turns(1).checkpoint().unwrap();
    for position in 0..checkpoint.len() {
        let mut flipped = checkpoint.clone();
        flipped[position] ^= 0x40;
        for bytes in [&flipped, &checkpoint[..position]] {
            assert!(
                matches!(refund::Machine::restore(bytes), Err(Error::DamagedCheckpoint { .. })),
                "at {position}"
            );
        }
    }
    let text = String::from_utf8(checkpoint.clone()).unwrap();
    let newer = refund::Machine::restore(text.replacen(" 1 ", " 3 ", 1).as_bytes()).unwrap_err();
    assert!(matches!(newer, Error::NewerCheckpoint { version: 3, .. }));
    let other = flight_search::Machine::restore(&checkpoint).unwrap_err().to_string();
    assert_eq!(other, "the checkpoint is of the chart `refund`, not `flight_search`");
    let resaved = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    assert_eq!(
        refund::Machine::restore(resaved.as_bytes()).unwrap().checkpoint().unwrap(),
        checkpoint
    );
}

#[tokio::test]
async fn a_session_goes_on_with_the_events_that_were_sent_before_its_checkpoint() {
    let mut first = flight_search::Session::builder()
        .id("trip")
        .model(ScriptedModel::new())
        .start()
        .await
        .unwrap();
    first.send_json("traveller.message", json!({"text": "A bed in Rome"})).await.unwrap();
    let model = ScriptedModel::new().event("intent.hotel.search", json!({"city": "Rome"}));
    let builder =
        flight_search::Session::builder().model(model).restore(first.checkpoint().unwrap());
    let mut second = builder.start().await.unwrap();
    assert_eq!(
        (taken(&mut second).await, second.machine().id()),
        (vec!["intent.hotel.search".into()], "trip")
    );
}

#[test]
fn a_loop_goes_on_though_its_variables_have_been_renamed() {
    let in_the_loop = roll::Machine::builder("c").start().unwrap().checkpoint().unwrap();
    let mut machine = roll_renamed::Machine::restore(&in_the_loop).unwrap();
    while let Some(effect) = machine.poll_effect() {
        machine.complete(effect.id, Reply::new("Hello")).unwrap();
    }
    assert_eq!(machine.data().cards, "0: Hello Ann. 1: Hello Bo. ");
}

/// Written by the first release. Every later one must open them, so they are never rewritten.
#[test]
fn the_first_formats_checkpoints_open() {
    let read =
        |name| std::fs::read(format!("tests/agents/fixtures/checkpoint-1-{name}.txt")).unwrap();
    let mut waiting = refund::Machine::restore(&read("refund")).unwrap();
    assert_eq!(waiting.next_deadline(), Some(waiting.now() + Duration::from_secs(72 * 3600)));
    waiting.send(refund::StaffEvent::StaffApproved).unwrap();
    let EffectKind::Host(call) = waiting.poll_effect().unwrap().kind else { panic!() };
    assert_eq!(
        (call.args, call.call.idempotency_key()),
        (json!({"order_id": "B-42", "cents": 48_000}), "c:2")
    );

    let mut tangled = tangle::Machine::restore(&read("tangle")).unwrap();
    let mut effects: Vec<_> = std::iter::from_fn(|| tangled.poll_effect()).collect();
    let content = effects.pop().unwrap();
    assert!(
        matches!(&content.kind, EffectKind::Model(request) if request.prompt == "1"),
        "{content:?}"
    );
    assert!(
        effects
            .iter()
            .any(|it| matches!(&it.kind, EffectKind::Host(call) if call.function == "look"))
    );
    tangled.complete(content.id, Reply::new("first")).unwrap();
    assert!(
        matches!(tangled.poll_effect().unwrap().kind, EffectKind::Log(log) if log.message == "1 go 5")
    );
}
