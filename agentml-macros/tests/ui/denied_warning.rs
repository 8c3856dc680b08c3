#![deny(warnings)]

agentml_runtime::agentml!("stuck.aml");

fn main() {}
