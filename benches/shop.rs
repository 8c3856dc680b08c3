//! The refund agent, in conversations that never come to an order.

use agentml_runtime::{Call, HostError};

use self::refund::{FindOrderArgs, FindOrderResult, PayRefundArgs};

agentml_runtime::agentml!("../examples/refund/refund.aml");

pub struct NoShop;

impl refund::Host for NoShop {
    async fn find_order(&self, _: FindOrderArgs, _: Call) -> Result<FindOrderResult, HostError> {
        Err("no order is asked for".into())
    }

    async fn pay_refund(&self, _: PayRefundArgs, _: Call) -> Result<(), HostError> {
        Err("no order is asked for".into())
    }
}

pub fn message() -> refund::CustomerEvent {
    refund::CustomerEvent::CustomerMessage(refund::CustomerMessage {
        text: "Where is my parcel, please?".into(),
    })
}
