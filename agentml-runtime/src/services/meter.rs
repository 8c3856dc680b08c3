//! The metrics, which `docs/deploying.md` lists. Without their feature, each of these does nothing.
//!
//! A label's value is always a name from the chart or from this file, so no user can add to the series.
#![cfg_attr(not(feature = "metrics"), expect(unused_variables))]

use std::time::Duration;

use crate::protocol::{ModelError, Reply};

type Name = &'static str;

#[cfg(feature = "metrics")]
fn outcome(is_ok: bool) -> Name {
    if is_ok { "ok" } else { "error" }
}

pub(crate) fn model_call(chart: Name, time: Duration, result: &Result<Reply, ModelError>) {
    #[cfg(feature = "metrics")]
    {
        let labels = [("chart", chart), ("outcome", outcome(result.is_ok()))];
        metrics::counter!("agentml_model_calls_total", &labels).increment(1);
        metrics::histogram!("agentml_model_call_seconds", "chart" => chart).record(time);
        let usage = crate::protocol::usage_of(result);
        for (kind, count) in
            [("input", usage.input), ("cached", usage.cached), ("output", usage.output)]
        {
            metrics::counter!("agentml_tokens_total", "chart" => chart, "kind" => kind)
                .increment(count);
        }
    }
}

pub(crate) fn host_call(chart: Name, function: Name, time: Duration, is_ok: bool) {
    #[cfg(feature = "metrics")]
    {
        let labels = [("chart", chart), ("function", function), ("outcome", outcome(is_ok))];
        metrics::counter!("agentml_host_calls_total", &labels).increment(1);
        metrics::histogram!("agentml_host_call_seconds", &labels[..2]).record(time);
    }
}

pub(crate) fn turn(chart: Name) {
    #[cfg(feature = "metrics")]
    metrics::counter!("agentml_turns_total", "chart" => chart).increment(1);
}

pub(crate) fn refusal(chart: Name, kind: Name) {
    #[cfg(feature = "metrics")]
    metrics::counter!("agentml_refusals_total", "chart" => chart, "kind" => kind).increment(1);
}

pub(crate) fn timer(chart: Name, lateness: Duration) {
    #[cfg(feature = "metrics")]
    metrics::histogram!("agentml_timer_lateness_seconds", "chart" => chart).record(lateness);
}

#[cfg(feature = "metrics")]
pub(crate) fn approvals_waiting(chart: Name, role: Name, count: usize) {
    metrics::gauge!("agentml_approvals_waiting", "chart" => chart, "role" => role)
        .set(count as f64);
}

#[cfg(feature = "metrics")]
pub(crate) fn stuck(chart: Name, count: usize) {
    metrics::gauge!("agentml_conversations_stuck", "chart" => chart).set(count as f64);
}
