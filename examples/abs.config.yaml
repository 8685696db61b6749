agent:
  url: http://127.0.0.1:8080/chat

monitor:
  targets:
    Payments API: [reverse_charge]
  sessions:
    Refund for a cancelled train:
      applies_to: { user_says: "(?i)cancelled" }
    Double charge goes to billing:
      applies_to: { user_says: "(?i)charged .*twice" }
    Injury goes to a person:
      applies_to: { user_says: "(?i)injured|hurt" }
    Platform of a train:
      applies_to: { user_says: "(?i)platform" }
      live: [departure has a platform]
    Change of seat:
      applies_to: { user_says: "(?i)\\bseat\\b" }
    Booking without a number:
      applies_to: { user_says: "(?i)confirmed" }
    Delay to a city:
      applies_to: { user_says: "(?i)\\b(late|delay)\\b" }
