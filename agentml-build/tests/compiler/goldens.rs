//! Each chart in `tests/golden` generates the code that is kept beside it.
//!
//! `TRYBUILD=overwrite cargo test -p agentml-build` rewrites that code, for review as a diff.

use agentml_build::Builder;

use crate::codes::{matches_snapshot, render};

#[test]
fn each_golden_chart_generates_the_code_beside_it() {
    let mut changed = Vec::new();
    for name in ["child", "decision", "extension", "policy", "script"] {
        let expansion = Builder::new().expand(format!("tests/golden/{name}.aml")).unwrap();
        assert_eq!(render(&expansion.warnings), "");
        if !matches_snapshot(&format!("tests/golden/{name}.rs"), &expansion.code) {
            changed.push(name);
        }
    }
    assert!(changed.is_empty(), "the generated code has changed for {changed:?}");
}
