//! An event that is on its way is still taken, with the payload that it has and from the sender that it had.
//!
//! A checkpoint holds the events of timers. While a block waits, it also holds the event that led there, and any
//! that has been raised or has arrived since.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value as Json, json};

use super::blocks::{self, Waiting};
use super::format::{Awaited, Entry, Event};
use super::present::{Incoming, Owner, Present};
use super::release::{Faults, Release};
use super::timers::Timers;
use super::widening::is_widening;
use super::{data, exposure};
use crate::analysis::Usage;
use crate::analysis::values::Record;
use crate::lower::ChartPlan;
use crate::parse::event_names::{is_error, is_platform};
use crate::parse::syntax::{ExprId, Payload, StateId};
use crate::resolve::code::term::Kind;
use crate::resolve::schema::walk::without_annotations;
use crate::resolve::{EventId, UNNAMED};
use crate::source::Text;

/// How an event comes to be in a checkpoint.
#[derive(Default)]
struct Storage<'a> {
    sends: Vec<Incoming<'a>>,
    /// Whether it may come from elsewhere too, with any payload that its schemas allow.
    from_anyone: bool,
    /// Whether it may be still to be taken, and not just the current event.
    is_pending: bool,
}

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let present = release.present;
    let (mut awaited, mut stored) = (BTreeMap::new(), BTreeMap::new());
    add_timers(present, &mut awaited, &mut stored);
    add_results(present, &mut awaited);
    add_queued(present, &mut awaited, &mut stored);

    // A timer may still be set, though the chart no longer sets it.
    for (old, _) in release.all::<Awaited>() {
        let key = (old.event.clone(), old.queued);
        if !(is_platform(&old.event) && awaited.contains_key(&key)) {
            awaited.entry(key).or_default().extend(present.states(&old.taken_in));
        }
    }
    let awaited = awaited.into_iter().map(|((event, queued), states)| {
        Entry::Awaited(Awaited { event, taken_in: present.names(states), queued })
    });
    let by_chart = sent_by_charts(present);
    let events = stored.into_iter().map(|(name, storage)| line(present, name, &storage, &by_chart));
    let earlier = release.all::<Event>().map(|(old, _)| old.clone());
    awaited.chain(events.chain(earlier).map(Entry::Event)).collect()
}

/// The states that take each event, by its name and whether it is queued.
type Takers = BTreeMap<(String, bool), BTreeSet<StateId>>;

/// Adds the states that take `event` while `state` is active. It stands for those above it, so that a transition can move up or down.
fn add_takers(present: &Present<'_>, awaited: &mut Takers, event: &str, state: StateId) {
    let takers = present.takers_beside(event, state);
    let takers =
        takers.map(|taker| if present.document.contains(taker, state) { state } else { taker });
    (awaited.entry((event.to_owned(), false)).or_default())
        .extend(takers.filter(|taker| present.stored.contains(taker)));
}

fn add_timers<'a>(
    present: &Present<'a>,
    awaited: &mut Takers,
    stored: &mut BTreeMap<String, Storage<'a>>,
) {
    let (timers, mut unscoped, mut is_computed) = (Timers::of(present), BTreeSet::new(), false);
    for &incoming in present.incoming.iter().filter(|incoming| incoming.send.is_delayed()) {
        let Some(name) = incoming.send.fixed_event().map(Text::as_str) else {
            is_computed = true;
            continue;
        };
        match timers.sends.get(&incoming.position).filter(|_| incoming.sender == present.id) {
            Some(timer) if timer.is_scoped => add_takers(present, awaited, name, timer.set_in[0]),
            _ => _ = unscoped.insert(name),
        }
        let storage = stored.entry(name.to_owned()).or_default();
        storage.sends.push(incoming);
        storage.is_pending = true;
    }
    for event in present.chart.events.all.iter().skip(UNNAMED + 1).filter(|_| is_computed) {
        if event.role.is_none() && !is_platform(&event.name) {
            unscoped.insert(&event.name);
            let storage = stored.entry(event.name.clone()).or_default();
            (storage.from_anyone, storage.is_pending) = (true, true);
        }
    }
    for name in unscoped {
        let takers =
            present.takers(name).into_iter().filter(|taker| present.stored.contains(taker));
        awaited.entry((name.to_owned(), false)).or_default().extend(takers);
    }
}

fn add_results(present: &Present<'_>, awaited: &mut Takers) {
    for call in present.own.calls.iter().filter(|call| call.is_invocation()) {
        let id = call.id.map(|id| format!(".{id}")).unwrap_or_default();
        add_takers(present, awaited, &format!("done.invoke{id}"), call.state);
        if call.function().is_some() {
            add_takers(present, awaited, &format!("error.invoke{id}"), call.state);
        }
    }
}

fn add_queued<'a>(
    present: &Present<'a>,
    awaited: &mut Takers,
    stored: &mut BTreeMap<String, Storage<'a>>,
) {
    let waiting = blocks::waiting(present);
    if waiting.is_empty() {
        return;
    }
    let (active, current) = (active_states(present, &waiting), current_events(present, &waiting));
    let candidates = present.own.facts.decisions.iter().flatten().flatten();
    let offered: HashSet<_> = candidates.map(|candidate| candidate.event).collect();
    let calls = present.own.calls.iter().filter(|call| call.function().is_some());
    let results: HashSet<_> =
        calls.filter_map(|call| Some(format!("done.invoke.{}", call.id?))).collect();
    for (id, event) in present.chart.events.all.iter().enumerate().skip(UNNAMED + 1) {
        // A reply or a result waits as it came, and becomes an event when its turn comes.
        let is_pending = !offered.contains(&id) && !results.contains(&event.name);
        if is_pending || current.contains(&id) {
            let storage = stored.entry(event.name.clone()).or_default();
            storage.from_anyone = true;
            storage.is_pending |= is_pending;
        }
        let takers = present.takers(&event.name).into_iter().filter(|taker| active.contains(taker));
        let takers: BTreeSet<_> = takers.collect();
        if is_pending && !takers.is_empty() {
            awaited.insert((event.name.clone(), true), takers);
        }
    }
}

/// The states that may be active while a block waits.
fn active_states(present: &Present<'_>, waiting: &[Waiting]) -> HashSet<StateId> {
    let (document, mut active, mut wholes) = (present.document, HashSet::new(), BTreeSet::new());
    for &(owner, _) in waiting {
        let holder = present.holder(owner);
        let is_left = matches!(owner, Owner::Transition(id) if present.graph.exits(id, holder));
        active.extend(present.graph.lineage(holder).skip(usize::from(is_left)));
        let whole = present.surroundings(holder);
        if whole != holder || (matches!(owner, Owner::Transition(_)) && !is_left) {
            wholes.insert(whole);
        }
    }
    active.extend(wholes.into_iter().flat_map(|whole| whole..document.states[whole].end));
    active
}

/// The events that may be `_event` while a block waits.
fn current_events(present: &Present<'_>, waiting: &[Waiting]) -> HashSet<EventId> {
    let (graph, document) = (present.graph, present.document);
    let mut pending = Vec::from_iter(blocks::under_way(present, waiting));
    for &(owner, _) in waiting {
        if let Owner::Entry(_) | Owner::Initial(_) | Owner::History(_) = owner {
            pending.extend(&graph.entering[present.holder(owner)]);
        }
    }
    let all = (0..document.states.len()).collect();
    let (mut events, mut followed) = (HashSet::new(), HashSet::new());
    while let Some(id) = pending.pop() {
        let transition = &document.transitions[id];
        events.extend(present.chart.events.matched(id));
        // A transition with no event keeps the last one.
        if transition.events.is_empty()
            && followed.insert((transition.source, transition.cond.is_some()))
        {
            pending.extend(&graph.entering[transition.source]);
            if transition.cond.is_some() {
                let beside = present.coactive(&all, transition.source);
                let beside = beside.flat_map(|state| &document.states[state].transitions);
                pending.extend(beside.filter(|&&other| !graph.exits(other, transition.source)));
            }
        }
    }
    events
}

/// The events that the chart raises, or that a chart sends to it.
pub(super) fn sent_by_charts(present: &Present<'_>) -> HashSet<EventId> {
    let sent = present.incoming.iter().filter_map(|incoming| incoming.send.fixed_event());
    let names = sent.chain(&present.document.raises).map(Text::as_str);
    let of_elements = present.document.element_calls.iter().flat_map(|element| &element.events);
    names
        .chain(of_elements.map(String::as_str))
        .map(|name| present.chart.events.resolve(name))
        .collect()
}

fn line(
    present: &Present<'_>,
    name: String,
    storage: &Storage<'_>,
    by_chart: &HashSet<EventId>,
) -> Event {
    let id = present.chart.events.resolve(&name);
    let (event, by_chart) = (&present.chart.events.all[id], by_chart.contains(&id));
    let mut schemas = schemas(present, id);
    let named_only = match &schemas[..] {
        [] => false,
        // A payload from outside is stored as its Rust type, unless the chart needs all of it.
        _ if !by_chart => {
            !present.own.events[id].dynamic && present.own.facts.usage[id] != Usage::Whole
        }
        [schema] => {
            present.sends_of(id).all(|incoming| sends_named_only(present, incoming, schema))
        }
        _ => false,
    };
    if schemas.is_empty() {
        schemas = match storage.from_anyone {
            true => vec![json!({})],
            false => storage.sends.iter().map(|incoming| sent_payload(present, incoming)).collect(),
        };
        schemas.dedup();
    }
    Event {
        schemas,
        named_only,
        role: event.role.as_ref().map(Text::to_string),
        by_chart,
        taken: storage.is_pending && present.has_taker(&name),
        private: present.own.privacy.events[id] && id != UNNAMED,
        private_fields: exposure::private_fields(present, id),
        name,
    }
}

fn schemas(present: &Present<'_>, event: EventId) -> Vec<Json> {
    let schemas = present.chart.events.all[event].schemas.iter();
    schemas.map(|(schema, _)| without_annotations(&present.plan.schemas[*schema].json)).collect()
}

fn sends_named_only(present: &Present<'_>, incoming: &Incoming<'_>, schema: &Json) -> bool {
    let term = |value: &ExprId| &present.plan.charts[incoming.sender].chart.code[*value].term;
    match &incoming.send.payload {
        None => true,
        Some(Payload::Content(value)) => data::names_all(schema, term(value), schema),
        Some(Payload::Params(params)) => params.iter().all(|(name, value)| {
            let property = schema["properties"].get(name.as_str());
            property.is_some_and(|property| data::names_all(property, term(value), schema))
        }),
    }
}

/// The schema of what a `<send>` gives an event that has none of its own.
fn sent_payload(present: &Present<'_>, incoming: &Incoming<'_>) -> Json {
    let (plan, sender): (_, &ChartPlan<'_>) = (present.plan, &present.plan.charts[incoming.sender]);
    let value = |id: ExprId| {
        let term = &sender.chart.code[id].term;
        match (&term.kind, term.constant()) {
            (_, Some(constant)) => json!({"const": constant}),
            (&Kind::Variable(variable), _)
                if sender.variables[variable]
                    .public
                    .as_ref()
                    .is_none_or(|public| public.shadow.is_none()) =>
            {
                data::schema(sender, variable, plan)
            }
            _ => data::schema_of_type(sender.typing(&plan.types).type_of_expression(id)),
        }
    };
    match &incoming.send.payload {
        None => json!({"const": null}),
        Some(Payload::Content(content)) => value(*content),
        Some(Payload::Params(params)) => {
            let properties: Map<_, _> =
                params.iter().map(|(name, id)| (name.to_string(), value(*id))).collect();
            // A param whose type is not known may be `undefined`, and so be left out.
            let required = properties.iter().filter(|(_, schema)| **schema != json!({}));
            let required: Vec<_> = required.map(|(name, _)| name).collect();
            json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
        }
    }
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let (present, events) = (release.present, &release.present.chart.events);
    let by_chart = sent_by_charts(present);
    let mut reported = HashSet::new();
    for (Awaited { event, taken_in, queued }, line) in release.all::<Awaited>() {
        let id = events.resolve(event);
        let mut states = taken_in.iter().filter_map(|name| present.state(name));
        if let Some(deaf) = states.find(|&state| !present.takes(state, event)) {
            let message = format!(
                "`{event}` may be on its way to a conversation in `{}`, where nothing takes it any more",
                present.graph.id(deaf)
            );
            faults.strand(
                line,
                present.span(deaf),
                message,
                format!("keep a transition on `{event}`"),
            );
            reported.insert(event);
        } else if let Some(role) = &events.all[id].role
            && !(*queued || taken_in.is_empty() || by_chart.contains(&id))
        {
            faults.strand(line, role.span(), wrong_sender(event, role), NEW_EVENT);
            reported.insert(event);
        }
    }

    let mut payloads = HashMap::new();
    for (old @ Event { name, .. }, line) in release.all::<Event>() {
        if reported.contains(name) {
            continue;
        }
        let id = events.resolve(name);
        let (event, now) =
            (&events.all[id], payloads.entry(id).or_insert_with(|| schemas(present, id)));
        let is_wrong_role = |role: &&Text| match &old.role {
            Some(former) => former != role.as_str(),
            None => old.by_chart,
        };
        let is_shown = present.own.facts.usage[id] != Usage::Unread || !event.schemas.is_empty();
        if old.taken && !present.has_taker(name) {
            let message = format!(
                "`{name}` may be on its way to a conversation, and nothing takes it any more"
            );
            faults.strand(line, event.span, message, format!("keep a transition on `{name}`"));
        } else if let Some(role) = event.role.as_ref().filter(is_wrong_role) {
            faults.strand(line, role.span(), wrong_sender(name, role), NEW_EVENT);
        } else if let Some(&(_, Some(transition))) = event.schemas.first()
            && !old.schemas.iter().all(|stored| fits(stored, now, old.named_only))
        {
            let transition = &present.document.transitions[transition];
            let at = transition.schema.as_ref().map_or(transition.span, Text::span);
            let message =
                format!("a stored `{name}` may have a payload that does not fit this schema");
            faults.strand(line, at, message, NEW_EVENT);
        } else if old.private && is_shown && !present.own.privacy.events[id] && !is_error(name) {
            let message = format!(
                "a stored `{name}` may carry a private value, and its payload no longer counts as private"
            );
            let help = "keep its transition without a schema or a use of its data, and give the new form a new name";
            faults.strand(line, event.span, message, help);
        } else if let Some(read) = exposure::exposing_read(
            present,
            Record::Event(present.id, id),
            &old.private_fields,
            line,
        ) {
            let message = format!(
                "in a stored `{name}` this may be private, and it no longer counts as private"
            );
            faults.strand(line, read, message, NEW_EVENT);
        }
    }
}

const NEW_EVENT: &str = "keep the event as it was, and give the new form a new name";

fn wrong_sender(event: &str, role: &Text) -> String {
    format!(
        "`{event}` may be on its way to a conversation, and not from `{role}`, who alone may now send it"
    )
}

fn fits(stored: &Json, schemas: &[Json], named_only: bool) -> bool {
    let fits = |stored: &Json| schemas.iter().any(|schema| is_widening(stored, schema, named_only));
    // With no payload at all, an object that requires nothing is what was meant.
    fits(stored) || (*stored == json!({"const": null}) && fits(&json!({"const": {}})))
}
