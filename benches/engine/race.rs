//! Times contenders in turns, so that a busy machine slows them all alike.

use std::hint::black_box;
use std::time::Instant;

const ROUNDS: usize = 51;
/// A multiple of every chart's cycle of events.
const EVENTS_PER_ROUND: usize = 64 * 1024;

pub struct Contender {
    pub name: &'static str,
    /// Runs a round, and gives its nanoseconds per event.
    pub round: Box<dyn FnMut() -> f64>,
    pub is_in_process: bool,
}

impl Contender {
    /// `send` gives a machine its `n`th event. `check` sees another machine after `checked_after` events.
    pub fn new<M: 'static>(
        name: &'static str,
        start: impl Fn() -> M,
        send: impl Fn(&mut M, usize) + 'static,
        checked_after: usize,
        check: impl Fn(&M),
    ) -> Self {
        let mut checked = start();
        (0..checked_after).for_each(|n| send(&mut checked, n));
        check(&checked);

        let mut machine = start();
        let round = move || {
            let start = Instant::now();
            (0..EVENTS_PER_ROUND).for_each(|n| send(black_box(&mut machine), n));
            start.elapsed().as_nanos() as f64 / EVENTS_PER_ROUND as f64
        };
        Self { name, round: Box::new(round), is_in_process: true }
    }
}

/// Prints each contender's median, and its ratio to the first one's.
pub fn run(chart: &str, mut contenders: Vec<Contender>) {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.push((contender.round)());
        }
    }
    let mut baseline = None;
    for (mut contender, mut times) in contenders.into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        let median = times[ROUNDS / 2];
        let ratio = median / *baseline.get_or_insert(median);

        let allocations = crate::heap::measure(|| _ = (contender.round)()).allocations;
        let allocations = match contender.is_in_process {
            true => format!("{:.2}", allocations as f64 / EVENTS_PER_ROUND as f64),
            false => String::new(),
        };
        println!("{chart:<10} {:<24} {median:>9.1} {ratio:>9.2} {allocations:>12}", contender.name);
    }
}
