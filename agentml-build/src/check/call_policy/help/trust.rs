//! How to meet `trusted`.

use indexmap::IndexSet;

use super::super::trust::EVERYTHING;
use super::super::{Demand, Prover};
use crate::analysis::call_routes::{Route, Via};
use crate::analysis::injection::{Clearing, Path, unseen_params};
use crate::analysis::values::Place;
use crate::parse::syntax::ActionKind;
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
        let tests: IndexSet<_> = paths.filter_map(|path| self.test_of(&path, route)).collect();
        let test = (!tests.is_empty()).then(|| as_attribute(&Vec::from_iter(tests).join(" && ")));
        if let Some(list) = self.doubtful_list(route) {
            return format!(
                r#"`{list}` may be a string, which includes any part of itself: give it a schema with "type": "array""#
            );
        }
        let state = &chart.states.ids[route.state];
        let is_unseen = |value: &Term| !unseen_params(route, value, self.analysis).is_empty();
        match (route.tool(), test) {
            (Some(_), Some(test)) if value.as_ref().is_some_and(is_unseen) => format!(
                "no approval shows a private param, so list what is allowed, in a check with cond={test}"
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
            (None, Some(test)) => format!(
                "list what is allowed: enter `{state}` only by a transition with cond={test}"
            ),
            (None, None) => format!(
                r#"have a person allow it: wait for their event before `{state}`, and add <rs:require enter="{state}" after="EVENT" by="ROLE" covers="…"/>"#
            ),
        }
    }

    /// A test that would clear `path`, unless it needs none.
    fn test_of(&self, path: &Path, route: &Route<'a>) -> Option<String> {
        let (id, graph) = (route.chart, &self.analysis.graphs[route.chart]);
        let (variable, document) = (&graph.chart.variables[path.variable], graph.document);
        if variable.local.is_none()
            && !self.injection().tainted.reaches(Place::Variable(id, path.variable))
        {
            return None;
        }
        // A transition's guard comes before its content, and so has to test what that copies.
        let entering = graph.entering[route.state].iter().filter(|_| route.via == Via::Invoke);
        let copied = entering.flat_map(|&own| &document.transitions[own].actions).find_map(|action| {
            let ActionKind::Assign { location, value } = action.kind else { return None };
            let is_copy = matches!(graph.chart.code[location].term.kind, Kind::Variable(own) if own == path.variable)
                && graph.chart.code[value].term.payload_path().is_some();
            is_copy.then(|| document.expressions[value].text.trimmed())
        });
        let name = copied.as_ref().map_or(variable.name.as_str(), Text::as_str);
        let is_list =
            self.certain[id].variable(path.variable).iter().any(|own| own.kind() == Some("array"));
        Some(path.test(name, is_list))
    }

    /// The name of a trusted let that a check takes for a list, although nothing says that it is one.
    fn doubtful_list(&self, route: &Route<'a>) -> Option<&'a str> {
        let (analysis, chart) = (self.analysis, &self.analysis.charts[route.chart]);
        let clearing = Clearing::of_route(
            self.injection(),
            route,
            Vec::new(),
            analysis,
            &self.certain[route.chart],
        );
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
