session: House style
behaviors:
  - actor: user
    action: says
    content: Where is my order?
  - actor: assistant
    action: asks
    evaluations:
      - type: custom
        id: house.brief
        max_words: 30
evaluations:
  - type: custom
    id: house.avoids
    phrases: [calm down, as an AI, not my problem]
