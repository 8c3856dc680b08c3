//! The names in expressions and scripts. Terms say what is meant, and mentions say exactly where.

use super::{Indexer, Sort, Symbol, Usage};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::resolve::code::{Mention, Mentions};
use crate::source::{Span, Text};

impl Indexer<'_> {
    pub(super) fn code(&mut self) {
        let chart = self.chart;
        for (expression, code) in chart.document.expressions.iter().zip(&chart.code) {
            let mentions = Mentions::of(expression);
            for term in code.term.descendants() {
                match &term.kind {
                    Kind::Variable(variable) => self.variable(*variable, term.span, &mentions),
                    Kind::In(state) => {
                        let id = &chart.states.ids[*state];
                        for string in within(term.span, &mentions.strings) {
                            let symbol = Symbol::in_chart(Sort::State, id, chart, self.sources);
                            self.push(symbol, string.span, Usage::Uses);
                        }
                    }
                    Kind::Binary("==" | "===" | "!=" | "!==", left, right) => {
                        self.compared_event(left, right, &mentions);
                        self.compared_event(right, left, &mentions);
                    }
                    _ => {}
                }
            }
        }
    }

    fn variable(&mut self, id: VariableId, span: Span, mentions: &Mentions) {
        let variable = &self.chart.variables[id];
        let symbol = Symbol::variable(id, self.chart, self.sources);
        // A script's term has, at the place of the whole script, each variable that it declares.
        let declared = mentions.bindings.iter().find(|binding| binding.text == variable.name);
        if let Some(binding) = declared.filter(|binding| span.contains(binding.span)) {
            return self.push(symbol, binding.span, Usage::Declares);
        }
        for reference in within(span, &mentions.references) {
            let usage = match reference.span {
                place if place == variable.span => Usage::Declares,
                place if mentions.shorthands.contains(&place) => Usage::Shorthand,
                _ => Usage::Uses,
            };
            self.push(symbol.clone(), reference.span, usage);
        }
    }

    /// `_event.name === 'name'`
    fn compared_event(&mut self, subject: &Term, value: &Term, mentions: &Mentions) {
        if let (Kind::EventName, Kind::Text(_), [name]) =
            (&subject.kind, &value.kind, within(value.span, &mentions.strings))
        {
            self.event(&Text::verbatim(&name.text, name.span.file, name.span.start), Usage::Uses);
        }
    }
}

fn within(span: Span, sorted: &[Mention]) -> &[Mention] {
    let from = &sorted[sorted.partition_point(|mention| mention.span.start < span.start)..];
    &from[..from.partition_point(|mention| mention.span.end <= span.end)]
}
