# A front desk that hands off to a specialist:
#   antiphon serve examples/antiphon.yaml --llm openai:gpt-6-luna
agents:
  desk:
    instructions: You are the front desk of a tea shop. Answer in one or two spoken sentences.
    personality: warm and brief
    adapt_to_mood: true
    greeting: Hello, this is the Tea House.
    vocabulary: [Darjeeling, oolong, rooibos]
    handoffs: [orders]
    memory:
      summarize: true
    tools:
      - workflow: recommend_tea

  orders:
    description: Tracks and cancels orders.
    instructions: You help callers with their orders. Answer in one or two spoken sentences.
    handoffs: [desk]
    tools:
      - support.py:order_status
      - support.py:cancel_order

workflows:
  recommend_tea:
    description: Recommend a tea to suit the caller's taste.
    steps:
      - id: taste
        prompt: "Describe this person's taste in a few words: {input}"
        max_output_tokens: 40
      - id: tea
        prompt: Recommend one tea for that taste, in one sentence.
        max_output_tokens: 60
