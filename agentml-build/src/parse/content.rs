//! Executable content.

use super::Builder;
use super::declaration::Placement;
use super::namespace::Namespace;
use super::syntax::{Action, ActionKind, Block, Form, Written};
use super::xml::Element;
use crate::diagnostic::Code;

const EXECUTABLE: &[&str] =
    &["assign", "script", "if", "foreach", "raise", "log", "send", "cancel"];

const IN_TOOL: &[&str] = &["let", "check", "approve", "generate", "note", "say"];

impl Builder<'_, '_> {
    pub(super) fn block(&mut self, element: &Element) -> Block {
        let describes = |child: &Element| {
            child.core_name() == "description" && element.core_name() == "transition"
        };
        element
            .children
            .iter()
            .filter(|child| !describes(child))
            .filter_map(|child| self.action(child, element))
            .collect()
    }

    pub(super) fn action(&mut self, element: &Element, parent: &Element) -> Option<Action> {
        if matches!(element.core_name(), "assign" | "script" | "foreach") {
            self.need_data_model(element);
        }
        let kind = match (&element.name.namespace, element.name.local()) {
            (Namespace::Core, "assign") => self.assign(element),
            (Namespace::Core, "script") => self.script(element),
            (Namespace::Core, "if") => self.conditional(element),
            (Namespace::Core, "foreach") => self.foreach(element),
            (Namespace::Core, "raise") => self.raise(element),
            (Namespace::Core, "log") => self.log(element),
            (Namespace::Core, "send") => self.send(element),
            (Namespace::Core, "cancel") => self.cancel(element),
            (Namespace::Rust, "generate") => self.generate(element, None),
            (Namespace::Rust, "note" | "say") => self.utterance(element),
            (Namespace::Model(provider), "generate") => self.generate(element, Some(*provider)),
            (Namespace::Core, "generate") => {
                self.report()
                    .error(Code::UnknownElement, element.name.span(), "<generate> needs a prefix")
                    .help("write <rs:generate> or <openai:generate>");
                None
            }
            _ if element.is_extension() => {
                self.extension(element, Placement::Block).map(ActionKind::Call)
            }
            (namespace, _) => {
                self.unexpected(
                    element,
                    parent,
                    if *namespace == Namespace::Core {
                        EXECUTABLE
                    } else {
                        if self.tool.is_some() { IN_TOOL } else { &["generate", "note", "say"] }
                    },
                );
                None
            }
        };
        Some(Action { span: element.name.span(), kind: kind? })
    }

    fn assign(&mut self, element: &Element) -> Option<ActionKind> {
        self.element_with_text(element, |this, attributes| {
            let location = attributes.required("location", this.report());
            let value = this.expr_or_content(element, attributes.optional("expr"));
            if value.is_none() && element.children.is_empty() {
                attributes.missing("`expr` or content", this.report());
            }
            let value = value?;
            Some(ActionKind::Assign {
                location: this.write(location?, Form::Location, Written::Expr(value)),
                value,
            })
        })
    }

    fn script(&mut self, element: &Element) -> Option<ActionKind> {
        self.element_with_text(element, |this, attributes| {
            let text = match attributes.optional("src") {
                Some(src) => this.file_content(element, src)?,
                None => element.text.trimmed(),
            };
            Some(ActionKind::Script(this.expression(&text, Form::Script)))
        })
    }

    fn conditional(&mut self, element: &Element) -> Option<ActionKind> {
        let first = self.element(element, |this, attributes| {
            attributes.required("cond", this.report()).map(|it| this.condition(it))
        });
        let mut branches = vec![(first, Block::new())];
        let mut after_else = false;
        for child in &element.children {
            let name = child.core_name();
            if !matches!(name, "elseif" | "else") {
                let action = self.action(child, element);
                branches.last_mut()?.1.extend(action);
                continue;
            }
            if std::mem::replace(&mut after_else, name == "else") {
                self.report().error(
                    Code::Structure,
                    child.name.span(),
                    format!("<{name}> cannot follow <else>"),
                );
            }
            if !child.children.is_empty() {
                self.report()
                    .error(Code::Structure, child.name.span(), format!("<{name}> must be empty"))
                    .help(format!(
                        "its branch is what follows <{name}/>, up to the next branch or </if>"
                    ));
            }
            let cond = self.element(child, |this, attributes| {
                (name == "elseif")
                    .then(|| attributes.required("cond", this.report()))
                    .flatten()
                    .map(|it| this.condition(it))
            });
            branches.push((cond, Block::new()));
        }
        Some(ActionKind::If(branches))
    }

    fn foreach(&mut self, element: &Element) -> Option<ActionKind> {
        self.element(element, |this, attributes| {
            let array = attributes.required("array", this.report());
            let (item, index) =
                (attributes.required("item", this.report()), attributes.optional("index"));
            let array = this.value(array?);
            Some(ActionKind::Foreach {
                array,
                item: this.write(&item?.trimmed(), Form::LoopVariable, Written::Item(array)),
                index: index
                    .map(|index| this.write(&index.trimmed(), Form::LoopVariable, Written::Index)),
                body: this.block(element),
            })
        })
    }

    fn raise(&mut self, element: &Element) -> Option<ActionKind> {
        let event = self.empty_element(element, |this, attributes| {
            attributes.required("event", this.report())
        })?;
        let event = self.id(event)?;
        self.document.raises.push(event.clone());
        Some(ActionKind::Raise(event))
    }

    fn log(&mut self, element: &Element) -> Option<ActionKind> {
        self.empty_element(element, |this, attributes| {
            let value = attributes.optional("expr").map(|expr| this.value(expr));
            this.document.logs.extend(value);
            Some(ActionKind::Log { label: attributes.optional("label").cloned(), value })
        })
    }
}
