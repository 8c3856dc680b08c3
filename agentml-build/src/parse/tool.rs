//! `<rs:tool>`, with its lets, checks and approvals.

use serde_json::json;

use super::Builder;
use super::attributes::Attributes;
use super::namespace::Namespace;
use super::syntax::{
    Approve, Condition, ElementCall, ExprId, Form, Hole, Invoke, LetValue, Service, Site, StateId,
    Tool, ToolCallee, Transition, Written,
};
use super::xml::Element;
use crate::diagnostic::Code;
use crate::source::{Span, Text};

const ARGS: &str = "_args";
/// What every API takes.
const MAX_NAME_BYTES: usize = 64;

/// Text that the document does not have, and that a diagnostic shows at `span`.
fn implied(text: &str, span: Span) -> Text {
    let mut implied = Text::verbatim("", span.file, span.start);
    implied.push(text, span.start..span.end);
    implied
}

fn part_name(element: &Element) -> &str {
    if element.name.namespace == Namespace::Rust { element.name.local() } else { "" }
}

impl Builder<'_, '_> {
    pub(super) fn tool(&mut self, element: &Element, state: StateId) {
        let position = self.document.tools.len();
        (self.site, self.tool) = (Site::Tool(position), Some(position));
        let tool =
            self.element(element, |this, attributes| this.tool_body(element, attributes, state));
        self.document.tools.push(tool);
        self.tool = None;
    }

    /// A let can be named by what is read after it, so the order here is that in which the parts run.
    fn tool_body(
        &mut self,
        element: &Element,
        attributes: &mut Attributes<'_>,
        state: StateId,
    ) -> Tool {
        let span = element.name.span();
        let name = attributes.required("name", self.report()).and_then(|name| self.tool_name(name));
        let name = name.unwrap_or_else(|| implied("unnamed", span));
        let args = self.write(&implied(ARGS, name.span()), Form::Local, Written::Returned);
        let mut flag = |name| attributes.choice(name, &["false", "true"], self.report()) == "true";
        let (is_readonly, is_trusted) = (flag("readonly"), flag("trusted"));
        let service = self.tool_service(&name, attributes, is_trusted);
        let mut callee = self.callee(element, attributes, service, state);
        (callee.schema, callee.invoke.is_trusted) = (attributes.schema(self.report()), is_trusted);
        if callee.invoke.attempts > 1
            && !is_readonly
            && matches!(callee.invoke.service, Service::Extension(_))
        {
            self.report()
                .error(
                    Code::Tool,
                    span,
                    "MCP has no idempotency key, so `retry` could do this twice",
                )
                .help(r#"leave `retry` out, or write readonly="true" if it changes nothing"#);
        }
        let (mut conditions, mut approvals) = (Vec::new(), Vec::new());
        for child in &element.children {
            match part_name(child) {
                "let" => conditions.extend(self.tool_let(child, state)),
                "check" => conditions.extend(self.tool_check(child)),
                _ => {}
            }
        }
        // A let that hangs would hold the conversation's one turn to write.
        for condition in &mut conditions {
            if let Condition::Let { value: LetValue::Fetched(own), .. } = condition {
                own.invoke.timeout = own.invoke.timeout.or(callee.invoke.timeout);
            }
        }
        for child in element.children.iter().filter(|child| part_name(child) == "approve") {
            approvals.push(self.approve(child));
        }

        let transition = self.document.transitions.len();
        self.site = Site::Transition(transition);
        let tell = attributes.optional("tell").map(|tell| self.value(tell));
        let is_content = |child: &&Element| {
            !matches!(part_name(child), "let" | "check" | "approve")
                && !matches!(child.core_name(), "param" | "description")
        };
        let actions = element
            .children
            .iter()
            .filter(is_content)
            .filter_map(|child| self.action(child, element))
            .collect();
        let targets = attributes.optional("target");
        let targets = self.targets(targets);
        self.document.transitions.push(Transition {
            source: state,
            span,
            description: None,
            events: vec![implied(&format!("done.tool.{name}"), name.span())],
            cond: None,
            reason: None,
            targets,
            // A tool in a chat's own state can lead to a state inside it, and the chat goes on.
            internal: true,
            schema: None,
            role: None,
            untrusted: None,
            actions,
            tool: self.tool,
        });
        self.document.states[state].transitions.push(transition);
        let description = self.description(element);
        Tool {
            name,
            state,
            description,
            callee,
            args,
            conditions,
            approvals,
            transition,
            tell,
            is_readonly,
        }
    }

    fn tool_name(&mut self, text: &Text) -> Option<Text> {
        let name = self.id(text)?;
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if name.as_str().len() > MAX_NAME_BYTES || !name.as_str().bytes().all(is_legal) {
            self.report()
                .error(
                    Code::InvalidAttribute,
                    name.span(),
                    format!("the APIs of models take no tool called `{name}`"),
                )
                .help(format!("use at most {MAX_NAME_BYTES} ASCII letters, digits, `_` and `-`"));
        }
        Some(name)
    }

    fn tool_service(
        &mut self,
        name: &Text,
        attributes: &mut Attributes<'_>,
        is_trusted: bool,
    ) -> Service {
        let service = match attributes.one_of("src", "mcp", self.report()) {
            (Some(src), _) => self.chart_file(&src.trimmed(), false).map(Service::Chart),
            (_, Some(server)) => {
                let value = self.value(&implied(ARGS, server.span()));
                let values = json!({"serverid": server.trimmed().as_str(), "name": name.as_str(), "params": null, "is_tool": true});
                let call = self.push_call(ElementCall {
                    span: server.span(),
                    site: self.site,
                    namespace: "mcp".into(),
                    skeleton: json!({"name": "call", "attributes": values}),
                    holes: vec![Hole {
                        pointer: "/attributes/params".into(),
                        value,
                        untrusted: None,
                        is_shown: false,
                    }],
                    location: None,
                    private: false,
                    is_trusted,
                    result: None,
                    events: Vec::new(),
                    is_communication: false,
                });
                call.map(Service::Extension)
            }
            (None, None) => None,
        };
        service.unwrap_or_else(|| Service::Host(name.clone()))
    }

    fn callee(
        &mut self,
        element: &Element,
        attributes: &mut Attributes<'_>,
        service: Service,
        state: StateId,
    ) -> ToolCallee {
        let params = self.params(element, attributes.optional("namelist"));
        let (retry, timeout) = (attributes.optional("retry"), attributes.optional("timeout"));
        let (attempts, timeout) = self.attempts(retry, timeout, &service);
        let invoke = Invoke {
            params,
            attempts,
            timeout,
            ..Invoke::new(state, element.name.span(), service)
        };
        ToolCallee {
            invoke,
            schema: None,
            result: attributes.optional("result").map(Text::trimmed),
        }
    }

    fn tool_let(&mut self, element: &Element, state: StateId) -> Option<Condition> {
        self.element(element, |this, attributes| {
            let name = attributes.required("name", this.report()).and_then(|name| this.id(name));
            let (value, written) = match attributes.one_of("expr", "call", this.report()) {
                (Some(expr), _) => {
                    this.no_children(element);
                    let value = this.value(expr);
                    (LetValue::Computed(value), Written::Expr(value))
                }
                (_, Some(function)) => {
                    for child in
                        element.children.iter().filter(|child| child.core_name() != "param")
                    {
                        this.unexpected(child, element, &["param"]);
                    }
                    let service = Service::Host(this.id(function)?);
                    let mut callee = this.callee(element, attributes, service, state);
                    callee.invoke.is_trusted =
                        attributes.choice("trusted", &["false", "true"], this.report()) == "true";
                    (LetValue::Fetched(callee.into()), Written::Returned)
                }
                (None, None) => {
                    attributes.missing("`expr` or `call`", this.report());
                    this.report().lost_ids.extend(name.as_ref().map(Text::to_string));
                    return None;
                }
            };
            Some(Condition::Let { location: this.write(&name?, Form::Local, written), value })
        })
    }

    fn tool_check(&mut self, element: &Element) -> Option<Condition> {
        self.empty_element(element, |this, attributes| {
            let test = attributes.required("cond", this.report()).map(|cond| this.value(cond));
            let reason = attributes
                .required("reason", this.report())
                .map(|reason| this.plain_template(reason));
            Some(Condition::Check { test: test?, reason: reason.unwrap_or_default() })
        })
    }

    fn approve(&mut self, element: &Element) -> Approve {
        self.empty_element(element, |this, attributes| {
            let by = attributes.required("by", this.report());
            let by = this.list(by, "a role").iter().filter_map(|role| this.role(role)).collect();
            let mut condition =
                |name| -> Option<ExprId> { attributes.optional(name).map(|cond| this.value(cond)) };
            let (unless, on) = (condition("unless"), condition("on"));
            let ask =
                attributes.optional("ask").map(|ask| this.plain_template(ask)).unwrap_or_default();
            let expires = attributes.optional("expires").map(|delay| this.delay(&delay.trimmed()));
            Approve { by, unless, ask, on, expires }
        })
    }
}
