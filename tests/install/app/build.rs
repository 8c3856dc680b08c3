//! Compiles a document that has a schema file.

fn main() -> Result<(), charts_build::Error> {
    charts_build::compile("reservation.aml")
}
