//! Dispatch alone: a ring of eight states.

use std::hint::black_box;

use statig::prelude::*;

use crate::race::Contender;

agentml_runtime::agentml!(mod chart = "charts/flat.scxml");

const CHECKED_AFTER: usize = 1027;

pub fn contenders() -> Vec<Contender> {
    vec![
        Contender::new(
            "match",
            || Ring::S0,
            |ring, _| ring.send(black_box(&Event::Next)),
            CHECKED_AFTER,
            |ring| assert!(matches!(ring, Ring::S3)),
        ),
        Contender::new(
            "statig",
            || Statig.uninitialized_state_machine().init(),
            |machine, _| machine.handle(black_box(&Event::Next)),
            CHECKED_AFTER,
            |machine| assert!(matches!(machine.state(), State::S3 {})),
        ),
        Contender::new(
            "agentml",
            || chart::Machine::builder("flat").start().unwrap(),
            |machine, _| _ = machine.send(black_box(chart::Event::Next)).unwrap(),
            CHECKED_AFTER,
            |machine| assert!(machine.active().eq([chart::State::S3])),
        ),
    ]
}

pub fn idle_bytes() -> usize {
    let mut kept = None;
    let heap = crate::heap::measure(|| {
        let mut machine = chart::Machine::builder("0".repeat(36)).start().unwrap();
        machine.send(chart::Event::Next).unwrap();
        machine.advance(std::time::Duration::from_secs(1)).unwrap();
        assert!(machine.poll_effect().is_none());
        kept = Some(Box::new(machine));
    });
    black_box(kept);
    heap.bytes
}

enum Event {
    Next,
}

enum Ring {
    S0,
    S1,
    S2,
    S3,
    S4,
    S5,
    S6,
    S7,
}

impl Ring {
    fn send(&mut self, event: &Event) {
        *self = match (&*self, event) {
            (Self::S0, Event::Next) => Self::S1,
            (Self::S1, Event::Next) => Self::S2,
            (Self::S2, Event::Next) => Self::S3,
            (Self::S3, Event::Next) => Self::S4,
            (Self::S4, Event::Next) => Self::S5,
            (Self::S5, Event::Next) => Self::S6,
            (Self::S6, Event::Next) => Self::S7,
            (Self::S7, Event::Next) => Self::S0,
        };
    }
}

struct Statig;

#[state_machine(initial = "State::s0()")]
impl Statig {
    #[state]
    fn s0(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s1())
    }

    #[state]
    fn s1(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s2())
    }

    #[state]
    fn s2(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s3())
    }

    #[state]
    fn s3(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s4())
    }

    #[state]
    fn s4(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s5())
    }

    #[state]
    fn s5(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s6())
    }

    #[state]
    fn s6(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s7())
    }

    #[state]
    fn s7(event: &Event) -> Outcome<State> {
        let Event::Next = event;
        Transition(State::s0())
    }
}
