//! The text of `<description>`s.

use super::Builder;
use super::xml::Element;

impl Builder<'_, '_> {
    /// Each `<description>` of an element is a line or more of its description.
    pub(super) fn description(&mut self, element: &Element) -> Option<String> {
        let mut texts = Vec::new();
        for child in element.children.iter().filter(|child| child.core_name() == "description") {
            self.no_children(child);
            self.element_with_text(child, |_, _| texts.push(dedent(child.text.as_str())));
        }
        texts.retain(|text| !text.is_empty());
        (!texts.is_empty()).then(|| texts.join("\n"))
    }
}

/// Takes off the indentation that only lays out the XML. The first line follows the tag, so it has none.
pub(super) fn dedent(text: &str) -> String {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let mut lines = text.split('\n').map(str::trim_end);
    let first = lines.next().unwrap_or_default().trim_start();
    let margin = lines.clone().filter(|line| !line.is_empty()).map(indentation).min().unwrap_or(0);
    let rest = lines.map(|line| line.get(margin..).unwrap_or_default());
    Vec::from_iter(std::iter::once(first).chain(rest)).join("\n").trim_matches('\n').to_owned()
}
