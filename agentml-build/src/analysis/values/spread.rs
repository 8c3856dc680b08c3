//! Following some values to every place that they can reach.

use std::collections::{HashMap, VecDeque};

use super::{Flow, Place, Record, Values, WHOLE};
use crate::parse::syntax::{DocumentId, ExprId};
use crate::source::Span;

/// What is followed, which decides where it stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Taint {
    /// All that a value is made of. Nothing stops it.
    Any,
    /// That, and the tests that choose it: of a `?:`, an `<if>` or a `<foreach>`.
    Injected,
    /// It stops at `Public`.
    Private,
    /// It stops where a schema allows only constants, booleans and numbers.
    Untrusted,
}

impl Taint {
    fn survives(self, flow: &Flow) -> bool {
        match self {
            Self::Any => !flow.only_chooses,
            Self::Injected => true,
            Self::Private => flow.keeps_private,
            Self::Untrusted => flow.keeps_untrusted,
        }
    }
}

/// The places that some values can reach, and how they get there.
pub(crate) struct Spread {
    taint: Taint,
    arrivals: HashMap<Place, Arrival>,
}

#[derive(Clone, Copy)]
struct Arrival {
    /// The place that the value is copied from, unless it starts here.
    from: Option<Place>,
    at: Option<Span>,
    origin: (Place, Span),
    /// How many pieces of code have copied it since.
    copies: usize,
}

impl Values {
    /// Follows the values that start in `origins`. A place that several reach is put down to the last.
    pub(crate) fn spread(&self, origins: Vec<(Place, Span)>) -> Spread {
        self.spread_as(Taint::Any, origins)
    }

    pub(in crate::analysis) fn spread_as(
        &self,
        taint: Taint,
        mut origins: Vec<(Place, Span)>,
    ) -> Spread {
        // A schema stops a text but lets numbers through, and some code makes a text of those.
        if taint == Taint::Untrusted && !self.spellings.is_empty() {
            let influenced = self.spread(origins.clone());
            let spellings = self.spellings.iter().map(|&at| (Place::Spelling(at), at));
            origins.splice(..0, spellings.filter(|(place, _)| influenced.reaches(*place)));
        }
        let mut arrivals = HashMap::new();
        for (origin, at) in origins.into_iter().rev() {
            let origin = origin.as_source();
            // Breadth first, so that each path is a shortest one from its origin.
            let start = Arrival { from: None, at: Some(at), origin: (origin, at), copies: 0 };
            let mut pending = VecDeque::from([(origin, start)]);
            while let Some((place, arrival)) = pending.pop_front() {
                let is_refused = taint == Taint::Untrusted
                    && matches!(place, Place::Variable(id, variable) if self.textless.contains(&(id, variable)));
                if is_refused || arrivals.contains_key(&place) {
                    continue;
                }
                arrivals.insert(place, arrival);
                for flow in self.flows_from(place).filter(|flow| taint.survives(flow)) {
                    let copies = arrival.copies + usize::from(flow.at.is_some());
                    pending.push_back((
                        flow.to,
                        Arrival { from: Some(place), at: flow.at, copies, ..arrival },
                    ));
                }
            }
        }
        Spread { taint, arrivals }
    }

    fn flows_from(&self, place: Place) -> impl Iterator<Item = Flow> {
        let mut implied = Vec::new();
        match place {
            Place::Inside(id, variable, _) => {
                implied.push(Flow::new(Place::Variable(id, variable), None));
            }
            Place::Written(record, path) => {
                let below = self.read_below.get(&(record, path)).into_iter().flatten().copied();
                let overlapping = self.paths.prefixes(path).chain(below);
                implied.extend(overlapping.map(|read| Flow::new(Place::Read(record, read), None)));
                let forwards = self.forwards.get(&record).into_iter().flatten();
                implied.extend(forwards.map(|&(to, at)| Flow::new(Place::Written(to, path), at)));
            }
            _ => {}
        }
        implied.into_iter().chain(self.flows.get(&place).into_iter().flatten().copied())
    }

    /// The first read in an expression of a place that `spread` has reached.
    pub(in crate::analysis) fn first_read(
        &self,
        id: DocumentId,
        expression: ExprId,
        spread: &Spread,
    ) -> Option<(Place, Span)> {
        let read = self.reads[id][expression].iter().find(|read| {
            spread.taint.survives(&Flow::of_read(read, read.place)) && spread.reaches(read.place)
        })?;
        Some((read.place, read.span))
    }
}

impl Spread {
    pub(crate) fn reaches(&self, place: Place) -> bool {
        self.arrivals.contains_key(&as_read(place))
    }

    /// Where the value in `place` starts, then each piece of code that copies it on its way there.
    /// It is empty for a place that is not reached.
    pub(crate) fn path(&self, place: Place) -> Vec<Span> {
        let mut path: Vec<_> = self.steps_back(place).map(|(_, at)| at).collect();
        path.reverse();
        path
    }

    /// The place where the value in `place` starts, and the first span of its [`Self::path`].
    pub(crate) fn origin(&self, place: Place) -> Option<(Place, Span)> {
        Some(self.arrivals.get(&as_read(place))?.origin)
    }

    /// How many spans follow the first in [`Self::path`].
    pub(crate) fn copies(&self, place: Place) -> usize {
        self.arrivals.get(&as_read(place)).map_or(0, |arrival| arrival.copies)
    }

    /// [`Self::path`] from its end, with the place that each piece of code fills.
    pub(crate) fn steps_back(&self, place: Place) -> impl Iterator<Item = (Place, Span)> {
        let arrival = move |place: Place| self.arrivals.get_key_value(&place);
        std::iter::successors(arrival(as_read(place)), move |(_, last)| arrival(last.from?))
            .filter_map(|(place, arrival)| Some((*place, arrival.at?)))
    }
}

fn as_read(place: Place) -> Place {
    match place {
        Place::Payload(id, event) => Place::Read(Record::Event(id, event), WHOLE),
        other => other,
    }
}
