//! What the fuzz targets share. A target fails by a panic, a hang or running out of stack or memory.

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;

/// Compiles `agent.aml` among these files. Whatever the compiler accepts must come out as Rust.
pub fn compile(files: &[(&str, &[u8])]) {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    for (name, contents) in files {
        fs::write(FOLDER.path().join(name), contents).unwrap();
    }
    let builder = agentml_build::Builder::new().lenient(true);
    if let Ok(expansion) = builder.expand(FOLDER.path().join("agent.aml")) {
        syn::parse_file(&expansion.code).expect("the expansion is Rust");
    }
}
