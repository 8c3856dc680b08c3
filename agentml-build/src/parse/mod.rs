//! The first pass: a file, and the charts that it invokes, to [`Document`]s.

mod attributes;
mod catalog;
mod chat;
mod content;
pub(crate) mod declaration;
mod description;
pub(crate) mod event_names;
mod extension;
mod generate;
mod invoke;
mod layout;
pub(crate) mod namespace;
mod policy;
mod prompt;
mod send;
mod states;
pub(crate) mod syntax;
mod tool;
mod values;
pub(crate) mod xml;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use self::attributes::Attributes;
use self::declaration::Declaration;
pub(crate) use self::declaration::is_built_in;
use self::namespace::{Namespace, RUST_URI};
use self::syntax::{
    Document, DocumentId, ExprId, Expression, Form, Hole, ROOT, Site, Write, Written,
};
use self::xml::Element;
use crate::diagnostic::{Code, Report, Suggestion};
use crate::source::{FileId, ReadError, Sources, Text};

/// Reads the document at `path`, which comes first, and each document that it can invoke.
pub(crate) fn parse(
    path: &Path,
    sources: &mut Sources,
    report: &mut Report,
) -> Result<Option<Vec<Document>>, ReadError> {
    parse_with(xml::parse, path, sources, report)
}

/// As [`parse`], with another way from a file's text to its elements.
pub(crate) fn parse_with(
    read_xml: fn(&str, FileId, &mut Report) -> Option<Element>,
    path: &Path,
    sources: &mut Sources,
    report: &mut Report,
) -> Result<Option<Vec<Document>>, ReadError> {
    let mut loader = Loader {
        sources,
        report,
        documents: Vec::new(),
        files: Vec::new(),
        declarations: HashMap::new(),
    };
    loader.request(path)?;
    let mut next = 0;
    while let Some(&(file, id)) = loader.files.get(next) {
        if let Some(mut root) = read_xml(&loader.sources[file].text, file, loader.report) {
            let document = &loader.sources[file].canonical;
            layout::strip(&mut root, |uri| {
                declaration::find(declaration::name_in(uri), document).is_some()
            });
            loader.build(id, &root, Vec::new());
        }
        next += 1;
    }
    Ok(loader.documents.into_iter().collect())
}

struct Loader<'a> {
    sources: &'a mut Sources,
    report: &'a mut Report,
    documents: Vec<Option<Document>>,
    /// Each file is queued once, so charts may invoke each other in a cycle.
    files: Vec<(FileId, DocumentId)>,
    /// By the namespace's name. One that could not be read has none.
    declarations: HashMap<String, Option<Rc<Declaration>>>,
}

impl Loader<'_> {
    fn request(&mut self, path: &Path) -> Result<DocumentId, ReadError> {
        let file = self.sources.read(path, xml::declared_encoding)?;
        if let Some((_, id)) = self.files.iter().find(|(known, _)| *known == file) {
            return Ok(*id);
        }
        let id = self.reserve();
        self.files.push((file, id));
        Ok(id)
    }

    fn reserve(&mut self) -> DocumentId {
        self.documents.push(None);
        self.documents.len() - 1
    }

    /// `imports` are those of the document that this one is written inside, if any.
    fn build(&mut self, id: DocumentId, root: &Element, imports: Vec<(String, Text)>) {
        if !is_chart(root) {
            let message = match &root.name.namespace {
                Namespace::Foreign(uri) => {
                    format!("`{uri}` is not a namespace of AgentML or SCXML")
                }
                _ => format!(
                    "the root element must be <agentml>, <agent> or <scxml>, not <{}>",
                    root.name.written
                ),
            };
            self.report
                .error(Code::Structure, root.name.span(), message)
                .help(r#"write <agentml xmlns="github.com/agentflare-ai/agentml">"#);
            return;
        }
        let document = Document {
            file: root.span.file,
            name: None,
            late_binding: false,
            imports,
            states: Vec::new(),
            histories: Vec::new(),
            transitions: Vec::new(),
            data: Vec::new(),
            dropped: Vec::new(),
            expressions: Vec::new(),
            writes: Vec::new(),
            raises: Vec::new(),
            cancels: Vec::new(),
            logs: Vec::new(),
            sends: Vec::new(),
            invokes: Vec::new(),
            generates: Vec::new(),
            element_calls: Vec::new(),
            policies: Vec::new(),
            call_policies: Vec::new(),
            chats: Vec::new(),
            tools: Vec::new(),
            instructions: Vec::new(),
            utterances: Vec::new(),
            described: Vec::new(),
            choices: Vec::new(),
        };
        let mut builder = Builder {
            loader: self,
            document,
            site: Site::Entry(ROOT),
            has_data_model: true,
            declared: Vec::new(),
            tool: None,
            catalog: Vec::new(),
            has_lost_catalog: false,
        };
        builder.root(root);
        builder.complete_tools();
        builder.find_choices();
        builder.attach_declared();
        let document = builder.document;
        self.documents[id] = Some(document);
    }
}

/// Whether a state's id may have this after its first character.
pub(crate) fn is_id_char(char: char) -> bool {
    unicode_ident::is_xid_continue(char) || "-.".contains(char)
}

pub(crate) fn is_chart(element: &Element) -> bool {
    matches!(element.core_name(), "agentml" | "agent" | "scxml")
}

impl Element {
    fn is_extension(&self) -> bool {
        matches!(self.name.namespace, Namespace::Extension(_) | Namespace::Foreign(_))
    }

    /// Its name if it is one of SCXML's or AgentML's own, else nothing.
    pub(crate) fn core_name(&self) -> &str {
        if self.name.namespace == Namespace::Core { self.name.local() } else { "" }
    }
}

/// Builds one document. Its methods are spread over this module's files by the elements that they read.
struct Builder<'a, 'b> {
    loader: &'a mut Loader<'b>,
    document: Document,
    /// Where the expressions that are being read will run.
    site: Site,
    /// False under `datamodel="null"`.
    has_data_model: bool,
    /// The extensions' elements in the root, each with its namespace.
    declared: Vec<(String, serde_json::Value, Vec<Hole>)>,
    /// The tool that is being read.
    tool: Option<usize>,
    /// The tools that `<rs:tools>` files describe.
    catalog: Vec<catalog::Described>,
    has_lost_catalog: bool,
}

impl Builder<'_, '_> {
    fn report(&mut self) -> &mut Report {
        self.loader.report
    }

    /// Reads an element that holds no text, and reports the attributes that `read` did not ask for.
    fn element<'e, T>(
        &mut self,
        element: &'e Element,
        read: impl FnOnce(&mut Self, &mut Attributes<'e>) -> T,
    ) -> T {
        let text = element.text.trimmed();
        if !text.as_str().is_empty() {
            self.report().error(
                Code::Structure,
                text.span(),
                format!("<{}> cannot hold text", element.name.written),
            );
        }
        self.element_with_text(element, read)
    }

    /// As [`Self::element`], for one that holds no elements either.
    fn empty_element<'e, T>(
        &mut self,
        element: &'e Element,
        read: impl FnOnce(&mut Self, &mut Attributes<'e>) -> T,
    ) -> T {
        self.no_children(element);
        self.element(element, read)
    }

    fn element_with_text<'e, T>(
        &mut self,
        element: &'e Element,
        read: impl FnOnce(&mut Self, &mut Attributes<'e>) -> T,
    ) -> T {
        let mut attributes = Attributes::new(element);
        let result = read(self, &mut attributes);
        attributes.finish(self.report());
        result
    }

    fn need_data_model(&mut self, element: &Element) {
        if !self.has_data_model {
            let message = format!("the `null` data model has no <{}>", element.name.written);
            self.report()
                .error(Code::Structure, element.name.span(), message)
                .help(r#"write datamodel="ecmascript""#);
        }
    }

    fn no_children(&mut self, element: &Element) {
        element.children.iter().for_each(|child| self.unexpected(child, element, &[]));
    }

    fn unexpected(&mut self, child: &Element, parent: &Element, expected: &[&str]) {
        let (name, span) = (&child.name.written, child.name.span());
        self.lose(child);
        let report = self.report();
        match &child.name.namespace {
            Namespace::Undeclared => undeclared_prefix(report, Code::UnknownElement, &child.name),
            namespace => {
                let (local, around) = (child.name.local(), &parent.name.written);
                let finding = report.error(
                    Code::UnknownElement,
                    span,
                    format!("<{name}> is not allowed in <{around}>"),
                );
                match chat::place_of(local)
                    .filter(|_| matches!(namespace, Namespace::Core | Namespace::Rust))
                {
                    Some(place) => finding.help(format!("<rs:{local}> stands {place}")),
                    None => finding.suggest(local, expected.iter().copied()),
                }
            }
        };
    }

    /// Notes the ids in an element that is left out, so that their uses are not blamed too.
    fn lose(&mut self, element: &Element) {
        let ids = element
            .attributes
            .iter()
            .filter(|it| it.name.local() == "id")
            .map(|it| it.value.trimmed().to_string());
        self.loader.report.lost_ids.extend(ids);
        element.children.iter().for_each(|child| self.lose(child));
    }

    fn expression(&mut self, text: &Text, form: Form) -> ExprId {
        self.document.expressions.push(Expression {
            text: text.clone(),
            form,
            site: self.site,
            tool: self.tool,
        });
        self.document.expressions.len() - 1
    }

    fn value(&mut self, text: &Text) -> ExprId {
        self.expression(text, Form::Value)
    }

    /// The null data model has no strings, and writes `In(id)`.
    fn condition(&mut self, text: &Text) -> ExprId {
        if self.has_data_model {
            return self.value(text);
        }
        let arguments = text
            .as_str()
            .split("In(")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0.trim()));
        self.value(&text.with_quoted(arguments.filter(|id| id.chars().all(is_id_char))))
    }

    fn write(&mut self, location: &Text, form: Form, value: Written) -> ExprId {
        let location = self.expression(location, form);
        self.document.writes.push(Write { location, value });
        location
    }
}

fn undeclared_prefix<'r>(
    report: &'r mut Report,
    code: Code,
    name: &xml::Name,
) -> &'r mut crate::diagnostic::Finding {
    let prefix = name.prefix();
    let finding = report.error(code, name.span(), format!("the prefix `{prefix}` is not declared"));
    let uri = match prefix {
        "rs" => RUST_URI.to_owned(),
        _ if syntax::Provider::named(prefix).is_some() || is_built_in(prefix) => {
            format!("github.com/agentflare-ai/agentml-go/{prefix}")
        }
        _ => return finding,
    };
    finding
        .help(format!(r#"add xmlns:{prefix}="{uri}" to the root element"#))
        .offer(Suggestion::DeclarePrefix { prefix: prefix.to_owned(), uri })
}
