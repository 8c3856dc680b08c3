//! Stored conversations. One binary keeps linking short.

mod drivers;
mod processes;
mod stage;
mod store;
mod temporal;

agentml_runtime::agentml!("../../../../examples/refund/refund.aml");
agentml_runtime::agentml!("reminder.aml");
agentml_runtime::agentml!("renamed.aml");
agentml_runtime::agentml!("spinner.aml");
agentml_runtime::agentml!("stranding.aml");
