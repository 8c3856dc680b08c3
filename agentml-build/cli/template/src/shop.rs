//! The agent's tools.

use agentml_runtime::serde_json::Value;
use agentml_runtime::{Call, HostError};

use crate::agent::{Host, RefundArgs};

pub struct Shop;

impl Host for Shop {
    async fn refund(&self, args: RefundArgs, call: Call) -> Result<Value, HostError> {
        // Give your payment provider this key, and a call that is repeated after a crash pays once.
        let key = call.idempotency_key();
        println!("Paying {} cents for {} ({key})", args.cents, args.order);
        Ok("The refund has been paid.".into())
    }
}
