//! Holding one call to the policies that name it, and counting it against their limits.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Worker;
use crate::chart::call_policy::{CallPolicy, Clause, Formula, Operands, Outlook};
use crate::checkpoint::format::Name;
use crate::value::js::Value;

/// What speaks for a call.
#[derive(Default)]
pub(super) struct Backing {
    /// For each approval that it has been given, the roles that could give it.
    pub(super) approvals: Vec<Vec<String>>,
    pub(super) repeat: Repeat,
}

/// Whether a call has been counted under its key already.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Repeat {
    #[default]
    First,
    /// A model has made it again, and it has been through its tool's approvals again.
    ByModel,
    /// It is another attempt, whose approvals were checked on the first.
    Attempt,
}

/// What a call adds to each tally, once it is sure to be made.
#[must_use]
pub(super) struct Charges(BTreeMap<Name, f64>);

/// The tally of a function's calls, or of one of its sums.
fn tally_name(function: &str, sum: Option<&str>) -> Name {
    sum.map_or_else(|| function.to_owned(), |sum| format!("{function}: {sum}")).into()
}

/// The names by which policies know a call, each with its `_args`. An MCP server's tool has its own name too.
fn identities<'a>(function: &'a str, args: &'a Json, is_element: bool) -> Vec<(&'a str, Value)> {
    if !is_element {
        return vec![(function, args.into())];
    }
    let (mut attributes, mut tool) = (args["attributes"].clone(), None);
    match (function, &args["attributes"]["params"]) {
        ("http:send", Json::Array(pairs)) => {
            let entry = |pair: &Json| Some((pair[0].as_str()?.to_owned(), pair[1].clone()));
            attributes["params"] = pairs.iter().filter_map(entry).collect();
        }
        ("mcp:call", params) => {
            let parsed = params.as_str().and_then(|text| serde_json::from_str(text).ok());
            let params = parsed.as_ref().unwrap_or(params).into();
            tool = args["attributes"]["name"].as_str().map(|name| (name, params));
        }
        _ => {}
    }
    [(function, (&attributes).into())].into_iter().chain(tool).collect()
}

impl Worker<'_> {
    /// Says why the call would break a policy, or else what it will cost.
    pub(super) fn judge_call(
        &mut self,
        function: &str,
        args: &Json,
        is_element: bool,
        backing: &Backing,
    ) -> Result<Charges, String> {
        let (policies, mut charges) = (self.work.tables.call_policies, Charges(BTreeMap::new()));
        if policies.is_empty() {
            return Ok(charges);
        }
        for (name, args) in identities(function, args, is_element) {
            for policy in policies.iter().filter(|policy| policy.calls.contains(&name)) {
                charges.0.extend(self.judge_clause(policy, name, &args, backing)?);
            }
        }
        Ok(charges)
    }

    /// Says which limit a new call would break. Nothing is counted.
    pub(super) fn check_limits(&mut self, function: &str, args: &Json) -> Result<(), String> {
        let policies = self.work.tables.call_policies.iter();
        policies
            .filter(|own| matches!(own.clause, Clause::Times(_) | Clause::Sum { .. }))
            .filter(|limit| limit.calls.contains(&function))
            .try_for_each(|limit| {
                self.judge_clause(limit, function, &args.into(), &Backing::default()).map(drop)
            })
    }

    pub(super) fn charge(&mut self, charges: Charges) {
        for (name, amount) in charges.0 {
            *self.world.ledger().precedents.tallies.entry(name).or_default() += amount;
        }
    }

    fn judge_clause(
        &mut self,
        policy: &CallPolicy,
        name: &str,
        args: &Value,
        backing: &Backing,
    ) -> Result<Option<(Name, f64)>, String> {
        let repeat = backing.repeat;
        let holds = |formula| self.evaluate(formula, args, repeat).is_some_and(|it| it.truthy());
        let (sum, amount, max) = match &policy.clause {
            Clause::Order { since, until } => return self.check_order(since, until).map(|()| None),
            Clause::Holds(condition) if holds(condition) => return Ok(None),
            Clause::Holds(condition) => return Err(format!("it needs: {}", condition.text)),
            Clause::Approved { by, unless } => {
                let is_theirs = |roles: &Vec<String>| roles.iter().all(|own| by.contains(&&**own));
                let is_allowed = repeat == Repeat::Attempt
                    || backing.approvals.iter().any(is_theirs)
                    || unless.as_ref().is_some_and(holds);
                let lack = || format!("it needs the approval of {}", by.join(" or "));
                return is_allowed.then_some(None).ok_or_else(lack);
            }
            Clause::Times(_) | Clause::Sum { .. } if repeat != Repeat::First => return Ok(None),
            Clause::Times(times) => (None, 1.0, f64::from(*times)),
            Clause::Sum { of, name, max } => match self.evaluate(of, args, repeat) {
                Some(Value::Number(amount)) if amount >= 0.0 => (Some((of, *name)), amount, *max),
                _ => return Err(format!("`{}` must be a number, and not negative", of.text)),
            },
        };
        let (tallies, sum_name) = (&self.world.ledger().precedents.tallies, sum.map(|own| own.1));
        let spent = policy.calls.iter().filter_map(|call| tallies.get(&tally_name(call, sum_name)));
        // The total may be made of private values, so it is not told.
        match sum {
            _ if spent.sum::<f64>() + amount <= max => {
                Ok(Some((tally_name(name, sum_name), amount)))
            }
            Some((of, _)) => {
                Err(format!("`{}` would add up to more than {max} in this conversation", of.text))
            }
            None => Err(format!("this conversation has reached its limit of {max} for such calls")),
        }
    }

    fn check_order(&mut self, since: &[&str], until: &[&str]) -> Result<(), String> {
        let precedents = &self.world.ledger().precedents;
        let opened = since.iter().filter_map(|&name| precedents.taken.get(name)).max();
        let opened = opened.copied().unwrap_or(0);
        let is_later = |name: &&&str| precedents.arrived.get(**name).is_some_and(|at| *at > opened);
        match until.iter().find(is_later) {
            _ if opened == 0 && !since.is_empty() => {
                Err(format!("`{}` must come first", since.join("` or `")))
            }
            Some(name) => Err(format!("`{name}` has arrived")),
            None => Ok(()),
        }
    }

    /// A formula that fails, or whose chart is not this one or above it, has no value.
    fn evaluate(&self, formula: &Formula, args: &Value, repeat: Repeat) -> Option<Value> {
        let own;
        let outlook = match formula.chart {
            None => &Outlook::default(),
            Some(chart) if chart == self.work.tables.number => {
                own = self.outlook(std::iter::once(formula));
                &own
            }
            Some(chart) => {
                self.work.parent.as_ref()?.outlooks.iter().rfind(|own| own.chart == chart)?
            }
        };
        // What a chat has seen since the first attempt cannot have changed the arguments.
        let is_untainted = self.scope.system().is_untainted || repeat == Repeat::Attempt;
        (formula.evaluate)(&Operands { args, outlook, is_untainted }).ok()
    }
}
