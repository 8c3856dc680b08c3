//! Reasoning that a model writes into the text of its reply. It is never the answer.

/// How each family of models opens and closes its reasoning.
const TAGS: [(&str, &str); 10] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
];

/// Whether `text` has a tag that opens or closes reasoning.
pub(super) fn has_tag(text: &str) -> bool {
    TAGS.iter().any(|(open, close)| text.contains(open) || text.contains(close))
}

/// Each closing tag's place in `text`, in order, with its pair of tags.
fn closings(text: &str) -> Vec<(usize, &'static str, &'static str)> {
    let places = |&(open, close)| text.match_indices(close).map(move |(at, _)| (at, open, close));
    let mut found: Vec<_> = TAGS.iter().flat_map(places).collect();
    found.sort_unstable();
    found
}

/// What follows each closing tag, the longest first.
pub(super) fn tails(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    closings(text).into_iter().map(|(at, _, close)| &text[at + close.len()..])
}

/// The text that follows a reply's reasoning, or why there is none.
pub(super) fn answer_in(text: &str) -> Result<&str, &'static str> {
    let mut answer = if opening(text).is_some() { text } else { after_unopened(text) };
    while let Some((close, inside)) = opening(answer) {
        let unclosed = "the reply ends in the middle of its reasoning";
        answer = inside.split_once(close).ok_or(unclosed)?.1.trim_start();
    }
    if answer.is_empty() && !text.is_empty() {
        return Err("the reply has reasoning, but no answer");
    }
    Ok(answer)
}

/// If `text` starts with reasoning, the tag that will close it and all that follows the opening one.
fn opening(text: &str) -> Option<(&'static str, &str)> {
    let text = text.trim_start();
    TAGS.iter().find_map(|(open, close)| Some((*close, text.strip_prefix(open)?)))
}

/// Some chat templates put the opening tag in the prompt, so the reply has only the closing one. Text
/// that is about such tags quotes them, has them inside a sentence, or has both.
fn after_unopened(text: &str) -> &str {
    let Some(&(at, open, close)) = closings(text).first() else { return text };
    let (before, after) = (&text[..at], &text[at + close.len()..]);
    let is_in_sentence = before.ends_with([' ', '`', '"', '\'', '(']) && !after.starts_with('\n');
    let is_in_fence = before.matches("```").count() % 2 == 1;
    if is_in_sentence || is_in_fence || before.contains(open) { text } else { after.trim_start() }
}

/// Keeps the reasoning at the start of a stream from those who read along.
#[cfg(any(feature = "session", feature = "extract"))]
#[derive(Default)]
pub(crate) struct ReasoningFilter {
    /// What may yet turn out to be a tag.
    held: String,
    awaited: Option<&'static str>,
    has_reasoned: bool,
    is_answering: bool,
}

#[cfg(any(feature = "session", feature = "extract"))]
impl ReasoningFilter {
    /// Takes the next piece, and gives what is now known to be part of the answer.
    pub(crate) fn pass(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        let mut rest = &*self.held;
        while !self.is_answering {
            if let Some(close) = self.awaited {
                let Some((_, after)) = rest.split_once(close) else {
                    rest =
                        &rest[rest.floor_char_boundary(rest.len().saturating_sub(close.len()))..];
                    break;
                };
                (rest, self.awaited, self.has_reasoned) = (after, None, true);
            } else if let Some((close, inside)) = opening(rest) {
                (rest, self.awaited) = (inside, Some(close));
            } else {
                let start = rest.trim_start();
                // Past this much blank space, holding on would cost more with every piece.
                let is_short = rest.len() < 1024;
                rest = if self.has_reasoned { start } else { rest };
                if is_short && TAGS.iter().any(|(open, _)| open.starts_with(start)) {
                    break;
                }
                self.is_answering = !rest.is_empty();
                break;
            }
        }
        self.held = rest.to_owned();
        if self.is_answering { std::mem::take(&mut self.held) } else { String::new() }
    }

    /// What was held back at the end of the stream, and was no tag after all.
    pub(crate) fn finish(self) -> String {
        if self.awaited.is_some() { String::new() } else { self.held }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REASONED: [(&str, &str); 7] = [
        ("<think>Hm.</think>\n\nDear Ada", "Dear Ada"),
        (" <think>Paid?</think> <thinking>Yes.</thinking>Dear Ada", "Dear Ada"),
        ("[THINK]Größe?[/THINK]Dear Ada\n", "Dear Ada\n"),
        ("◁think▷Hm.◁/think▷<b>Ada</b>", "<b>Ada</b>"),
        ("<think>Hm.</think>Close it with </think>", "Close it with </think>"),
        ("  Dear Ada", "  Dear Ada"),
        ("<thin", "<thin"),
    ];

    #[test]
    fn the_answer_follows_all_of_the_reasoning() {
        let unopened = [("Hm.\n</think>\n\nDear Ada", "Dear Ada"), ("Hm.</think>Ada", "Ada")];
        for (text, answer) in REASONED.into_iter().chain(unopened) {
            assert_eq!(answer_in(text), Ok(answer));
        }
        for text in ["<think>Dear Ada", "<think>Hm.</think> ", "<think>A</think><think>B"] {
            answer_in(text).unwrap_err();
        }
    }

    #[test]
    fn text_about_the_tags_is_kept() {
        for text in [
            "Models end with `</think>` as a rule.",
            "The tag </think> ends it.",
            "They write:\n<think>\nHm.\n</think>\nand go on.",
            "Like this:\n```\n</think>\n```",
        ] {
            assert_eq!(answer_in(text), Ok(text));
        }
    }

    #[test]
    #[cfg(feature = "session")]
    fn a_stream_shows_the_answer_alone_however_it_is_cut() {
        for (text, answer) in REASONED {
            let chars: Vec<char> = text.chars().collect();
            for size in 1..=chars.len() {
                let mut filter = ReasoningFilter::default();
                let shown: String =
                    chars.chunks(size).map(|it| filter.pass(&String::from_iter(it))).collect();
                assert_eq!(shown + &filter.finish(), answer);
            }
        }
    }
}
