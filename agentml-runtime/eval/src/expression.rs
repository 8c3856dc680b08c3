//! The conditions in a case's `holds`, which the runtime's script engine evaluates.

use std::collections::BTreeSet;

use agentml_runtime::__private::{Script, Value};
use anyhow::{Result, ensure};
use oxc_allocator::Allocator;
use oxc_ast::ast::{AssignmentExpression, BindingIdentifier, IdentifierReference};
use oxc_ast_visit::Visit;
use oxc_parser::Parser;
use oxc_span::SourceType;
use serde_json::{Map, Value as Json};

use crate::yaml::{Word, unknown};

/// What a condition can read besides the chart's variables.
pub(crate) const OUTPUT: &str = "_output";
pub(crate) const REPLY: &str = "_reply";
pub(crate) const CALLS: &str = "_calls";

const MAX_BYTES: usize = 4096;
/// The parser recurses, at worst once for each byte.
const STACK_PER_BYTE: usize = 8 << 10;
/// The script engine has these for charts, but a condition here has no event and no states.
const CHARTS_OWN: [&str; 6] = ["In", "Untainted", "_event", "_ioprocessors", "_name", "_sessionid"];

/// A condition that parses.
#[derive(Debug)]
pub(crate) struct Expression {
    pub(crate) source: Word,
    /// The names that it reads, and does not declare.
    names: BTreeSet<String>,
}

#[derive(Default)]
struct Names {
    read: BTreeSet<String>,
    declared: BTreeSet<String>,
    has_assignment: bool,
}

impl<'a> Visit<'a> for Names {
    fn visit_identifier_reference(&mut self, reference: &IdentifierReference<'a>) {
        self.read.insert(reference.name.to_string());
    }

    fn visit_assignment_expression(&mut self, _: &AssignmentExpression<'a>) {
        self.has_assignment = true;
    }

    fn visit_binding_identifier(&mut self, binding: &BindingIdentifier<'a>) {
        self.declared.insert(binding.name.to_string());
    }
}

impl Expression {
    pub(crate) fn parse(source: Word) -> Result<Self> {
        let Word { text, place } = &source;
        ensure!(
            text.len() <= MAX_BYTES,
            place.error(format_args!("a condition may have {MAX_BYTES} bytes"))
        );
        let stack = (text.len() + 512) * STACK_PER_BYTE;
        let names = stacker::maybe_grow(stack, stack, || {
            let (allocator, mut names) = (Allocator::default(), Names::default());
            // In brackets, as it is evaluated, nothing can follow it unnoticed.
            let whole = format!("({text}\n)");
            match Parser::new(&allocator, &whole, SourceType::script()).parse_expression() {
                Ok(tree) => {
                    names.visit_expression(&tree);
                    match names.has_assignment {
                        true => Err("this assigns, and checks nothing: compare with `===`".into()),
                        false => Ok(&names.read - &names.declared),
                    }
                }
                Err(errors) => {
                    let first = errors.first().map(ToString::to_string).unwrap_or_default();
                    Err(format!("this is not an ECMAScript expression: {first}"))
                }
            }
        });
        Ok(Self { names: names.map_err(|reason| place.error(reason))?, source })
    }

    /// Refuses a name that is neither `known` nor ECMAScript's own.
    pub(crate) fn admit(&self, known: &[&str]) -> Result<()> {
        let is_global = |name: &str| {
            let test = format!("{} in globalThis", Json::from(name));
            !CHARTS_OWN.contains(&name)
                && Script::new(&[], &[]).test_alone(&test, false).unwrap_or(false)
        };
        match self.names.iter().find(|name| !known.contains(&&***name) && !is_global(name)) {
            Some(stray) => Err(self.source.place.error(unknown(stray, "a variable", known))),
            None => Ok(()),
        }
    }

    /// Whether it has a string or a regular expression in it.
    pub(crate) fn may_quote(&self) -> bool {
        self.source.text.contains(['\'', '"', '`', '/'])
    }

    pub(crate) fn reads(&self, is_meant: impl Fn(&str) -> bool) -> bool {
        self.names.iter().any(|name| is_meant(name))
    }

    /// The error is what it threw, whose text is withheld if the scope `has_secrets`.
    pub(crate) fn holds(
        &self,
        scope: &Map<String, Json>,
        has_secrets: bool,
    ) -> Result<bool, String> {
        let read = scope.iter().filter(|(name, _)| self.names.contains(*name));
        let variables: Vec<_> = read.map(|(name, value)| (&**name, Value::from(value))).collect();
        let test = |source: &str| Script::new(&variables, &[]).test_alone(source, has_secrets);
        // An empty array and a function both count as true, so a slip would make a check that cannot fail.
        if !test(&format!("typeof ({}\n) === 'boolean'", self.source.text))? {
            return Err("its value is neither `true` nor `false`".into());
        }
        test(&self.source.text)
    }
}
