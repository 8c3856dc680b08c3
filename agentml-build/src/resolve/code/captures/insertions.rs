//! The text that is added where closures are made.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use oxc_span::Span;

/// A place where functions are made.
pub(super) struct Site<'a> {
    pub(super) form: Form<'a>,
    /// The variables that they take from around them, and any `#private` member.
    pub(super) captured: BTreeSet<String>,
}

pub(super) enum Form<'a> {
    /// A function as a value, with the name that it gets from what it is assigned to.
    Function {
        span: Span,
        name: Cow<'a, str>,
        is_arrow: bool,
    },
    /// An object literal with functions in it.
    Object(Span),
    /// A function's declaration. Unless it is in a function's body, QuickJS makes a twin of it for
    /// the code outside its block.
    Declaration {
        name: &'a str,
        block: Block,
        has_twin: bool,
    },
    Class {
        body_start: u32,
    },
}

/// Where a declaration takes effect.
#[derive(Clone, Copy)]
pub(super) enum Block {
    /// Before the statement at this offset.
    Statements(u32),
    /// Before the case at this offset.
    Cases(u32),
    /// It is the whole branch of an `if`.
    Branch(Span),
}

/// Text to add, each piece with its offset.
#[derive(Default)]
pub(super) struct Insertions {
    openings: Vec<(u32, String)>,
    closings: Vec<(u32, String)>,
    statements: Vec<(u32, String)>,
}

impl Insertions {
    pub(super) fn add(&mut self, site: &Site<'_>, statement_ends: &mut HashSet<u32>) {
        const CALL: &str = "__agentml.captures";
        let readers = site.captured.iter().map(|name| {
            if name.starts_with('#') {
                format!("[\"{name}\"]")
            } else {
                format!("[\"{name}\", () => {name}]")
            }
        });
        let readers = format!("() => [{}]", readers.collect::<Vec<_>>().join(", "));
        match site.form {
            Form::Function { span, ref name, is_arrow } => {
                // The key names the function, and the comma keeps the object from becoming its `this`.
                // An arrow can start a statement, which a parenthesis would join to the line before.
                let key = serde_json::Value::from(&**name);
                let (open, close) = if is_arrow { (" ", "") } else { ("(0, ", ")") };
                let closing = format!("}}, {readers})[{key}]{close}");
                self.wrap(span, format!("{open}{CALL}({{[{key}]: "), closing);
                // Nothing can continue an arrow's body, but the next line could continue this call.
                if statement_ends.remove(&span.end) {
                    self.statements.push((span.end, ";".into()));
                }
            }
            Form::Object(span) => self.wrap(span, format!("({CALL}("), format!(", {readers}))")),
            Form::Declaration { name, block, has_twin } => {
                let call = format!("{CALL}({{{name}}}, {readers}, {has_twin})");
                match block {
                    Block::Statements(at) => self.statements.push((at, format!("{call}; "))),
                    // It is tested first, and its value is a new object, which nothing equals.
                    Block::Cases(at) => self.statements.push((at, format!("case {call}: "))),
                    Block::Branch(span) => self.wrap(span, format!("{{ {call}; "), " }".into()),
                }
            }
            Form::Class { body_start } => {
                let block = format!("static {{ {CALL}(this, {readers}); }}");
                self.statements.push((body_start, block));
            }
        }
    }

    fn wrap(&mut self, span: Span, opening: String, closing: String) {
        self.openings.push((span.start, opening));
        self.closings.push((span.end, closing));
    }

    pub(super) fn apply(self, source: &str) -> String {
        // Where several meet, the innermost closes first, and the outermost opens first.
        let closings = self.closings.into_iter().rev();
        let mut pieces: Vec<_> = closings.chain(self.statements).chain(self.openings).collect();
        pieces.sort_by_key(|(at, _)| *at);
        let (mut code, mut copied) = (String::new(), 0);
        for (at, text) in pieces {
            code.extend([&source[copied..at as usize], &text]);
            copied = at as usize;
        }
        code + &source[copied..]
    }
}
