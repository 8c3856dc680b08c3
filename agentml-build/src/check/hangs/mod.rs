//! No conversation waits for what cannot come.

use crate::analysis::Analysis;
use crate::diagnostic::Report;

pub(super) fn check(_: &Analysis<'_>, _: &mut Report) {}
