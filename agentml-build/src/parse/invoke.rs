//! `<invoke>`, and finding the documents that it can start.

use std::time::Duration;

use super::attributes::{Attributes, choose};
use super::generate::ATTEMPTS;
use super::syntax::{
    Action, ActionKind, Block, DocumentId, Each, Either, ExprId, Form, Invoke, Service, Site,
    StateId, Written,
};
use super::xml::Element;
use super::{Builder, is_chart};
use crate::diagnostic::Code;
use crate::source::{Text, is_remote};

const CHART_TYPES: [&str; 4] =
    ["agentml", "scxml", "http://www.w3.org/TR/scxml/", "http://www.w3.org/TR/scxml"];

impl Builder<'_, '_> {
    pub(super) fn invoke(&mut self, element: &Element, state: StateId) {
        self.site = Site::Invoke(state);
        let invoke = self.element(element, |this, attributes| {
            let kind = this.either(attributes, "type");
            let src = this.either(attributes, "src");
            let (id, id_location) = this.id_or_location(attributes);
            let namelist = attributes.optional("namelist");
            let params = this.params(element, namelist);
            let autoforward =
                attributes.choice("autoforward", &["false", "true"], this.report()) == "true";
            let (mut content, mut finalize) = (None, None);
            for child in &element.children {
                match child.core_name() {
                    "param" => {}
                    "content" if content.is_none() => content = Some(child),
                    "finalize" if finalize.is_none() => finalize = Some(child),
                    _ => this.unexpected(child, element, &["param", "content", "finalize"]),
                }
            }

            let service = this.service(element, kind.as_ref(), src, content)?;
            if autoforward && matches!(service, Service::Host(_)) {
                this.report().warning(
                    Code::NoEffect,
                    element.name.span(),
                    "`autoforward` has no effect: a host function takes no events",
                );
            }
            let has_param = element.children.iter().any(|child| child.core_name() == "param");
            if let Some(namelist) =
                namelist.filter(|_| has_param && !matches!(service, Service::Host(_)))
            {
                let message = "SCXML does not allow both `namelist` and <param> on an <invoke>";
                this.report().warning(Code::Nonstandard, namelist.span(), message);
            }
            let (attempts, timeout) = this.attempts(attributes.rust("retry"), attributes.rust("timeout"), &service);
            let is_trusted = choose(attributes.rust("trusted"), &["false", "true"], this.report()) == "true";
            let each = this.each(attributes);
            if each.is_some() && (id.is_none() || autoforward || finalize.is_some()) {
                this.report()
                    .error(Code::Structure, element.name.span(), "an <invoke> with `rs:each` needs an `id`, and has no `autoforward` or <finalize>")
                    .help("its results come together, in `done.invoke.ID`");
            }
            let kind = if let Some(Either::Computed(expr)) = kind { Some(expr) } else { None };
            this.site = Site::Finalize(this.document.invokes.len());
            let finalize = finalize.map(|it| {
                this.element(it, |this, _| match it.children[..] {
                    [] => this.write_back(element, it, &params),
                    _ => this.block(it),
                })
            });
            let finalize = finalize.unwrap_or_default();
            Some(Invoke {
                state,
                span: element.name.span(),
                service,
                kind,
                id,
                id_location,
                params,
                autoforward,
                finalize,
                attempts,
                timeout,
                is_trusted,
                each,
            })
        });
        if invoke.is_none() {
            self.lose(element);
        }
        self.document.invokes.extend(invoke);
    }

    /// The number of attempts at a call, and the time for each.
    pub(super) fn attempts(
        &mut self,
        retry: Option<&Text>,
        timeout: Option<&Text>,
        service: &Service,
    ) -> (u32, Option<Duration>) {
        let attempts = retry.map_or(1, |retry| self.count(retry, ATTEMPTS));
        if let Some(retry) = retry
            .filter(|_| attempts > 1 && matches!(service, Service::Chart(_) | Service::Chosen(_)))
        {
            self.report()
                .error(
                    Code::InvalidAttribute,
                    retry.span(),
                    "a chart cannot be run again under the same keys",
                )
                .help("put the retry on the calls inside it");
        }
        let limit = timeout.map(|timeout| self.delay(&timeout.trimmed()));
        if let Some(timeout) = timeout
            .filter(|own| limit == Some(Duration::ZERO) && own.as_str().trim().starts_with('0'))
        {
            self.report().error(
                Code::InvalidAttribute,
                timeout.span(),
                "no call can finish in no time",
            );
        }
        (attempts, limit)
    }

    fn count(&mut self, text: &Text, what: &str) -> u32 {
        text.as_str().trim().parse().ok().filter(|count| *count > 0).unwrap_or_else(|| {
            self.report().error(
                Code::InvalidAttribute,
                text.span(),
                format!("this must be {what}"),
            );
            1
        })
    }

    fn each(&mut self, attributes: &mut Attributes<'_>) -> Option<Each> {
        let [items, item, at_once, keep_going] =
            ["each", "item", "at-once", "keep-going"].map(|name| attributes.rust(name));
        let (Some(items), Some(item)) = (items, item) else {
            if items.or(item).or(at_once).or(keep_going).is_some() {
                attributes.missing("both `rs:each` and `rs:item`", self.report());
                self.report().lost_ids.extend(item.map(|item| item.trimmed().to_string()));
            }
            return None;
        };
        let items = self.value(items);
        Some(Each {
            items,
            item: self.write(&item.trimmed(), Form::LoopVariable, Written::Item(items)),
            at_once: at_once.map_or(1, |count| self.count(count, "a whole number, 1 or more")),
            keeps_going: choose(keep_going, &["false", "true"], self.report()) == "true",
        })
    }

    /// An empty `<finalize>` copies returned values to the locations that the params came from.
    fn write_back(
        &mut self,
        invoke: &Element,
        finalize: &Element,
        params: &[(Text, ExprId)],
    ) -> Block {
        let attributes = invoke.children.iter().flat_map(|param| &param.attributes);
        let computed: Vec<_> =
            attributes.filter(|it| it.name.local() == "expr").map(|it| it.value.span()).collect();
        let span = finalize.name.span();
        let mut block = Block::new();
        for (name, source) in params {
            let location = self.document.expressions[*source].text.clone();
            if computed.contains(&location.span()) {
                continue;
            }
            let returned = format!("_event?.data?.[{}]", serde_json::Value::from(name.as_str()));
            let code = |code: &str| Text::verbatim(code, span.file, span.start);
            let (test, value) = (
                self.value(&code(&format!("{returned} !== undefined"))),
                self.value(&code(&returned)),
            );
            let location = self.write(&location, Form::Location, Written::Expr(value));
            let assign = Action { span, kind: ActionKind::Assign { location, value } };
            block.push(Action { span, kind: ActionKind::If(vec![(Some(test), vec![assign])]) });
        }
        block
    }

    fn service(
        &mut self,
        element: &Element,
        kind: Option<&Either>,
        src: Option<Either>,
        content: Option<&Element>,
    ) -> Option<Service> {
        let kind = if let Some(Either::Fixed(kind)) = kind { Some(kind) } else { None };
        let problem = match (kind.map(Text::as_str), src, content) {
            (Some("rust"), Some(Either::Fixed(name)), None) => {
                return self.id(&name).map(Service::Host);
            }
            (Some("rust"), ..) => {
                "a call to the host needs the function's name in `src`, and no <content>"
            }
            (Some(other), ..) if !CHART_TYPES.contains(&other) => {
                let message = format!("`{other}` is not a type of <invoke> that is supported");
                self.report()
                    .error(Code::Unsupported, kind?.span(), message)
                    .help("use `rust`, `agentml` or `scxml`");
                return None;
            }
            (_, Some(Either::Fixed(src)), None) => {
                return self.chart_file(&src, kind.is_none()).map(Service::Chart);
            }
            (_, Some(Either::Computed(expr)), None) => return Some(Service::Chosen(expr)),
            (_, None, Some(content)) => return self.chart_content(content),
            _ => "<invoke> needs exactly one of `src`, `srcexpr` and <content>",
        };
        self.report().error(Code::Structure, element.name.span(), problem);
        None
    }

    pub(super) fn chart_file(&mut self, src: &Text, untyped: bool) -> Option<DocumentId> {
        if is_remote(src.as_str()) {
            self.refuse_remote(src);
            return None;
        }
        match self.loader.request(&self.loader.sources.locate(self.document.file, src.as_str())) {
            Ok(id) => return Some(id),
            Err(error) if untyped && !src.as_str().contains('.') => {
                self.report()
                    .error(Code::Unreadable, src.span(), error.to_string())
                    .help(r#"to call the host, add type="rust""#);
            }
            Err(error) => self.report().unreadable(src.span(), &error),
        }
        None
    }

    fn chart_content(&mut self, content: &Element) -> Option<Service> {
        self.element(content, |this, attributes| {
            match (attributes.optional("expr"), &content.children[..]) {
                (Some(expr), []) => Some(Service::Chosen(this.value(expr))),
                (None, [chart]) if is_chart(chart) => {
                    Some(Service::Chart(this.inline_chart(chart)))
                }
                _ => {
                    this.report().error(
                        Code::Structure,
                        content.name.span(),
                        "this <content> needs either `expr` or one chart",
                    );
                    None
                }
            }
        })
    }

    pub(super) fn inline_chart(&mut self, chart: &Element) -> DocumentId {
        let id = self.loader.reserve();
        self.loader.build(id, chart, self.document.imports.clone());
        id
    }

    /// Adds every chart file that a string in the document names, if an `<invoke>` computes its source.
    pub(super) fn find_choices(&mut self) {
        let Some(computed) = self
            .document
            .invokes
            .iter()
            .find(|it| matches!(it.service, Service::Chosen(_)))
            .map(|it| it.span)
        else {
            return;
        };
        let mut names = Vec::new();
        for expression in &self.document.expressions {
            let strings = match &expression.form {
                Form::Constant(serde_json::Value::String(text)) => vec![text.as_str()],
                _ => expression.text.as_str().split(['\'', '"', '`']).collect(),
            };
            names.extend(
                strings
                    .into_iter()
                    .filter(|it| it.ends_with(".aml") || it.ends_with(".scxml"))
                    .map(str::to_owned),
            );
        }
        names.sort();
        names.dedup();
        for name in names {
            let path = self.loader.sources.locate(self.document.file, &name);
            if self.loader.sources.exists(&path) {
                match self.loader.request(&path) {
                    Ok(id) => self.document.choices.push((name, id)),
                    Err(error) => self.report().unreadable(computed, &error),
                }
            }
        }
        if self.document.choices.is_empty() {
            self.report()
                .doomed(Code::Structure, computed, "this <invoke> has no document to choose")
                .help("a computed source chooses among the `.aml` and `.scxml` files that whole strings in this document name");
        }
    }
}
