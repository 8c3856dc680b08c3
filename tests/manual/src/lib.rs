//! The code in the README and the manual, compiled.
#![cfg(test)]

#[allow(unused, reason = "fragments are only compiled")]
mod given;

#[allow(
    unused,
    non_local_definitions,
    clippy::needless_question_mark,
    reason = "fragments are only compiled"
)]
mod pages {
    include!(concat!(env!("OUT_DIR"), "/pages.rs"));
}

#[test]
fn the_readme_shows_the_error_that_its_edit_gives() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("desk.aml");
    let document = include_str!(concat!(env!("OUT_DIR"), "/desk.aml"));
    std::fs::write(
        &path,
        document.replace("That is more than any order costs.", "Too much for ${card}."),
    )
    .unwrap();
    let found = agentml_build::Builder::new().check(&path);
    let error = found.iter().find(|it| it.level() == agentml_build::Level::Error).unwrap();
    let shown = error.to_string().replace(path.to_str().unwrap(), "src/desk.aml");
    assert!(include_str!("../../../README.md").contains(&shown), "{shown}");
}
