agentml_runtime::agentml!("scripted.aml");

fn main() {}
