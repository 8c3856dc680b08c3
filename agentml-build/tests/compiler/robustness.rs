//! No input makes the compiler panic or overflow its stack.

use fastrand::Rng;

use crate::{document, expand, only_error};

#[test]
fn damaged_documents_compile_or_give_errors() {
    let originals = [
        include_str!("../../../examples/refund/refund.aml"),
        include_str!("../../../examples/research/research.aml"),
    ];
    let (mut rng, mut compiled) = (Rng::with_seed(7), 0);
    for original in originals.iter().cycle().take(400) {
        let mut pieces: Vec<_> = original.split_inclusive(['"', '<', '>', ' ', '.', '{']).collect();
        let at = rng.usize(..pieces.len());
        match rng.u8(..4) {
            0 => drop(pieces.remove(at)),
            1 => pieces[at] = pieces[rng.usize(..pieces.len())],
            2 => pieces.insert(
                at,
                rng.choice(["é", "😀", "'", "&", "\0", "${", "}}", "$ref", "\\", "*"]).unwrap(),
            ),
            _ => pieces.truncate(at),
        }
        match expand(&pieces.concat()) {
            Ok(_) => compiled += 1,
            Err(error) => assert!(
                error.diagnostics().iter().all(|it| it.code() != "internal-error"),
                "{error}"
            ),
        }
    }
    assert!((1..400).contains(&compiled));
}

#[test]
fn input_past_a_limit_is_refused() {
    let logging = |expression: String| {
        document(&format!("<state><onentry><log expr='{expression}'/></onentry></state>"))
    };
    let documents = [
        document(&"<state>".repeat(100_000)),
        document(&" ".repeat(17 << 20)),
        logging("(".repeat(60_000) + "1" + &")".repeat(60_000)),
        logging("1+".repeat(100_000) + "1"),
        logging("1+".repeat(60_000) + "1"),
        logging("!".repeat(100_000) + "1"),
        logging("1?1:".repeat(30_000) + "1"),
        logging("a=>".repeat(40_000) + "1"),
        document(&format!("<script>{}1</script><state/>", "if(1)".repeat(100_000))),
        document(&format!(
            "<state><transition event='e' schema='{}'/></state>",
            r#"{"items":"#.repeat(100_000)
        )),
    ];
    expand(&logging("[".repeat(127) + "1" + &"]".repeat(127))).unwrap();
    only_error(expand(&logging("[".repeat(120_000))));
    for document in documents {
        let error = only_error(expand(&document));
        assert!(
            ["more than", "larger than", "limit"].iter().any(|it| error.message().contains(it)),
            "{}",
            error.message()
        );
    }
}
