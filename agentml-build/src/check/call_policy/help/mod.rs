//! What a breach is called, and the smallest edit that mends it.

mod conditions;
mod order;
mod trust;

use super::trust::EVERYTHING;
use super::{Demand, MAX_LIFTS, Owned, Prover};
use crate::analysis::call_routes::{Route, object};
use crate::analysis::hazards::Run;
use crate::parse::syntax::{Clause, ExprId};
use crate::resolve::code::term::Kind;
use crate::source::{Text, one_line};

fn either(names: &[Text]) -> String {
    format!("`{}`", Text::join(names, "` or `"))
}

impl<'a> Prover<'a> {
    pub(super) fn message(
        &self,
        (id, policy): Owned<'_>,
        route: &Route<'a>,
        demand: Demand<'_>,
    ) -> String {
        let name = route.name.as_deref().unwrap_or(policy.calls[0].as_str());
        let text = |own: ExprId| {
            one_line(self.analysis.charts[id].document.expressions[own].text.as_str())
        };
        match (demand, &policy.clause) {
            (Demand::Since, Clause::Order { since, .. }) => {
                format!("`{name}` can be called before {}", either(since))
            }
            (_, Clause::Order { until, .. }) => {
                format!("`{name}` can be called after {}", either(until))
            }
            (_, Clause::Holds(own)) => {
                format!("`{name}` can be called although `{}` is false", text(*own))
            }
            (_, Clause::Approved { by, unless }) => {
                let although = unless.map(|own| format!(", although `{}` is false", text(own)));
                format!(
                    "`{name}` can be called without the approval of {}{}",
                    either(by),
                    although.unwrap_or_default()
                )
            }
            (Demand::Trusted(EVERYTHING), _) => {
                format!("untrusted text can choose an argument of `{name}`")
            }
            (Demand::Trusted(argument), _) => {
                format!("untrusted text can choose the `{argument}` of `{name}`")
            }
            _ => format!("untrusted text can choose to call `{name}`"),
        }
    }

    pub(super) fn help(
        &self,
        owned: Owned<'_>,
        route: &Route<'a>,
        demand: Demand<'_>,
        run: &Run,
    ) -> String {
        match (demand, &owned.1.clause) {
            (Demand::Until, Clause::Order { until, .. }) if run.chart != route.chart => {
                format!(
                    "have the parent leave the state that starts this child on {}, for one with no way back",
                    either(until)
                )
            }
            (Demand::Since, Clause::Order { since, .. }) => self.how_to_wait(since, route, run),
            (_, Clause::Order { since, until }) => self.how_to_stop(since, until, route, run),
            (_, Clause::Holds(own)) => self.how_to_show(owned, *own, route),
            (_, Clause::Approved { by, unless }) => self.how_to_approve(owned, by, *unless, route),
            _ => self.how_to_clear(route, demand),
        }
    }

    /// The place where these arguments of a call can be tested: the call, or else the start of its chart, if that
    /// only hands on what it has been given. The route's `args` are then what it is given.
    fn handed_on(&self, route: &Route<'a>, names: &[&str]) -> Route<'a> {
        let mut route = route.clone();
        for _ in 0..MAX_LIFTS {
            let (id, mut starts) = (route.chart, self.analysis.calls.starting(route.chart));
            let (Some(start), None, None) = (starts.next(), starts.next(), route.tool()) else {
                break;
            };
            let above = Route::starting(&self.analysis.charts[start.chart], start);
            let given = names.iter().map(|&name| {
                let Kind::Variable(variable) = route.args.member(name).kind else { return None };
                let own = &self.analysis.charts[id].variables[variable].name;
                let is_given = self.certain[id].is_constant(variable)
                    && start.given_names().any(|it| it == own);
                is_given.then(|| (name, above.args.member(own)))
            });
            let Some(given) = given.collect::<Option<Vec<_>>>().filter(|own| !own.is_empty())
            else {
                break;
            };
            route = Route { args: object(above.span, given.into_iter()), ..above };
        }
        route
    }

    /// What a help calls the tool of `route`, where the error points at `blamed`.
    fn the_tool(&self, route: &Route<'_>, blamed: &Route<'_>) -> String {
        let tool = route.tool().map(|own| &self.analysis.charts[route.chart].document.tools[own]);
        tool.filter(|_| route.span != blamed.span)
            .map_or("this tool".to_owned(), |own| format!("the tool `{}`", own.name))
    }
}
