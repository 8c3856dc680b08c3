//! Compares a document before and after a rename.

use std::collections::HashMap;
use std::hash::Hash;

use super::Refusal;
use crate::diagnostic::Level;
use crate::editor::index::Member;
use crate::editor::problems::{self, Problem};
use crate::parse::event_names::is_platform;
use crate::parse::syntax::{DocumentId, Kind};
use crate::resolve::{Chart, Purpose};
use crate::source::{Text, Unsaved};

pub(super) fn compare(old: &Member, before: &Unsaved, after: &Unsaved) -> Result<(), Refusal> {
    let errors = |unsaved| {
        let problems = problems::check(unsaved, &old.path, false).problems.into_iter();
        problems.filter(|problem| problem.level == Level::Error).collect::<Vec<_>>()
    };
    let (known, now) = (errors(before), errors(after));
    let count = |all: &[Problem], code| all.iter().filter(|error| error.code == code).count();
    if let Some(error) =
        now.iter().find(|error| count(&now, error.code) > count(&known, error.code))
    {
        let file = error.at.file.file_name().unwrap_or_default().display();
        return Err(Refusal(format!(
            "the new name would be an error in {file}: {}",
            error.message
        )));
    }
    let name = old.path.file_name().unwrap_or_default().display();
    match Member::read(after, &old.path) {
        Some(new) if matching(&new) != matching(old) => Err(Refusal(format!(
            "in {name}, that would change which transitions or policies an event matches, since a name also matches its dotted descendants"
        ))),
        Some(new) if bindings(&new) == bindings(old) => Ok(()),
        _ => Err(Refusal(format!("in {name}, some other name would then mean something else"))),
    }
}

/// Which places name the same thing, whatever its name.
fn bindings(member: &Member) -> Vec<usize> {
    let symbols = || member.index.occurrences.iter().map(|occurrence| &occurrence.symbol);
    let first = first_positions(symbols());
    symbols().map(|symbol| first[symbol]).collect()
}

/// For each event that is named or implied, which of the others are its dotted prefixes.
fn matching(member: &Member) -> Vec<Vec<usize>> {
    let written = member.index.events.iter().map(|(chart, _, name)| (*chart, name.clone()));
    let charts = member.reading.program.charts.iter().enumerate();
    let implied = charts
        .flat_map(|(id, chart)| implied_events(chart).into_iter().map(move |name| (id, name)));
    // Charts can send each other any event but the machine's own.
    let scoped = |(chart, name): (DocumentId, String)| {
        if is_platform(&name) { format!("{chart} {name}") } else { name }
    };
    let names: Vec<_> = written.chain(implied).map(scoped).collect();
    let first = first_positions(names.iter().map(String::as_str));
    let known_prefixes = |name: &String| {
        let prefixes =
            std::iter::successors(Some(name.as_str()), |name| Some(name.rsplit_once('.')?.0));
        prefixes.filter_map(|prefix| first.get(prefix).copied()).collect()
    };
    names.iter().map(known_prefixes).collect()
}

/// Those that the runtime or an extension sends.
fn implied_events(chart: &Chart) -> Vec<String> {
    let (document, ids) = (&chart.document, &chart.states.ids);
    let states = document
        .states
        .iter()
        .zip(ids)
        .filter(|(state, _)| matches!(state.kind, Kind::Compound | Kind::Parallel));
    let mut names: Vec<_> = states.map(|(_, id)| format!("done.state.{id}")).collect();
    for invoke in &document.invokes {
        let id =
            invoke.id.as_ref().map_or_else(|| format!("{}.1", ids[invoke.state]), Text::to_string);
        names.extend([format!("done.invoke.{id}"), format!("error.invoke.{id}")]);
    }
    names.extend(document.element_calls.iter().flat_map(|call| &call.events).cloned());
    let of_chats = chart
        .events
        .all
        .iter()
        .filter(|event| event.purpose != Purpose::Other && !is_platform(&event.name));
    names.extend(of_chats.map(|event| event.name.clone()));
    names
}

fn first_positions<T: Eq + Hash>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut first = HashMap::new();
    items.enumerate().for_each(|(position, item)| _ = first.entry(item).or_insert(position));
    first
}
