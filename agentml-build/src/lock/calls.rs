//! Each call that can be pending is still there, and asks for nothing that the stored one lacks.

use std::collections::{HashMap, HashSet};

use super::format::{Call, Entry, Params};
use super::params;
use super::present::Present;
use super::release::{Faults, Release};
use crate::analysis::calls::{CallSite, Callee};
use crate::parse::syntax::{Piece, ROOT, StateId};
use crate::source::Text;

const CONTENT: &str = "content for ";

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let (present, mut lines) = (release.present, Vec::new());
    for call in present.own.calls.iter().filter(|call| present.stored.contains(&call.state)) {
        lines.extend(labels(present, call).into_iter().map(|label| {
            Entry::Call(Call {
                state: present.name(call.state),
                call: label,
                fetches: fetches(call),
            })
        }));
        lines.extend(params::line(present, call).map(Entry::Params));
    }
    // Old conversations may wait in a state that new ones only pass through.
    let is_passed =
        |state: &str| present.state(state).is_some_and(|state| !present.stored.contains(&state));
    let earlier = release.lines.iter().map(|line| &line.entry).filter(|entry| match entry {
        Entry::Call(Call { state, .. }) | Entry::Params(Params { state: Some(state), .. }) => {
            is_passed(state)
        }
        _ => false,
    });
    lines.extend(earlier.cloned());
    lines
}

/// The words that a lock file knows a call by. A computed `<invoke>` has some for each chart that it can start.
pub(super) fn labels(present: &Present<'_>, call: &CallSite<'_>) -> Vec<String> {
    let id = call.id.map(|id| format!(" as {id}")).unwrap_or_default();
    match (&call.callee, call.location) {
        (Callee::Host(function), _) => vec![format!("the function {function}{id}")],
        (Callee::Child { charts, .. }, _) => (charts.iter())
            .map(|&child| format!("the chart {}{id}", present.plan.charts[child].chart.name))
            .collect(),
        (Callee::Element(element), _) => vec![element.label(present.document)],
        (Callee::Model { is_decision: false, .. }, Some(location)) => {
            vec![format!("{CONTENT}{}", present.document.expressions[location].text.trimmed())]
        }
        (Callee::Chat { generate, .. }, _) => {
            let chat = generate.chat.map(|chat| &present.document.chats[chat]);
            Vec::from_iter(chat.map(|chat| format!("the chat {}", chat.id)))
        }
        (Callee::Model { .. }, _) => vec!["a decision".to_owned()],
    }
}

/// What the call that a lock file knows as `label` is called now.
pub(super) fn renamed(present: &Present<'_>, label: &str) -> String {
    match label.strip_prefix(CONTENT) {
        Some(location) => format!("{CONTENT}{}", present.renamed(location)),
        None => label.to_owned(),
    }
}

/// The present calls, by their state and label.
pub(super) fn index<'a>(
    present: &Present<'a>,
) -> HashMap<(StateId, String), Vec<&'a CallSite<'a>>> {
    let mut index = HashMap::<_, Vec<_>>::new();
    for call in present.own.calls {
        for label in labels(present, call) {
            index.entry((call.state, label)).or_default().push(call);
        }
    }
    index
}

/// The calls that the lock file would list, and does not.
pub(super) fn new<'a>(release: &Release<'a>) -> impl Iterator<Item = &'a CallSite<'a>> + use<'a> {
    let (present, mut calls) = (release.present, index(release.present));
    for (old, _) in release.all::<Call>() {
        let key = present.state(&old.state).map(|state| (state, renamed(present, &old.call)));
        key.and_then(|key| calls.get_mut(&key)?.pop());
    }
    let calls = calls.into_values().flatten();
    calls.filter(move |call| call.state != ROOT && present.stored.contains(&call.state))
}

fn fetches(call: &CallSite<'_>) -> Vec<String> {
    let pieces = call.generate().into_iter().flat_map(|generate| &generate.prompt);
    let url = |piece: &Piece| if let Piece::Fetch(url) = piece { Some(url.clone()) } else { None };
    pieces.flat_map(Piece::shown).filter_map(url).collect()
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let (present, calls) = (release.present, index(release.present));
    let mut given = HashMap::<_, Vec<_>>::new();
    for (old, line) in release.all::<Params>() {
        let site = old.state.as_ref().map(|state| (present.state(state), old.id.as_deref()));
        given.entry((&*old.function, site)).or_default().push((old, line));
    }
    let mut counts = HashMap::new();
    for (Call { state: name, call: label, fetches: urls }, line) in release.all::<Call>() {
        let Some(state) = present.state(name) else { continue };
        let key = (state, renamed(present, label));
        let earlier = *counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0);
        let waiting = format!("a conversation in `{name}` may be waiting for");
        let Some(call) = calls.get(&key).and_then(|alike| alike.get(earlier)) else {
            let message = format!("{waiting} {}, which is gone", key.1);
            let help = "keep it, and put what replaces it in a new state";
            faults.strand(line, present.span(state), message, help);
            continue;
        };
        let fetched: HashSet<_> = fetches(call).into_iter().collect();
        if let Some(url) = urls.iter().find(|url| !fetched.contains(*url)) {
            let message = format!("{waiting} {url}, which this prompt no longer fetches");
            faults.strand(
                line,
                call.span,
                message,
                "keep it, and put the new prompt in a new state",
            );
        }
        if let Some(function) = call.function() {
            let site = Some((Some(state), call.id.map(Text::as_str)));
            let lines =
                [site, None].into_iter().find_map(|site| given.get(&(function.as_str(), site)));
            params::check(present, call, lines.map_or(&[], Vec::as_slice), faults);
        }
    }
}
