agentml_runtime::agentml!("broken.aml");

use broken::{Event, Machine};

fn main() {
    let mut machine = Machine::builder("c").start().unwrap();
    machine.send(Event::Close).unwrap();
    assert!(machine.is_active(broken::State::Done));
}
