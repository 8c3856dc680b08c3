//! The engine exits, transitions and enters in the order that the standard's algorithm does,
//! whether or not it takes transitions directly, and also when it is restored from a checkpoint after every event.

use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Chart, Machine};
use fastrand::Rng;

use crate::chart::{EVENTS, PARTS};
use crate::chart_xml::{Style, cases};
use crate::oracle::{self, Action};

type Run = fn(&[&str], bool) -> Vec<String>;

include!(concat!(env!("OUT_DIR"), "/charts.rs"));

/// A machine that records its steps takes no transition directly, so one runs beside the other.
fn run<C: Chart>(events: &[&str], restoring: bool) -> Vec<String> {
    let direct = C::CODE.transitions.iter().filter(|transition| transition.is_direct).count();
    let all = C::CODE.transitions.len();
    assert!((all / 4..all).contains(&direct), "{direct} of {all} transitions are direct");

    let (mut machine, mut reported) = (Machine::<C>::builder("c").start().unwrap(), Vec::new());
    let mut general = Machine::<C>::builder("c").record_steps().start().unwrap();
    for event in events {
        assert_eq!(machine.send_json(event, Value::Null), general.send_json(event, Value::Null));
        if restoring {
            machine = Machine::restore(&machine.checkpoint().unwrap()).unwrap();
        }
        let logs = crate::reported(&mut machine);
        assert_eq!(logs, crate::reported(&mut general), "on {events:?}");
        assert!(machine.active().eq(general.active()), "on {events:?}");
        reported.extend(logs);
    }
    let data = json!(machine.data());
    assert_eq!(data, json!(general.data()), "on {events:?}");
    reported.extend(data["trace"].as_str().unwrap().split_terminator(';').map(str::to_owned));
    reported
}

fn logged(action: Action<'_>, style: Style) -> Option<String> {
    Some(match action {
        Action::Choose(_) => return None,
        Action::Take(transition) => format!("take {}", transition.label),
        _ if style == Style::Bare => return None,
        Action::Exit(state) => format!("exit s{state}"),
        Action::Enter(state) => format!("enter s{state}"),
        Action::Default(state) => format!("default s{state}"),
    })
}

#[test]
fn generated_charts_do_what_the_algorithm_does() {
    let (mut rng, mut compared) = (Rng::with_seed(2015), 0);
    for (number, ((chart, style, _), run)) in cases().iter().zip(RUNS).enumerate() {
        for part in (0..PARTS).cycle().take(PARTS * 12) {
            let start = format!("start{part}");
            let events: Vec<_> = std::iter::once(&*start)
                .chain((0..15).map(|_| EVENTS[rng.usize(..EVENTS.len())]))
                .collect();
            let actions = oracle::run(chart, &events).into_iter();
            let expected: Vec<_> = actions.filter_map(|action| logged(action, *style)).collect();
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
