//! What is drawn of a chart, and how large each part is. Its text is in a font of fixed width, so no browser is asked.

use std::panic::catch_unwind;

use agentml_build::__private::{Outline, OutlineTransition, Trigger};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::layout::{self, Arrow, Node, Point, Rect};

/// Past this many states and arrows, a layout takes seconds and nobody can read it.
const MAX_PARTS: usize = 600;
const MAX_COLUMNS: usize = 46;
// `page/style.css` sets the fonts to match.
const TITLE_COLUMN: f64 = 7.9;
const ROW_COLUMN: f64 = 6.7;
const TITLE_HEIGHT: f64 = 34.0;
const ROW_HEIGHT: f64 = 18.0;
const PADDING: f64 = 12.0;

#[derive(Clone, Default, Serialize)]
pub(super) struct Diagram {
    version: u64,
    width: f64,
    height: f64,
    /// In document order, and so each before those inside it. The first is the root.
    states: Vec<State>,
    arrows: Vec<Transition>,
    /// The arrows to where each state starts.
    starts: Vec<Vec<Point>>,
    /// Why there is nothing to draw.
    apology: Option<String>,
    /// All of the chart that it was made from.
    #[serde(skip)]
    subject: String,
}

#[derive(Clone, Serialize)]
struct State {
    id: String,
    title: String,
    kind: &'static str,
    is_region: bool,
    rect: Rect,
    /// Its chat, and the transitions that do not leave it.
    rows: Vec<Label>,
}

#[derive(Clone, Serialize)]
struct Transition {
    label: Label,
    rect: Rect,
    points: Vec<Point>,
}

#[derive(Clone, Serialize)]
struct Label {
    transition: Option<usize>,
    kind: &'static str,
    lines: Vec<String>,
    /// All of it, of which the lines may have only the start.
    whole: String,
}

fn shortened(text: &str) -> String {
    let mut columns = 0;
    let fits = |character: &char| {
        columns += character.width().unwrap_or_default();
        columns < MAX_COLUMNS
    };
    if text.width() <= MAX_COLUMNS {
        text.to_owned()
    } else {
        text.chars().take_while(fits).chain(['…']).collect()
    }
}

impl Label {
    fn new(transition: Option<usize>, kind: &'static str, lines: Vec<String>) -> Self {
        Self {
            transition,
            kind,
            whole: lines.join(" "),
            lines: lines.iter().map(|line| shortened(line)).collect(),
        }
    }

    fn of(position: usize, transition: &OutlineTransition, remark: Option<&str>) -> Self {
        let OutlineTransition { events, cond, trigger, tool, .. } = transition;
        let kind = match trigger {
            _ if tool.is_some() => "tool",
            Trigger::Model => "model",
            Trigger::Host => "person",
            Trigger::Timer => "timer",
            Trigger::Invocation => "result",
            Trigger::Internal => "chart",
        };
        let name = tool.as_deref().unwrap_or(if events.is_empty() { "at once" } else { events });
        let name = [name].into_iter().chain(remark).collect::<Vec<_>>().join(" ");
        Self::new(
            Some(position),
            kind,
            [name].into_iter().chain(cond.iter().map(|cond| format!("if {cond}"))).collect(),
        )
    }

    /// With room for the dot that shows its kind.
    fn size(&self) -> (f64, f64) {
        let columns = self.lines.iter().map(|line| line.width()).max().unwrap_or_default();
        (columns as f64 * ROW_COLUMN + 2.0 * PADDING + 10.0, self.lines.len() as f64 * ROW_HEIGHT)
    }
}

impl Diagram {
    /// A large chart takes a second or more to lay out, and most edits leave it as the `last` has it.
    pub(super) fn of(outline: &Outline, version: u64, last: Option<&Self>) -> Self {
        let chats: Vec<_> = outline.chats.iter().map(|chat| (chat.state, &chat.person)).collect();
        let subject = format!("{:?}", (&outline.states, &outline.transitions, chats));
        let drawn = last
            .filter(|last| last.subject == subject)
            .map_or_else(|| Self::draw(outline), Self::clone);
        Self { version, subject, ..drawn }
    }

    fn draw(outline: &Outline) -> Self {
        let empty = |apology: String| Self { apology: Some(apology), ..Self::default() };
        let (mut rows, mut labels, mut arrows): (Vec<Vec<_>>, _, _) =
            (outline.states.iter().map(|_| Vec::new()).collect(), Vec::new(), Vec::new());
        for chat in &outline.chats {
            let text = chat
                .person
                .as_ref()
                .map_or("chat".to_owned(), |person| format!("chat with {person}"));
            rows[chat.state].push(Label::new(None, "model", vec![text]));
        }
        for (position, transition) in outline.transitions.iter().enumerate() {
            let from = transition.source;
            if transition.targets.is_empty() {
                rows[from].push(Label::of(position, transition, None));
            }
            for &(to, is_history) in &transition.targets {
                if to == from {
                    rows[from].push(Label::of(position, transition, Some("(again)")));
                } else {
                    let label = Label::of(position, transition, is_history.then_some("(history)"));
                    let (width, height) = label.size();
                    arrows.push(Arrow { from, to, width, height: height + 6.0 });
                    labels.push(label);
                }
            }
        }
        if outline.states.len() + arrows.len() > MAX_PARTS {
            return empty(format!(
                "This chart has more than {MAX_PARTS} states and arrows, too many to draw."
            ));
        }

        let titles: Vec<_> = outline.states.iter().map(|state| shortened(&state.id)).collect();
        let nodes = outline.states.iter().zip(&titles).zip(&rows).map(|((state, title), rows)| {
            let (widths, heights): (Vec<_>, Vec<_>) = rows.iter().map(Label::size).unzip();
            Node {
                parent: state.parent,
                initial: state.initial.clone(),
                width: widths
                    .into_iter()
                    .fold(title.width() as f64 * TITLE_COLUMN + 2.0 * PADDING, f64::max)
                    .max(72.0),
                height: TITLE_HEIGHT
                    + heights.iter().sum::<f64>()
                    + if rows.is_empty() { 0.0 } else { 6.0 },
            }
        });
        let nodes: Vec<_> = nodes.collect();
        // The rest of the page is of use without a picture.
        let Ok(placed) = catch_unwind(|| layout::place(&nodes, &arrows)) else {
            return empty("This chart could not be laid out.".into());
        };

        let states = outline.states.iter().enumerate().zip(titles).zip(rows).map(
            |(((id, state), title), rows)| State {
                id: state.id.clone(),
                title,
                kind: match outline.states.get(id + 1).is_some_and(|next| next.parent == id) {
                    _ if state.is_final => "final",
                    true if state.is_parallel => "parallel",
                    true => "compound",
                    false => "atomic",
                },
                is_region: outline.states[state.parent].is_parallel,
                rect: placed.nodes[id],
                rows,
            },
        );
        let arrows = labels
            .into_iter()
            .zip(placed.arrows)
            .map(|(label, (rect, points))| Transition { label, rect, points });
        Self {
            width: placed.nodes[0].width,
            height: placed.nodes[0].height,
            states: states.collect(),
            arrows: arrows.collect(),
            starts: placed.starts,
            ..Self::default()
        }
    }
}
