//! Where the values that an earlier release left in variables, events, `env` and `memory` can go.

use std::collections::{BTreeSet, HashSet};

use super::Analysis;
use super::values::{Place, Record, Spread, Taint};
use crate::source::Span;

impl Analysis<'_> {
    /// The keys of each field of `record` that `spread` puts a value in.
    pub(crate) fn written_fields(&self, record: Record, spread: &Spread) -> BTreeSet<Vec<String>> {
        let paths = self.values.paths.0.iter().enumerate();
        let written = paths.filter(|(path, _)| spread.reaches(Place::Written(record, *path)));
        written.map(|(_, keys)| keys.clone()).collect()
    }

    /// The places that a stored field's value starts from, leaving out those that `known` covers.
    pub(crate) fn places_of_field(
        &self,
        record: Record,
        keys: &[String],
        known: &Spread,
    ) -> Vec<Place> {
        let paths = &self.values.paths.0;
        let prefixes = || (0..=keys.len()).filter_map(|length| paths.get_index_of(&keys[..length]));
        if prefixes().any(|path| known.reaches(Place::Written(record, path))) {
            return Vec::new();
        }
        if let Some(path) = paths.get_index_of(keys) {
            return vec![Place::Written(record, path)];
        }
        // No code names this field, so it is read only as a part of something larger.
        let (mut records, mut pending) = (HashSet::from([record]), vec![record]);
        while let Some(record) = pending.pop() {
            let targets = self.values.forwards.get(&record).into_iter().flatten();
            pending.extend(targets.map(|(to, _)| *to).filter(|to| records.insert(*to)));
        }
        let reads = |record| prefixes().map(move |path| Place::Read(record, path));
        records.into_iter().flat_map(reads).collect()
    }

    pub(crate) fn spread_private(&self, origins: Vec<(Place, Span)>) -> Spread {
        self.values.spread_as(Taint::Private, origins)
    }

    pub(crate) fn spread_untrusted(&self, origins: Vec<(Place, Span)>) -> Spread {
        self.values.spread_as(Taint::Untrusted, origins)
    }
}
