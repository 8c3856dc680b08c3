//! Each `generate` stands where it may, and each decision has something to offer.

use std::collections::HashSet;

use crate::analysis::calls::{CallSite, Callee};
use crate::analysis::{Analysis, Candidate, Inferred};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ActionKind, Block, Document, DocumentId, ROOT, Site};
use crate::resolve::code::term::Kind;
use crate::source::Span;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let (chart, facts) = (&analysis.charts[id], &analysis.facts[id]);
    let mut placed = HashSet::new();
    for state in &chart.document.states {
        let mut earlier = None;
        for block in &state.on_entry {
            let mut paths = Paths { decisions: &facts.decisions, placed: &mut placed, report };
            paths.walk(block, false, &mut earlier);
        }
    }

    for call in analysis.calls.in_chart(id) {
        let Callee::Model { position, is_decision, .. } = call.callee else { continue };
        if let Some(candidates) = &facts.decisions[position]
            && matches!(call.site, Site::Entry(state) if state != ROOT)
        {
            check_offer(call, candidates, &chart.document, report);
        }
        if is_decision && !placed.contains(&position) {
            report
                .error(Code::Decision, call.span, "a decision must stand in an <onentry>")
                .help("move it there, or give it a `location` to make it produce content");
        } else if matches!(call.site, Site::Finalize(_)) {
            report.error(Code::Structure, call.span, "<finalize> cannot wait for a model");
        }
    }

    for &shown in
        chart.document.generates.iter().flat_map(|generate| generate.shows.iter().flatten())
    {
        let term = &chart.code[shown].term;
        let is_data =
            matches!(term.kind, Kind::Variable(id) if !chart.variables[id].is_script_global);
        if !is_data && !matches!(term.kind, Kind::Fail(_)) {
            report.error(
                Code::InvalidAttribute,
                term.span,
                "`shows` takes the names of variables in the datamodel",
            );
        }
    }

    for &Inferred { event, span, schema } in &facts.inferred {
        let name = &chart.events.all[event].name;
        let outcome = match schema {
            Some(schema) => format!("this one is inferred: {}", analysis.schemas[schema].json),
            None => "it takes no data".to_owned(),
        };
        let message = format!("`{name}` is offered to the model without a schema, so {outcome}");
        report
            .warning(Code::InferredSchema, span, message)
            .help("add a `schema` whose descriptions tell the model what the event means");
    }
}

fn check_offer(
    decision: &CallSite<'_>,
    candidates: &[Candidate],
    document: &Document,
    report: &mut Report,
) {
    if let Some(location) = decision.location {
        let location = &document.expressions[location].text;
        let message = format!(
            "this is a decision, since its state offers events, so `{location}` is never written"
        );
        report.warning(Code::AmbiguousGenerate, location.span(), message).help(
            "leave out `location`, or move this to a state of its own to have it produce content",
        );
    }
    if candidates.is_empty() {
        let message =
            "this decision has no event to offer the model, and will raise `error.execution`";
        report
            .warning(Code::NothingOffered, decision.span, message)
            .help("add a transition for the model to take, or a `location` for its text");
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
