//! Which `generate` elements are decisions, that they stand where one may, and what they offer.

use std::collections::HashSet;

use crate::diagnostic::{Code, Report};
use crate::parse::event_names::is_platform;
use crate::parse::syntax::{
    ActionKind, Block, DocumentId, Either, Generate, ROOT, Site, StateId, TransitionId,
};
use crate::resolve::schema::SchemaId;
use crate::resolve::{Chart, EventId};
use crate::source::Span;

pub(crate) const MODEL_ROLE: &str = "model";

/// An event that a decision offers while the transition's state is active.
pub(crate) struct Candidate {
    pub(crate) transition: TransitionId,
    pub(crate) event: EventId,
    pub(crate) schemas: Vec<SchemaId>,
}

pub(super) fn check(
    id: DocumentId,
    charts: &[Chart],
    report: &mut Report,
) -> Vec<Option<Vec<Candidate>>> {
    let chart = &charts[id];
    let offers = Offers {
        chart,
        sent: sent_by_charts(id, charts),
        uses_roles: chart.events.all.iter().any(|it| it.role.is_some()),
    };
    let decisions: Vec<_> =
        chart.document.generates.iter().map(|generate| offers.classify(generate, report)).collect();

    let mut placed = HashSet::new();
    for state in &chart.document.states {
        let mut earlier = None;
        for block in &state.on_entry {
            Paths { decisions: &decisions, placed: &mut placed, report }.walk(
                block,
                false,
                &mut earlier,
            );
        }
    }
    for (index, generate) in chart.document.generates.iter().enumerate() {
        if decisions[index].is_some() && !placed.contains(&index) {
            report
                .error(Code::Decision, generate.span, "a decision must stand in an <onentry>")
                .help("move it there, or give it a `location` to make it produce content");
        } else if matches!(generate.site, Site::Finalize(_)) {
            report.error(Code::Structure, generate.span, "<finalize> cannot wait for a model");
        }
    }
    decisions
}

/// The events of chart `id` that it sends to itself, or that another chart sends.
fn sent_by_charts(id: DocumentId, charts: &[Chart]) -> HashSet<EventId> {
    let sends = charts.iter().enumerate().flat_map(|(sender, chart)| {
        chart.document.sends.iter().filter(move |it| {
            if sender == id { it.may_reach_own_chart() } else { it.may_reach_other_charts() }
        })
    });
    let names = sends
        .filter_map(|send| if let Either::Fixed(name) = &send.event { Some(name) } else { None });
    names
        .chain(&charts[id].document.raises)
        .map(|name| name.as_str())
        .chain(charts[id].document.calls.iter().flat_map(|call| &call.events).map(String::as_str))
        .map(|name| charts[id].events.resolve(name))
        .collect()
}

struct Offers<'a> {
    chart: &'a Chart,
    sent: HashSet<EventId>,
    uses_roles: bool,
}

impl Offers<'_> {
    fn classify(&self, generate: &Generate, report: &mut Report) -> Option<Vec<Candidate>> {
        let state = match generate.site {
            Site::Entry(state) if state != ROOT => state,
            _ => return generate.location.is_none().then(Vec::new),
        };
        let candidates = self.candidates(state);
        let is_own = |it: &Candidate| {
            self.chart.document.transitions[it.transition].source == state && !it.schemas.is_empty()
        };
        if let Some(location) = generate.location {
            if !candidates.iter().any(is_own) {
                return None;
            }
            let location = &self.chart.document.expressions[location].text;
            report
                .warning(Code::AmbiguousGenerate, location.span(), format!("this is a decision, since its state offers events, so `{location}` is never written"))
                .help("leave out `location`, or move this to a state of its own to have it produce content");
        }
        if candidates.is_empty() {
            report
                .warning(Code::NothingOffered, generate.span, "this decision has no event to offer the model, and will raise `error.execution`")
                .help("add a transition for the model to take, or a `location` for its text");
        }
        Some(candidates)
    }

    fn candidates(&self, state: StateId) -> Vec<Candidate> {
        let Chart { document, events, transition_schemas, .. } = self.chart;
        let sources = (state..document.states[state].end).chain(document.ancestors(state));
        let transitions = sources.flat_map(|source| &document.states[source].transitions);
        let named = transitions
            .flat_map(|&id| events.descriptors[id].iter().map(move |descriptor| (id, descriptor)));
        let offered = named.filter(|(id, descriptor)| {
            let event = &events.all[descriptor.events.start];
            let is_inherited = !document.contains(state, document.transitions[*id].source);
            match &event.role {
                Some(role) => role.as_str() == MODEL_ROLE,
                None if is_platform(&event.name) || event.name == "action.error" => false,
                None => {
                    !(descriptor.wildcard
                        || self.sent.contains(&descriptor.events.start)
                        || (is_inherited && self.uses_roles))
                }
            }
        });
        let candidate = |(transition, descriptor): (TransitionId, &crate::resolve::Descriptor)| {
            let event = descriptor.events.start;
            let all = events.all[event].schemas.iter().map(|(schema, _)| *schema);
            Candidate {
                transition,
                event,
                schemas: transition_schemas[transition]
                    .map_or_else(|| all.collect(), |own| vec![own]),
            }
        };
        offered.map(candidate).collect()
    }
}

struct Paths<'a> {
    decisions: &'a [Option<Vec<Candidate>>],
    placed: &'a mut HashSet<usize>,
    report: &'a mut Report,
}

impl Paths<'_> {
    /// `earlier` is a decision that some path to this block has passed.
    fn walk(&mut self, block: &Block, in_loop: bool, earlier: &mut Option<Span>) {
        for action in block {
            match &action.kind {
                ActionKind::Generate(index) if self.decisions[*index].is_some() => {
                    self.placed.insert(*index);
                    if in_loop {
                        self.report.error(
                            Code::Decision,
                            action.span,
                            "a decision cannot stand in a <foreach>",
                        );
                    } else if let Some(first) = earlier.replace(action.span) {
                        self.report
                            .error(
                                Code::Decision,
                                action.span,
                                "a state makes at most one decision on entry",
                            )
                            .related(first, "the first one");
                    }
                }
                ActionKind::Foreach { body, .. } => self.walk(body, true, earlier),
                ActionKind::If(branches) => {
                    let before = *earlier;
                    for (_, branch) in branches {
                        let mut on_branch = before;
                        self.walk(branch, in_loop, &mut on_branch);
                        *earlier = earlier.or(on_branch);
                    }
                }
                _ => {}
            }
        }
    }
}
