//! Nanoseconds and allocations per event. `docs/performance.md` has the method and the figures.

mod deep;
mod flat;
mod guarded;
mod race;

fn main() {
    println!(
        "{:<10} {:<24} {:>9} {:>7} {:>12}",
        "chart", "contender", "ns/event", "ratio", "allocations"
    );
    race::run("flat", flat::contenders());
    race::run("deep", deep::contenders());
    race::run("guarded", guarded::contenders());
}
