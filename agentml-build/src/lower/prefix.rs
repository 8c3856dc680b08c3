//! The text that starts every request to a model, and that providers can cache.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;

use super::chats::system_text;
use super::notation::notation;
use crate::analysis::{Facts, Privacy};
use crate::parse::syntax::{Kind, ROOT};
use crate::resolve::Chart;
use crate::resolve::schema::Schemas;

const HOW_TO_REPLY: &str =
    r#"Reply with one of the offered events, as JSON: {"event": NAME, "data": {...}}"#;

pub(super) fn prefix(chart: &Chart, facts: &Facts, privacy: &Privacy, schemas: &Schemas) -> String {
    let introduction = Some(system_text(&chart.document))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| format!("You are the agent `{}`.", chart.name));
    let events = events(chart, facts, schemas);
    let reply = (!events.is_empty()).then(|| HOW_TO_REPLY.to_owned());
    let lists =
        [("States", outline(chart)), ("Data", data(chart, privacy, schemas)), ("Events", events)];
    let lists = lists
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(|(title, lines)| format!("{title}:\n{}", lines.join("\n")));
    let sections = std::iter::once(introduction).chain(lists).chain(reply);
    sections.collect::<Vec<_>>().join("\n\n")
}

/// A line for each state, indented by its depth, with where its events lead. Conditions and actions stay out.
fn outline(chart: &Chart) -> Vec<String> {
    let document = &chart.document;
    let line = |id: usize| {
        let state = &document.states[id];
        let kind = match state.kind {
            Kind::Parallel => " (parallel)",
            Kind::Final => " (final)",
            Kind::Atomic | Kind::Compound => "",
        };
        let transitions =
            state.transitions.iter().map(|transition| &document.transitions[*transition]).map(
                |transition| {
                    let arrow = (!transition.targets.is_empty()).then(|| "->".to_owned());
                    let words = transition
                        .events
                        .iter()
                        .map(ToString::to_string)
                        .chain(arrow)
                        .chain(transition.targets.iter().map(ToString::to_string));
                    words
                        .chain(transition.description.iter().map(|text| format!("({text})")))
                        .collect::<Vec<_>>()
                        .join(" ")
                },
            );
        let details: Vec<_> = state
            .description
            .clone()
            .into_iter()
            .chain(transitions)
            .filter(|detail| !detail.is_empty())
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect();
        let details =
            if details.is_empty() { String::new() } else { format!(": {}", details.join("; ")) };
        let margin = "  ".repeat(document.ancestors(id).count() - 1);
        format!("{margin}{}{kind}{}", chart.states.ids[id], hanging(&details, &margin))
    };
    (ROOT + 1..document.states.len()).map(line).collect()
}

/// Indents the further lines of a list's item, so that they are not taken for items.
fn hanging(text: &str, margin: &str) -> String {
    text.lines().collect::<Vec<_>>().join(&format!("\n{margin}    "))
}

fn data(chart: &Chart, privacy: &Privacy, schemas: &Schemas) -> Vec<String> {
    let public = chart
        .document
        .data
        .iter()
        .enumerate()
        .filter(|(variable, _)| !privacy.variables[*variable]);
    let described = public.filter_map(|(variable, data)| {
        let description = data
            .description
            .as_deref()
            .or_else(|| schemas[chart.variables[variable].schema?].description())?;
        Some(format!("{}: {}", data.id, hanging(description.trim(), "")))
    });
    described.collect()
}

/// Each event's meaning, then the very reply that chooses it. Small models choose far better from this
/// than from a list of names.
fn events(chart: &Chart, facts: &Facts, schemas: &Schemas) -> Vec<String> {
    let mut offered: IndexMap<_, IndexSet<_>> = IndexMap::new();
    let decisions =
        facts.decisions.iter().zip(&chart.document.generates).filter(|(_, own)| own.chat.is_none());
    for candidate in decisions.flat_map(|(candidates, _)| candidates).flatten() {
        // The transition's own schema, since one that is alike may still be described differently.
        let own = chart.transition_schemas[candidate.transition].map(|own| vec![own]);
        offered
            .entry(candidate.event)
            .or_default()
            .extend(own.unwrap_or(candidate.schemas.clone()));
    }
    let mut lines = IndexSet::new();
    for (event, ids) in offered {
        let event = &chart.events.all[event];
        let name = Json::from(event.name.as_str());
        let entry = |description: Option<&str>, data: String| {
            let description = description
                .or(event.description.as_deref())
                .map(|text| format!("{}:\n", text.trim().trim_end_matches('.')));
            format!(r#"{}{{"event": {name}{data}}}"#, description.unwrap_or_default())
        };
        lines.extend(ids.is_empty().then(|| entry(None, String::new())));
        for schema in ids.into_iter().map(|id| &schemas[id].json) {
            lines.insert(entry(
                schema["description"].as_str(),
                format!(r#", "data": {}"#, notation(schema)),
            ));
        }
    }
    lines.into_iter().collect()
}
