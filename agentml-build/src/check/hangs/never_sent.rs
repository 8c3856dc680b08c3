//! Each event that a transition waits for can be sent while its state is active.

use crate::analysis::MODEL_ROLE;
use crate::analysis::traffic::{Family, MACHINE_ERRORS, ROOT_CHART, Sender, Traffic};
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::event_names::is_platform;
use crate::parse::syntax::{Kind, ROOT, Site, StateId};
use crate::resolve::{Descriptor, Event, Target, UNNAMED};
use crate::source::Text;

pub(super) fn check(family: &Family<'_>, chart: &Traffic<'_>, report: &mut Report) {
    let (graph, events) = (chart.graph, &chart.graph.chart.events);
    // That has an error of its own, and offers nothing until it is moved.
    let has_misplaced_decision = chart.calls.iter().any(|call| {
        call.is_decision() && !matches!(call.site, Site::Entry(state) if state != ROOT)
    });
    for (transition, descriptors) in events.descriptors.iter().enumerate() {
        let state = graph.source(transition);
        for descriptor in descriptors {
            let event = descriptor.events.start;
            if !chart.layout.reached[state] || chart.can_come(event, state) {
                continue;
            }
            let unsent = Unsent { family, chart, state, descriptor, event: &events.all[event] };
            let name = unsent.event.name.as_str();
            let prefixes = ["done.invoke", "error.invoke", "error.platform"];
            if let Some(prefix) = prefixes.into_iter().find(|prefix| after(name, prefix).is_some())
            {
                unsent.of_invocation(prefix, report);
            } else if let Some(id) = after(name, "done.state") {
                unsent.of_state(id, report);
            } else if let Some(tool) = after(name, "done.tool").or(after(name, "error.tool")) {
                let tools = graph.document.tools.iter().map(|tool| tool.name.as_str());
                unsent.warn(format!("the chart has no tool `{tool}`"), report).suggest(tool, tools);
            } else if is_platform(name) {
                unsent.of_machine(report);
            } else if unsent.event.role.as_ref().is_none_or(|role| role.as_str() != MODEL_ROLE) {
                unsent.of_parent(report);
            } else if !has_misplaced_decision {
                unsent.of_model(report);
            }
        }
    }
}

/// What follows the dotted `prefix` of `name`.
fn after<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = name.strip_prefix(prefix)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

/// An event that `state` waits for in vain. Each method explains one kind.
struct Unsent<'r, 'a> {
    family: &'r Family<'a>,
    chart: &'r Traffic<'a>,
    state: StateId,
    descriptor: &'r Descriptor,
    event: &'r Event,
}

impl Unsent<'_, '_> {
    fn warn<'r>(&self, cause: String, report: &'r mut Report) -> &'r mut Finding {
        let message = format!("{cause}, so `{}` never comes", self.event.name);
        report.warning(Code::NeverSent, self.descriptor.text.span(), message)
    }

    /// One that sends it in some other state.
    fn sender_elsewhere(&self) -> Option<Sender> {
        self.chart.senders.named[self.descriptor.events.start].all().next()
    }

    fn of_invocation(&self, prefix: &str, report: &mut Report) {
        let Self { chart, state, .. } = *self;
        let (id, here) =
            (after(&self.event.name, prefix).unwrap_or_default(), chart.graph.id(state));
        let running = || {
            let senders = chart.senders.named[UNNAMED].around(chart.graph.document, state);
            senders.filter_map(|sender| {
                if let Sender::Failure(call) = sender { Some(&chart.calls[call]) } else { None }
            })
        };
        if let Some(call) = running().find(|call| {
            (id.is_empty() || chart.invoke_id(call) == id) && !self.family.can_finish(call)
        }) {
            let cause = format!(
                "the chart that `{}` starts reaches no top-level <final>",
                chart.invoke_id(call)
            );
            self.warn(cause, report)
                .related(call.span, "started here")
                .help("give that chart a <final> to end in");
        } else if let Some(Sender::Result(call) | Sender::Failure(call)) = self.sender_elsewhere() {
            let call = &chart.calls[call];
            let name = call.id.map_or("the <invoke>".to_owned(), |id| format!("`{id}`"));
            let cause = format!(
                "{name} only runs in `{}`, and not in `{here}`",
                chart.graph.id(call.state)
            );
            let finding = self.warn(cause, report).related(call.span, "invoked here");
            match running().next().map(|own| format!("{prefix}.{}", chart.invoke_id(own))) {
                Some(meant) => finding.did_you_mean(&self.event.name, &meant),
                None => finding.help("move the <invoke> to a state that holds both, since leaving its state cancels it"),
            };
        } else if id.is_empty() {
            self.warn(format!("no <invoke> runs in `{here}`"), report);
        } else {
            self.warn(format!("no <invoke> has the id `{id}`"), report)
                .suggest(id, running().map(|call| chart.invoke_id(call)));
        }
    }

    fn of_state(&self, id: &str, report: &mut Report) {
        let (graph, completion) = (self.chart.graph, &self.chart.layout.completion);
        let (states, here) = (&graph.chart.states, graph.id(self.state));
        match states.by_id.get(id) {
            Some(&(Target::State(done), span)) if completion[done].is_some() => {
                self.warn(format!("`{id}` is never active together with `{here}`"), report)
                    .related(span, "this state")
                    .help(format!("wait for it in `{id}`, or in a state above that"));
            }
            Some(&(Target::State(done), _)) if graph.document.states[done].kind == Kind::Final => {
                let parent = graph.document.states[done].parent;
                let finding = self.warn(
                    format!("`{id}` is a <final>, and only the state that holds one is done"),
                    report,
                );
                if parent != ROOT {
                    let meant = format!("done.state.{}", graph.id(parent));
                    finding.did_you_mean(&self.event.name, &meant);
                }
            }
            Some(&(Target::State(done), _)) => {
                let is_parallel = graph.document.states[done].kind == Kind::Parallel;
                let mut regions = graph.document.children(done).filter(|_| is_parallel);
                let endless =
                    graph.id(regions.find(|&region| completion[region].is_none()).unwrap_or(done));
                self.warn(format!("`{endless}` reaches no <final> of its own"), report).help(
                    format!("put a <final> directly in `{endless}`, with a transition to it"),
                );
            }
            _ if id.is_empty() => {
                self.warn(format!("no state reaches a <final> in `{here}`"), report);
            }
            _ => {
                self.warn(format!("there is no state `{id}`"), report)
                    .suggest(id, states.by_id.keys().map(String::as_str));
            }
        }
    }

    fn of_machine(&self, report: &mut Report) {
        let name = &self.event.name;
        self.warn("the machine has no such event, and the host cannot send one".to_owned(), report)
            .help(if name.starts_with("done.") {
                "the machine sends `done.invoke.ID` and `done.state.ID`"
            } else {
                "a host function fails with `error.invoke.ID`; `error` takes every failure"
            })
            .suggest(name, MACHINE_ERRORS);
    }

    fn of_model(&self, report: &mut Report) {
        let here = self.chart.graph.id(self.state);
        self.warn(format!("no decision asks the model for it while `{here}` is active"), report)
            .help(format!(
                "put an <rs:generate> without a `location` in the <onentry> of `{here}`"
            ));
    }

    /// The host can send any other event to the root chart, so this one is a child's.
    fn of_parent(&self, report: &mut Report) {
        let Self { family, chart, event, .. } = *self;
        let root = &family.charts[ROOT_CHART].graph.chart.events;
        let upstream = family.upstream(chart.id);
        if let Some(role) = &root.all[root.resolve(&event.name)].role
            && upstream.contains(&ROOT_CHART)
        {
            self.warn(format!("the root chart forwards it in the role `{role}`"), report)
                .related(role.span(), "its role there")
                .help("give it the same `rs:from` in both charts");
            return;
        }
        let invokers = upstream.iter().flat_map(|&child| &family.charts[child].invokers);
        let mut invokers = invokers.map(|&(parent, call)| &family.charts[parent].calls[call]);
        let finding = match &event.role {
            Some(role) => self
                .warn(format!("nothing forwards the events of `{role}` to this child"), report)
                .help(r#"add autoforward="true" to the <invoke>"#),
            None => {
                let dispatches = family.charts.iter().flat_map(|chart| &chart.content.dispatches);
                self.warn("nothing sends or forwards it to this child".to_owned(), report)
                    .help(r##"add autoforward="true" to the <invoke>, or <send> it with the target "#_" and the id of the <invoke>"##)
                    .suggest(&event.name, dispatches.filter_map(|dispatch| dispatch.name).map(Text::as_str).filter(|name| *name != event.name))
            }
        };
        if let Some(call) = invokers.find(|call| !call.forwards()) {
            finding.related(call.span, "this does not forward events");
        }
    }
}
