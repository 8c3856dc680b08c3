//! The tags around reasoning, and the blocks that they make.

use super::code::prose;

/// How a family of models opens and closes its reasoning. Case and attributes do not count.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub(super) open: &'static str,
    pub(super) close: &'static str,
}

pub(super) const TAGS: [Tag; 13] = [
    Tag::new("<thinking>", "</thinking>"),
    Tag::new("<reasoning>", "</reasoning>"),
    Tag::new("<thought>", "</thought>"),
    Tag::new("<think>", "</think>"),
    Tag::new("<seed:think>", "</seed:think>"),
    Tag::new("<mm:think>", "</mm:think>"),
    Tag::new("[think]", "[/think]"),
    Tag::new("◁think▷", "◁/think▷"),
    Tag::new("<|start_thinking|>", "<|end_thinking|>"),
    Tag::new("<|begin_of_thought|>", "<|end_of_thought|>"),
    Tag::new("<|channel>thought", "<channel|>"),
    Tag::new("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    Tag::new("<|channel|>commentary", "<|channel|>final<|message|>"),
];
/// So many of the first are words that an author may ask for as a part of the answer.
pub(super) const ORDINARY: usize = 3;

impl Tag {
    const fn new(open: &'static str, close: &'static str) -> Self {
        Self { open, close }
    }

    /// The opening tag, up to where its attributes would start.
    pub(super) fn name(self) -> &'static str {
        self.open.trim_end_matches('>')
    }

    /// What follows the opening tag, or its name if it has attributes, where `text` starts with it.
    pub(super) fn after_opening(self, text: &str) -> Option<&str> {
        let (name, rest) = text.split_at_checked(self.name().len())?;
        if !name.eq_ignore_ascii_case(self.name()) {
            return None;
        }
        let has_attribute = || {
            let is_in_name = |it: char| it.is_ascii_alphanumeric() || matches!(it, '-' | '_' | ':');
            rest.starts_with(char::is_whitespace)
                && rest.trim_start().trim_start_matches(is_in_name).starts_with('=')
        };
        rest.strip_prefix(&self.open[name.len()..]).or_else(|| has_attribute().then_some(rest))
    }

    /// The start and end of each opening tag in `prose`.
    fn openings(self, prose: &str) -> impl Iterator<Item = (usize, usize)> {
        let starts = prose.match_indices(self.name()).map(|(at, _)| at);
        starts
            .filter_map(move |at| Some((at, prose.len() - self.after_opening(&prose[at..])?.len())))
    }

    /// Whether `prose` opens or closes such reasoning.
    pub(super) fn is_in(self, prose: &str) -> bool {
        prose.contains(self.close) || self.openings(prose).next().is_some()
    }
}

/// A stretch of reasoning.
pub(super) struct Block {
    /// Some chat templates put the opening tag in the prompt, and then there is none.
    pub(super) start: Option<usize>,
    pub(super) end: usize,
    pub(super) tag: Tag,
}

/// The outermost blocks of `text` that are closed, in order.
pub(super) fn blocks(text: &str) -> Vec<Block> {
    let (prose, mut marks) = (prose(text), Vec::new());
    for tag in &TAGS {
        marks.extend(tag.openings(&prose).map(|(start, end)| (start, end, tag, true)));
        let closings = prose.match_indices(tag.close);
        marks.extend(closings.map(|(at, close)| (at, at + close.len(), tag, false)));
    }
    marks.retain(|&(start, end, ..)| !is_mention(&text[..start], &text[end..]));
    marks.sort_unstable_by_key(|mark| mark.0);
    // Two kinds of reasoning may have one closing tag.
    marks.dedup_by_key(|mark| mark.0);

    let (mut blocks, mut open, mut depth) = (Vec::new(), None::<(usize, &Tag)>, 0_usize);
    for (start, end, tag, opens) in marks {
        match (open, opens) {
            (Some((_, outer)), _) if outer.close != tag.close => {}
            (None, true) => open = Some((start, tag)),
            // Only tags in the style of XML nest, and one that is written twice in a row counts once.
            (Some(_), true) => {
                let is_repeated = prose[..start].trim_end().ends_with(tag.open);
                depth += usize::from(tag.close.starts_with("</") && !is_repeated);
            }
            (Some(_), false) if depth > 0 => depth -= 1,
            (_, false) => blocks.push(Block { start: open.take().map(|it| it.0), end, tag: *tag }),
        }
    }
    blocks
}

/// Whether a tag between these texts is in quotes, or in the middle of a sentence.
fn is_mention(before: &str, after: &str) -> bool {
    let goes_on = |it: &str| it.starts_with(|next: char| next.is_lowercase() || next == '(');
    match before.chars().next_back().filter(|_| may_precede_mention(before)) {
        Some(' ') => {
            after.starts_with(['.', ',', ';', ':', '?', '!', ')'])
                || after.strip_prefix(' ').is_some_and(goes_on)
        }
        Some(quote) => after.starts_with(quote),
        None => false,
    }
}

pub(super) fn may_precede_mention(text: &str) -> bool {
    let opens_quote = |it: &str| it.ends_with([' ', '(']);
    text.strip_suffix(['"', '\'']).is_some_and(opens_quote)
        || text.strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_alphabetic))
}
