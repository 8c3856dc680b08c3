//! An extension's element, read by its namespace's declaration.

use serde_json::{Map, Value as Json, json};

use super::Builder;
use super::attributes::{Attributes, choose};
use super::declaration::{AttributeRule, Declaration, ElementRule, Failure, Placement};
use super::event_names::is_platform;
use super::syntax::{Either, ElementCall, Form, Hole, Invoke, Service, Site, StateId, Written};
use super::xml::Element;
use crate::diagnostic::Code;
use crate::source::Text;

const LOCATION: &str = "location";

impl Builder<'_, '_> {
    /// An element that stands in a state runs while that is active. One in the root goes with each call of its namespace.
    pub(super) fn extension_in_state(&mut self, element: &Element, state: StateId) {
        if state == super::ROOT {
            let mut holes = Vec::new();
            let Some((declaration, rule)) = self.rule(element, Placement::Root) else { return };
            let skeleton = self.describe(
                element,
                &declaration,
                &rule,
                "",
                &mut holes,
                &mut Vec::new(),
                |_, _| {},
            );
            return self.declared.push((declaration.name.clone(), skeleton, holes));
        }
        self.site = Site::Invoke(state);
        let Some(call) = self.extension(element, Placement::State) else { return };
        self.document.invokes.push(Invoke::new(
            state,
            element.name.span(),
            Service::Extension(call),
        ));
    }

    pub(super) fn extension(&mut self, element: &Element, placement: Placement) -> Option<usize> {
        let (declaration, rule) = self.rule(element, placement)?;
        let (mut holes, mut events, mut location, mut private) =
            (Vec::new(), declaration.events.clone(), None, false);
        // The operator sets the environment.
        let mut is_trusted = declaration.name == "env";
        let mut skeleton = self.describe(
            element,
            &declaration,
            &rule,
            "",
            &mut holes,
            &mut events,
            |this, attributes| {
                let default = if is_trusted { ["true", "false"] } else { ["false", "true"] };
                is_trusted = choose(attributes.rust("trusted"), &default, this.report()) == "true";
                let Some(own) =
                    rule.attributes.get(LOCATION).filter(|_| placement == Placement::Block)
                else {
                    return;
                };
                let given =
                    this.given(attributes, LOCATION, &own.clone().unwrap_or_default(), false);
                location =
                    given.map(|(text, _)| this.write(&text, Form::Location, Written::Returned));
                let default = if rule.private { ["true", "false"] } else { ["false", "true"] };
                private = choose(attributes.rust("private"), &default, this.report()) == "true";
            },
        );
        skeleton["listens"] = rule.listens.into();
        skeleton["has_location"] = location.is_some().into();
        skeleton["is_in_state"] = (placement == Placement::State).into();
        self.push_call(ElementCall {
            span: element.name.span(),
            site: self.site,
            namespace: declaration.name.clone(),
            skeleton,
            holes,
            location,
            private,
            is_trusted,
            result: rule.result,
            events,
            is_communication: declaration.failure == Failure::Communication,
        })
    }

    pub(super) fn push_call(&mut self, call: ElementCall) -> Option<usize> {
        if matches!(call.site, Site::Finalize(_)) {
            self.report().error(
                Code::Structure,
                call.span,
                "<finalize> cannot wait for an extension",
            );
        }
        if let Some(event) = call.events.iter().find(|event| is_platform(event)) {
            self.report().error(
                Code::Role,
                call.span,
                format!("only the machine may send `{event}`"),
            );
        }
        self.document.element_calls.push(call);
        Some(self.document.element_calls.len() - 1)
    }

    /// Gives each call the root's elements of its namespace, which may stand after it.
    pub(super) fn attach_declared(&mut self) {
        for call in &mut self.document.element_calls {
            let own = self.declared.iter().filter(|(namespace, ..)| *namespace == call.namespace);
            call.skeleton["declared"] =
                own.clone().map(|(_, skeleton, _)| skeleton.clone()).collect();
            for (position, (.., holes)) in own.enumerate() {
                call.holes.extend(holes.iter().map(|hole| Hole {
                    pointer: format!("/declared/{position}{}", hole.pointer),
                    ..*hole
                }));
            }
        }
    }

    fn rule(
        &mut self,
        element: &Element,
        placement: Placement,
    ) -> Option<(std::rc::Rc<Declaration>, ElementRule)> {
        let Some(declaration) = self.declaration(element) else {
            self.lose(element);
            return None;
        };
        let (name, span) = (&element.name.written, element.name.span());
        match declaration.rule(element.name.local()) {
            Some(rule) if rule.placement.contains(&placement) => return Some((declaration, rule)),
            Some(rule) => {
                let place = match rule.placement.first() {
                    Some(Placement::Block) => "among executable content, such as in <onentry>",
                    Some(Placement::State) => "directly in a state",
                    Some(Placement::Root) => "directly in the root",
                    None => "in another of its namespace's elements",
                };
                self.report().error(Code::Structure, span, format!("<{name}> belongs {place}"))
            }
            None => self
                .report()
                .error(
                    Code::UnknownElement,
                    span,
                    format!("the namespace `{}` has no <{name}>", declaration.name),
                )
                .suggest(element.name.local(), declaration.elements.keys().map(String::as_str)),
        };
        None
    }

    /// The element as the runtime's `Element` reads it, with `null` for each of `holes`. `pointer` is its own place.
    #[expect(clippy::too_many_arguments, reason = "it recurses with all of them")]
    fn describe<'e>(
        &mut self,
        element: &'e Element,
        declaration: &Declaration,
        rule: &ElementRule,
        pointer: &str,
        holes: &mut Vec<Hole>,
        events: &mut Vec<String>,
        read_more: impl FnOnce(&mut Self, &mut Attributes<'e>),
    ) -> Json {
        let read = |this: &mut Self, attributes: &mut Attributes<'e>| {
            read_more(this, attributes);
            let mut values = Map::new();
            for (name, own) in declaration
                .attributes
                .iter()
                .chain(&rule.attributes)
                .filter(|(name, _)| *name != LOCATION)
            {
                let own = own.clone().unwrap_or_default();
                let value = match this.attribute(attributes, name, &own) {
                    Some(Either::Fixed(text)) => Some(text.to_string()),
                    Some(Either::Computed(value)) => {
                        let pointer = format!(
                            "{pointer}/attributes/{}",
                            name.replace('~', "~0").replace('/', "~1")
                        );
                        holes.push(Hole {
                            pointer,
                            value,
                            untrusted: own.untrusted,
                            is_shown: own.shown,
                        });
                        values.insert(name.clone(), Json::Null);
                        None
                    }
                    None => own.event.clone(),
                };
                events.extend(value.clone().filter(|_| own.event.is_some()));
                values.extend(value.map(|value| (name.clone(), value.into())));
            }
            values
        };
        let attributes = if rule.text {
            self.element_with_text(element, read)
        } else {
            self.element(element, read)
        };

        let mut children = Vec::new();
        for child in &element.children {
            let is_allowed = child.name.namespace == element.name.namespace
                && rule.children.iter().any(|name| name == child.name.local());
            let Some(own) = declaration.rule(child.name.local()).filter(|_| is_allowed) else {
                self.unexpected(
                    child,
                    element,
                    &rule.children.iter().map(String::as_str).collect::<Vec<_>>(),
                );
                continue;
            };
            let pointer = format!("{pointer}/children/{}", children.len());
            children.push(self.describe(
                child,
                declaration,
                &own,
                &pointer,
                holes,
                events,
                nothing_more,
            ));
        }
        json!({"name": element.name.local(), "attributes": attributes, "text": element.text.as_str().trim(), "children": children})
    }

    fn attribute(
        &mut self,
        attributes: &mut Attributes<'_>,
        name: &str,
        rule: &AttributeRule,
    ) -> Option<Either> {
        let (text, is_computed) =
            self.given(attributes, name, rule, rule.event.is_none() && rule.values.is_empty())?;
        if is_computed {
            return Some(Either::Computed(self.value(&text)));
        }
        if !rule.values.is_empty() && !rule.values.iter().any(|value| value == text.as_str().trim())
        {
            let message = format!("expected `{}`, found `{text}`", rule.values.join("` or `"));
            self.report().error(Code::InvalidAttribute, text.span(), message);
        }
        Some(Either::Fixed(if rule.event.is_some() || !rule.values.is_empty() {
            self.id(&text)?
        } else {
            text
        }))
    }

    /// The one spelling of an attribute that is given, and whether that is an expression.
    fn given(
        &mut self,
        attributes: &mut Attributes<'_>,
        name: &str,
        rule: &AttributeRule,
        may_compute: bool,
    ) -> Option<(Text, bool)> {
        let fixed = || std::iter::once(name).chain(rule.aliases.iter().map(String::as_str));
        let twins = fixed().flat_map(|name| [format!("{name}expr"), format!("{name}-expr")]);
        let computed = twins
            .chain(rule.computed.iter().cloned())
            .filter(|_| may_compute)
            .map(|name| (name, true));
        let spellings = fixed().map(|name| (name.to_owned(), false)).chain(computed);
        let mut given: Vec<_> = spellings
            .filter_map(|(name, is_computed)| {
                Some((attributes.optional(&name)?.clone(), is_computed))
            })
            .collect();
        // Upstream wants a fixed value beside some expressions, and then takes the expression.
        let last = given.pop();
        match (&last, given.last()) {
            (None, _) if rule.required => attributes.missing(&format!("`{name}`"), self.report()),
            (Some((_, true)), Some((_, false))) | (_, None) => {}
            (_, Some((other, _))) => drop(self.report().error(
                Code::InvalidAttribute,
                other.span(),
                format!("`{name}` is given twice"),
            )),
        }
        last
    }
}

fn nothing_more(_: &mut Builder<'_, '_>, _: &mut Attributes<'_>) {}
