//! Who can send each event of a chart, and while which states are active.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;

use super::{ByState, CallId, DispatchId, Family, ROOT_CHART, Route, Traffic};
use crate::analysis::calls::Callee;
use crate::analysis::{MODEL_ROLE, Trigger};
use crate::parse::event_names::{is_error, is_platform};
use crate::parse::syntax::{ROOT, Send, StateId};
use crate::resolve::{Chart, Event, EventId, Purpose, UNNAMED};
use crate::source::Text;

/// The errors that any chart may wait for.
pub(crate) const MACHINE_ERRORS: [&str; 13] = [
    "error",
    "error.budget",
    "error.communication",
    "error.communication.empty",
    "error.communication.refused",
    "error.communication.stream",
    "error.communication.truncated",
    "error.execution",
    "error.execution.validation",
    "error.invoke",
    "error.platform",
    "error.policy",
    "action.error",
];

/// Anyone but the host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sender {
    /// The chart's own content, at once.
    Content(Option<DispatchId>),
    Timer(Option<DispatchId>),
    /// The machine, when this state is done.
    Completion(StateId),
    Result(CallId),
    Failure(CallId),
    Decision(CallId),
    /// A running child, a chat, or an extension's element that stands in a state.
    Running(CallId),
    /// The parent, by `<send>` or `autoforward`.
    Parent,
}

impl Sender {
    /// Whether it is a `<raise>` or a `<send>` of the chart's own. An extension's element is content too.
    pub(super) fn is_dispatch(self) -> bool {
        matches!(self, Self::Timer(_) | Self::Content(Some(_)))
    }
}

/// Each list has an item for each event. A sender is listed under every prefix of what it sends.
#[derive(Default)]
pub(crate) struct Senders {
    /// Each is filed under the state in which it sends, or the root if that can be any.
    pub(crate) named: Vec<ByState<Sender>>,
    /// Those that compute the event's name.
    pub(super) computed: Vec<Sender>,
    /// Whether the event may still be queued after its sender's state has been left.
    lingers: Vec<bool>,
    /// Whether the host can send it.
    pub(super) is_open: Vec<bool>,
    /// Whether it is meant for the host to send, and not only for a model or a chart.
    pub(super) is_input: Vec<bool>,
}

impl Traffic<'_> {
    /// Whether `state` counts on the chart itself to send `event`.
    pub(crate) fn is_own(&self, event: EventId, state: StateId) -> bool {
        let mut senders = self.senders.named[event].alongside(self.graph.document, state);
        senders.any(Sender::is_dispatch)
    }

    /// Whether anything can send `event` while `state` is active.
    pub(crate) fn can_come(&self, event: EventId, state: StateId) -> bool {
        let Senders { named, computed, lingers, is_open, .. } = &self.senders;
        let Event { name, role, .. } = &self.graph.chart.events.all[event];
        event == UNNAMED
            || is_open[event]
            || lingers[event]
            || MACHINE_ERRORS.contains(&name.as_str())
            || (!computed.is_empty() && role.is_none() && !name.starts_with("done.invoke"))
            || named[event].alongside(self.graph.document, state).next().is_some()
    }
}

/// The senders of one chart, while they are being gathered.
#[derive(Default)]
struct Inbox {
    named: Vec<Vec<(StateId, Sender)>>,
    computed: BTreeSet<Sender>,
    lingers: Vec<bool>,
    /// The names that `autoforward` passes on, and those of them that a model sends.
    external: BTreeSet<String>,
    decided: BTreeSet<String>,
}

pub(super) fn find(family: &Family<'_>) -> Vec<Senders> {
    let mut inboxes: Vec<_> = family.charts.iter().map(Inbox::new).collect();
    for chart in &family.charts {
        inboxes[chart.id].add_calls(family, chart);
        inboxes[chart.id].add_completions(chart);
        let mut names = HashSet::new();
        for (id, dispatch) in chart.content.dispatches.iter().enumerate() {
            let name = dispatch.name.map(Text::as_str);
            let is_first = names.insert(name);
            for (receiver, route) in chart.routes(dispatch) {
                let (inbox, receiver) = (&mut inboxes[receiver], &family.charts[receiver]);
                for (state, sender) in filed(chart, id, is_first, receiver, route) {
                    inbox.add_message(receiver, name, state, sender);
                }
                inbox.external.extend(name.filter(|_| !dispatch.is_internal()).map(str::to_owned));
            }
        }
    }
    family.charts.iter().map(|chart| finish(family, chart, &inboxes)).collect()
}

/// Who a dispatch is to its receiver, and in which of the receiver's states it arrives.
fn filed(
    chart: &Traffic<'_>,
    id: DispatchId,
    is_first_of_its_name: bool,
    receiver: &Traffic<'_>,
    route: Route,
) -> Vec<(StateId, Sender)> {
    let dispatch = &chart.content.dispatches[id];
    // Under the root, the later ones of a name merge into one, which keeps each search short.
    let own = |state| (state != ROOT || is_first_of_its_name).then_some(id);
    match route {
        Route::Own if dispatch.is_delayed() => {
            let state = chart.timer_scope(dispatch).unwrap_or(ROOT);
            vec![(state, Sender::Timer(own(state)))]
        }
        Route::Own => {
            let landing = chart.landing(dispatch.site).into_iter();
            landing.map(|state| (state, Sender::Content(own(state)))).collect()
        }
        Route::ToParent(call) => vec![(receiver.calls[call].state, Sender::Running(call))],
        Route::ToChild(_) => vec![(ROOT, Sender::Parent)],
    }
}

impl Inbox {
    fn new(chart: &Traffic<'_>) -> Self {
        let count = chart.graph.chart.events.all.len();
        Self { named: vec![Vec::new(); count], lingers: vec![false; count], ..Self::default() }
    }

    fn add(&mut self, events: Vec<EventId>, state: StateId, sender: Sender, lingers: bool) {
        for event in events {
            self.named[event].push((state, sender));
            self.lingers[event] |= lingers;
        }
    }

    /// An event from a chart or an extension. These have no role, so one that needs a role is left out.
    fn add_message(
        &mut self,
        chart: &Traffic<'_>,
        name: Option<&str>,
        state: StateId,
        sender: Sender,
    ) {
        let events = &chart.graph.chart.events;
        match name {
            Some(name) if events.all[events.resolve(name)].role.is_some() => {}
            Some(name) => {
                let lingers = !matches!(sender, Sender::Timer(_));
                self.add(chart.matching(name), state, sender, lingers);
            }
            None => drop(self.computed.insert(match sender {
                Sender::Content(_) => Sender::Content(None),
                _ => Sender::Timer(None),
            })),
        }
    }

    fn add_calls<'a>(&mut self, family: &Family<'a>, chart: &Traffic<'a>) {
        for (id, call) in chart.calls.iter().enumerate() {
            if let Some(element) = call.element() {
                let sender =
                    if call.blocks() { Sender::Content(None) } else { Sender::Running(id) };
                for name in &element.events {
                    for state in chart.landing(call.site) {
                        self.add_message(chart, Some(name), state, sender);
                    }
                    self.external.insert(name.clone());
                }
            } else if call.is_invocation() {
                if family.can_finish(call) {
                    // A child's last message can move the parent on, with its result queued behind.
                    let lingers = call.children().iter().any(|&child| {
                        let mut sends = family.charts[child].graph.document.sends.iter();
                        sends.any(Send::may_reach_other_charts)
                    });
                    self.add(chart.result_events(call), call.state, Sender::Result(id), lingers);
                }
                self.add(chart.failure_events(call), call.state, Sender::Failure(id), false);
                self.external.insert(format!("error.invoke.{}", chart.invoke_id(call)));
            }
            if let Callee::Chat { generate, .. } = call.callee {
                self.add_chat(chart, id, generate.chat);
            }
            for candidate in chart.offers(call) {
                let name = &chart.graph.chart.events.all[candidate.event].name;
                self.add(chart.matching(name), call.state, Sender::Decision(id), false);
                self.external.insert(name.clone());
                self.decided.insert(name.clone());
            }
        }
    }

    /// A say, a call that has started and an approval can each outlast the chat's state.
    fn add_chat(&mut self, chart: &Traffic<'_>, call: CallId, position: Option<usize>) {
        let Chart { document, chats, events, .. } = chart.graph.chart;
        let tools = document.tools.iter().zip(&chats.tools).filter(|(_, own)| own.chat == position);
        let of_tools = tools.flat_map(|(tool, _)| {
            ["done", "error"].map(|kind| format!("{kind}.tool.{}", tool.name))
        });
        let chat = position.map(|position| &document.chats[position].id);
        let own = chat
            .into_iter()
            .flat_map(|id| ["reply", "approval", "voided"].map(|name| format!("{id}.{name}")));
        let own = own.filter(|name| {
            events.find(name).is_some_and(|id| events.all[id].purpose == Purpose::Reserved)
        });
        for name in own.chain(of_tools) {
            self.add(chart.matching(&name), chart.calls[call].state, Sender::Running(call), true);
        }
    }

    fn add_completions(&mut self, chart: &Traffic<'_>) {
        let graph = chart.graph;
        for (state, completion) in chart.layout.completion.iter().enumerate().skip(1) {
            let Some(last) = *completion else { continue };
            let name = format!("done.state.{}", graph.id(state));
            let node = &graph.document.states[last];
            let can_fail = node.done_data.is_some() || !node.on_entry.is_empty();
            // Another internal event, or none, can move the chart on before this one is taken.
            let lingers = graph.chain(last).any(|id| {
                let events = &graph.document.transitions[id].events;
                chart.facts.triggers[id] == Trigger::Internal
                    && !events.iter().any(|event| {
                        event.as_str() == name || (is_error(event.as_str()) && !can_fail)
                    })
            });
            self.add(chart.matching(&name), state, Sender::Completion(state), lingers);
        }
    }
}

/// Adds what the host sends and what is forwarded.
fn finish(family: &Family<'_>, chart: &Traffic<'_>, inboxes: &[Inbox]) -> Senders {
    let (inbox, events) = (&inboxes[chart.id], &chart.graph.chart.events.all);
    let upstream = family.upstream(chart.id);
    let above = || upstream.iter().filter(|&&id| id != chart.id).map(|&id| &inboxes[id]);
    let mut computed = inbox.computed.clone();
    computed.extend(above().any(|inbox| !inbox.computed.is_empty()).then_some(Sender::Parent));

    let mut senders = Senders {
        computed: computed.into_iter().collect(),
        lingers: inbox.lingers.clone(),
        ..Senders::default()
    };
    let (root, general) = (&family.charts[ROOT_CHART].graph.chart.events, general_offers(chart));
    for (id, Event { name, role, purpose, .. }) in events.iter().enumerate() {
        let role = role.as_ref().map(Text::as_str);
        let is_forwarded = above().any(|inbox| match role {
            None => has_family(&inbox.external, name),
            Some(role) => role == MODEL_ROLE && has_family(&inbox.decided, name),
        });
        let forwarded = is_forwarded.then_some((ROOT, Sender::Parent));
        let named: ByState<_> = inbox.named[id].iter().copied().chain(forwarded).collect();

        // The host speaks in the role that the root chart gives to the event.
        let hosts_role = root.all[root.resolve(name)].role.as_ref().map(Text::as_str);
        let is_open = upstream.contains(&ROOT_CHART)
            && !is_platform(name)
            && *purpose != Purpose::Reserved
            && !MACHINE_ERRORS.contains(&name.as_str())
            && role != Some(MODEL_ROLE)
            && role.zip(hosts_role).is_none_or(|(own, hosts)| own == hosts);
        let is_awaited_without_model = || {
            chart.takers(id).all().any(|transition| {
                named
                    .alongside(chart.graph.document, chart.graph.source(transition))
                    .next()
                    .is_none()
            })
        };
        let is_input = is_open
            && (id == UNNAMED
                || general.contains(&id)
                || (named.all().all(|sender| matches!(sender, Sender::Decision(_)))
                    && is_awaited_without_model()));
        senders.named.push(named);
        senders.is_open.push(is_open);
        senders.is_input.push(is_input);
    }
    senders
}

/// The events that a decision offers only because a state above it waits for them, beside answers of
/// its own. Such an event, like a `cancel` for the whole chart, is likely to be the host's too.
fn general_offers(chart: &Traffic<'_>) -> HashSet<EventId> {
    let mut general = HashSet::new();
    for call in chart.calls {
        let (own, inherited): (Vec<_>, Vec<_>) = (chart.offers(call).iter())
            .partition(|candidate| chart.graph.source(candidate.transition) >= call.state);
        if !own.is_empty() {
            general.extend(inherited.iter().map(|candidate| candidate.event));
        }
    }
    general
}

/// Whether `names` has `name` or a dotted descendant of it.
fn has_family(names: &BTreeSet<String>, name: &str) -> bool {
    let prefix = format!("{name}.");
    let mut later = names.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
    names.contains(name) || later.next().is_some_and(|next| next.starts_with(&prefix))
}
