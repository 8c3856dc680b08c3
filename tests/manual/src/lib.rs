//! The code in the README and the manual, compiled, and their links, followed.
#![cfg(test)]

mod deploys;
mod documents;
#[allow(unused, reason = "fragments are only compiled")]
mod given;
mod links;
mod page;

#[allow(
    unused,
    non_local_definitions,
    clippy::needless_question_mark,
    reason = "fragments are only compiled"
)]
mod pages {
    include!(concat!(env!("OUT_DIR"), "/pages/all.rs"));
}
