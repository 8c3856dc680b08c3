agentml_runtime::agentml!("broken.aml");

#[allow(unused_imports)]
use broken::*;

fn main() {
    let mut machine = Machine::builder("c").start().unwrap();
    machine.send(Event::Close).unwrap();
    assert!(machine.is_active(State::Done));
}
