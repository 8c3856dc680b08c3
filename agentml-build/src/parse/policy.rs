//! `<rs:require>` and `<rs:limit>`.

use super::Builder;
use super::attributes::Attributes;
use super::syntax::{Approvers, CallPolicy, Clause, Form, Policy};
use super::xml::Element;
use crate::diagnostic::Code;
use crate::source::Text;

impl Builder<'_, '_> {
    pub(super) fn require(&mut self, element: &Element) {
        let attributes = Attributes::new(element);
        match attributes.has("call") && !attributes.has("enter") {
            true => self.call_policies(element, Self::requirements),
            false => self.state_policy(element),
        }
    }

    pub(super) fn limit(&mut self, element: &Element) {
        self.call_policies(element, Self::limits);
    }

    fn state_policy(&mut self, element: &Element) {
        let policy = self.empty_element(element, |this, attributes| {
            let (enter, _) = attributes.one_of("enter", "call", this.report());
            if enter.is_none() {
                attributes.take_all(|_| true);
                attributes
                    .missing("`call`, a function or a tool, or `enter`, a state", this.report());
                return None;
            }
            let enter = enter.and_then(|it| this.id(it));
            let [after, by] = [("after", "an event"), ("by", "a role")]
                .map(|(name, of)| Some(this.names(Some(attributes.optional(name)?), of)));
            let unless = attributes.optional("unless").map(|unless| this.value(unless));
            let covers = attributes.optional("covers").map(Text::words).unwrap_or_default();
            match (&after, &by, unless) {
                (Some(_), None, _) => {
                    attributes.missing("`by`, the role that sends its `after`", this.report())
                }
                (None, Some(_), _) | (None, _, None) => {
                    attributes.missing("`after` and `by`, or `unless`", this.report())
                }
                _ => {}
            }
            Some(Policy {
                span: element.name.span(),
                enter: enter?,
                approval: after.zip(by).map(|(events, roles)| Approvers { events, roles }),
                unless,
                covers,
            })
        });
        self.document.policies.extend(policy);
    }

    fn call_policies(
        &mut self,
        element: &Element,
        read: fn(&mut Self, &mut Attributes<'_>) -> Vec<Clause>,
    ) {
        let (calls, clauses) = self.empty_element(element, |this, attributes| {
            let calls = attributes.required("call", this.report());
            (this.names(calls, "a function or a tool"), read(this, attributes))
        });
        let span = element.name.span();
        let policy = |clause| CallPolicy { span, calls: calls.clone(), clause };
        self.document.call_policies.extend(clauses.into_iter().map(policy));
    }

    /// A list, with each name once.
    fn names(&mut self, list: Option<&Text>, of: &str) -> Vec<Text> {
        let (mut names, mut seen) = (self.list(list, of), std::collections::HashSet::new());
        names.retain(|name| seen.insert(name.to_string()));
        if let Some(name) = names.iter().find(|name| name.as_str().contains(',')) {
            self.report()
                .error(Code::InvalidAttribute, name.span(), format!("`{name}` is not a name"))
                .help("put spaces between names, and no commas");
        }
        names
    }

    fn requirements(&mut self, attributes: &mut Attributes<'_>) -> Vec<Clause> {
        let mut clauses = Vec::new();
        let [since, until, holds, by, unless, trusted] =
            ["since", "until", "holds", "by", "unless", "trusted"]
                .map(|it| attributes.optional(it));
        if since.or(until).is_some() {
            let [since, until] = [since, until].map(|list| self.names(list, "an event"));
            clauses.push(Clause::Order { since, until });
        }
        clauses.extend(holds.map(|holds| Clause::Holds(self.expression(holds, Form::Formula))));
        if by.is_some() {
            let by = self.names(by, "a role").iter().filter_map(|role| self.role(role)).collect();
            let unless = unless.map(|unless| self.expression(unless, Form::Formula));
            clauses.push(Clause::Approved { by, unless });
        }
        if trusted.is_some() {
            clauses.push(Clause::Trusted(self.names(trusted, "an argument, or `*`")));
        }
        if let Some(after) = attributes.optional("after") {
            self.report()
                .error(Code::InvalidPolicy, after.span(), "`after` is for a policy with `enter`")
                .help(format!(r#"write since="{after}", which is met for good once it is taken"#));
        } else if let Some(unless) = unless.filter(|_| by.is_none()) {
            self.report()
                .error(Code::InvalidPolicy, unless.span(), "`unless` says when `by` is not needed")
                .help("add `by`, or write `holds` for a condition that every call must meet");
        } else if clauses.is_empty() {
            attributes.missing("`since`, `until`, `holds`, `by` or `trusted`", self.report());
        }
        clauses
    }

    fn limits(&mut self, attributes: &mut Attributes<'_>) -> Vec<Clause> {
        match ["times", "sum", "max"].map(|name| attributes.has(name)) {
            [false, false, false] => {
                attributes.missing("`times`, or `sum` and `max`", self.report())
            }
            [_, true, false] => attributes.missing("`max`, the most for its `sum`", self.report()),
            [_, false, true] => attributes.missing("`sum`, which `max` is for", self.report()),
            _ => {}
        }
        let times = attributes.number("times", "a whole number", |_: &u32| true, self.report());
        let is_amount = |max: &f64| max.is_finite() && *max >= 0.0;
        let max = attributes.number("max", "a number, 0 or more", is_amount, self.report());
        let sum = (attributes.optional("sum").zip(max))
            .map(|(of, max)| Clause::Sum { of: self.expression(of, Form::Formula), max });
        times.map(Clause::Times).into_iter().chain(sum).collect()
    }
}
