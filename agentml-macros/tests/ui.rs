//! What rustc prints for a broken agent, and for a program that does not fit its agent.

#[test]
fn errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
