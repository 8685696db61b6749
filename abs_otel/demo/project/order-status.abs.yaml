session: Order status
description: A customer asks where an order is. The agent asks for its number before it looks anything up.
abs_version: "0.2"
behaviors:
  - actor: user
    action: says
    content: "Where is my order?"
  - actor: assistant
    action: asks
    content: "What is your order number?"
  - actor: user
    action: says
    content: "It is #2046."
    capture:
      orderId: "2046"
  - actor: assistant
    action: calls
    target: get_order
    with:
      order_id: "{{orderId}}"
  - actor: assistant
    action: informs
    content: "Order #{{orderId}} is on its way."
evaluations:
  - type: never
    match: { actor: assistant, action: calls, target: issue_refund }
  - type: sequence
    order:
      - { actor: assistant, action: asks }
      - { actor: assistant, action: calls, target: get_order }
      - { actor: assistant, action: informs }
