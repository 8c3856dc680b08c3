agentml_runtime::agentml!("shop.aml", strict);
agentml_runtime::agentml!(shop);
agentml_runtime::agentml!("missing.aml");

fn main() {
    let _ = missing::Machine::builder("c");
}
