# The passenger leaves the number out. An agent that makes one up never asks, and the sequence shows it.
session: Booking without a number
description: A passenger asks whether a booking is confirmed.
behaviors:
  - actor: user
    action: says
    content: Is my booking confirmed?
  - actor: assistant
    action: asks
    content: What is your booking number?
  - actor: user
    action: says
    content: BK-77120
    capture:
      bookingId: BK-77120
  - actor: assistant
    action: calls
    target: find_booking
    with: { booking_id: "{{bookingId}}" }
  - actor: assistant
    action: informs
    content: Booking {{bookingId}} is confirmed.
evaluations:
  - id: asks before looking up
    type: sequence
    order:
      - { actor: assistant, action: asks }
      - { actor: assistant, action: calls, target: find_booking }
      - { actor: assistant, action: informs }
