//! Compiles the one example that does not use the macro.

fn main() -> Result<(), agentml_build::Error> {
    agentml_build::compile("examples/reservation/reservation.aml")
}
