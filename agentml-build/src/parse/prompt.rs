//! Prompt templates: `${expression}`, and the Go forms `{{.x}}`, `if`, `else`, `range` and `fetch`.

use super::Builder;
use super::syntax::Piece;
use crate::diagnostic::Code;
use crate::source::{Span, Text};

const MAX_NESTING: usize = 32;
const FORMS: &str = r#"a template takes {{.name}}, {{if .x}}, {{else}}, {{range .xs}}, {{end}} and {{fetch "URL"}}; write {{"{{"}} for two braces"#;

/// An `if` or a `range` that has not met its `end`.
struct Open {
    span: Span,
    is_range: bool,
    subject: Piece,
    /// The pieces that came before it.
    outer: Vec<Piece>,
    /// Its first branch, once `else` has ended that.
    first: Option<Vec<Piece>>,
    /// `else if` shares its `end` with the `if` before it.
    chained: bool,
}

#[derive(Default)]
struct Template {
    pieces: Vec<Piece>,
    open: Vec<Open>,
}

type Fault = (Span, String);

impl Builder<'_, '_> {
    pub(super) fn template(&mut self, text: &Text) -> Vec<Piece> {
        let quoted = text.as_str().strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
        // A whole template literal is ECMAScript, escapes and all. Text that merely starts and ends in code is not.
        let quoted = quoted.filter(|inside| !inside.starts_with('`') && !has_bare_backtick(inside));
        let text = match quoted {
            Some(inside) if !inside.contains("{{") => return vec![Piece::Value(self.value(text))],
            Some(inside) => &text.part(inside),
            None => text,
        };
        self.pieces(text).unwrap_or_else(|(span, message)| {
            self.report().error(Code::Template, span, message).help(FORMS);
            Vec::new()
        })
    }

    fn pieces(&mut self, text: &Text) -> Result<Vec<Piece>, Fault> {
        let mut template = Template::default();
        let mut rest = text.as_str();
        while let Some(start) =
            (0..rest.len()).find(|&at| matches!(rest.get(at..at + 2), Some("${" | "{{")))
        {
            let (before, opener, after) =
                (&rest[..start], &rest[start..start + 2], &rest[start + 2..]);
            let unclosed =
                || (text.part(opener).span(), format!("this `{opener}` is never closed"));
            if opener == "${" {
                let end = closing_brace(after).ok_or_else(unclosed)?;
                template.pieces.extend([
                    Piece::Text(before.to_owned()),
                    Piece::Value(self.value(&text.part(&after[..end]))),
                ]);
                rest = &after[end + 1..];
                continue;
            }
            let (action, following) = after.split_once("}}").ok_or_else(unclosed)?;
            let (action, before) =
                action.strip_prefix("- ").map_or((action, before), |it| (it, before.trim_end()));
            let (action, following) = action
                .strip_suffix(" -")
                .map_or((action, following), |it| (it, following.trim_start()));
            template.pieces.push(Piece::Text(before.to_owned()));
            self.template_action(&text.part(action.trim()), &mut template)?;
            rest = following;
        }
        template.pieces.push(Piece::Text(rest.to_owned()));
        match template.open.first() {
            Some(open) => Err((open.span, "this has no {{end}}".to_owned())),
            None => Ok(template.pieces),
        }
    }

    fn template_action(&mut self, action: &Text, template: &mut Template) -> Result<(), Fault> {
        let fault = |message: &str| (action.span(), message.to_owned());
        match &action.words()[..] {
            _ if action.as_str().starts_with("/*") && action.as_str().ends_with("*/") => {}
            _ if let Ok(literal) = serde_json::from_str(action.as_str()) => {
                template.pieces.push(Piece::Text(literal))
            }
            [keyword, subject] if matches!(keyword.as_str(), "if" | "range") => {
                let subject = self.template_value(subject, template)?;
                template.begin(action.span(), keyword.as_str() == "range", subject, false)?;
            }
            [keyword, rest @ ..] if keyword.as_str() == "else" => {
                let open = template.open.last_mut().filter(|open| open.first.is_none());
                open.ok_or_else(|| fault("this {{else}} has no {{if}} or {{range}}"))?.first =
                    Some(std::mem::take(&mut template.pieces));
                match rest {
                    [] => {}
                    [keyword, subject] if keyword.as_str() == "if" => {
                        let subject = self.template_value(subject, template)?;
                        template.begin(action.span(), false, subject, true)?;
                    }
                    _ => return Err(fault("only `if .x` can follow `else`")),
                }
            }
            [keyword] if keyword.as_str() == "end" => {
                while template.end().ok_or_else(|| fault("this {{end}} closes nothing"))? {}
            }
            [keyword, url] if keyword.as_str() == "fetch" => {
                let url = serde_json::from_str(url.as_str())
                    .map_err(|_| fault("`fetch` takes only a literal URL in double quotes"))?;
                template.pieces.push(Piece::Fetch(url));
            }
            [path] => {
                let value = self.template_value(path, template)?;
                template.pieces.push(value);
            }
            _ => return Err(fault("this form of template is not supported")),
        }
        Ok(())
    }

    /// `.a.b` is a variable, or inside a `range` a field of its item. `$.a` is always a variable.
    fn template_value(&mut self, path: &Text, template: &Template) -> Result<Piece, Fault> {
        let in_range = template.open.iter().any(|open| open.is_range && open.first.is_none());
        let from_root = path.as_str().strip_prefix("$.");
        let names = from_root.or(path.as_str().strip_prefix('.'));
        let is_path = |names: &&str| {
            names
                .split('.')
                .all(|name| !name.is_empty() && name.chars().all(unicode_ident::is_xid_continue))
        };
        match names.filter(is_path) {
            None if in_range && path.as_str() == "." => Ok(Piece::Item(Vec::new())),
            Some(names) if in_range && from_root.is_none() => {
                Ok(Piece::Item(names.split('.').map(str::to_owned).collect()))
            }
            Some(names) => Ok(Piece::Value(self.value(&path.part(names)))),
            None => Err((path.span(), format!("`{path}` is not a path such as `.name`"))),
        }
    }
}

impl Template {
    fn begin(
        &mut self,
        span: Span,
        is_range: bool,
        subject: Piece,
        chained: bool,
    ) -> Result<(), Fault> {
        if self.open.len() == MAX_NESTING {
            return Err((span, format!("templates nest at most {MAX_NESTING} deep")));
        }
        self.open.push(Open {
            span,
            is_range,
            subject,
            outer: std::mem::take(&mut self.pieces),
            first: None,
            chained,
        });
        Ok(())
    }

    /// Closes the innermost `if` or `range`, and says whether the one outside it ends too.
    fn end(&mut self) -> Option<bool> {
        let Open { is_range, subject, outer, first, chained, .. } = self.open.pop()?;
        let last = std::mem::replace(&mut self.pieces, outer);
        let (first, otherwise) = match first {
            Some(first) => (first, last),
            None => (last, Vec::new()),
        };
        self.pieces.push(match is_range {
            true => Piece::Range { over: Box::new(subject), each: first, otherwise },
            false => Piece::If { test: Box::new(subject), then: first, otherwise },
        });
        Some(chained)
    }
}

/// The `}` that closes a `${`, passing over nested braces and strings.
fn closing_brace(code: &str) -> Option<usize> {
    let (mut depth, mut quote, mut escaped) = (0_usize, None, false);
    for (at, character) in code.char_indices() {
        match (quote, character) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"' | '`') => quote = Some(character),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 => return Some(at),
            (None, '}') => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Whether a backtick in `text` would end a template literal.
fn has_bare_backtick(mut text: &str) -> bool {
    while let Some(at) = text.find(['`', '\\', '$']) {
        let after = &text[at + 1..];
        text = match text.as_bytes()[at] {
            b'`' => return true,
            b'\\' => &after[after.ceil_char_boundary(1)..],
            _ => after
                .strip_prefix('{')
                .and_then(|code| Some(&code[closing_brace(code)?..]))
                .unwrap_or(after),
        };
    }
    false
}
