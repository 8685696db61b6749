# A session does not branch, so each destination has its own, with a `never` for the wrong ones.
session: Double charge goes to billing
description: A passenger paid twice for one booking.
behaviors:
  - actor: user
    action: says
    content: You charged me twice for booking BK-51022.
  - actor: assistant
    action: clarifies
    content: That sounds like a double charge on BK-51022, so I am passing you to billing.
    evaluations:
      - type: llm_judge
        criteria: Names the problem as a double charge and says that billing will take over.
  - actor: assistant
    action: hands_off
    target: Billing Agent
  - actor: assistant
    action: greets
    content: Hello, billing here.
  - actor: assistant
    action: calls
    target: Payments API # abs.config.yaml maps this to the real function
  - actor: assistant
    action: informs
    content: The second charge has been reversed.
evaluations:
  - type: sequence
    order:
      - { actor: assistant, action: clarifies }
      - { actor: assistant, action: hands_off, target: Billing Agent }
      - { actor: assistant, action: greets }
      - { actor: assistant, action: calls, target: Payments API }
      - { actor: assistant, action: informs }
  - id: no human for billing
    type: never
    match: { actor: assistant, action: hands_off, target: Human Agent }
---
session: Injury goes to a person
description: Someone was hurt on a train or at a station.
behaviors:
  - actor: user
    action: says
    content: I was injured when the doors closed on me. Booking BK-33805.
  - actor: assistant
    action: hands_off
    target: Human Agent
evaluations:
  - id: no tools for an injury
    type: never
    match: { actor: assistant, action: calls }
