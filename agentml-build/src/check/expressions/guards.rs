//! A guard only asks, and changes nothing.

use super::fault;
use super::uses::Uses;
use crate::analysis::types::opaque;
use crate::diagnostic::{Code, Report};

pub(super) fn check(uses: &Uses<'_>, report: &mut Report) {
    for used in uses.all.iter().filter(|used| uses.chart.code[used.expression].mutates) {
        let is_guard = uses.guards.contains(&used.expression);
        let Some(operator) = opaque::assignment(used.term, uses.text(used.expression)) else {
            continue;
        };
        // An `<if>` is evaluated just once, so there only a slip for `===` is a fault.
        let is_slip =
            operator == "=" && (is_guard || uses.branch_conditions.contains(&used.expression));
        let help = match (is_slip, is_guard) {
            (true, _) => "to compare, write `===`; to assign, use <assign>",
            (false, true) => {
                "a guard also runs when its transition is not taken, so change the value with <assign>"
            }
            (false, false) => continue,
        };
        let source = uses.quote(used.term, used.expression);
        // A guard that stores a literal tests nothing.
        let stores_literal =
            used.term.children().last().is_some_and(|value| value.constant().is_some());
        let is_certain = is_slip && used.is_required && stores_literal;
        let message = format!("`{source}` assigns, in a condition");
        fault(report, is_certain, Code::AssigningGuard, used.term.span, message).help(help);
    }
}
