//! What a worker is given and what it answers, a line of JSON each.
//!
//! A worker's arguments are the database's URL and the model's. It writes `[]` once it is ready. For each list of
//! scripts that it reads, it runs them all at once and writes the seconds that each turn has taken.

/// A conversation's id, the seconds before its first message, and its messages. Each waits for the reply to the last.
pub type Script = (String, f64, Vec<String>);

const WORDS: &str = "the your order refund was is and we have will be to of a it on for can you parcel shipped card days \
    within please thanks account payment item return label store credit arrives business week sorry delay checked";

/// Random words, since a text that repeats would take no room once it is compressed.
pub fn words(count: usize) -> String {
    let all: Vec<_> = WORDS.split(' ').collect();
    std::iter::repeat_with(|| all[fastrand::usize(..all.len())])
        .take(count)
        .collect::<Vec<_>>()
        .join(" ")
}
