//! What graphical editors keep in a chart about its drawing. None of it is read.

use std::collections::{HashMap, HashSet};

use super::is_chart;
use super::namespace::Namespace;
use super::xml::{Element, Name};

/// Parts of the URIs of namespaces that hold nothing but layout.
const EDITORS: [&str; 4] = ["qt.io/", "qt-project.org/", "phrogz.net/visual-scxml", "scxmlgui"];
/// In a namespace that is not known, an element is layout if one of these is its name, but for an ending. Any
/// other may be meant to do something, so it stays an error.
const WORDS: [&str; 14] = [
    "bendpoint",
    "bounds",
    "canvas",
    "coordinates",
    "diagram",
    "editor",
    "geometry",
    "graphics",
    "layout",
    "metadata",
    "position",
    "style",
    "viewport",
    "waypoint",
];

/// Takes the layout out of a chart. `is_declared` says whether a URI is that of one of the user's extensions.
pub(super) fn strip(root: &mut Element, is_declared: impl Fn(&str) -> bool) {
    let (mut declared, mut editors) = (HashMap::new(), HashSet::new());
    let mut is_layout = |name: &Name, is_in_drawn: bool| {
        let Namespace::Foreign(uri) = &name.namespace else { return false };
        let local = name.local().to_lowercase();
        let is_named_so = WORDS
            .iter()
            .filter_map(|word| local.strip_prefix(word))
            .any(|end| matches!(end.trim_start_matches(['-', '_']), "" | "s" | "info" | "data"));
        let is_layout = (is_editor(uri) || (is_named_so && is_in_drawn))
            && !*declared.entry(uri.clone()).or_insert_with(|| is_declared(uri));
        editors.extend(is_layout.then(|| uri.clone()));
        is_layout
    };
    each(root, &mut |element| {
        let is_drawn = is_chart(element)
            || matches!(
                element.core_name(),
                "state" | "parallel" | "final" | "history" | "initial" | "transition"
            );
        element.children.retain(|child| !is_layout(&child.name, is_drawn));
    });
    each(root, &mut |element| {
        element.attributes.retain(|attribute| match &attribute.name.namespace {
            Namespace::Foreign(uri) => !is_editor(uri) && !editors.contains(uri),
            _ => true,
        });
    });
}

fn is_editor(uri: &str) -> bool {
    EDITORS.iter().any(|editor| uri.contains(editor))
}

fn each(element: &mut Element, change: &mut impl FnMut(&mut Element)) {
    change(element);
    element.children.iter_mut().for_each(|child| each(child, change));
}
