monitor:
  # Account security has no applies_to, so it is chosen by similarity. This model needs no download.
  similarity: { model: wordllama }
  sessions:
    Refund:
      applies_to: { service: support-agent, user_says: "(?i)refund|money back" }
    Order status:
      applies_to: { service: support-agent, user_says: "(?i)\\b(where|track)\\b" }
