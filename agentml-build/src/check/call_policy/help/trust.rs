//! How to meet `trusted`.

use super::super::trust::EVERYTHING;
use super::super::{Demand, Prover};
use crate::analysis::call_routes::{Route, Via};
use crate::analysis::injection::{Clearing, Path};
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
        let tests: Vec<_> = paths.map(|path| path.test(chart)).collect();
        let test = (!tests.is_empty()).then(|| as_attribute(&tests.join(" && ")));
        let state = &chart.states.ids[route.state];
        match (route.tool(), test) {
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
        let role = person
            .filter(|role| injection.can_vouch(id, role, chart))
            .map_or("staff", Text::as_str);
        let approvals = injection.vouching(id, &chart.document.tools[tool], chart);
        let waiver = approvals
            .first()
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
