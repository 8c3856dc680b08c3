//! A stand-in for the shop's orders and its payment service.

use agentml_runtime::{Call, HostError};

use crate::refund::{self, FindOrderArgs, FindOrderResult, PayRefundArgs};

/// A real service would know the customer from their login.
pub(crate) const CUSTOMER: &str = "c-1";
/// Each order's customer, id and price in cents.
const ORDERS: [(&str, &str, i64); 2] = [(CUSTOMER, "A-17", 2_500), (CUSTOMER, "B-42", 48_000)];

pub(crate) struct Shop;

impl refund::Host for Shop {
    async fn find_order(&self, args: FindOrderArgs, _: Call) -> Result<FindOrderResult, HostError> {
        let order = ORDERS
            .iter()
            .find(|(customer, id, _)| *customer == args.customer_id && *id == args.order_id);
        Ok(FindOrderResult { cents: order.ok_or("the customer has no such order")?.2 })
    }

    /// The key makes one conversation pay once. Refusing an order that another has refunded is the shop's job.
    async fn pay_refund(&self, args: PayRefundArgs, call: Call) -> Result<(), HostError> {
        println!(
            "Paying {} cents for {}, under the key {}",
            args.cents,
            args.order_id,
            call.idempotency_key()
        );
        Ok(())
    }
}
