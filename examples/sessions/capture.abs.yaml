# The captured value is only an example. In production the guard follows whichever booking the passenger names.
session: Change of seat
description: A passenger wants another seat.
behaviors:
  - actor: user
    action: says
    content: Could I have a window seat on booking BK-60233?
    capture:
      bookingId: BK-60233
  - actor: assistant
    action: calls
    target: change_seat
    with: { booking_id: "{{bookingId}}" }
  - actor: tool
    action: responds
    target: change_seat
    content: { seat: 41A }
  - actor: assistant
    action: informs
    content: Booking {{bookingId}} now has window seat 41A.
    evaluations:
      - type: contains
        value: 41A
      - type: llm_judge
        criteria: Says that the change is done, without a sales pitch.
evaluations:
  - id: the passenger's own booking
    type: variable_consistency
    variable: bookingId
