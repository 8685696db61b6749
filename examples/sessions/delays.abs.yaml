# One session, played once for each row.
session: Delay to a city
description: A passenger asks whether a train is late.
dataset: { id: trips, path: ../datasets/delays.csv }
behaviors:
  - actor: user
    action: says
    content: "{{trips.question}}"
  - actor: assistant
    action: calls
    target: get_delay
    with: { city: "{{trips.city}}" }
  - actor: tool
    action: responds
    target: get_delay
    content: { minutes: "{{trips.minutes}}" }
  - actor: assistant
    action: informs
    evaluations:
      - type: contains
        value: "{{trips.answer}}"
evaluations:
  - id: looks the delay up
    type: eventually
    match: { actor: assistant, action: calls, target: get_delay }
