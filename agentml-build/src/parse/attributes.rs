//! Reading an element's attributes, so that none goes unnoticed.

use std::str::FromStr;

use super::namespace::Namespace;
use super::undeclared_prefix;
use super::xml::{Attribute, Element};
use crate::diagnostic::{Code, Report};
use crate::source::Text;

pub(super) struct Attributes<'e> {
    element: &'e Element,
    left: Vec<&'e Attribute>,
    /// The names that were asked for, which are the candidates for a misspelt one.
    asked: Vec<String>,
}

impl<'e> Attributes<'e> {
    pub(super) fn new(element: &'e Element) -> Self {
        Self { element, left: element.attributes.iter().collect(), asked: Vec::new() }
    }

    pub(super) fn take_all(&mut self, wanted: impl Fn(&Attribute) -> bool) -> Vec<&'e Attribute> {
        self.left.extract_if(.., |attribute| wanted(attribute)).collect()
    }

    /// Whether the element has an attribute, be it taken or not.
    pub(super) fn has(&self, name: &str) -> bool {
        self.element.attributes.iter().any(|attribute| attribute.name.written.as_str() == name)
    }

    pub(super) fn optional(&mut self, name: &str) -> Option<&'e Text> {
        self.asked.push(name.to_owned());
        self.take_all(|attribute| attribute.name.written.as_str() == name).pop().map(|it| &it.value)
    }

    /// An attribute in this compiler's own namespace.
    pub(super) fn rust(&mut self, name: &str) -> Option<&'e Text> {
        self.asked.push(format!("rs:{name}"));
        self.take_all(|it| it.name.namespace == Namespace::Rust && it.name.local() == name)
            .pop()
            .map(|it| &it.value)
    }

    pub(super) fn required(&mut self, name: &str, report: &mut Report) -> Option<&'e Text> {
        let value = self.optional(name);
        if value.is_none() {
            self.missing(&format!("`{name}`"), report);
        }
        value
    }

    pub(super) fn missing(&self, what: &str, report: &mut Report) {
        let name = &self.element.name;
        report.error(
            Code::MissingAttribute,
            name.span(),
            format!("<{}> needs {what}", name.written),
        );
    }

    /// Two attributes of which at most one may be given.
    pub(super) fn one_of(
        &mut self,
        first: &str,
        second: &str,
        report: &mut Report,
    ) -> (Option<&'e Text>, Option<&'e Text>) {
        let pair = (self.optional(first), self.optional(second));
        if let (Some(_), Some(extra)) = pair {
            report.error(
                Code::InvalidAttribute,
                extra.span(),
                format!("`{first}` and `{second}` cannot both be given"),
            );
        }
        pair
    }

    /// The value of an attribute that must be one of `choices`. The first is the default.
    pub(super) fn choice(
        &mut self,
        name: &str,
        choices: &[&'static str],
        report: &mut Report,
    ) -> &'static str {
        choose(self.optional(name), choices, report)
    }

    pub(super) fn number<T: FromStr>(
        &mut self,
        name: &str,
        what: &str,
        valid: fn(&T) -> bool,
        report: &mut Report,
    ) -> Option<T> {
        let text = self.optional(name)?;
        let number = text.as_str().trim().parse().ok().filter(valid);
        if number.is_none() {
            report.error(Code::InvalidAttribute, text.span(), format!("`{name}` must be {what}"));
        }
        number
    }

    /// `schema`, or its older spelling `event:schema`.
    pub(super) fn schema(&mut self, report: &mut Report) -> Option<Text> {
        self.asked.push("schema".to_owned());
        let given = self
            .take_all(|it| it.name.local() == "schema" && matches!(it.name.prefix(), "" | "event"));
        if let [_, second, ..] = given[..] {
            report.error(
                Code::InvalidAttribute,
                second.name.span(),
                "`schema` and `event:schema` cannot both be given",
            );
        }
        given.first().map(|attribute| attribute.value.trimmed())
    }

    pub(super) fn finish(mut self, report: &mut Report) {
        for word in self.rust("allow").map(Text::words).unwrap_or_default() {
            match Code::ALL.iter().find(|code| code.name() == word.as_str()) {
                Some(code) => report.allow(self.element.span, *code),
                None => drop(
                    report
                        .error(
                            Code::InvalidAttribute,
                            word.span(),
                            format!("`{word}` is not the code of a diagnostic"),
                        )
                        .suggest(word.as_str(), Code::ALL.iter().map(|code| code.name())),
                ),
            }
        }
        for Attribute { name, .. } in self.left {
            let (written, span) = (name.written.as_str(), name.span());
            match (&name.namespace, name.prefix()) {
                _ if written == "xmlns" => continue,
                (_, "xmlns" | "xml" | "xsi") => continue,
                (Namespace::Foreign(uri), _) => report.warning(
                    Code::NoEffect,
                    span,
                    format!("`{written}` has no effect: its namespace `{uri}` is not known"),
                ),
                (Namespace::Undeclared, prefix) if prefix != "event" => {
                    undeclared_prefix(report, Code::UnknownAttribute, name)
                }
                _ => report
                    .error(
                        Code::UnknownAttribute,
                        span,
                        format!("<{}> has no attribute `{written}`", self.element.name.written),
                    )
                    .suggest(written, self.asked.iter().map(String::as_str)),
            };
        }
    }
}

/// The one of `choices` that `value` is. The first is the default.
pub(super) fn choose(
    value: Option<&Text>,
    choices: &[&'static str],
    report: &mut Report,
) -> &'static str {
    let Some(value) = value else { return choices[0] };
    choices.iter().copied().find(|choice| *choice == value.as_str().trim()).unwrap_or_else(|| {
        report.error(
            Code::InvalidAttribute,
            value.span(),
            format!("expected `{}`, found `{value}`", choices.join("` or `")),
        );
        choices[0]
    })
}
