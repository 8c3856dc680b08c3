//! Reasoning that a model writes into the text of its reply. It is never the answer.

/// How each family of models opens and closes its reasoning. Case and attributes do not count.
const TAGS: [(&str, &str); 13] = [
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
    ("<|channel|>commentary", "<|channel|>final<|message|>"),
];
/// So many of the first are words that an author may ask for as a part of the answer.
const ORDINARY: usize = 3;

/// Whether `text` has a tag that opens or closes reasoning.
pub(super) fn has_tag(text: &str) -> bool {
    has_any(&text.to_ascii_lowercase(), &TAGS)
}

fn has_any(lower: &str, tags: &[(&str, &str)]) -> bool {
    tags.iter().any(|(open, close)| places(lower, open).next().is_some() || lower.contains(close))
}

/// Where the tag `open` stands in `lower`.
fn places(lower: &str, open: &str) -> impl Iterator<Item = usize> {
    let starts = lower.match_indices(open.trim_end_matches('>')).map(|(at, _)| at);
    starts.filter(move |&at| after_tag(&lower[at..], open).is_some())
}

/// What follows the tag `open`, if `text` starts with it.
fn after_tag<'a>(text: &'a str, open: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(open.len())?;
    let (found, wanted) =
        start.strip_suffix(' ').zip(open.strip_suffix('>')).unwrap_or((start, open));
    found.eq_ignore_ascii_case(wanted).then_some(rest)
}

/// Whether each backtick in `text` has a partner.
pub(super) fn has_paired_backticks(text: &str) -> bool {
    text.matches('`').count().is_multiple_of(2)
}

/// `text` in lower case, with blanks for the bytes in backticks. A stray backtick leaves it unknown which
/// of the others open and which close, so then none counts.
fn prose(text: &str) -> String {
    let mut lower = text.to_ascii_lowercase();
    if has_paired_backticks(text) {
        let mut backticks = text.match_indices('`').map(|(at, _)| at);
        while let Some((start, end)) = backticks.next().zip(backticks.next()) {
            lower.replace_range(start..end, &" ".repeat(end - start));
        }
    }
    lower
}

/// What follows each closing tag that leaves no reasoning open, the longest first.
pub(super) fn tails(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let (lower, mut tags) = (text.to_ascii_lowercase(), Vec::new());
    for (kind, (open, close)) in TAGS.iter().enumerate() {
        tags.extend(places(&lower, open).map(|at| (at, kind, true)));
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
    // By the line, so that a stray backtick in the reasoning does not pair with one in the answer.
    let lower: String = text.split_inclusive('\n').map(prose).collect();
    while let Some((close, inside)) = opening(answer) {
        let end = lower[text.len() - inside.len()..].find(close);
        let end = end.ok_or("the reply ends in the middle of its reasoning")?;
        answer = inside[end + close.len()..].trim_start();
    }
    if answer.is_empty() && !text.is_empty() {
        return Err("the reply has reasoning, but no answer");
    }
    let (reasoning, said) = (lower[..text.len() - answer.len()].trim_end(), prose(answer));
    // Either of two such tags may be the real end of the reasoning.
    let closes_again = |(_, close): &(_, &str)| reasoning.ends_with(close) && said.contains(close);
    if has_any(&said, &TAGS[ORDINARY..]) || TAGS.iter().any(closes_again) {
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
    TAGS.iter().find_map(|(open, close)| Some((*close, after_tag(text, open)?)))
}

/// Some chat templates put the opening tag in the prompt, so the reply has only the closing one. Text
/// that is about such tags has them in backticks, or inside a sentence.
fn after_unopened(text: &str) -> &str {
    let lower = text.to_ascii_lowercase();
    let closings = TAGS.iter().filter_map(|(open, close)| Some((lower.find(close)?, open, close)));
    let Some((at, open, close)) = closings.min() else { return text };
    let (before, after) = (&lower[..at], &text[at + close.len()..]);
    let is_in_sentence = before.ends_with(' ') && after.starts_with([' ', '.', ',']);
    let is_quoted = !has_paired_backticks(before) && after.contains('`');
    let is_opened = places(before, open).next().is_some();
    if is_in_sentence || is_quoted || is_opened { text } else { after.trim_start() }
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
                let is_at = |it: &[u8]| it.eq_ignore_ascii_case(close.as_bytes());
                let Some(end) = rest.as_bytes().windows(close.len()).position(is_at) else {
                    // Enough for all but the tag's last byte, and for the two bytes before it.
                    let kept = rest.len().saturating_sub(close.len() + 1);
                    rest = &rest[rest.floor_char_boundary(kept)..];
                    break;
                };
                // A stream cannot wait for the backtick that closes.
                let before = rest[..end].strip_suffix('`');
                if !before.is_some_and(|it| it.ends_with([' ', '\n', '('])) {
                    (self.awaited, self.has_reasoned) = (None, true);
                }
                rest = &rest[end + close.len()..];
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

    const REASONED: [(&str, &str); 12] = [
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
            "<think>I end with `</think>`. Draft: no.",
            "<think>So:\n```\n</think>\n```\nDraft: no.</think>Dear Ada",
            "<thinking>I end with </thinking>. Draft: no.</thinking>Dear Ada",
            "<reasoning>A<reasoning>B</reasoning>Draft: no.</reasoning>Dear Ada",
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
