//! Nanoseconds and allocations per event. `docs/performance.md` has the method and the figures.
//!
//! Arguments name the charts to run. With none, all run.

mod deep;
mod flat;
mod guarded;
mod heap;
mod race;
mod size;
mod validated;
mod xstate;

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let run = |chart: &str, contenders: fn() -> Vec<race::Contender>| {
        if named.is_empty() || named.iter().any(|it| it == chart) {
            race::run(chart, contenders());
        }
    };
    println!(
        "{:<10} {:<24} {:>9} {:>9} {:>12}",
        "chart", "contender", "ns/event", "ratio", "allocations"
    );
    run("flat", || xstate::beside("flat", flat::contenders()));
    run("deep", || xstate::beside("deep", deep::contenders()));
    run("guarded", || xstate::beside("guarded", guarded::contenders()));
    run("validated", validated::contenders);
    run("size", size::contenders);
    println!("an idle flat machine with a UUID for its id: {} bytes", flat::idle_bytes());
}
