agentml_runtime::agentml!("ringing.aml");

struct Desk;

impl ringing::Host for Desk {}

fn main() {}
