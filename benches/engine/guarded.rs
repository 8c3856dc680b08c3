//! A payload, guards and assignments.

use std::hint::black_box;

use agentml_runtime::serde_json::json;
use statig::prelude::*;

use self::chart::Pay;
use crate::race::Contender;

agentml_runtime::agentml!(mod chart = "charts/guarded.scxml");

const CHECKED_AFTER: usize = 1027;
const EXPECTED: (u64, &str) = (2049, "invoice note 2");

/// `Machine::send` takes its event by value, so the owned contenders pay for a copy of the note.
pub fn contenders() -> Vec<Contender> {
    let amounts = std::iter::successors(Some(1_i64), |x| Some(x * 48271 % 2_147_483_647)).skip(1);
    let payments = (0..1024)
        .zip(amounts)
        .map(|(n, x)| Pay { amount: x % 1500, note: format!("invoice note {n}") });
    let payments: &[Pay] = payments.collect::<Vec<_>>().leak();
    let check = |ledger: &Ledger| assert_eq!((ledger.count, &*ledger.last), EXPECTED);
    vec![
        Contender::new(
            "match, owned",
            || (Ledger::default(), State::low()),
            |(ledger, state), n| ledger.send(state, &black_box(payments[n % 1024].clone())),
            CHECKED_AFTER,
            |(ledger, _)| check(ledger),
        ),
        Contender::new(
            "match, borrowed",
            || (Ledger::default(), State::low()),
            |(ledger, state), n| ledger.send(state, black_box(&payments[n % 1024])),
            CHECKED_AFTER,
            |(ledger, _)| check(ledger),
        ),
        Contender::new(
            "statig, borrowed",
            || Ledger::default().uninitialized_state_machine().init(),
            |machine, n| machine.handle(black_box(&payments[n % 1024])),
            CHECKED_AFTER,
            |machine| check(machine),
        ),
        Contender::new(
            "agentml, owned",
            || chart::Machine::builder("guarded").start().unwrap(),
            |machine, n| {
                _ = machine.send(black_box(chart::Event::Pay(payments[n % 1024].clone()))).unwrap()
            },
            CHECKED_AFTER,
            |machine| {
                assert_eq!(json!(machine.data()), json!({"count": EXPECTED.0, "last": EXPECTED.1}))
            },
        ),
    ]
}

#[derive(Default)]
struct Ledger {
    count: u64,
    last: String,
}

impl Ledger {
    fn send(&mut self, state: &mut State, pay: &Pay) {
        if let Some(next) = self.record(pay) {
            *state = next;
        }
    }

    fn record(&mut self, pay: &Pay) -> Option<State> {
        let (points, next) = match pay.amount {
            1001.. if !pay.note.is_empty() => (3, State::high()),
            501.. => (2, State::mid()),
            0.. => (1, State::low()),
            _ => return None,
        };
        self.count += points;
        self.last.clone_from(&pay.note);
        Some(next)
    }
}

#[state_machine(initial = "State::low()")]
impl Ledger {
    #[superstate]
    fn run(&mut self, event: &Pay) -> Outcome<State> {
        self.record(event).map_or(Handled, Transition)
    }

    #[state(superstate = "run")]
    fn low() -> Outcome<State> {
        Super
    }

    #[state(superstate = "run")]
    fn mid() -> Outcome<State> {
        Super
    }

    #[state(superstate = "run")]
    fn high() -> Outcome<State> {
        Super
    }
}
