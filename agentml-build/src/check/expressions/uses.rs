//! Each term of a chart, with how it is used.

use std::collections::HashSet;

use crate::analysis::types::{Inference, Type, opaque};
use crate::diagnostic::Report;
use crate::parse::syntax::{Action, ActionKind, Block, Document, ExprId, Form, Site};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term};
use crate::source::Text;

/// Code that is longer than this is not repeated in a message.
const MAX_QUOTED: usize = 60;

pub(super) struct Uses<'a> {
    pub(super) types: &'a Inference<'a>,
    pub(super) chart: &'a Chart,
    pub(super) all: Vec<Use<'a>>,
    /// Every action, nested ones included.
    pub(super) actions: Vec<&'a Action>,
    /// The `cond` of each transition.
    pub(super) guards: HashSet<ExprId>,
    /// The `cond` of each `<if>` and `<elseif>`.
    pub(super) branch_conditions: HashSet<ExprId>,
}

#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub(super) term: &'a Term,
    pub(super) parent: Option<&'a Term>,
    pub(super) expression: ExprId,
    /// It is evaluated whenever its expression is.
    pub(super) always_runs: bool,
    /// It is a guard, or joined to the rest of one by `&&`, so the transition needs it to be true.
    pub(super) is_required: bool,
    /// It is the callback of a method such as `filter`, or that callback's body, whose value is only tested.
    decides: bool,
}

impl<'a> Uses<'a> {
    pub(super) fn of(types: &'a Inference<'a>) -> Self {
        let (chart, document) = (types.reader.chart, &types.reader.chart.document);
        let actions: Vec<_> = blocks(document).flat_map(|block| actions(block)).collect();
        let guards: HashSet<_> =
            document.transitions.iter().filter_map(|transition| transition.cond).collect();
        let mut branch_conditions = HashSet::new();
        for action in &actions {
            if let ActionKind::If(branches) = &action.kind {
                branch_conditions.extend(branches.iter().filter_map(|(cond, _)| *cond));
            }
        }
        let mut all = Vec::new();
        for (expression, code) in chart.code.iter().enumerate() {
            let (Form::Value | Form::Script | Form::End) = document.expressions[expression].form
            else {
                continue;
            };
            // Terms do not tell a local from the variable of its name, and a function may run at any time.
            let has_scopes = code.effects.has_function || !code.effects.written.is_empty();
            let (term, is_required) = (&code.term, guards.contains(&expression));
            let mut pending = vec![Use {
                term,
                parent: None,
                expression,
                always_runs: true,
                is_required,
                decides: false,
            }];
            while let Some(used) = pending.pop() {
                let mut inner = used.inner();
                if has_scopes && matches!(used.term.kind, Kind::Opaque(_)) {
                    let is_call =
                        opaque::method_call(used.term, &document.expressions[expression].text)
                            .is_some();
                    inner.truncate(usize::from(is_call));
                }
                pending.extend(inner.into_iter().rev());
                all.push(used);
            }
        }
        Self { types, chart, all, actions, guards, branch_conditions }
    }

    /// The type of `term`, which is `used` or lies inside it.
    pub(super) fn type_of(&self, term: &'a Term, used: &Use<'a>) -> Type<'a> {
        self.types.of_term(term, used.expression)
    }

    pub(super) fn site(&self, expression: ExprId) -> Site {
        self.chart.document.expressions[expression].site
    }

    pub(super) fn text(&self, expression: ExprId) -> &'a Text {
        &self.chart.document.expressions[expression].text
    }

    /// A term as it was written.
    pub(super) fn source(&self, term: &Term, expression: ExprId) -> &'a str {
        self.text(expression).at(term.span.start..term.span.end)
    }

    /// A term as a message can show it.
    pub(super) fn quote(&self, term: &Term, expression: ExprId) -> &'a str {
        let source = self.source(term, expression);
        if source.len() > MAX_QUOTED || source.contains('\n') { "…" } else { source }
    }

    /// Whether nothing can make the type of `term` other than it is thought to be.
    pub(super) fn is_certain(&self, term: &Term, expression: ExprId, report: &Report) -> bool {
        // With transitions missing, more events may reach a state than are known to.
        let knows_event = !report.is_doubtful()
            || matches!(self.site(expression), Site::Transition(_))
            || term.descendants().all(|inner| !matches!(inner.kind, Kind::Payload));
        knows_event && self.types.is_certain(term, expression)
    }

    /// Whether the code only asks what the value is, and copes with its absence.
    pub(super) fn is_test(&self, used: &Use<'_>) -> bool {
        match used.parent.map(|parent| &parent.kind) {
            None => {
                self.guards.contains(&used.expression)
                    || self.branch_conditions.contains(&used.expression)
            }
            Some(Kind::Conditional(test, ..)) => std::ptr::eq(&**test, used.term),
            Some(Kind::Unary("!" | "typeof", _) | Kind::Chain(_)) => true,
            Some(Kind::Arrow(_)) => used.decides,
            Some(Kind::Function(builtin, _)) => {
                matches!(builtin.name, "Array.isArray" | "Boolean" | "Same")
            }
            Some(Kind::Binary(operator, ..)) => {
                matches!(*operator, "&&" | "||" | "??" | "==" | "!=" | "===" | "!==" | "in")
            }
            Some(_) => false,
        }
    }
}

impl<'a> Use<'a> {
    fn inner(&self) -> Vec<Self> {
        let children = self.term.children().into_iter().enumerate();
        let inner = children.map(|(position, term)| {
            let always_runs = match self.term.kind {
                Kind::Binary("&&" | "||" | "??", ..) | Kind::Conditional(..) => position == 0,
                Kind::Chain(_) | Kind::Arrow(_) | Kind::Opaque(_) => false,
                _ => true,
            };
            let decides = match self.term.kind {
                Kind::Method { builtin, .. } => {
                    matches!(term.kind, Kind::Arrow(_)) && !matches!(builtin.name, "map" | "reduce")
                }
                Kind::Arrow(_) => self.decides,
                _ => false,
            };
            Self {
                term,
                decides,
                parent: Some(self.term),
                expression: self.expression,
                always_runs: self.always_runs && always_runs,
                is_required: self.is_required && matches!(self.term.kind, Kind::Binary("&&", ..)),
            }
        });
        inner.collect()
    }
}

fn blocks(document: &Document) -> impl Iterator<Item = &Block> {
    let of_states = (document.states.iter()).flat_map(|state| {
        state.on_entry.iter().chain(&state.on_exit).chain([&state.initial.actions])
    });
    of_states
        .chain(document.transitions.iter().map(|transition| &transition.actions))
        .chain(document.histories.iter().map(|history| &history.default.actions))
        .chain(document.invokes.iter().map(|invoke| &invoke.finalize))
}

/// The actions of a block, and those inside them.
pub(super) fn actions(block: &[Action]) -> Vec<&Action> {
    let (mut all, mut pending) = (Vec::new(), Vec::from_iter(block.iter().rev()));
    while let Some(action) = pending.pop() {
        match &action.kind {
            ActionKind::If(branches) => {
                pending.extend(branches.iter().flat_map(|(_, block)| block).rev())
            }
            ActionKind::Foreach { body, .. } => pending.extend(body.iter().rev()),
            _ => {}
        }
        all.push(action);
    }
    all
}
