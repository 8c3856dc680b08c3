//! How a chart's variables change: not at all, by one at a time, or freely.

use super::Traffic;
use super::gaps::{MAX_WRITES, is_length};
use crate::analysis::logic::is_same;
use crate::parse::syntax::Written;
use crate::resolve::code::term::{Kind, Term, VariableId};

/// The ways in which a counter goes. A value that can jump has neither.
#[derive(Clone, Copy, Default)]
pub(super) struct Steps {
    pub(super) up: bool,
    pub(super) down: bool,
}

impl Traffic<'_> {
    /// Whether a variable is given something other than a constant.
    pub(crate) fn is_computed(&self, variable: VariableId) -> bool {
        let is_constant = |write: &Written| matches!(*write, Written::Expr(value) if self.graph.chart.code[value].term.constant().is_some());
        self.content.pushed_to.contains(&variable)
            || self
                .content
                .values
                .get(&variable)
                .is_some_and(|writes| !writes.iter().take(MAX_WRITES).all(is_constant))
    }

    pub(super) fn steps(&self, term: &Term) -> Steps {
        let Some(variable) = term.root_variable() else { return Steps::default() };
        let is_one = |term: &Term| term.constant() == Some(1.into());
        // A script's writes are not known, so it may count either way.
        let is_scripted = self.content.has_script();
        let (mut steps, either) = (Steps::default(), Steps { up: true, down: true });
        if is_length(term) && self.content.pushed_to.contains(&variable) {
            return either;
        }
        for write in self.content.values.get(&variable).into_iter().flatten().take(MAX_WRITES) {
            let Written::Expr(value) = *write else { return Steps::default() };
            let value = &self.graph.chart.code[value].term;
            match &value.kind {
                Kind::Binary("+", left, right)
                    if (is_same(left, term) && is_one(right))
                        || (is_one(left) && is_same(right, term)) =>
                {
                    steps.up = true;
                }
                Kind::Binary("-", left, right) if is_same(left, term) && is_one(right) => {
                    steps.down = true;
                }
                // A list that is made from itself gains or loses an item.
                _ if is_length(term) && value.variables().any(|read| read == variable) => {
                    return either;
                }
                // It starts again.
                _ if value.constant().is_some() || is_length(value) || is_length(term) => {}
                _ => return Steps::default(),
            }
        }
        if is_scripted && !steps.up && !steps.down { either } else { steps }
    }
}
