# What the tools give under `agentml run` and `agentml dev`. You are asked for the result of a refund.
sign_in:
  - when: {email: ada@example.com, code: "4711"}
    result: {id: customer-8841, name: Ada, refunded: 0}
  - error: the address or the code is wrong
get_order:
  - when: {order_id: A-17}
    result: {status: pending, refundable: 2500}
  - when: {order_id: B-42}
    result: {status: delivered, refundable: 48000}
  - error: this customer has no such order
cancel_order:
  result: Cancelled.
