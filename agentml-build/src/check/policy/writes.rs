//! Everything that can change a covered variable.

use std::collections::BTreeSet;

use crate::analysis::{Analysis, Described, Reader};
use crate::parse::syntax::{DocumentId, ExprId, Site, Written};
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Base, Kind, Term, VariableId};
use crate::source::Span;

pub(in crate::check) struct CoveredWrite {
    pub(in crate::check) site: Site,
    pub(in crate::check) span: Span,
    pub(in crate::check) variable: VariableId,
    /// The location that it writes, or the script that does.
    pub(in crate::check) expression: ExprId,
}

/// Fails with a place and a reason if a script could change one where the proof cannot see it.
pub(in crate::check) fn find(
    id: DocumentId,
    analysis: &Analysis<'_>,
    covered: &BTreeSet<VariableId>,
) -> Result<Vec<CoveredWrite>, (Span, String)> {
    let (reader, facts) = (analysis.reader(id), &analysis.facts[id]);
    let is_child = analysis.calls.starting(id).next().is_some();
    let (chart, document) = (reader.chart, &reader.chart.document);
    // Natively, objects are copied on write. A script's may be changed through any other name.
    let may_be_shared = |&variable: &VariableId| {
        facts.script.is_some()
            && !Primitives { reader, is_child, assumed: Vec::new() }.holds(variable)
    };
    let aliased: BTreeSet<_> = covered.iter().copied().filter(may_be_shared).collect();
    let mut writes = Vec::new();
    for write in &document.writes {
        let (location, site) =
            (&chart.code[write.location].term, document.expressions[write.location].site);
        let in_place =
            matches!(location.kind, Kind::Member { .. }) || document.reversal(write).is_some();
        let own = location.root_variable().filter(|variable| covered.contains(variable));
        let changed: BTreeSet<_> =
            aliased.iter().copied().filter(|_| in_place).chain(own).collect();
        if matches!(write.value, Written::Generated(generate) if facts.decisions[generate].is_some())
        {
            continue;
        }
        let (span, expression) = (location.span, write.location);
        writes.extend(changed.into_iter().map(|variable| CoveredWrite {
            site,
            span,
            variable,
            expression,
        }));
    }

    for (id, (expression, code)) in document.expressions.iter().zip(&chart.code).enumerate() {
        let Some((span, _)) = code.needs_script.as_ref().filter(|_| !covered.is_empty()) else {
            continue;
        };
        let among = |names: &BTreeSet<String>| {
            covered
                .iter()
                .copied()
                .find(|&variable| names.contains(&chart.variables[variable].name))
        };
        let refuse = |variable: VariableId, why: &str| {
            Err((*span, format!("`{}` {why}", chart.variables[variable].name)))
        };
        if code.effects.reaches_globals || code.effects.reaches_prototypes {
            return Err((*span, "this code can reach variables without naming them".to_owned()));
        }
        if let Some(variable) = among(&code.effects.deferred)
            .or(aliased.first().copied().filter(|_| code.effects.has_function))
        {
            return refuse(
                variable,
                "may be changed by a function, which can be called from anywhere",
            );
        }
        let Some(variable) = among(&code.effects.written).or(aliased.first().copied()) else {
            continue;
        };
        if matches!(expression.site, Site::Transition(transition) if document.transitions[transition].cond == Some(id))
        {
            return refuse(
                variable,
                "may be changed by a guard, even when its transition is not taken",
            );
        }
        let is_written = |&&own: &&VariableId| {
            code.effects.written.contains(&chart.variables[own].name) || aliased.contains(&own)
        };
        let (site, span) = (expression.site, *span);
        let written = covered.iter().filter(is_written);
        writes.extend(written.map(|&variable| CoveredWrite {
            site,
            span,
            variable,
            expression: id,
        }));
    }
    Ok(writes)
}

/// Finds the variables that never hold an array or an object.
struct Primitives<'a> {
    reader: Reader<'a>,
    /// A parent's params can start a child's variables with any value.
    is_child: bool,
    /// The variables that are being checked. They count as primitive meanwhile, which ends a cycle.
    assumed: Vec<VariableId>,
}

impl Primitives<'_> {
    fn holds(&mut self, variable: VariableId) -> bool {
        let chart = self.reader.chart;
        if self.assumed.contains(&variable) {
            return true;
        }
        self.assumed.push(variable);
        if let Some(described) = self.reader.base(Base::Variable(variable), Site::Entry(0)) {
            return is_primitive(&described);
        }
        let name = &chart.variables[variable].name;
        let mut writes = chart
            .document
            .writes
            .iter()
            .filter(|write| chart.code[write.location].term.root_variable() == Some(variable));
        !self.is_child
            && chart.code.iter().all(|code| {
                !code.effects.written.contains(name) && !code.effects.deferred.contains(name)
            })
            && writes.all(|write| match write.value {
                Written::Expr(value) => {
                    self.gives(&chart.code[value].term, chart.document.expressions[value].site)
                }
                Written::Item(_) | Written::Returned => false,
                Written::Index | Written::Id | Written::Generated(_) => true,
            })
    }

    fn gives(&mut self, term: &Term, site: Site) -> bool {
        match &term.kind {
            Kind::Variable(variable) => self.holds(*variable),
            Kind::Binary("&&" | "||" | "??", one, other) | Kind::Conditional(_, one, other) => {
                self.gives(one, site) && self.gives(other, site)
            }
            // A script can replace a built-in function, so its result proves nothing.
            Kind::Method { builtin, .. } => builtin.returns != Type::Dynamic,
            Kind::Undefined
            | Kind::Null
            | Kind::Bool(_)
            | Kind::Number(_)
            | Kind::Text(_)
            | Kind::Template(_)
            | Kind::Unary(..)
            | Kind::Binary(..) => true,
            _ => self.reader.describe(term, site).is_some_and(|described| is_primitive(&described)),
        }
    }
}

fn is_primitive(described: &Described<'_>) -> bool {
    described.types().is_some_and(|types| !types.contains("object") && !types.contains("array"))
}
