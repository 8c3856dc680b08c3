//! Whether some guards can all be false at once.
//!
//! Each thing that they test is given a few telling values: those that its schema lists, or those on
//! either side of each constant that it is compared with. Then every combination is tried.

use std::cmp::Ordering;

use super::Traffic;
use super::sample::Sample;
use crate::analysis::Described;
use crate::analysis::certain::mirrored;
use crate::analysis::logic::Condition;
use crate::parse::syntax::{Site, TransitionId, Written};
use crate::resolve::code::term::{Base, Kind, Step, Term};
use crate::resolve::schema::walk;

/// These bound the work for one set of guards. Beyond them the answer is [`Coverage::Unknown`].
const MAX_SUBJECTS: usize = 12;
const MAX_COMBINATIONS: usize = 4096;
pub(super) const MAX_WRITES: usize = 64;

pub(crate) enum Coverage {
    /// One of the guards always holds.
    Complete,
    Partial(Gap),
    Unknown,
}

pub(crate) struct Gap {
    /// A case in which no guard holds, such as "`found` is false", if it can be put in words.
    pub(crate) example: Option<String>,
    /// Whether a transition that changes nothing takes what the guards refuse.
    pub(crate) is_absorbed: bool,
}

enum Test {
    Constant(bool),
    Not(Box<Test>),
    And(Box<Test>, Box<Test>),
    Or(Box<Test>, Box<Test>),
    /// The subject at this position is truthy.
    Holds(usize),
    Compare(usize, &'static str, Sample),
}

/// What a guard tests: a value, or the order of two, which is -1, 0 or 1.
struct Subject<'a> {
    term: &'a Term,
    other: Option<&'a Term>,
    site: Site,
    constants: Vec<Sample>,
    /// How many comparisons it is in.
    comparisons: usize,
    /// The numbers that it is tested to be equal to.
    equated: Vec<f64>,
}

impl Traffic<'_> {
    /// Whether the guards of `transitions` leave a case out.
    pub(crate) fn coverage(&self, transitions: &[TransitionId]) -> Coverage {
        self.coverage_of(transitions.iter().map(|&id| (self.graph.chart.guard(id), id)))
    }

    /// The same for any conditions, each with the transition that it stands in.
    pub(super) fn coverage_of<'t>(
        &self,
        conditions: impl Iterator<Item = (Option<&'t Term>, TransitionId)>,
    ) -> Coverage {
        let (mut subjects, mut tests) = (Vec::new(), Vec::new());
        for (condition, id) in conditions {
            let Some(condition) = condition else { return Coverage::Complete };
            tests.push(test(condition, Site::Transition(id), &mut subjects));
            if subjects.len() > MAX_SUBJECTS {
                return Coverage::Unknown;
            }
        }
        let is_alone = tests.len() == 1;
        let samples: Vec<_> = (subjects.iter())
            .map(|subject| self.without_overshoot(subject, self.samples(subject, is_alone)))
            .collect();
        let count = samples.iter().try_fold(1_usize, |count, own| count.checked_mul(own.len()));
        let Some(count) = count.filter(|count| (1..=MAX_COMBINATIONS).contains(count)) else {
            return Coverage::Unknown;
        };
        let mut coverage = Coverage::Complete;
        for mut rest in 0..count {
            let mut case = Vec::new();
            for own in &samples {
                case.push(&own[rest % own.len()]);
                rest /= own.len();
            }
            match tests.iter().map(|test| test.result(&case)).fold(Some(false), or) {
                Some(true) => {}
                None => coverage = Coverage::Unknown,
                // A lone guard is there to be false at times, whether or not this case can happen.
                Some(false) if !are_independent(&subjects) && !is_alone => {
                    return Coverage::Unknown;
                }
                Some(false) => {
                    let example =
                        self.example(&subjects, &case).filter(|_| are_independent(&subjects));
                    return Coverage::Partial(Gap { example, is_absorbed: false });
                }
            }
        }
        coverage
    }

    fn samples(&self, subject: &Subject<'_>, is_alone: bool) -> Vec<Sample> {
        if subject.other.is_some() {
            return [1.0, 0.0, -1.0].map(Sample::Number).into();
        }
        if let Some(stored) = self.stored_values(subject.term) {
            return stored;
        }
        let described = self.reader.describe(subject.term, subject.site);
        let missing = described.as_ref().filter(|value| value.optional).map(|_| Sample::Missing);
        if let Some(values) = described.as_ref().and_then(Described::values) {
            return values.iter().map(Sample::from).chain(missing).collect();
        }
        let types = described.as_ref().and_then(Described::types);
        let types = types.unwrap_or_else(|| match subject.constants.is_empty() {
            _ if is_length(subject.term) => ["number"].into(),
            true => ["boolean"].into(),
            false => subject.constants.iter().flat_map(Sample::likely_types).copied().collect(),
        });
        let of_type = |name| match name {
            "null" => vec![Sample::Null],
            "missing" => vec![Sample::Missing],
            "boolean" => vec![Sample::Bool(false), Sample::Bool(true)],
            "number" => numbers(subject, described.as_ref(), is_alone),
            "string" => {
                let named =
                    subject.constants.iter().filter(|constant| matches!(constant, Sample::Text(_)));
                let empty = subject.constants.is_empty().then(|| Sample::Text(String::new()));
                named.cloned().chain([Sample::Other]).chain(empty).collect()
            }
            _ => vec![Sample::Other],
        };
        types.into_iter().flat_map(of_type).chain(missing).collect()
    }

    /// A counter cannot step over a limit that it is tested to equal, as in `i < n` beside `i === n`.
    fn without_overshoot(&self, subject: &Subject<'_>, mut samples: Vec<Sample>) -> Vec<Sample> {
        if subject.comparisons < 2 || subject.equated.is_empty() {
            return samples;
        }
        let (own, other) = (self.steps(subject.term), subject.other.map(|other| self.steps(other)));
        let rises = own.up || other.is_some_and(|other| other.down);
        let falls = own.down || other.is_some_and(|other| other.up);
        let limits = || subject.constants.iter().filter_map(Sample::number);
        let stop = |limit: Option<f64>| limit.filter(|limit| subject.equated.contains(limit));
        let highest = stop(limits().reduce(f64::max)).filter(|_| rises).unwrap_or(f64::INFINITY);
        // One that counts attempts has been raised by the time that it is tested for its first.
        let is_floor = |limit: &f64| falls || (rises && *limit == 1.0);
        let lowest = stop(limits().reduce(f64::min)).filter(is_floor).unwrap_or(f64::NEG_INFINITY);
        samples.retain(|sample| sample.number().is_none_or(|at| (lowest..=highest).contains(&at)));
        samples
    }

    /// The values of a variable that is only ever given constants, or fields that list their values.
    fn stored_values(&self, term: &Term) -> Option<Vec<Sample>> {
        let (chart, &Kind::Variable(variable)) = (self.graph.chart, &term.kind) else {
            return None;
        };
        let writes =
            self.content.values.get(&variable).filter(|writes| writes.len() <= MAX_WRITES)?;
        let initial =
            chart.document.data.get(variable).filter(|_| !self.content.has_script())?.initial;
        let mut values = Vec::new();
        // An empty first value only holds the place until there is a real one.
        if let Some(initial) = initial {
            values.extend(
                Some(chart.code[initial].term.constant()?)
                    .filter(|value| !value.is_null() && value != ""),
            );
        }
        for write in writes {
            let Written::Expr(value) = *write else { return None };
            let (term, site) = (&chart.code[value].term, chart.document.expressions[value].site);
            match term.constant() {
                Some(constant) => values.push(constant),
                None => values.extend(self.reader.describe(term, site)?.values()?),
            }
        }
        Some(values.iter().map(Sample::from).collect())
    }

    fn example(&self, subjects: &[Subject<'_>], case: &[&Sample]) -> Option<String> {
        let name = |term: &Term| {
            let (base, steps) = term.path()?;
            let base = match base {
                Base::Payload => "_event.data",
                Base::Variable(variable) => &self.graph.chart.variables[variable].name,
            };
            Some(steps.iter().fold(base.to_owned(), |path, step| format!("{path}.{}", step.key)))
        };
        let clause = |(subject, sample): (&Subject<'_>, &&Sample)| {
            let own = name(subject.term)?;
            let is_untyped = || self.reader.describe(subject.term, subject.site).is_none();
            if subject.other.is_none() && subject.constants.is_empty() && is_untyped() {
                return Some(format!(
                    "`{own}` is {}",
                    if sample.is_truthy() { "truthy" } else { "falsy" }
                ));
            }
            let Some(other) = subject.other else { return Some(format!("`{own}` is {sample}")) };
            let relation = match sample.order(&Sample::Number(0.0))? {
                Ordering::Less => "is less than",
                Ordering::Equal => "equals",
                Ordering::Greater if subject.constants.is_empty() => "differs from",
                Ordering::Greater => "is more than",
            };
            Some(format!("`{own}` {relation} `{}`", name(other)?))
        };
        let clauses: Option<Vec<_>> = subjects.iter().zip(case).map(clause).collect();
        Some(clauses.filter(|clauses| !clauses.is_empty())?.join(" and "))
    }
}

/// Reads a guard, and adds what it tests to `subjects`.
fn test<'a>(term: &'a Term, site: Site, subjects: &mut Vec<Subject<'a>>) -> Test {
    if let Some(constant) = Sample::of(term) {
        return Test::Constant(constant.is_truthy());
    }
    let mut inner = |term| Box::new(test(term, site, subjects));
    match &term.kind {
        Kind::Unary("!", operand) => Test::Not(inner(operand)),
        Kind::Binary("&&", left, right) => Test::And(inner(left), inner(right)),
        Kind::Binary("||", left, right) => Test::Or(inner(left), inner(right)),
        Kind::Binary(
            operator @ ("<" | "<=" | ">" | ">=" | "==" | "!=" | "===" | "!=="),
            left,
            right,
        ) => {
            let is_known = |subject: &Subject<'_>| {
                is_same(subject.term, right)
                    && subject.other.is_some_and(|other| is_same(other, left))
            };
            let is_mirrored =
                Sample::of(left).is_some() || subjects.iter().take(MAX_SUBJECTS).any(is_known);
            let (operator, left, right) = if is_mirrored {
                (mirrored(operator), right, left)
            } else {
                (*operator, left, right)
            };
            let constant = Sample::of(right);
            let position = subject(left, constant.is_none().then_some(right), site, subjects);
            let is_named = constant.is_some() || operator.starts_with(['<', '>']);
            let constant = constant.unwrap_or(Sample::Number(0.0));
            if is_named && !subjects[position].constants.contains(&constant) {
                subjects[position].constants.push(constant.clone());
            }
            subjects[position].comparisons += 1;
            subjects[position]
                .equated
                .extend(constant.number().filter(|_| operator.starts_with('=')));
            Test::Compare(position, operator, constant)
        }
        _ => Test::Holds(subject(term, None, site, subjects)),
    }
}

fn subject<'a>(
    term: &'a Term,
    other: Option<&'a Term>,
    site: Site,
    subjects: &mut Vec<Subject<'a>>,
) -> usize {
    let known = subjects.iter().take(MAX_SUBJECTS).position(|known| {
        is_same(known.term, term)
            && known.other.is_some() == other.is_some()
            && known.other.zip(other).is_none_or(|(known, other)| is_same(known, other))
    });
    known.unwrap_or_else(|| {
        subjects.push(Subject {
            term,
            other,
            site,
            constants: Vec::new(),
            comparisons: 0,
            equated: Vec::new(),
        });
        subjects.len() - 1
    })
}

fn is_same(one: &Term, other: &Term) -> bool {
    Condition::of(one).implies(&Condition::of(other))
        && Condition::of(other).implies(&Condition::of(one))
}

pub(super) fn is_length(term: &Term) -> bool {
    matches!(&term.kind, Kind::Member { key, .. } if matches!(&key.kind, Kind::Text(key) if key == "length"))
}

/// Whether each subject can have each of its samples, whatever the others have.
fn are_independent(subjects: &[Subject<'_>]) -> bool {
    let (mut paths, mut asks_state) = (Vec::new(), false);
    for subject in subjects {
        // What `n % 2` or `typeof x` can be is not known, so two cases may be all that there are.
        if subject.term.path().is_none() && subject.constants.len() > 1 {
            return false;
        }
        let terms = || std::iter::once(subject.term).chain(subject.other);
        let is_obscure = |term: &Term| !term.is_plain() && !matches!(term.kind, Kind::Payload);
        if terms()
            .flat_map(Term::descendants)
            .any(|term| matches!(term.kind, Kind::Opaque(_) | Kind::Arrow(_) | Kind::Fail(_)))
            || (terms().flat_map(Term::descendants).any(is_obscure)
                && std::mem::replace(&mut asks_state, true))
            || (matches!(subject.term.kind, Kind::EventName) && subjects.len() == 1)
        {
            return false;
        }
        let own: Vec<_> =
            terms().flat_map(Term::reads).filter_map(|(read, _)| read.path()).collect();
        let overlaps = |(base, steps): &(Base, Vec<Step<'_>>)| {
            own.iter().any(|(own_base, own_steps)| {
                base == own_base
                    && steps.iter().zip(own_steps).all(|(one, other)| one.key == other.key)
            })
        };
        if paths.iter().any(overlaps) {
            return false;
        }
        paths.extend(own);
    }
    true
}

/// Numbers at, between and beyond the constants, within the bounds of the schema.
fn numbers(
    subject: &Subject<'_>,
    described: Option<&Described<'_>>,
    is_alone: bool,
) -> Vec<Sample> {
    let schemas = described.into_iter().flat_map(|described| &described.schemas);
    let schemas: Vec<_> = schemas.map(|(schema, root)| walk::flatten(schema, root)).collect();
    let bound = |keyword| schemas.iter().find_map(|schema| schema.get(keyword)?.as_f64());
    let mut points: Vec<_> = subject.constants.iter().filter_map(Sample::number).collect();
    let has_fractions =
        schemas.iter().any(|schema| schema.get("type").is_some_and(|name| name == "number"))
            || (schemas.is_empty() && points.iter().any(|point| point.fract() != 0.0));
    // `n === 0` beside `n > 0` is taken to mean that `n` is a count.
    let is_signed = !is_length(subject.term)
        && (is_alone || points.iter().chain(&bound("minimum")).any(|point| *point < 0.0));
    points.extend([Some(0.0), bound("minimum"), bound("maximum")].into_iter().flatten());
    points.sort_by(f64::total_cmp);
    let between = points.windows(2).map(|pair| pair[0].midpoint(pair[1])).filter(|_| has_fractions);
    let near = points.iter().flat_map(|&point| {
        [if has_fractions { point } else { point.floor() }, point.floor() + 1.0, point.ceil() - 1.0]
    });
    let fits = |number: &f64| {
        (is_signed || *number >= 0.0)
            && bound("minimum").is_none_or(|bound| *number >= bound)
            && bound("maximum").is_none_or(|bound| *number <= bound)
            && bound("exclusiveMinimum").is_none_or(|bound| *number > bound)
            && bound("exclusiveMaximum").is_none_or(|bound| *number < bound)
    };
    let mut numbers: Vec<_> = near.chain(between).filter(fits).collect();
    numbers.sort_by(|one, other| (*one < 0.0).cmp(&(*other < 0.0)).then(one.total_cmp(other)));
    numbers.dedup();
    numbers.into_iter().map(Sample::Number).collect()
}

/// `||`, where `None` is a result that is not known.
fn or(one: Option<bool>, other: Option<bool>) -> Option<bool> {
    if one == Some(true) || other == Some(true) { Some(true) } else { one.and(other) }
}

impl Test {
    fn result(&self, case: &[&Sample]) -> Option<bool> {
        let fails = |test: &Self| test.result(case).map(|holds| !holds);
        match self {
            Self::Constant(holds) => Some(*holds),
            Self::Not(test) => fails(test),
            Self::And(left, right) => or(fails(left), fails(right)).map(|fails| !fails),
            Self::Or(left, right) => or(left.result(case), right.result(case)),
            Self::Holds(subject) => Some(case[*subject].is_truthy()),
            Self::Compare(subject, operator, constant) => {
                case[*subject].compare(operator, constant)
            }
        }
    }
}
