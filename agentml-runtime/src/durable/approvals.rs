//! The calls that wait for a role in any conversation, a page at a time.

use std::ops::Deref;
use std::time::{Duration, SystemTime};

use crate::checkpoint;
use crate::checkpoint::chat::UseStage;
use crate::error::Error;
use crate::protocol::Approval;

const PAGE: usize = 100;

/// An [`Approval`], to which it dereferences, and the conversation that waits for it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waiting {
    /// The conversation's id.
    pub id: String,
    /// The call.
    pub approval: Approval,
}

/// A page of [`Conversations::approvals`](super::Conversations::approvals). It dereferences to a slice.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Approvals {
    /// Oldest first.
    pub waiting: Vec<Waiting>,
    /// What [`approvals_after`](super::Conversations::approvals_after) takes, if there are more.
    pub next: Option<String>,
}

/// Asks a store for approvals, in ascending order of their `since` and then of their `call`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ApprovalQuery {
    /// The chart's name.
    pub chart: &'static str,
    /// Only those that have this among their `by`.
    pub role: String,
    /// Only those that come after this `since` and `call`.
    pub after: Option<(SystemTime, String)>,
    /// At most so many.
    pub limit: u32,
}

/// A time as the stores order approvals by it.
pub(super) fn nanos(time: SystemTime) -> i64 {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_nanos().try_into().unwrap_or(i64::MAX)
}

impl Waiting {
    /// The approval of the conversation with this id.
    pub fn new(id: String, approval: Approval) -> Self {
        Self { id, approval }
    }

    fn place(&self) -> (i64, &str) {
        (nanos(self.since), &self.call)
    }
}

impl Approvals {
    /// `waiting` has one more than a page, if there is another page.
    pub(super) fn new(mut waiting: Vec<Waiting>) -> Self {
        let last = (waiting.len() > PAGE).then(|| waiting[PAGE - 1].place());
        let next = last.map(|(since, call)| format!("{since}:{call}"));
        waiting.truncate(PAGE);
        Self { waiting, next }
    }
}

impl ApprovalQuery {
    pub(super) fn new(chart: &'static str, role: &str, next: Option<&str>) -> Result<Self, Error> {
        let read = |next: &str| {
            let (since, call) = next.split_once(':')?;
            Some((SystemTime::UNIX_EPOCH + Duration::from_nanos(since.parse().ok()?), call.into()))
        };
        let unknown = || Error::Config("this is not the `next` of a page of approvals".into());
        let after = next.map(|next| read(next).ok_or_else(unknown)).transpose()?;
        Ok(Self { chart, role: role.into(), after, limit: PAGE as u32 + 1 })
    }

    /// What each approval's place must be greater than.
    pub(super) fn bound(&self) -> (i64, &str) {
        self.after.as_ref().map_or((-1, ""), |(since, call)| (nanos(*since), call))
    }

    /// Those in one checkpoint, for a backend that has no index of them. A damaged one has none.
    #[doc(hidden)]
    pub fn find_in(&self, id: &str, checkpoint: &[u8]) -> Vec<Waiting> {
        let charts = checkpoint::read(checkpoint).into_iter().flat_map(|saved| saved.charts);
        let calls = charts.flat_map(|chart| chart.chats).flat_map(|chat| chat.calls);
        let waiting = calls.filter_map(|call| match call.stage {
            UseStage::Waiting(approval) => Some(Waiting::new(id.into(), *approval)),
            _ => None,
        });
        waiting.filter(|own| own.by.contains(&self.role) && own.place() > self.bound()).collect()
    }

    /// The answer, from all that [`Self::find_in`] has found.
    #[doc(hidden)]
    pub fn first_of(&self, mut found: Vec<Waiting>) -> Vec<Waiting> {
        found.sort_by(|one, other| one.place().cmp(&other.place()));
        found.truncate(self.limit as usize);
        found
    }
}

impl Deref for Waiting {
    type Target = Approval;

    fn deref(&self) -> &Approval {
        &self.approval
    }
}

impl Deref for Approvals {
    type Target = [Waiting];

    fn deref(&self) -> &[Waiting] {
        &self.waiting
    }
}

impl IntoIterator for Approvals {
    type Item = Waiting;
    type IntoIter = std::vec::IntoIter<Waiting>;

    fn into_iter(self) -> Self::IntoIter {
        self.waiting.into_iter()
    }
}

impl<'a> IntoIterator for &'a Approvals {
    type Item = &'a Waiting;
    type IntoIter = std::slice::Iter<'a, Waiting>;

    fn into_iter(self) -> Self::IntoIter {
        self.waiting.iter()
    }
}
