monitor:
  sessions:
    Refund:
      applies_to: { service: support-agent, user_says: "(?i)refund|money back" }
    Order status:
      applies_to: { service: support-agent, user_says: "(?i)\\b(where|track)\\b" }
