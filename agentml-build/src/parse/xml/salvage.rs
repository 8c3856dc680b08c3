//! The elements that half-typed text most likely means. Only an editor asks for these, and no build does.

use std::collections::HashMap;
use std::ops::Range;

use super::{Element, MAX_ATTRIBUTES, MAX_DEPTH, MAX_ELEMENTS, Parser, unescape};
use crate::diagnostic::Report;
use crate::source::{FileId, Text};

/// As [`super::parse`], but after it has reported a fault it closes what is open and skips what is stray.
pub(crate) fn parse_half_typed(text: &str, file: FileId, report: &mut Report) -> Option<Element> {
    super::parse(text, file, report).or_else(|| {
        let mut scanner = Scanner { text, position: 0, has_script_end: true };
        let tokens: Vec<_> =
            std::iter::from_fn(|| scanner.token()).take(4 * MAX_ELEMENTS).collect();
        build(Parser::new(text, file), tokens)
    })
}

enum Token<'a> {
    Characters(Range<usize>),
    Tag(Tag<'a>),
    Ignored,
}

struct Tag<'a> {
    kind: TagKind,
    name: &'a str,
    range: Range<usize>,
    /// The bytes of each name, and those of its value.
    attributes: Vec<[Range<usize>; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
enum TagKind {
    Start,
    /// A start tag without its `>`.
    Unfinished,
    Empty,
    End,
}

fn build(mut parser: Parser<'_>, tokens: Vec<Token<'_>>) -> Option<Element> {
    let (text, file) = (parser.text, parser.file);
    // For each name, how many of its elements have no end tag. Indentation tells which those are.
    let mut unclosed: HashMap<&str, isize> = HashMap::new();
    for token in &tokens {
        match token {
            Token::Tag(Tag { kind: TagKind::End, name, .. }) => {
                *unclosed.entry(name).or_default() -= 1
            }
            Token::Tag(tag) if tag.kind != TagKind::Empty => {
                *unclosed.entry(tag.name).or_default() += 1
            }
            _ => {}
        }
    }
    let mut open: Vec<Tag<'_>> = Vec::new();
    for token in tokens {
        let tag = match (token, parser.open.last_mut()) {
            (Token::Tag(tag), _) => tag,
            (Token::Characters(range), Some((element, _))) => {
                _ = unescape(text, range, true, &mut element.text);
                continue;
            }
            _ => continue,
        };
        if tag.kind == TagKind::End && open.iter().all(|outer| outer.name != tag.name) {
            continue;
        }
        while let [_, .., inner] = &open[..]
            && let Some(count @ 1..) = unclosed.get_mut(inner.name)
            && is_outside(text, &tag, inner)
        {
            *count -= 1;
            open.pop();
            parser.close_element(tag.range.start);
        }
        if tag.kind == TagKind::End {
            let depth = open.iter().rposition(|outer| outer.name == tag.name).unwrap_or(open.len());
            for inner in open.drain(depth..).rev() {
                parser.close_element(if inner.name == tag.name {
                    tag.range.end
                } else {
                    tag.range.start
                });
            }
        } else {
            let pair = |[name, value]: &[Range<usize>; 2]| {
                let mut unescaped = Text::verbatim("", file, value.start);
                _ = unescape(text, value.clone(), true, &mut unescaped);
                (Text::verbatim(&text[name.clone()], file, name.start), unescaped)
            };
            let pairs = tag.attributes.iter().take(MAX_ATTRIBUTES).map(pair).collect();
            let name = Text::verbatim(tag.name, file, tag.range.start + 1);
            parser.open_element(name, pairs, tag.range.clone());
            if tag.kind == TagKind::Empty || parser.open.len() == MAX_DEPTH {
                parser.close_element(tag.range.end);
            } else {
                open.push(tag);
            }
        }
        if parser.root.is_some() {
            break;
        }
    }
    open.iter().for_each(|_| parser.close_element(text.len()));
    parser.root
}

/// Whether `tag` is laid out as if the element that `start` opens had ended.
fn is_outside(text: &str, tag: &Tag<'_>, start: &Tag<'_>) -> bool {
    let indentation = |tag: &Tag<'_>| {
        let before = text[..tag.range.start].trim_end_matches([' ', '\t']);
        before.ends_with('\n').then(|| tag.range.start - before.len())
    };
    let is_its_end = tag.kind == TagKind::End && tag.name == start.name;
    match (indentation(tag), indentation(start)) {
        (Some(own), Some(outer)) => own < outer || (own == outer && !is_its_end),
        _ => start.kind == TagKind::Unfinished && !is_its_end,
    }
}

struct Scanner<'a> {
    text: &'a str,
    position: usize,
    /// False once a search for `</script` has failed, so that it is not repeated.
    has_script_end: bool,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let is_there = self.rest().starts_with(prefix);
        self.position += if is_there { prefix.len() } else { 0 };
        is_there
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> Range<usize> {
        let (start, rest) = (self.position, self.rest());
        self.position += rest.find(|letter| !wanted(letter)).unwrap_or(rest.len());
        start..self.position
    }

    fn take_until(&mut self, end: &str) -> Range<usize> {
        let (start, rest) = (self.position, self.rest());
        self.position += rest.find(end).unwrap_or(rest.len());
        start..self.position
    }

    fn name(&mut self) -> Range<usize> {
        self.take_while(|letter| unicode_ident::is_xid_continue(letter) || "-.:".contains(letter))
    }

    fn token(&mut self) -> Option<Token<'a>> {
        if self.rest().is_empty() {
            return None;
        }
        if self.eat("<![CDATA[") {
            let inside = self.take_until("]]>");
            self.eat("]]>");
            return Some(Token::Characters(inside));
        }
        for (opener, closer) in [("<!--", "-->"), ("<?", ">"), ("<!", ">")] {
            if self.eat(opener) {
                self.take_until(closer);
                self.eat(closer);
                return Some(Token::Ignored);
            }
        }
        if self.text[..self.position].ends_with("<script>") && self.has_script_end {
            match self.rest().find("</script") {
                Some(1..) => return Some(Token::Characters(self.take_until("</script"))),
                found => self.has_script_end = found.is_some(),
            }
        }
        let start = self.position;
        if !self.eat("<") {
            return Some(Token::Characters(self.take_until("<")));
        }
        let is_end = self.eat("/");
        Some(match &self.text[self.name()] {
            "" => Token::Ignored,
            name if is_end => {
                self.eat(">");
                let range = start..self.position;
                Token::Tag(Tag { kind: TagKind::End, name, range, attributes: Vec::new() })
            }
            name => Token::Tag(self.start_tag(name, start)),
        })
    }

    fn start_tag(&mut self, name: &'a str, start: usize) -> Tag<'a> {
        let mut attributes = Vec::new();
        let kind = loop {
            self.take_while(char::is_whitespace);
            match self.rest().chars().next() {
                None | Some('<') => break TagKind::Unfinished,
                _ if self.eat("/>") => break TagKind::Empty,
                _ if self.eat(">") => break TagKind::Start,
                Some(first) => match self.name() {
                    key if key.is_empty() => self.position += first.len_utf8(),
                    key => attributes.push([key, self.value()]),
                },
            }
        };
        Tag { kind, name, range: start..self.position, attributes }
    }

    /// The value after an attribute's name, which is empty if there is none yet.
    fn value(&mut self) -> Range<usize> {
        let Some(quote) = ["=\"", "='"].into_iter().find(|opener| self.eat(opener)) else {
            return self.position..self.position;
        };
        let (start, rest) = (self.position, self.rest());
        // The next quote may be one that opens a later value.
        let quoted = rest.split_once(&quote[1..]);
        if let Some((inside, _)) = quoted.filter(|(inside, _)| !inside.ends_with('=')) {
            self.position += inside.len() + 1;
            return start..start + inside.len();
        }
        let inside = quoted.map_or(rest, |(inside, _)| inside);
        let line = match inside.split_once('\n') {
            Some((line, _)) => line,
            None if quoted.is_some() => inside.rsplit_once(' ').map_or("", |(own, _)| own),
            None => inside,
        };
        let tag_end = ["/>", "><"].iter().filter_map(|end| line.find(end)).min();
        self.position += tag_end.unwrap_or(line.strip_suffix('>').unwrap_or(line).len());
        start..self.position
    }
}
