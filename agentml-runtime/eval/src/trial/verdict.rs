//! A person's answer to a call that waits for approval.

use agentml_runtime::__private::trial::Order;
use agentml_runtime::Approval;
use serde_json::json;

#[derive(Debug, Clone)]
pub struct Verdict {
    /// `ROLE.allow` or `ROLE.deny`.
    pub event: String,
    pub reason: Option<String>,
}

impl Verdict {
    /// `role` allows the call, unless there is a `denial`, which is the reason and may be empty.
    pub fn new(role: &str, denial: Option<&str>) -> Self {
        Self {
            event: format!("{role}.{}", if denial.is_some() { "deny" } else { "allow" }),
            reason: denial.map(str::trim).filter(|reason| !reason.is_empty()).map(Into::into),
        }
    }

    pub fn on(&self, approval: &Approval) -> Order {
        let mut data = json!({"call": approval.call});
        if let Some(reason) = &self.reason {
            data["reason"] = reason.as_str().into();
        }
        Order::Send { name: self.event.clone(), data }
    }
}
