//! `trusted`: no untrusted text can have chosen an argument.

use super::goals::{GoalId, Key, MET};
use super::{Demand, MAX_LIFTS, Prover};
use crate::analysis::call_routes::Route;
use crate::analysis::hazards::{Hazard, Point};
use crate::analysis::injection::{Clearing, Injection, Path};
use crate::analysis::values::Place;
use crate::parse::syntax::{DocumentId, ExprId, Site};
use crate::resolve::code::term::Term;
use crate::source::Text;

/// In `trusted`, all of a call's arguments and the call itself.
pub(super) const EVERYTHING: &str = "*";

impl<'a> Prover<'a> {
    pub(super) fn injection(&self) -> &'a Injection {
        self.injection.expect("it is worked out wherever a policy has `trusted`")
    }

    pub(super) fn trust(
        &mut self,
        names: &'a [Text],
        route: &'a Route<'a>,
    ) -> Vec<(Demand<'a>, GoalId)> {
        let (chart, mut demands) = (&self.analysis.charts[route.chart], Vec::new());
        let is_whole = names.iter().any(|name| name.as_str() == EVERYTHING);
        if is_whole {
            demands.push((Demand::Unsteered, self.unsteered(route)));
        }
        let own = route.argument_names(chart);
        let named =
            names.iter().map(Text::as_str).filter(|name| route.is_open || own.contains(name));
        for name in if is_whole { own.clone() } else { named.collect() } {
            demands.push((Demand::Trusted(name), self.trusted(route, &route.args.member(name), 0)));
        }
        if is_whole {
            // An element can hold more than its attributes, and a tool can take arguments that have no name here.
            let values =
                route.call.arguments.iter().map(|argument| &chart.code[argument.value].term);
            let values = values.filter(|_| route.tool().is_none()).chain([&route.args]);
            demands.extend(
                values
                    .map(|value| (Demand::Trusted(EVERYTHING), self.trusted(route, value, 0)))
                    .collect::<Vec<_>>(),
            );
        }
        demands
    }

    /// That `value`, which is in the terms of the call's chart, is trusted as the call is made.
    pub(super) fn trusted(&mut self, route: &Route<'a>, value: &Term, lifts: usize) -> GoalId {
        let (id, injection, analysis) = (route.chart, self.injection(), self.analysis);
        let certain = &self.certain[id];
        let Some(doubt) = Clearing::doubt_call(injection, route, value, analysis, certain) else {
            return MET;
        };
        if route.tool().is_some() {
            return self.goals.failed(doubt);
        }
        let clearing = Clearing::of_route(injection, route, Vec::new(), analysis, certain);
        if let Some(flow) = clearing.unnamed_doubt(route, value) {
            return self.goals.failed(flow);
        }
        let (chart, mut goals) = (&analysis.charts[id], Vec::new());
        let points = route.points(chart, &[]);
        for path in Path::all_in(value, route, chart) {
            if let Some(flow) =
                injection.tainted.flow_to(Place::Variable(id, path.variable), analysis)
                && !clearing.pins(&path)
            {
                let checked = self.checked(id, &path, &points, lifts);
                goals.push(self.goals.explained(checked, flow));
            }
        }
        self.goals.all(goals)
    }

    /// That a guard has pinned `path` down since it last got an untrusted value.
    fn checked(&mut self, id: DocumentId, path: &Path, points: &[Point], lifts: usize) -> GoalId {
        let (analysis, name) =
            (self.analysis, &self.analysis.charts[id].variables[path.variable].name);
        let key = Key {
            name: format!("trusted $0{}", path.suffix()),
            reads: vec![path.variable],
            is_inherited: false,
        };
        let own = self.ask_checked(id, path, &key, points);
        if id == 0 || lifts == MAX_LIFTS || !self.certain[id].is_set_elsewhere(path.variable) {
            return own;
        }
        let mut inherited =
            vec![self.ask_checked(id, path, &Key { is_inherited: true, ..key }, points)];
        for start in
            analysis.calls.starting(id).filter(|start| start.given_names().any(|it| it == name))
        {
            let route = Route::starting(&analysis.charts[start.chart], start);
            inherited.push(self.trusted(&route, &path.within(route.args.member(name)), lifts + 1));
        }
        let inherited = self.goals.all(inherited);
        self.goals.any(vec![inherited, own])
    }

    fn ask_checked(&mut self, id: DocumentId, path: &Path, key: &Key, points: &[Point]) -> GoalId {
        if !self.goals.knows(id, key) {
            let (analysis, injection, certain) =
                (self.analysis, self.injection(), &self.certain[id]);
            let mut hazard = Hazard::default();
            hazard.at_start = !key.is_inherited && certain.is_set_elsewhere(path.variable);
            let pins = |claims: Vec<(&'a Term, bool)>| {
                claims.iter().any(|(claim, _)| claim.variables().any(|own| own == path.variable))
                    && Clearing::new(injection, (id, None), claims, analysis, certain).pins(path)
            };
            let transitions = self.transition_premises(id).iter().enumerate();
            hazard.ended_by = transitions
                .filter(|(_, own)| pins(own.claims().collect()))
                .map(|(at, _)| at)
                .collect();
            let is_guarded = |site, value: ExprId| {
                let Site::Transition(own) = site else { return false };
                let claims = self.transition_premises(id)[own].claims().collect();
                Clearing::new(injection, (id, None), claims, analysis, certain)
                    .pins_copy(&analysis.charts[id].code[value].term, path)
            };
            self.add_writes(id, &key.reads, &mut hazard, |write, value| {
                injection.tainted.first_read(id, value, analysis).is_none()
                    || is_guarded(write.site, value)
            });
            self.goals.define(id, key.clone(), hazard);
        }
        self.goals.ask(id, key, points)
    }
}
