//! What a namespace declares. The built-in ones are written as a user's are, in `namespaces/`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Json;

use super::Builder;
use super::namespace::Namespace;
use super::syntax::Untrusted;
use super::xml::Element;
use crate::diagnostic::Code;
use crate::source::{Sources, Span, utf8};

const BUILT_IN: [(&str, &str); 4] = [
    ("stdin", include_str!("../../namespaces/stdin.yaml")),
    ("env", include_str!("../../namespaces/env.yaml")),
    ("memory", include_str!("../../namespaces/memory.yaml")),
    ("mcp", include_str!("../../namespaces/mcp.yaml")),
];
/// The namespace that a `<send>` over HTTP is a call of.
pub(super) const HTTP: &str = "http";

pub(crate) fn is_built_in(namespace: &str) -> bool {
    namespace == HTTP || BUILT_IN.iter().any(|(name, _)| *name == namespace)
}

const SUFFIX: &str = ".namespace.yaml";

/// The name of a namespace of the user's own.
pub(super) fn name_in(uri: &str) -> &str {
    uri.trim_end_matches('/').rsplit(['/', ':', '\\']).next().unwrap_or_default()
}

/// Looks for a declaration beside the document, and then in the folders above it as far as its crate's.
pub(super) fn find(name: &str, document: &Path) -> Option<PathBuf> {
    let folders: Vec<&Path> = document.ancestors().skip(1).collect();
    let within_crate =
        folders.iter().position(|folder| folder.join("Cargo.toml").is_file()).unwrap_or(0);
    let files = folders.iter().map(|folder| folder.join(format!("{name}{SUFFIX}")));
    files.take(within_crate + 1).find(|path| path.is_file())
}

type Attributes = IndexMap<String, Option<AttributeRule>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Declaration {
    #[serde(skip)]
    pub(super) name: String,
    pub(crate) elements: IndexMap<String, Option<ElementRule>>,
    /// Those that every element has.
    #[serde(default)]
    pub(crate) attributes: Attributes,
    /// Those that it can send, whatever an element says.
    #[serde(default)]
    pub(super) events: Vec<String>,
    #[serde(default)]
    pub(super) failure: Failure,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ElementRule {
    pub(crate) placement: Vec<Placement>,
    pub(crate) attributes: Attributes,
    pub(crate) children: Vec<String>,
    pub(super) text: bool,
    /// The JSON Schema of what goes to `location`.
    pub(super) result: Option<Json>,
    pub(super) private: bool,
    pub(super) listens: bool,
}

impl Default for ElementRule {
    fn default() -> Self {
        let (attributes, children) = Default::default();
        Self {
            placement: vec![Placement::Block],
            attributes,
            children,
            text: false,
            result: None,
            private: false,
            listens: false,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AttributeRule {
    pub(super) required: bool,
    pub(super) aliases: Vec<String>,
    /// Names for its expression, besides those that end in `expr` and `-expr`.
    pub(super) computed: Vec<String>,
    pub(crate) values: Vec<String>,
    /// It names an event that the element sends, which is this one unless it says otherwise.
    pub(crate) event: Option<String>,
    pub(super) untrusted: Option<Untrusted>,
    /// It is shown to someone, so it cannot be private.
    pub(super) shown: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Placement {
    Block,
    State,
    Root,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Failure {
    #[default]
    Execution,
    Communication,
}

impl Declaration {
    /// That of a namespace in `document`, unless it is missing or broken. Nothing is reported.
    pub(crate) fn of(
        namespace: &Namespace,
        document: &Path,
        sources: &mut Sources,
    ) -> Option<Self> {
        let name = match namespace {
            Namespace::Extension(name) => name,
            Namespace::Foreign(uri) => name_in(uri),
            _ => return None,
        };
        if let Some((_, yaml)) = BUILT_IN.iter().find(|(own, _)| *own == name) {
            return Self::read(name, yaml).ok();
        }
        let file = sources.read(&find(name, document)?, utf8).ok()?;
        Self::read(name, &sources[file].text).ok()
    }

    pub(crate) fn rule(&self, element: &str) -> Option<ElementRule> {
        self.elements.get(element).map(|rule| rule.clone().unwrap_or_default())
    }

    fn read(name: &str, yaml: &str) -> Result<Self, (Option<(usize, usize)>, String)> {
        let mut options = serde_saphyr::Options::default();
        (options.strict_booleans, options.with_snippet) = (true, false);
        let declaration: Self =
            serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
                (
                    error.location().map(|it| (it.line() as usize, it.column() as usize)),
                    error.to_string(),
                )
            })?;
        for (element, rule) in
            declaration.elements.iter().filter_map(|(name, rule)| Some((name, rule.as_ref()?)))
        {
            if let Some(child) =
                rule.children.iter().find(|child| !declaration.elements.contains_key(*child))
            {
                return Err((
                    None,
                    format!("the child `{child}` of `{element}` is not among its elements"),
                ));
            }
            if let Some(Err(error)) =
                rule.result.as_ref().map(|schema| jsonschema::options().offline().build(schema))
            {
                return Err((
                    None,
                    format!("the result of `{element}` is not a valid schema: {error}"),
                ));
            }
        }
        Ok(Self { name: name.to_owned(), ..declaration })
    }
}

impl Builder<'_, '_> {
    /// The declaration of an element's namespace. A missing or broken one is reported once.
    pub(super) fn declaration(&mut self, element: &Element) -> Option<Rc<Declaration>> {
        let (name, is_upstreams) = match &element.name.namespace {
            Namespace::Extension(name) => (name.as_str(), true),
            Namespace::Foreign(uri) => (name_in(uri), false),
            _ => return None,
        };
        if !is_upstreams && is_built_in(name) {
            self.report().error(Code::Unsupported, element.name.span(), format!("`{name}` is the name of a built-in namespace"))
                .help(format!("use `github.com/agentflare-ai/agentml-go/{name}`, or end your own URI in another name"));
            return None;
        }
        if !self.loader.declarations.contains_key(name) {
            let built_in = BUILT_IN.iter().find(|(own, _)| *own == name);
            let declaration = match built_in {
                Some((_, yaml)) => Some(
                    Declaration::read(name, yaml).expect("the built-in declarations are valid"),
                ),
                None => self.read_declaration(name, element),
            };
            self.loader.declarations.insert(name.to_owned(), declaration.map(Rc::new));
        }
        self.loader.declarations[name].clone()
    }

    fn read_declaration(&mut self, name: &str, element: &Element) -> Option<Declaration> {
        let found = find(name, &self.loader.sources[self.document.file].canonical);
        let Some(path) = found.filter(|_| name != HTTP) else {
            let message = format!(
                "<{}> is in the namespace `{name}`, which is not built in",
                element.name.written
            );
            self.report().error(Code::UndeclaredNamespace, element.name.span(), message).help(format!(
                "declare its elements in `{name}{SUFFIX}` beside this document, and implement `Extension` for it; `agentml explain undeclared-namespace` shows how"
            ));
            return None;
        };
        let file = self
            .loader
            .sources
            .read(&path, utf8)
            .inspect_err(|error| self.loader.report.unreadable(element.name.span(), error))
            .ok()?;
        let source = &self.loader.sources[file];
        let declaration = Declaration::read(name, &source.text).inspect_err(|(place, reason)| {
            let at =
                place.map_or(0, |(line, column)| source.offset(line, column.saturating_sub(1)));
            self.loader.report.error(
                Code::UndeclaredNamespace,
                Span::new(file, at..at + 1),
                format!("this does not declare a namespace: {reason}"),
            );
        });
        declaration.ok()
    }
}
