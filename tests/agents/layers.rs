//! Imports point one way. `docs/architecture.md` says what each layer is for.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// A crate's top-level modules. Each may import only from those before it.
const COMPILER: &[&str] = &[
    "source",
    "diagnostic",
    "parse",
    "resolve",
    "analysis",
    "check",
    "lower",
    "lock",
    "outline",
    "review",
    "emit",
    "trial",
    "compile",
    "builder",
    "editor",
];
const RUNTIME: &[&str] = &[
    "macros",
    "value",
    "error",
    "chart",
    "protocol",
    "checkpoint",
    "script",
    "work",
    "engine",
    "machine",
    "services",
    "extract",
    "session",
    "durable",
    "testing",
    "trial",
    "private",
];
/// What no layer up to the machine may name.
const IO: &[&str] = &[
    "tokio", "reqwest", "rusqlite", "tracing", "uuid", "rand", "fs", "net", "io", "env", "process",
    "thread", "Instant", "println", "eprintln",
];

/// What one file names.
#[derive(Default)]
struct Names {
    /// The first segment of each path from the crate's root.
    from_root: Vec<String>,
    io: Vec<String>,
}

impl Names {
    fn of(code: &str, depth: usize) -> Self {
        let mut names = Self::default();
        names.scan(code.parse().unwrap(), depth);
        names
    }

    /// `depth` is how many `super`s lead from here to the crate's root.
    fn scan(&mut self, stream: TokenStream, depth: usize) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let text = |token: &TokenTree| match token {
            TokenTree::Group(_) => String::new(),
            other => other.to_string(),
        };
        let words: Vec<_> = tokens.iter().map(text).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        for (position, token) in tokens.iter().enumerate() {
            let (before, rest) = words.split_at(position);
            let supers = rest.chunks(3).take_while(|step| *step == ["super", ":", ":"]).count();
            match (before, token, rest) {
                // Generated code has paths of its own.
                ([.., "quote", "!"], TokenTree::Group(_), _) | ([.., "$"], ..) => {}
                ([.., "mod", _], TokenTree::Group(module), _) => {
                    self.scan(module.stream(), depth + 1)
                }
                (_, TokenTree::Group(group), _) => self.scan(group.stream(), depth),
                (.., ["crate", ":", ":", ..]) => self.add_heads(&tokens[position + 3]),
                _ if supers == depth => self.add_heads(&tokens[position + 3 * depth]),
                (.., [clock @ "SystemTime", ":", ":", "now", ..]) => {
                    self.io.push(clock.to_string())
                }
                // That macro is read when the crate is built.
                (.., ["env", "!", ..]) => {}
                (.., [word, ..]) if IO.contains(word) => self.io.push(word.to_string()),
                _ => {}
            }
        }
    }

    /// `token` is a name, or a list of paths in braces.
    fn add_heads(&mut self, token: &TokenTree) {
        let TokenTree::Group(list) = token else { return self.from_root.push(token.to_string()) };
        let tokens: Vec<_> = list.stream().into_iter().map(|token| token.to_string()).collect();
        self.from_root
            .extend(tokens.split(|token| token == ",").filter_map(|path| path.first().cloned()));
    }
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => {
            Vec::from_iter((path.extension() == Some("rs".as_ref())).then(|| path.to_owned()))
        }
    }
}

/// Each file but `lib.rs`, with the position of its layer.
fn files(folder: &str, layers: &[&str]) -> Vec<(PathBuf, usize, Names)> {
    let describe = |path: PathBuf| {
        let module = path.strip_prefix(folder).unwrap().with_extension("");
        let segments: Vec<_> = module.iter().filter(|segment| *segment != "mod").collect();
        let layer = layers.iter().position(|layer| segments[0] == *layer);
        let layer = layer.unwrap_or_else(|| panic!("{} is in no layer", path.display()));
        let names = Names::of(&fs::read_to_string(&path).unwrap(), segments.len());
        (path, layer, names)
    };
    rust_files(folder.as_ref())
        .into_iter()
        .filter(|path| !path.ends_with("lib.rs"))
        .map(describe)
        .collect()
}

#[test]
fn no_import_points_the_wrong_way() {
    let mut faults = Vec::new();
    for (folder, layers) in [("agentml-build/src", COMPILER), ("agentml-runtime/src", RUNTIME)] {
        for (path, layer, names) in files(folder, layers) {
            // The root re-exports items of every layer, so a path through it would hide where it leads.
            // Only a macro has no other path.
            let is_macro = |name: &str| name == "agentml" || name.starts_with("__agentml_");
            let is_allowed =
                |name: &String| layers[..=layer].contains(&name.as_str()) || is_macro(name);
            let wrong = names.from_root.iter().filter(|name| !is_allowed(name));
            faults.extend(wrong.map(|name| format!("{} imports `crate::{name}`", path.display())));
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn nothing_up_to_the_machine_does_io_or_reads_a_clock() {
    let machine = RUNTIME.iter().position(|layer| *layer == "machine").unwrap();
    for (path, layer, names) in files("agentml-runtime/src", RUNTIME) {
        assert!(layer > machine || names.io.is_empty(), "{} names {:?}", path.display(), names.io);
    }
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let code = "
        use crate::one::Item;
        use crate::{two, three::{Inner, Other}};
        use super::super::four;
        pub(crate) fn f() { matches!(crate::five::f(), _); quote!(crate::generated); SystemTime::now() }
        mod tests { use super::super::sibling; use super::super::super::six; use std::fs; }";
    let names = Names::of(code, 2);
    assert_eq!(names.from_root, ["one", "two", "three", "four", "five", "six"]);
    assert_eq!(names.io, ["SystemTime", "fs"]);
}
