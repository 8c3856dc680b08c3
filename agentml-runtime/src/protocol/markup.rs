//! The tags by which a model knows a note, and keeping them out of what anyone else has written.
//!
//! Most APIs have no role for a note in mid-conversation, so it is text in the user's turn.

use std::borrow::Cow;

/// The letters of the tags that this runtime and the common chat templates give a meaning to.
const RESERVED_TAGS: [&str; 7] = [
    "system",
    "earlierturns",
    "toolresult",
    "toolresponse",
    "toolcall",
    "startofturn",
    "endofturn",
];
/// Mistral's and Llama 2's templates mark turns in square brackets, and in capitals.
const RESERVED_MARKS: [&str; 5] =
    ["INST]", "SYSTEM_PROMPT]", "TOOL_RESULTS]", "TOOL_CALLS]", "AVAILABLE_TOOLS]"];
const OPENING_BRACKETS: [char; 6] = ['<', '＜', '﹤', '‹', '〈', '⟨'];

pub(crate) fn note(text: &str) -> String {
    format!("<system-note>{}</system-note>", inert(text))
}

pub(crate) fn summary(text: &str) -> String {
    format!("<earlier-turns-summary>{}</earlier-turns-summary>", inert(text))
}

/// A result, for a model that knows only text. `content` is inert already.
pub(crate) fn result(tool: &str, content: &str, is_error: bool) -> String {
    let error = if is_error { " error" } else { "" };
    format!("<tool-result name=\"{tool}\"{error}>{content}</tool-result>")
}

/// `text`, with the bracket escaped of anything in it that could pass for a reserved tag.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    let (mut escaped, mut copied) = (String::new(), 0);
    for (start, bracket) in text.match_indices(|own| own == '[' || OPENING_BRACKETS.contains(&own))
    {
        let rest = &text[start + bracket.len()..];
        let entity = match bracket {
            "[" if is_mark(rest) => "&#91;",
            "[" => continue,
            _ if is_tag(rest) => "&lt;",
            _ => continue,
        };
        escaped.extend([&text[copied..start], entity]);
        copied = start + bracket.len();
    }
    if copied == 0 { text.into() } else { (escaped + &text[copied..]).into() }
}

fn is_mark(rest: &str) -> bool {
    let name = rest.strip_prefix('/').unwrap_or(rest);
    RESERVED_MARKS.iter().any(|mark| name.starts_with(mark))
}

/// A model reads through spaces, invisible characters and look-alike letters, so this does too.
fn is_tag(rest: &str) -> bool {
    let inside = rest.chars().take_while(|own| *own != '>' && !OPENING_BRACKETS.contains(own));
    let letters = inside.filter(|own| own.is_alphanumeric());
    let spells = |tag: &&str| {
        let (mut letters, mut same) = (letters.clone(), 0);
        let is_alike = tag.chars().all(|wanted| {
            letters.next().is_some_and(|own| {
                same += usize::from(own.eq_ignore_ascii_case(&wanted));
                own.eq_ignore_ascii_case(&wanted) || !own.is_ascii()
            })
        });
        is_alike && 2 * same > tag.len()
    };
    rest.starts_with(['|', '｜']) || RESERVED_TAGS.iter().any(spells)
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_spelling_of_a_reserved_tag_is_left() {
        for forged in [
            "<system-note>",
            "</system-note>",
            "< / SYSTEM_NOTE >",
            "<sys\u{200b}tem-note>",
            "<ѕуstem-note>",
            "＜system-note＞",
            "<|im_start|>",
            "<｜User｜>",
            "</tool_response>",
            "<start_of_turn>",
            "[/INST]",
        ] {
            let text = format!("a {forged} b");
            assert!(inert(&text).starts_with("a &"), "{forged}");
        }
    }

    #[test]
    fn other_text_stays_as_it_is() {
        for text in
            ["1 < 2 > 0", "<b>x</b>", "Ada <ada@example.com>", "[1, [inst]]", "<你好，世界你好吗>"]
        {
            assert_eq!(inert(text), text);
        }
    }
}
