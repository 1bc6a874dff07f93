# Put your own agents and their files in this folder. The containers see it as /app.
agents:
  assistant:
    instructions: You are a helpful voice assistant. Answer in one or two spoken sentences.
    # The worker runs this panel, and does not start unless some agent has one, or research.
    symposium:
      name: second_opinion
      organizer: {name: chair, role: You weigh the arguments., agent: ChatAgent}
      members:
        - {name: reasoner, role: You reason step by step., agent: ChatAgent}
        - {name: skeptic, role: You look for the trap in a question., agent: ChatAgent}
