//! `<rs:require call>` and `<rs:limit>`, as the gate holds a call to them.
#![expect(missing_docs, reason = "only generated code names these fields")]

use super::set::States;
use super::table::{StateId, VariableId};
use crate::value::js::{Eval, Value};

/// One clause of a policy. It holds in all of a conversation's charts.
pub struct CallPolicy {
    /// Host functions, tools and extensions' elements.
    pub calls: &'static [&'static str],
    pub clause: Clause,
}

pub enum Clause {
    Order { since: &'static [&'static str], until: &'static [&'static str] },
    Holds(Formula),
    Approved { by: &'static [&'static str], unless: Option<Formula> },
    Times(u32),
    Sum { of: Formula, name: &'static str, max: f64 },
}

/// An expression of a policy. It is native in every tier and reads copies, so no script can change its meaning.
pub struct Formula {
    pub text: &'static str,
    /// The chart whose variables or states it reads, if it reads any.
    pub chart: Option<u16>,
    pub reads: &'static [VariableId],
    pub evaluate: fn(&Operands<'_>) -> Eval<Value>,
}

/// A copy of what formulas read of one running chart.
#[derive(Clone, Default)]
pub(crate) struct Outlook {
    pub(crate) chart: u16,
    pub(crate) variables: Vec<(VariableId, Value)>,
    pub(crate) active: States,
}

/// All that a formula can read.
pub struct Operands<'a> {
    pub(crate) args: &'a Value,
    pub(crate) outlook: &'a Outlook,
    pub(crate) is_untainted: bool,
}

impl Operands<'_> {
    /// `_args`
    pub fn args(&self) -> Value {
        self.args.clone()
    }

    /// One of the variables that the formula lists.
    pub fn variable(&self, id: VariableId) -> Value {
        let mut variables = self.outlook.variables.iter();
        variables.find(|(own, _)| *own == id).map(|(_, value)| value.clone()).unwrap_or_default()
    }

    /// `In(state)`
    pub fn is_active(&self, state: StateId) -> bool {
        self.outlook.active.contains(&state)
    }

    /// `Untainted()`
    pub fn is_untainted(&self) -> bool {
        self.is_untainted
    }
}

impl CallPolicy {
    pub(crate) fn formula(&self) -> Option<&Formula> {
        match &self.clause {
            Clause::Holds(formula) | Clause::Sum { of: formula, .. } => Some(formula),
            Clause::Approved { unless, .. } => unless.as_ref(),
            Clause::Order { .. } | Clause::Times(_) => None,
        }
    }

    pub(crate) fn since(&self) -> &'static [&'static str] {
        if let Clause::Order { since, .. } = self.clause { since } else { &[] }
    }

    pub(crate) fn until(&self) -> &'static [&'static str] {
        if let Clause::Order { until, .. } = self.clause { until } else { &[] }
    }
}
