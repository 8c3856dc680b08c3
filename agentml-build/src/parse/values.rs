//! Values that are written as content, read from a file, or gathered from `<param>`s.

use serde_json::Value as Json;

use super::syntax::{ExprId, Form, Payload};
use super::xml::Element;
use super::{Builder, is_chart};
use crate::diagnostic::Code;
use crate::source::{Text, is_remote, utf8};

impl Builder<'_, '_> {
    /// The value of an element that has either `expr` or content.
    pub(super) fn expr_or_content(
        &mut self,
        element: &Element,
        expr: Option<&Text>,
    ) -> Option<ExprId> {
        if let Some(expr) = expr {
            self.no_content(element, "expr");
            return Some(self.value(expr));
        }
        match content_elements(element)[..] {
            [] if element.text.as_str().trim().is_empty() => None,
            [] => Some(self.constant(&element.text)),
            // A chart held in a variable is its own source, and can be chosen by `<content expr>`.
            [chart] if is_chart(chart) => {
                let source = self.loader.sources[chart.span.file].text
                    [chart.span.start..chart.span.end]
                    .to_owned();
                let id = self.inline_chart(chart);
                self.document.choices.push((source.clone(), id));
                Some(self.expression(&chart.name.written, Form::Constant(source.into())))
            }
            [other, ..] => {
                self.report()
                    .error(Code::Unsupported, other.name.span(), "XML as a value is not supported")
                    .help("write JSON or text");
                None
            }
        }
    }

    /// JSON if it reads as JSON, else a string with its white space collapsed.
    pub(super) fn constant(&mut self, text: &Text) -> ExprId {
        let text = text.trimmed();
        let value = serde_json::from_str(text.as_str()).unwrap_or_else(|error| {
            if text.as_str().starts_with(['{', '[']) {
                self.report().warning(
                    Code::Syntax,
                    text.span(),
                    format!("this is not JSON ({error}), so it is taken as a string"),
                );
            }
            Json::from(text.as_str().split_whitespace().collect::<Vec<_>>().join(" "))
        });
        self.expression(&text, Form::Constant(value))
    }

    /// The text of the file that `src` names.
    pub(super) fn file_content(&mut self, element: &Element, src: &Text) -> Option<Text> {
        self.no_content(element, "src");
        if is_remote(src.as_str()) {
            self.refuse_remote(src);
            return None;
        }
        let sources = &mut self.loader.sources;
        match sources.read(&sources.locate(self.document.file, src.as_str()), utf8) {
            Ok(file) => Some(sources.text(file)),
            Err(error) => {
                self.report().unreadable(src.span(), &error);
                None
            }
        }
    }

    pub(super) fn refuse_remote(&mut self, src: &Text) {
        self.report()
            .error(Code::Unsupported, src.span(), "a build never reads from the network")
            .help("save a copy beside this document, and name that by its relative path");
    }

    fn no_content(&mut self, element: &Element, attribute: &str) {
        if !element.text.as_str().trim().is_empty() || !content_elements(element).is_empty() {
            let message =
                format!("<{}> cannot have both `{attribute}` and content", element.name.written);
            self.report().error(Code::Structure, element.name.span(), message);
        }
    }

    /// The data of a `<send>` or a `<donedata>`.
    pub(super) fn payload(
        &mut self,
        element: &Element,
        namelist: Option<&Text>,
    ) -> Option<Payload> {
        let params = self.params(element, namelist);
        let mut payload = (!params.is_empty()).then_some(Payload::Params(params));
        for child in &element.children {
            match child.core_name() {
                "param" => {}
                "content" if payload.is_some() => {
                    self.report().error(
                        Code::Structure,
                        child.name.span(),
                        "<content> cannot go with `namelist`, <param> or another <content>",
                    );
                }
                "content" => {
                    payload = self.element_with_text(child, |this, attributes| {
                        this.expr_or_content(child, attributes.optional("expr"))
                            .map(Payload::Content)
                    });
                }
                _ => self.unexpected(child, element, &["param", "content"]),
            }
        }
        payload
    }

    pub(super) fn params(
        &mut self,
        element: &Element,
        namelist: Option<&Text>,
    ) -> Vec<(Text, ExprId)> {
        let listed = namelist.map(Text::words).unwrap_or_default();
        let mut params: Vec<_> =
            listed.into_iter().map(|name| (name.clone(), self.value(&name))).collect();
        for child in element.children.iter().filter(|child| child.core_name() == "param") {
            params.extend(self.empty_element(child, |this, attributes| {
                let name = attributes.required("name", this.report());
                let (expr, location) = attributes.one_of("expr", "location", this.report());
                if expr.or(location).is_none() {
                    attributes.missing("`expr` or `location`", this.report());
                }
                Some((name?.trimmed(), this.value(expr.or(location)?)))
            }));
        }
        for (position, (name, _)) in params.iter().enumerate() {
            if let Some((first, _)) =
                params[..position].iter().find(|(other, _)| other.as_str() == name.as_str())
            {
                self.report()
                    .warning(
                        Code::NoEffect,
                        first.span(),
                        format!("this `{name}` has no effect, since a later one replaces it"),
                    )
                    .related(name.span(), "given again here");
            }
        }
        params
    }
}

fn content_elements(element: &Element) -> Vec<&Element> {
    let describes =
        |child: &Element| child.core_name() == "description" && element.core_name() == "data";
    element.children.iter().filter(|child| !describes(child)).collect()
}
