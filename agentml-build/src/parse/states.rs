//! The root element, states, transitions and the datamodel.

use super::attributes::{Attributes, choose};
use super::namespace::Namespace;
use super::syntax::{
    Data, Default, Form, History, Kind, ROOT, Site, State, StateId, Transition, Written,
};
use super::xml::Element;
use super::{Builder, is_id_char};
use crate::diagnostic::Code;
use crate::source::Text;

const IN_ROOT: &[&str] =
    &["state", "parallel", "final", "datamodel", "script", "initial", "description"];
const IN_STATE: &[&str] = &[
    "state",
    "parallel",
    "final",
    "history",
    "initial",
    "datamodel",
    "onentry",
    "onexit",
    "transition",
    "invoke",
    "description",
];
const IN_PARALLEL: &[&str] = &[
    "state",
    "parallel",
    "history",
    "datamodel",
    "onentry",
    "onexit",
    "transition",
    "invoke",
    "description",
];
const IN_FINAL: &[&str] = &["onentry", "onexit", "donedata", "description"];

impl Builder<'_, '_> {
    pub(super) fn root(&mut self, element: &Element) {
        self.element(element, |this, attributes| {
            this.document.name = attributes.optional("name").map(Text::to_string);
            // Editors still write the numbers of the standard's drafts.
            let is_known = |version: &&Text| {
                version.as_str().trim().parse().is_ok_and(|it: f64| (0.0..=1.0).contains(&it))
            };
            choose(
                attributes.optional("version").filter(|it| !is_known(it)),
                &["1.0"],
                this.report(),
            );
            this.document.late_binding =
                attributes.choice("binding", &["early", "late"], this.report()) == "late";
            let model = attributes.optional("datamodel");
            if let Some(model) =
                model.filter(|it| !matches!(it.as_str().trim(), "ecmascript" | "null"))
            {
                this.report()
                    .error(
                        Code::Unsupported,
                        model.span(),
                        format!("the data model `{model}` is not supported"),
                    )
                    .help("use `ecmascript` or `null`");
            }
            this.has_data_model = model.is_none_or(|model| model.as_str().trim() != "null");
            let imports = attributes.take_all(|it| {
                it.name.namespace == Namespace::Import
                    || matches!(it.name.prefix(), "xmlns" | "use" | "import" | "schema")
            });
            let files = imports
                .into_iter()
                .filter(|it| matches!(Namespace::of_uri(it.value.as_str()), Namespace::Foreign(_)));
            this.document
                .imports
                .extend(files.map(|it| (it.name.local().to_owned(), it.value.trimmed())));
            this.state_body(element, attributes, None, ROOT, IN_ROOT);
        });
        if self.document.states.len() == 1 {
            self.report().error(
                Code::Structure,
                element.name.span(),
                "a chart needs at least one state",
            );
        }
    }

    fn state(&mut self, element: &Element, parent: StateId) {
        let allowed = match element.core_name() {
            "parallel" => IN_PARALLEL,
            "final" => IN_FINAL,
            _ => IN_STATE,
        };
        self.element(element, |this, attributes| {
            let id = attributes.optional("id").and_then(|id| this.state_id(id));
            this.state_body(element, attributes, id, parent, allowed);
        });
    }

    fn state_body(
        &mut self,
        element: &Element,
        attributes: &mut Attributes<'_>,
        id: Option<Text>,
        parent: StateId,
        allowed: &[&str],
    ) {
        let state = self.document.states.len();
        let initial =
            allowed.contains(&"initial").then(|| attributes.optional("initial")).flatten();
        let initial = Default { targets: self.targets(initial), actions: Vec::new() };
        let description = self.description(element);
        let was = (state != ROOT)
            .then(|| attributes.rust("was"))
            .flatten()
            .map(Text::words)
            .unwrap_or_default();
        self.document.states.push(State {
            id,
            was,
            kind: Kind::Atomic,
            parent,
            end: state,
            span: element.name.span(),
            description,
            initial,
            on_entry: Vec::new(),
            on_exit: Vec::new(),
            transitions: Vec::new(),
            done_data: None,
        });
        for child in &element.children {
            self.site = Site::Entry(state);
            match child.core_name() {
                "" if child.name.namespace == Namespace::Rust
                    && self.rust_element(child, state, element.core_name() == "final") => {}
                _ if child.is_extension() => self.extension_in_state(child, state),
                name if !allowed.contains(&name) => self.unexpected(child, element, allowed),
                _ => self.state_child(child, state),
            }
        }

        self.enter_chats(state);
        let end = self.document.states.len();
        let node = &mut self.document.states[state];
        node.end = end;
        node.kind = match element.core_name() {
            "final" => Kind::Final,
            _ if end == state + 1 => Kind::Atomic,
            "parallel" => Kind::Parallel,
            _ => Kind::Compound,
        };
    }

    fn state_child(&mut self, child: &Element, state: StateId) {
        match child.core_name() {
            "state" | "parallel" | "final" => self.state(child, state),
            "history" => self.history(child, state),
            "transition" => self.transition(child, state),
            "invoke" => self.invoke(child, state),
            "datamodel" => self.element(child, |this, attributes| {
                this.document
                    .dropped
                    .extend(attributes.rust("dropped").into_iter().flat_map(Text::words));
                if this.document.data.iter().any(|data| data.state == state) {
                    this.report().warning(
                        Code::Nonstandard,
                        child.name.span(),
                        "SCXML allows one <datamodel> in a state",
                    );
                }
                for data in &child.children {
                    match data.core_name() {
                        "data" => this.data(data, state),
                        _ => this.unexpected(data, child, &["data"]),
                    }
                }
            }),
            "initial" => {
                if !self.document.states[state].initial.targets.is_empty() {
                    self.report().error(
                        Code::Structure,
                        child.name.span(),
                        "the initial state is given twice",
                    );
                }
                self.document.states[state].initial =
                    self.element(child, |this, _| this.default_transition(child));
            }
            "script" => {
                let script = self.action(child, child);
                self.document.states[state].on_entry.push(script.into_iter().collect());
            }
            "onentry" => {
                let block = self.element(child, |this, _| this.block(child));
                self.document.states[state].on_entry.push(block);
            }
            "onexit" => {
                self.site = Site::Exit(state);
                let block = self.element(child, |this, _| this.block(child));
                self.document.states[state].on_exit.push(block);
            }
            "donedata" => {
                if self.document.states[state].done_data.is_some() {
                    self.report().error(
                        Code::Structure,
                        child.name.span(),
                        "a state has only one <donedata>",
                    );
                }
                self.document.states[state].done_data =
                    self.element(child, |this, _| this.payload(child, None));
            }
            _ => {}
        }
    }

    fn history(&mut self, element: &Element, parent: StateId) {
        let history = self.element(element, |this, attributes| History {
            id: attributes.optional("id").and_then(|id| this.state_id(id)),
            parent,
            deep: attributes.choice("type", &["shallow", "deep"], this.report()) == "deep",
            default: match element.children[..] {
                [] => Default::default(),
                _ => this.default_transition(element),
            },
        });
        self.document.histories.push(history);
    }

    /// The one transition of an `<initial>` or a `<history>`.
    fn default_transition(&mut self, element: &Element) -> Default {
        match &element.children[..] {
            [transition] if transition.core_name() == "transition" => {
                self.element(transition, |this, attributes| {
                    let target = attributes.required("target", this.report());
                    // It leaves no state, so its type changes nothing.
                    attributes.choice("type", &["external", "internal"], this.report());
                    Default { targets: this.targets(target), actions: this.block(transition) }
                })
            }
            _ => {
                let message = format!(
                    "<{}> needs exactly one <transition>, with a target",
                    element.name.written
                );
                self.report().error(Code::Structure, element.name.span(), message);
                Default::default()
            }
        }
    }

    fn transition(&mut self, element: &Element, source: StateId) {
        let id = self.document.transitions.len();
        self.site = Site::Transition(id);
        let transition = self.element(element, |this, attributes| {
            let events = attributes.optional("event");
            let events = this.list(events, "an event");
            let target = attributes.optional("target");
            let untrusted = attributes.rust("untrusted");
            let is_untrusted = choose(untrusted, &["false", "true"], this.report()) == "true";
            Transition {
                source,
                span: element.name.span(),
                description: this.description(element),
                events,
                cond: attributes.optional("cond").map(|cond| this.condition(cond)),
                reason: attributes.rust("reason").map(|reason| this.plain_template(reason)),
                targets: this.targets(target),
                internal: attributes.choice("type", &["external", "internal"], this.report())
                    == "internal",
                schema: attributes.schema(this.report()),
                role: attributes.rust("from").and_then(|role| this.id(role)),
                untrusted: untrusted.filter(|_| is_untrusted).map(Text::span),
                actions: this.block(element),
                tool: None,
            }
        });
        if let Some(mark) = transition.untrusted.filter(|_| transition.events.is_empty()) {
            self.report()
                .error(
                    Code::InvalidAttribute,
                    mark,
                    "`rs:untrusted` marks an event, and this transition has none",
                )
                .help("put it on the transition that takes the event");
        }
        if transition.reason.is_some() && transition.cond.is_none() {
            self.report().warning(
                Code::NoEffect,
                transition.span,
                "`rs:reason` has no effect: this transition has no `cond` to refuse anything",
            );
        }
        if let Some(role) = transition
            .role
            .as_ref()
            .filter(|it| it.as_str() != "model" && it.as_str().eq_ignore_ascii_case("model"))
        {
            self.report()
                .error(
                    Code::InvalidAttribute,
                    role.span(),
                    format!("`{role}` would be a role of the host's"),
                )
                .did_you_mean(role.as_str(), "model");
        }
        if transition.events.is_empty() {
            if let Some(stray) = transition.schema.as_ref().or(transition.role.as_ref()) {
                self.report().error(
                    Code::Structure,
                    stray.span(),
                    "this describes an event, but the transition has no `event`",
                );
            } else if transition.cond.is_none() && transition.targets.is_empty() {
                self.report().error(
                    Code::Structure,
                    transition.span,
                    "a transition needs an `event`, a `cond` or a `target`",
                );
            }
        }
        self.document.transitions.push(transition);
        self.document.states[source].transitions.push(id);
    }

    fn data(&mut self, element: &Element, state: StateId) {
        self.need_data_model(element);
        if !self.document.late_binding {
            self.site = Site::Entry(ROOT);
        }
        self.element_with_text(element, |this, attributes| {
            let id = attributes.required("id", this.report()).and_then(|id| this.id(id));
            let was = attributes.rust("was").map(Text::words).unwrap_or_default();
            let schema = attributes.schema(this.report());
            let private =
                choose(attributes.rust("private"), &["false", "true"], this.report()) == "true";
            attributes.choice("encoding", &["json"], this.report());
            let (expr, src) = attributes.one_of("expr", "src", this.report());
            let initial = match src {
                Some(src) => this.file_content(element, src).map(|text| this.constant(&text)),
                None => this.expr_or_content(element, expr),
            };
            let Some(id) = id else { return };
            let location = match initial {
                Some(initial) => this.write(&id, Form::Location, Written::Expr(initial)),
                None => this.expression(&id, Form::Location),
            };
            let description = this.description(element);
            this.document.data.push(Data {
                id,
                was,
                state,
                description,
                location,
                initial,
                schema,
                private,
            });
        });
    }

    pub(super) fn targets(&mut self, list: Option<&Text>) -> Vec<Text> {
        self.list(list, "a state")
    }

    pub(super) fn list(&mut self, list: Option<&Text>, of: &str) -> Vec<Text> {
        let words = list.map(Text::words).unwrap_or_default();
        if let Some(list) = list.filter(|_| words.is_empty()) {
            self.report().error(
                Code::InvalidAttribute,
                list.span(),
                format!("expected the name of {of}"),
            );
        }
        words
    }

    fn state_id(&mut self, text: &Text) -> Option<Text> {
        let id = self.id(text)?;
        let is_xml_name =
            id.as_str().starts_with(|first: char| first.is_alphabetic() || first == '_')
                && id.as_str().chars().all(is_id_char);
        if !is_xml_name {
            self.report()
                .error(Code::InvalidAttribute, id.span(), format!("`{id}` is not a valid id"))
                .help("start with a letter or `_`, and go on with those, digits, `-` and `.`");
        }
        Some(id)
    }

    /// An attribute that holds one name.
    pub(super) fn id(&mut self, text: &Text) -> Option<Text> {
        let mut words = text.words();
        if words.len() != 1 {
            self.report().error(
                Code::InvalidAttribute,
                text.span(),
                format!("`{text}` is not a name: it must be one word"),
            );
        }
        words.pop()
    }
}
