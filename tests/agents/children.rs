//! Invoked charts.

use agentml_runtime::serde_json::json;
use agentml_runtime::{Call, EffectId, EffectKind, HostError, Outcome};

use self::manager::{BossEvent, Event, Machine, State, WorkArgs, WorkResult};
use crate::{data, reported, taken};

agentml_runtime::agentml!("charts/manager.aml");
agentml_runtime::agentml!("charts/overseer.aml");

fn after(event: Event) -> Machine {
    let mut machine = Machine::builder("c").start().unwrap();
    machine.send(event).unwrap();
    machine
}

/// Approves, and gives the child's host call with its key.
fn approve(machine: &mut Machine) -> (EffectId, String) {
    machine.send(BossEvent::BossApproved).unwrap();
    let mut calls =
        std::iter::from_fn(|| machine.poll_effect()).filter_map(|effect| match effect.kind {
            EffectKind::Host(call) => Some((effect.id, call.call.idempotency_key().to_owned())),
            _ => None,
        });
    calls.next().unwrap()
}

#[tokio::test]
async fn a_childs_host_calls_are_methods_of_the_roots_host() {
    struct Worker;
    impl manager::Host for Worker {
        async fn work(&self, args: WorkArgs, _: Call) -> Result<WorkResult, HostError> {
            Ok(args.task.len() as i64)
        }
    }
    let mut session =
        manager::Session::builder().host(Worker).on_log(|_| {}).start().await.unwrap();
    session.send(Event::Delegate).await.unwrap();
    session.send(BossEvent::BossApproved).await.unwrap();
    assert_eq!(taken(&mut session).await, ["delegate", "boss.approved", "done.invoke.worker"]);
    assert_eq!(data(session.machine())["result"], json!({"count": 5}));
    assert_eq!(data(session.machine())["count"], 5, "an empty <finalize> writes a result back");
}

#[test]
fn neither_a_child_nor_a_computed_name_can_speak_in_a_role() {
    assert!(reported(&mut after(Event::Delegate)).is_empty());
    let [error] = &reported(&mut after(Event::Forge))[..] else { panic!() };
    assert!(error.ends_with("only `boss` may send `boss.approved`"), "{error}");
}

#[test]
fn leaving_a_state_cancels_its_child_and_the_next_one_has_new_keys() {
    let mut machine = after(Event::Delegate);
    let (first, first_key) = approve(&mut machine);
    machine.send(Event::Stop).unwrap();
    assert!(matches!(machine.poll_effect().unwrap().kind, EffectKind::Cancel(id) if id == first));

    machine.send(Event::Delegate).unwrap();
    assert_ne!(approve(&mut machine).1, first_key);
    machine.complete(first, Outcome::Host(Ok(json!(1)))).unwrap();
    assert!(machine.is_active(State::Waiting));
}

#[test]
fn an_error_that_a_child_does_not_take_reaches_its_parent() {
    let mut machine = after(Event::Delegate);
    let (id, _) = approve(&mut machine);
    machine.complete(id, Outcome::Host(Err("no tools".into()))).unwrap();
    assert_eq!(data(&machine)["result"], "no transition takes `error.invoke.job`: no tools");
}

#[test]
fn a_childs_error_that_is_forwarded_back_is_reported_once() {
    let mut machine = overseer::Machine::builder("c").step_limit(20).start().unwrap();
    let [logged] = &reported(&mut machine)[..] else { panic!() };
    assert!(logged.contains("no transition takes `error.execution`"), "{logged}");
}

#[test]
fn a_computed_source_chooses_only_among_compiled_charts() {
    assert!(after(Event::Choose(json!("known"))).is_active(State::Choosing));
    assert!(after(Event::Choose(json!("alarm.aml"))).is_active(State::Idle));
}

#[test]
fn charts_that_invoke_each_other_stop_at_a_depth() {
    let [error] = &reported(&mut after(Event::Recurse))[..] else { panic!() };
    assert!(error.ends_with("charts are nested more than 32 deep"), "{error}");
}
