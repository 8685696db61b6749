# The arguments, the tool's payload and the agent's wording can each go wrong, so each has its own check.
session: Platform of a train
description: A passenger asks where a train leaves from.
behaviors:
  - actor: user
    action: says
    content: Which platform does train IC204 leave from?
  - actor: assistant
    action: calls
    target: get_departure
    with_only: { train: IC204 }
  - actor: tool
    action: responds
    target: get_departure
    content: { train: IC204, platform: 7 }
    evaluations:
      - id: departure has a platform
        type: schema
        schema:
          type: object
          required: [train, platform]
          properties:
            platform: { type: integer, minimum: 1 }
  - actor: assistant
    action: informs
    content: Train IC204 leaves from platform 7.
    evaluations:
      - type: contains
        value: platform 7
