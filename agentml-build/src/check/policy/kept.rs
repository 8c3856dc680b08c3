//! States that no new conversation reaches, but that an edit has kept for the stored ones.
//!
//! A second proof also starts in each of them. It takes a conversation there to have no permit, and values that an
//! approval can be for. Its assumptions say so, and a lock file and a restore hold stored conversations to them.
//! Where it fails, the first proof stands, which assumes that no conversation is in those states.

use super::permits::{Effect, Permits};
use super::rule::Rule;
use crate::analysis::Graph;
use crate::analysis::paths::Paths;
use crate::parse::syntax::StateId;

/// The runs that `solve` gave as `paths`, with those from the kept states, if there are any.
pub(super) fn resume<'a>(
    graph: &Graph<'_>,
    rule: &Rule<'_>,
    paths: &Paths<'a, Permits<'a>>,
    solve: impl Fn() -> Paths<'a, Permits<'a>>,
) -> Option<Paths<'a, Permits<'a>>> {
    let is_kept = |&leaf: &StateId| {
        !paths.is_reached(leaf) && !rule.guards(leaf) && !graph.is_in_parallel(leaf)
    };
    let leading = graph.leading_to(graph.entering[rule.guarded].clone(), |_| true);
    let mut kept: Vec<_> = leading.into_iter().filter(is_kept).collect();
    // A state that comes after another kept one has the facts that the way from there gives it.
    kept.sort_by_key(|&leaf| !graph.entering[leaf].is_empty());
    let mut paths = (!kept.is_empty()).then(solve)?;
    for leaf in kept {
        if !paths.is_reached(leaf) {
            let waiting = graph.lineage(leaf).filter(|&state| rule.waits_in(state));
            paths.resume(leaf, waiting.map(Effect::Wait));
        }
    }
    Some(paths)
}
