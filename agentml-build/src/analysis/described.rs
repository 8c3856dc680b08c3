//! What schemas say of the value at a path such as `_event.data.details.to` or `order.cents`.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use super::Reach;
use super::logic::{conjuncts, is_same};
use crate::parse::event_names::is_error;
use crate::parse::syntax::{ActionKind, Block, Site, Written};
use crate::resolve::Chart;
use crate::resolve::code::term::{Base, Kind, Step, Term};
use crate::resolve::schema::walk::{self, each};
use crate::resolve::schema::{SchemaId, Schemas};

pub(super) static ERROR_SCHEMA: LazyLock<Json> = LazyLock::new(
    || json!({"type": "object", "required": ["message"], "properties": {"message": {"type": "string"}, "items": {"type": "array", "items": {"enum": ["done", "failed", "unknown", "not_started"]}}}}),
);

/// A value that fits at least one of some schemas.
#[derive(Clone)]
pub(crate) struct Described<'a> {
    /// Each schema, with the bundle that it is part of.
    pub(crate) schemas: Vec<(&'a Json, &'a Json)>,
    /// Whether the value may be absent.
    pub(crate) optional: bool,
}

impl<'a> Described<'a> {
    pub(crate) fn by(schemas: &'a Schemas, id: SchemaId) -> Self {
        Self { schemas: vec![(&schemas[id].json, &schemas[id].json)], optional: false }
    }

    /// The field `key`, if a schema declares it.
    pub(crate) fn field(&self, key: &str) -> Option<Self> {
        let mut field = Self { schemas: Vec::new(), optional: false };
        for &(schema, root) in &self.schemas {
            let applied = walk::describing(schema, root);
            let declared: Vec<_> = applied
                .iter()
                .filter_map(|part| Some((part.get("properties")?.get(key)?, root)))
                .collect();
            field.optional |= !declared.is_empty()
                && !applied.iter().any(|part| each(part.get("required")).contains(&key.into()));
            field.schemas.extend(declared);
        }
        (!field.schemas.is_empty()).then_some(field)
    }

    /// Its JSON types, with integers as numbers.
    pub(crate) fn types(&self) -> Option<BTreeSet<&'static str>> {
        self.gather(|flat| match walk::values(flat) {
            Some(values) => Some(values.iter().map(walk::type_of).collect()),
            None => flat
                .get("type")
                .map(|types| each(Some(types)).iter().filter_map(walk::type_named).collect()),
        })
        .map(BTreeSet::from_iter)
    }

    /// Its values, if it can have only certain ones.
    pub(crate) fn values(&self) -> Option<Vec<Json>> {
        self.gather(|flat| {
            walk::values(flat)
                .map(<[Json]>::to_vec)
                .or_else(|| (flat.get("type")? == "null").then(|| vec![Json::Null]))
        })
    }

    /// What `read` finds in each schema, or else in each of its `anyOf` or `oneOf` branches.
    /// It is `None` if one of them gives nothing.
    fn gather<T>(
        &self,
        read: impl Fn(&serde_json::Map<String, Json>) -> Option<Vec<T>>,
    ) -> Option<Vec<T>> {
        let mut pending: Vec<_> = self
            .schemas
            .iter()
            .rev()
            .map(|(schema, root)| (walk::flatten(schema, root), *root))
            .collect();
        let mut found = Vec::new();
        while let Some((flat, root)) = pending.pop() {
            match read(&flat) {
                Some(items) => found.extend(items),
                None => pending.extend(
                    each(Some(flat.get("anyOf").or(flat.get("oneOf"))?))
                        .iter()
                        .rev()
                        .map(|branch| (walk::flatten(branch, root), root)),
                ),
            }
        }
        Some(found)
    }
}

/// Finds the schemas for a chart's expressions.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(crate) chart: &'a Chart,
    pub(crate) reach: &'a HashMap<Site, Reach>,
    pub(crate) schemas: &'a Schemas,
}

impl<'a> Reader<'a> {
    pub(crate) fn describe(self, term: &Term, site: Site) -> Option<Described<'a>> {
        if let Kind::Chain(inner) = &term.kind {
            return self.describe(inner, site).map(|value| Described { optional: true, ..value });
        }
        let (base, steps) = term.path()?;
        steps.iter().try_fold(self.base(base, site)?, |object, step| object.field(step.key))
    }

    pub(crate) fn base(self, base: Base, site: Site) -> Option<Described<'a>> {
        match base {
            Base::Variable(variable) => {
                Some(Described::by(self.schemas, self.chart.variables[variable].schema?))
            }
            Base::Payload => self.payload(site),
        }
    }

    /// The schemas of `_event.data` at `site`, unless some event can arrive there without one.
    fn payload(self, site: Site) -> Option<Described<'a>> {
        let Self { chart, schemas, .. } = self;
        let (mut ids, mut errors) = (BTreeSet::new(), false);
        for &transition in &self.reach.get(&site)?.transitions {
            let own = chart.transition_schemas[transition];
            let is_broken =
                own.is_none() && chart.document.transitions[transition].schema.is_some();
            for event in chart.events.matched(transition).map(|event| &chart.events.all[event]) {
                errors |= is_error(&event.name);
                if (is_broken || (own.is_none() && event.schemas.is_empty()))
                    && !is_error(&event.name)
                {
                    return None;
                }
                ids.extend(event.schemas.iter().map(|(schema, _)| *schema).chain(own));
            }
        }
        let roots =
            ids.into_iter().map(|id| &schemas[id].json).chain(errors.then(|| &*ERROR_SCHEMA));
        Some(Described { schemas: roots.map(|root| (root, root)).collect(), optional: false })
            .filter(|payload| !payload.schemas.is_empty())
    }

    /// Whether `value` is only read at `site` after it has passed a `<`, `<=`, `>` or `>=`, as a missing value never does.
    pub(crate) fn is_compared(self, value: &Term, site: Site) -> bool {
        let (chart, document) = (self.chart, &self.chart.document);
        let compares = |condition: &Term| {
            conjuncts(condition).into_iter().any(|claim| {
                matches!(&claim.kind, Kind::Binary("<" | "<=" | ">" | ">=", left, right)
                    if is_same(left, value) || is_same(right, value))
            })
        };
        let is_guarded = |id| chart.guard(id).is_some_and(compares);
        let is_in_branch = |block: &Block| is_assigned_under(chart, block, value, &compares, false);
        let is_always_guarded = || {
            self.reach.get(&site).is_some_and(|reach| {
                !reach.transitions.is_empty() && reach.transitions.iter().all(|&id| is_guarded(id))
            })
        };
        match site {
            Site::Transition(id) => {
                is_guarded(id) || is_in_branch(&document.transitions[id].actions)
            }
            Site::Entry(state) => {
                is_always_guarded() || document.states[state].on_entry.iter().any(is_in_branch)
            }
            _ => is_always_guarded(),
        }
    }

    /// Whether code that can run before `site` seems to test that there is a value at a path.
    pub(crate) fn is_tested(self, base: Base, path: &[Step<'_>], site: Site) -> bool {
        let document = &self.chart.document;
        let comes_before = |other: Site| match (base, other) {
            (Base::Variable(_), _) => true,
            (_, Site::Transition(id))
                if self.reach.get(&site).is_some_and(|reach| reach.transitions.contains(&id)) =>
            {
                true
            }
            // An earlier transition of the same state may take the case that it is absent.
            (_, Site::Transition(id)) if let Site::Transition(own) = site => {
                id < own && document.transitions[id].source == document.transitions[own].source
            }
            _ => other == site,
        };
        let is_stored = |id| {
            document.writes.iter().any(|write| {
                write.location == id || matches!(write.value, Written::Expr(value) if value == id)
            })
        };
        let mut nearby = document
            .expressions
            .iter()
            .enumerate()
            .filter(|(_, expression)| comes_before(expression.site));
        nearby.any(|(id, _)| {
            self.chart.code[id].term.reads().into_iter().any(|(read, user)| {
                let Some((_, steps)) = read.path().filter(|(other, _)| *other == base) else {
                    return false;
                };
                let is_test = match user.map(|user| &user.kind) {
                    None => !is_stored(id),
                    Some(Kind::Unary(..) | Kind::Conditional(..) | Kind::Chain(_)) => true,
                    Some(Kind::Binary(operator, ..)) => {
                        matches!(*operator, "&&" | "||" | "??" | "==" | "!=" | "===" | "!==")
                    }
                    Some(_) => false,
                };
                let shared =
                    steps.iter().zip(path).take_while(|(one, other)| one.key == other.key).count();
                is_test
                    && shared == path.len()
                    && steps.get(shared).is_none_or(|next| next.optional)
            })
        })
    }
}

/// Whether an `<assign>` in `block` holds this very term, inside a branch whose condition `is_wanted` picks.
fn is_assigned_under(
    chart: &Chart,
    block: &Block,
    term: &Term,
    is_wanted: &impl Fn(&Term) -> bool,
    is_inside: bool,
) -> bool {
    block.iter().any(|action| match &action.kind {
        ActionKind::Assign { value, .. } => {
            is_inside && chart.code[*value].term.descendants().any(|own| std::ptr::eq(own, term))
        }
        ActionKind::If(branches) => branches.iter().any(|(cond, branch)| {
            let is_inside = is_inside || cond.is_some_and(|cond| is_wanted(&chart.code[cond].term));
            is_assigned_under(chart, branch, term, is_wanted, is_inside)
        }),
        ActionKind::Foreach { body, .. } => {
            is_assigned_under(chart, body, term, is_wanted, is_inside)
        }
        _ => false,
    })
}
