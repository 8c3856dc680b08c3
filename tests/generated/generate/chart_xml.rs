//! A generated chart as a document that reports all that it does.

use crate::chart::{Chart, FUEL, Kind, ROOT, Transition, charts};

/// States that are never entered. This many make a chart keep its active states in a list.
const SPARE: usize = 260;

/// How a document reports. The engine has a way of its own for each.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Logs,
    /// It appends to the variable `trace`.
    Assignments,
    /// It logs transitions, and has no other content.
    Bare,
}

/// The charts that are compiled, each with its style and its number of spare states.
pub fn cases() -> Vec<(Chart, Style, usize)> {
    let case = |(number, mut chart): (usize, Chart)| {
        let style = match number {
            0..12 => Style::Logs,
            12..14 => Style::Assignments,
            _ => Style::Bare,
        };
        if style == Style::Bare {
            chart.nodes.iter_mut().for_each(|node| node.raises_on_entry = None);
        }
        (chart, style, if matches!(number, 0 | 4 | 8 | 12 | 14) { SPARE } else { 0 })
    };
    charts().into_iter().enumerate().map(case).collect()
}

pub fn document(chart: &Chart, style: Style, spare: usize) -> String {
    let spare = "<final/>".repeat(spare);
    let states: String =
        chart.nodes[ROOT].children.iter().map(|&child| state(chart, child, style)).collect();
    let data = format!(r#"<data id="fuel" expr="{FUEL}"/><data id="trace" expr="''"/>"#);
    format!(
        r#"<scxml xmlns="http://www.w3.org/2005/07/scxml"><datamodel>{data}</datamodel>{states}{spare}</scxml>"#
    )
}

fn report(text: &str, style: Style) -> String {
    match style {
        Style::Logs | Style::Bare => format!(r#"<log label="{text}"/>"#),
        Style::Assignments => format!(r#"<assign location="trace" expr="trace + '{text};'"/>"#),
    }
}

/// While one of these runs, its state is active and none of that state's children is.
fn handler(chart: &Chart, id: usize, verb: &str, style: Style) -> String {
    let report = report(&format!("{verb} s{id}"), style);
    if style != Style::Assignments {
        return report;
    }
    let children = chart.nodes[id].children.iter().filter(|&&child| !chart.is_history(child));
    let is_child_active: String = children.map(|child| format!(" || In('s{child}')")).collect();
    let check = format!("trace + (!In('s{id}'){is_child_active} ? 'wrong states;' : '')");
    format!(r#"{report}<assign location="trace" expr="{check}"/>"#)
}

fn state(chart: &Chart, id: usize, style: Style) -> String {
    let node = &chart.nodes[id];
    let default = node.initial.map(|target| {
        let content = (style != Style::Bare).then(|| report(&format!("default s{id}"), style));
        format!(r#"<transition target="s{target}">{}</transition>"#, content.unwrap_or_default())
    });
    let element = match node.kind {
        Kind::State => "state",
        Kind::Parallel => "parallel",
        Kind::Final => "final",
        Kind::History { deep } => {
            let depth = if deep { "deep" } else { "shallow" };
            return format!(
                r#"<history id="s{id}" type="{depth}">{}</history>"#,
                default.unwrap_or_default()
            );
        }
    };
    let raise = node
        .raises_on_entry
        .map(|event| format!(r#"<raise event="{event}"/>"#))
        .unwrap_or_default();
    let [on_entry, on_exit] = ["enter", "exit"].map(|verb| handler(chart, id, verb, style));
    let handlers = match style {
        Style::Bare => String::new(),
        _ => format!("<onentry>{on_entry}{raise}</onentry><onexit>{on_exit}</onexit>"),
    };
    let initial = default.map(|default| format!("<initial>{default}</initial>"));
    let body = initial
        .into_iter()
        .chain(node.transitions.iter().map(|own| transition(own, style)))
        .chain(node.children.iter().map(|&child| state(chart, child, style)));
    format!("<{element} id=\"s{id}\">{handlers}\n{}</{element}>\n", body.collect::<String>())
}

fn transition(
    Transition { label, event, only_in, targets, internal }: &Transition,
    style: Style,
) -> String {
    let targets: Vec<_> = targets.iter().map(|target| format!("s{target}")).collect();
    let attributes = [
        ("event", event.clone()),
        (
            "cond",
            Some(
                only_in
                    .map_or("fuel > 0".to_owned(), |state| format!("fuel > 0 && In('s{state}')")),
            ),
        ),
        ("target", (!targets.is_empty()).then(|| targets.join(" "))),
        ("type", internal.then(|| "internal".to_owned())),
    ];
    let attributes: String = attributes
        .into_iter()
        .filter_map(|(name, value)| Some(format!(r#" {name}="{}""#, value?)))
        .collect();
    format!(
        "<transition{attributes}>{}<assign location=\"fuel\" expr=\"fuel - 1\"/></transition>\n",
        report(&format!("take {label}"), style)
    )
}
