//! Reasoning that a model writes into the text of its reply. It is never the answer.

mod code;
#[cfg(any(feature = "session", feature = "extract"))]
pub(super) mod filter;
mod tags;

use self::code::prose;
use self::tags::{ORDINARY, TAGS, Tag, blocks};

/// Whether `text` has a tag that opens or closes reasoning, outside backticks.
pub(super) fn has_tag(text: &str) -> bool {
    let prose = prose(text);
    TAGS.iter().any(|tag| tag.is_in(&prose))
}

/// What follows each block of reasoning, the longest first.
pub(super) fn tails(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    blocks(text).into_iter().map(|block| &text[block.end..])
}

/// The text that follows a reply's reasoning, or why there is none.
pub(super) fn answer_in(text: &str) -> Result<&str, &'static str> {
    let (mut answer, mut last) = (text, None);
    for block in blocks(text) {
        let next = text.len() - trim_start(answer).len();
        if !block.start.map_or(last.is_none(), |start| start == next) {
            break;
        }
        (answer, last) = (text[block.end..].trim_start(), Some(block.tag));
    }
    if opening(answer).is_some() {
        return Err("the reply ends in the middle of its reasoning");
    }
    if answer.is_empty() && !text.is_empty() {
        return Err("the reply has reasoning, but no answer");
    }
    let prose = prose(answer);
    // Either of two closing tags may be the real end of the reasoning.
    let ends_again = last.is_some_and(|tag| prose.contains(tag.close));
    if ends_again || TAGS[ORDINARY..].iter().any(|tag| tag.is_in(&prose)) {
        return Err(
            "the answer has reasoning in it; a tag that it only mentions belongs in backticks",
        );
    }
    Ok(answer)
}

fn trim_start(text: &str) -> &str {
    text.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}')
}

/// If `text` starts with reasoning, its tag and all that follows that.
fn opening(text: &str) -> Option<(Tag, &str)> {
    let text = trim_start(text);
    TAGS.iter().find_map(|tag| Some((*tag, tag.after_opening(text)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REASONED: &[(&str, &str)] = &[
        ("<think>It`s a draft.</think>It`s fine", "It`s fine"),
        ("<think>The key is `</think>Press it", "Press it"),
        ("<think>Use **`<think>x</think>`** or ``</think>``. Draft.</think>Hi", "Hi"),
        ("<think>So:\n```\n</think>\n```\nDraft.</think>Hi", "Hi"),
        ("<think>Wrap it in ```sh fences.\n</think>\n```\nls\n```", "```\nls\n```"),
        ("<thinking>I end with </thinking>, or \"</thinking>\". Draft.</thinking>Hi", "Hi"),
        ("<think>Use <think> tags? No.</think>Hi", "Hi"),
        ("<think> It is paid </think> Dear Ada", "Dear Ada"),
        ("<reasoning>A<reasoning>B</reasoning>Draft.</reasoning>Hi", "Hi"),
        ("<think>\n<think>\nHm.</think>Hi", "Hi"),
        ("<think\nmode=\"deep\">Hm.</think>Hi", "Hi"),
        ("<thought leadership> sells.", "<thought leadership> sells."),
        ("<think>I end with `</think>`. Draft: no.</think>Dear Ada", "Dear Ada"),
        ("<think>```\nDraft\n```</think>Dear `Ada`", "Dear `Ada`"),
        ("<think>A ` is\nodd.\n</think>\nType `", "Type `"),
        ("<think mode=\"deep\">Hm.</think>Dear Ada", "Dear Ada"),
        ("<|channel|>commentary<|message|>Hm.<|end|><|channel|>final<|message|>Ada", "Ada"),
        ("<think>Hm.</think>\n\nDear Ada", "Dear Ada"),
        (" <think>Paid?</think> <thinking>Yes.</thinking>Dear Ada", "Dear Ada"),
        ("[THINK]Größe?[/THINK]Dear Ada\n", "Dear Ada\n"),
        ("◁think▷Hm.◁/think▷<b>Ada</b>", "<b>Ada</b>"),
        ("\u{feff}<THINK>Hm.</THINK>Close it with `</think>`", "Close it with `</think>`"),
        ("  Dear Ada", "  Dear Ada"),
        ("<thin", "<thin"),
    ];

    #[test]
    fn the_answer_follows_all_of_the_reasoning() {
        let unopened = [
            ("Hm.\n</think>\n\nDear Ada", "Dear Ada"),
            ("Hm. </think>Ada", "Ada"),
            ("It`s a draft\n</thinking>\nUse `ls`", "Use `ls`"),
            ("I end with `</thinking>`.\n</thinking>\nHi", "Hi"),
        ];
        for (text, answer) in REASONED.iter().copied().chain(unopened) {
            assert_eq!(answer_in(text), Ok(answer));
        }
        for text in [
            "<think>Dear Ada",
            "<think>Hm.</think> ",
            "<think>A</think><think>B",
            "So.<think>A</think>B",
            "<think>A </think> B</think>C",
            "Ada<think>A",
            "<think>I end with `</think>`. Draft: no.",
            "<think>So:\n```\n</think>\n```\nDraft: no.",
            "<think>It`s `</think>` that ends. Draft: no.",
            "<think>A<think>B</think>Draft: no.",
            "<think>A</think>It`s a draft\n</think>\nIt`s fine",
            "A</thought>Draft: no.</thought>Dear Ada",
        ] {
            answer_in(text).unwrap_err();
        }
    }

    #[test]
    fn text_about_the_tags_is_kept() {
        for text in [
            "Models end with `</think>` as a rule.",
            "<verdict>No</verdict><reasoning>It is late.</reasoning>",
            "<verdict>No</verdict><reasoning lang=\"en\">It is late.</reasoning>",
            "Use ``<think>`` tags. The ` key is left of 1.",
            "Dear <think tank>, hello.",
            "````md\n<think>a</think>\n````",
            "Like this:\n```\n</think>\n```",
        ] {
            assert_eq!(answer_in(text), Ok(text));
        }
    }

    #[test]
    #[cfg(feature = "session")]
    fn a_stream_shows_the_answer_alone_however_it_is_cut() {
        for &(text, answer) in REASONED {
            let chars: Vec<char> = text.chars().collect();
            for size in 1..=chars.len() {
                let mut filter = filter::ReasoningFilter::default();
                let shown: String =
                    chars.chunks(size).map(|it| filter.pass(&String::from_iter(it))).collect();
                assert_eq!(shown + &filter.finish(), answer);
            }
        }
    }
}
