//! What the test of an `<if>`, or the list of a `<foreach>`, chooses for the variables that are written inside it.

use super::reads::{Read, Reads};
use super::{Flow, Place, Values};
use crate::parse::syntax::{Action, ActionKind, DocumentId, ExprId};

pub(super) fn add(id: DocumentId, reads: &Reads<'_>, values: &mut Values) {
    let (chart, mut branches) = (&reads.charts[id], Vec::new());
    let document = &chart.document;
    let mut pending: Vec<(&Action, Vec<ExprId>)> =
        document.all_blocks().flatten().map(|action| (action, Vec::new())).collect();
    while let Some((action, mut tests)) = pending.pop() {
        let (locations, value) = match &action.kind {
            ActionKind::If(arms) => {
                for (cond, block) in arms {
                    tests.extend(*cond);
                    pending.extend(block.iter().map(|own| (own, tests.clone())));
                }
                continue;
            }
            ActionKind::Foreach { array, item, index, body } => {
                tests.push(*array);
                pending.extend(body.iter().map(|own| (own, tests.clone())));
                ([Some(*item), *index], None)
            }
            &ActionKind::Assign { location, value } => ([Some(location), None], Some(value)),
            &ActionKind::Generate(own) => ([document.generates[own].location, None], None),
            &ActionKind::Call(own) => ([document.element_calls[own].location, None], None),
            &ActionKind::Script(own) => {
                branches.push((vec![Place::Script(id, own)], None, tests));
                continue;
            }
            _ => continue,
        };
        let places = locations.into_iter().flatten();
        let places: Vec<_> = places.filter_map(|own| Values::filled_by(id, chart, own)).collect();
        branches.push((places, value, tests));
    }
    for (places, value, tests) in branches {
        let choosers = tests.into_iter().flat_map(|test| &values.reads[id][test]);
        let choosers: Vec<_> = choosers.map(|read| Read { only_chooses: true, ..*read }).collect();
        for to in places {
            choosers.iter().for_each(|read| values.add(read.place, Flow::of_read(read, to)));
        }
        // As if the value had been written with `?:`.
        if let Some(value) = value {
            values.reads[id][value].extend(choosers);
        }
    }
}
