//! What is certain of a chart's code: the values that it can give, and whether it can fail.
//!
//! A proof rests on these answers, so wherever they cannot be worked out, they are the worst. They do take
//! it that no value outgrows a limit on size.

mod actions;
mod candidates;
mod inclusion;
mod presence;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

pub(crate) use self::actions::{Cause, Failure};
pub(crate) use self::candidates::{Candidate, overlap, passing};
pub(crate) use self::presence::{Presence, mirrored, payload_keys};
use super::Analysis;
use super::logic::conjuncts;
use crate::parse::syntax::{DocumentId, ROOT, Site, TransitionId, Write, Written};
use crate::resolve::Chart;
use crate::resolve::code::Code;
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Kind, Term, VariableId};

/// A value is sure to be one of these.
pub(crate) type Candidates<'a> = Vec<Candidate<'a>>;

/// How many variables are followed through one another's assignments.
const MAX_COPIES: usize = 8;
/// Past this many candidates, a value counts as unknown.
const MAX_CANDIDATES: usize = 64;

pub(crate) struct Certain<'a> {
    analysis: &'a Analysis<'a>,
    id: DocumentId,
    chart: &'a Chart,
    writes: HashMap<VariableId, Vec<&'a Write>>,
    /// The names that a script assigns, or that a parent gives a param.
    set_elsewhere: HashSet<&'a str>,
    variables: RefCell<HashMap<VariableId, Candidates<'a>>>,
    /// The variables whose candidates are being worked out.
    open: RefCell<Vec<VariableId>>,
}

/// What is known where some code runs.
#[derive(Clone, Default)]
pub(crate) struct Setting<'a> {
    /// `_event.data`, if there is sure to be an event.
    payload: Option<Candidates<'a>>,
    /// Tests of the payload that have been passed.
    passed: Vec<Presence<'a>>,
}

impl<'a> Setting<'a> {
    /// This setting, inside code that runs only if `condition` holds.
    pub(crate) fn given(&self, condition: &'a Term) -> Self {
        let mut inner = self.clone();
        inner.passed.extend(conjuncts(condition).into_iter().filter_map(Presence::of));
        inner
    }

    /// This setting, inside code that runs only if `condition` is false.
    pub(crate) fn given_not(&self, condition: &'a Term) -> Self {
        let mut inner = self.clone();
        inner.passed.extend(Presence::of_failed(condition));
        inner
    }

    /// The values that the payload can have at the end of `path`, where it has the objects on the way.
    pub(crate) fn payload_at(&self, path: &[&str]) -> Candidates<'a> {
        let mut values = self.payload.clone().unwrap_or_else(|| vec![Candidate::Unknown]);
        for key in path {
            let present = values.iter().filter(|value| !value.is_nullish());
            let member =
                |value: &Candidate<'a>| value.member(Some(key)).unwrap_or(vec![Candidate::Unknown]);
            values = present.flat_map(member).collect();
        }
        let tests = self.passed.iter().filter(|test| test.path == path);
        tests.fold(values, |values, test| {
            values.into_iter().filter_map(|own| test.narrow(own)).collect()
        })
    }
}

impl<'a> Certain<'a> {
    pub(crate) fn of(analysis: &'a Analysis<'a>, id: DocumentId) -> Self {
        let chart = &analysis.charts[id];
        let mut writes: HashMap<_, Vec<_>> = HashMap::new();
        for write in &chart.document.writes {
            if let Some(variable) = chart.code[write.location].term.root_variable() {
                writes.entry(variable).or_default().push(write);
            }
        }
        let set_elsewhere = analysis.calls.set_elsewhere(id, chart);
        let (variables, open) = Default::default();
        Self { analysis, id, chart, writes, set_elsewhere, variables, open }
    }

    /// One for each chart.
    pub(crate) fn of_each(analysis: &'a Analysis<'a>) -> Vec<Self> {
        (0..analysis.charts.len()).map(|id| Self::of(analysis, id)).collect()
    }

    /// The setting while `transition` is being chosen.
    pub(crate) fn choosing(&self, transition: TransitionId) -> Setting<'a> {
        let is_eventless = self.chart.document.transitions[transition].events.is_empty();
        Setting { payload: (!is_eventless).then(|| self.payload(transition)), passed: Vec::new() }
    }

    /// The setting of all that runs because `transition` is taken.
    pub(crate) fn taking(&self, transition: TransitionId) -> Setting<'a> {
        let setting = self.choosing(transition);
        self.chart.guard(transition).map_or_else(|| setting.clone(), |guard| setting.given(guard))
    }

    fn payload(&self, transition: TransitionId) -> Candidates<'a> {
        let Some(ids) = self.chart.enforced_schemas(transition) else {
            return vec![Candidate::Unknown];
        };
        let schemas = self.analysis.schemas;
        ids.into_iter().flat_map(|id| Candidate::of(&schemas[id].json, &schemas[id].json)).collect()
    }

    /// Whether a variable keeps one value from the chart's start to its end.
    pub(crate) fn is_constant(&self, variable: VariableId) -> bool {
        let (document, name) = (&self.chart.document, &self.chart.variables[variable].name);
        let is_start = |write: &&Write| {
            document.expressions[write.location].site == Site::Entry(ROOT)
                && (!document.late_binding || self.is_bound_at_start(variable))
        };
        let is_assigned = |code: &Code| {
            code.effects.written.contains(name) || code.effects.deferred.contains(name)
        };
        // A script can change an object through any other name for it.
        let may_be_shared = self.analysis.facts[self.id].script.is_some()
            && !self.variable(variable).iter().all(Candidate::is_primitive);
        self.writes.get(&variable).into_iter().flatten().all(is_start)
            && !may_be_shared
            && !self.chart.code.iter().any(is_assigned)
    }

    /// Whether a script assigns it, or a parent gives it a param.
    pub(crate) fn is_set_elsewhere(&self, variable: VariableId) -> bool {
        self.set_elsewhere.contains(&*self.chart.variables[variable].name)
    }

    pub(crate) fn is_bound_at_start(&self, variable: VariableId) -> bool {
        let document = &self.chart.document;
        document.data.get(variable).is_some_and(|data| !document.late_binding || data.state == ROOT)
    }

    pub(crate) fn variable(&self, variable: VariableId) -> Candidates<'a> {
        if let Some(known) = self.variables.borrow().get(&variable) {
            return known.clone();
        }
        let depth = self.open.borrow().len();
        match self.open.borrow().iter().position(|open| *open == variable) {
            // A variable that is worked out from itself is taken to keep its first type, which is checked below.
            Some(position) if position + 1 == depth => return vec![self.first_type(variable)],
            None if depth < MAX_COPIES => {}
            _ => return vec![Candidate::Unknown],
        }
        self.open.borrow_mut().push(variable);
        let mut candidates = self.stored_in(variable);
        self.open.borrow_mut().pop();
        let changes_type = self.is_computed_from_itself(variable)
            && candidates.iter().any(|own| own.kind() != self.first_type(variable).kind());
        if changes_type || candidates.len() > MAX_CANDIDATES {
            candidates = vec![Candidate::Unknown];
        }
        self.variables.borrow_mut().insert(variable, candidates.clone());
        candidates
    }

    /// Any value of the type that a variable starts with.
    fn first_type(&self, variable: VariableId) -> Candidate<'a> {
        let initial = self.chart.document.data.get(variable).and_then(|data| data.initial);
        let initial = initial.and_then(|initial| folded(&self.chart.code[initial].term));
        let kind = initial.and_then(|initial| Candidate::Constant(initial).kind());
        kind.filter(|kind| matches!(*kind, "array" | "integer" | "object" | "string"))
            .map_or(Candidate::Unknown, Candidate::typed)
    }

    fn is_computed_from_itself(&self, variable: VariableId) -> bool {
        let reads_it = |write: &&Write| match write.value {
            Written::Expr(value) => {
                self.chart.code[value].term.variables().any(|read| read == variable)
            }
            _ => false,
        };
        self.chart.variables[variable].schema.is_none()
            && self.writes.get(&variable).into_iter().flatten().any(reads_it)
    }

    fn stored_in(&self, variable: VariableId) -> Candidates<'a> {
        let (chart, schemas) = (self.chart, self.analysis.schemas);
        let initial = chart.document.data.get(variable).and_then(|data| data.initial);
        let initial = initial.and_then(|initial| folded(&chart.code[initial].term));
        let initial = initial.filter(|_| self.is_bound_at_start(variable));
        let mut candidates = match chart.variables[variable].schema {
            Some(schema) => Candidate::of(&schemas[schema].json, &schemas[schema].json),
            None if self.is_set_elsewhere(variable) => {
                vec![Candidate::Unknown]
            }
            None => {
                let writes = self.writes.get(&variable).into_iter().flatten();
                let written: Vec<_> = writes.flat_map(|write| self.written(write)).collect();
                let may_be_shared = self.analysis.facts[self.id].script.is_some()
                    && !written.iter().all(Candidate::is_primitive);
                if may_be_shared { vec![Candidate::Unknown] } else { written }
            }
        };
        match (initial, chart.variables[variable].schema) {
            (Some(initial), Some(schema)) if !schemas.accepts(schema, &initial) => {
                candidates.extend([Candidate::Undefined, Candidate::Constant(initial)]);
            }
            (Some(_), _) => {}
            // No expression sees a tool's local before it has its value.
            (None, _) if chart.variables[variable].local.is_some() => {}
            (None, _) => candidates.push(Candidate::Undefined),
        }
        candidates
    }

    /// What a variable that has no schema can hold after `write`.
    pub(crate) fn written(&self, write: &Write) -> Candidates<'a> {
        let chart = self.chart;
        let value = match write.value {
            _ if !matches!(chart.code[write.location].term.kind, Kind::Variable(_)) => None,
            Written::Expr(value) => {
                let setting = match chart.document.expressions[value].site {
                    Site::Transition(transition) => self.choosing(transition),
                    _ => Setting::default(),
                };
                self.value(&chart.code[value].term, &setting)
            }
            Written::Generated(_) | Written::Id => Some(vec![Candidate::typed("string")]),
            Written::Index => Some(vec![Candidate::typed("integer")]),
            Written::Item(_) | Written::Returned => None,
        };
        value.unwrap_or_else(|| vec![Candidate::Unknown])
    }

    /// The values that `term` can give, unless it may fail.
    pub(crate) fn value(&self, term: &'a Term, setting: &Setting<'a>) -> Option<Candidates<'a>> {
        if let Some(constant) = folded(term) {
            return Some(vec![Candidate::Constant(constant)]);
        }
        let mut candidates = self.operation(term, setting)?;
        for test in setting.passed.iter().filter(|test| test.is_of(term)) {
            candidates = candidates.into_iter().filter_map(|own| test.narrow(own)).collect();
        }
        Some(if candidates.len() > MAX_CANDIDATES { vec![Candidate::Unknown] } else { candidates })
    }

    fn operation(&self, term: &'a Term, setting: &Setting<'a>) -> Option<Candidates<'a>> {
        let value = |term| self.value(term, setting);
        let operands = || term.children().into_iter().map(value).collect::<Option<Vec<_>>>();
        // Only a script can give an object a conversion that throws, or replace a built-in function.
        let is_native = self.analysis.facts[self.id].script.is_none();
        let converted = || {
            let operands = operands()?;
            (is_native || operands.iter().flatten().all(Candidate::is_primitive))
                .then_some(operands)
        };
        let typed = |kind| Some(vec![Candidate::typed(kind)]);
        match &term.kind {
            Kind::Undefined => Some(vec![Candidate::Undefined]),
            Kind::Number(_) => Some(vec![Candidate::Double]),
            Kind::Variable(variable) => Some(self.variable(*variable)),
            Kind::Payload => setting.payload.clone(),
            Kind::EventName => setting.payload.as_ref().and(typed("string")),
            Kind::SessionId | Kind::ChartName => typed("string"),
            Kind::Now => typed("integer"),
            Kind::In(_) | Kind::Untainted => typed("boolean"),
            Kind::Chain(inner) => value(inner),
            Kind::Member { object, key, optional } => {
                let (key, mut members) = (value(key).and(Some(key.constant()))?, Vec::new());
                for object in value(object)? {
                    members.extend(
                        match object.member(key.as_ref().and_then(|key| key.as_str())) {
                            Some(member) => member,
                            None if *optional && object.is_nullish() => vec![Candidate::Undefined],
                            None if *optional && is_native => vec![Candidate::Unknown],
                            None => return None,
                        },
                    );
                }
                Some(members)
            }
            Kind::Template(_) => converted().and(typed("string")),
            Kind::Array(items) => {
                let is_array = |own: &Candidate<'_>| own.kind() == Some("array");
                let spreads = |(values, (_, is_spread)): (&Candidates<'a>, &(Term, bool))| {
                    !is_spread || values.iter().all(is_array)
                };
                operands().filter(|all| all.iter().zip(items).all(spreads)).and(typed("array"))
            }
            Kind::Object(_) => converted().and(typed("object")),
            Kind::Unary("typeof", _) => operands().and(typed("string")),
            Kind::Unary("!", _) | Kind::Binary("===" | "!==", ..) => {
                operands().and(typed("boolean"))
            }
            Kind::Binary("==" | "!=" | "<" | "<=" | ">" | ">=", ..) => {
                converted().and(typed("boolean"))
            }
            Kind::Binary("in", _, object) => {
                let is_object = |own: &Candidate<'_>| own.kind() == Some("object");
                converted()
                    .filter(|_| value(object).is_some_and(|all| all.iter().all(is_object)))?;
                typed("boolean")
            }
            Kind::Binary("&&", left, right) => {
                Some([value(left)?, self.value(right, &setting.given(left))?].concat())
            }
            Kind::Binary("||" | "??", left, right) => {
                let kept = value(left)?.into_iter().filter(|own| !own.is_nullish());
                Some(kept.chain(value(right)?).collect())
            }
            Kind::Conditional(test, then, otherwise) => {
                value(test)?;
                Some([self.value(then, &setting.given(test))?, value(otherwise)?].concat())
            }
            Kind::Binary("instanceof", ..) => None,
            Kind::Unary(operator, _) | Kind::Binary(operator, ..) => {
                Some(vec![arithmetic(operator, &converted()?)])
            }
            _ if let Some(inner) = term.made_public() => value(inner),
            Kind::Function(builtin, _) if builtin.name == "Same" => {
                operands().and(typed("boolean"))
            }
            Kind::Function(builtin, _) if builtin.name == "JSON.stringify" && is_native => {
                operands().and(Some(vec![Candidate::typed("string"), Candidate::Undefined]))
            }
            Kind::Function(builtin, _) if is_native => operands().and(of_type(builtin.returns)),
            Kind::Method { builtin, this, .. } => {
                let is_array = |own: &Candidate<'_>| own.kind() == Some("array");
                let wanted = match builtin.name {
                    "includes" if value(this).is_some_and(|all| all.iter().all(is_array)) => {
                        "array"
                    }
                    "trim" | "toLowerCase" | "toUpperCase" | "startsWith" | "endsWith"
                    | "includes" | "slice" | "substring" => "string",
                    "hasOwnProperty" => "object",
                    _ => return None,
                };
                converted().filter(|_| {
                    value(this).is_some_and(|all| all.iter().all(|own| own.kind() == Some(wanted)))
                })?;
                of_type(builtin.returns).or(typed("string"))
            }
            _ => None,
        }
    }
}

/// The value of a literal, or of a sum or a product of whole numbers, such as `50 * 100`.
fn folded(term: &Term) -> Option<Json> {
    let Kind::Binary(operator @ ("+" | "-" | "*"), left, right) = &term.kind else {
        return term.constant();
    };
    // Within 32 bits, JavaScript's arithmetic is exact.
    let whole = |term| i32::try_from(folded(term)?.as_i64()?).ok();
    let (right, left) = (whole(right)?, whole(left)?);
    let result = match *operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        _ => left.checked_mul(right),
    };
    result.map(Json::from)
}

fn of_type<'a>(returns: Type) -> Option<Candidates<'a>> {
    Some(vec![match returns {
        Type::Bool => Candidate::typed("boolean"),
        Type::Text => Candidate::typed("string"),
        Type::Number => Candidate::Double,
        Type::Dynamic => return None,
    }])
}

fn arithmetic<'a>(operator: &str, operands: &[Candidates<'a>]) -> Candidate<'a> {
    let are = |operand: &Candidates<'_>, kind| operand.iter().all(|own| own.kind() == Some(kind));
    let is_sum = operator == "+" && operands.len() == 2;
    if matches!(operator, "+" | "-" | "*") && operands.iter().all(|own| are(own, "integer")) {
        Candidate::typed("integer")
    } else if is_sum && operands.iter().any(|own| !own.is_empty() && are(own, "string")) {
        Candidate::typed("string")
    } else if operator != "void"
        && (!is_sum || operands.iter().flatten().all(Candidate::is_numeric))
    {
        Candidate::Double
    } else {
        Candidate::Unknown
    }
}
