//! `since` and `until`: a transition has taken one event, and another has not arrived after it.

use super::goals::{GoalId, Key, MET, throughout};
use super::{Demand, Prover};
use crate::analysis::call_routes::Route;
use crate::analysis::calls::CallSite;
use crate::analysis::hazards::{Hazard, Point};
use crate::analysis::{Analysis, Graph, MODEL_ROLE};
use crate::check::policy::foreign_impostor;
use crate::parse::event_names::{has_prefix, is_platform};
use crate::parse::syntax::{DocumentId, ROOT, Send, Site, StateId, TransitionId};
use crate::resolve::{Chart, Event, EventId, Purpose};
use crate::source::Text;

/// A goal that has been added: its hazard's name, its chart, its points, and whether the call is in an `<onexit>`.
pub(super) type Question = (String, DocumentId, Vec<Point>, bool);

/// With no `until`, this is the half of a policy that its `since` is.
#[derive(Clone, Copy)]
struct Order<'a> {
    since: &'a [Text],
    until: &'a [Text],
    on_exit: bool,
}

impl Order<'_> {
    fn name(self) -> String {
        let list = |word: &str, names: &[Text]| {
            let mut names: Vec<_> = names.iter().map(Text::as_str).collect();
            names.sort_unstable();
            (!names.is_empty()).then(|| format!("{word} {}", names.join(" ")))
        };
        let parts = list("since", self.since).into_iter().chain(list("until", self.until));
        parts.collect::<Vec<_>>().join(" ")
    }
}

impl<'a> Prover<'a> {
    pub(super) fn order(
        &mut self,
        since: &'a [Text],
        until: &'a [Text],
        route: &Route<'a>,
    ) -> Vec<(Demand<'a>, GoalId)> {
        let chart = &self.analysis.charts[route.chart];
        let points = route.points(chart, &route.premises(chart, std::iter::empty()));
        let order = Order { since, until, on_exit: matches!(route.call.site, Site::Exit(_)) };
        let halves = [
            (!since.is_empty()).then_some((Demand::Since, Order { until: &[], ..order })),
            (!until.is_empty()).then_some((Demand::Until, order)),
        ];
        let halves = halves.into_iter().flatten();
        halves
            .map(|(demand, half)| (demand, self.in_order(half, route.chart, points.clone())))
            .collect()
    }

    fn in_order(&mut self, order: Order<'a>, id: DocumentId, points: Vec<Point>) -> GoalId {
        let question = (order.name(), id, points.clone(), order.on_exit);
        if let Some(&known) = self.orders.get(&question) {
            return known;
        }
        // A chart that starts itself meets this if the first run of it does.
        self.orders.insert(question.clone(), MET);
        let (analysis, is_since) = (self.analysis, order.until.is_empty());
        let is_child = analysis.calls.starting(id).next().is_some();
        let mut goal = self.ask_order(order, id, &points, is_since || is_child);
        if id != 0 {
            let mut above = |points_of: &dyn Fn(&CallSite<'_>) -> Vec<Point>| {
                let of_start = |start: &CallSite<'_>| {
                    let goal = self.in_order(order, start.chart, points_of(start));
                    self.goals.hand_down(goal, start)
                };
                let goals = analysis.calls.starting(id).map(of_start).collect();
                self.goals.all(goals)
            };
            // Nothing undoes a `since`, so it is enough that it has come when the child starts.
            let at_start = above(&|start| match start.site {
                Site::Tool(_) => vec![Point::During(vec![start.state])],
                _ => vec![Point::At(Site::Entry(start.state), usize::MAX)],
            });
            goal = if is_since {
                self.goals.joined(at_start, goal)
            } else {
                let always =
                    above(&|start| throughout(start, order.on_exit, &analysis.graphs[start.chart]));
                let afterwards = self.ask_order(order, id, &points, false);
                let by_itself = self.goals.all(vec![at_start, afterwards]);
                self.goals.any(vec![always, by_itself, goal])
            };
        }
        self.orders.insert(question, goal);
        goal
    }

    fn ask_order(
        &mut self,
        order: Order<'_>,
        id: DocumentId,
        points: &[Point],
        at_start: bool,
    ) -> GoalId {
        let key = Key { is_inherited: !at_start, ..Key::named(order.name()) };
        if !self.goals.knows(id, &key) {
            let mut hazard = if at_start { Hazard::from_start() } else { Hazard::default() };
            let transitions = 0..self.analysis.charts[id].document.transitions.len();
            let opens =
                |&own: &TransitionId| opening(self.analysis, id, own, order.since) == Some(None);
            hazard.ended_by = transitions.filter(opens).collect();
            for name in order.until {
                Arrivals { analysis: self.analysis, id, name }.add_to(&mut hazard);
            }
            self.goals.define(id, key.clone(), hazard);
        }
        self.goals.ask(id, &key, points)
    }
}

/// If `transition` is on events of `since` alone: an event of a longer name that it would take as well, if any.
pub(super) fn opening<'a>(
    analysis: &Analysis<'a>,
    id: DocumentId,
    transition: TransitionId,
    since: &[Text],
) -> Option<Option<&'a str>> {
    let (chart, graph) = (&analysis.charts[id], &analysis.graphs[id]);
    let is_named = |event: &Event| since.iter().any(|name| name.as_str() == event.name);
    let descriptors = &chart.events.descriptors[transition];
    if descriptors.is_empty()
        || !descriptors.iter().all(|own| is_named(&chart.events.all[own.events.start]))
    {
        return None;
    }
    let own = chart.events.matched(transition).filter(|&event| may_take(graph, transition, event));
    let foreign = descriptors
        .iter()
        .filter_map(|own| foreign_impostor(analysis.charts, id, own.events.start));
    let mut taken = own.map(|event| &chart.events.all[event]).chain(foreign);
    Some(taken.find(|event| !is_named(event)).map(|event| event.name.as_str()))
}

/// Whether `transition` is sure to be enabled by an event that it matches.
fn is_unconditional(chart: &Chart, transition: TransitionId, event: EventId) -> bool {
    let own = &chart.document.transitions[transition];
    let fits = own.schema.is_none() || chart.events.all[event].schemas.len() <= 1;
    chart.events.is_matched(transition, event) && own.cond.is_none() && own.tool.is_none() && fits
}

/// Whether `transition` matches `event`, and no earlier one of its state is sure to take that first.
fn may_take(graph: &Graph<'_>, transition: TransitionId, event: EventId) -> bool {
    let siblings = &graph.document.states[graph.source(transition)].transitions;
    let mut earlier = siblings.iter().take_while(|&&own| own != transition);
    graph.chart.events.is_matched(transition, event)
        && (graph.document.transitions[transition].tool.is_some()
            || !earlier.any(|&own| is_unconditional(graph.chart, own, event)))
}

/// Where an event of `until` can arrive, as one chart sees it.
struct Arrivals<'a> {
    analysis: &'a Analysis<'a>,
    id: DocumentId,
    name: &'a Text,
}

impl Arrivals<'_> {
    fn add_to(&self, hazard: &mut Hazard) {
        let (analysis, graph, name) =
            (self.analysis, &self.analysis.graphs[self.id], self.name.as_str());
        let in_state = |leaf: StateId| {
            let text = format!("  `{name}` can arrive in `{}`, which stays active", graph.id(leaf));
            vec![(graph.document.states[leaf].span, text)]
        };
        for transition in 0..graph.document.transitions.len() {
            if graph.chart.events.arriving_as(name).any(|event| may_take(graph, transition, event))
            {
                let span = graph.document.transitions[transition].span;
                hazard
                    .caused_by
                    .push((transition, vec![(span, format!("  `{name}` has arrived"))]));
            }
        }
        let mut arrive = |leaves: &mut dyn Iterator<Item = StateId>, event: Option<&str>| {
            for leaf in
                leaves.filter(|&leaf| event.is_none_or(|event| !is_left_on(graph, leaf, event)))
            {
                hazard.cause_in([leaf].into_iter(), &in_state(leaf));
            }
        };
        if self.comes_unseen() {
            return arrive(&mut graph.leaves(ROOT), None);
        } else if self.comes_at_any_time() {
            arrive(&mut graph.leaves(ROOT), Some(name));
        }
        let mut late = Vec::new();
        for call in analysis.calls.in_chart(self.id) {
            let below =
                analysis.calls.charts_below(call).into_iter().any(|own| self.is_made_in(own));
            let endings = endings(graph.chart, call).filter(|ending| self.is_named(ending));
            let events: Vec<_> = endings.map(Some).chain(below.then_some(None)).collect();
            for event in &events {
                arrive(&mut graph.leaves_beside(call.state), event.as_deref());
            }
            let exits: Vec<_> = match call.site {
                _ if events.is_empty() => continue,
                Site::Tool(tool) => graph.interruptions(tool).collect(),
                // What a child has sent before it was cancelled still arrives.
                _ if !call.children().is_empty() => graph.leaving(call.state).collect(),
                _ => continue,
            };
            late.push((exits, call.span));
        }
        for (exits, span) in late {
            let why = format!(
                "  this call may still be running, so `{name}` can arrive at any later time"
            );
            hazard.cause_after(exits.into_iter(), &vec![(span, why)]);
        }
    }

    fn is_named(&self, event: &str) -> bool {
        has_prefix(event, self.name.as_str())
    }

    /// Whether it is no call's ending, and no model's choice.
    fn comes_at_any_time(&self) -> bool {
        let (name, events) = (self.name.as_str(), &self.analysis.charts[self.id].events);
        let is_models = |own: EventId| {
            events.all[own].role.as_ref().is_some_and(|it| it.as_str() == MODEL_ROLE)
        };
        !is_ending(name) && !events.arriving_as(name).all(is_models)
    }

    /// Whether it can arrive in a chart above or beside this one, and not here too.
    fn comes_unseen(&self) -> bool {
        let (calls, mut charts, mut next) = (&self.analysis.calls, vec![self.id], 0);
        let (mut is_forwarded, mut runs_alone) = (true, true);
        while let Some(&id) = charts.get(next) {
            for (position, start) in calls.starting(id).enumerate() {
                is_forwarded &= start.forwards();
                runs_alone &=
                    position == 0 && id != 0 && start.is_invocation() && start.each().is_none();
                charts.extend((!charts.contains(&start.chart)).then_some(start.chart));
            }
            next += 1;
        }
        let below: Vec<_> =
            calls.in_chart(self.id).iter().flat_map(|own| calls.charts_below(own)).collect();
        let mut others = (0..self.analysis.charts.len())
            .filter(|own| !runs_alone || (*own != self.id && !below.contains(own)));
        (self.comes_at_any_time() && !is_platform(self.name.as_str()) && !is_forwarded)
            || others.any(|own| self.is_made_in(own))
    }

    /// Whether it can arrive in the chart `id` other than from the host.
    fn is_made_in(&self, id: DocumentId) -> bool {
        let (chart, name) = (&self.analysis.charts[id], self.name.as_str());
        let calls = self.analysis.calls.in_chart(id);
        if is_ending(name) {
            return calls
                .iter()
                .flat_map(|call| endings(chart, call))
                .any(|own| self.is_named(&own));
        }
        let is_sent =
            |send: &Send| send.fixed_event().is_none_or(|own| self.is_named(own.as_str()));
        let mut sends = self.analysis.charts.iter().flat_map(|own| &own.document.sends);
        let offers =
            self.analysis.facts[id].decisions.iter().flatten().flatten().map(|own| own.event);
        let reserved = (0..chart.events.all.len())
            .filter(|&own| chart.events.all[own].purpose == Purpose::Reserved);
        let of_elements = chart.document.element_calls.iter().flat_map(|own| &own.events);
        let mut made = (offers.chain(reserved).map(|own| chart.events.all[own].name.as_str()))
            .chain(chart.document.raises.iter().map(Text::as_str))
            .chain(of_elements.map(String::as_str));
        is_platform(name)
            || made.any(|own| self.is_named(own))
            || chart.document.sends.iter().any(|send| send.may_reach_own_chart() && is_sent(send))
            || sends.any(|send| send.may_reach_other_charts() && is_sent(send))
    }
}

/// Whether only the end of a tool's call or of an invocation has this name.
pub(super) fn is_ending(name: &str) -> bool {
    ["done.tool", "error.tool", "done.invoke", "error.invoke"]
        .iter()
        .any(|own| has_prefix(name, own))
}

/// The events in which a tool's own call or an invocation can end.
pub(super) fn endings(chart: &Chart, call: &CallSite<'_>) -> impl Iterator<Item = String> + use<> {
    let result = match call.site {
        Site::Tool(tool) => {
            let tool = &chart.document.tools[tool];
            (call.tool.is_some() || call.element().is_some())
                .then(|| format!("done.tool.{}", tool.name))
        }
        _ => (call.is_invocation() && call.element().is_none()).then(|| call.result_name(chart)),
    };
    result.into_iter().flat_map(|done| [done.replacen("done", "error", 1), done])
}

/// Whether an event of this name, or of a longer one, is sure to take the chart out of `leaf`.
fn is_left_on(graph: &Graph<'_>, leaf: StateId, name: &str) -> bool {
    let (chart, transitions) = (graph.chart, &graph.document.transitions);
    let is_left_by = |event: EventId| {
        let matching = || graph.alongside(leaf).filter(|&own| chart.events.is_matched(own, event));
        if matching().any(|own| transitions[own].tool.is_some() && graph.exits(own, leaf)) {
            return true;
        }
        // A transition of another region can pre-empt one that would leave its state too.
        let is_sure = |own: TransitionId| {
            let is_rival = |other: TransitionId| {
                !transitions[other].targets.is_empty()
                    && !graph.exits(other, leaf)
                    && graph.exits(own, graph.source(other))
            };
            graph.exits(own, leaf) && !matching().any(is_rival)
        };
        for own in graph
            .chain(leaf)
            .filter(|&own| chart.events.is_matched(own, event) && transitions[own].tool.is_none())
        {
            if !is_sure(own) || is_unconditional(chart, own, event) {
                return is_sure(own);
            }
        }
        false
    };
    chart.events.arriving_as(name).all(is_left_by)
}
