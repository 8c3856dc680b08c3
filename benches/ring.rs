//! A chart of any size, for measuring how costs grow.

/// Groups of ten states, whose leaves pass `next` round in a ring and count it.
pub fn document(states: usize) -> String {
    let leaves = states / 10 * 9;
    let leaf = |n: usize| {
        format!(
            r#"<state id="s{n}"><transition event="next" target="s{}"><assign location="count" expr="count + 1"/></transition></state>"#,
            (n + 1) % leaves
        )
    };
    let group = |n: usize| {
        format!("<state id=\"g{n}\">{}</state>\n", (n * 9..n * 9 + 9).map(leaf).collect::<String>())
    };
    format!(
        r#"<scxml xmlns="http://www.w3.org/2005/07/scxml"><datamodel><data id="count" expr="0"/></datamodel>{}</scxml>"#,
        (0..states / 10).map(group).collect::<String>()
    )
}
