//! The lists of states and transitions in a module's rustdoc.

use proc_macro2::TokenStream;
use quote::quote;

use crate::outline::Outline;
use crate::parse::syntax::ROOT;

pub(super) fn overview(Outline { states, transitions, .. }: &Outline) -> TokenStream {
    let mut lines = vec![String::new(), "# States".to_owned(), String::new()];
    for (id, state) in states.iter().enumerate().skip(1) {
        let depth =
            std::iter::successors(Some(id), |&it| Some(states[it].parent).filter(|&it| it != ROOT))
                .count();
        let kind = if state.is_final {
            " (final)"
        } else if state.is_parallel {
            " (parallel)"
        } else {
            ""
        };
        lines.push(format!("{}- {}{kind}", "  ".repeat(depth - 1), code(&state.id)));
    }
    if !transitions.is_empty() {
        lines.extend(
            ["", "# Transitions", "", "| From | Event | Condition | To |", "|---|---|---|---|"]
                .map(str::to_owned),
        );
    }
    for transition in transitions {
        let target = |&(state, is_history): &(usize, bool)| {
            code(&states[state].id) + if is_history { " (history)" } else { "" }
        };
        let targets: Vec<_> = transition.targets.iter().map(target).collect();
        let [source, events, cond] = [
            &states[transition.source].id,
            &transition.events,
            transition.cond.as_deref().unwrap_or(""),
        ]
        .map(code);
        lines.push(format!("| {source} | {events} | {cond} | {} |", targets.join(", ")));
    }
    let lines = lines.iter().map(|line| format!(" {line}"));
    quote!(#(#[doc = #lines])*)
}

/// Text as code, in which nothing is Markdown or HTML.
fn code(text: &str) -> String {
    let escape = |it: char| match it {
        ' ' | '.' | '=' | '(' | ')' | '-' => it.to_string(),
        _ if it.is_alphanumeric() => it.to_string(),
        _ => format!("&#{};", u32::from(it)),
    };
    match text {
        "" => String::new(),
        _ if text.chars().all(|it| it.is_alphanumeric() || " ._-".contains(it)) => {
            format!("`{text}`")
        }
        _ => format!("<code>{}</code>", text.chars().map(escape).collect::<String>()),
    }
}
