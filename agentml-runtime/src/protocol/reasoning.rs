//! Reasoning that a model writes into the text of its reply. It is never the answer.

/// How each family of models opens and closes its reasoning. Case does not count.
const TAGS: [(&str, &str); 12] = [
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<thought>", "</thought>"),
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|start_thinking|>", "<|end_thinking|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
];
/// So many of the first are words that an author may ask for as a part of the answer.
const ORDINARY: usize = 3;

/// Whether `text` has a tag that opens or closes reasoning.
pub(super) fn has_tag(text: &str) -> bool {
    has_any(text, &TAGS)
}

fn has_any(text: &str, tags: &[(&str, &str)]) -> bool {
    let text = text.to_ascii_lowercase();
    tags.iter().any(|(open, close)| text.contains(open) || text.contains(close))
}

/// What follows each closing tag that leaves no reasoning open, the longest first.
pub(super) fn tails(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let (lower, mut tags) = (text.to_ascii_lowercase(), Vec::new());
    for (kind, (open, close)) in TAGS.iter().enumerate() {
        tags.extend(lower.match_indices(open).map(|(at, _)| (at, kind, true)));
        tags.extend(lower.match_indices(close).map(|(at, _)| (at + close.len() - 1, kind, false)));
    }
    tags.sort_unstable();
    let mut is_open = [false; TAGS.len()];
    tags.retain(|&(_, kind, opens)| {
        is_open[kind] = opens;
        !is_open.contains(&true)
    });
    tags.into_iter().map(|(last, ..)| &text[last + 1..])
}

/// The text that follows a reply's reasoning, or why there is none.
pub(super) fn answer_in(text: &str) -> Result<&str, &'static str> {
    let mut answer = if opening(text).is_some() { text } else { after_unopened(text) };
    let lower = text.to_ascii_lowercase();
    while let Some((close, inside)) = opening(answer) {
        let end = lower[text.len() - inside.len()..].find(close);
        let end = end.ok_or("the reply ends in the middle of its reasoning")?;
        answer = inside[end + close.len()..].trim_start();
    }
    if answer.is_empty() && !text.is_empty() {
        return Err("the reply has reasoning, but no answer");
    }
    if answer.split('`').step_by(2).any(|prose| has_any(prose, &TAGS[ORDINARY..])) {
        return Err(
            "the answer has reasoning in it; a tag that it only mentions belongs in backticks",
        );
    }
    Ok(answer)
}

fn trim_start(text: &str) -> &str {
    text.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}')
}

/// If `text` starts with reasoning, the tag that will close it and all that follows the opening one.
fn opening(text: &str) -> Option<(&'static str, &str)> {
    let text = trim_start(text);
    TAGS.iter().find_map(|(open, close)| {
        let (start, inside) = text.split_at_checked(open.len())?;
        start.eq_ignore_ascii_case(open).then_some((*close, inside))
    })
}

/// Some chat templates put the opening tag in the prompt, so the reply has only the closing one. Text
/// that is about such tags has them in backticks, or inside a sentence.
fn after_unopened(text: &str) -> &str {
    let lower = text.to_ascii_lowercase();
    let closings = TAGS.iter().filter_map(|(open, close)| Some((lower.find(close)?, open, close)));
    let Some((at, open, close)) = closings.min() else { return text };
    let (before, after) = (&lower[..at], &text[at + close.len()..]);
    let is_in_sentence = before.ends_with(' ') && after.starts_with([' ', '.', ',']);
    let is_quoted = before.matches('`').count() % 2 == 1 && after.contains('`');
    if is_in_sentence || is_quoted || before.contains(open) { text } else { after.trim_start() }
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
        if self.is_answering {
            return piece.to_owned();
        }
        self.held.push_str(piece);
        let mut rest = &*self.held;
        loop {
            if let Some(close) = self.awaited {
                let Some(end) = rest.to_ascii_lowercase().find(close) else {
                    rest =
                        &rest[rest.floor_char_boundary(rest.len().saturating_sub(close.len()))..];
                    break;
                };
                (rest, self.awaited, self.has_reasoned) = (&rest[end + close.len()..], None, true);
            } else if let Some((close, inside)) = opening(rest) {
                (rest, self.awaited) = (inside, Some(close));
            } else {
                let start = trim_start(rest);
                // Past this much blank space, holding on would cost more with every piece.
                let is_short = rest.len() < 1024;
                rest = if self.has_reasoned { start } else { rest };
                if is_short
                    && TAGS.iter().any(|(open, _)| open.starts_with(&start.to_ascii_lowercase()))
                {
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
        ("\u{feff}<THINK>Hm.</THINK>Close it with `</think>`", "Close it with `</think>`"),
        ("  Dear Ada", "  Dear Ada"),
        ("<thin", "<thin"),
    ];

    #[test]
    fn the_answer_follows_all_of_the_reasoning() {
        let unopened = [("Hm.\n</think>\n\nDear Ada", "Dear Ada"), ("Hm. </think>Ada", "Ada")];
        for (text, answer) in REASONED.into_iter().chain(unopened) {
            assert_eq!(answer_in(text), Ok(answer));
        }
        for text in [
            "<think>Dear Ada",
            "<think>Hm.</think> ",
            "<think>A</think><think>B",
            "So.<think>A</think>B",
            "<think>A </think> B</think>C",
            "Ada<think>A",
        ] {
            answer_in(text).unwrap_err();
        }
    }

    #[test]
    fn text_about_the_tags_is_kept() {
        for text in [
            "Models end with `</think>` as a rule.",
            "<verdict>No</verdict><reasoning>It is late.</reasoning>",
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
