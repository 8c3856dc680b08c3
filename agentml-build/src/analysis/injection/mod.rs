//! Where text that a third party wrote can get to. A model that has read some is taken to be hostile.
//!
//! `values` follows it through code. A model is followed here: once something untrusted can reach it, all that
//! it writes is a source too, and that is repeated until no source is new.

mod clearing;
mod models;
mod path;
mod sources;
mod vouching;

use std::collections::HashMap;

use indexmap::IndexMap;

pub(crate) use self::clearing::Clearing;
pub(crate) use self::path::Path;
use self::sources::Marks;
pub(crate) use self::vouching::{Vouching, hides_arguments, unseen_params};
use super::Analysis;
use super::certain::Certain;
use super::hazards::Lines;
use super::values::{Place, Spread, Taint, flow};
use crate::parse::syntax::{Clause, DocumentId, ExprId, Piece};
use crate::resolve::code::term::Kind;
use crate::resolve::{Chart, EventId};
use crate::source::Span;

/// A chart's id, and the position of one of its chats.
type ChatId = (DocumentId, usize);

struct Source {
    /// How it comes to be untrusted. The last line is where the value starts.
    why: Lines,
    /// The chat whose model has written it.
    author: Option<ChatId>,
}

/// The places that some sources reach.
pub(crate) struct Tainted {
    spread: Spread,
    sources: HashMap<Place, Lines>,
}

pub(crate) struct Injection {
    pub(crate) tainted: Tainted,
    /// For each chat, what is untrusted even while its own model has seen nothing.
    pub(crate) by_others: HashMap<ChatId, Tainted>,
    /// For each tool whose model can have seen something untrusted, by chart and position, how it can.
    pub(crate) exposed_tools: HashMap<(DocumentId, usize), Lines>,
    /// For each chat, the atomic states in which its model cannot have.
    pub(crate) sheltered: HashMap<ChatId, Vec<usize>>,
    /// The events that untrusted text can choose to send, each with how.
    pub(crate) chosen: HashMap<(DocumentId, EventId), Lines>,
    pub(crate) marks: Marks,
    /// For each chart, whether it [`is_tampered_with`].
    tampered: Vec<bool>,
}

impl Analysis<'_> {
    pub(crate) fn calls_untainted(&self) -> bool {
        let mut code = self.charts.iter().flat_map(|chart| &chart.code);
        code.any(|code| code.term.descendants().any(|term| matches!(term.kind, Kind::Untainted)))
    }

    pub(crate) fn has_trusted_policy(&self) -> bool {
        self.call_policies().any(|(_, policy)| matches!(policy.clause, Clause::Trusted(_)))
    }
}

impl Injection {
    pub(crate) fn of<'a>(analysis: &'a Analysis<'a>) -> Self {
        let certain = Certain::of_each(analysis);
        let (mut sources, marks, chosen) = sources::find(analysis);
        let (by_others, exposed_tools, sheltered) = Default::default();
        let tainted = Tainted::by(analysis, &sources, None);
        let tampered = analysis.charts.iter().map(is_tampered_with).collect();
        let mut injection =
            Self { tainted, by_others, exposed_tools, sheltered, chosen, marks, tampered };
        loop {
            for (id, chart) in analysis.charts.iter().enumerate() {
                // A child's chat can be told what an earlier run of it wrote.
                let runs_once = analysis.calls.starting(id).next().is_none();
                for chat in (0..chart.document.chats.len()).map(|chat| (id, chat)) {
                    let others = Tainted::by(analysis, &sources, runs_once.then_some(chat));
                    injection.by_others.insert(chat, others);
                }
            }
            let known = sources.len();
            for (id, certain) in certain.iter().enumerate() {
                for (place, source) in injection.follow_models(id, analysis, certain) {
                    // What two models can write is neither's own.
                    let author = source.author;
                    sources.entry((place.as_source(), author)).or_insert(source);
                }
            }
            if sources.len() == known {
                return injection;
            }
            injection.tainted = Tainted::by(analysis, &sources, None);
        }
    }
}

/// By place and author, in the order in which they are best named as the cause of a fault.
type Sources = IndexMap<(Place, Option<ChatId>), Source>;

impl Tainted {
    fn by(analysis: &Analysis<'_>, sources: &Sources, except: Option<ChatId>) -> Self {
        let others = sources.iter().filter(|(_, own)| except.is_none() || own.author != except);
        let others = || others.clone().rev().map(|((place, _), source)| (*place, &source.why));
        let origins = others().filter_map(|(place, why)| Some((place, why.last()?.0)));
        Self {
            spread: analysis.values.spread_as(Taint::Injected, origins.collect()),
            sources: others().map(|(place, why)| (place, why.clone())).collect(),
        }
    }

    pub(crate) fn reaches(&self, place: Place) -> bool {
        self.spread.reaches(place)
    }

    /// How untrusted text gets to `place`, if it can.
    pub(crate) fn flow_to(&self, place: Place, analysis: &Analysis<'_>) -> Option<Lines> {
        let (origin, _) = self.spread.origin(place)?;
        let steps = flow::lines(place, &self.spread, String::new(), analysis).into_iter().skip(1);
        Some(self.sources[&origin].iter().cloned().chain(steps).collect())
    }

    /// How it gets into an expression's value, if it can.
    pub(crate) fn flow_into(
        &self,
        id: DocumentId,
        expression: ExprId,
        analysis: &Analysis<'_>,
    ) -> Option<Lines> {
        self.flow_to(self.first_read(id, expression, analysis)?.0, analysis)
    }

    pub(crate) fn first_read(
        &self,
        id: DocumentId,
        expression: ExprId,
        analysis: &Analysis<'_>,
    ) -> Option<(Place, Span)> {
        analysis.first_read(id, expression, &self.spread)
    }

    /// How it gets into a template, if it can.
    pub(crate) fn flow_into_text(
        &self,
        id: DocumentId,
        text: &[Piece],
        analysis: &Analysis<'_>,
    ) -> Option<Lines> {
        text.iter().flat_map(Piece::shown).find_map(|piece| match piece {
            Piece::Value(value) => self.flow_into(id, *value, analysis),
            _ => None,
        })
    }
}

/// `lines`, and then one more.
pub(crate) fn then(mut lines: Lines, span: Span, text: impl Into<String>) -> Lines {
    lines.push((span, text.into()));
    lines
}

/// Whether some script can change a built-in function, or reach a variable without naming it.
fn is_tampered_with(chart: &Chart) -> bool {
    chart.code.iter().any(|code| {
        code.effects.reaches_globals
            || code.effects.reaches_prototypes
            || code.changes.changes_builtin
            || code.changes.hides_members
    })
}
