//! Parallel regions, four levels, deep history, and entry and exit actions.

use std::hint::black_box;

use agentml_runtime::serde_json::json;
use statig::prelude::*;

use crate::race::Contender;

agentml_runtime::agentml!(mod chart = "charts/deep.scxml");

const CHECKED_AFTER: usize = 1027;
const EXPECTED: Counts = Counts { entries: 3859, exits: 3854 };
const CYCLE: [Event; 4] = [Event::Next, Event::Pause, Event::Next, Event::Resume];

pub fn contenders() -> Vec<Contender> {
    let cycle = [chart::Event::Next, chart::Event::Pause, chart::Event::Next, chart::Event::Resume];
    vec![
        Contender::new(
            "match",
            || ByHand {
                counts: Counts { entries: 8, exits: 0 },
                paused: false,
                a_in_y: false,
                b_in_y: false,
            },
            |machine, n| machine.send(black_box(&CYCLE[n % 4])),
            CHECKED_AFTER,
            |machine| assert!(machine.counts == EXPECTED && machine.paused && !machine.b_in_y),
        ),
        // statig has no parallel states, so each region is a machine.
        Contender::new(
            "statig",
            || {
                (
                    a::Region::default().uninitialized_state_machine().init(),
                    b::Region::default().uninitialized_state_machine().init(),
                )
            },
            |(a, b), n| {
                let event = black_box(&CYCLE[n % 4]);
                a.handle(event);
                b.handle(event);
            },
            CHECKED_AFTER,
            |(a, b)| {
                let (entries, exits) =
                    (a.counts.entries + b.counts.entries, a.counts.exits + b.counts.exits);
                assert!(Counts { entries, exits } == EXPECTED);
                assert!(matches!((a.state(), b.state()), (a::State::Paused {}, b::State::X4 {})));
            },
        ),
        Contender::new(
            "agentml",
            || chart::Machine::builder("deep").start().unwrap(),
            move |machine, n| _ = machine.send(black_box(cycle[n % 4].clone())).unwrap(),
            CHECKED_AFTER,
            |machine| {
                assert_eq!(
                    json!(machine.data()),
                    json!({"entries": EXPECTED.entries, "exits": EXPECTED.exits})
                );
                assert!(
                    machine.is_active(chart::State::Paused) && machine.is_active(chart::State::Bx4)
                );
            },
        ),
    ]
}

enum Event {
    Next,
    Pause,
    Resume,
}

#[derive(Default, PartialEq)]
struct Counts {
    entries: u64,
    exits: u64,
}

struct ByHand {
    counts: Counts,
    paused: bool,
    a_in_y: bool,
    b_in_y: bool,
}

impl ByHand {
    fn send(&mut self, event: &Event) {
        let (exits, entries) = match (event, self.paused) {
            (Event::Next, paused) => {
                self.a_in_y ^= !paused;
                self.b_in_y ^= true;
                if paused { (4, 4) } else { (6, 6) }
            }
            (Event::Pause, false) => {
                self.paused = true;
                (4, 1)
            }
            (Event::Resume, true) => {
                self.paused = false;
                (1, 4)
            }
            _ => (0, 0),
        };
        self.counts.exits += exits;
        self.counts.entries += entries;
    }
}

mod a {
    use super::*;

    #[derive(Default)]
    pub(super) struct Region {
        pub(super) counts: Counts,
        /// Stands in for the history state.
        was_in_y: bool,
    }

    #[state_machine(initial = "State::x4()")]
    impl Region {
        #[superstate(entry_action = "enter", exit_action = "exit")]
        fn a1(event: &Event) -> Outcome<State> {
            match event {
                Event::Pause => Transition(State::paused()),
                _ => Super,
            }
        }

        #[superstate(superstate = "a1", entry_action = "enter", exit_action = "exit")]
        fn a2() -> Outcome<State> {
            Super
        }

        #[superstate(superstate = "a2", entry_action = "enter", exit_action = "exit")]
        fn x3() -> Outcome<State> {
            Super
        }

        #[superstate(superstate = "a2", entry_action = "enter", exit_action = "exit")]
        fn y3() -> Outcome<State> {
            Super
        }

        #[state(superstate = "x3", entry_action = "enter", exit_action = "exit")]
        fn x4(&mut self, event: &Event) -> Outcome<State> {
            self.was_in_y = false;
            match event {
                Event::Next => Transition(State::y4()),
                _ => Super,
            }
        }

        #[state(superstate = "y3", entry_action = "enter", exit_action = "exit")]
        fn y4(&mut self, event: &Event) -> Outcome<State> {
            self.was_in_y = true;
            match event {
                Event::Next => Transition(State::x4()),
                _ => Super,
            }
        }

        #[state(entry_action = "enter", exit_action = "exit")]
        fn paused(&mut self, event: &Event) -> Outcome<State> {
            match event {
                Event::Resume => Transition(if self.was_in_y { State::y4() } else { State::x4() }),
                _ => Super,
            }
        }

        #[action]
        fn enter(&mut self) {
            self.counts.entries += 1;
        }

        #[action]
        fn exit(&mut self) {
            self.counts.exits += 1;
        }
    }
}

mod b {
    use super::*;

    #[derive(Default)]
    pub(super) struct Region {
        pub(super) counts: Counts,
    }

    #[state_machine(initial = "State::x4()")]
    impl Region {
        #[superstate(entry_action = "enter", exit_action = "exit")]
        fn x1() -> Outcome<State> {
            Super
        }

        #[superstate(superstate = "x1", entry_action = "enter", exit_action = "exit")]
        fn x2() -> Outcome<State> {
            Super
        }

        #[superstate(superstate = "x2", entry_action = "enter", exit_action = "exit")]
        fn x3() -> Outcome<State> {
            Super
        }

        #[state(superstate = "x3", entry_action = "enter", exit_action = "exit")]
        fn x4(event: &Event) -> Outcome<State> {
            match event {
                Event::Next => Transition(State::y4()),
                _ => Super,
            }
        }

        #[superstate(entry_action = "enter", exit_action = "exit")]
        fn y1() -> Outcome<State> {
            Super
        }

        #[superstate(superstate = "y1", entry_action = "enter", exit_action = "exit")]
        fn y2() -> Outcome<State> {
            Super
        }

        #[superstate(superstate = "y2", entry_action = "enter", exit_action = "exit")]
        fn y3() -> Outcome<State> {
            Super
        }

        #[state(superstate = "y3", entry_action = "enter", exit_action = "exit")]
        fn y4(event: &Event) -> Outcome<State> {
            match event {
                Event::Next => Transition(State::x4()),
                _ => Super,
            }
        }

        #[action]
        fn enter(&mut self) {
            self.counts.entries += 1;
        }

        #[action]
        fn exit(&mut self) {
            self.counts.exits += 1;
        }
    }
}
