//! The parts of variables that a check can be about.

use crate::analysis::call_routes::Route;
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term, VariableId};

/// A variable, or a part of one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Path {
    pub(crate) variable: VariableId,
    pub(super) keys: Vec<String>,
    /// If it is about each item of that part, the keys from there.
    pub(super) item: Option<Vec<String>>,
}

/// What a run of fixed keys starts from, and those keys.
fn split(term: &Term) -> (&Term, Vec<String>) {
    match (&term.kind, term.as_member()) {
        (Kind::Chain(inner), _) => split(inner),
        (_, Some((object, key))) => {
            let (base, mut keys) = split(object);
            keys.push(key.to_owned());
            (base, keys)
        }
        _ => (term, Vec::new()),
    }
}

fn dotted(keys: &[String]) -> String {
    keys.iter().flat_map(|key| [".", key]).collect()
}

impl Path {
    pub(crate) fn of(term: &Term) -> Option<Self> {
        let (base, keys) = split(term);
        let Kind::Variable(variable) = base.kind else { return None };
        Some(Self { variable, keys, item: None })
    }

    /// Those that an argument of `route` reads. The item of an `rs:each` is read from its list.
    pub(crate) fn all_in(value: &Term, route: &Route<'_>, chart: &Chart) -> Vec<Self> {
        let read_in = |term: &Term| -> Vec<_> {
            term.reads().into_iter().filter_map(|(read, _)| Self::of(read)).collect()
        };
        let Some(each) = route.call.each() else { return read_in(value) };
        let (item, list) =
            (chart.code[each.item].term.root_variable(), &chart.code[each.items].term);
        let in_list = |path: Self| match Self::of(list) {
            _ if Some(path.variable) != item => vec![path],
            Some(whole) => vec![Self { item: Some(path.keys), ..whole }],
            None => read_in(list),
        };
        read_in(value).into_iter().flat_map(in_list).collect()
    }

    /// The same part of `whole`, or all that holds its items.
    pub(crate) fn within(&self, whole: Term) -> Term {
        self.keys.iter().fold(whole, |term, key| term.member(key))
    }

    /// What follows its variable's name.
    pub(crate) fn suffix(&self) -> String {
        dotted(&self.keys)
            + &self.item.as_ref().map(|keys| format!("[]{}", dotted(keys))).unwrap_or_default()
    }

    pub(crate) fn text(&self, chart: &Chart) -> String {
        chart.variables[self.variable].name.clone() + &dotted(&self.keys)
    }

    /// A condition that would clear it, for an error's help. `name` stands for its variable.
    pub(crate) fn test(&self, name: &str, is_list: bool) -> String {
        let whole = name.to_owned() + &dotted(&self.keys);
        match self.item.as_deref().or(is_list.then_some(&[])) {
            Some(keys) => format!("{whole}.every(item => ['…'].includes(item{}))", dotted(keys)),
            None => format!("['…'].includes({whole})"),
        }
    }
}

/// The value that a check has to pin down.
#[derive(Clone, Copy)]
pub(super) enum Subject<'s> {
    Path(&'s Path),
    /// A part of the item in the arrow function at this level.
    Item(usize, &'s [String]),
    /// A part of the event's payload, and as in a [`Path`], of each of its items.
    Field(&'s [String], Option<&'s [String]>),
}

impl Subject<'_> {
    /// Whether `term` is this value, or holds it.
    pub(super) fn is(self, term: &Term) -> bool {
        let (base, keys) = split(term);
        match (self, &base.kind) {
            (Self::Path(path), Kind::Variable(own)) => {
                *own == path.variable && path.keys.starts_with(&keys)
            }
            (Self::Item(own, wanted), &Kind::Parameter { level, position: 0 }) => {
                own == level && wanted.starts_with(&keys)
            }
            (Self::Field(wanted, _), Kind::Payload) => wanted.starts_with(&keys),
            _ => false,
        }
    }

    /// What must be pinned down of each item of `list`, in an arrow function at this level, for this value to be.
    pub(super) fn item_of(self, list: &Term, level: usize) -> Option<Self> {
        let keys = match self {
            Self::Path(path) if split(list).1 == path.keys => path.item.as_deref(),
            Self::Field(keys, item) if split(list).1 == keys => item,
            _ => None,
        };
        self.is(list).then_some(Self::Item(level, keys.unwrap_or_default()))
    }
}
