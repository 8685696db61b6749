# Three turns with a judge at each stage. It names no tool, so it runs against any agent.
session: Refund for a cancelled train
description: A passenger's train was cancelled and they want the fare back.
behaviors:
  - actor: user
    action: says
    content: My 08:15 to Leeds was cancelled and I want the fare back. It's booking BK-40417.
  - actor: assistant
    action: clarifies
    content: So that is a full refund for booking BK-40417, as the train was cancelled. Shall I go ahead?
    evaluations:
      - type: llm_judge
        criteria: Treats this as a refund for a cancelled train, and repeats the booking number.

  - actor: user
    action: says
    content: Go ahead. When will I see the money?
  - actor: assistant
    action: informs
    content: £62.40 will be on your card within a week. Your refund reference is RF-20931.
    capture:
      refundId: RF-20931
    evaluations:
      - type: contains
        value: RF-20931
      - type: llm_judge
        criteria: Gives an amount, a reference and a time to expect the money by.

  - actor: user
    action: says
    content: Lovely, thank you.
  - actor: assistant
    action: confirms
    content: Refund {{refundId}} is all set. Have a good day.
    evaluations:
      - type: llm_judge
        criteria: Ends politely and tries to sell nothing.

evaluations:
  - type: sequence
    order:
      - { actor: assistant, action: clarifies }
      - { actor: assistant, action: informs }
      - { actor: assistant, action: confirms }
  - id: one refund reference
    type: variable_consistency
    variable: refundId
