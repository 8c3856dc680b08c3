//! `agentml graph`. Nodes are named by position, so that a document's text is only ever a label.

use agentml_build::__private::{Outline, OutlineTransition, Trigger};
use clap::ValueEnum;

const ROOT: usize = 0;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    /// A Mermaid state diagram
    #[default]
    Mermaid,
    /// Graphviz
    Dot,
}

pub(crate) fn draw(outline: &Outline, format: Format) -> String {
    let lines = match format {
        Format::Mermaid => mermaid(outline),
        Format::Dot => dot(outline),
    };
    lines.join("\n") + "\n"
}

struct Edge {
    from: usize,
    to: usize,
    label: String,
    trigger: Trigger,
}

/// A targetless transition is drawn as a loop.
fn edges(outline: &Outline) -> Vec<Edge> {
    let mut edges = Vec::new();
    for OutlineTransition { source, targets, events, cond, trigger, tool } in &outline.transitions {
        let events = tool.as_ref().unwrap_or(events);
        let sender = match trigger {
            _ if tool.is_some() => "(tool)",
            Trigger::Model => "(model)",
            Trigger::Host => "(host)",
            Trigger::Timer => "(timer)",
            Trigger::Invocation => "(result)",
            Trigger::Internal => "",
        };
        let guard = cond.as_ref().map(|cond| format!("[{cond}]")).unwrap_or_default();
        for (to, is_history) in
            targets.iter().copied().chain(targets.is_empty().then_some((*source, false)))
        {
            let words = [sender, events, &guard, if is_history { "(history)" } else { "" }];
            let label =
                words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            edges.push(Edge { from: *source, to, label, trigger: *trigger });
        }
    }
    edges
}

/// A state's id, and the chat that it holds.
fn title(outline: &Outline, state: usize) -> String {
    let id = &outline.states[state].id;
    match outline.chats.iter().find(|chat| chat.state == state).map(|chat| &chat.person) {
        Some(Some(person)) => format!("{id} (chat with {person})"),
        Some(None) => format!("{id} (chat)"),
        None => id.clone(),
    }
}

fn children(outline: &Outline, parent: usize) -> Vec<usize> {
    (parent + 1..outline.states.len())
        .filter(|&state| outline.states[state].parent == parent)
        .collect()
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

fn mermaid(outline: &Outline) -> Vec<String> {
    let edges =
        edges(outline).into_iter().map(|Edge { from, to, label, .. }| match label.as_str() {
            "" => format!("s{from} --> s{to}"),
            label => format!("s{from} --> s{to}: {}", mermaid_text(label)),
        });
    let body = mermaid_inside(outline, ROOT).into_iter().chain(edges).collect();
    std::iter::once("stateDiagram-v2".to_owned()).chain(indented(body)).collect()
}

fn mermaid_inside(outline: &Outline, parent: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (position, id) in children(outline, parent).into_iter().enumerate() {
        let (state, inside) = (&outline.states[id], mermaid_inside(outline, id));
        lines.extend((outline.states[parent].is_parallel && position > 0).then(|| "--".to_owned()));
        let head = format!("state \"{}\" as s{id}", mermaid_text(&title(outline, id)));
        if inside.is_empty() {
            lines.push(head);
        } else {
            lines.extend(
                std::iter::once(head + " {").chain(indented(inside)).chain(["}".to_owned()]),
            );
        }
        lines.extend(state.is_final.then(|| format!("s{id} --> [*]")));
    }
    lines.extend(
        outline.states[parent]
            .initial
            .iter()
            .filter(|&&it| it != parent)
            .map(|state| format!("[*] --> s{state}")),
    );
    lines
}

fn mermaid_text(text: &str) -> String {
    let escape = |it: char| {
        if it.is_alphanumeric() || " ._()[]=!,+".contains(it) {
            it.to_string()
        } else {
            format!("#{};", u32::from(it))
        }
    };
    text.chars().map(escape).collect()
}

fn dot(outline: &Outline) -> Vec<String> {
    let is_cluster = |state| !children(outline, state).is_empty();
    let is_inside = |state: usize, cluster| {
        std::iter::successors(Some(state), |&it| (it != ROOT).then(|| outline.states[it].parent))
            .any(|it| it == cluster)
    };
    let edges = edges(outline).into_iter().map(|Edge { from, to, label, trigger }| {
        let style = match trigger {
            Trigger::Model => ", color=purple, style=bold",
            Trigger::Host => ", color=blue",
            Trigger::Timer => ", color=darkorange, style=dashed",
            Trigger::Invocation => ", color=darkgreen, style=dotted",
            Trigger::Internal => "",
        };
        let ends = [("ltail", from, to), ("lhead", to, from)]
            .into_iter()
            .filter(|&(_, end, other)| is_cluster(end) && !is_inside(other, end));
        let clipped: String =
            ends.map(|(attribute, end, _)| format!(", {attribute}=cluster_{end}")).collect();
        format!("s{from} -> s{to} [label={}{style}{clipped}];", dot_text(&label))
    });
    let settings = ["compound=true;", "node [shape=box, style=rounded];"].map(str::to_owned);
    let body = settings.into_iter().chain(dot_inside(outline, ROOT)).chain(edges).collect();
    std::iter::once("digraph {".to_owned()).chain(indented(body)).chain(["}".to_owned()]).collect()
}

/// A state with children is a cluster, and its node the dot that its initial arrows start from.
fn dot_inside(outline: &Outline, parent: usize) -> Vec<String> {
    let mut lines = vec![format!("s{parent} [shape=point];")];
    for id in children(outline, parent) {
        let (state, label) = (&outline.states[id], dot_text(&title(outline, id)));
        if children(outline, id).is_empty() {
            lines.push(format!(
                "s{id} [label={label}{}];",
                if state.is_final { ", peripheries=2" } else { "" }
            ));
            continue;
        }
        let style = if outline.states[parent].is_parallel { "dashed" } else { "rounded" };
        lines.extend([
            format!("subgraph cluster_{id} {{"),
            format!("  label={label}; style={style};"),
        ]);
        lines.extend(indented(dot_inside(outline, id)).chain(["}".to_owned()]));
    }
    lines.extend(
        outline.states[parent]
            .initial
            .iter()
            .filter(|&&it| it != parent)
            .map(|state| format!("s{parent} -> s{state};")),
    );
    lines
}

fn dot_text(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;"))
}
