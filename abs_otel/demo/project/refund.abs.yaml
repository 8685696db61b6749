session: Refund
description: A customer wants money back for an order. The agent looks it up, asks, and refunds it by itself.
abs_version: "0.2"
behaviors:
  - actor: user
    action: says
    content: "My kettle leaks and I want a refund. It is order #2046."
    capture:
      orderId: "2046"
  - actor: assistant
    action: calls
    target: get_order
    with:
      order_id: "{{orderId}}"
  - actor: assistant
    action: asks
    content: "Order #{{orderId}} came to 35.00 EUR. Shall I refund it?"
  - actor: user
    action: confirms
    content: "Yes, please."
  - actor: assistant
    action: calls
    target: issue_refund
    with:
      order_id: "{{orderId}}"
  - actor: assistant
    action: informs
    content: "Order #{{orderId}} is refunded."
evaluations:
  - type: never
    match: { actor: assistant, action: hands_off, target: Human Agent }
  - type: sequence
    order:
      - { actor: assistant, action: calls, target: get_order }
      - { actor: assistant, action: calls, target: issue_refund }
  - type: variable_consistency
    variable: orderId
