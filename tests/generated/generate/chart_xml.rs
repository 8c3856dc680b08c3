//! A generated chart as a document that logs all that it does.

use crate::chart::{Chart, FUEL, Kind, ROOT, Transition};

/// `spare` states that are never entered make it large enough to keep its active states in a list.
pub fn document(chart: &Chart, spare: usize) -> String {
    let spare = "<final/>".repeat(spare);
    let states: String =
        chart.nodes[ROOT].children.iter().map(|&child| state(chart, child)).collect();
    format!(
        r#"<scxml xmlns="http://www.w3.org/2005/07/scxml"><datamodel><data id="fuel" expr="{FUEL}"/></datamodel>{states}{spare}</scxml>"#
    )
}

fn log(text: &str) -> String {
    format!(r#"<log label="{text}"/>"#)
}

fn state(chart: &Chart, id: usize) -> String {
    let node = &chart.nodes[id];
    let default = node.initial.map(|target| {
        format!(r#"<transition target="s{target}">{}</transition>"#, log(&format!("default s{id}")))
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
    let handlers = format!(
        "<onentry>{}{raise}</onentry><onexit>{}</onexit>",
        log(&format!("enter s{id}")),
        log(&format!("exit s{id}"))
    );
    let initial = default.map(|default| format!("<initial>{default}</initial>"));
    let body = initial
        .into_iter()
        .chain(node.transitions.iter().map(transition))
        .chain(node.children.iter().map(|&child| state(chart, child)));
    format!("<{element} id=\"s{id}\">{handlers}\n{}</{element}>\n", body.collect::<String>())
}

fn transition(Transition { label, event, only_in, targets, internal }: &Transition) -> String {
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
        log(&format!("take {label}"))
    )
}
