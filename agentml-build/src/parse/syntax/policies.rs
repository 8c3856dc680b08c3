//! Policies as they were written.

use super::ExprId;
use crate::source::{Span, Text};

/// `<rs:require enter>`
pub(crate) struct Policy {
    pub(crate) span: Span,
    pub(crate) enter: Text,
    pub(crate) approval: Option<Approvers>,
    pub(crate) unless: Option<ExprId>,
    pub(crate) covers: Vec<Text>,
}

/// Any one of these events approves. Each must have one of the roles.
pub(crate) struct Approvers {
    pub(crate) events: Vec<Text>,
    pub(crate) roles: Vec<Text>,
}

impl Approvers {
    pub(crate) fn has_role(&self, role: &str) -> bool {
        self.roles.iter().any(|own| own.as_str() == role)
    }
}

/// One clause of an `<rs:require call>` or an `<rs:limit>`.
pub(crate) struct CallPolicy {
    pub(crate) span: Span,
    pub(crate) calls: Vec<Text>,
    pub(crate) clause: Clause,
}

pub(crate) enum Clause {
    Order {
        since: Vec<Text>,
        until: Vec<Text>,
    },
    Holds(ExprId),
    Approved {
        by: Vec<Text>,
        unless: Option<ExprId>,
    },
    /// The names of arguments, or `*`.
    Trusted(Vec<Text>),
    Times(u32),
    Sum {
        of: ExprId,
        max: f64,
    },
}

impl CallPolicy {
    pub(crate) fn names(&self, call: &str) -> bool {
        self.calls.iter().any(|own| own.as_str() == call)
    }

    pub(crate) fn expression(&self) -> Option<ExprId> {
        match self.clause {
            Clause::Holds(expression) | Clause::Sum { of: expression, .. } => Some(expression),
            Clause::Approved { unless, .. } => unless,
            Clause::Order { .. } | Clause::Trusted(_) | Clause::Times(_) => None,
        }
    }

    pub(crate) fn is_limit(&self) -> bool {
        matches!(self.clause, Clause::Times(_) | Clause::Sum { .. })
    }
}
