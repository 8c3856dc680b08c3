//! The engine exits, transitions and enters in the order that the standard's algorithm does,
//! also when it is restored from a checkpoint after every event.

use agentml_runtime::serde_json::Value;
use agentml_runtime::{Chart, Machine};
use fastrand::Rng;

use crate::chart::{EVENTS, PARTS, charts};
use crate::oracle::{self, Action};

type Run = fn(&[&str], bool) -> Vec<String>;

include!(concat!(env!("OUT_DIR"), "/charts.rs"));

fn run<C: Chart>(events: &[&str], restoring: bool) -> Vec<String> {
    let (mut machine, mut reported) = (Machine::<C>::builder("c").start().unwrap(), Vec::new());
    for event in events {
        machine.send_json(event, Value::Null).unwrap();
        if restoring {
            machine = Machine::restore(&machine.checkpoint().unwrap()).unwrap();
        }
        reported.extend(crate::reported(&mut machine));
    }
    reported
}

fn logged(action: Action<'_>) -> Option<String> {
    Some(match action {
        Action::Choose(_) => return None,
        Action::Exit(state) => format!("exit s{state}"),
        Action::Take(transition) => format!("take {}", transition.label),
        Action::Enter(state) => format!("enter s{state}"),
        Action::Default(state) => format!("default s{state}"),
    })
}

#[test]
fn generated_charts_do_what_the_algorithm_does() {
    let (mut rng, mut compared) = (Rng::with_seed(2015), 0);
    for (number, (chart, run)) in charts().iter().zip(RUNS).enumerate() {
        for part in (0..PARTS).cycle().take(PARTS * 12) {
            let start = format!("start{part}");
            let events: Vec<_> = std::iter::once(&*start)
                .chain((0..15).map(|_| EVENTS[rng.usize(..EVENTS.len())]))
                .collect();
            let expected: Vec<_> =
                oracle::run(chart, &events).into_iter().filter_map(logged).collect();
            assert_eq!(
                run(&events, rng.bool()),
                expected,
                "{}/chart_{number}.aml on {events:?}",
                env!("OUT_DIR")
            );
            compared += expected.len();
        }
    }
    assert!(compared > 100_000, "the charts did too little to show anything: {compared} actions");
}
