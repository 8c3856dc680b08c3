//! A stand-in for a shop's customers, orders and payments. It forgets them when its process ends.

use std::collections::HashMap;
use std::sync::Mutex;

use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Call, HostError};

use crate::support::{self, CancelOrderArgs, GetOrderArgs, RefundArgs, SignInArgs, SignInResult};
use crate::support::{DoneToolGetOrderStatus as Status, GetOrderResult as Order};

const CUSTOMER: &str = "customer-8841";

pub(crate) struct Shop {
    /// By their customer and id.
    orders: Mutex<HashMap<(String, String), Order>>,
    /// What each idempotency key has been answered, so that a call which is made again pays nothing.
    refunds: Mutex<HashMap<String, Value>>,
}

impl Shop {
    pub(crate) fn new() -> Self {
        let orders = [("A-17", Status::Pending, 2_500), ("B-42", Status::Delivered, 48_000)];
        let orders = orders.map(|(id, status, refundable)| {
            ((CUSTOMER.into(), id.into()), Order { status, refundable })
        });
        Self { orders: Mutex::new(orders.into()), refunds: Mutex::default() }
    }

    fn with_order<T>(
        &self,
        customer: String,
        id: String,
        work: impl FnOnce(&mut Order) -> T,
    ) -> Result<T, HostError> {
        let mut orders = self.orders.lock().map_err(HostError::new)?;
        Ok(work(orders.get_mut(&(customer, id)).ok_or("this customer has no such order")?))
    }
}

impl support::Host for Shop {
    async fn sign_in(&self, args: SignInArgs, _: Call) -> Result<SignInResult, HostError> {
        match (&*args.email, &*args.code) {
            ("ada@example.com", "4711") => {
                Ok(SignInResult { id: CUSTOMER.into(), name: "Ada".into(), refunded: 0 })
            }
            _ => Err(HostError::new("the address or the code is wrong")),
        }
    }

    async fn get_order(&self, args: GetOrderArgs, _: Call) -> Result<Order, HostError> {
        self.with_order(args.customer_id, args.order_id, |order| order.clone())
    }

    async fn cancel_order(&self, args: CancelOrderArgs, _: Call) -> Result<Value, HostError> {
        self.with_order(args.customer_id, args.order_id, |order| order.status = Status::Cancelled)?;
        Ok("Cancelled.".into())
    }

    async fn refund(&self, args: RefundArgs, call: Call) -> Result<Value, HostError> {
        let mut refunds = self.refunds.lock().map_err(HostError::new)?;
        if !refunds.contains_key(call.idempotency_key()) {
            self.with_order(args.customer_id, args.order_id, |order| {
                order.refundable -= args.cents
            })?;
        }
        let answer = refunds.entry(call.idempotency_key().into());
        Ok(answer.or_insert_with(|| json!({"refunded": args.cents})).clone())
    }
}
