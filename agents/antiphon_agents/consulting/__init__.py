"""An agent's use of its symposium, while the conversation goes on."""
