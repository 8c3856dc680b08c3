//! Values fit the schemas of the variables that they are given to, here and in child charts.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::typing::Typing;
use crate::analysis::types::{self, Inference, Misfit};
use crate::analysis::{Analysis, Described, Reader};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{DocumentId, ExprId, Site, Written};
use crate::resolve::Chart;
use crate::resolve::code::Variable;
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::schema::walk;

pub(super) fn check(
    id: DocumentId,
    typing: Typing<'_>,
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let Chart { document, code, variables, .. } = typing.chart;
    let (reader, inference) = (analysis.reader(id), LazyCell::new(|| Inference::of(id, analysis)));
    for write in &document.writes {
        if let Written::Generated(generate) = write.value
            && typing.facts.decisions[generate].is_none()
        {
            check_generated(reader, write.location, report);
        }
        let (location, site) =
            (&code[write.location].term, document.expressions[write.location].site);
        let (Some(variable), Written::Expr(value)) = (location.root_variable(), write.value) else {
            continue;
        };
        // An initial `null` means that there is no value yet.
        let is_initial =
            document.data.get(variable).is_some_and(|data| data.initial == Some(value));
        if variables[variable].schema.is_none()
            || (is_initial && matches!(code[value].term.kind, Kind::Null))
        {
            continue;
        }
        let assignment = Assignment { typing, reader, site, variable: &variables[variable] };
        let is_whole = matches!(location.kind, Kind::Variable(_));
        let target = reader.describe(location, site);
        if !target
            .is_some_and(|target| assignment.check(&code[value].term, &target, is_whole, report))
        {
            assignment.check_inside(
                &inference,
                value,
                &inference.of_expression(write.location),
                report,
            );
        }
    }

    for call in analysis.calls.in_chart(id) {
        let Some(child) = call.fixed_child() else { continue };
        let child = &analysis.charts[child];
        for (name, value) in call.params() {
            match child.variables.iter().find(|variable| variable.name == name.as_str()) {
                Some(variable @ Variable { schema: Some(schema), .. }) => {
                    let assignment = Assignment { typing, reader, site: call.site, variable };
                    let target = Described::by(analysis.schemas, *schema);
                    if !assignment.check(&code[value].term, &target, true, report) {
                        let wanted = types::Type::fitting(&analysis.schemas[*schema].json);
                        assignment.check_inside(&inference, value, &wanted, report);
                    }
                }
                Some(_) => {}
                None => {
                    let message =
                        format!("this param has no effect: the child has no variable `{name}`");
                    report.warning(Code::NoEffect, name.span(), message).suggest(
                        name.as_str(),
                        child.variables.iter().map(|variable| &*variable.name),
                    );
                }
            }
        }
    }
}

/// Only a whole variable is filled by its schema. A field of one gets plain text.
fn check_generated(reader: Reader<'_>, location: ExprId, report: &mut Report) {
    let (term, site) =
        (&reader.chart.code[location].term, reader.chart.document.expressions[location].site);
    let types = reader.describe(term, site).and_then(|described| described.types());
    if matches!(term.kind, Kind::Member { .. })
        && types.is_some_and(|types| !types.contains("string"))
    {
        report
            .doomed(
                Code::TypeMismatch,
                term.span,
                "a model's text does not fit this field's schema",
            )
            .help("give `location` a variable that has this schema, and assign that to the field");
    }
}

struct Assignment<'a> {
    typing: Typing<'a>,
    reader: Reader<'a>,
    site: Site,
    variable: &'a Variable,
}

impl Assignment<'_> {
    /// Says whether it reported a fault. `is_whole` if `target` is the variable itself, and no field of it.
    fn check(
        &self,
        value: &Term,
        target: &Described<'_>,
        is_whole: bool,
        report: &mut Report,
    ) -> bool {
        if let (Some(constant), Some(schema), true) =
            (value.constant(), self.variable.schema, is_whole)
        {
            let objection = self.reader.schemas.objection(schema, &constant);
            return objection.inspect(|why| self.report(value, true, why, report)).is_some();
        }
        let mut is_reported = false;
        if let Kind::Object(properties) = &value.kind {
            for (key, inner) in properties {
                let field = key
                    .as_ref()
                    .and_then(Term::constant)
                    .and_then(|key| target.field(key.as_str()?));
                is_reported |= field.is_some_and(|field| self.check(inner, &field, false, report));
            }
        }
        let (Some(found), Some(wanted)) = (self.types(value), target.types()) else {
            return is_reported;
        };
        let list =
            |types: &BTreeSet<&str>| types.iter().copied().collect::<Vec<_>>().join("` or `");
        let is_absent =
            self.reader.describe(value, self.site).is_some_and(|described| described.optional)
                && !target.optional
                && !wanted.contains("null");
        let is_tested = || {
            value.path().is_some_and(|(base, steps)| self.reader.is_tested(base, &steps, self.site))
        };
        let stranger = value.constant().filter(|constant| {
            constant.is_string() && target.values().is_some_and(|values| !values.contains(constant))
        });
        if found.is_disjoint(&wanted) || (!found.is_subset(&wanted) && !is_tested()) {
            self.report(
                value,
                found.is_disjoint(&wanted),
                &format!("it is of type `{}`, not `{}`", list(&found), list(&wanted)),
                report,
            );
        } else if let Some(stranger) = stranger {
            self.report(value, true, &format!("{stranger} is not one of its values"), report);
        } else if is_absent && !is_tested() && !self.reader.is_compared(value, self.site) {
            self.report(value, false, "it may be missing", report);
        } else {
            return is_reported;
        }
        true
    }

    /// Compares fields and items too, and knows the types of items and copies.
    fn check_inside<'t>(
        &self,
        inference: &Inference<'t>,
        value: ExprId,
        wanted: &types::Type<'t>,
        report: &mut Report,
    ) {
        let term = &self.reader.chart.code[value].term;
        if let Some(Misfit { why, is_certain }) = inference.of_expression(value).misfit(wanted) {
            let is_certain =
                is_certain && !report.is_doubtful() && inference.is_certain(term, value);
            self.report(term, is_certain, &why, report);
        }
    }

    fn types(&self, value: &Term) -> Option<BTreeSet<&'static str>> {
        let only = match (&value.kind, self.typing.type_of(value, self.site)) {
            (_, Type::Bool) => "boolean",
            (_, Type::Number) => "number",
            (_, Type::Text) => "string",
            (Kind::Array(_), _) => "array",
            (Kind::Object(_), _) => "object",
            _ if let Some(constant) = value.constant() => walk::type_of(&constant),
            _ => return self.reader.describe(value, self.site)?.types(),
        };
        Some([only].into())
    }

    fn report(&self, value: &Term, is_certain: bool, why: &str, report: &mut Report) {
        let name = &self.variable.name;
        let finding = match is_certain {
            true => report.doomed(
                Code::TypeMismatch,
                value.span,
                format!("this does not fit the schema of `{name}`: {why}"),
            ),
            false => report.warning(
                Code::TypeMismatch,
                value.span,
                format!("this may not fit the schema of `{name}`: {why}"),
            ),
        };
        finding.related(self.variable.span, "declared here");
    }
}
