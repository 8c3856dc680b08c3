//! Compiles the charts that replies and checkpoints are given to.

fn main() -> Result<(), agentml_build::Error> {
    agentml_build::compile("../examples/refund/refund.aml")?;
    agentml_build::compile("../tests/agents/charts/tangle.aml")?;
    agentml_build::compile("../tests/agents/charts/wire.aml")
}
