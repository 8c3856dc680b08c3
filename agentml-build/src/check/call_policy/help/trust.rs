//! How to meet `trusted`.

use indexmap::IndexSet;

use super::super::trust::EVERYTHING;
use super::super::{Demand, Prover};
use crate::analysis::call_routes::{Route, Via};
use crate::analysis::certain::Setting;
use crate::analysis::injection::{Clearing, Path, hides_arguments, unseen_params};
use crate::analysis::values::Place;
use crate::parse::syntax::{ExprId, Site, Written};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term};
use crate::source::{Text, as_attribute};

impl<'a> Prover<'a> {
    pub(super) fn how_to_clear(&self, blamed: &Route<'a>, demand: Demand<'_>) -> String {
        let name = if let Demand::Trusted(name) = demand {
            Some(name).filter(|own| *own != EVERYTHING)
        } else {
            None
        };
        let route = &self.handed_on(blamed, name.as_slice());
        let chart = &self.analysis.charts[route.chart];
        let value = name.map(|name| route.args.member(name));
        let paths = value.iter().flat_map(|value| Path::all_in(value, route, chart));
        let certain = &self.certain[route.chart];
        let clearing =
            Clearing::of_route(self.injection(), route, Vec::new(), self.analysis, certain);
        // No comparison counts where a script can change its meaning.
        let paths: Vec<_> = paths
            .filter(|path| !clearing.is_tampered_with && self.is_doubted(path, route))
            .collect();
        let tests: IndexSet<_> = paths.iter().map(|path| self.test_of(path, route)).collect();
        let test = (!tests.is_empty()).then(|| as_attribute(&Vec::from_iter(tests).join(" && ")));
        if let Some(list) = doubtful_list(&clearing, route, chart) {
            return format!(
                r#"`{list}` may be a string, which includes any part of itself: give it a schema with "type": "array""#
            );
        }
        let state = &chart.states.ids[route.state];
        let is_unseen = |tool: usize| {
            hides_arguments(route.chart, &chart.document.tools[tool], self.analysis)
                || value
                    .as_ref()
                    .is_some_and(|own| !unseen_params(route, own, self.analysis).is_empty())
        };
        let is_computed =
            |path: &Path| self.writes_on_entry(path, route).any(|copied| copied.is_none());
        match (route.tool(), test) {
            (Some(tool), test) if is_unseen(tool) => format!(
                "this is private, so no approval shows it: add a check with cond={}",
                test.unwrap_or_else(|| as_attribute("Untainted()"))
            ),
            (Some(tool), test) => {
                let or = test
                    .map(|test| format!("; or list what is allowed, in a check with cond={test}"));
                self.how_to_vouch(tool, route, value.as_ref(), &self.the_tool(route, blamed))
                    + &or.unwrap_or_default()
            }
            (None, Some(test)) if route.via == Via::Element => {
                format!("list what is allowed: put this element in <if cond={test}>")
            }
            (None, Some(_))
                if let Some(test) =
                    value.as_ref().and_then(|own| filter_for(own, route, chart)) =>
            {
                format!("list what is allowed: end its `rs:each` with `.filter({test})`")
            }
            (None, Some(test)) if paths.iter().any(is_computed) => format!(
                "a guard comes before its transition's content: lead to a new state first, and from there to `{state}` with cond={test}"
            ),
            (None, Some(test)) => format!(
                "list what is allowed: enter `{state}` only by a transition with cond={test}"
            ),
            (None, None) => format!(
                r#"have a person allow it: wait for their event before `{state}`, and add <rs:require enter="{state}" after="EVENT" by="ROLE" covers="…"/>"#
            ),
        }
    }

    fn is_doubted(&self, path: &Path, route: &Route<'_>) -> bool {
        self.analysis.charts[route.chart].variables[path.variable].local.is_some()
            || self.injection().tainted.reaches(Place::Variable(route.chart, path.variable))
    }

    /// Each write to the variable of `path` by a transition into an invoke's state, with its value if that is a
    /// part of the payload which fills the whole variable.
    fn writes_on_entry(
        &self,
        path: &Path,
        route: &Route<'_>,
    ) -> impl Iterator<Item = Option<ExprId>> {
        let graph = &self.analysis.graphs[route.chart];
        let (chart, entering) = (graph.chart, &graph.entering[route.state]);
        chart.document.writes.iter().filter_map(move |write| {
            let Site::Transition(own) = chart.document.expressions[write.location].site else {
                return None;
            };
            let location = &chart.code[write.location].term;
            let is_its = route.via == Via::Invoke
                && entering.contains(&own)
                && location.root_variable() == Some(path.variable);
            is_its.then(|| match (write.value, &location.kind) {
                (Written::Expr(value), Kind::Variable(_)) => {
                    chart.code[value].term.payload_path().map(|_| value)
                }
                _ => None,
            })
        })
    }

    /// A test that would clear `path`.
    fn test_of(&self, path: &Path, route: &Route<'a>) -> String {
        let (chart, certain) = (&self.analysis.charts[route.chart], &self.certain[route.chart]);
        // A transition's guard comes before its content, and so has to test what that copies.
        let copied: Option<Vec<_>> = self.writes_on_entry(path, route).collect();
        let copied =
            copied.and_then(|all| Some(chart.document.expressions[*all.first()?].text.trimmed()));
        let name =
            copied.as_ref().map_or(chart.variables[path.variable].name.as_str(), Text::as_str);
        let whole = Term { span: route.span, kind: Kind::Variable(path.variable) };
        let values = certain.value(self.terms.alloc(path.within(whole)), &Setting::default());
        path.test(name, values.into_iter().flatten().any(|own| own.kind() == Some("array")))
    }

    /// `value` is the argument that is in doubt, unless it is the whole call.
    fn how_to_vouch(
        &self,
        tool: usize,
        route: &Route<'a>,
        value: Option<&Term>,
        the_tool: &str,
    ) -> String {
        let (id, injection, chart) =
            (route.chart, self.injection(), &self.analysis.charts[route.chart]);
        let untainted = self.terms.alloc(Term { span: route.span, kind: Kind::Untainted });
        let clearing = Clearing::new(
            injection,
            (id, Some(tool)),
            vec![(untainted, true)],
            self.analysis,
            &self.certain[id],
        );
        let is_models = clearing.doubt(value.unwrap_or(&route.args)).is_none();
        let person = chart.chats.tools[tool]
            .chat
            .and_then(|chat| chart.document.chats[chat].person.as_ref());
        let role =
            person.filter(|role| !injection.marks.has_role(role)).map_or("staff", Text::as_str);
        let waiver = (injection.trusted_approvals(&chart.document.tools[tool]).next())
            .and_then(|own| own.unless)
            .map(|own| &chart.document.expressions[own].text);
        match (route.via, is_models, waiver) {
            (Via::Let(..), true, _) => {
                r#"add <rs:check cond="Untainted()" reason="…"/> before this let"#.to_owned()
            }
            (Via::Let(..), false, _) => "no approval covers a let, so remove it".to_owned(),
            (_, true, Some(waiver)) => {
                let waiver = as_attribute(&format!("Untainted() && ({})", waiver.trimmed()));
                format!("write unless={waiver} on the <rs:approve> of {the_tool}")
            }
            (_, false, Some(_)) => format!("remove `unless` from the <rs:approve> of {the_tool}"),
            (_, true, None) => {
                format!(r#"add <rs:approve by="{role}" unless="Untainted()"/> to {the_tool}"#)
            }
            (_, false, None) => format!(r#"add <rs:approve by="{role}"/> to {the_tool}"#),
        }
    }
}

/// The test for a `filter`, if `value` is a part of the item of an `rs:each` whose list is computed.
fn filter_for(value: &Term, route: &Route<'_>, chart: &Chart) -> Option<String> {
    let (each, path) = (route.call.each()?, Path::of(value)?);
    let is_of_item = chart.code[each.item].term.root_variable() == Some(path.variable);
    (is_of_item && Path::of(&chart.code[each.items].term).is_none())
        .then(|| format!("item => {}", path.test("item", false)))
}

/// The name of a trusted let that a check takes for a list, although nothing says that it is one.
fn doubtful_list<'a>(
    clearing: &Clearing<'a, '_>,
    route: &Route<'a>,
    chart: &'a Chart,
) -> Option<&'a str> {
    let checks = route.premises(chart, std::iter::empty());
    checks.into_iter().flat_map(|(check, _)| check.descendants()).find_map(|test| {
        let Kind::Method { builtin, this, .. } = &test.kind else { return None };
        let Kind::Variable(list) = this.kind else { return None };
        let is_doubtful = builtin.name == "includes"
            && chart.variables[list].local.is_some()
            && !clearing.is_array(this)
            && clearing.doubt(this).is_none();
        is_doubtful.then_some(chart.variables[list].name.as_str())
    })
}
