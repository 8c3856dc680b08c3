//! Rust identifiers for a document's names.

use std::collections::{HashMap, HashSet};

use heck::{ToSnakeCase, ToUpperCamelCase};

/// Hands out identifiers that differ from each other.
#[derive(Default)]
pub(crate) struct Namer {
    taken: HashSet<String>,
    /// For each name that has been numbered, the last number that was tried.
    numbers: HashMap<String, usize>,
}

impl Namer {
    pub(crate) fn reserving(names: &[&str]) -> Self {
        Self { taken: names.iter().map(|name| (*name).to_owned()).collect(), ..Self::default() }
    }

    pub(crate) fn is_free(&self, name: &str) -> bool {
        !self.taken.contains(name)
    }

    /// `name`, or `name` and the lowest number from 2 that makes it new.
    pub(crate) fn unique(&mut self, name: String) -> String {
        let separator =
            if name.starts_with(char::is_lowercase) && !name.ends_with('_') { "_" } else { "" };
        let mut unique = name.clone();
        while !self.taken.insert(unique.clone()) {
            let number = self.numbers.entry(name.clone()).or_insert(1);
            *number += 1;
            unique = format!("{name}{separator}{number}");
        }
        unique
    }
}

/// `intent.flight-search` as `IntentFlightSearch`.
pub(crate) fn type_name(name: &str) -> String {
    identifier(&name.to_upper_camel_case(), "X")
}

/// A variant's name for each of these different values. It does not depend on their order.
pub(crate) fn variant_names(values: &[&str]) -> Vec<String> {
    let mut names: Vec<_> = values.iter().map(|value| type_name(value)).collect();
    let spellings: [fn(&str) -> String; 2] = [with_symbols, with_case];
    for (round, spell) in spellings.into_iter().enumerate() {
        let mut uses = HashMap::<_, usize>::new();
        names.iter().for_each(|name| *uses.entry(name.clone()).or_default() += 1);
        for (name, value) in names.iter_mut().zip(values) {
            if uses[name] > 1 || (round == 0 && !value.contains(char::is_alphanumeric)) {
                *name = type_name(&spell(value));
            }
        }
    }
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by_key(|&position| values[position]);
    let mut namer = Namer::default();
    for position in order {
        names[position] = namer.unique(std::mem::take(&mut names[position]));
    }
    names
}

/// `<=` as `less equal`.
fn with_symbols(value: &str) -> String {
    const WORDS: &str = "<less >greater =equal !not +plus -minus *star /slash %percent &and |or ^caret ~tilde \
        ?question .dot ,comma :colon ;semicolon #hash @at $dollar _underscore \\backslash €euro £pound ¥yen";
    let word = |symbol: char| match WORDS.split(' ').find_map(|entry| entry.strip_prefix(symbol)) {
        _ if symbol.is_alphanumeric() => symbol.to_string(),
        Some(word) => format!(" {word} "),
        None if symbol == ' ' => " space ".to_owned(),
        None => format!(" u{:x} ", u32::from(symbol)),
    };
    if value.is_empty() { "empty".to_owned() } else { value.chars().map(word).collect() }
}

/// `m` as `m lower`, and `M` as `M upper`.
fn with_case(value: &str) -> String {
    let case = match (value.contains(char::is_lowercase), value.contains(char::is_uppercase)) {
        (true, false) => "lower",
        (false, true) => "upper",
        _ => "",
    };
    format!("{} {case}", with_symbols(value))
}

/// `orderId` as `order_id`, and `type` as `type_`.
pub(crate) fn field_name(name: &str) -> String {
    identifier(&name.to_snake_case(), "x")
}

fn identifier(cased: &str, filler: &str) -> String {
    let mut name: String = cased.chars().filter(|it| unicode_ident::is_xid_continue(*it)).collect();
    if !name.starts_with(unicode_ident::is_xid_start) {
        name.insert_str(0, filler);
    }
    // syn does not know the keywords of later editions.
    if syn::parse_str::<syn::Ident>(&name).is_err() || name == "gen" {
        name.push('_');
    }
    name
}
