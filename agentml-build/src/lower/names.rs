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
