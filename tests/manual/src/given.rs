//! What the manual's fragments take for granted.

pub use std::time::Duration;

pub use agentml_runtime::model::{self, *};
pub use agentml_runtime::serde_json::{self, json};
pub use agentml_runtime::testing::*;
pub use agentml_runtime::{Call, EffectKind, HostCall, HostError, Outcome};

pub use self::refund::{FindOrderArgs, FindOrderResult, PayRefundArgs};
pub(crate) use crate::pages::generate::program_1::triage;

agentml_runtime::include_agent!("refund");

pub struct Given {
    pub agent: agentml_runtime::Agent<refund::Chart>,
    pub event: refund::Event,
    pub key: String,
    pub machine: refund::Machine,
    pub refunds: agentml_runtime::durable::Conversations<refund::Chart>,
    pub text: &'static str,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Contact;

/// The manual implements `Host` for it.
pub struct Shop;

impl Shop {
    pub async fn price(&self, _order: &str) -> std::io::Result<i64> {
        Ok(0)
    }

    pub async fn pay(&self, _cents: i64, _key: &str) -> std::io::Result<()> {
        Ok(())
    }
}

/// The manual implements `Model` for it.
pub struct Mine;

impl Mine {
    pub async fn chat(&self, _: Vec<Message<'_>>) -> Result<String, ModelError> {
        Ok(String::new())
    }
}

pub fn ask(_: &Request) -> String {
    String::new()
}

pub fn run(_: HostCall) -> serde_json::Value {
    json!(null)
}

pub async fn access_token() -> std::io::Result<String> {
    Ok(String::new())
}

pub(crate) struct User {
    pub(crate) id: String,
    pub(crate) is_staff: bool,
}

impl User {
    pub(crate) fn owns(&self, conversation: &str) -> bool {
        conversation == self.id
    }
}

pub(crate) async fn signed_in(_: &agentml_serve::axum::http::HeaderMap) -> Option<User> {
    None
}
