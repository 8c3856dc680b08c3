//! ECMAScript, parsed by oxc, to terms over the chart's variables.

mod bindings;
pub(crate) mod builtins;
mod callback;
mod captures;
mod changes;
mod convert;
mod effects;
mod locals;
mod mentions;
mod pushes;
mod spelling;
pub(crate) mod term;

use std::collections::HashSet;

use indexmap::IndexMap;
use oxc_allocator::Allocator;
use oxc_ast::ast;
use oxc_ast_visit::Visit;
use oxc_parser::Parser;
use oxc_span::SourceType;

use self::bindings::Bindings;
use self::changes::{Changes, OwnCode};
use self::convert::Converter;
pub(crate) use self::convert::EVENT_FIELDS;
use self::effects::Effects;
pub(crate) use self::locals::Local;
use self::locals::Scopes;
pub(crate) use self::mentions::{Mention, Mentions};
use self::term::{Kind, Term};
use super::States;
use super::chats::Chats;
use super::schema::SchemaId;
use crate::diagnostic::{Code as Fault, Report};
use crate::parse::syntax::{Document, Expression, Form, ROOT, Site, Written};
use crate::source::{Span, Text};

pub(crate) const SYSTEM_VARIABLES: [&str; 4] = ["_event", "_sessionid", "_name", "_ioprocessors"];
const MAX_CODE_BYTES: usize = 128 << 10;
/// oxc recurses without a limit, and any byte of code can open another level.
pub(crate) const STACK_PER_BYTE: usize = 8 << 10;

pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) schema: Option<SchemaId>,
    /// A script or a tool declares it, so it is no part of the datamodel that a model or the host sees.
    pub(crate) is_script_global: bool,
    pub(crate) local: Option<Local>,
}

pub(crate) struct Code {
    pub(crate) term: Term,
    /// The source in the form that parses.
    pub(crate) source: String,
    /// What the script tier runs: the source, with its closures opened to checkpoints.
    pub(crate) script: String,
    /// The first thing in it that needs the script tier.
    pub(crate) needs_script: Option<(Span, String)>,
    /// Whether running it may change the variables that it mentions.
    pub(crate) mutates: bool,
    /// The assignments and calls by which it may do so, in the order in which they start.
    change_spans: Vec<Span>,
    pub(crate) changes: Changes,
    pub(crate) effects: Effects,
}

impl Code {
    /// Whether a test of some value may have another answer once this has run.
    pub(crate) fn may_alter(&self) -> bool {
        self.mutates || (self.changes.rearranges && self.needs_script.is_some())
    }

    /// Whether the part of it at `span` may change a variable.
    pub(crate) fn mutates_within(&self, span: Span) -> bool {
        let first = self.change_spans.partition_point(|change| change.start < span.start);
        let starting_inside = self.change_spans[first..].iter();
        let mut starting_inside = starting_inside.take_while(|change| change.start < span.end);
        starting_inside.any(|change| span.contains(*change))
    }
}

enum Tree<'a> {
    Expression(ast::Expression<'a>),
    Script(Box<ast::Program<'a>>),
}

impl<'a> Tree<'a> {
    fn accept(&self, visitor: &mut impl Visit<'a>) {
        match self {
            Self::Expression(expression) => visitor.visit_expression(expression),
            Self::Script(program) => visitor.visit_program(program),
        }
    }
}

/// An expression's source in the form that parses and its tree, or else its syntax error.
type Parsed<'a> = Result<(&'a str, Tree<'a>), (Span, String)>;

pub(super) fn resolve(
    document: &mut Document,
    states: &States,
    chats: &Chats,
    data_schemas: &[Option<SchemaId>],
    report: &mut Report,
) -> (Vec<Variable>, Vec<Code>) {
    let lengths = document.expressions.iter().map(|expression| expression.text.as_str().len());
    let stack = (lengths.max().unwrap_or(0).min(MAX_CODE_BYTES) + 512) * STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, || {
        pushes::rewrite(document);
        resolve_all(document, states, chats, data_schemas, report)
    })
}

fn resolve_all(
    document: &Document,
    states: &States,
    chats: &Chats,
    data_schemas: &[Option<SchemaId>],
    report: &mut Report,
) -> (Vec<Variable>, Vec<Code>) {
    let allocator = Allocator::default();
    let trees: Vec<_> =
        document.expressions.iter().map(|expression| parse(expression, &allocator)).collect();
    let mut variables = declare(document, data_schemas, &trees, report);
    let is_name = |id: usize| is_variable_name(&document.expressions[id].text, &trees[id]);
    let scopes = Scopes::declare(document, chats, &mut variables, is_name, report);
    let reversals: HashSet<_> =
        document.writes.iter().filter_map(|it| document.reversal(it)).collect();
    let mut own_code = OwnCode::of(document, &trees);
    for write in &document.writes {
        if let Written::Expr(value) = write.value
            && let (Ok((_, location)), Ok((_, value))) = (&trees[write.location], &trees[value])
        {
            own_code.alphabets.add_assigned(location, value);
        }
    }
    let code =
        document.expressions.iter().zip(&trees).enumerate().map(|(id, (expression, tree))| {
            let plain = |kind| Code {
                term: Term { span: expression.text.span(), kind },
                source: String::new(),
                script: String::new(),
                needs_script: None,
                mutates: false,
                change_spans: Vec::new(),
                changes: Changes::default(),
                effects: Effects::default(),
            };
            match (&expression.form, tree) {
                (Form::Constant(json), _) => {
                    plain(Term::of_json(expression.text.span(), json).kind)
                }
                (_, Err((span, _))) if expression.text.as_str().len() > MAX_CODE_BYTES => {
                    report.error(
                        Fault::Limit,
                        *span,
                        format!("this code is larger than {MAX_CODE_BYTES} bytes"),
                    );
                    plain(Kind::Fail(String::new()))
                }
                (_, Err(_)) if expression.text.as_str().trim().is_empty() => {
                    report
                        .doomed(Fault::Syntax, expression.text.span(), "this expression is empty")
                        .help(
                            "leave the attribute out, or write a value; the empty string is `''`",
                        );
                    plain(Kind::Fail("syntax error: the expression is empty".to_owned()))
                }
                (_, Err((span, message))) => {
                    report.doomed(
                        Fault::Syntax,
                        *span,
                        format!("this is not valid ECMAScript: {message}"),
                    );
                    plain(Kind::Fail(format!("syntax error: {message}")))
                }
                (form, Ok((source, tree))) => {
                    let code = scopes.within(expression.tool, id, &mut variables, |variables| {
                        let mut converter =
                            Converter::new(&expression.text, variables, states, report);
                        converter.reverses_in_place = reversals.contains(&id);
                        converter.is_formula = matches!(form, Form::Formula);
                        converter.convert(source, tree, &own_code)
                    });
                    match form {
                        Form::Location | Form::LoopVariable | Form::Local => location(code, report),
                        Form::End => location(Code { term: code.term.end(), ..code }, report),
                        _ => code,
                    }
                }
            }
        });
    let code = code.collect();
    (variables.into_values().collect(), code)
}

fn parse<'a>(expression: &Expression, allocator: &'a Allocator) -> Parsed<'a> {
    let text = &expression.text;
    let attempt = |source: &str| {
        let is_script = matches!(expression.form, Form::Script);
        let source = allocator.alloc_str(if is_script {
            source
        } else {
            source.trim_end().trim_end_matches(';')
        });
        let parser = Parser::new(allocator, source, SourceType::script());
        let result = if is_script {
            let parsed = parser.parse();
            if parsed.diagnostics.is_empty() {
                Ok(Tree::Script(Box::new(parsed.program)))
            } else {
                Err(parsed.diagnostics)
            }
        } else {
            parser.parse_expression().map(Tree::Expression)
        };
        result.map(|tree| (source, tree)).map_err(|errors| {
            let error = errors.into_vec().swap_remove(0);
            let range = error
                .labels
                .first()
                .map(|label| label.offset() as usize..(label.offset() + label.len()) as usize);
            (range.map_or(text.span(), |range| text.span_of(range)), error.message.to_lowercase())
        })
    };
    match expression.form {
        Form::Constant(_) => attempt("0"),
        _ if text.as_str().len() > MAX_CODE_BYTES => Err((text.span_of(0..1), String::new())),
        Form::Script => attempt(text.as_str()),
        // Line breaks are kept for the sake of `//` comments, but XML lets a string run over several lines.
        _ => attempt(text.as_str())
            .or_else(|error| attempt(text.on_one_line().as_str()).map_err(|_| error)),
    }
}

fn is_variable_name(text: &Text, tree: &Parsed<'_>) -> bool {
    matches!(tree, Ok((_, Tree::Expression(ast::Expression::Identifier(_)))))
        && !SYSTEM_VARIABLES.contains(&text.as_str())
        && !matches!(text.as_str(), "undefined" | "NaN" | "Infinity")
}

fn declare(
    document: &Document,
    data_schemas: &[Option<SchemaId>],
    trees: &[Parsed<'_>],
    report: &mut Report,
) -> IndexMap<String, Variable> {
    let mut variables: IndexMap<String, Variable> = IndexMap::new();
    let new = |name: &str, span, schema, is_script_global| Variable {
        name: name.to_owned(),
        span,
        schema,
        is_script_global,
        local: None,
    };
    let is_name = |text: &Text, expression: usize| is_variable_name(text, &trees[expression]);
    for (data, schema) in document.data.iter().zip(data_schemas) {
        let id = &data.id;
        if !is_name(id, data.location) {
            report.error(
                Fault::InvalidAttribute,
                id.span(),
                format!("`{id}` cannot be the name of a variable in ECMAScript"),
            );
        }
        let mut key = id.to_string();
        if let Some(first) = variables.get(&key) {
            report
                .error(
                    Fault::DuplicateId,
                    id.span(),
                    format!("the variable `{id}` is declared twice"),
                )
                .related(first.span, "first declared here");
            // Each `<data>` keeps its position, under a key that is no name.
            key = variables.len().to_string();
        }
        variables.insert(key, new(id.as_str(), id.span(), *schema, false));
    }
    for (id, Expression { text, form, .. }) in document.expressions.iter().enumerate() {
        if matches!(form, Form::LoopVariable) && is_name(text, id) {
            variables
                .entry(text.to_string())
                .or_insert_with(|| new(text.as_str(), text.span(), None, false));
        }
    }
    for (expression, tree) in document.expressions.iter().zip(trees) {
        let Ok((_, tree @ Tree::Script(_))) = tree else { continue };
        let bindings = Bindings::of(tree);
        let lexical = bindings.lexical.iter().filter(|_| expression.site == Site::Entry(ROOT));
        let implicit = bindings.assigned.iter().filter(|name| {
            !bindings.all.contains(*name) && !SYSTEM_VARIABLES.contains(&name.as_str())
        });
        for name in bindings.hoisted.iter().chain(lexical).chain(implicit) {
            variables
                .entry(name.clone())
                .or_insert_with(|| new(name, expression.text.span(), None, true));
        }
    }
    variables
}

/// Makes sure that `code` is a variable or a member of one.
fn location(mut code: Code, report: &mut Report) -> Code {
    let reason = match &code.term.split_members().0.kind {
        Kind::Variable(_) => return code,
        Kind::Fail(reported) => reported.clone(),
        base => {
            let is_system = matches!(
                base,
                Kind::Event
                    | Kind::EventName
                    | Kind::Payload
                    | Kind::SessionId
                    | Kind::ChartName
                    | Kind::Processors
            );
            let why = if is_system {
                "system variables are read-only"
            } else {
                "it is not a variable or a member of one"
            };
            let reason = format!("`{}` cannot be written: {why}", code.source.trim());
            report.doomed(Fault::InvalidLocation, code.term.span, &reason);
            reason
        }
    };
    code.term.kind = Kind::Fail(reason);
    code.needs_script = None;
    code
}
