# An agent that answers from the handbook of an invented shop:
#   antiphon serve examples/handbook.yaml
agents:
  shop:
    instructions: You help the customers of a tea shop. Answer in one short sentence.
    documents: handbook
