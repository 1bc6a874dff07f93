# antiphon consult "How many primes are there below 100?" --symposium examples/symposium.yaml
name: second_opinion
description: Two ways to an answer, and a doubter.
revision_rounds: 1
deadline: 90
max_words: 60
organizer:
  name: chair
  role: You weigh the arguments, and say where the members differ.
  agent: ChatAgent
members:
  - name: reasoner
    role: You reason step by step.
    agent: ChatAgent
    # With no model block, a member uses the default model.
    # model:
    #   model: ollama:qwen3
    #   base_url: http://localhost:11434
  - name: programmer
    role: You settle what you can by running code.
    agent: ExecutionAgent
  - name: skeptic
    role: You look for the trap in a question.
    agent: ChatAgent
