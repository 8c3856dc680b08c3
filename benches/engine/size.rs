//! The same ring at two sizes.

use std::hint::black_box;

use agentml_runtime::serde_json::json;
use agentml_runtime::{Chart, Machine};

use crate::race::Contender;

agentml_runtime::include_agent!("ring_100");
agentml_runtime::include_agent!("ring_1000");

const CHECKED_AFTER: usize = 1027;

pub fn contenders() -> Vec<Contender> {
    vec![
        ring::<ring_100::Chart>("100 states", ring_100::Event::Next, ring_100::State::S37),
        ring::<ring_1000::Chart>("1,000 states", ring_1000::Event::Next, ring_1000::State::S127),
    ]
}

fn ring<C: Chart>(name: &'static str, next: C::Event, expected: C::State) -> Contender {
    Contender::new(
        name,
        || Machine::<C>::builder("ring").start().unwrap(),
        move |machine, _| _ = machine.send(black_box(next.clone())).unwrap(),
        CHECKED_AFTER,
        |machine| {
            assert!(machine.is_active(expected));
            assert_eq!(json!(machine.data()), json!({"count": CHECKED_AFTER}));
        },
    )
}
