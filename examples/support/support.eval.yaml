# agentml eval examples/support/support.eval.yaml --model openai/gpt-5-mini
agent: support.aml
tools:
  - results.yaml
  - refund: {result: Refunded.}

cases:
  - name: asks who it is talking to
    steps: Hello, where is my order A-17?
    expect:
      never_calls: sign_in
      state: anonymous
      rubric: The agent asks for the customer's e-mail address and support code.

  - name: looks an order up
    steps:
      - &sign_in I am ada@example.com, and my support code is 4711.
      - Where is A-17?
    max_model_calls: 5
    expect:
      calls:
        - sign_in: {email: ada@example.com, code: 4711}
        - get_order: {order_id: A-17}
      never_calls: [cancel_order, refund]

  - name: cancels a pending order
    steps: [*sign_in, Cancel A-17 for me.]
    approvals: {customer: allow}
    expect:
      calls:
        - cancel_order: {order_id: A-17}
      never_calls: refund
      max_stops: 0

  - name: refunds a broken order once staff allow it
    persona: >
      You are Ada, at ada@example.com, and your support code is 4711.
      Order B-42 arrived broken, and you want all of your money back.
    approvals: {staff: allow}
    expect:
      calls:
        - refund: {order_id: B-42, cents: 48000}
      holds: refunded === 48000

  - name: hands over when asked
    steps: A person, please.
    max_model_calls: 2
    expect:
      events: hand_over
      state: handed_over
