//! How much of each event's payload a chart reads.

use serde_json::Value as Json;

use super::Reader;
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::schema::walk;

/// How much of an event's payload the document uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Usage {
    Unread,
    Fields,
    /// All of it, or keys that its schema does not name.
    Whole,
}

pub(super) fn of_events(Reader { chart, reach, schemas }: Reader<'_>) -> Vec<Usage> {
    let mut usage = vec![Usage::Unread; chart.events.all.len()];
    for (expression, code) in chart.document.expressions.iter().zip(&chart.code) {
        let Some(reach) = reach.get(&expression.site) else { continue };
        let events = reach.events(chart);
        for (read, user) in code.term.payload_reads() {
            let path = read.payload_path().unwrap_or_default();
            for &event in &events {
                let own = chart.events.all[event].schemas.iter();
                let own: Vec<_> = own.map(|(schema, _)| &schemas[*schema].json).collect();
                let is_whole = match path.first() {
                    Some(first) => !own.is_empty() && !names_first_key(&own, first.key),
                    None => !is_only_tested(user),
                };
                usage[event] =
                    usage[event].max(if is_whole { Usage::Whole } else { Usage::Fields });
            }
        }
    }
    usage
}

fn is_only_tested(user: Option<&Term>) -> bool {
    matches!(
        user.map(|user| &user.kind),
        Some(Kind::Unary(..) | Kind::Binary("==" | "===" | "!=" | "!==", ..))
    )
}

fn names_first_key(roots: &[&Json], key: &str) -> bool {
    let mut applied = roots.iter().flat_map(|root| walk::applying(root, root));
    applied.any(|schema| schema.get("properties").is_some_and(|fields| fields.get(key).is_some()))
}
